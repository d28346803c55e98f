import sys

import av
import numpy as np
import pytest
import soundfile

from assaybook.base.audio import audio_blocks, audio_files, audio_seconds, read_audio
from assaybook.base.errors import InputError


def tone(rate, seconds=1.0):
    return 0.5 * np.sin(2 * np.pi * 440 * np.arange(round(rate * seconds)) / rate)


@pytest.mark.parametrize(
    ("name", "subtype", "rate", "tolerance"),
    [
        ("a.wav", "PCM_U8", 8000, 2e-2),
        ("a.wav", "PCM_16", 16000, 1e-4),
        ("a.wav", "PCM_24", 192000, 1e-4),
        ("a.wav", "PCM_32", 96000, 1e-4),
        ("a.wav", "FLOAT", 44100, 1e-4),
        ("a.WAV", "DOUBLE", 11025, 1e-4),
        ("étude 音.flac", "PCM_24", 48000, 1e-4),
        ("a.aiff", "PCM_16", 22050, 1e-4),
        ("a.ogg", "VORBIS", 44100, 3e-2),
        ("a.mp3", "MPEG_LAYER_III", 44100, 3e-2),
    ],
)
@pytest.mark.parametrize("channels", [1, 2])
def test_every_format_gives_the_tone_in_time_and_at_scale(tmp_path, name, subtype, rate, tolerance, channels):
    soundfile.write(tmp_path / name, np.tile(tone(rate)[:, None], channels), rate, subtype)
    samples = read_audio(tmp_path / name, 16000)
    assert samples.dtype == np.float32
    # FFmpeg ends a Vorbis file of one page a short block early.
    assert len(samples) == pytest.approx(16000, abs=50 * (subtype == "VORBIS"))
    np.testing.assert_allclose(samples[2000:14000], tone(16000)[2000:14000], atol=tolerance)
    assert audio_seconds(tmp_path / name) == pytest.approx(1, abs=0.005 * (subtype == "VORBIS") + 1e-9)


def test_channels_are_averaged(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.stack([tone(8000), np.zeros(8000)], 1), 8000, "FLOAT")
    np.testing.assert_allclose(read_audio(tmp_path / "a.wav", 8000), tone(8000) / 2, atol=1e-7)


@pytest.mark.parametrize("name", ["a.mp3", "a.ogg", "a.flac"])
def test_blocks_join_without_seams(tmp_path, name, capfd):
    import soxr

    sound = tone(22050, 13) + np.random.default_rng(0).normal(0, 0.02, 13 * 22050)
    soundfile.write(tmp_path / name, sound, 22050)
    whole = soxr.resample(soundfile.read(tmp_path / name, dtype="float32")[0], 22050, 16000)
    blocks = list(audio_blocks(tmp_path / name, 16000))
    assert len(blocks) > 3
    np.testing.assert_allclose(np.concatenate(blocks), whole, atol=1e-5)
    assert not capfd.readouterr().err


def test_an_excerpt_is_a_slice(tmp_path):
    path = tmp_path / "a.flac"
    soundfile.write(path, np.random.default_rng(0).uniform(-1, 1, 80000), 8000)
    whole = read_audio(path, 8000)
    np.testing.assert_array_equal(read_audio(path, 8000, start=1.5, seconds=5), whole[12000:52000])
    np.testing.assert_array_equal(read_audio(path, 8000, start=9, seconds=5), whole[72000:])
    with pytest.raises(InputError, match=r"ends at 10\.00 s"):
        read_audio(path, 8000, start=11)


def cut_flac(path):
    soundfile.write(path, np.random.default_rng(0).uniform(-1, 1, 80000), 8000)
    path.write_bytes(path.read_bytes()[:50000])


@pytest.mark.parametrize(
    ("name", "write", "cause"),
    [
        ("a.wav", lambda path: None, "no such file"),
        ("a.wav", lambda path: path.mkdir(), "is a folder"),
        ("a.wav", lambda path: path.touch(), "empty"),
        ("a.wav", lambda path: path.write_bytes(b"a shopping list" * 9), "not audio"),
        ("a.wav", lambda path: soundfile.write(path, np.zeros(0), 8000), "no samples"),
        ("a.wav", lambda path: soundfile.write(path, [0, np.nan], 8000, "FLOAT"), "NaN"),
        ("a.wav", lambda path: soundfile.write(path, np.outer(tone(8000), [1, -1]), 8000), "opposite phase"),
        ("a.m4a", lambda path: path.write_bytes(b"ftyp"), "not audio"),
        ("a.flac", cut_flac, "damaged"),
    ],
)
def test_an_unusable_file_is_named_with_the_cause(tmp_path, name, write, cause):
    write(tmp_path / name)
    with pytest.raises(InputError, match=cause) as error:
        read_audio(tmp_path / name, 16000)
    assert str(error.value).startswith(str(tmp_path / name))


def test_a_folder_lists_its_audio_in_order_without_hidden_files(tmp_path):
    for name in ["b.MP3", "a/z.flac", "c.m4a", "._b.mp3", ".trash/x.wav", "cover.jpg", "d.wav/notes.txt"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert audio_files(tmp_path) == [tmp_path / "a/z.flac", tmp_path / "b.MP3", tmp_path / "c.m4a"]
    with pytest.raises(InputError, match="holds no audio"):
        audio_files(tmp_path / "d.wav")
    with pytest.raises(InputError, match="no such folder"):
        audio_files(tmp_path / "absent")


def saved(path, rate=16_000, **options):
    """Ten seconds of noise that fades out, so that a variable bit rate starts high; and the file's bytes."""
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, 10 * rate) * np.geomspace(1, 1e-6, 10 * rate)
    soundfile.write(path, noise, rate, **options)
    return path.read_bytes()


@pytest.mark.parametrize("kind", ["wav", "wavex", "aiff", "au", "w64", "rf64", "caf"])
def test_an_uncompressed_file_that_ends_early_is_named(tmp_path, kind):
    path = tmp_path / f"half.{kind}"
    path.write_bytes(saved(path)[:-160_000])
    with pytest.raises(InputError, match=r"cut short or damaged: it holds 5[01]%"):
        read_audio(path, 16_000)


def without_first_frame(mp3):
    return mp3[mp3.index(mp3[:2], 100) :]


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("a.mp3", lambda data: data[: len(data) // 2], "cut short"),
        ("a.ogg", lambda data: data[:12000] + bytes(100) + data[12100:], "damaged"),
    ],
)
def test_a_file_is_never_read_in_part(tmp_path, name, change, cause):
    path = tmp_path / name
    path.write_bytes(change(saved(path)))
    with pytest.raises(InputError, match=cause):
        read_audio(path, 16_000)


@pytest.mark.parametrize("rate", [8000, 22_050, 32_000, 44_100])
@pytest.mark.parametrize("indexed", [True, False])
def test_cover_art_is_no_part_of_an_mp3s_length(tmp_path, rate, indexed):
    path, art = tmp_path / "a.mp3", np.random.default_rng(1).bytes(2**17)
    mp3 = saved(path, rate, bitrate_mode="CONSTANT", compression_level=0.5)
    path.write_bytes(b"ID3\3\0\0\0\x08\0\0" + art + (mp3 if indexed else without_first_frame(mp3)))
    assert audio_seconds(path) == pytest.approx(10, abs=0.4)
    assert len(read_audio(path, rate)) / rate == pytest.approx(10, abs=0.4)


def test_a_flac_written_to_a_pipe_has_its_length(tmp_path):
    path = tmp_path / "piped.flac"
    whole = saved(path)
    path.write_bytes(whole[:22] + bytes(20) + whole[42:])
    assert audio_seconds(path) == 10
    assert len(read_audio(path, 16_000)) == 160_000


def test_a_wav_written_to_a_pipe_is_read_whole(tmp_path):
    path = tmp_path / "piped.wav"
    soundfile.write(path, np.full(16_000, 0.25), 16_000)
    whole = path.read_bytes()
    path.write_bytes(whole[:4] + b"\xff" * 4 + whole[8:40] + b"\xff" * 4 + whole[44:])
    assert len(read_audio(path, 16_000)) == 16_000


def commented(data):
    """A WAV with a long comment before its samples."""
    comment = b"INFOICMT" + (1900).to_bytes(4, "little") + b"c" * 1900
    return data[:36] + b"LIST" + len(comment).to_bytes(4, "little") + comment + data[36:]


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("a.wav", lambda data: data[:40] + (16_000).to_bytes(4, "little") + data[44:], "goes on after"),
        ("a.wav", lambda data: data + data, "damaged|goes on after"),
        ("a.wav", lambda data: commented(data)[: len(data) // 2], "cut short"),
    ],
)
def test_a_header_that_disagrees_with_the_file_is_named(tmp_path, name, change, cause):
    soundfile.write(path := tmp_path / name, tone(16_000, 3), 16_000)
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(InputError, match=cause):
        read_audio(path, 16_000)


@pytest.mark.parametrize("tail", [bytes(9000), b"id3 " + (9000).to_bytes(4, "little") + b"\xff" * 9000])
def test_padding_and_tags_may_follow_a_wavs_samples(tmp_path, tail):
    soundfile.write(path := tmp_path / "a.wav", tone(16_000), 16_000)
    path.write_bytes(commented(path.read_bytes()) + tail)
    assert len(read_audio(path, 16_000)) == 16_000


def test_an_excerpt_of_a_format_that_cannot_seek(tmp_path):
    soundfile.write(path := tmp_path / "call.wav", tone(8000, 3), 8000, "GSM610")
    np.testing.assert_array_equal(
        read_audio(path, 8000, start=1, seconds=1), read_audio(path, 8000)[8000:16_000]
    )


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_a_name_that_is_not_text_is_refused_in_text(tmp_path):
    (path := tmp_path / "caf\udce9.wav").write_bytes(b"RIFF")
    with pytest.raises(InputError, match="rename it") as refusal:
        read_audio(path, 8000)
    assert str(refusal.value).isascii()


@pytest.mark.parametrize(
    ("name", "change", "seconds"),
    [
        ("a.mp3", lambda data: 2 * data, 20),
        ("a.mp3", without_first_frame, 10),
        ("a.mp3", lambda data: data + b"TAG" + "café".encode("latin-1").ljust(125, b"\0"), 10),
        ("a.ogg", lambda data: 2 * data, 20),
        ("a.flac", lambda data: 2 * data, 20),
        ("a.wav", lambda data: data[:40] + bytes(4) + data[44:], 10),
    ],
)
def test_joined_and_unindexed_files_are_read_whole(tmp_path, name, change, seconds):
    (path := tmp_path / name).write_bytes(change(saved(path)))
    assert len(read_audio(path, 8000)) / 8000 == pytest.approx(seconds, abs=0.2)


def test_files_of_two_rates_that_were_joined_keep_their_pitch(tmp_path):
    for rate in (16_000, 44_100):
        soundfile.write(tmp_path / f"{rate}.mp3", tone(rate, 2), rate)
    (path := tmp_path / "both.mp3").write_bytes(b"".join(f.read_bytes() for f in sorted(tmp_path.iterdir())))
    samples = read_audio(path, 8000)
    assert [strongest(part, 8000, 1) for part in (samples[4000:12000], samples[-12000:-4000])] == [[440]] * 2


def strongest(samples, rate, count):
    power = np.abs(np.fft.rfft(samples[:rate]))
    return sorted(np.argsort(-power)[:count].tolist())


def test_a_phones_memo(case):
    samples = read_audio(case("memo.m4a"), 8000)
    assert (len(samples), strongest(samples[4000:], 8000, 2)) == (16_000, [440, 466])


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24"])
@pytest.mark.parametrize("suffix", ["wav", "flac"])
@pytest.mark.parametrize("channels", [1, 2, 6])
def test_lossless_samples_are_those_of_libsndfile(tmp_path, suffix, subtype, channels):
    sound = np.random.default_rng(0).uniform(-1, 1, (70_001, channels))
    soundfile.write(path := tmp_path / f"a.{suffix}", sound, 8000, subtype)
    expected = soundfile.read(path, dtype="float32", always_2d=True)[0] @ np.full(
        channels, 1 / channels, "f4"
    )
    np.testing.assert_allclose(read_audio(path, 8000), expected, rtol=0, atol=2e-7 * (channels > 2))


def film(path, *, sound=True, **options):
    """Six seconds of black pictures, with five of a rising tone."""
    with av.open(str(path), "w", container_options=options) as container:
        video = container.add_stream("mpeg4", 5, width=32, height=32)
        audio = container.add_stream("aac", 16_000, layout="mono") if sound else None
        for second in range(6):
            for _ in range(5):
                container.mux(video.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))))
            if audio and second < 5:
                samples = np.sin(2 * np.pi * (400 + 100 * second) * np.arange(16_000) / 16_000) / 2
                frame = av.AudioFrame.from_ndarray(samples[None].astype("f4"), "fltp", "mono")
                frame.sample_rate, frame.pts = 16_000, 16_000 * second
                container.mux(audio.encode(frame))
        for stream in filter(None, (video, audio)):
            container.mux(stream.encode())
    return path


@pytest.mark.parametrize(("name", "options"), [("a.mp4", {"movflags": "faststart"}), ("a.mkv", {})])
def test_a_videos_sound_is_read_and_a_cut_one_refused(tmp_path, name, options):
    path = film(tmp_path / name, **options)
    assert len(read_audio(path, 8000)) / 8000 == pytest.approx(5, abs=0.15)
    assert audio_seconds(path) == pytest.approx(5, abs=0.2)
    assert strongest(read_audio(path, 8000, start=3.1, seconds=1), 8000, 1) == [700]
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="cut short"):
        read_audio(path, 8000)
    with pytest.raises(InputError, match="has no sound"):
        read_audio(film(tmp_path / f"mute-{name}", sound=False), 8000)
