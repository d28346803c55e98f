"""Comparisons of conditions that were run on the same seeds, folds or items.

Every test is two-sided, and every difference is the first condition minus the second. Differences that agree
to rounding error count as equal.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy import pandas as pd

from assaybook.base.checks import as_array, real_number, whole_number
from assaybook.base.errors import InputError, unknown
from assaybook.base.stats import Estimate, mean_interval

__all__ = ["Paired", "compare", "holm", "paired", "sign_test", "smallest_effect", "t_power"]


@dataclass(frozen=True)
class Paired:
    """The comparison of two conditions, as `paired` returns it.

    Taught in :doc:`/notebooks/dissonance/paired_seeds`.

    Attributes
    ----------
    difference
        The mean difference with Student's interval.
    t_p, sign_p
        The p-values of the paired t test and of the sign test.
    wins, losses
        In how many pairs the first condition was higher, and lower.
    pairs
        How many pairs there were, ties included.
    detectable
        The smallest true difference that the t test would find 80% of the time.
    """

    difference: Estimate
    t_p: float
    sign_p: float
    wins: int
    losses: int
    pairs: int
    detectable: float


def paired(first: Any, second: Any, *, level: float = 0.95, family: int = 1) -> Paired:
    """Compare two conditions pair by pair.

    With one pair, or equal differences, there is no spread for a t test to use. Its p-value is then the sign
    test's, as is the interval of `mean_interval`, and `detectable` is infinite.
    Taught in :doc:`/notebooks/dissonance/paired_seeds`.

    Parameters
    ----------
    first, second
        Each condition's score in each pair, both of shape (pairs,).
    level
        How often the interval should cover the true value.
    family
        How many comparisons are made in all. `detectable` allows for them, at the strictest step of Holm's
        correction; the interval and the p-values are uncorrected.

    Returns
    -------
    Paired
        The difference, in the unit of the scores, and its tests.

    Examples
    --------
    >>> result = paired([0.71, 0.74, 0.69, 0.76], [0.70, 0.71, 0.67, 0.72])
    >>> f"{result.difference:.3f}, t {result.t_p:.3f}, sign {result.sign_p}"
    '0.025 [0.004, 0.046], t 0.030, sign 0.125'
    """
    from scipy.stats import ttest_1samp

    a, b = as_array(first, "first", ndim=1), as_array(second, "second", ndim=1)
    if len(a) != len(b) or not len(a):
        raise InputError(f"first and second must hold one value for each pair, not {len(a)} and {len(b)}")
    alpha = 1 - real_number(level, "level", low=0, high=1, inclusive=False)
    strictest = alpha / whole_number(family, "family")
    rounding = 4 * max(float(np.finfo(x.dtype).eps * np.abs(x).max()) for x in (a, b))
    differences = a.astype(np.float64) - b
    differences[np.abs(differences) <= rounding] = 0
    pairs, wins, losses = len(a), int((differences > 0).sum()), int((differences < 0).sum())
    sign_p = sign_test(wins, losses)
    if np.ptp(differences) <= rounding:
        differences[:], t_p, detectable = differences.mean(), sign_p, math.inf
    else:
        t_p = float(ttest_1samp(differences, 0).pvalue)
        detectable = smallest_effect(float(differences.std(ddof=1)), pairs, alpha=strictest)
    return Paired(mean_interval(differences, level=level), t_p, sign_p, wins, losses, pairs, detectable)


def sign_test(wins: int, losses: int) -> float:
    """How often two equal conditions would give so lopsided a score.

    Taught in :doc:`/notebooks/dissonance/paired_seeds`.

    Parameters
    ----------
    wins, losses
        The pairs won and lost. Ties are left out of both counts.

    Returns
    -------
    float
        The exact p-value, which is 1 if every pair is tied.

    Examples
    --------
    >>> sign_test(6, 0)
    0.03125
    """
    from scipy.stats import binomtest

    decided = whole_number(wins, "wins", at_least=0) + whole_number(losses, "losses", at_least=0)
    return float(binomtest(wins, decided).pvalue) if decided else 1.0


def holm(p_values: Any) -> np.ndarray:
    """Holm's correction for making several comparisons.

    Rejecting those at most alpha keeps the chance of any false rejection in the family at most alpha.
    Taught in :doc:`/notebooks/dissonance/paired_seeds`.

    Parameters
    ----------
    p_values
        One for each comparison, shape (comparisons,).

    Returns
    -------
    numpy.ndarray
        The adjusted p-values, in the order given.

    Examples
    --------
    >>> holm([0.04, 0.01, 0.03]).round(2).tolist()
    [0.06, 0.03, 0.06]
    """
    p = as_array(p_values, "p_values", ndim=1).astype(np.float64)
    if ((p < 0) | (p > 1)).any():
        raise InputError("p_values must lie between 0 and 1")
    order = np.argsort(p)
    p[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(p, 1)


def t_power(effect: float, sd: float, pairs: int, *, alpha: float = 0.05) -> float:
    """How often the paired t test finds a true difference.

    Taught in :doc:`/notebooks/dissonance/paired_seeds`.

    Parameters
    ----------
    effect, sd
        The mean and the standard deviation of the differences, which are taken to be normal.
    pairs
        How many pairs the test has, at least 2.
    alpha
        The test's level.

    Returns
    -------
    float
        The probability of a rejection.
    """
    from scipy.stats import ncf, t

    alpha = real_number(alpha, "alpha", low=0, high=1, inclusive=False)
    size = real_number(effect, "effect") / real_number(sd, "sd", low=0, inclusive=False)
    freedom = whole_number(pairs, "pairs", at_least=2) - 1
    # The square of t is a noncentral F, which covers both tails at once.
    return float(1 - ncf.cdf(t.isf(alpha / 2, freedom) ** 2, 1, freedom, pairs * size**2)) if size else alpha


def smallest_effect(sd: float, pairs: int, *, alpha: float = 0.05, power: float = 0.8) -> float:
    """The smallest true difference that the paired t test finds reliably.

    Taught in :doc:`/notebooks/dissonance/paired_seeds`.

    Parameters
    ----------
    sd
        The standard deviation of the differences.
    pairs
        How many pairs the test has.
    alpha
        The test's level.
    power
        How often it must find the difference.

    Returns
    -------
    float
        The mean difference, in the unit of `sd`. It is infinite for one pair, which can detect nothing, and where it
        would pass 10,000 standard deviations.

    Examples
    --------
    >>> round(smallest_effect(1.0, 6), 2)
    1.43
    """
    from scipy.optimize import brentq

    sd = real_number(sd, "sd", low=0, inclusive=False)
    alpha = real_number(alpha, "alpha", low=0, high=1, inclusive=False)
    power = real_number(power, "power", low=alpha, high=1, inclusive=False)
    if whole_number(pairs, "pairs") == 1:
        return math.inf

    def shortfall(size: float) -> float:
        return power - t_power(size, 1, pairs, alpha=alpha)

    high = pairs**-0.5
    while shortfall(high) > 0:
        if high > 1e4:
            return math.inf
        high *= 2
    return sd * float(brentq(shortfall, 0, high))


def compare(
    scores: pd.DataFrame, treatment: str, controls: Sequence[str] | None = None, *, level: float = 0.95
) -> pd.DataFrame:
    """One condition against each of several others, with Holm's correction.

    Taught in :doc:`/notebooks/dissonance/paired_seeds`.

    Parameters
    ----------
    scores
        A row for each seed, and a column for each condition.
    treatment
        The column to compare.
    controls
        The columns to compare it with; by default all the others.
    level
        How often each interval should cover the true difference. Intervals are not corrected.

    Returns
    -------
    pandas.DataFrame
        A row for each control. Its columns are difference, low, high, wins, pairs, t_p, sign_p and detectable, as in
        `Paired`, and the corrected p-values t_holm and sign_holm.
    """
    names = [name for name in scores.columns if name != treatment] if controls is None else list(controls)
    for name in (treatment, *names):
        if name not in scores.columns:
            raise unknown("condition", name, map(str, scores.columns))
        as_array(scores[name], f"condition {name!r}", ndim=1)
    if not names:
        raise InputError(f"there is no condition to compare {treatment!r} with")
    tests = [paired(scores[treatment], scores[name], level=level, family=len(names)) for name in names]
    t_p, sign_p = [test.t_p for test in tests], [test.sign_p for test in tests]
    columns = {
        "difference": [test.difference.value for test in tests],
        "low": [test.difference.low for test in tests],
        "high": [test.difference.high for test in tests],
        "wins": [test.wins for test in tests],
        "pairs": len(scores),
        "t_p": t_p,
        "t_holm": holm(t_p),
        "sign_p": sign_p,
        "sign_holm": holm(sign_p),
        "detectable": [test.detectable for test in tests],
    }
    return pd.DataFrame(columns, index=pd.Index(names, name="control"))
