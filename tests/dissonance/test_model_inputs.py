import numpy as np
import pytest
import soundfile
import torch

from assaybook.dissonance import FeatureCache, Settings, analyze, features, model_inputs


@pytest.mark.parametrize("convert", [np.asarray, torch.tensor])
def test_padding_changes_nothing(music, convert):
    batch, lengths = music[:144_000].reshape(3, -1), [48_000, 20_000, 0]
    made = features(convert(batch), 24000, lengths=convert(lengths))
    assert made.mask.sum(-1).tolist() == [47, 20, 0]
    alone = analyze(batch[1, :20_000], 24000)
    np.testing.assert_allclose(made.spectrum[1, :, :20], np.log1p(alone.spectrum), atol=1e-7)
    np.testing.assert_allclose(made.peaks[1, :, :20], alone.peaks, atol=1e-5)
    assert not made.spectrum[1, :, 20:].any()
    assert not made.peaks[2].any()


def test_gradients_reach_real_samples_only_and_are_right(music):
    audio = torch.tensor(music[:48_000].reshape(2, -1), dtype=torch.float64, requires_grad=True)

    def loss(samples):
        return features(samples, 24000, lengths=[15_000, 0]).spectrum.sum()

    loss(audio).backward()
    assert not audio.grad[1].any()
    assert not audio.grad[0, 15_000:].any()
    step = 1e-9 * torch.tensor(np.random.default_rng(0).normal(size=audio.shape))
    change = (loss(audio + step) - loss(audio - step)) / 2
    assert (audio.grad * step).sum().item() == pytest.approx(change.item(), rel=1e-3, abs=0)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="16000 Hz"):
        features(np.zeros(99), 16000)
    with pytest.raises(ValueError, match="lengths"):
        features(np.zeros((2, 99)), 24000, lengths=[99, 100])


def test_the_cache_follows_content_and_settings(tmp_path, music, monkeypatch):
    calls, transform = [], model_inputs.transform
    monkeypatch.setattr(model_inputs, "transform", lambda *given: calls.append(1) or transform(*given))
    cache, song = FeatureCache(tmp_path / "cache", seconds=3), tmp_path / "song.wav"
    soundfile.write(song, music[:48_000], 24000, "FLOAT")
    first = cache.get(song)
    assert (first.spectrum.shape, first.mask.sum()) == ((576, 71), 47)

    song = song.rename(tmp_path / "renamed.wav")
    again = cache.get(song)
    assert len(calls) == 1
    for name, array in vars(first).items():
        np.testing.assert_array_equal(getattr(again, name), array, strict=True)

    (entry,) = cache.folder.iterdir()
    entry.write_bytes(entry.read_bytes()[:-99])
    np.testing.assert_array_equal(cache.get(song).spectrum, first.spectrum)
    FeatureCache(cache.folder, seconds=3, settings=Settings(gate=0.2)).get(song)
    later = cache.get(song, start=1)
    np.testing.assert_array_equal(cache.get(music[:48_000], 24000, start=1).spectrum, later.spectrum)
    soundfile.write(song, music[48_000:96_000], 24000, "FLOAT")
    assert not np.array_equal(cache.get(song).spectrum, first.spectrum)
    assert len(calls) == 6
    with pytest.raises(ValueError, match="no such file"):
        cache.get(tmp_path / "absent.wav")
