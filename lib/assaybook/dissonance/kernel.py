"""The relation kernel: how complex the simplest fraction near each frequency ratio is."""

from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np

from assaybook.base.checks import as_floats, real_number, whole_number
from assaybook.base.errors import InputError
from assaybook.base.own import own_name


def relation_kernel(
    bins_per_octave: int = 72, *, max_denominator: int = 60, tolerance: float = 0.01
) -> np.ndarray:
    r"""The paper's kernel: how complex each interval within an octave is, from 0 to 1.

    A step's value is :math:`\log pq` for its fraction in `relation_ratios`, over the largest such value. Bins
    k and l are related by `kernel[abs(k - l) % bins_per_octave]`. The divisor depends on the grid, so values
    from different resolutions are not comparable. Taught in :doc:`/notebooks/dissonance/relation_kernel`.

    Parameters
    ----------
    bins_per_octave
        Steps in an octave, at most 1200. 72 is six to a semitone.
    max_denominator
        The largest q that a fraction p/q may have, at most 500.
    tolerance
        How far a fraction may be from a step's frequency ratio, as a share of that ratio.

    Returns
    -------
    numpy.ndarray
        Shape (bins_per_octave,). The first value is the unison's, 0.

    Examples
    --------
    >>> relation_kernel(12)[[0, 1, 7]].round(3).tolist()
    [0.0, 1.0, 0.327]
    """
    complexity = np.log2(_ratios(bins_per_octave, max_denominator, tolerance).prod(1))
    return complexity / (complexity.max() or 1)


def relation_ratios(
    bins_per_octave: int = 72, *, max_denominator: int = 60, tolerance: float = 0.01
) -> tuple[Fraction, ...]:
    """The fraction p/q that each step of an octave is heard as, lower frequency over higher.

    It has the smallest p q among the fractions near the step's ratio. If none is near, it is the nearest, and
    of two equally near the smaller. Taught in :doc:`/notebooks/dissonance/relation_kernel`.

    Parameters
    ----------
    bins_per_octave
        Steps in an octave, at most 1200.
    max_denominator
        The largest q, at most 500.
    tolerance
        What counts as near, as a share of the ratio.

    Returns
    -------
    tuple of fractions.Fraction
        One for each step, from the unison upwards.

    Examples
    --------
    >>> str(relation_ratios(12)[7])
    '2/3'
    """
    return tuple(Fraction(p, q) for p, q in _ratios(bins_per_octave, max_denominator, tolerance).tolist())


def kernel_values(
    kernel: Callable[[float], Any], *, bins: int = 576, bins_per_octave: int = 72
) -> np.ndarray:
    """A kernel of your own at every distance between two bins.

    `spectrum` and `analyze` do this to a function on each call. Do it once yourself to draw the kernel, or if
    the function is slow, and hand them the values. Taught in :doc:`/notebooks/dissonance/relation_kernel`.

    Parameters
    ----------
    kernel
        A function from one interval, a float of semitones, to its dissonance, a finite number that is not
        negative. Octaves are not taken out: it meets 13.0 as well as 1.0. Write `semitones % 12` to drop them
        as the paper does.
    bins
        How many bins the map has.
    bins_per_octave
        How many of them make 12 semitones.

    Returns
    -------
    numpy.ndarray
        Shape (bins,). Value i is for two bins that are i apart.

    Examples
    --------
    >>> kernel_values(lambda semitones: semitones % 12, bins=4, bins_per_octave=2).tolist()
    [0.0, 6.0, 0.0, 6.0]
    """
    if not callable(kernel):
        raise InputError(
            f"kernel must be a function of an interval in semitones, not a {type(kernel).__name__}"
        )
    width = whole_number(bins_per_octave, "bins_per_octave")
    return np.array([_value_at(kernel, 12 * step / width) for step in range(whole_number(bins, "bins"))])


def _value_at(kernel: Callable[[float], Any], semitones: float) -> float:
    call = f"the kernel {own_name(kernel)}({semitones:g})"
    try:
        returned = kernel(semitones)
    except Exception as error:
        raise InputError(
            f"{call} raised {type(error).__name__}: {error}. It is given one interval, as a float of semitones, "
            "from 0 to the height of the map"
        ) from error
    if returned is None:
        raise InputError(f"{call} returned None, not a number")
    value = as_floats(returned, f"the result of {call}")
    if value.ndim:
        raise InputError(f"{call} must return one number, not an array of shape {value.shape}")
    if not np.isfinite(value) or value < 0:
        raise InputError(f"{call} returned {value}; its values must be finite and not negative")
    return float(value)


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
