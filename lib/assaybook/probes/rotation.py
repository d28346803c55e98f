"""Probes that turn a sample about its mean. They keep the mean and the covariance's eigenvalues."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from assaybook.base.checks import real_number, whole_number
from assaybook.base.errors import InputError
from assaybook.base.seeds import generator
from assaybook.kernels.samples import as_rows
from assaybook.probes.geometry import centred, principal_axes, spread

_TILE = 128  # part of the definition of a seed's rotation: another tile draws another matrix


def skew_matrix(width: int, strength: float, *, seed: int = 0) -> np.ndarray:
    """The random skew-symmetric matrix S from which `rotate` builds its rotation.

    It has the law of s(G − Gᵀ)/(2√d), for a matrix G of standard normal entries. Taught in
    :doc:`/notebooks/kernels/sensitivity_grid`.

    Parameters
    ----------
    width
        The number of features, d.
    strength
        s, at least 0.
    seed
        Fixes the matrix.

    Returns
    -------
    numpy.ndarray
        S, in float32, of shape (d, d).
    """
    width = whole_number(width, "width")
    # An entry of G − Gᵀ has variance 2. Drawing it directly halves the draws, and tiles stay in cache.
    deviation = real_number(strength, "strength", low=0) / (2 * width) ** 0.5
    rng, skew = generator(seed, "rotate"), np.empty((width, width), np.float32)
    for i in range(0, width, _TILE):
        for j in range(i, width, _TILE):
            upper = skew[i : i + _TILE, j : j + _TILE]
            tile = deviation * rng.standard_normal(upper.shape, dtype=np.float32)
            if i == j:
                tile = np.triu(tile) - np.triu(tile).T
            upper[:] = tile
            skew[j : j + _TILE, i : i + _TILE] = -tile.T
    return skew


class Rotation:
    """One random Cayley rotation, factorised once, to apply to many samples.

    `Rotation(width, strength, seed=seed)(x)` equals `rotate(x, strength, seed=seed)`. Taught in
    :doc:`/notebooks/kernels/sensitivity_grid`.

    Parameters
    ----------
    width
        The number of features, d, at least 2.
    strength
        s, at least 0. A row moves by about √2·s times the sample's `spread`.
    seed
        Fixes the rotation.
    """

    def __init__(self, width: int, strength: float, *, seed: int = 0) -> None:
        self.width = whole_number(width, "width", at_least=2)
        self.strength = real_number(strength, "strength", low=0)
        self.seed = whole_number(seed, "seed", at_least=0)
        self._factors: dict[np.dtype, tuple[np.ndarray, np.ndarray]] = {}

    def __repr__(self) -> str:
        return f"Rotation({self.width}, {self.strength:g}, seed={self.seed})"

    def __call__(self, x: Any) -> np.ndarray:
        """Turn a sample about its own mean.

        Parameters
        ----------
        x
            The sample, of shape (n, d): one row per point.

        Returns
        -------
        numpy.ndarray
            The changed rows, of shape (n, d), in the precision of `x`.
        """
        rows = as_rows(x)
        if rows.shape[1] != self.width:
            raise InputError(f"x has {rows.shape[1]} features, and this rotation is for {self.width}")
        moved = self._displacement(centred(rows))
        moved += rows
        return moved

    @property
    def matrix(self) -> np.ndarray:
        """The rotation Q as a float64 matrix of shape (d, d), which turns a column v into Qv."""
        identity = np.eye(self.width)
        return identity + self._displacement(identity).T

    def _displacement(self, vectors: np.ndarray) -> np.ndarray:
        """Qv − v for each row v. As Q = 2(I − S)⁻¹ − I, one solve gives it, and Q is never formed."""
        from scipy.linalg import lu_factor, lu_solve

        if vectors.dtype not in self._factors:
            # Sᵀ = −S, so the transposed view is −S in the column order that LAPACK wants.
            system = (
                skew_matrix(self.width, self.strength, seed=self.seed).astype(vectors.dtype, copy=False).T
            )
            np.fill_diagonal(system, 1)
            self._factors[vectors.dtype] = lu_factor(system, overwrite_a=True, check_finite=False)
        solved = lu_solve(self._factors[vectors.dtype], vectors.T, check_finite=False).T
        solved -= vectors
        solved *= 2
        return solved


def rotate(x: Any, strength: float, *, seed: int = 0) -> np.ndarray:
    """Turn the rows about their mean μ, a little in every plane, to μ + Q(x − μ).

    Q = (I − S)⁻¹(I + S), with S from `skew_matrix`. The mean and the covariance's eigenvalues stay as they were.
    Taught in :doc:`/notebooks/kernels/sensitivity_grid`.

    Parameters
    ----------
    x
        The sample, of shape (n, d), with d at least 2.
    strength
        s, at least 0. A row moves by about √2·s times the sample's `spread`.
    seed
        Fixes the rotation.

    Returns
    -------
    numpy.ndarray
        The changed rows, of shape (n, d), in the precision of `x`.

    Examples
    --------
    >>> turned = rotate([[1.0, 0.0], [-1.0, 0.0]], 0.5)
    >>> np.linalg.norm(turned, axis=1).round(6).tolist()
    [1.0, 1.0]
    """
    rows = as_rows(x)
    if rows.shape[1] < 2:
        raise InputError("x has one feature, and a rotation needs two")
    return Rotation(rows.shape[1], strength, seed=seed)(rows)


def rotate_planes(x: Any, strength: float, *, planes: Sequence[tuple[int, int]] = ((0, 1),)) -> np.ndarray:
    """Turn the rows by one angle θ in a few planes, each spanned by two principal axes.

    θ is the angle at which `wasserstein` gives s times `spread(x)`. A plane whose axes have variances a and b adds
    2(a + b) − 2√((a + b)² − (a − b)² sin²θ) to the square of that distance. Taught in
    :doc:`/notebooks/kernels/structured_probes`.

    Parameters
    ----------
    x
        The sample, of shape (n, d): one row per point.
    strength
        s, at least 0. One that a quarter turn cannot reach is refused.
    planes
        Pairs of principal axes, counted from 0, with no axis twice.

    Returns
    -------
    numpy.ndarray
        The changed rows, of shape (n, d), in the precision of `x`.
    """
    from scipy.optimize import brentq

    rows = as_rows(x)
    strength = real_number(strength, "strength", low=0)
    pairs = np.asarray(planes, dtype=object)
    if pairs.shape[1:] != (2,) or not pairs.size or len(set(pairs.flat)) < pairs.size:
        raise InputError(f"planes must be pairs of axes with no axis twice, such as [(0, 1)], not {planes!r}")
    first, second = np.array(
        [[whole_number(axis, "an axis", at_least=0) for axis in pair] for pair in pairs]
    ).T
    variances, axes = principal_axes(rows, int(pairs.max()) + 1)
    shares = variances / spread(rows) ** 2
    total, gap = shares[first] + shares[second], shares[first] - shares[second]

    def reached(angle: float) -> float:
        """The strength of a turn by `angle`, from the formula above in a form where nothing cancels."""
        lost = (gap * np.sin(angle)) ** 2
        return float(np.sqrt(np.sum(2 * lost / (total + np.sqrt(total**2 - lost) + np.finfo(float).tiny))))

    if strength > (most := reached(np.pi / 2)):
        raise InputError(
            f"strength {strength:g} cannot be reached: a quarter turn in these planes gives {most:.3g}; "
            "choose axes whose variances differ more"
        )
    angle = brentq(lambda angle: reached(angle) - strength, 0, np.pi / 2)
    deviations, cosine, sine = centred(rows), float(np.cos(angle)), float(np.sin(angle))
    u, v = deviations @ axes[first].T, deviations @ axes[second].T
    along_first, along_second = (cosine - 1) * u - sine * v, sine * u + (cosine - 1) * v
    return rows + along_first @ axes[first] + along_second @ axes[second]
