import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from assaybook.base.checks import as_array
from assaybook.base.errors import InputError
from assaybook.base.stats import Estimate, bootstrap, extreme, mean_interval, sd_ratio, wilson


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.integers(0, 300), st.integers(1, 300))
def test_wilson_equals_scipys(successes, trials):
    successes = min(successes, trials)
    theirs = stats.binomtest(successes, trials).proportion_ci(method="wilson")
    ours = wilson(successes, trials)
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs), abs=1e-12)


def test_mean_and_bootstrap_intervals_agree_with_the_t_test():
    a, noise = np.random.default_rng(0).normal(size=(2, 400))
    b = a + 0.1 * noise
    paired, unpaired = (
        stats.ttest_rel(a, b).confidence_interval(),
        stats.ttest_ind(a, b).confidence_interval(),
    )
    ours = mean_interval(a - b)
    assert (ours.low, ours.high) == pytest.approx(tuple(paired))
    for theirs, is_paired in [(paired, True), (unpaired, False)]:
        ours = bootstrap(lambda u, v: u.mean() - v.mean(), a, b, paired=is_paired)
        assert (ours.low, ours.high) == pytest.approx(tuple(theirs), abs=0.08 * (theirs.high - theirs.low))


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([[1, 2], [3]], "rectangular"),
        ([["a"]], "real numbers"),
        ([1, 2], "2 axes"),
        ([[1], [np.nan]], "index 1"),
    ],
)
def test_bad_arrays_name_the_cause(values, cause):
    with pytest.raises(InputError, match=cause):
        as_array(values, "x", ndim=2)


@pytest.mark.parametrize("shared", [0, 3])
def test_the_interval_of_a_ratio_of_sds_covers_however_the_pairs_are_correlated(shared):
    first, second, common = np.random.default_rng(0).normal(size=(3, 2000, 5))
    pairs = zip(2 * (first + shared * common), second + shared * common, strict=True)
    found = [sd_ratio(*pair) for pair in pairs]
    assert np.mean([each.low <= 2 <= each.high for each in found]) == pytest.approx(0.95, abs=0.015)


def test_a_ratio_of_sds_says_nothing_from_two_pairs_or_a_constant():
    assert sd_ratio([0, 4], [1, 3]) == Estimate(2, 0, np.inf)
    assert sd_ratio([1, 1, 1], [1, 2, 3]) == Estimate(0, 0, np.inf)


@pytest.mark.parametrize(("pick", "sign"), [(max, 1), (min, -1)])
def test_the_extreme_of_six_equal_means_is_rarely_declared_beyond_them(pick, sign):
    samples = np.random.default_rng(0).normal(size=(1000, 6, 5))
    found = [extreme(pick, mean_interval, six) for six in samples]
    assert [each.value for each in found] == pytest.approx([pick(six.mean(1)) for six in samples])
    assert 0.01 < np.mean([min(sign * each.low, sign * each.high) > 0 for each in found]) < 0.04


@pytest.mark.parametrize(("count", "half"), [(1, np.inf), (5, np.inf), (6, 0)])
def test_equal_values_are_certain_only_when_a_sign_test_would_say_so(count, half):
    found = mean_interval([0.1 + 0.2, *[0.3] * (count - 1)])
    assert (found.value, found.high - found.value) == (pytest.approx(0.3), half)
    assert f"{found:.1f}" == ("0.3 (no interval)" if half else "0.3 [0.3, 0.3]")
