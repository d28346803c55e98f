"""Each condition's input, against the dense arrays that it stands for."""

import numpy as np
import pytest

from assaybook import dissonance
from assaybook.base.errors import InputError
from assaybook.dissonance import BranchInput, Maps, random_kernel


@pytest.fixture(scope="module")
def clips():
    chords = [[60, 61, 67], [48, 55], [57, 63, 70, 71]]
    sounds = [dissonance.synthesize(chord, sample_rate=24_000) for chord in chords]
    return [
        dissonance.features(x, 24_000, lengths=n) for x, n in zip(sounds, [24_000, 9000, 20_000], strict=True)
    ]


def pooled(maps):
    return np.reshape(maps, (-1, 144, 4, 8, 3)).mean((2, 4))


def test_each_kind_is_its_dense_map_averaged(clips):
    peaks = np.stack([clip.peaks for clip in clips])
    expected = {
        "cqt": peaks,
        "ds": np.log1p(dissonance.spectrum(peaks)),
        "random_kernel": np.log1p(dissonance.spectrum(peaks, kernel=random_kernel(5))),
    }
    for kind, dense in expected.items():
        maps, mask = BranchInput(Maps.of(clips), kind, pool=3, seed=5)([2, 1])
        np.testing.assert_allclose(maps, pooled(dense)[[2, 1]], rtol=1e-5)
        assert mask.sum(1).tolist() == [7, 3]


def test_a_random_kernel_keeps_the_values_and_the_octave():
    true, first, second = dissonance.relation_kernel(), random_kernel(1), random_kernel(2)
    assert first[0] == 0
    assert sorted(first) == sorted(true)
    assert min(np.mean(first != true), np.mean(first != second)) > 0.8


def test_noise_is_standard_and_fixed_for_a_clip_and_seed(clips):
    noise, other = (BranchInput(Maps.of(clips), "gaussian", seed=seed) for seed in (1, 2))
    first = noise([0])[0][0]
    np.testing.assert_array_equal(noise(np.array([1, 0]))[0][1], first)
    assert (first.mean(), first.std()) == pytest.approx((0, 1), abs=0.06)
    assert not np.allclose(other([0])[0][0], first)


@pytest.mark.parametrize("kind", ["cqt", "ds", "random_kernel"])
def test_standardising_uses_the_training_clips_real_frames_and_ignores_scale(clips, kind):
    whole = Maps.of(clips)
    maps, mask = BranchInput(whole, kind, standardise_on=[0, 1])([0, 1])
    real = maps.swapaxes(1, 2)[mask]
    assert (real.mean(), real.std()) == pytest.approx((0, 1), abs=1e-3)
    without_the_test_clip = BranchInput(Maps.of(clips[:2]), kind, standardise_on=[0, 1])
    np.testing.assert_array_equal(without_the_test_clip([0, 1])[0], maps)
    scaled = Maps(whole.spectrum * 1000, whole.peaks / 10, whole.lengths)
    np.testing.assert_allclose(
        BranchInput(scaled, kind, standardise_on=[0, 1])([0, 1])[0], maps, rtol=2e-3, atol=1e-3
    )


@pytest.mark.parametrize("kind", ["ds", "gaussian"])
def test_clips_may_be_named_by_numbers_or_truth_values(clips, kind):
    expected = BranchInput(Maps.of(clips), kind, standardise_on=[1, 2])([1, 2])[0]
    for rows in ([False, True, True], [-2, -1], range(1, 3)):
        np.testing.assert_array_equal(
            BranchInput(Maps.of(clips), kind, standardise_on=rows)(rows)[0], expected
        )
    with pytest.raises(InputError, match="from 0 to 2"):
        BranchInput(Maps.of(clips), kind)([3])


def test_bad_input_is_named(clips):
    silence = dissonance.features(np.zeros(5000), 24_000)
    with pytest.raises(InputError, match="silent"):
        BranchInput(Maps.of([silence]), "ds", standardise_on=[0])
    with pytest.raises(InputError, match="one shape"):
        Maps.of([silence, clips[0]])
    with pytest.raises(InputError, match="'gaussian'"):
        BranchInput(Maps.of(clips), "gauss")
    with pytest.raises(InputError, match="divide"):
        BranchInput(Maps.of(clips), "ds", bands=100)


def test_shuffling_deals_out_the_real_frames_of_each_clip(clips):
    plain, dealt = (BranchInput(Maps.of(clips), "ds", shuffle=flag)([1, 2]) for flag in (False, True))
    assert not np.array_equal(plain[0], dealt[0])
    for before, after in zip(plain[0], dealt[0], strict=True):
        assert sorted(before.T.tolist()) == sorted(after.T.tolist())
