"""The relation kernel: how complex the simplest fraction near each frequency ratio is.

Taught in notebooks/dissonance/relation_kernel.ipynb.
"""

from fractions import Fraction
from functools import lru_cache

import numpy as np

from assaybook.base.checks import real_number, whole_number
from assaybook.base.errors import InputError


def relation_kernel(
    bins_per_octave: int = 72, *, max_denominator: int = 60, tolerance: float = 0.01
) -> np.ndarray:
    """One octave of the kernel: log(p q) for each of `relation_ratios`, over the largest such value.

    Bins k and l are related by `kernel[abs(k - l) % bins_per_octave]`. The divisor depends on the grid, so
    values from different resolutions are not comparable.

    >>> relation_kernel(12)[[0, 1, 7]].round(3).tolist()
    [0.0, 1.0, 0.327]
    """
    complexity = np.log2(_ratios(bins_per_octave, max_denominator, tolerance).prod(1))
    return complexity / (complexity.max() or 1)


def relation_ratios(
    bins_per_octave: int = 72, *, max_denominator: int = 60, tolerance: float = 0.01
) -> tuple[Fraction, ...]:
    """The fraction p/q that stands for each step of an octave, as lower frequency over higher.

    It has the smallest p q among fractions within a relative `tolerance` of the step's ratio. If there is
    none, it is the nearest fraction, and of two equally near the smaller.

    >>> str(relation_ratios(12)[7])
    '2/3'
    """
    return tuple(Fraction(p, q) for p, q in _ratios(bins_per_octave, max_denominator, tolerance).tolist())


def _ratios(bins_per_octave: int, max_denominator: int, tolerance: float) -> np.ndarray:
    """A row (p, q) for each step."""
    steps = whole_number(bins_per_octave, "bins_per_octave")
    largest = whole_number(max_denominator, "max_denominator")
    if steps > 1200 or largest > 500:
        raise InputError("bins_per_octave must be at most 1200, and max_denominator at most 500")
    return _search(steps, largest, real_number(tolerance, "tolerance", low=0, high=1))


@lru_cache(maxsize=64)
def _search(steps: int, largest: int, tolerance: float) -> np.ndarray:
    pairs = np.array(np.triu_indices(largest)) + 1
    pairs = pairs[:, np.gcd(*pairs) == 1]
    p, q = pairs[:, np.argsort(pairs[0] / pairs[1])]
    chosen = []
    for ratio in 2 ** (-np.arange(steps) / steps):
        distance = np.abs(p / q - ratio)
        near = distance <= tolerance * ratio
        best = np.where(near, p * q, np.inf).argmin() if near.any() else distance.argmin()
        chosen.append((p[best], q[best]))
    return np.array(chosen)
