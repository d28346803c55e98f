"""Intervals shared by every paper. All are two-sided, at 95% unless `level` says otherwise."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from assaybook.base.checks import as_array, whole_number
from assaybook.base.errors import InputError

__all__ = ["Estimate", "bootstrap", "extreme", "mean_interval", "sd_ratio", "wilson"]


@dataclass(frozen=True)
class Estimate:
    """A value with its interval. `f"{estimate:.2f}"` prints `0.50 [0.30, 0.70]`, if it has bounds."""

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        if self.low == -np.inf and self.high == np.inf:
            return f"{self.value:{spec}} (no interval)"
        return f"{self.value:{spec}} [{self.low:{spec}}, {self.high:{spec}}]"


def wilson(successes: int, trials: int, *, level: float = 0.95) -> Estimate:
    """A rate with Wilson's score interval.

    >>> f"{wilson(20, 20):.2f}"
    '1.00 [0.84, 1.00]'
    """
    trials = whole_number(trials, "trials")
    if whole_number(successes, "successes", at_least=0) > trials:
        raise InputError(f"{successes} successes cannot come from {trials} trials")
    z = NormalDist().inv_cdf((1 + level) / 2)
    rate, pull = float(successes / trials), z * z / trials
    centre = (rate + pull / 2) / (1 + pull)
    half = z * (rate * (1 - rate) / trials + pull / (4 * trials)) ** 0.5 / (1 + pull)
    return Estimate(rate, centre - half if successes else 0.0, centre + half if successes < trials else 1.0)


def mean_interval(values: Any, *, level: float = 0.95) -> Estimate:
    """A mean with Student's interval.

    Equal values leave it no spread to use, and a few of them are no certainty. The interval is then the sign
    test's: a point if there are enough for `level` (six at 95%), and unbounded otherwise.
    """
    from scipy.special import stdtrit

    sample = as_array(values, "values", ndim=1).astype(np.float64)
    if not len(sample):
        raise InputError("values is empty")
    mean = float(sample.mean())
    if np.ptp(sample) <= 1e-12 * abs(mean):
        half = 0.0 if 2 * 0.5 ** len(sample) <= 1 - level else np.inf
    else:
        half = float(stdtrit(len(sample) - 1, (1 + level) / 2) * sample.std(ddof=1) / np.sqrt(len(sample)))
    return Estimate(mean, mean - half, mean + half)


def sd_ratio(first: Any, second: Any, *, level: float = 0.95) -> Estimate:
    """One paired sample's standard deviation over the other's, with the interval of Pitman and Morgan.

    The interval is exact for normal pairs, however they are correlated. It needs three pairs to be bounded.
    """
    from scipy.special import stdtrit

    a, b = as_array(first, "first", ndim=1), as_array(second, "second", ndim=1)
    if len(a) != len(b) or not len(a):
        raise InputError(f"first and second must hold one value for each pair, not {len(a)} and {len(b)}")
    ratio = float(a.std() / b.std()) if np.ptp(b) else np.nan
    if len(a) < 3 or not np.ptp(a) or not np.ptp(b):
        return Estimate(ratio, 0.0, np.inf)
    unshared = max(1 - np.corrcoef(a, b)[0, 1] ** 2, 0) / (len(a) - 2)
    factor = float(np.exp(np.arcsinh(stdtrit(len(a) - 2, (1 + level) / 2) * np.sqrt(unshared))))
    return Estimate(ratio, ratio / factor, ratio * factor)


def extreme(
    pick: Callable[..., float],
    estimate: Callable[..., Estimate],
    samples: Iterable[Any],
    *,
    level: float = 0.95,
) -> Estimate:
    """The largest (`pick=max`) or smallest (`pick=min`) of `estimate(sample, level=...)` over the samples.

    The largest of several noisy estimates is too large, so its lower end has Bonferroni's correction. Its upper
    end needs none. For the smallest it is the other way round.
    """
    samples = list(samples)
    plain = [estimate(sample, level=level) for sample in samples]
    strict = [estimate(sample, level=1 - (1 - level) / len(samples)) for sample in samples]
    lows, highs = (strict, plain) if pick is max else (plain, strict)
    return Estimate(pick(e.value for e in plain), pick(e.low for e in lows), pick(e.high for e in highs))


def bootstrap(
    statistic: Callable[..., float],
    *samples: Any,
    paired: bool = True,
    resamples: int = 1000,
    level: float = 0.95,
    seed: int = 0,
) -> Estimate:
    """`statistic(*samples)` with a percentile interval, resampling rows together or sample by sample."""
    arrays = [np.asarray(sample) for sample in samples]
    if paired and len({len(array) for array in arrays}) > 1:
        raise InputError("paired samples must have the same number of rows")
    rng = np.random.default_rng(seed)
    draws = []
    for _ in range(whole_number(resamples, "resamples")):
        rows = [rng.integers(len(array), size=len(array)) for array in arrays[: 1 if paired else None]]
        draws.append(statistic(*(array[rows[0 if paired else i]] for i, array in enumerate(arrays))))
    value = float(statistic(*arrays))
    if min(map(len, arrays)) < 2:
        return Estimate(value, -np.inf, np.inf)
    low, high = np.nanquantile(draws, [(1 - level) / 2, (1 + level) / 2])
    return Estimate(value, float(low), float(high))
