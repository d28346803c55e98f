"""Is one generator closer to the reference than another?

Relabelling cannot answer this, because two generators can differ and still be equally far away. The
difference of the two MMD² is instead divided by its jackknife standard error. That is not exact, but the
level holds from about ten independent rows or groups a set.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from assaybook.base.errors import InputError
from assaybook.base.stats import Estimate
from assaybook.kernels.backend import Backend
from assaybook.kernels.estimator import check_finite, kernel_tiles
from assaybook.kernels.families import GivenKernel, Kernel, as_kernel
from assaybook.kernels.pool import Pool
from assaybook.kernels.results import as_level
from assaybook.kernels.samples import Samples

FEWEST_GROUPS = 10
# MMD²(reference, a) − MMD²(reference, b), as weights on the mean kernel values between the three sets.
CONTRAST = np.array([[0, -1, 1], [-1, 1, 0], [1, 0, -1]])


@dataclass(frozen=True, repr=False)
class Comparison:
    """The result of `closer_test`: which of two sets, a and b, is closer to a reference.

    Taught in :doc:`/notebooks/kernels/audit`.

    Attributes
    ----------
    distances
        The unbiased MMD² of a, and of b, from the reference.
    interval
        The first distance less the second, with its interval of coverage 1 − `alpha`.
    standard_error
        The jackknife standard error of that difference.
    p_value
        Two-sided, for the hypothesis that the distances are equal.
    alpha
        The test's level.
    method
        The kernel and the sample sizes, in words.
    """

    distances: tuple[float, float]
    interval: Estimate
    standard_error: float
    p_value: float
    alpha: float
    method: str

    @property
    def difference(self) -> float:
        """The MMD² of a less that of b. Below 0, a is the closer."""
        return self.interval.value

    @property
    def rejected(self) -> bool:
        """Whether the distances differ significantly: `p_value` is at most `alpha`."""
        return self.p_value <= self.alpha

    @property
    def closer(self) -> str | None:
        """Which of "a" and "b" is significantly closer, or None if neither is."""
        return ("a" if self.difference < 0 else "b") if self.rejected else None

    def __repr__(self) -> str:
        return (
            f"{self.closer or 'Neither'} is significantly closer at level {self.alpha:g}: "
            f"difference = {self.interval:.4g}, p = {self.p_value:.3g} ({self.method})"
        )


def closer_test(
    reference: Any,
    a: Any,
    b: Any,
    *,
    kernel: GivenKernel = "gaussian",
    groups: Any = None,
    alpha: float = 0.05,
    device: Any = None,
) -> Comparison:
    """Test whether two generated sets are equally far from a reference, in MMD.

    The difference of the two MMD² is divided by its jackknife standard error. That is not exact, and is cautious
    when both sets nearly match the reference. Taught in :doc:`/notebooks/kernels/audit`.

    Parameters
    ----------
    reference, a, b
        Three independent sets of one width, each with at least 10 rows or groups.
    kernel
        A name from `KERNELS`, an object such as `Gaussian(scale=0.05)`, or a function `k(a, b)` that maps two
        float64 matrices of rows to the symmetric kernel's matrix of values, of shape (len(a), len(b)).
    groups
        For rows that are not independent, a label for each: one list for each set, or one for all rows.
    alpha
        The level: the test rejects when its p-value is at most this.
    device
        "cpu", a CUDA device, or "auto" for a GPU if there is one. None is the GPU that holds an input, or else the
        CPU.

    Returns
    -------
    Comparison
        Both distances, their difference with its interval, and which set is `closer`.

    References
    ----------
    Bounliphone et al. (2016), A test of relative similarity for model selection in generative models, ICLR.

    Examples
    --------
    >>> reference, a, b = np.random.default_rng(0).normal(size=(3, 100, 4))
    >>> closer_test(reference, a + 0.1, b + 1).closer
    'a'
    """
    samples = Samples.checked(groups, reference=reference, a=a, b=b)
    return compare(samples, [as_kernel(kernel)], as_level(alpha), Backend.chosen(device, reference, a, b))[0]


def compare(
    samples: Samples, kernels: Sequence[Kernel], alpha: float, backend: Backend, *, distances: bool = True
) -> list[Comparison]:
    """`closer_test` for several kernels in one pass.

    The pairs within the reference cancel in the difference. Without `distances`, which are then NaN, that work
    is saved.
    """
    if min(samples.group_counts) < FEWEST_GROUPS:
        raise InputError(
            f"each set needs at least {FEWEST_GROUPS} independent rows or groups; these are {samples}"
        )
    member = backend.array(np.repeat(np.eye(3), samples.sizes, axis=0))
    with np.errstate(all="ignore"), Pool(samples, "float64", backend, depth=len(kernels)) as pool:
        fitted, sums = [kernel.fit(pool) for kernel in kernels], backend.zeros((len(kernels), pool.size, 3))
        for tile, values in kernel_tiles(pool, fitted, skip=0 if distances else samples.sizes[0]):
            sums[:, tile.rows] += values @ member[tile.columns]
            sums[:, tile.columns] += values.mT @ member[tile.rows]
    starts = np.cumsum(samples.group_sizes) - samples.group_sizes
    by_group = np.add.reduceat(backend.numpy(sums), starts, axis=1)
    found = [_comparison(samples, *own, alpha) for own in zip(fitted, by_group, strict=True)]
    return found if distances else [replace(one, distances=(np.nan, np.nan)) for one in found]


def _comparison(samples: Samples, kernel: Kernel, by_group: np.ndarray, alpha: float) -> Comparison:
    """`by_group[g, s]` is the kernel's sum between group g and the other groups of set s."""
    from scipy.special import stdtr, stdtrit

    sums = np.split(by_group, np.cumsum(samples.group_counts)[:-1])
    totals = np.array([part.sum(axis=0) for part in sums])
    pairs = np.outer(samples.sizes, samples.sizes) - np.diag([np.sum(sizes**2) for sizes in samples.groups])
    means = totals / pairs
    variances = np.array([_jackknife(samples, i, sums[i], totals[i], pairs[i]) for i in range(3)])
    check_finite(variances)
    if not variances.any():
        raise InputError("the kernel takes one value within and between the sets, so it cannot rank them")

    distances = [float(means[0, 0] + means[i, i] - 2 * means[0, i]) for i in (1, 2)]
    difference, error = distances[0] - distances[1], float(np.sqrt(variances.sum()))
    # Welch's degrees of freedom, with a set of uneven groups counted as fewer even ones.
    counts = np.array([sizes.sum() ** 2 / np.sum(sizes**2) for sizes in samples.groups])
    freedom = 1 / np.sum((variances / variances.sum()) ** 2 / (counts - 1))
    half = float(stdtrit(freedom, 1 - alpha / 2)) * error
    return Comparison(
        (distances[0], distances[1]),
        Estimate(difference, difference - half, difference + half),
        error,
        max(float(2 * stdtr(freedom, -abs(difference) / error)), np.finfo(float).tiny),
        alpha,
        f"unbiased MMD² of a less that of b, {kernel}; {samples}; jackknife, two-sided",
    )


def _jackknife(
    samples: Samples, index: int, sums: np.ndarray, totals: np.ndarray, pairs: np.ndarray
) -> float:
    """The variance that one set adds to the difference, from leaving out each of its groups in turn."""
    sizes = samples.groups[index][:, None]
    is_own = np.arange(3) == index
    # Within its own set a group stands on both sides of a pair; between sets, on one side of two blocks.
    sides, blocks = np.where(is_own, 2, 1), np.where(is_own, 1, 2)
    partners = np.array(samples.sizes) - np.where(is_own, sizes, 0)
    means_without = (totals - sides * sums) / (pairs - sides * sizes * partners)
    differences = means_without @ (blocks * CONTRAST[index])
    return float((len(sizes) - 1) * differences.var())
