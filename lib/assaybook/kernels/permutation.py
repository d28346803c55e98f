"""The exact permutation test on the unbiased MMD²."""

from typing import Any

from assaybook.kernels.backend import Backend
from assaybook.kernels.estimator import Statistics, mmd_statistics
from assaybook.kernels.families import GivenKernel, GivenKernels, Kernel, as_kernel, named_kernels
from assaybook.kernels.results import TestResult, as_level, p_value
from assaybook.kernels.samples import Samples, splits


def mmd_test(
    x: Any,
    y: Any,
    *,
    kernel: GivenKernel = "gaussian",
    permutations: int = 500,
    groups: Any = None,
    alpha: float = 0.05,
    seed: int = 0,
    device: Any = None,
) -> TestResult:
    """Test whether the rows of `x` and `y` come from one distribution.

    The rows are dealt to the two sets again at random, and p = (1 + the number of relabellings whose unbiased MMD²
    reaches the observed one) / (1 + `permutations`). The level holds at any sample size. Taught in
    :doc:`/notebooks/kernels/sensitivity_grid`.

    Parameters
    ----------
    x, y
        The two sets, of shapes (n, d) and (m, d): one row per sample. A flat list is one feature.
    kernel
        A name from `KERNELS`, an object such as `Gaussian(scale=0.05)`, or a function `k(a, b)` that maps two
        float64 matrices of rows to the symmetric kernel's matrix of values, of shape (len(a), len(b)).
    permutations
        The number of random relabellings. No p-value is below 1/(permutations + 1).
    groups
        For rows that are not independent, a label for each: one list for each set, or one for all rows. Whole
        groups are relabelled. If one set's groups are larger, they are thinned to match.
    alpha
        The level: the test rejects when its p-value is at most this.
    seed
        Fixes the relabellings.
    device
        "cpu", a CUDA device, or "auto" for a GPU if there is one. None is the GPU that holds an input, or else the
        CPU.

    Returns
    -------
    TestResult
        Its `statistic` is the unbiased MMD², without the pairs of rows within a group.

    References
    ----------
    Gretton et al. (2012), A kernel two-sample test, JMLR 13.

    Examples
    --------
    >>> mmd_test(range(20), range(100, 120), permutations=99).p_value
    0.01
    >>> mmd_test(range(20), range(100, 120), kernel=lambda a, b: a @ b.T).rejected
    True
    """
    samples, backend = Samples.checked(groups, x=x, y=y).evened(), Backend.chosen(device, x, y)
    return run_tests(samples, [as_kernel(kernel)], permutations, alpha, seed, backend)[0]


def mmd_tests(
    x: Any,
    y: Any,
    *,
    kernels: GivenKernels = ("cubic", "gaussian"),
    permutations: int = 500,
    groups: Any = None,
    alpha: float = 0.05,
    seed: int = 0,
    device: Any = None,
) -> dict[str, TestResult]:
    """Run `mmd_test` for several kernels, in one pass and on the same relabellings.

    Each test has level `alpha` by itself. To ask whether any kernel sees a difference, use `mmdagg`. Taught in
    :doc:`/notebooks/kernels/kernel_families`.

    Parameters
    ----------
    x, y
        The two sets, of shapes (n, d) and (m, d): one row per sample. A flat list is one feature.
    kernels
        A dictionary from your own names to kernels, each in any form that `mmd_test` takes; or a list of kernels,
        in which a function goes by its name.
    permutations
        The number of random relabellings. No p-value is below 1/(permutations + 1).
    groups
        For rows that are not independent, a label for each: one list for each set, or one for all rows. Whole
        groups are relabelled. If one set's groups are larger, they are thinned to match.
    alpha
        The level: the test rejects when its p-value is at most this.
    seed
        Fixes the relabellings.
    device
        "cpu", a CUDA device, or "auto" for a GPU if there is one. None is the GPU that holds an input, or else the
        CPU.

    Returns
    -------
    dict of TestResult
        Each kernel's test, under its name.

    Examples
    --------
    >>> tests = mmd_tests(range(20), range(100, 120), kernels={"KID": "cubic", "KAD": "gaussian"})
    >>> tests["KID"].rejected
    True
    """
    named = named_kernels(kernels)
    samples, backend = Samples.checked(groups, x=x, y=y).evened(), Backend.chosen(device, x, y)
    results = run_tests(samples, list(named.values()), permutations, alpha, seed, backend)
    return dict(zip(named, results, strict=True))


def run_tests(
    samples: Samples, kernels: list[Kernel], permutations: int, alpha: float, seed: int, backend: Backend
) -> list[TestResult]:
    alpha, first = as_level(alpha), splits(*samples.group_counts, permutations=permutations, seed=seed)
    results = mmd_statistics(samples, [kernel.fit for kernel in kernels], first, backend, _doubtful)
    draws = f"{permutations} permutations, seed {seed}"
    return [
        TestResult(
            "MMD test",
            float(result.values[0]),
            p_value(result.values, result.error),
            alpha,
            f"unbiased MMD², {result.kernel}{kernel.source}; {samples}; {draws}",
            result.values[1:],
            result.kernel.bandwidth,
        )
        for kernel, result in zip(kernels, results, strict=True)
    ]


def _doubtful(results: list[Statistics]) -> list[bool]:
    """The float32 results whose p-value rounding could have changed."""
    return [result.is_coarse() or result.has_near_tie() for result in results]
