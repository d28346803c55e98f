"""The pooled rows, and their pairwise geometry one tile at a time, so that memory grows with the rows.

Tiles cover the upper triangle only. Rows are stored relative to a central point, which keeps the digits that
an offset would cost.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from assaybook.base.errors import InputError
from assaybook.base.seeds import generator
from assaybook.kernels.backend import Backend
from assaybook.kernels.samples import Samples

Metric = Literal["squared", "manhattan"]

# Up to this many rows, bandwidths come from every pair. Above it, from a fixed subsample of half as many.
EXACT_MEDIAN_ROWS = 5000
# A squared distance below this share of the squared norms has lost most of its float64 digits.
CANCELLED = 1e-8
# Squared lengths outside this range could overflow or underflow in float32.
FLOAT32_NORMS = (1e-10, 1e20)


class NeedsFloat64(ArithmeticError):
    """Float32 cannot resolve these rows. Callers start again in float64."""


def _tile_shape(rows: int, depth: int, backend: Backend) -> tuple[int, int]:
    """A tile's height, a multiple of 32, and its width. Low tiles waste less work below the diagonal."""
    if backend.on_gpu:
        return max(512, 4096 // depth // 32 * 32), 8192
    height = min(rows // 8, 1024, 4096 // depth)
    return max(128, height // 32 * 32), 2048


class Pool:
    """The sets of `samples` end to end or, if `paired`, alternating row by row.

    `depth` is the number of kernels that will be evaluated on each tile, which sets the tiles' height.
    """

    def __init__(
        self, samples: Samples, dtype: str, backend: Backend, *, paired: bool = False, depth: int = 1
    ) -> None:
        self.samples, self.dtype, self.backend, self.paired = samples, dtype, backend, paired
        self.xp, self.size, self.width = backend.xp, sum(samples.sizes), samples.width
        # The centre is the median, feature by feature, of 15 evenly spaced rows.
        few = np.sort(samples.take(np.linspace(0, self.size - 1, 15).astype(int)), axis=0)
        self.centre = few[len(few) // 2].astype(np.promote_types(few.dtype, dtype))
        self.rows = backend.empty((self.size, self.width), dtype)
        for i, (rows, stop) in enumerate(zip(samples.sets, np.cumsum(samples.sizes), strict=True)):
            target = self.rows[i::2] if paired else self.rows[stop - len(rows) : stop]
            self.xp.subtract(backend.array(rows), backend.array(self.centre), out=target)
        self.norms = self.xp.linalg.vecdot(self.rows, self.rows)
        norms = np.sort(backend.numpy(self.norms))
        self.typical_norm, self.largest_norm = float(norms[self.size // 2]), float(norms[-1])
        in_range = FLOAT32_NORMS[0] < self.largest_norm < FLOAT32_NORMS[1]
        if dtype == "float32" and not (in_range and backend.has_true_float32):
            raise NeedsFloat64
        self.closest = np.inf  # the smallest squared distance in any tile so far
        groups = np.full(self.size // 2, 2) if paired else samples.group_sizes
        self.group_ends = np.repeat(np.cumsum(groups), groups)
        self.tile_shape = _tile_shape(self.size, depth, backend)
        self._medians: dict[tuple[Metric, int], float] = {}
        self._subsamples: dict[int, Pool] = {}
        self._kept: list[Tile] = []

    @cached_property
    def gram(self) -> Any:
        """All inner products, if the rows are few: one symmetric product is faster than its tiles."""
        return self.rows @ self.rows.T if self.size <= EXACT_MEDIAN_ROWS else None

    @cached_property
    def along_centre(self) -> Any:
        """Each stored row's inner product with the centre."""
        return self.rows @ self.backend.array(self.centre.astype(self.dtype))

    def tiles(self) -> Iterable[Tile]:
        """Every tile. Those that a bandwidth has already needed are not computed again."""
        return self._kept or self._new_tiles()

    def corners(self) -> list[tuple[int, int]]:
        """The first row and column of each tile."""
        height, width = self.tile_shape
        return [(top, left) for top in range(0, self.size, height) for left in range(top, self.size, width)]

    def _new_tiles(self) -> Iterator[Tile]:
        height, width = self.tile_shape
        for top, left in self.corners():
            rows = slice(top, min(top + height, self.size))
            columns = slice(left, min(left + width, self.size))
            yield Tile(self, rows, columns)

    def _subsample(self, count: int) -> Pool:
        """The first `count` rows or, if they are too many, a fixed choice of them."""
        if count not in self._subsamples:
            chosen = np.arange(count)
            if count > EXACT_MEDIAN_ROWS:
                keys = generator(0, "median").bit_generator.random_raw(count)
                chosen = np.sort(np.argsort(keys)[: EXACT_MEDIAN_ROWS // 2])
            samples = Samples.independent(self.samples.take(chosen))
            self._subsamples[count] = Pool(samples, self.dtype, self.backend)
        return self._subsamples[count]

    def distances(self, metric: Metric, count: int | None = None) -> np.ndarray:
        """The distance of each pair among the first `count` rows, in no order.

        By default that is every row. No label then plays a part, so permutation tests stay exact.
        """
        count = count or self.size
        if self.size > EXACT_MEDIAN_ROWS:
            return self._subsample(count).distances(metric)
        self._kept = list(self.tiles())
        parts = []
        for tile in self._kept:
            if tile.columns.start >= count:
                continue
            values = self.backend.numpy(getattr(tile, metric))
            values = values[: count - tile.rows.start, : count - tile.columns.start]
            if tile.on_diagonal:
                parts.append(values[:, : len(values)][~np.tri(len(values), dtype=bool)])
                values = values[:, len(values) :]
            parts.append(values)
        return np.concatenate(parts, axis=None)

    def median(self, metric: Metric, count: int | None = None) -> float:
        """The median ℓ1 distance, or the root of the median squared distance, of `distances`."""
        if (key := (metric, count or self.size)) not in self._medians:
            values = self.distances(*key)
            middle = len(values) // 2
            values.partition(middle)
            upper = float(values[middle])
            lower = upper if len(values) % 2 else float(values[:middle].max())
            median = (upper + lower) / 2
            median = median**0.5 if metric == "squared" else median
            self.check_resolved(median, metric)
            if median == 0:
                raise InputError(
                    "over half of the pairs of rows are identical, so the median distance is 0 and gives no "
                    "bandwidth; remove the duplicates or set the bandwidth yourself"
                )
            self._medians[key] = median
        return self._medians[key]

    def check_resolved(self, distance: float, metric: Metric) -> None:
        """Ask for float64 if `distance` is too small, beside the rows' lengths, to keep its digits."""
        length = (self.largest_norm * (1 if metric == "squared" else self.width)) ** 0.5
        if self.dtype == "float32" and distance < length / 100:
            raise NeedsFloat64

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Drop the kept tiles, which refer back to the pool and would otherwise wait for the collector."""
        self._kept = []
        for subsample in self._subsamples.values():
            subsample.__exit__()


class Tile:
    """The pairs of a block of rows with a block of columns. Each quantity is computed when first used."""

    def __init__(self, pool: Pool, rows: slice, columns: slice) -> None:
        self.pool, self.rows, self.columns = pool, rows, columns
        self.shape = (rows.stop - rows.start, columns.stop - columns.start)
        self.on_diagonal = rows.start == columns.start

    @cached_property
    def products(self) -> Any:
        if self.pool.gram is not None:
            return self.pool.gram[self.rows, self.columns]
        return self.pool.rows[self.rows] @ self.pool.rows[self.columns].T

    @cached_property
    def manhattan(self) -> Any:
        return self.pool.backend.manhattan(self.pool.rows[self.rows], self.pool.rows[self.columns])

    @cached_property
    def squared(self) -> Any:
        """Squared distances. That of a row to itself is never used, and holds a harmless large value."""
        pool = self.pool
        squared = self.products * -2
        squared += pool.norms[self.rows, None]
        squared += pool.norms[self.columns]
        if self.on_diagonal:
            squared.reshape(-1)[:: self.shape[1] + 1] = pool.largest_norm
        closest = float(squared.min())
        pool.closest = min(pool.closest, closest)
        if closest < CANCELLED * pool.largest_norm:
            if pool.dtype == "float64":
                self._repair(squared)
            pool.xp.clip(squared, 0, None, out=squared)
        return squared

    def _repair(self, squared: Any) -> None:
        """Measure each tight cluster again from one of its own rows. Duplicates come out at exactly 0."""
        pool, xp = self.pool, self.pool.xp
        lost = pool.backend.numpy(squared < CANCELLED * pool.norms[self.rows, None])
        for row in np.flatnonzero(lost.any(axis=1)):
            if len(columns := np.flatnonzero(lost[row])):
                rows = np.flatnonzero(lost[:, columns[0]])
                origin = pool.rows[self.rows][row]
                a, b = pool.rows[self.rows][rows] - origin, pool.rows[self.columns][columns] - origin
                block = rows[:, None], columns
                squared[block] = xp.linalg.vecdot(a, a)[:, None] + xp.linalg.vecdot(b, b) - 2 * (a @ b.T)
                lost[block] = False

    def drop_unused(self, values: Any) -> None:
        """Zero the last two axes of `values` wherever a pair is below the diagonal or within one group."""
        first_used = self.pool.group_ends[self.rows] - self.columns.start  # for each row, a column
        reach = min(int(first_used[-1]), self.shape[1])
        if reach > 0:
            array = self.pool.backend.array
            is_used = array(np.arange(reach)) >= array(first_used)[:, None]
            values[..., :reach] *= is_used
