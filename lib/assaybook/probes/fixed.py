"""One draw of a probe, held fixed so that it changes every sample from one population in the same way."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from assaybook.base.errors import unknown
from assaybook.probes.affine import shrink
from assaybook.probes.geometry import random_direction, spread
from assaybook.probes.rotation import Rotation

SPREAD_ROWS = 10_000


def pool_spread(rows: np.ndarray) -> float:
    """`spread`, from at most `SPREAD_ROWS` evenly spaced rows."""
    return spread(rows[:: math.ceil(len(rows) / SPREAD_ROWS)])


def fixed_probe(
    change: str, strength: float, *, centre: np.ndarray, spread: float, seed: int
) -> Callable[[np.ndarray], np.ndarray]:
    """A "shift", "shrink" or "rotation", as a function of the rows alone.

    `centre` and `spread` are the population's, since a few rows may miss its outliers.
    """
    if change == "rotation":
        return Rotation(len(centre), strength, seed=seed)
    if change == "shrink":
        return partial(shrink, strength=strength, centre=centre)
    if change == "shift":
        step = strength * spread * random_direction(len(centre), seed, "shift")
        return lambda rows: rows + step.astype(rows.dtype)
    raise unknown("change", change, ("shift", "shrink", "rotation"))
