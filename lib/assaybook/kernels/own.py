"""A user's plain function as a kernel: called on small blocks of rows, and checked as it goes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from assaybook.base.checks import as_floats
from assaybook.base.errors import InputError
from assaybook.base.own import own_name
from assaybook.kernels.pool import NeedsFloat64, Pool, Tile
from assaybook.kernels.samples import LARGEST

# A block has at most this many rows a side, and fewer if the rows are wide: a function that
# forms every difference, a[:, None] - b, then holds at most MOST_DIFFERENCES numbers.
BLOCK_ROWS = 256
MOST_DIFFERENCES = 2**25
TRIAL_ROWS = 41  # on which a function is tried first; odd, so that the two halves differ in length


@dataclass(frozen=True)
class FunctionKernel:
    """The kernel whose matrix of values is `function(a, b)`. `typical` is a usual value, known once it is fitted."""

    function: Callable[[np.ndarray, np.ndarray], Any]
    typical: float = 0.0

    bandwidth: ClassVar[None] = None
    source: ClassVar[str] = ""

    def fit(self, pool: Pool) -> Self:
        """Try the function on a few rows from all sets, and refuse it unless it is symmetric and acts pair by pair."""
        if pool.dtype == "float32":
            raise NeedsFloat64  # nothing is known of how the function magnifies rounding
        rows = pool.samples.take(np.linspace(0, pool.size - 1, min(TRIAL_ROWS, pool.size)).astype(int))
        a, b = rows[::2], rows[1::2]
        values = self._values(a, b)
        half = (len(a) + 1) // 2
        tolerance = 1e-3 * np.ptp(values) + 1e-5 * abs(values).max()  # lets a function work in float32
        in_a_part = self._values(a[:half], b[:half])
        if abs(in_a_part - values[:half, :half]).max() > tolerance:
            raise InputError(
                f"{self} gives a pair of rows another value when the other rows change. It is called on blocks "
                "of rows, so fix its bandwidth, and anything random, outside the function"
            )
        if (gap := abs(self._values(b, a).T - values).max()) > tolerance:
            raise InputError(f"{self} is not symmetric: k(a, b) and k(b, a) differ by up to {gap:.3g}")
        return replace(self, typical=float(np.median(values)))

    def offset(self, pool: Pool) -> float:
        return self.typical

    def fill(self, tile: Tile, out: Any) -> None:
        """The function sees the rows as they were given, not the pool's centred copy."""
        pool = tile.pool
        side = min(BLOCK_ROWS, max(2, math.isqrt(MOST_DIFFERENCES // pool.width)))
        rows, columns = (
            pool.samples.take(np.arange(part.start, part.stop)) for part in (tile.rows, tile.columns)
        )
        values = np.zeros(tile.shape)
        for top in range(0, len(rows), side):
            first_used = top if tile.on_diagonal else 0
            for left in range(first_used, len(columns), side):
                down, across = slice(top, top + side), slice(left, left + side)
                on_diagonal = tile.on_diagonal and left == top
                values[down, across] = self._values(rows[down], columns[across], on_diagonal=on_diagonal)
        out[:] = pool.backend.array(values)

    def sensitivity(self, pool: Pool, norm: float) -> float:
        """That of an inner product. In float64 it only says which statistics count as ties."""
        return 4 + math.sqrt(pool.width)

    def _values(self, a: np.ndarray, b: np.ndarray, *, on_diagonal: bool = False) -> np.ndarray:
        """One checked call, on copies that the function may overwrite.

        If `on_diagonal`, a[i] is b[i]. No estimate pairs a row with itself, so those values may be anything.
        """
        duty = f"for matrices of {len(a)} and {len(b)} rows it must return a {len(a)} × {len(b)} matrix"
        try:
            returned = self.function(a.astype(np.float64), b.astype(np.float64))
        except (TypeError, ValueError) as error:
            raise InputError(f"{self} raised {error!r}; {duty}") from error
        if returned is None:
            raise InputError(f"{self} returned None; {duty}")
        values = as_floats(returned, f"the result of {self}").astype(np.float64)
        if values.shape != (len(a), len(b)):
            raise InputError(f"{self} returned shape {values.shape}; {duty}")
        if on_diagonal:
            np.fill_diagonal(values, 0)
        if not np.isfinite(values).all():
            raise InputError(f"{self} returned NaN or infinite values")
        if abs(values).max() > LARGEST:
            raise InputError(f"{self} returned values so large that their squares overflow; rescale it")
        return values

    def __str__(self) -> str:
        return f"kernel {own_name(self.function)}(a, b)"
