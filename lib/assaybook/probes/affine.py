"""Probes that move or scale a sample. At strength s each has 2-Wasserstein distance s·τ, with τ = √(tr Σ)."""

from typing import Any, Literal

import numpy as np

from assaybook.base.checks import as_array, real_number, whole_number
from assaybook.base.errors import InputError, unknown
from assaybook.kernels.samples import as_rows
from assaybook.probes.geometry import centred, principal_axes, random_direction, spread

Direction = Literal["principal", "random"]


def shift(x: Any, strength: float, *, seed: int = 0) -> np.ndarray:
    """Move every row by s·τ in one random direction. Taught in `kernels/sensitivity_grid`.

    >>> abs(shift([[0.0], [2.0]], 0.5) - [[0.0], [2.0]]).tolist()
    [[0.5], [0.5]]
    """
    rows = as_rows(x)
    length = real_number(strength, "strength", low=0) * spread(rows)
    return rows + (length * random_direction(rows.shape[1], seed, "shift")).astype(rows.dtype)


def shrink(x: Any, strength: float, *, centre: Any = None) -> np.ndarray:
    """Pull every row towards the mean: μ + (1 − s)(x − μ). Taught in `kernels/sensitivity_grid`.

    μ is the mean of `x` unless `centre` gives it. A sample shrunk about its own mean keeps all of that mean's
    sampling error, which a test in many dimensions can notice by itself. To imitate independent draws from a
    narrower law, pass the population's mean.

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
    """Stretch along one direction v: x + a((x − μ)·v)v, with a = s·τ/√λ₁.

    v is the first principal axis, whose variance is λ₁. With `direction="random"` the same factor acts on
    a random direction, which moves the rows far less; `matched` then raises it until they move by s·τ in
    root mean square. Taught in `kernels/structured_probes`.
    """
    return _scale(x, strength, +1, direction, matched, seed)


def deflate(
    x: Any, strength: float, *, direction: Direction = "principal", matched: bool = False, seed: int = 0
) -> np.ndarray:
    """`inflate` with the opposite sign. Refuses a strength that would turn the direction inside out."""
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
