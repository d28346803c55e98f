"""The exact permutation test on the unbiased MMD². The notebook kernels/sensitivity_grid teaches it."""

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

    p = (1 + the number of relabellings whose MMD² reaches the observed one) / (1 + `permutations`).

    Parameters
    ----------
    x, y
        One row per sample. The numbers of rows may differ.
    kernel
        A name from `KERNELS`, or a kernel such as `Gaussian(scale=0.05)`.
    groups
        A label for each row, as one list or as a pair of lists. Whole groups are relabelled, and pairs of
        rows within a group are left out of the statistic. If one set's groups are larger, they are thinned.
    device
        "cpu" or a CUDA device. By default, wherever the inputs are.

    Examples
    --------
    >>> mmd_test(range(20), range(100, 120), permutations=99).p_value
    0.01

    References
    ----------
    Gretton et al. (2012), A kernel two-sample test, JMLR 13.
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
    """`mmd_test` for each of several named kernels, from one Gram matrix and one set of relabellings.

    Each test has level `alpha` by itself. To ask whether any kernel sees a difference, use `mmdagg`.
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
