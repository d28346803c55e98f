"""The Fréchet distance between two sets' Gaussian fits (FID, FAD), and its permutation test.

    FD = ‖μ₁ − μ₂‖² + tr Σ₁ + tr Σ₂ − 2 tr (Σ₁^½ Σ₂ Σ₁^½)^½

If Σ₁ = AᵀA and Σ₂ = BᵀB, the last trace is the sum of the singular values of ABᵀ. With fewer rows than
columns, A and B are the centred rows, so no d × d matrix appears. All of it runs on the CPU.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any

import numpy as np

from assaybook.base.errors import InputError
from assaybook.base.progress import progress
from assaybook.kernels.results import Score, TestResult, as_level, p_value
from assaybook.kernels.samples import Samples, splits

# Eigenvalues give the singular values squared, so the small ones keep half of their digits.
TIE = 1e-7
# With more rows a side than this, relabellings are first scored in float32.
SCREENED_ROWS = 400
FEWEST_RECHECKS = 4
# A test whose eigenproblems have more rows than this shows its progress.
LONG_TEST_ROWS = 1000

Distance = Callable[[np.ndarray], float]  # of a relabelling


def frechet_distance(x: Any, y: Any, *, ddof: int = 1) -> Score:
    """The squared Fréchet distance between Gaussians fitted to two sets, as FID and FAD report it.

    It is ‖μ₁ − μ₂‖² + tr Σ₁ + tr Σ₂ − 2 tr (Σ₁^½ Σ₂ Σ₁^½)^½. It is biased upwards, the more so the fewer the rows;
    `frechet_test` measures that floor. Taught in :doc:`/notebooks/kernels/sensitivity_grid`.

    Parameters
    ----------
    x, y
        The two sets, of shapes (n, d) and (m, d): one row per sample. A flat list is one feature.
    ddof
        0 or 1. A covariance is divided by the number of rows less this.

    Returns
    -------
    Score
        The distance, in the embeddings' units squared.

    Examples
    --------
    >>> round(frechet_distance([[0, 0, 0], [2, 0, 0]], [[0, 0, 0], [0, 2, 0]]).value, 9)
    6.0
    """
    if ddof not in (0, 1):
        raise InputError(f"ddof must be 0 or 1, not {ddof!r}")
    samples = Samples.checked(x=x, y=y, disjoint=False)
    means = [rows.mean(axis=0, dtype=np.float64) for rows in samples.sets]
    a, b = (
        _factor(rows - mean) / np.sqrt(len(rows) - ddof)
        for rows, mean in zip(samples.sets, means, strict=True)
    )
    outer = np.sum((means[0] - means[1]) ** 2) + np.vdot(a, a) + np.vdot(b, b)
    value = max(float(outer - 2 * np.linalg.svdvals(a @ b.T).sum()), 0.0)
    return Score("Fréchet distance", value, f"squared, ddof = {ddof}; all {samples}")


def frechet_test(
    x: Any, y: Any, *, permutations: int = 100, groups: Any = None, alpha: float = 0.05, seed: int = 0
) -> TestResult:
    """The permutation test on `frechet_distance`, which sees changes of mean and covariance.

    Each relabelling costs an eigenproblem, on the CPU. Taught in :doc:`/notebooks/kernels/sensitivity_grid`.

    Parameters
    ----------
    x, y
        The two sets, of shapes (n, d) and (m, d): one row per sample. A flat list is one feature.
    permutations
        The number of random relabellings. No p-value is below 1/(permutations + 1).
    groups
        For rows that are not independent, a label for each: one list for each set, or one for all rows. Whole
        groups are relabelled. If one set's groups are larger, they are thinned to match.
    alpha
        The level: the test rejects when its p-value is at most this.
    seed
        Fixes the relabellings.

    Returns
    -------
    TestResult
        Its `statistic` is the squared distance, and its `null_mean` the distance's floor at these sample sizes.
    """
    import scipy.linalg  # noqa: F401  (its BLAS must be loaded before the threads are limited)
    from threadpoolctl import ThreadpoolController

    samples, alpha = Samples.checked(groups, x=x, y=y).evened(), as_level(alpha)
    first = samples.by_row(splits(*samples.group_counts, permutations=permutations, seed=seed))
    rows = np.concatenate(samples.sets, dtype=np.float64)
    rows -= rows.mean(axis=0)
    unit = float(max(rows.max(), -rows.min()))
    rows /= unit
    gram = rows @ rows.T if len(rows) <= 2 * samples.width else None
    exact = _from_scatter(rows) if gram is None else _from_gram(gram)
    rough = None
    if gram is not None and min(samples.sizes) > SCREENED_ROWS and permutations > 4 * FEWEST_RECHECKS:
        rough = _from_gram(gram.astype(np.float32))
    is_long = min(samples.width, *samples.sizes) > LONG_TEST_ROWS
    # One eigenproblem gains little from threads, so each thread takes relabellings of its own.
    blas = ThreadpoolController().select(user_api="blas")
    threads = min((library["num_threads"] for library in blas.info()), default=1)
    with blas.limit(limits=1), ThreadPoolExecutor(threads) as workers:
        results: Iterator[float] = workers.map(rough or exact, first)
        if is_long:
            results = progress(results, "Fréchet test", total=len(first))
        values = np.array(list(results))
        if rough:
            _make_exact(values, workers, exact, first)
    values *= unit**2
    tie = TIE * unit**2 * np.vdot(rows, rows) / len(rows)
    method = f"squared Fréchet distance, ddof = 1; {samples}; {permutations} permutations, seed {seed}"
    return TestResult("Fréchet test", float(values[0]), p_value(values, tie), alpha, method, values[1:])


def _make_exact(values: np.ndarray, workers: Executor, exact: Distance, first: np.ndarray) -> None:
    """Replace rough distances by exact ones, outwards from the observed one to five times the largest error met.

    If that error is not small beside the spread of the distances, all of them are made exact.
    """
    gaps, spread = abs(values - values[0]), values[1:].std()
    unchecked, error = np.ones(len(first), bool), 0.0
    batch = np.argsort(gaps, kind="stable")[:FEWEST_RECHECKS]
    while len(batch):
        checked = np.array(list(workers.map(exact, first[batch])))
        error = max(error, abs(checked - values[batch]).max())
        values[batch], unchecked[batch] = checked, False
        batch = np.flatnonzero(unchecked & ((gaps <= 5 * error) | (error > spread / 20)))


def _factor(centred: np.ndarray) -> np.ndarray:
    """A matrix A with AᵀA = `centred`ᵀ`centred`, and no more rows than columns."""
    return centred if len(centred) <= centred.shape[1] else _root(centred.T @ centred)


def _root(scatter: np.ndarray) -> np.ndarray:
    """A Cholesky factor, with pivoting so that `scatter` may be singular."""
    from scipy.linalg.lapack import dpstrf

    upper, pivots, rank, _ = dpstrf(scatter)
    if rank == 0:
        return np.zeros((1, len(scatter)))
    return np.triu(upper)[:rank, np.argsort(pivots)]


def _sides(first: np.ndarray) -> list[np.ndarray]:
    """The row numbers of both sets, the smaller set first."""
    return sorted([np.flatnonzero(first), np.flatnonzero(~first)], key=len)


def _combine(gap: float, traces: tuple[float, float], squares: np.ndarray, n: int, m: int) -> float:
    """The distance from ‖μ₁ − μ₂‖², the traces of both scatter matrices, and the eigenvalues of ABᵀBAᵀ."""
    shared = np.sqrt(squares[squares > np.finfo(float).eps * squares[-1]], dtype=np.float64).sum()
    return max(gap + traces[0] / (n - 1) + traces[1] / (m - 1) - 2 * shared / np.sqrt((n - 1) * (m - 1)), 0.0)


def _from_gram(gram: np.ndarray) -> Distance:
    """For few rows: every ABᵀ is a block of one Gram matrix, centred on both sides. The rows sum to zero."""
    norms = gram.diagonal().astype(np.float64)
    eigenvalues: Any = np.linalg.eigvalsh
    if gram.dtype == np.float32:
        from assaybook.kernels import compiled

        eigenvalues = compiled.eigenvalues

    def distance(first: np.ndarray) -> float:
        a, b = _sides(first)
        n, m = len(a), len(b)
        block = gram.take(a, axis=0).take(b, axis=1)
        total = -block.sum(axis=1).sum(dtype=np.float64)  # the squared length of either set's sum
        block -= block.mean(axis=0)
        block -= block.mean(axis=1, keepdims=True)
        traces = norms[a].sum() - total / n, norms[b].sum() - total / m
        return _combine(total * (1 / n + 1 / m) ** 2, traces, eigenvalues(block @ block.T), n, m)

    return distance


def _from_scatter(rows: np.ndarray) -> Distance:
    """For many rows: the larger set's scatter is what the smaller set leaves of the whole."""
    whole = rows.T @ rows

    def distance(first: np.ndarray) -> float:
        a, b = _sides(first)
        n, m = len(a), len(b)
        centred = rows[a]
        mean = centred.mean(axis=0)
        centred -= mean
        factor = _factor(centred)
        # The larger set's scatter is whole − AᵀA − between·meanᵀmean.
        between, inner, along = n * (n + m) / m, factor @ factor.T, factor @ mean
        square = factor @ whole @ factor.T - inner @ inner.T - between * np.outer(along, along)
        traces = inner.trace(), whole.trace() - inner.trace() - between * (mean @ mean)
        return _combine((mean @ mean) * (1 + n / m) ** 2, traces, np.linalg.eigvalsh(square), n, m)

    return distance
