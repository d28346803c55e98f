"""Every test rejects a true null about as often as it says, with grouped rows too, and sees a real change."""

from functools import partial

import numpy as np
import pytest
from scipy.stats import binom

from assaybook import kernels

ALPHA = 0.1
TESTS = {
    **{name: (partial(kernels.mmd_test, kernel=name, permutations=49), 300) for name in kernels.KERNELS},
    "mmdagg": (partial(kernels.mmdagg, count=3, permutations=199), 300),
    "mmdagg, published": (partial(kernels.mmdagg, count=3, permutations=199, grid="published"), 200),
    "mmd_fuse": (partial(kernels.mmd_fuse, count=3, permutations=49), 300),
    "frechet": (partial(kernels.frechet_test, permutations=19), 100),
    "classifier": (partial(kernels.classifier_test, steps=5, permutations=49), 120),
    "learned": (partial(kernels.learned_kernel_test, steps=5, permutations=49), 120),
}


def draw(rng, count, grouped, first_label=0):
    """`count` independent rows, or as many groups of 1 to 5 nearly equal rows."""
    sizes = rng.integers(1, 6, size=count) if grouped else np.ones(count, int)
    rows = np.repeat(rng.normal(size=(count, 3)), sizes, axis=0)
    return rows + 0.3 * rng.normal(size=rows.shape), np.repeat(np.arange(count), sizes) + first_label


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("name", TESTS)
def test_level(name, grouped):
    (test, repeats), rng, rejections = TESTS[name], np.random.default_rng(0), 0
    for seed in range(repeats):
        (x, in_x), (y, in_y) = draw(rng, 16, grouped), draw(rng, 16 + seed % 2 * 9, grouped, 100)
        result = test(x, y, groups=(in_x, in_y) if grouped else None, alpha=ALPHA, seed=seed)
        assert result.p_value > 0
        rejections += result.rejected
    low, high = binom.interval(0.999, repeats, ALPHA)
    assert low <= rejections <= high


@pytest.mark.parametrize("name", ["gaussian", "mmdagg", "mmd_fuse", "frechet"])
def test_level_when_one_set_has_larger_groups(name):
    """Whole tracks against single clips of the same law."""
    rng, tracks, repeats = np.random.default_rng(5), np.repeat(np.arange(30), 10), 80
    results = [
        TESTS[name][0](
            0.2 * rng.normal(size=(30, 8))[tracks] + rng.normal(size=(300, 8)),
            1.04**0.5 * rng.normal(size=(12, 8)),
            groups=(tracks, 30 + np.arange(12)),
            alpha=ALPHA,
            seed=seed,
        )
        for seed in range(repeats)
    ]
    assert sum(result.rejected for result in results) <= binom.interval(0.999, repeats, ALPHA)[1]
    assert "leaving out 270" in results[0].method


def test_evening_keeps_typical_rows():
    """Every track opens in silence, and one single clip in ten is such an opening."""
    rng = np.random.default_rng(7)
    x, y = rng.normal(size=(600, 2)), rng.normal(size=(60, 2))
    x[::10] -= 5
    y[::10] -= 5
    assert not kernels.mmd_test(x, y, groups=(np.arange(600) // 10, 60 + np.arange(60))).rejected


def test_evening_leaves_out_no_more_rows_than_it_must():
    sizes = np.r_[np.full(100, 4), np.full(85, 4), np.ones(15, int)]
    groups = np.repeat(np.arange(200), sizes)
    z = np.random.default_rng(6).normal(size=(len(groups), 2))
    assert "355 and 355 rows" in kernels.mmd_test(z[:400], z[400:], groups=groups, permutations=9).method


def test_ignoring_groups_breaks_the_level():
    rng = np.random.default_rng(1)
    assert (
        sum(kernels.mmd_test(draw(rng, 16, True)[0], draw(rng, 16, True)[0]).rejected for _ in range(40)) > 15
    )


@pytest.mark.parametrize("name", TESTS)
def test_a_clear_change_is_detected(name):
    x, y = np.random.default_rng(2).normal(size=(2, 100, 4))
    options = {"steps": 100} if name in ("classifier", "learned") else {}
    assert TESTS[name][0](x, y + 1, **options).rejected


@pytest.mark.parametrize("test", [kernels.classifier_test, kernels.learned_kernel_test])
def test_training_finds_a_change_that_the_median_kernel_misses(test):
    x, y = np.random.default_rng(3).normal(size=(2, 400, 10)) * [*[1] * 9, 0.4]
    y[:, -1] *= 0.1  # one quiet column all but dies
    assert not kernels.mmd_test(x, y).rejected
    assert test(x, y, steps=600).p_value < 0.01


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("count", [10, 60])
@pytest.mark.parametrize("shifts", [(0, 0), (1, 1), (1, -1)], ids=["all alike", "a like b", "equally far"])
def test_level_of_the_closer_test(shifts, count, grouped):
    rng, repeats, rejections = np.random.default_rng(4), 200, 0
    for _ in range(repeats):
        (r, a, b), groups = zip(
            *(draw(rng, count * (1 + i // 2), grouped, 1000 * i) for i in range(3)), strict=True
        )
        rejections += kernels.closer_test(
            r, a + shifts[0], b + shifts[1], groups=groups, alpha=ALPHA
        ).rejected
    low, high = binom.interval(0.999, repeats, ALPHA)
    assert rejections <= high
    assert rejections >= low or shifts == (0, 0) or count == 10


@pytest.mark.parametrize("scale", [1e-6, 1e-3])
def test_a_kernel_too_narrow_to_join_any_pair_raises_no_false_alarms(scale):
    pairs = np.random.default_rng(0).normal(size=(20, 2, 30, 160))
    narrow = kernels.Gaussian(scale=scale)
    assert sum(kernels.mmd_test(x, y, kernel=narrow, permutations=39).rejected for x, y in pairs) <= 4


@pytest.mark.parametrize("name", ["gaussian", "mmdagg", "mmd_fuse", "classifier", "learned"])
def test_level_when_both_sets_are_sorted_by_class(name):
    rng, repeats = np.random.default_rng(6), 60
    centres = rng.normal(size=(10, 8))
    sets = centres[np.sort(rng.integers(10, size=(repeats, 2, 100)))] + 0.5 * rng.normal(
        size=(repeats, 2, 100, 8)
    )
    rejections = sum(TESTS[name][0](x, y, alpha=ALPHA, seed=i).rejected for i, (x, y) in enumerate(sets))
    assert rejections <= binom.interval(0.999, repeats, ALPHA)[1]
