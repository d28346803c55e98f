"""Kernel distances as they are reported: KID, KAD and CMMD. They use every row and involve no chance.

An unbiased estimate may be negative. Float64 inputs are scored in float64; others in float32, unless that
could cost more than a hundredth of the score's sampling noise.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from assaybook.base.errors import InputError
from assaybook.kernels.backend import Backend
from assaybook.kernels.estimator import Statistics, kernel_tiles, mmd_statistics
from assaybook.kernels.families import Cubic, Gaussian, GivenKernel, Kernel, as_kernel
from assaybook.kernels.pool import Pool
from assaybook.kernels.results import Score
from assaybook.kernels.samples import Samples, splits

NOISE_DRAWS = 7  # relabellings that tell a score how much rounding it can bear
CMMD_BANDWIDTH = 10.0


class ReferenceGaussian(Gaussian):
    """KAD's kernel: σ is the median distance within the first set. That uses the labels, so no test of it is exact."""

    @property
    def source(self) -> str:
        return " from the reference's median"

    def fit(self, pool: Pool) -> Any:
        return Gaussian(bandwidth=pool.median("squared", pool.samples.sizes[0]))


def mmd(x: Any, y: Any, *, kernel: GivenKernel = "gaussian", groups: Any = None, device: Any = None) -> Score:
    """The unbiased MMD²: the kernel's mean within `x`, plus that within `y`, less twice that between.

    No row is paired with itself, so the estimate is right on average and can be negative. Taught in
    :doc:`/notebooks/kernels/moment_expansions`.

    Parameters
    ----------
    x, y
        The two sets, of shapes (n, d) and (m, d): one row per sample. A flat list is one feature.
    kernel
        A name from `KERNELS`, an object such as `Gaussian(scale=0.05)`, or a function `k(a, b)` that maps two
        float64 matrices of rows to the symmetric kernel's matrix of values, of shape (len(a), len(b)).
    groups
        For rows that are not independent, a label for each: one list for each set, or one for all rows. Pairs of
        rows within a group are left out, which keeps the estimate unbiased.
    device
        "cpu", a CUDA device, or "auto" for a GPU if there is one. None is the GPU that holds an input, or else the
        CPU.

    Returns
    -------
    Score
        The unscaled MMD² of all rows.

    Examples
    --------
    >>> f"{mmd([0, 1], [2, 3], kernel=lambda a, b: a @ b.T):.2f}"
    '3.50'
    """
    samples = Samples.checked(groups, x=x, y=y)
    return _report("MMD²", samples, as_kernel(kernel), 1, Backend.chosen(device, x, y))


def kid(x: Any, y: Any, *, groups: Any = None, device: Any = None) -> Score:
    """The Kernel Inception Distance: `mmd` with the cubic kernel (1 + x·y/d)³.

    It uses every row. For the mean over subsets that most papers report, see `kid_subsets`. Taught in
    :doc:`/notebooks/kernels/moment_expansions`.

    Parameters
    ----------
    x, y
        The two sets, of shapes (n, d) and (m, d): one row per sample. A flat list is one feature.
    groups
        For rows that are not independent, a label for each: one list for each set, or one for all rows. Pairs of
        rows within a group are left out, which keeps the estimate unbiased.
    device
        "cpu", a CUDA device, or "auto" for a GPU if there is one. None is the GPU that holds an input, or else the
        CPU.

    Returns
    -------
    Score
        The unscaled KID. Papers often multiply it by 100 or 1,000.

    References
    ----------
    Bińkowski et al. (2018), Demystifying MMD GANs, ICLR.

    Examples
    --------
    >>> kid([0, 1], [2, 3]).value
    297.5
    """
    return _report("KID", Samples.checked(groups, x=x, y=y), Cubic(), 1, Backend.chosen(device, x, y))


def kad(
    reference: Any, generated: Any, *, bandwidth: float | None = None, groups: Any = None, device: Any = None
) -> Score:
    """The Kernel Audio Distance: 100 × `mmd` with a Gaussian kernel.

    Taught in :doc:`/notebooks/kernels/moment_expansions`.

    Parameters
    ----------
    reference, generated
        Embeddings of real and of generated samples, of shapes (n, d) and (m, d).
    bandwidth
        σ, in the embeddings' units. By default the median distance within `reference`, so that all generators meet
        the same kernel.
    groups
        For rows that are not independent, a label for each: one list for each set, or one for all rows. Pairs of
        rows within a group are left out, which keeps the estimate unbiased.
    device
        "cpu", a CUDA device, or "auto" for a GPU if there is one. None is the GPU that holds an input, or else the
        CPU.

    Returns
    -------
    Score
        The KAD, with the σ that was used as its `bandwidth`.

    References
    ----------
    Chung et al. (2025), KAD: no more FAD!, arXiv:2502.15602.

    Examples
    --------
    >>> round(kad([0, 1, 2], [10, 20, 30]).value, 2)
    44.95
    """
    samples = Samples.checked(groups, reference=reference, generated=generated)
    kernel = ReferenceGaussian() if bandwidth is None else Gaussian(bandwidth=bandwidth)
    return _report("KAD", samples, kernel, 100, Backend.chosen(device, reference, generated))


def cmmd(x: Any, y: Any, *, biased: bool = False, device: Any = None) -> Score:
    """CMMD's convention: 1000 × `mmd` with a Gaussian of σ = 10, on rows scaled to unit length.

    It is meant for CLIP embeddings. So wide a kernel compares little but the means. Taught in
    :doc:`/notebooks/kernels/moment_expansions`.

    Parameters
    ----------
    x, y
        The two sets, of shapes (n, d) and (m, d): one row per sample. A flat list is one feature.
    biased
        Whether to pair each row with itself too, as the released code does. That adds a term in 1/n.
    device
        "cpu", a CUDA device, or "auto" for a GPU if there is one. None is the GPU that holds an input, or else the
        CPU.

    Returns
    -------
    Score
        The CMMD of all rows.

    References
    ----------
    Jayasumana et al. (2024), Rethinking FID, CVPR.
    """
    given, backend = Samples.checked(x=x, y=y), Backend.chosen(device, x, y)
    samples = Samples.independent(*map(_unit_rows, given.sets, "xy", strict=True))
    kernel = Gaussian(bandwidth=CMMD_BANDWIDTH)
    score = _report("CMMD", samples, kernel, 1000, backend)
    score = replace(score, method=f"{score.method}, scaled to unit length")
    if not biased:
        return score
    bias = sum((1 - _mean_within(rows, kernel, backend)) / len(rows) for rows in samples.sets)
    return replace(score, value=score.value + 1000 * bias, method=score.method.replace("unbiased", "biased"))


def score(samples: Samples, kernel: Kernel, backend: Backend) -> Statistics:
    """One kernel's MMD², with a few relabellings whose spread says whether float32 was precise enough."""

    def doubtful(results: list[Statistics]) -> list[bool]:
        return [result.is_coarse() for result in results]

    single = np.result_type(*samples.sets) == np.float32
    first = splits(*samples.group_counts, permutations=NOISE_DRAWS)
    return mmd_statistics(samples, [kernel.fit], first, backend, doubtful if single else None)[0]


def _report(name: str, samples: Samples, kernel: Kernel, factor: int, backend: Backend) -> Score:
    result = score(samples, kernel, backend)
    method = f"unbiased MMD² × {factor}, {result.kernel}{kernel.source}; all {samples}"
    return Score(name, factor * float(result.values[0]), method, result.kernel.bandwidth)


def _unit_rows(rows: np.ndarray, name: str) -> np.ndarray:
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))
    if not lengths.all():
        raise InputError(
            f"row {lengths.argmin()} of {name} is all zeros, so CMMD cannot scale it to unit length"
        )
    return rows / lengths[:, None].astype(rows.dtype)


def _mean_within(rows: np.ndarray, kernel: Kernel, backend: Backend) -> float:
    pool = Pool(Samples.independent(rows), "float64", backend)
    total = sum(float(values.sum()) for _, values in kernel_tiles(pool, [kernel]))
    return kernel.offset(pool) + 2 * total / (len(rows) * (len(rows) - 1))
