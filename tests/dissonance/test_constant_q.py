import warnings

import librosa
import numpy as np
import pytest
import soxr
import torch

from assaybook.dissonance import DOWNSTREAM, Settings, constant_q, cqt


def sine(hertz, rate=22050, seconds=2.0):
    return np.sin(2 * np.pi * hertz * np.arange(round(rate * seconds)) / rate)


def error(ours, theirs):
    return np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)


@pytest.mark.parametrize(
    ("rate", "hop", "width", "octaves"), [(24000, 1024, 72, 8), (22050, 5512, 72, 8), (22050, 512, 36, 7)]
)
def test_real_music_is_within_one_percent_of_librosa(music, rate, hop, width, octaves):
    audio = soxr.resample(music, 24000, rate)
    theirs = librosa.cqt(audio, sr=rate, hop_length=hop, n_bins=width * octaves, bins_per_octave=width)
    assert error(cqt(audio, rate, hop=hop, bins_per_octave=width, octaves=octaves), abs(theirs)) < 0.01


def test_a_frame_is_a_hann_windowed_correlation(music):
    ours, time = cqt(music, 24000), np.arange(len(music)) / 24000
    for t in (0, 279, 280, 468):  # both ends of the audio, and both sides of a seam between blocks
        bins = np.argsort(ours[:, t])[-5:]
        for k, frequency in zip(bins, DOWNSTREAM.frequencies[bins], strict=True):
            length = DOWNSTREAM.cycles / frequency
            near = np.flatnonzero(abs(time - t * 1024 / 24000) < length / 2)
            window = np.cos(np.pi * (time[near] - t * 1024 / 24000) / length) ** 2
            total = (music[near] * window) @ np.exp(-2j * np.pi * frequency * time[near])
            assert ours[k, t] == pytest.approx(2 * abs(total) / np.sqrt(length * 24000), rel=5e-3)


def test_equal_sines_fall_as_one_over_root_frequency():
    levels = [cqt(sine(hertz), 22050)[:, 20].max() for hertz in (261.6256, 523.2511, 1046.502)]
    np.testing.assert_allclose(levels, [46.8, 33.1, 23.4], atol=0.05)


@pytest.mark.parametrize("piece", [1001, 2**16, 2_293_760, 10**7])
def test_the_size_of_streamed_pieces_changes_nothing(music, piece):
    audio = np.tile(music, 6)
    pieces = (audio[first : first + piece] for first in range(0, len(audio), piece))
    streamed = np.concatenate(list(constant_q.stream(pieces, DOWNSTREAM)), axis=1)
    np.testing.assert_allclose(streamed, cqt(audio, 24000), atol=1e-6)


@pytest.mark.parametrize("overlaps", [3, 20])
def test_the_size_of_transform_blocks_changes_nothing(music, overlaps, monkeypatch):
    usual = cqt(music, 24000)
    monkeypatch.setattr(constant_q, "BLOCKS", (overlaps,))
    assert error(constant_q.transform(music, DOWNSTREAM), usual) < 1e-5


@pytest.mark.parametrize("frames", [1, 40, 41, 120, 121])
def test_a_short_clip_has_the_values_that_it_has_in_long_blocks(music, frames):
    clip = music[: 1024 * frames - 1]
    assert constant_q.plan_for(DOWNSTREAM, frames).kept == next(n for n in (40, 120, 280) if n >= frames)
    assert error(cqt(clip, 24000), constant_q.transform(clip, DOWNSTREAM)) < 1e-4
    np.testing.assert_array_equal(next(constant_q.stream([clip], DOWNSTREAM)), cqt(clip, 24000))


@pytest.mark.parametrize("samples", [1, 1023, 1024, 280 * 1024 - 1, 280 * 1024])
def test_any_length_gives_one_frame_a_hop(music, samples):
    assert cqt(music[:samples], 24000).shape == (576, 1 + samples // 1024)
    assert (
        sum(run.shape[1] for run in constant_q.stream([music[:samples]], DOWNSTREAM)) == 1 + samples // 1024
    )


def test_low_and_high_octaves_share_one_time_axis():
    """librosa issue 208: low octaves drifted when the hop was not a power of two."""
    time = np.arange(22050 * 30) / 22050
    for at in (2, 27):
        burst = (sine(65.406, seconds=30) + sine(1046.5, seconds=30)) * np.exp(-(((time - at) / 0.1) ** 2))
        assert cqt(burst, 22050, hop=5512)[[72, 360]].argmax(1).tolist() == [4 * at] * 2


def test_bins_over_half_the_rate_read_as_if_resampled():
    """librosa issue 1396: 16 kHz audio could not have 576 bins."""
    tone = sine(440, 16000) * np.hanning(32000)
    ours = cqt(tone, 16000, hop=1000)
    assert ours[-1].max() < 1e-4
    assert error(ours * 1.5**0.5, cqt(soxr.resample(tone, 16000, 24000), 24000, hop=1500)) < 1e-4


def test_a_short_clip_gives_no_warning():
    """librosa issue 1194."""
    with warnings.catch_warnings(action="error"):
        assert cqt(sine(440, seconds=2.5), 22050)[:, 25].argmax() == 270


def test_the_grid_is_fixed_and_tuning_is_applied_once_in_cents():
    """librosa issues 444 and 925."""
    assert [cqt(sine(hertz), 22050)[:, 20].argmax() for hertz in (440, 446)] == [270, 271]
    assert cqt(sine(440 * 2 ** (42 / 1200)), 22050, tuning=42)[:, 20].argmax() == 270
    assert Settings(tuning=42).frequencies[270] == pytest.approx(440 * 2 ** (42 / 1200))


def test_torch_and_numpy_agree_on_a_batch_of_chirps():
    """nnAudio issue 85: two implementations drifted apart."""
    chirp = librosa.chirp(fmin=30, fmax=9000, sr=24000, duration=25).astype(np.float32)
    batch = np.stack([chirp, chirp[::-1], chirp / 2]).reshape(3, 1, -1)
    ours = cqt(batch, 24000)
    assert error(cqt(torch.tensor(batch), 24000).numpy(), ours) < 1e-5
    np.testing.assert_allclose(ours[1, 0], cqt(chirp[::-1], 24000), atol=1e-5)


def test_gradients_match_finite_differences_even_after_inference_mode():
    audio = torch.tensor(np.random.default_rng(0).normal(size=600), requires_grad=True)

    def small(samples):
        return cqt(samples, 1000, hop=100, bins_per_octave=12, octaves=3)

    with torch.inference_mode():
        small(audio.detach())
    assert torch.autograd.gradcheck(small, audio, fast_mode=True)


def test_integers_are_pcm():
    tone = sine(440) / 2
    for pcm in [(tone * 2**15).astype(np.int16), (tone * 2**31).astype(np.int32)]:
        assert error(cqt(pcm, 22050), cqt(tone, 22050)) < 1e-3
        assert error(cqt(torch.tensor(pcm), 22050).numpy(), cqt(tone, 22050)) < 1e-3


@pytest.mark.parametrize(
    ("audio", "options", "cause"),
    [
        ([], {}, "no samples"),
        ([0, np.nan], {}, "NaN"),
        (np.zeros((500, 2)), {}, "last axis"),
        ("song.wav", {}, "not a path"),
        ([0], {"hop": 5512.5}, "hop must be a whole number"),
        ([0], {"hop": 16, "bins_per_octave": 192}, "too many for 1536 bins"),
        ([0], {"octaves": 99}, "octaves must be at most"),
    ],
)
def test_bad_input_is_named(audio, options, cause):
    with pytest.raises(ValueError, match=cause):
        cqt(audio, 22050, **options)
