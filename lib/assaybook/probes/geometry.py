"""What the probes measure on a sample before they change it. Covariances divide by the number of rows."""

from typing import Any

import numpy as np

from assaybook.base.checks import whole_number
from assaybook.base.errors import InputError
from assaybook.base.seeds import generator
from assaybook.kernels.samples import as_rows


def centred(rows: np.ndarray) -> np.ndarray:
    """A copy of `rows` with mean zero."""
    return rows - rows.mean(axis=0, dtype=np.float64).astype(rows.dtype)


def spread(x: Any) -> float:
    """The root-mean-square distance of a row from the mean, τ = √(tr Σ): the unit of a probe's strength.

    Taught in :doc:`/notebooks/kernels/sensitivity_grid`.

    Parameters
    ----------
    x
        The sample, of shape (n, d): one row per point.

    Returns
    -------
    float
        τ, in the units of `x`. The covariance Σ divides by n.

    Examples
    --------
    >>> spread([[0, 0], [6, 8]])
    5.0
    """
    deviations = centred(as_rows(x))
    return float(np.sqrt(np.einsum("ij,ij->", deviations, deviations, dtype=np.float64) / len(deviations)))


def principal_axes(x: Any, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The directions in which a sample varies most, and its variances along them.

    Taught in :doc:`/notebooks/kernels/structured_probes`.

    Parameters
    ----------
    x
        The sample, of shape (n, d): one row per point.
    count
        The number of axes, at most the lesser of n and d.

    Returns
    -------
    tuple of numpy.ndarray
        The variances in falling order, of shape (count,), and the unit directions, of shape (count, d). Each
        direction's largest coordinate is positive, so that it does not depend on the solver.
    """
    from scipy.sparse.linalg import svds

    deviations = centred(as_rows(x))
    available = min(deviations.shape)
    if whole_number(count, "count") > available:
        raise InputError(f"x of shape {deviations.shape} has {available} principal axes, not {count}")
    if not (size := float(np.abs(deviations).max())):
        raise InputError("x has no principal axes, because all its rows are equal")
    deviations /= size
    if 10 * count < available:
        start = generator(0, "principal axes").standard_normal(available).astype(deviations.dtype)
        _, lengths, axes = svds(deviations, k=count, v0=start)
    else:
        _, lengths, axes = np.linalg.svd(deviations, full_matrices=False)
    order = np.argsort(-lengths, kind="stable")[:count]
    axes = axes[order]
    largest = axes[np.arange(count), np.abs(axes).argmax(axis=1)]
    axes *= np.sign(largest)[:, None]
    return (size * lengths[order].astype(np.float64)) ** 2 / len(deviations), axes


def random_direction(width: int, seed: int, purpose: str) -> np.ndarray:
    """A unit vector, uniform on the sphere."""
    direction = generator(seed, purpose).standard_normal(width)
    return direction / np.linalg.norm(direction)


def random_basis(width: int, *, seed: int = 0) -> np.ndarray:
    """A uniformly random orthogonal matrix.

    `x @ basis` keeps Euclidean distances and dot products, but not ℓ1 distances or exact zeros. Taught in
    :doc:`/notebooks/kernels/kernel_families`.

    Parameters
    ----------
    width
        The number of features, d.
    seed
        Fixes the matrix.

    Returns
    -------
    numpy.ndarray
        The float32 matrix, of shape (d, d).
    """
    from scipy.linalg import qr

    width = whole_number(width, "width")
    draws = generator(seed, "basis").standard_normal((width, width), dtype=np.float32)
    basis, triangle = qr(draws.T, overwrite_a=True, check_finite=False)
    return basis * np.copysign(np.float32(1), np.diagonal(triangle))
