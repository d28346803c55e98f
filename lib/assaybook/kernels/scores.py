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

    No row is paired with itself or, given `groups`, with a row of its own group.
    """
    samples = Samples.checked(groups, x=x, y=y)
    return _report("MMD²", samples, as_kernel(kernel), 1, Backend.chosen(device, x, y))


def kid(x: Any, y: Any, *, groups: Any = None, device: Any = None) -> Score:
    """The Kernel Inception Distance: `mmd` with the cubic kernel, unscaled. See also `kid_subsets`.

    >>> kid([0, 1], [2, 3]).value
    297.5

    References
    ----------
    Bińkowski et al. (2018), Demystifying MMD GANs, ICLR.
    """
    return _report("KID", Samples.checked(groups, x=x, y=y), Cubic(), 1, Backend.chosen(device, x, y))


def kad(
    reference: Any, generated: Any, *, bandwidth: float | None = None, groups: Any = None, device: Any = None
) -> Score:
    """The Kernel Audio Distance: 100 × `mmd` with a Gaussian kernel.

    σ is by default the median distance within `reference`, so that all generators meet the same kernel.

    >>> round(kad([0, 1, 2], [10, 20, 30]).value, 2)
    44.95

    References
    ----------
    Chung et al. (2025), KAD: no more FAD!, arXiv:2502.15602.
    """
    samples = Samples.checked(groups, reference=reference, generated=generated)
    kernel = ReferenceGaussian() if bandwidth is None else Gaussian(bandwidth=bandwidth)
    return _report("KAD", samples, kernel, 100, Backend.chosen(device, reference, generated))


def cmmd(x: Any, y: Any, *, biased: bool = False, device: Any = None) -> Score:
    """CMMD's convention: 1000 × `mmd` with a Gaussian of σ = 10, on CLIP embeddings scaled to unit length.

    `biased=True` also pairs each row with itself, as the released code does. That adds a term in 1/n.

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
