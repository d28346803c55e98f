"""Tests that try many kernels and pay for the choice: MMDAgg and MMD-FUSE.

Both share the distances and the relabellings between their kernels.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from assaybook.base.checks import whole_number
from assaybook.base.errors import InputError, unknown
from assaybook.base.seeds import generator
from assaybook.kernels.backend import Backend
from assaybook.kernels.estimator import Rule, Statistics, mmd_statistics
from assaybook.kernels.families import DistanceKernel, Gaussian, Kernel, L1Exponential, as_kernel, as_list
from assaybook.kernels.pool import Metric, Pool, Tile
from assaybook.kernels.results import TestResult, as_level, p_value
from assaybook.kernels.samples import Samples, check_relabellings, splits

Grid = Callable[[Pool, Metric, int], np.ndarray]

FAMILIES = ("l1_exponential", "gaussian")
PUBLISHED_ROWS = 500


@dataclass(frozen=True, repr=False, kw_only=True)
class AggregatedResult(TestResult):
    """The result of `mmdagg`: a `TestResult` that also says what each kernel saw.

    Taught in :doc:`/notebooks/kernels/cost`.

    Attributes
    ----------
    name, alpha, method, null, bandwidth
        As in `TestResult`.
    statistic
        Minus the logarithm of the least of `p_values`.
    p_value
        The p-value of the whole test, which pays for trying many kernels.
    kernels
        The kernels that were tried, each with its bandwidth.
    statistics
        Each kernel's MMD².
    p_values
        Each kernel's own p-value, uncorrected.
    """

    kernels: tuple[Kernel, ...]
    statistics: tuple[float, ...]
    p_values: tuple[float, ...]

    @property
    def best(self) -> Kernel:
        """The kernel with the least p-value."""
        return self.kernels[int(np.argmin(self.p_values))]


def mmdagg(
    x: Any,
    y: Any,
    *,
    families: Sequence[str | Kernel] = FAMILIES,
    count: int = 10,
    grid: str = "pooled",
    resampling: str = "auto",
    permutations: int = 2000,
    groups: Any = None,
    alpha: float = 0.05,
    seed: int = 0,
    device: Any = None,
) -> AggregatedResult:
    """Test whether any of many kernels tells `x` from `y` (MMDAgg).

    One batch of relabellings gives each kernel a p-value. A second batch shows how small the least of them gets by
    chance. Taught in :doc:`/notebooks/kernels/cost`.

    Parameters
    ----------
    x, y
        The two sets, of shapes (n, d) and (m, d): one row per sample. A flat list is one feature.
    families
        The kinds of kernel, as names from `KERNELS` or objects. Each must have a bandwidth, so neither the cubic
        kernel nor a function will do.
    count
        The number of bandwidths in each family, at least 2.
    grid
        Bandwidths rise geometrically from half the least distance to twice the greatest. "pooled" takes these from
        the pooled rows, whatever their labels and units. "published" follows the authors' code: distances between
        the first 500 rows of each set, with floors of 0.1 and 0.3.
    resampling
        "permutation", or "swap", which exchanges row i of `x` with row i of `y` at random (the authors' wild
        bootstrap) for a quarter of the work. That is valid only for rows in random order, so "auto" shuffles `y`
        and then swaps, if the sizes are equal and there are no groups.
    permutations
        The number of relabellings in each of the two batches.
    groups
        For rows that are not independent, a label for each: one list for each set, or one for all rows. Whole
        groups are relabelled. If one set's groups are larger, they are thinned to match.
    alpha
        The level: the test rejects when its p-value is at most this.
    seed
        Fixes the relabellings.
    device
        "cpu", a CUDA device, or "auto" for a GPU if there is one. None is the GPU that holds an input, or else the
        CPU.

    Returns
    -------
    AggregatedResult
        The decision, with each kernel's own p-value and the `best` kernel.

    References
    ----------
    Schrab et al. (2023), MMD aggregated two-sample test, JMLR 24.

    Examples
    --------
    >>> mmdagg(range(20), range(100, 120)).rejected
    True
    """
    samples, alpha = Samples.checked(groups, x=x, y=y).evened(), as_level(alpha)
    if grid not in GRIDS:
        raise unknown("grid", grid, GRIDS)
    paired, draws = _swaps(samples, resampling), 2 * whole_number(permutations, "permutations")
    check_relabellings(draws, sum(samples.sizes))
    if paired:
        if resampling == "auto":
            samples = Samples.independent(
                samples.sets[0], generator(seed, "pairs").permutation(samples.sets[1])
            )
        first = generator(seed, "swaps").integers(2, size=(1 + draws, len(samples.sets[0])), dtype=bool)
        first[0] = True
    else:
        first = splits(*samples.group_counts, permutations=draws, seed=seed)

    def doubtful(results: list[Statistics]) -> list[bool]:
        low, high = (p_value(-_ranks(results, lean).min(axis=0)) for lean in (-1, 1))
        return [low <= alpha < high or result.is_coarse() for result in results]

    rules = _rules(families, count, GRIDS[grid], narrowed=Gaussian)
    results = mmd_statistics(samples, rules, first, Backend.chosen(device, x, y), doubtful, paired=paired)
    p_values = _ranks(results) / (1 + permutations)
    evidence = -np.log(np.maximum(p_values.min(axis=0), 0.5 / (1 + permutations)))
    draw = "swaps" if paired else "permutations"
    return AggregatedResult(
        "MMDAgg",
        float(evidence[0]),
        p_value(evidence),
        alpha,
        f"{len(rules)} kernels on the {grid} grid; {samples}; 2 × {permutations} {draw}, seed {seed}",
        evidence[1:],
        kernels=tuple(result.kernel for result in results),
        statistics=tuple(float(result.values[0]) for result in results),
        p_values=tuple(p_values[:, 0].tolist()),
    )


def mmd_fuse(
    x: Any,
    y: Any,
    *,
    families: Sequence[str | Kernel] = FAMILIES,
    count: int = 10,
    permutations: int = 2000,
    groups: Any = None,
    alpha: float = 0.05,
    seed: int = 0,
    device: Any = None,
) -> TestResult:
    """A permutation test on a soft maximum of many kernels' normalised MMD² (MMD-FUSE).

    Bandwidths rise evenly from half the 5% quantile of the pooled distances to twice the 95% quantile. Taught in
    :doc:`/notebooks/kernels/cost`.

    Parameters
    ----------
    x, y
        The two sets, of shapes (n, d) and (m, d): one row per sample. A flat list is one feature.
    families
        The kinds of kernel, as names from `KERNELS` or objects. Each must have a bandwidth, so neither the cubic
        kernel nor a function will do.
    count
        The number of bandwidths in each family, at least 2.
    permutations
        The number of random relabellings. No p-value is below 1/(permutations + 1).
    groups
        For rows that are not independent, a label for each: one list for each set, or one for all rows. Whole
        groups are relabelled. If one set's groups are larger, they are thinned to match.
    alpha
        The level: the test rejects when its p-value is at most this.
    seed
        Fixes the relabellings.
    device
        "cpu", a CUDA device, or "auto" for a GPU if there is one. None is the GPU that holds an input, or else the
        CPU.

    Returns
    -------
    TestResult
        Its `statistic` is log mean exp(λ³·MMD² / ‖K‖) over the kernels, with λ² = n(n − 1) for the smaller set and
        ‖K‖ the pooled kernel matrix's Frobenius norm.

    References
    ----------
    Biggs, Schrab and Gretton (2023), MMD-FUSE, NeurIPS.
    """
    samples, alpha = Samples.checked(groups, x=x, y=y).evened(), as_level(alpha)
    first = splits(*samples.group_counts, permutations=permutations, seed=seed)
    n = min(samples.sizes)

    def fused(results: list[Statistics]) -> tuple[np.ndarray, float]:
        """The statistics, and the rounding in the observed one."""
        weights = np.array([(n * (n - 1)) ** 1.5 / result.norm for result in results])
        terms = weights[:, None] * [result.values for result in results]
        values = np.logaddexp.reduce(terms, axis=0)
        errors = weights * [result.error for result in results]
        return values - math.log(len(results)), float(np.exp(terms[:, 0] - values[0]) @ errors)

    def doubtful(results: list[Statistics]) -> list[bool]:
        values, error = fused(results)
        unsure = not (abs(values[1:] - values[0]) > error).all()
        return [unsure or result.is_coarse() for result in results]

    rules = _rules(families, count, _fuse_grid, narrowed=L1Exponential)
    values, error = fused(mmd_statistics(samples, rules, first, Backend.chosen(device, x, y), doubtful))
    method = f"{len(rules)} kernels; {samples}; {permutations} permutations, seed {seed}"
    return TestResult("MMD-FUSE", float(values[0]), p_value(values, error), alpha, method, values[1:])


def _swaps(samples: Samples, resampling: str) -> bool:
    """Whether to resample by swapping the rows of pairs."""
    n, m = samples.sizes
    possible = n == m and samples.group_counts == (n, m)
    if resampling not in (choices := ("auto", "permutation", "swap")):
        raise unknown("resampling", resampling, choices)
    if resampling == "swap" and not possible:
        raise InputError(f"swapping needs sets of equal size and no groups, not {samples}")
    return possible and resampling != "permutation"


def _ranks(results: list[Statistics], lean: int = 0) -> np.ndarray:
    """For each kernel, how many of the first batch reach the observed value, then each of the second batch.

    The first batch includes the observed value. Values within rounding of each other count as ties, unless
    `lean` settles them all for (−1) or against (1) rejection.
    """
    observed_lean, second_lean = (1, -1) if lean == 0 else (lean, lean)
    ranks = []
    for result in results:
        batch, second = np.split(result.values[1:], 2)
        observed = result.values[0] - observed_lean * result.error
        ordered = np.sort(np.append(batch, result.values[0]))
        reached = len(ordered) - np.searchsorted(ordered, second + second_lean * result.error)
        ranks.append([1 + (batch >= observed).sum(), *reached.tolist()])
    return np.array(ranks)


def _rules(families: Sequence[str | Kernel], count: int, grid: Grid, *, narrowed: type) -> list[Rule]:
    """A rule for each family and bandwidth. The authors write the family `narrowed` with σ√2 for our σ."""
    count, bandwidths = whole_number(count, "count", at_least=2), cache(grid)

    def rule(family: DistanceKernel, index: int, pool: Pool) -> Kernel:
        sigma = float(bandwidths(pool, family.metric, count)[index])
        if isinstance(family, narrowed):
            sigma /= math.sqrt(2)
        return replace(family, scale=1.0, bandwidth=sigma)

    chosen = [as_kernel(family) for family in as_list(families)]
    kept = [family for family in chosen if isinstance(family, DistanceKernel)]
    if not kept or kept != chosen:
        raise InputError(
            "families must name one or more kernels with a bandwidth; the cubic kernel has none, nor has a function"
        )
    return [partial(rule, family, index) for family in kept for index in range(count)]


def _ascending(values: np.ndarray, metric: Metric) -> np.ndarray:
    values = np.sort(values, axis=None)
    return np.sqrt(values) if metric == "squared" else values


def _pooled_grid(pool: Pool, metric: Metric, count: int) -> np.ndarray:
    distances, near = _ascending(pool.distances(metric), metric), pool.median(metric) / 100
    least = distances[0]
    if least <= near:  # a near-duplicate says nothing of the data's scale
        distances = distances[distances > near]
        least = distances[len(distances) // 20]
    return np.geomspace(float(least) / 2, 2 * float(distances[-1]), count)


def _published_grid(pool: Pool, metric: Metric, count: int) -> np.ndarray:
    heads = Samples.independent(*(rows[:PUBLISHED_ROWS] for rows in pool.samples.sets))
    n, m = heads.sizes
    between = getattr(Tile(Pool(heads, pool.dtype, pool.backend), slice(0, n), slice(n, n + m)), metric)
    distances = _ascending(pool.backend.numpy(between), metric)
    least = distances[0] if distances[0] >= 0.1 else max(distances[len(distances) // 20], 0.1)
    return np.geomspace(float(least) / 2, 2 * max(float(distances[-1]), 0.3), count)


def _fuse_grid(pool: Pool, metric: Metric, count: int) -> np.ndarray:
    """As in the authors' code, each row's distance to itself counts, and zeros count as the median."""
    distances = _ascending(pool.distances(metric), metric)
    pool.check_resolved(float(distances[0]), metric)  # only float64 tells a duplicate from a neighbour
    rows = (1 + math.isqrt(1 + 8 * len(distances))) // 2  # so many rows have this many pairs
    distances = np.concatenate([np.zeros(rows, distances.dtype), distances])
    middle = distances[(len(distances) - 1) // 2 : len(distances) // 2 + 1]
    median = middle.mean() if middle.any() else pool.median(metric)
    distances = np.sort(np.where(distances == 0, median, distances))
    low, high = (float(distances[int(len(distances) * share)]) for share in (0.05, 0.95))
    return np.linspace(low / 2, 2 * high, count)


GRIDS: dict[str, Grid] = {"pooled": _pooled_grid, "published": _published_grid}
