"""KID as most papers compute it: a mean over random subsets. Use it only to compare with their numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from assaybook.base.checks import whole_number
from assaybook.base.seeds import generator
from assaybook.kernels.backend import Backend
from assaybook.kernels.estimator import check_finite, kernel_tiles
from assaybook.kernels.families import Cubic
from assaybook.kernels.pool import NeedsFloat64, Pool
from assaybook.kernels.results import Score
from assaybook.kernels.samples import Samples
from assaybook.kernels.scores import score


@dataclass(frozen=True, repr=False, kw_only=True)
class SubsetScore(Score):
    """The result of `kid_subsets`: a `Score` with the values that it averages.

    Taught in :doc:`/notebooks/kernels/cost`.

    Attributes
    ----------
    name, method, bandwidth
        As in `Score`.
    value
        The mean KID of the subsets.
    sd
        Their standard deviation. The subsets overlap, so this is not the error of `value`.
    values
        Each subset's KID.
    """

    sd: float
    values: tuple[float, ...]


def draw_subsets(sizes: tuple[int, ...], subsets: int, size: int, seed: int) -> np.ndarray:
    """Entry [s, i] says whether subset s holds pooled row i."""
    rng = generator(seed, "subsets")
    return np.hstack([rng.permuted(np.tile(np.arange(n) < size, (subsets, 1)), axis=1) for n in sizes])


def kid_subsets(
    x: Any, y: Any, *, subsets: int = 100, subset_size: int = 1000, seed: int = 0, device: Any = None
) -> SubsetScore:
    """KID as most papers compute it: the mean over random subsets of the rows.

    Its expectation over the draws is `kid(x, y)`, so use it only to compare with published numbers. Taught in
    :doc:`/notebooks/kernels/cost`.

    Parameters
    ----------
    x, y
        The two sets, of shapes (n, d) and (m, d): one row per sample. A flat list is one feature.
    subsets
        The number of draws.
    subset_size
        The rows that each draw takes from each set, without replacement; at most the smaller set's size is used.
    seed
        Fixes the draws.
    device
        "cpu", a CUDA device, or "auto" for a GPU if there is one. None is the GPU that holds an input, or else the
        CPU.

    Returns
    -------
    SubsetScore
        The unscaled mean, with each subset's value.
    """
    samples, backend = Samples.checked(x=x, y=y), Backend.chosen(device, x, y)
    size = min(whole_number(subset_size, "subset_size", at_least=2), *samples.sizes)
    members = draw_subsets(samples.sizes, whole_number(subsets, "subsets"), size, seed)
    if sum(samples.sizes) ** 2 < subsets * (2 * size) ** 2:
        with np.errstate(all="ignore"):
            try:
                values = _from_all_pairs(
                    Pool(samples, np.result_type(*samples.sets).name, backend), members, size
                )
            except NeedsFloat64:
                values = _from_all_pairs(Pool(samples, "float64", backend), members, size)
    else:
        parts = (Samples.independent(*np.split(samples.take(np.flatnonzero(row)), 2)) for row in members)
        values = np.array([score(part, Cubic(), backend).values[0] for part in parts])
    method = (
        f"unbiased MMD² × 1, {Cubic()}; mean of {subsets} subsets of {size} rows a side, "
        f"sd {values.std():.3g}, from {samples}; seed {seed}"
    )
    return SubsetScore(
        "KID", float(values.mean()), method, sd=float(values.std()), values=tuple(values.tolist())
    )


def _from_all_pairs(pool: Pool, members: np.ndarray, size: int) -> np.ndarray:
    """Where subsets overlap much, evaluate each pair once. A subset of signs s needs sᵀKs and |s|ᵀK|s|."""
    backend, vecdot = pool.backend, pool.xp.linalg.vecdot
    signs = members * np.repeat(np.array([1, -1], np.int8), pool.samples.sizes)
    weights = backend.array(np.concatenate([signs, members], dtype=pool.dtype))
    sums, squares = backend.zeros((len(weights),)), 0.0
    for tile, (values,) in kernel_tiles(pool, [Cubic()]):
        sums += 2 * vecdot(weights[:, tile.columns] @ values.T, weights[:, tile.rows])
        squares += 2 * float(vecdot(values, values).sum())
    signed, total = np.split(backend.numpy(sums), 2)
    result = (total + signed) / (2 * size * (size - 1)) - (total - signed) / (2 * size**2)
    rounding = 4 * np.finfo(np.float32).eps * np.sqrt(squares) / pool.size
    if pool.dtype == "float32" and not 0 < rounding < 0.01 * max(result.std(), abs(result.mean())) < np.inf:
        raise NeedsFloat64
    check_finite(result)
    return result
