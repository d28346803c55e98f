"""Comparisons of conditions that were run on the same seeds, folds or items.

Every test is two-sided, and every difference is the first condition minus the second. Differences that agree
to rounding error count as equal. The notebook `dissonance/paired_seeds` teaches these statistics.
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
    """The mean difference with its interval, the p-values of the t test and the sign test, and the pairs won
    and lost. `detectable` is the smallest true difference that the t test would find 80% of the time."""

    difference: Estimate
    t_p: float
    sign_p: float
    wins: int
    losses: int
    pairs: int
    detectable: float


def paired(first: Any, second: Any, *, level: float = 0.95, family: int = 1) -> Paired:
    """Compare two conditions pair by pair.

    `detectable` allows for a `family` of that many comparisons, at the strictest step of Holm's correction;
    the interval and the p-values are uncorrected.

    With one pair, or equal differences, there is no spread for a t test to use. Its p-value is then the sign
    test's, as is the interval of `mean_interval`, and `detectable` is infinite.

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
    """The exact p-value of so lopsided a score between equals. Ties are left out of both counts.

    >>> sign_test(6, 0)
    0.03125
    """
    from scipy.stats import binomtest

    decided = whole_number(wins, "wins", at_least=0) + whole_number(losses, "losses", at_least=0)
    return float(binomtest(wins, decided).pvalue) if decided else 1.0


def holm(p_values: Any) -> np.ndarray:
    """Holm's adjusted p-values, in the order given.

    Rejecting those at most alpha keeps the chance of any false rejection in the family at most alpha.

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
    """How often the paired t test rejects when the differences are normal with mean `effect` and this `sd`."""
    from scipy.stats import ncf, t

    alpha = real_number(alpha, "alpha", low=0, high=1, inclusive=False)
    size = real_number(effect, "effect") / real_number(sd, "sd", low=0, inclusive=False)
    freedom = whole_number(pairs, "pairs", at_least=2) - 1
    # The square of t is a noncentral F, which covers both tails at once.
    return float(1 - ncf.cdf(t.isf(alpha / 2, freedom) ** 2, 1, freedom, pairs * size**2)) if size else alpha


def smallest_effect(sd: float, pairs: int, *, alpha: float = 0.05, power: float = 0.8) -> float:
    """The true mean difference that the paired t test finds with probability `power`.

    `sd` is the standard deviation of the differences. One pair can detect nothing, which gives infinity, as
    does a design that needs an effect of over 10,000 standard deviations.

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
    """`treatment` against each of `controls` (by default every other column), as one Holm family.

    `scores` has a row for each seed and a column for each condition. The result has a row for each control
    and the columns difference, low, high, wins, pairs, t_p, t_holm, sign_p, sign_holm and detectable.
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
