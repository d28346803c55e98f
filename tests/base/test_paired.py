import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from assaybook.base.errors import InputError
from assaybook.base.paired import compare, holm, paired, sign_test, smallest_effect, t_power


def test_two_pairs_follow_the_cauchy_closed_form():
    result = paired([4.0, 3.0], [1.0, 2.0])  # differences 3 and 1: t = 2 on one degree of freedom
    assert result.t_p == pytest.approx(1 - 2 * math.atan(2) / math.pi)
    assert result.difference.high == pytest.approx(2 + math.tan(0.475 * math.pi))


@pytest.mark.parametrize("pairs", [1, 4, 7])
def test_sign_test_counts_the_outcomes_at_least_as_lopsided(pairs):
    margins = np.abs(np.sum(list(itertools.product([-1, 1], repeat=pairs)), axis=1))
    for wins in range(pairs + 1):
        assert sign_test(wins, pairs - wins) == pytest.approx(np.mean(margins >= abs(2 * wins - pairs)))


def test_holm_is_the_closure_of_bonferroni():
    rng = np.random.default_rng(0)
    for _ in range(20):
        p = rng.uniform(size=4).round(1) ** 2
        subsets = [list(s) for size in range(1, 5) for s in itertools.combinations(range(4), size)]
        closed = [max(min(1, len(s) * p[s].min()) for s in subsets if i in s) for i in range(4)]
        assert holm(p) == pytest.approx(closed)


@pytest.mark.parametrize(("pairs", "alpha"), [(2, 0.05), (3, 0.01), (6, 0.05 / 3), (200, 0.05)])
def test_the_smallest_effect_is_found_four_times_in_five(pairs, alpha):
    effect = smallest_effect(0.3, pairs, alpha=alpha)
    draws = np.random.default_rng(pairs).normal(effect, 0.3, size=(10_000, pairs))
    assert np.mean(stats.ttest_1samp(draws, 0, axis=1).pvalue <= alpha) == pytest.approx(0.8, abs=0.015)


def test_two_pairs_detect_nothing_at_a_tiny_level():
    assert smallest_effect(1, 2, alpha=1e-7) == math.inf


def test_power_runs_from_the_level_to_one():
    assert t_power(1e-4, 1, 6) == pytest.approx(0.05, abs=1e-6)
    assert t_power(-1, 1, 6) == t_power(1, 1, 6)
    assert t_power(100, 1, 30) == 1


def test_without_spread_only_the_signs_are_evidence():
    one = paired([0.9], [0.1])
    assert (one.t_p, one.difference.low, one.detectable) == (1, -math.inf, math.inf)
    rounded = paired([0.3, 0.2, 0.8], [0.2, 0.1, 0.7])
    assert (rounded.t_p, rounded.difference.low) == (0.25, -math.inf)
    six = paired(np.arange(6) + 1, np.arange(6))
    assert (six.t_p, six.difference.low, six.difference.high) == (0.03125, 1, 1)
    same = paired([0.1 + 0.2] * 6, [0.3] * 6)
    assert (same.t_p, same.sign_p, same.wins, same.difference.value) == (1, 1, 0, 0)


def test_compare_corrects_over_the_controls_named():
    scores = pd.DataFrame(np.random.default_rng(1).normal(size=(6, 4)), columns=list("abcd"))
    scores["d"] += 5
    table = compare(scores, "d")
    assert table.t_p.tolist() == pytest.approx([stats.ttest_rel(scores.d, scores[c]).pvalue for c in "abc"])
    assert table.sign_holm.tolist() == [0.09375] * 3
    assert table.detectable["a"] == pytest.approx(
        smallest_effect((scores.d - scores.a).std(), 6, alpha=0.05 / 3)
    )
    assert compare(scores, "d", ["b"]).sign_holm.tolist() == [0.03125]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: paired([1, 2], [1]), "each pair"),
        (lambda: paired([], []), "each pair"),
        (lambda: paired([1, 2], [1, 3], level=95), "level"),
        (lambda: holm([0.5, 2]), "between 0 and 1"),
        (lambda: compare(pd.DataFrame({"ds": [1], "cqt": [2]}), "dss"), "did you mean 'ds'"),
        (lambda: compare(pd.DataFrame({"ds": [1, 2], "cqt": [2, None]}), "ds"), "'cqt' has NaN"),
        (lambda: compare(pd.DataFrame({"ds": [1]}), "ds"), "no condition"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
