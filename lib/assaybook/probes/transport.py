"""How far a probe moves a sample, and the strength at which it moves it a given distance."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from assaybook.base.checks import real_number
from assaybook.base.errors import InputError
from assaybook.kernels import frechet_distance
from assaybook.kernels.samples import as_rows
from assaybook.probes.geometry import spread


def wasserstein(x: Any, y: Any) -> float:
    """The 2-Wasserstein distance between Gaussians with the means and covariances of `x` and `y`.

    This is the Bures formula, W₂² = ‖Δμ‖² + tr Σ₁ + tr Σ₂ − 2 tr (Σ₁^½ Σ₂ Σ₁^½)^½, with covariances that divide by
    the number of rows. It is the true distance between the two sets for a shift, a shrinkage or a scaling along a
    principal axis, and a lower bound otherwise (Gelbrich, 1990). Taught in
    :doc:`/notebooks/kernels/sensitivity_grid`.

    Parameters
    ----------
    x, y
        The two sets, of shapes (n, d) and (m, d): one row per sample. A flat list is one feature.

    Returns
    -------
    float
        W₂, not squared, in the units of the rows.

    Examples
    --------
    >>> round(wasserstein([[0, 0], [2, 0]], [[3, 4], [5, 4]]), 6)
    5.0
    """
    first, second = as_rows(x).astype(np.float64), as_rows(y, "y").astype(np.float64)
    return frechet_distance(first, second, ddof=0).value ** 0.5


def match_strength(
    probe: Callable[..., np.ndarray], x: Any, distance: float, *, rtol: float = 1e-3, **options: Any
) -> float:
    """The strength at which a probe moves a sample by a given distance.

    Brent's method finds it in about four calls of the probe. Taught in :doc:`/notebooks/kernels/sensitivity_grid`.

    Parameters
    ----------
    probe
        A function `probe(x, strength)` that returns changed rows, such as `rotate`.
    x
        The sample, of shape (n, d): one row per point.
    distance
        The `wasserstein` distance to reach, in the units of `x`. A shift of strength s has `s * spread(x)`.
    rtol
        The relative error allowed in that distance.
    **options
        Passed on to the probe, such as its `seed`.

    Returns
    -------
    float
        The strength, from 0 to 1. A distance that strength 1 does not reach is refused.

    Examples
    --------
    >>> from assaybook.probes import shrink
    >>> round(match_strength(shrink, [[0.0], [4.0]], 0.5), 3)
    0.25
    """
    from scipy.optimize import brentq

    rows = as_rows(x)
    distance = real_number(distance, "distance", low=0)
    rtol = real_number(rtol, "rtol", low=1e-12, high=1)
    if not distance:
        return 0.0

    @cache
    def excess(strength: float) -> float:
        gap = (wasserstein(rows, probe(rows, strength, **options)) if strength else 0.0) - distance
        return 0.0 if abs(gap) <= rtol * distance else gap

    low, high = 0.0, distance / max(spread(rows), distance)
    while excess(high) < 0:
        if high == 1:
            raise InputError(
                f"distance {distance:.3g} cannot be reached: strength 1 gives {excess(high) + distance:.3g}"
            )
        low, high = high, min(2 * high, 1.0)
    return float(brentq(excess, low, high))
