"""The unbiased MMD² of many kernels under many relabellings, in one pass over the pairs.

With K the kernel matrix less its within-group pairs, and w a relabelling's centred 0/1 labels, MMD² is a
combination of wᵀKw, wᵀK1 and 1ᵀK1. The first, for every kernel and relabelling, is one matrix product a tile.
The pass runs in float32, bounds its own rounding error, and is repeated in float64 where that could matter.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from assaybook.base.errors import InputError
from assaybook.base.progress import progress
from assaybook.kernels.backend import Backend
from assaybook.kernels.families import Kernel
from assaybook.kernels.pool import NeedsFloat64, Pool, Tile
from assaybook.kernels.samples import Samples

Rule = Callable[[Pool], Kernel]  # gives a kernel its bandwidth

# Multiples of the unit roundoff allowed for errors in the kernel's values and in their sums. They are
# not worst cases: tests/kernels/test_rounding.py holds them above the errors that awkward data really gives.
VALUE_ROUNDING, SUM_ROUNDING = 32, 200
# Below this many multiplications, float64 costs less than the chance of a second pass.
SMALL_WORK = 2e7
# Smaller kernel values have squares of 0 even in float64, so their rounding cannot be bounded and they count as ties.
UNDERFLOW = 1e-150
# A pass over more rows than this shows its progress.
LONG_PASS_ROWS = 20_000


@dataclass(frozen=True)
class Statistics:
    """One kernel's MMD² under each relabelling, the observed one first."""

    kernel: Kernel
    values: np.ndarray
    error: float  # bounds the rounding in a difference of two values near the observed one
    norm: float  # the kernel matrix's Frobenius norm

    def has_near_tie(self) -> bool:
        """Whether a relabelled value lies within rounding of the observed one."""
        return bool((abs(self.values[1:] - self.values[0]) <= self.error).any())

    def is_coarse(self) -> bool:
        """Whether rounding may exceed a hundredth of both the null's spread and the observed value."""
        return not self.error <= 0.01 * max(self.values[1:].std(), abs(self.values[0])) < np.inf


def mmd_statistics(
    samples: Samples,
    rules: Sequence[Rule],
    first: np.ndarray,
    backend: Backend,
    doubtful: Callable[[list[Statistics]], Sequence[bool]] | None,
    *,
    paired: bool = False,
) -> list[Statistics]:
    """The statistics of each rule's kernel, where `first[p, g]` puts group g in the first set.

    `doubtful` picks the float32 results to compute again in float64; with None, all work is in float64.
    If `paired`, `first[p, i]` keeps row i of both sets in place, and otherwise the two rows swap.
    """

    def run(dtype: str, chosen: Sequence[Rule]) -> list[Statistics]:
        with Pool(samples, dtype, backend, paired=paired, depth=len(chosen)) as pool:
            return _one_pass(pool, [rule(pool) for rule in chosen], first)

    results: dict[int, Statistics] = {}
    again = list(range(len(rules)))
    multiplications = sum(samples.sizes) ** 2 * (samples.width + len(first) * len(rules))
    with np.errstate(all="ignore"):
        if doubtful and multiplications > SMALL_WORK:
            with suppress(NeedsFloat64):
                results = dict(enumerate(run("float32", rules)))
                again = np.flatnonzero(doubtful(list(results.values()))).tolist()
        if again:
            results.update(zip(again, run("float64", [rules[i] for i in again]), strict=True))
    check_finite([result.error for result in results.values()])
    return list(results.values())


def check_finite(values: Any) -> None:
    if not np.isfinite(values).all():
        raise InputError("the values are so large that the result overflows; rescale the embeddings")


def kernel_tiles(pool: Pool, kernels: Sequence[Kernel], *, skip: int = 0) -> Iterator[tuple[Tile, Any]]:
    """Each tile with its values (kernels × rows × columns), less each kernel's offset; unused pairs are 0.

    Tiles that lie wholly within the first `skip` rows are passed over.
    """
    offsets = [kernel.offset(pool) for kernel in kernels]
    height, width = (min(side, pool.size) for side in pool.tile_shape)
    space = pool.backend.empty((len(kernels) * height * width,), pool.dtype)
    tiles = pool.tiles()
    if pool.size > LONG_PASS_ROWS:
        tiles = progress(tiles, "Pairs of rows", total=len(pool.corners()))
    for tile in tiles:
        if tile.columns.stop <= skip:
            continue
        values = space[: len(kernels) * tile.shape[0] * tile.shape[1]].reshape(len(kernels), *tile.shape)
        for kernel, offset, out in zip(kernels, offsets, values, strict=True):
            kernel.fill(tile, out)
            out -= offset
        tile.drop_unused(values)
        yield tile, values


def _one_pass(pool: Pool, kernels: Sequence[Kernel], first: np.ndarray) -> list[Statistics]:
    """MMD² is xᵀKx / `xx` + yᵀKy / `yy` − 2 xᵀKy / nm for the 0/1 labels x = w + `share` and y = 1 − x.

    `share` is the first set's share of the rows, and `xx` and `yy` count the pairs within each set.
    Expanding in w gives a quadratic, a linear and a constant term.
    """
    backend, sizes = pool.backend, pool.samples.group_sizes
    if pool.paired:
        share = np.full(len(first), 0.5)
    else:
        n, m, xx, yy = _pair_counts(first, sizes)
        share = np.round(n / (n + m) * 2**22) / 2**22  # so that it and the rest are exact in float32
        first = pool.samples.by_row(first)
    rest = 1 - share
    weights = backend.empty(first.shape, pool.dtype)
    weights[:] = backend.array(first)
    weights -= backend.array(share.astype(pool.dtype))[:, None]
    quadratic, row_sums, blocks, squares = _sums(pool, kernels, weights)
    totals = 2 * blocks.sum(axis=1)

    if pool.paired:
        pairs = first.shape[1]
        scale = np.full(len(first), 4 / (pairs * (pairs - 1)))
        values = quadratic * scale
    else:
        linear = backend.numpy(backend.array(row_sums.astype(pool.dtype)) @ weights.T)
        scale = 1 / xx + 1 / yy + 2 / (n * m)
        linear_scale = share / xx - rest / yy - (1 - 2 * share) / (n * m)
        constant_scale = share**2 / xx + rest**2 / yy - 2 * share * rest / (n * m)
        values = quadratic * scale
        values += linear * 2 * linear_scale
        values += totals[:, None] * constant_scale
        # The observed labels come in long runs, along which float32 sums drift. The blocks' sums are float64.
        values[:, 0] = 2 * blocks @ [1 / xx[0], -1 / (n[0] * m[0]), 1 / yy[0]]
    unit = scale[0] * share[0] * rest[0] * sizes.max()
    return [_with_error(pool, *row, unit) for row in zip(kernels, values, squares, totals, strict=True)]


def _sums(pool: Pool, kernels: Sequence[Kernel], weights: Any) -> list[np.ndarray]:
    """For each kernel: wᵀKw for every w; K1; the upper triangle's sums over xx, xy and yy; and ‖K‖²."""
    backend, xp, n, count = pool.backend, pool.xp, pool.samples.sizes[0], len(kernels)
    quadratic, squares = backend.zeros((len(weights), count)), backend.zeros((count,))
    with_x, with_y, with_earlier = backend.zeros((3, count, pool.size))
    for tile, values in kernel_tiles(pool, kernels):
        rows, columns, flat = tile.rows, tile.columns, values.reshape(count, -1)
        squares += 2 * xp.linalg.vecdot(flat, flat)
        if pool.paired:
            with_x[:, rows] += xp.einsum("kij->ki", values)  # only the total is used
            # From rows to pairs (x, y): k(x, x′) + k(y, y′) − k(x, y′) − k(y, x′).
            values = values[:, ::2] - values[:, 1::2]
            values = values[:, :, ::2] - values[:, :, 1::2]
            rows, columns = (slice(part.start // 2, part.stop // 2) for part in (rows, columns))
        else:
            edge = max(n - columns.start, 0)  # where the second set's columns begin
            with_x[:, rows] += values[:, :, :edge].sum(2, dtype=xp.float64)
            with_y[:, rows] += values[:, :, edge:].sum(2, dtype=xp.float64)
            with_earlier[:, columns] += xp.einsum("kij->kj", values)
        stacked = values.reshape(-1, values.shape[2])  # so that one product serves every kernel
        weighted = (weights[:, columns] @ stacked.T).reshape(len(weights), count, -1)
        quadratic += 2 * xp.einsum("pki,pi->pk", weighted, weights[:, rows])
    blocks = xp.stack([with_x.sum(1), with_y[:, :n].sum(1), with_y[:, n:].sum(1)], 1)
    return [backend.numpy(part) for part in (quadratic.T, with_x + with_y + with_earlier, blocks, squares)]


def _pair_counts(first: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, ...]:
    """Under each relabelling: the rows of both sets, and their ordered pairs from different groups."""
    if sizes.max() == 1:
        n = within = np.full(len(first), float(first[0].sum()))
    else:
        n, within = (first @ np.stack([sizes, sizes**2], axis=1).astype(np.float64)).T
    m = sizes.sum() - n
    return n, m, n * n - within, m * m - (np.sum(sizes**2) - within)


def _with_error(
    pool: Pool, kernel: Kernel, values: np.ndarray, squares: float, total: float, unit: float
) -> Statistics:
    """Over random labels, an error matrix E moves MMD² by about `unit`·‖E‖, whatever its structure."""
    pairs, offset = 2.0 * (pool.size - pool.group_ends).sum(), kernel.offset(pool)
    norm = np.sqrt(max(squares + 2 * offset * total + pairs * offset**2, 0))
    if pool.dtype == "float32":
        sensitivity = kernel.sensitivity(pool, pool.largest_norm)
        floor = unit * np.sqrt(pairs) * 1e-11  # for values whose squares underflow
    else:
        # Here the bound only says what counts as a tie. One far outlier must not widen it.
        sensitivity = kernel.sensitivity(pool, pool.typical_norm)
        floor = 32 * np.sqrt(squares / pairs)
    of_values = VALUE_ROUNDING * sensitivity * (unit * norm + abs(values[0]))
    of_sums = SUM_ROUNDING * (unit * np.sqrt(squares) + abs(values[0]))
    error = max(np.finfo(pool.dtype).eps / 2 * (of_values + of_sums + floor), UNDERFLOW)
    return Statistics(kernel, values, float(error) if np.isfinite(values).all() else np.inf, float(norm))
