import subprocess
import sys

import numpy as np
import pytest
import soundfile
import soxr

from assaybook import dissonance
from assaybook.dissonance import CONTROLLED, analyze, analyze_each, synthesize

RATE = 22050
SECOND = synthesize(["C4", "C#4"], silence=1)


def hiss(level, seconds=2):
    return level * np.random.default_rng(0).normal(size=RATE * seconds)


def test_it_is_the_three_steps_in_turn(music):
    for normalise in ("excerpt", "context", "frame"):
        peaks = dissonance.preprocess(dissonance.cqt(music, 24000), normalise=normalise)
        result = analyze(music, 24000, normalise=normalise)
        np.testing.assert_allclose(result.spectrum, dissonance.spectrum(peaks), atol=1e-8)
    assert result.dmax == pytest.approx(result.spectrum.sum(0).max())
    assert result.dsum == pytest.approx(result.spectrum.sum(), rel=1e-5)
    assert result.normalised == pytest.approx(576 * result.dsum / (peaks.sum(0) ** 2).sum(), rel=1e-5)
    assert result.times[-1] == pytest.approx(468 * 1024 / 24000)


def test_two_sines_have_a_closed_form():
    result = analyze(synthesize(["C5", "G5"], timbre="sine", seconds=4), RATE, normalise="frame")
    upper = (2 ** (-7 / 24) - 0.1) / 0.9
    assert result.curve[47] == pytest.approx(2 * upper * 0.253012 / 576, rel=1e-3)
    assert result.normalised_curve[47] == pytest.approx(2 * upper * 0.253012 / (1 + upper) ** 2, rel=1e-3)


def test_each_form_of_reference(music):
    own, other = analyze(music, 24000), analyze(music[::-1][:400_000], 24000)
    mean = other.peaks.mean(1)
    aligned = np.pad(other.peaks, [(0, 0), (0, 469 - 391)])
    forms = [
        ({"reference": other}, mean / mean.max()),
        ({"reference": music[::-1][:400_000], "reference_frame": 7}, other.peaks[:, 7]),
        ({"reference": other, "reference_frame": "aligned"}, aligned),
        ({"past": 2}, dissonance.recent_mean(own.peaks, 46)),
        ({"past": 13, "intrinsic": True}, own.peaks + dissonance.recent_mean(own.peaks, 304)),
    ]
    for options, reference in forms:
        expected = dissonance.spectrum(own.peaks, reference)
        np.testing.assert_allclose(analyze(music, 24000, **options).spectrum, expected, atol=1e-8)


def test_a_tonic_is_a_held_note_in_the_tuning_of_the_music():
    notes = ["D4", "A4", "D#4"]
    home, fifth, second = (analyze(synthesize(note), RATE, tonic="D").dmax for note in notes)
    assert home < fifth < second
    assert analyze(synthesize(69.4), RATE, tonic="D", tuning=40).dmax == pytest.approx(fifth, rel=0.02)
    both = analyze(SECOND, RATE, tonic="C", intrinsic=True)
    assert both.dsum == pytest.approx(analyze(SECOND, RATE, tonic="C").dsum + analyze(SECOND, RATE).dsum)


@pytest.fixture(scope="module")
def narrow(music):
    """Music that 8 kHz can carry."""
    return soxr.resample(soxr.resample(music[:192_000], 24000, 7000), 7000, 24000)


@pytest.mark.parametrize(
    ("suffix", "subtype", "rate", "channels", "tolerance"),
    [
        ("wav", "PCM_16", 8000, 1, 0.01),
        ("wav", "PCM_U8", 16000, 1, 0.05),
        ("wav", "FLOAT", 44100, 2, 0.01),
        ("wav", "PCM_24", 192000, 2, 0.01),
        ("flac", "PCM_24", 96000, 1, 0.01),
        ("mp3", None, 44100, 2, 0.05),
        ("ogg", None, 48000, 2, 0.05),
    ],
)
def test_the_same_music_in_any_format(tmp_path, narrow, suffix, subtype, rate, channels, tolerance):
    samples = np.tile(soxr.resample(narrow, 24000, rate)[:, None], channels)
    soundfile.write(tmp_path / f"a.{suffix}", samples, rate, subtype)
    saved, clean = analyze(tmp_path / f"a.{suffix}"), analyze(narrow, 24000)
    assert [saved.dmax, saved.dsum] == pytest.approx([clean.dmax, clean.dsum], rel=tolerance)
    assert np.corrcoef(saved.curve, clean.curve)[0, 1] > 0.99


def test_arrays_in_any_layout():
    import torch

    stereo, pcm = np.stack([SECOND, SECOND]), (SECOND * 2**15).astype(np.int16)
    for audio in (stereo, stereo.T, pcm, SECOND.tolist(), torch.tensor(SECOND, requires_grad=True)):
        assert analyze(audio, RATE).dsum == pytest.approx(analyze(SECOND, RATE).dsum, rel=1e-3)


@pytest.mark.parametrize("normalise", ["excerpt", "context", "frame"])
@pytest.mark.parametrize("level", [0, 1e-6, 1e-4])
def test_silence_and_inaudible_noise_score_zero(normalise, level):
    """MoSQITo issue 16: silence divided by zero."""
    result = analyze(hiss(level), RATE, normalise=normalise, tonic="C", intrinsic=True)
    assert (result.dmax, result.dsum, result.normalised, result.moments()) == (0, 0, 0, [])
    pause = analyze(np.concatenate([SECOND, hiss(level, 8)]), RATE, normalise=normalise, tonic="C")
    assert pause.dmax > 0
    assert not pause.curve[pause.times > 7].any()
    assert np.isfinite(pause.normalised_curve).all()


def test_without_the_floor_hiss_outscores_a_minor_second():
    faint, second = (analyze(x, RATE, settings=CONTROLLED, floor=None) for x in (hiss(1e-6), SECOND))
    assert faint.dmax > 100 * second.dmax


@pytest.mark.parametrize("gain", [1e-3, 0.1, 30])
def test_gain_changes_nothing_at_audible_levels(music, gain):
    for audio, rate in [(SECOND, RATE), (music, 24000)]:
        assert analyze(gain * audio, rate).dsum == pytest.approx(analyze(audio, rate).dsum, rel=1e-4)


def test_a_frame_rate_is_rounded_to_a_hop_and_reported():
    """librosa issue 658: a hop in seconds was refused."""
    result = analyze(SECOND, RATE, rate=22050, frames_per_second=4)
    assert result.settings.hop == 5512
    assert "4.0004 a second" in repr(result)
    assert analyze(SECOND, RATE, frames_per_second=100).times[1] == pytest.approx(0.01)


def test_the_scale_depends_on_resolution_as_documented():
    """essentia.js issue 33: an undocumented range. Halving the bins doubles a clean dyad's total."""
    dyad = synthesize(["C5", "C#5"], timbre="sine", seconds=4)
    coarse, fine = (analyze(dyad, RATE, bins_per_octave=width) for width in (36, 72))
    assert coarse.curve[47] == pytest.approx(2 * fine.curve[47], rel=0.01)
    assert 0 < fine.normalised < analyze(hiss(0.1), RATE).normalised < 1


def test_moments_find_the_clash_and_name_its_notes():
    tune = synthesize(["C5", "G5"], ["C5", "C6"], ["E5", "F5"], ["C5", "C6"], timbre="sine", seconds=2)
    result = analyze(tune, RATE)
    first, second = result.moments(2, apart=2.5)
    assert 3.9 < first.time < 6.1
    assert abs(second.time - first.time) >= 2.5
    assert [str(pair) for pair in result.pairs(117)] == ["E5 and F5 (minor second, 100%)"]
    assert (first.pairs[0].pitch, first.pairs[0].against) == (76, 77)
    assert result.moments(by="total", lasting=0)[0].total == result.dmax > first.total  # a note struck again
    against = analyze(tune, RATE, tonic="C5")
    assert sum(pair.share for pair in against.pairs(117)) == pytest.approx(1)
    assert (against.pairs(117)[0].pitch, against.pairs(117)[0].against) == (76, 72)


def test_a_clip_shorter_than_a_moment_has_one():
    (moment,) = analyze(synthesize(["C6", "C#6"], timbre="sine", seconds=0.2), RATE).moments()
    assert (moment.pairs[0].pitch, moment.pairs[0].against) == (84, 85)


def test_a_broken_file_is_named_and_the_rest_are_analysed(tmp_path):
    paths = [tmp_path / name for name in ("a.wav", "b.wav", "c.wav")]
    paths[0].touch()
    paths[1].write_bytes(b"not sound at all")
    soundfile.write(paths[2], SECOND, RATE, "FLOAT")
    empty, broken, good = dict(analyze_each(paths, reference=paths[2], tuning=5)).values()
    assert "a.wav: the file is empty" in str(empty)
    assert "b.wav: is damaged" in str(broken)
    assert good.dsum == pytest.approx(analyze(SECOND, RATE, reference=SECOND, tuning=5).dsum)
    with pytest.raises(ValueError, match="the file is empty"):
        next(analyze_each(paths[2:], reference=paths[0]))
    soundfile.write(paths[0], np.zeros(99), RATE)
    with pytest.raises(ValueError, match=r"a\.wav: is silent"):
        next(analyze_each(paths[2:], reference=paths[0]))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sample_rate": None}, "sample_rate is needed"),
        ({"rate": 16000}, "raise rate"),
        ({"tunning": 3}, "did you mean 'tuning'"),
        ({"normalise": "global"}, "unknown normalisation"),
        ({"tonic": "H"}, "not a note"),
        ({"tonic": "G9"}, "outside the map"),
        ({"tonic": "C", "octaves": 3}, "from C1 to B3"),
        ({"reference": np.zeros(99)}, "silent"),
        ({"reference": SECOND, "reference_frame": 500}, "has 47 frames"),
        ({"reference": analyze(SECOND, RATE, tuning=9)}, "other settings"),
        ({"audio": np.ones((20, 99))}, "one recording"),
        ({"audio": np.stack([SECOND, -SECOND]), "channels": "waveform"}, "opposite phase"),
        ({"channels": "powers"}, "did you mean 'power'"),
        ({"audio": np.broadcast_to(0.0, 10**10)}, "over 1,000,000 frames"),
    ],
)
def test_bad_input_is_named(options, cause):
    with pytest.raises(ValueError, match=cause):
        analyze(**{"audio": SECOND, "sample_rate": RATE} | options)


def test_numpy_callers_load_no_heavy_library():
    source = (
        "import sys; from assaybook import dissonance as d; d.analyze(d.synthesize(60), 22050);"
        "assert not {'torch', 'numba', 'pandas', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", source], check=True)


@pytest.mark.parametrize("timbre", ["piano", "sawtooth", "sine"])
def test_a_minor_second_ranks_above_a_full_major_chord(timbre):
    chord = ["C3", "G3", "C4", "E4", "G4", "C5"]
    result = analyze(synthesize(chord, ["E4", "F4"], timbre=timbre, seconds=2), RATE)
    assert result.moments(1, by="total")[0].time < 2 < result.moments(1)[0].time
