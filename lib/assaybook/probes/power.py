"""A permutation test's power at every sample size, from one pass over a sample and its changed copy.

Let Δ be the difference between the two laws' mean kernel features, and C the sum of their covariances. With n
rows a side, the unbiased MMD² behaves like ‖Δ + Z‖² − tr C/n, for Gaussian Z of covariance C/n (Gretton et
al., 2012). Relabelling mixes the two laws, which sets Δ to 0 and C to C + ΔΔᵀ/2. Five numbers fix the first
three cumulants of both, and a gamma law with those cumulants gives the threshold and the power. The notebook
kernels/audit checks the result against real tests.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from assaybook.base.checks import as_array, real_number
from assaybook.base.errors import InputError
from assaybook.kernels.backend import Backend
from assaybook.kernels.estimator import check_finite, kernel_tiles
from assaybook.kernels.families import GivenKernels, Kernel, named_kernels
from assaybook.kernels.pool import NeedsFloat64, Pool
from assaybook.kernels.samples import Samples, as_rows

FEWEST_UNITS, MOST_UNITS = 20, 5000  # rows, or groups of rows; memory grows with their square
SKEW_UNITS = 400  # tr C³ costs a matrix product, so it comes from this many units
LARGEST_SINGLE = 1e4  # beyond this entry, the cubic kernel's sums may overflow in float32


@dataclass(frozen=True, eq=False, repr=False)
class PowerCurve:
    """A test's power against n, the number of rows a side, or of groups if the rows have groups.

    `power_curves` makes them. Below about 100 a side a curve can be wrong by 0.1 or more; real tests are cheap
    there, and `through` takes their result. Taught in :doc:`/notebooks/kernels/audit`.

    Attributes
    ----------
    moments
        ‖Δ‖², ⟨Δ, CΔ⟩, ⟨Δ, C²Δ⟩ and tr C³, in units where tr C² = 1. Δ is the difference between the two laws' mean
        kernel features, and C the sum of their covariances. The shape is (4,), or (draws, 4) for several random
        draws of the change, whose curves are then averaged.
    stretch
        The factor by which `through` has multiplied the n that each power needs.
    """

    moments: np.ndarray
    stretch: float = 1.0

    def power(self, n: Any, *, alpha: float = 0.05) -> Any:
        """The chance that the test rejects.

        Parameters
        ----------
        n
            The rows or groups a side, at least 2: one number or an array.
        alpha
            The test's level.

        Returns
        -------
        float or numpy.ndarray
            The power, from 0 to 1, in the shape of `n`.
        """
        from scipy.stats import pearson3

        alpha = real_number(alpha, "alpha", low=0, high=1, inclusive=False)
        sizes = as_array(n, "n").astype(np.float64)[..., None]
        if (sizes < 2).any():
            raise InputError("n must be at least 2")
        sizes = np.maximum(sizes / self.stretch, 1)
        signal, linear, coupled, cubed = np.atleast_2d(self.moments).T
        # Cumulants of n × MMD², first under relabelling and then as observed.
        finite = sizes / (sizes - 0.5)
        null_variance = 2 * (1 + linear + signal**2 / 4) * finite
        null_third = 8 * (cubed + 1.5 * coupled + 0.75 * signal * linear + signal**3 / 8)
        threshold = pearson3.isf(alpha, null_third / null_variance**1.5) * np.sqrt(null_variance)
        variance, third = 2 * finite + 4 * sizes * linear, 8 * cubed + 24 * sizes * coupled
        standardised = (threshold - sizes * signal) / np.sqrt(variance)
        return pearson3.sf(standardised, third / variance**1.5).mean(axis=-1)

    def needed(self, power: float = 0.8, *, alpha: float = 0.05) -> float:
        """The least sample size that gives some power.

        Parameters
        ----------
        power
            The chance of a rejection to reach, between 0 and 1.
        alpha
            The test's level.

        Returns
        -------
        float
            The rows or groups a side, not rounded; infinity if a billion would not do.
        """
        from scipy.optimize import brentq

        power = real_number(power, "power", low=0, high=1, inclusive=False)

        def shortfall(exponent: float) -> float:
            return power - float(self.power(2**exponent, alpha=alpha))

        if shortfall(1) <= 0:
            return 2.0
        return np.inf if shortfall(30) > 0 else 2 ** brentq(shortfall, 1, 30, xtol=1e-6)

    def through(self, n: float, power: float, *, alpha: float = 0.05) -> PowerCurve:
        """Correct the curve by real tests: stretch it along n to pass through their result.

        Parameters
        ----------
        n
            The rows or groups a side in those tests.
        power
            The share of them that rejected, strictly between 0 and 1.
        alpha
            The test's level.

        Returns
        -------
        PowerCurve
            The stretched curve.
        """
        predicted = self.needed(power, alpha=alpha)
        if not np.isfinite(predicted):
            raise InputError(f"this curve never reaches power {power:g}")
        return replace(self, stretch=self.stretch * real_number(n, "n", low=2) / predicted)

    def __repr__(self) -> str:
        return (
            f"PowerCurve(80% power at level 0.05 needs n = {self.needed():.0f} a side; from three cumulants)"
        )


def power_curves(
    x: Any,
    changed: Any,
    *,
    kernels: GivenKernels = ("cubic", "gaussian"),
    groups: Any = None,
) -> dict[str, PowerCurve]:
    """The power of `mmd_test` to tell fresh rows like `x` from fresh rows like `changed`, at every sample size.

    Since each row is paired with its own changed copy, their noise cancels, and a thousand rows can measure a
    change that a test would need many thousands to see. A change that even this comparison cannot tell from nothing
    is given no power beyond the test's level. Taught in :doc:`/notebooks/kernels/audit`.

    Parameters
    ----------
    x
        The sample, of shape (n, d), with 20 to 5,000 rows or groups.
    changed
        `x` after a probe, row for row.
    kernels
        A dictionary or list of kernels, as `mmd_tests` takes: names, objects or functions.
    groups
        For rows that are not independent, a label for each row of `x`. The curves then count groups.

    Returns
    -------
    dict of PowerCurve
        Each kernel's curve, under its name.

    Examples
    --------
    >>> x = np.random.default_rng(0).normal(size=(500, 4))
    >>> round(power_curves(x, x + 0.2)["gaussian"].needed(), -2)
    200.0
    """
    before, after = as_rows(x), as_rows(changed, "changed")
    if before.shape != after.shape:
        raise InputError(
            f"changed must be x after a probe; their shapes are {after.shape} and {before.shape}"
        )
    labels = np.arange(len(before)) if groups is None else np.asarray(groups)
    if labels.shape != (len(before),):
        raise InputError(f"groups must give one label to each of the {len(before)} rows")
    _, units, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if not FEWEST_UNITS <= len(sizes) <= MOST_UNITS:
        noun = "rows" if groups is None else "groups"
        raise InputError(f"x has {len(sizes)} {noun}; a power curve takes {FEWEST_UNITS} to {MOST_UNITS}")
    named = named_kernels(kernels)
    order = np.argsort(units, kind="stable")
    samples = Samples((before[order], after[order]), (sizes, sizes))
    chosen = list(named.values())
    with np.errstate(all="ignore"):
        try:
            sums = _unit_sums(samples, chosen, "float32")
        except NeedsFloat64:
            sums = _unit_sums(samples, chosen, "float64")
    moves = _balanced_moves(samples)
    return {name: PowerCurve(_moments(upper, sizes, moves)) for name, upper in zip(named, sums, strict=True)}


def _unit_sums(samples: Samples, kernels: list[Kernel], dtype: str) -> np.ndarray:
    """For each kernel, the upper triangle of its sums over each pair of units, unchanged units first."""
    if dtype == "float32" and max(np.abs(rows).max() for rows in samples.sets) > LARGEST_SINGLE:
        raise NeedsFloat64
    sizes = samples.group_sizes
    unit = np.repeat(np.arange(len(sizes)), sizes)  # of each row
    sums = np.zeros((len(kernels), len(sizes), len(sizes)), dtype)
    with Pool(samples, dtype, Backend(), depth=len(kernels)) as pool:
        for tile, values in kernel_tiles(pool, [kernel.fit(pool) for kernel in kernels]):
            rows, columns = unit[tile.rows], unit[tile.columns]
            if sizes.max() > 1:
                values = np.add.reduceat(values, _run_starts(columns), axis=2)
                values = np.add.reduceat(values, _run_starts(rows), axis=1)
            sums[:, rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1] += values
    return sums


def _run_starts(units: np.ndarray) -> np.ndarray:
    """Where each run of equal numbers begins."""
    return np.flatnonzero(np.diff(units, prepend=-1))


def _balanced_moves(samples: Samples) -> np.ndarray | None:
    """The inner products of the units' displacements, if the probe has held the sample's mean fixed."""
    moves, sizes = samples.sets[1] - samples.sets[0], samples.groups[0]
    moves /= np.abs(moves).max() or 1
    net = moves.sum(axis=0, dtype=np.float64)
    keeps_the_mean = np.sum(net**2) < 0.01 * np.vdot(moves, moves)
    if not keeps_the_mean:
        return None
    moves = np.add.reduceat(moves, np.cumsum(sizes) - sizes) if sizes.max() > 1 else moves
    return moves @ moves.T


def _moments(upper: np.ndarray, sizes: np.ndarray, moves: np.ndarray | None) -> np.ndarray:
    """One row of `PowerCurve.moments`. A unit is never paired with itself or with its own changed copy.

    `xx`, `xy` and `yy` are the blocks of kernel values among the unchanged (x) and changed (y) units. Once centred,
    they hold the inner products of centred features. `signal` is ‖Δ‖², `linear` ⟨Δ, CΔ⟩, `coupled` ⟨Δ, C²Δ⟩,
    `squared` tr C², and `cubed` tr C³ in units of that.
    """
    count, weights = len(sizes), (sizes / sizes.mean()).astype(upper.dtype)
    check_finite(largest := max(upper.max(), -upper.min()))
    upper /= largest or 1
    xx, xy, yy = upper[:count, :count], upper[:count, count:], upper[count:, count:]
    xx, xy, yy = xx + xx.T, xy.copy(), yy + yy.T
    mean_xx, x_to_x, _ = _centre(xx, weights)
    mean_xy, x_to_y, y_to_x = _centre(xy, weights)
    mean_yy, y_to_y, _ = _centre(yy, weights)
    signal = mean_xx + mean_yy - 2 * mean_xy
    squared = _square(xx) + _square(yy) + 2 * _square(xy)
    if not squared:
        return np.zeros(4)
    few = slice(0, None, math.ceil(count / SKEW_UNITS))
    cubed = _skew(xx[few, few], xy[few, few], yy[few, few])
    from_x, from_y = xx - xy, xy.T - yy
    noise = from_x - from_y
    # ⟨Δ, feature⟩ at each unit, less its mean.
    u, v = (x_to_x - x_to_y).astype(xx.dtype), (y_to_x - y_to_y).astype(xx.dtype)
    linear = float(u @ u + v @ v) / count
    if moves is None:
        linear = max(linear - (_square(from_x) + _square(from_y)) / count, 0)  # the noise of averaging
    else:
        # Displacements that sum to zero have a negative mean product, where independent ones would have 0.
        # Regressing on those products removes that bias, and with it the noise of the kernel's linear part.
        products = moves.astype(xx.dtype)
        mean_product, _, _ = _centre(products, weights)
        slope = float(np.vdot(noise, products) / (np.vdot(products, products) or 1))
        signal, noise = signal - slope * mean_product, noise - slope * products
    standard_error = np.sqrt(2 * _square(noise)) / count
    if signal <= 2 * standard_error:
        return np.array([0, 0, 0, cubed])
    coupled = float(u @ xx @ u + 2 * u @ xy @ v + v @ yy @ v) / count**2
    signal, linear, coupled = signal / squared**0.5, linear / squared, coupled / squared**1.5
    # Cauchy-Schwarz bounds it from below, and the largest eigenvalue of C from above.
    return np.array([signal, linear, min(max(coupled, linear**2 / signal), linear), cubed])


def _centre(block: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """Remove the diagonal and the row and column effects in place. Gives the mean and those effects."""
    np.fill_diagonal(block, 0)
    others = weights.sum(dtype=np.float64) - weights
    across, down = (block.sum(axis=axis, dtype=np.float64) for axis in (1, 0))
    mean = float(across.sum() / (weights @ others))
    across, down = across / others - mean * weights, down / others - mean * weights
    # One product of rank 2 removes the mean and both effects, each in proportion to the other unit's weight.
    left = np.stack([across + mean * weights, weights], axis=1)
    right = np.stack([weights, down])
    block -= left.astype(block.dtype) @ right.astype(block.dtype)
    np.fill_diagonal(block, 0)
    return mean, across, down


def _square(block: np.ndarray) -> float:
    """The mean square off the diagonal."""
    return float(np.vecdot(block, block).sum(dtype=np.float64)) / (len(block) * (len(block) - 1))


def _skew(xx: np.ndarray, xy: np.ndarray, yy: np.ndarray) -> float:
    """tr C³ / (tr C²)^(3/2), which lies between 0 and 1."""
    whole, count = np.block([[xx, xy], [xy.T, yy]]).astype(np.float64), len(xx)
    squared = np.vdot(whole, whole) / (count * (count - 1))
    cubed = np.vdot(whole @ whole.T, whole) / (count * (count - 1) * (count - 2))
    return float(np.clip(cubed / squared**1.5, 0, 1)) if squared else 0.0
