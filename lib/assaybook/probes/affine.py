"""Probes that move or scale a sample. At strength s each has 2-Wasserstein distance s·τ, with τ = √(tr Σ)."""

from typing import Any, Literal

import numpy as np

from assaybook.base.checks import as_array, real_number, whole_number
from assaybook.base.errors import InputError, unknown
from assaybook.kernels.samples import as_rows
from assaybook.probes.geometry import centred, principal_axes, random_direction, spread

Direction = Literal["principal", "random"]


def shift(x: Any, strength: float, *, seed: int = 0) -> np.ndarray:
    """Move every row by the same step, in a random direction.

    Taught in :doc:`/notebooks/kernels/sensitivity_grid`.

    Parameters
    ----------
    x
        The sample, of shape (n, d): one row per point.
    strength
        The step's length, as a share of `spread(x)`; at least 0.
    seed
        Fixes the direction.

    Returns
    -------
    numpy.ndarray
        The changed rows, of shape (n, d), in the precision of `x`.

    Examples
    --------
    >>> abs(shift([[0.0], [2.0]], 0.5) - [[0.0], [2.0]]).tolist()
    [[0.5], [0.5]]
    """
    rows = as_rows(x)
    length = real_number(strength, "strength", low=0) * spread(rows)
    return rows + (length * random_direction(rows.shape[1], seed, "shift")).astype(rows.dtype)


def shrink(x: Any, strength: float, *, centre: Any = None) -> np.ndarray:
    """Pull every row towards the mean μ, to μ + (1 − s)(x − μ).

    Taught in :doc:`/notebooks/kernels/sensitivity_grid`.

    Parameters
    ----------
    x
        The sample, of shape (n, d): one row per point.
    strength
        s, from 0 to 1: the share of the way that each row moves.
    centre
        μ, of shape (d,); by default the mean of `x`. A sample shrunk about its own mean keeps all of that mean's
        sampling error, which a test in many dimensions can notice by itself. To imitate independent draws from a
        narrower law, pass the population's mean.

    Returns
    -------
    numpy.ndarray
        The changed rows, of shape (n, d), in the precision of `x`.

    Examples
    --------
    >>> shrink([[0.0], [2.0]], 0.5).tolist()
    [[0.5], [1.5]]
    """
    rows = as_rows(x)
    strength = real_number(strength, "strength", low=0, high=1)
    if centre is None:
        return rows - strength * centred(rows)
    point = as_array(centre, "centre", ndim=1).astype(rows.dtype)
    if len(point) != rows.shape[1]:
        raise InputError(f"centre has {len(point)} features and x has {rows.shape[1]}")
    return rows - strength * (rows - point)


def inflate(
    x: Any, strength: float, *, direction: Direction = "principal", matched: bool = False, seed: int = 0
) -> np.ndarray:
    """Stretch the sample along one direction v, to x + a((x − μ)·v)v.

    The factor is a = s·τ/√λ₁, where τ is `spread(x)` and λ₁ the variance along the first principal axis. Taught in
    :doc:`/notebooks/kernels/structured_probes`.

    Parameters
    ----------
    x
        The sample, of shape (n, d): one row per point.
    strength
        s, at least 0.
    direction
        "principal" for the first principal axis, or "random". The same factor moves the rows far less along a
        random direction.
    matched
        Whether to raise the factor along a random direction until the rows move by s·τ in root mean square.
    seed
        Fixes the random direction.

    Returns
    -------
    numpy.ndarray
        The changed rows, of shape (n, d), in the precision of `x`.
    """
    return _scale(x, strength, +1, direction, matched, seed)


def deflate(
    x: Any, strength: float, *, direction: Direction = "principal", matched: bool = False, seed: int = 0
) -> np.ndarray:
    """Squeeze the sample along one direction: `inflate` with the opposite sign.

    Taught in :doc:`/notebooks/kernels/structured_probes`.

    Parameters
    ----------
    x
        The sample, of shape (n, d): one row per point.
    strength
        s, as in `inflate`. One that would turn the direction inside out is refused.
    direction
        "principal" for the first principal axis, or "random". The same factor moves the rows far less along a
        random direction.
    matched
        Whether to raise the factor along a random direction until the rows move by s·τ in root mean square.
    seed
        Fixes the random direction.

    Returns
    -------
    numpy.ndarray
        The changed rows, of shape (n, d), in the precision of `x`.
    """
    return _scale(x, strength, -1, direction, matched, seed)


def _scale(x: Any, strength: float, sign: int, direction: str, matched: bool, seed: int) -> np.ndarray:
    rows = as_rows(x)
    strength = real_number(strength, "strength", low=0)
    whole_number(seed, "seed", at_least=0)
    if direction not in ("principal", "random"):
        raise unknown("direction", direction, ("principal", "random"))
    (variance,), (axis,) = principal_axes(rows, 1)
    if direction == "random":
        axis = random_direction(rows.shape[1], seed, "rank one").astype(rows.dtype)
    coordinates = centred(rows) @ axis
    deviation = coordinates.std(dtype=np.float64) if matched else np.sqrt(variance)
    flattening = float(deviation) / spread(rows)  # the strength at which `deflate` leaves nothing of the axis
    if sign < 0 and strength > flattening:
        raise InputError(
            f"strength {strength:g} cannot be reached: {flattening:.3g} already flattens the axis"
        )
    return rows + np.outer(sign * strength / flattening * coordinates, axis)
