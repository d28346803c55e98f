"""A score model that minimises the grid-aligned loss exactly: a linear sieve, not a neural network.

At each grid time the score is -x + r, and each coordinate of r is a sum of products b of cosines in Φ(x) and y
whose frequencies lie in a ball of radius `size`. With the noise integrated out, the denoising loss is
E[r² + 2(∂r/∂x - x r)] under the noised data. Its minimiser solves (E[b bᵀ] + I/n) θ = E[x b - ∂b/∂x].
A product of cosines is a sum of cosines, so the matrix follows from plain moments up to twice the size.
The notebook `diffusion/rates` teaches it.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numba import njit
from scipy.linalg import cho_factor, cho_solve
from scipy.special import ndtr

from assaybook.base.checks import real_number, whole_number
from assaybook.base.errors import InputError
from assaybook.diffusion import lattice
from assaybook.diffusion.process import Grid, scales
from assaybook.diffusion.targets import Counts

MAX_FEATURES = 4000


@dataclass(frozen=True, eq=False)
class SieveScore:
    """A fitted score. It exists only at the times of its grid."""

    grid: Grid
    size: float
    d_y: int
    coefficients: list[np.ndarray]  # for each time: (frequencies of y, d_x, frequencies of x for each of d_x)

    def __call__(self, x: np.ndarray, y: np.ndarray, t: float) -> np.ndarray:
        series = self._series(y, t)
        if x.shape[1] != series.shape[1]:
            raise InputError(f"the score is for d_x = {series.shape[1]}, but x has {x.shape[1]} column(s)")
        for column in x.T[::-1]:
            series = np.einsum("i...j,ji->i...", series, lattice.cosines(ndtr(column), series.shape[-1]))
        return series - x

    def on_lattice(self, x: np.ndarray, y: np.ndarray, t: float) -> np.ndarray:
        series = self._series(y, t)
        d_x = series.shape[1]
        values = lattice.expand(series[:, 0] if d_x == 1 else series, x, d_x)
        values = values.reshape(len(y), d_x, *(len(x),) * d_x)
        for axis, coordinate in enumerate(np.meshgrid(*[x] * d_x, indexing="ij", sparse=True)):
            values[:, axis] -= coordinate
        return values

    def _series(self, y: np.ndarray, t: float) -> np.ndarray:
        if y.shape[1] != self.d_y:
            raise InputError(f"y must have {self.d_y} column(s), not {y.shape[1]}")
        k = np.abs(self.grid.times - t).argmin()
        if not math.isclose(self.grid.times[k], t):
            raise InputError(f"this score was fitted on {self.grid}, which does not include time {t:.3g}")
        return np.tensordot(lattice.condition_cosines(y, int(self.size) + 1), self.coefficients[k], 1)

    def __repr__(self) -> str:
        return f"SieveScore(frequencies up to {self.size:.3g}, on {self.grid})"


def fit_sieve(data: Counts, grid: Grid, *, size: float | None = None, seed: int = 0) -> SieveScore:
    """Fit a score that is linear in cosine features, by minimising the grid-aligned loss exactly.

    At each time the score is -x plus a sum of products of cosines in Φ(x) and y.
    Taught in :doc:`/notebooks/diffusion/rates`.

    Parameters
    ----------
    data
        The samples, from `Target.draw`.
    grid
        The times at which to fit.
    size
        The top frequency, from 1 to 1,000 and with at most 4,000 features. By default `choose_size` picks it.
    seed
        Splits the data for that choice.

    Returns
    -------
    SieveScore
        A function `score(x, y, t)`, for the times of `grid` alone. It has the attributes `size`, and
        `coefficients`, an array for each time, shaped (frequencies of y, d_x, frequencies of x), with the last
        axis twice if d_x is 2.

    Examples
    --------
    >>> from assaybook.diffusion import Target
    >>> fit_sieve(Target(1.0).draw(1000), Grid([0.1, 1.0]), size=4)
    SieveScore(frequencies up to 4, on Grid(2 times from 0.1 to 1))
    """
    seed = whole_number(seed, "seed", at_least=0)
    size = choose_size(data, stop=grid.stop, seed=seed) if size is None else real_number(size, "size", low=1)
    d_x, d_y, n = data.cells.ndim - 1, data.y.shape[1], data.n
    if size > 1000 or _too_many(size, d_x, d_y):
        raise InputError(f"size {size:g} is too large: the limits are 1,000 and {MAX_FEATURES:,} features")
    coefficients = []
    for t, moments in zip(grid.times, _moments(data, grid, int(size)), strict=True):
        frequencies = _frequencies(size, _top(size, t), d_x, d_y)
        dense = np.zeros((int(size) + 1,) * d_y + (_top(size, t) + 1,) * d_x + (d_x,))
        dense[tuple(frequencies.T)] = _solve(*_system(moments, frequencies), n)
        coefficients.append(np.moveaxis(dense.reshape(-1, *dense.shape[d_y:]), -1, 1))
    return SieveScore(grid, size, d_y, coefficients)


def validation_curve(data: Counts, *, stop: float, seed: int = 0) -> dict[float, float]:
    """The sieve's two-fold held-out loss at growing sizes, until three in a row bring no gain.

    Taught in :doc:`/notebooks/diffusion/rates`.

    Parameters
    ----------
    data
        The samples, from `Target.draw`.
    stop
        The sampler's stopping time. The loss is summed over a coarse grid from there to time 2.
    seed
        Splits the samples into the two folds.

    Returns
    -------
    dict
        Each size's loss in nats, less that of the score -x. Below 0 is better than ignoring the data.
    """
    grid, halves = Grid.geometric(stop=stop, growth=1.0, horizon=2), data.halves(seed=seed)
    counts = [half.n for half in halves]
    if not all(counts):
        raise InputError(f"{data.n:.0f} sample(s) are too few to cross-validate; give a size")
    d_x, d_y = data.cells.ndim - 1, data.y.shape[1]
    curve: dict[float, float] = {}
    covered = 0
    for size in _ladder(d_x + d_y):
        if _too_many(size, d_x, d_y):
            break
        if size >= covered + 1:
            covered = max(2 * int(size), 6) if d_x + d_y < 3 else int(size) + 4
            moments = [_moments(half, grid, covered) for half in halves]
        curve[size] = 0.0
        for t, h, *folds in zip(grid.times, grid.steps, *moments, strict=True):
            systems = [_system(fold, _frequencies(size, _top(size, t), d_x, d_y)) for fold in folds]
            for train, (gram, target), n in zip(systems, systems[::-1], counts, strict=True):
                theta = _solve(*train, n)
                curve[size] += h * float((theta * (gram @ theta - 2 * target)).sum()) / 2
        if np.argmin(list(curve.values())) < len(curve) - 3:
            break
    return curve


def choose_size(data: Counts, *, stop: float, seed: int = 0) -> float:
    """The sieve's size with the lowest held-out loss. It knows nothing of the target's smoothness.

    Taught in :doc:`/notebooks/diffusion/rates`.

    Parameters
    ----------
    data
        The samples, from `Target.draw`.
    stop
        The sampler's stopping time.
    seed
        Splits the samples into two folds.

    Returns
    -------
    float
        The top frequency at which `validation_curve` is lowest.
    """
    curve = validation_curve(data, stop=stop, seed=seed)
    return min(curve, key=curve.__getitem__)


def _ladder(dimensions: int) -> list[float]:
    """Sizes at which the number of features grows by about 1.4 in one dimension, and faster in more."""
    if dimensions == 1:
        return sorted({float(round(2 ** (rung / 2))) for rung in range(2, 19)})
    return [2 ** (rung / (dimensions + 1)) for rung in range(dimensions + 1, 7 * (dimensions + 1))]


def _top(size: float, t: float) -> int:
    """The highest frequency in x worth fitting at time t, by which the noise has erased the rest."""
    return int(min(size, 6 + 3 / math.sqrt(2 * t)))


def _too_many(size: float, d_x: int, d_y: int) -> bool:
    """Whether the ball holds too many frequencies. The cube inside it settles a large size without listing them."""
    inside = (size / math.sqrt(d_x + d_y)) ** (d_x + d_y)
    return inside > MAX_FEATURES or len(_frequencies(size, int(size), d_x, d_y)) > MAX_FEATURES


@lru_cache(maxsize=256)
def _frequencies(size: float, top: int, d_x: int, d_y: int) -> np.ndarray:
    k = np.indices((int(size) + 1,) * d_y + (top + 1,) * d_x).reshape(d_x + d_y, -1).T
    return np.ascontiguousarray(k[(k**2).sum(1) <= size**2 + 1e-9])


def _moments(data: Counts, grid: Grid, size: int) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each time, E[b] to twice `size` and E[x b - ∂b/∂x] to `size`, with the noise integrated out."""
    d_x, d_y = data.cells.ndim - 1, data.y.shape[1]
    used = np.flatnonzero(sum(data.cells.any(tuple({*range(d_x + 1)} - {k})) for k in range(1, d_x + 1)))
    x, cells = data.x[used], data.cells[np.ix_(np.arange(len(data.y)), *[used] * d_x)]
    cells = np.tensordot(lattice.condition_cosines(data.y, 2 * size + 1).T / data.n, cells, 1)
    columns = np.ascontiguousarray(cells.T) if d_x == 1 else cells
    results = []
    for t in grid.times:
        (a, sigma), top = scales(t), _top(size, t)
        nodes = lattice.lattice(
            a * np.abs(x).max() + lattice.REACH * sigma, lattice.resolving(sigma, 2 * top)
        )
        smooth = lattice.band(a * x, sigma, nodes)
        plain, stein = lattice.cosines(ndtr(nodes), 2 * top + 1), lattice.stein_cosines(nodes, top + 1)
        if d_x == 1:
            noised = (smooth.T @ columns).T
            means, targets = noised @ plain.T, (noised @ stein.T)[..., None]
        else:
            plain, stein = smooth @ plain.T, smooth @ stein.T
            half = plain.T @ cells
            means = half @ plain
            targets = np.stack([stein.T @ cells @ plain[:, : top + 1], half[:, : top + 1] @ stein], -1)
        shape = (2 * size + 1,) * d_y
        results.append((means.reshape(shape + means.shape[1:]), targets.reshape(shape + targets.shape[1:])))
    return results


def _system(moments: tuple[np.ndarray, np.ndarray], frequencies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    means, targets = moments
    # Padding to three axes lets one loop serve every dimension: cos(0)·cos(0) is again its own average.
    padded = np.zeros((len(frequencies), 3), np.int64)
    padded[:, : means.ndim] = frequencies
    gram = _gram(np.ascontiguousarray(means).reshape(means.shape + (1,) * (3 - means.ndim)), padded)
    return gram, targets[tuple(frequencies.T)]


def _solve(gram: np.ndarray, target: np.ndarray, n: float) -> np.ndarray:
    ridged = gram.copy()
    ridged.flat[:: len(gram) + 1] += 1 / n
    return cho_solve(cho_factor(ridged.T, overwrite_a=True, check_finite=False), target, check_finite=False)


@njit(cache=True, fastmath=True)
def _gram(means: np.ndarray, k: np.ndarray) -> np.ndarray:
    gram = np.empty((len(k), len(k)))
    for i in range(len(k)):
        for j in range(i + 1):
            total = 0.0
            for a in (k[i, 0] + k[j, 0], abs(k[i, 0] - k[j, 0])):
                for b in (k[i, 1] + k[j, 1], abs(k[i, 1] - k[j, 1])):
                    total += means[a, b, k[i, 2] + k[j, 2]] + means[a, b, abs(k[i, 2] - k[j, 2])]
            gram[i, j] = gram[j, i] = total / 8
    return gram
