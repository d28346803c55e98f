"""How `analyze` hears a recording with several channels."""

import numpy as np
import pytest
import soundfile

from assaybook import dissonance
from assaybook.base.audio import read_audio, read_channels
from assaybook.dissonance import DOWNSTREAM, analyze, analyze_each, constant_q, synthesize

RATE = 24000
LOW, HIGH = (synthesize(note, seconds=2, sample_rate=RATE) for note in ("C5", "C#5"))
STEREO = np.stack([LOW + 0.3 * HIGH, HIGH + 0.5 * LOW])


def change(sound, original, **options):
    new, old = (analyze(each, RATE, **options).spectrum for each in (sound, original))
    return abs(new - old).sum() / old.sum()


def test_the_channels_powers_are_averaged():
    left, right = dissonance.cqt(STEREO, RATE)
    expected = dissonance.preprocess(np.hypot(left, right) / np.sqrt(2))
    np.testing.assert_allclose(analyze(STEREO, RATE).peaks, expected, atol=1e-5)


def test_mono_is_the_same_either_way_and_equal_channels_are_mono():
    np.testing.assert_array_equal(
        analyze(LOW, RATE).spectrum, analyze(LOW, RATE, channels="waveform").spectrum
    )
    assert change(np.stack([LOW + HIGH] * 6), LOW + HIGH) < 1e-5


@pytest.mark.parametrize(
    ("altered", "most"),
    [
        (STEREO[::-1], 1e-6),
        (STEREO * [[1], [-1]], 1e-6),
        (np.stack([STEREO[0], np.pad(STEREO[1], (24, 0))[:-24]]), 0.02),
        (np.array([[1, 1], [1, -1]]) @ STEREO / np.sqrt(2), 1e-4),
    ],
    ids=["swapped", "inverted", "delayed", "mid and side"],
)
def test_what_leaves_the_harmony_alone_leaves_the_map_alone(altered, most):
    assert change(altered, STEREO) < most


def test_a_file_with_an_inverted_channel_is_heard_as_its_mono(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.outer(LOW + HIGH, [1, -1]), 44100, "FLOAT")
    mono = analyze(LOW + HIGH, 44100)
    assert analyze(tmp_path / "a.wav").dsum == pytest.approx(mono.dsum, rel=1e-3)
    assert mono.dsum > 0


def test_averaging_waveforms_is_analysing_the_mono_mix_of_sound_and_reference(tmp_path):
    soundfile.write(file := tmp_path / "a.wav", STEREO.T, 44100, "FLOAT")
    mix = read_audio(file, RATE)
    ((_, found),) = analyze_each([file], reference=file, channels="waveform")
    np.testing.assert_array_equal(found.spectrum, analyze(mix, RATE, reference=mix).spectrum)
    assert found.dsum != pytest.approx(analyze(file, reference=file).dsum, rel=0.01)


def test_cached_features_combine_channels_as_analyze_does(tmp_path):
    soundfile.write(file := tmp_path / "a.wav", STEREO.T, RATE, "FLOAT")
    for channels in ("power", "waveform"):
        cache = dissonance.FeatureCache(tmp_path, seconds=2, channels=channels)
        expected = analyze(STEREO, RATE, channels=channels).peaks
        for made in (cache.get(file), cache.get(STEREO, RATE)):
            np.testing.assert_allclose(made.peaks, expected, atol=1e-4)
    mono = dissonance.features(np.pad(LOW[:30000], (0, 18000)), RATE, lengths=30000)
    np.testing.assert_array_equal(cache.get(LOW[:30000], RATE).spectrum, mono.spectrum)


def test_a_long_recording_may_turn_from_mono_to_stereo():
    mono, stereo = np.tile(LOW, 25), np.tile(STEREO, 25)
    whole = dissonance.cqt(np.concatenate([[mono, mono], stereo], axis=1), RATE)
    streamed = np.concatenate(list(constant_q.stream([mono, stereo], DOWNSTREAM)), axis=1)
    np.testing.assert_allclose(streamed, np.hypot(*whole) / np.sqrt(2), atol=1e-4)


def test_channels_are_read_apart(tmp_path):
    soundfile.write(file := tmp_path / "a.wav", STEREO.T, RATE, "FLOAT")
    np.testing.assert_array_equal(read_channels(file, RATE, start=0.5, seconds=1), STEREO[:, 12000:36000])
    np.testing.assert_allclose(read_channels(file, 16000).mean(0), read_audio(file, 16000), atol=1e-6)
    soundfile.write(file, [[0, 0], [0, np.nan]], RATE, "FLOAT")
    with pytest.raises(ValueError, match=r"a\.wav: holds NaN"):
        analyze(file)
