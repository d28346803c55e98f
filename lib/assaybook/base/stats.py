"""Intervals shared by every paper. All are two-sided, at 95% unless `level` says otherwise."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
lazy from scipy.special import stdtrit

from assaybook.base.checks import as_array, whole_number
from assaybook.base.errors import InputError

__all__ = ["Estimate", "bootstrap", "extreme", "mean_interval", "sd_ratio", "wilson"]


@dataclass(frozen=True)
class Estimate:
    """A value with its interval. `f"{estimate:.2f}"` prints `0.50 [0.30, 0.70]`, if it has bounds.

    Taught in :doc:`/notebooks/kernels/sensitivity_grid`.

    Attributes
    ----------
    value
        The estimate itself.
    low, high
        The ends of its interval, in the same unit. They are infinite if the data set no bound.
    """

    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        if self.low == -np.inf and self.high == np.inf:
            return f"{self.value:{spec}} (no interval)"
        return f"{self.value:{spec}} [{self.low:{spec}}, {self.high:{spec}}]"


def wilson(successes: int, trials: int, *, level: float = 0.95) -> Estimate:
    """A rate with Wilson's score interval, which keeps a width when every trial comes out the same.

    Taught in :doc:`/notebooks/kernels/sensitivity_grid`.

    Parameters
    ----------
    successes, trials
        How many independent trials succeeded, and how many there were.
    level
        How often the interval should cover the true value.

    Returns
    -------
    Estimate
        The rate and its interval, as fractions.

    Examples
    --------
    >>> f"{wilson(20, 20):.2f}"
    '1.00 [0.84, 1.00]'
    """
    trials = whole_number(trials, "trials")
    if whole_number(successes, "successes", at_least=0) > trials:
        raise InputError(f"{successes} successes cannot come from {trials} trials")
    # SciPy's binomtest has this interval too, but takes milliseconds, and a page forms hundreds.
    z = NormalDist().inv_cdf((1 + level) / 2)
    rate, pull = float(successes / trials), z * z / trials
    centre = (rate + pull / 2) / (1 + pull)
    half = z * (rate * (1 - rate) / trials + pull / (4 * trials)) ** 0.5 / (1 + pull)
    return Estimate(rate, centre - half if successes else 0.0, centre + half if successes < trials else 1.0)


def mean_interval(values: Any, *, level: float = 0.95) -> Estimate:
    """A mean with Student's interval.

    Equal values leave it no spread to use, and a few of them are no certainty. The interval is then the sign
    test's: a point if there are enough for `level` (six at 95%), and unbounded otherwise.
    Taught in :doc:`/notebooks/dissonance/paired_seeds`.

    Parameters
    ----------
    values
        Independent measurements, shape (n,).
    level
        How often the interval should cover the true value.

    Returns
    -------
    Estimate
        The mean and its interval, in the unit of `values`.

    Examples
    --------
    >>> f"{mean_interval([1, 2, 3]):.2f}"
    '2.00 [-0.48, 4.48]'
    """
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
    Taught in :doc:`/notebooks/antispoof/seed_noise`.

    Parameters
    ----------
    first, second
        One value for each pair, both of shape (pairs,).
    level
        How often the interval should cover the true value.

    Returns
    -------
    Estimate
        The ratio, which is below 1 if `first` varies less. It is NaN if `second` does not vary.
    """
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
    """The largest or the smallest of several estimates, with an interval that allows for the choice.

    The largest of several noisy estimates is too large, so its lower end has Bonferroni's correction. Its upper
    end needs none. For the smallest it is the other way round. This is the book's one rule for a claim about
    several cells or comparisons. Taught in :doc:`/notebooks/antispoof/main_table`.

    Parameters
    ----------
    pick
        `max` or `min`.
    estimate
        A function such as `mean_interval`, which is called as `estimate(sample, level=...)`.
    samples
        One sample for each of the quantities to choose among.
    level
        How often the interval should cover the true value.

    Returns
    -------
    Estimate
        The picked value, with an interval for the largest or smallest true value.

    Examples
    --------
    >>> f"{extreme(max, mean_interval, [[1, 2, 3], [4, 5, 6]]):.1f}"
    '5.0 [1.4, 7.5]'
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
    """Any statistic with a percentile interval, from drawing the rows again with replacement.

    Taught in :doc:`/notebooks/kernels/sensitivity_grid`.

    Parameters
    ----------
    statistic
        A function that takes the samples and gives one number.
    *samples
        Arrays whose first axis runs over independent rows.
    paired
        True draws the same rows from every sample, and False draws from each by itself.
    resamples
        How often the rows are drawn.
    level
        How often the interval should cover the true value.
    seed
        Fixes the draws.

    Returns
    -------
    Estimate
        `statistic(*samples)`, and the middle share `level` of its resampled values. One row gives no bounds.
    """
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
