"""Conditional densities whose smoothness β is known, with their true scores and data drawn from them.

With y uniform on the unit cube and u = Φ(x), a target is p(x | y) = φ(x) exp(g(u, y)) / Z(y). The function g
is a cosine series with random signs and sizes |k|^-(β + D/2), where D = d_x + d_y. Its energy above frequency
J is then of order J^-2β, which is what smoothness β means to an estimator.
"""

import math
from dataclasses import KW_ONLY, dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
from scipy import sparse

from assaybook.base.checks import as_array, real_number, whole_number
from assaybook.base.errors import InputError
from assaybook.base.seeds import generator
from assaybook.diffusion import lattice
from assaybook.diffusion.process import scales

_CUTOFF = {1: 1024, 2: 96, 3: 48}  # highest frequency along an axis, for each total dimension
_CONDITIONS = {(1, 0): 1, (2, 0): 1, (1, 1): 32, (1, 2): 144, (2, 1): 8}  # their usual number, by d_x and d_y


@dataclass(frozen=True, eq=False)
class Counts:
    """Samples from `Target.draw`, counted in the cells of a lattice, so that their number costs no memory.

    Taught in :doc:`/notebooks/diffusion/rates`.

    Attributes
    ----------
    x
        The lattice's points along each axis of the data, shaped (points,).
    y
        The conditions that a sample can have, shaped (conditions, d_y).
    cells
        The number of samples in each cell, shaped (conditions, points), or (conditions, points, points) if
        the data have two dimensions.
    """

    x: np.ndarray
    y: np.ndarray
    cells: np.ndarray

    @property
    def n(self) -> float:
        """The number of samples."""
        return float(self.cells.sum())

    def rows(self) -> tuple[np.ndarray, np.ndarray]:
        """The same data with one row a sample.

        Returns
        -------
        tuple of numpy.ndarray
            x and y, shaped (n, d_x) and (n, d_y). The rows are sorted by cell, so shuffle them before any split.
        """
        filled = np.flatnonzero(self.cells)
        cell = np.repeat(filled, self.cells.ravel()[filled].astype(int))
        condition, *position = np.unravel_index(cell, self.cells.shape)
        return self.x[np.stack(position, 1)], self.y[condition]

    def halves(self, *, seed: int = 0) -> tuple[Counts, Counts]:
        """Deal the samples into two sets by fair coins, for cross-validation.

        Parameters
        ----------
        seed
            Tosses the coins.

        Returns
        -------
        tuple of Counts
            Two sets on the same lattice, each with about half of the samples.
        """
        first, filled = np.zeros_like(self.cells), self.cells > 0
        first[filled] = generator(seed, "halves").binomial(self.cells[filled].astype(int), 0.5)
        return Counts(self.x, self.y, first), Counts(self.x, self.y, self.cells - first)


@dataclass(frozen=True)
class Target:
    """A made-up conditional density whose smoothness is known, with its true score.

    The condition y is uniform on the unit cube, and p(x | y) is proportional to φ(x) exp g(Φ(x), y), where φ
    and Φ are the standard normal's density and distribution function, and g is a cosine series.
    Taught in :doc:`/notebooks/diffusion/rates`.

    Attributes
    ----------
    beta
        The smoothness β, above 0. The term of g with frequency k has the size :math:`|k|^{-(β + D/2)}`, where
        D = d_x + d_y. With None the sizes fall exponentially, which gives an analytic target.
    d_x, d_y
        The dimensions of the data (1 or 2) and of the condition (0 or more), at most 3 in all.
    seed
        Draws the signs of the terms. Each seed gives another target of the same smoothness.
    strength
        The root mean square of g, from 0 to 2. At 0 the target is a standard normal.

    Examples
    --------
    >>> target = Target(1.0, d_x=1, d_y=1)
    >>> target.draw(100).rows()[0].shape
    (100, 1)
    """

    beta: float | None
    d_x: int = 1
    d_y: int = 1
    _: KW_ONLY
    seed: int = 0
    strength: float = 0.5

    def __post_init__(self) -> None:
        if self.beta is not None:
            real_number(self.beta, "beta", low=0, inclusive=False)
        whole_number(self.seed, "seed", at_least=0)
        real_number(self.strength, "strength", low=0, high=2)
        if whole_number(self.d_x, "d_x") > 2 or self.d_x + whole_number(self.d_y, "d_y", at_least=0) > 3:
            raise InputError(f"d_x may be 1 or 2 and d_x + d_y at most 3, not d_x={self.d_x}, d_y={self.d_y}")

    @property
    def cutoff(self) -> int:
        """The highest frequency along any axis."""
        return _CUTOFF[self.d_x + self.d_y]

    @property
    def spacing(self) -> float:
        """A lattice spacing that resolves the density."""
        return 2 / self.cutoff

    @property
    def kl_exponent(self) -> float:
        """2β / (D + 2β): KL should fall as n to minus this power, and TV half as fast."""
        return 1.0 if self.beta is None else 2 * self.beta / (self.d_x + self.d_y + 2 * self.beta)

    @cached_property
    def coefficients(self) -> np.ndarray:
        """The cosine coefficients of g, with the axes of y first."""
        total = self.d_x + self.d_y
        k = np.indices((self.cutoff + 1,) * total)
        norm = np.maximum(np.sqrt((k**2).sum(0)), 1)
        size = np.exp(-np.minimum(norm, 100)) if self.beta is None else norm ** -(self.beta + total / 2)
        size = size * k[self.d_y :].any(0)
        size *= self.strength / np.sqrt((size**2).sum() / 2**total)
        signs = generator(self.seed, "signs", self.d_x, self.d_y).choice([-1.0, 1.0], size.shape)
        return signs * size * 0.5 ** ((k == 0).sum(0) / 2)

    def conditions(self, count: int | None = None) -> np.ndarray:
        """Evenly spread conditions, over which to average an error.

        Parameters
        ----------
        count
            About how many. The default is the number that the book uses: 32 for one dimension each of data and
            condition, 144 for two of condition, and 8 for two of data.

        Returns
        -------
        numpy.ndarray
            The centres of equal cells of the unit cube, shaped (conditions, d_y). If d_y is 0, one empty row.
        """
        count = _CONDITIONS[self.d_x, self.d_y] if count is None else whole_number(count, "count")
        along_a_side = round(count ** (1 / max(self.d_y, 1)))
        return lattice.midpoints(along_a_side, self.d_y)

    def tilt(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The factor exp(g) by which the target bends a standard normal, before it is normalised.

        Parameters
        ----------
        x
            Points along each axis of the data, shaped (points,).
        y
            Conditions, shaped (conditions, d_y).

        Returns
        -------
        numpy.ndarray
            Shaped (conditions, points), or (conditions, points, points) if d_x is 2.
        """
        y = as_array(y, "y", ndim=2)
        if y.shape[1] != self.d_y:
            raise InputError(f"y must have {self.d_y} column(s), not {y.shape[1]}")
        size = self.cutoff + 1
        series = lattice.condition_cosines(y, size) @ self.coefficients.reshape(size**self.d_y, -1)
        return np.exp(lattice.expand(series.reshape(len(y), *(size,) * self.d_x), x, self.d_x))

    def density(self, x: Any, y: Any) -> np.ndarray:
        """The density p(x | y), with no noise.

        Parameters
        ----------
        x
            Points along each axis of the data, shaped (points,).
        y
            Conditions in the unit cube, shaped (conditions, d_y).

        Returns
        -------
        numpy.ndarray
            Shaped (conditions, points), or (conditions, points, points) if d_x is 2.
        """
        nodes = self._nodes
        total = self._weigh(nodes, y).sum(tuple(range(1, self.d_x + 1)), keepdims=True)
        return self._weigh(as_array(x, "x", ndim=1).astype(np.float64), y) / (total * self.spacing**self.d_x)

    def score(self) -> TrueScore:
        """The true score at every time, computed by quadrature.

        Returns
        -------
        TrueScore
            A score for `flow`, `propagate` and `excess_loss`. It cannot be called on rows, as `sample` would. Its
            method `on_lattice(x, y, t)` takes points along one axis and conditions, as `density` does, and returns
            the shape (conditions, d_x, points), with the last axis twice if d_x is 2.
        """
        return TrueScore(self)

    def draw(self, n: int, *, seed: int = 0) -> Counts:
        """Draw training samples. They lie on a lattice that resolves the density, so that many cost no more than few.

        Parameters
        ----------
        n
            The number of independent pairs (x, y).
        seed
            Draws them.

        Returns
        -------
        Counts
            The samples, for `fit_sieve`. `Counts.rows` gives them as arrays.
        """
        y, chances = self._cells
        cells = generator(seed, "data").multinomial(whole_number(n, "n"), chances.ravel())
        return Counts(self._nodes, y, cells.reshape(chances.shape).astype(np.float64))

    @property
    def _nodes(self) -> np.ndarray:
        return lattice.lattice(5.6, self.spacing)

    @cached_property
    def _cells(self) -> tuple[np.ndarray, np.ndarray]:
        y = lattice.midpoints(self.cutoff * 5 // 4, self.d_y)
        weights = self._weigh(self._nodes, y)
        return y, weights / weights.sum(tuple(range(1, self.d_x + 1)), keepdims=True) / len(y)

    def _weigh(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return self.tilt(x, y) * reduce(np.multiply.outer, [lattice.normal_density(x)] * self.d_x)


class TrueScore:
    """The score of a `Target`, from p_t(x) / φ(x) ∝ E exp(g(a x + σZ)): the process is reversible."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self._key: tuple = ()

    def on_lattice(self, x: np.ndarray, y: np.ndarray, t: float) -> np.ndarray:
        return self.density_and_score(x, y, t)[1]

    def density_and_score(self, x: np.ndarray, y: np.ndarray, t: float) -> tuple[np.ndarray, np.ndarray]:
        """p_t on the lattice, up to a factor for each condition, and its score."""
        a, sigma = scales(t)
        # Rounding the spacing and the limit lets neighbouring times share one table of exp(g).
        spacing = 2 ** (math.floor(2 * math.log2(lattice.resolving(sigma, 2 * self.target.cutoff))) / 2)
        limit = math.ceil(a * np.abs(x).max() + lattice.REACH * sigma)
        if self._key != (key := (spacing, limit, y.shape, y.tobytes())):
            self._key, self._nodes = key, lattice.lattice(limit, spacing)
            self._tilt = np.ascontiguousarray(np.moveaxis(self.target.tilt(self._nodes, y), 0, -1))
        mean, slope = (lattice.band(a * x, sigma, self._nodes, slope=s) for s in (False, True))
        level, gradient = _along_first(mean, self._tilt), [_along_first(slope, self._tilt)]
        if self.target.d_x == 2:
            level, first = (array.swapaxes(0, 1) for array in (level, gradient[0]))
            gradient = [_along_first(mean, first).swapaxes(0, 1), _along_first(slope, level).swapaxes(0, 1)]
            level = _along_first(mean, level).swapaxes(0, 1)
        coordinates = np.meshgrid(*[x] * self.target.d_x, indexing="ij", sparse=True)
        parts = [np.moveaxis(a * g / level, -1, 0) - c for g, c in zip(gradient, coordinates, strict=True)]
        normal = reduce(np.multiply.outer, [lattice.normal_density(x)] * self.target.d_x)
        return np.moveaxis(level, -1, 0) * normal, np.ascontiguousarray(np.stack(parts, 1))


def _along_first(matrix: sparse.csr_array, array: np.ndarray) -> np.ndarray:
    flat = array.reshape(len(array), -1)
    wide = flat.shape[1] > 16 and 8 * matrix.nnz > matrix.shape[0] * matrix.shape[1]
    return ((matrix.toarray() if wide else matrix) @ flat).reshape(-1, *array.shape[1:])
