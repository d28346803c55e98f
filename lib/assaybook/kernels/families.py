"""The kernels. r is the Euclidean distance between two rows, r₁ the ℓ1 distance and d the width.

A distance kernel has a bandwidth σ. Unless it is given, σ² = `scale` × the median squared distance between
the pooled rows.

The estimator asks four things of a kernel: `fit`, `offset`, `fill` and `sensitivity`. They are not for users, whose
own kernels are plain functions.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from assaybook.base.checks import real_number
from assaybook.base.errors import InputError, unknown
from assaybook.base.own import own_name
from assaybook.kernels.own import FunctionKernel
from assaybook.kernels.pool import Metric, Pool, Tile

# Exponents stop here, by the bytes in a number, because subnormal numbers slow a matrix product many times over.
LOWEST_EXPONENT = {4: -60.0, 8: -650.0}


@dataclass(frozen=True)
class Cubic:
    """KID's kernel, (1 + x·y/d)³ for rows of width d.

    It compares the first three moments about the origin and nothing else, and has no bandwidth. Taught in
    :doc:`/notebooks/kernels/moment_expansions`.
    """

    bandwidth: ClassVar[None] = None
    source: ClassVar[str] = ""

    def fit(self, pool: Pool) -> Self:
        """Settle whatever depends on the data, which here is nothing.

        :meta private:

        Parameters
        ----------
        pool
            The pooled rows.

        Returns
        -------
        Cubic
            This kernel.
        """
        return self

    def offset(self, pool: Pool) -> float:
        """The constant to subtract from what `fill` writes.

        :meta private:

        Parameters
        ----------
        pool
            The pooled rows.

        Returns
        -------
        float
            0, since `fill` has subtracted one.
        """
        return 0.0

    def fill(self, tile: Tile, out: Any) -> None:
        """Write the kernel less its value at the pool's centre, (base + step)³ − base³, so that nothing cancels.

        :meta private:

        Parameters
        ----------
        tile, out
            The pairs of rows, and the array of that shape to write to.
        """
        pool, centre = tile.pool, tile.pool.centre.astype(np.float64)
        base = 1 + float(centre @ centre) / pool.width
        step = tile.products + pool.along_centre[tile.rows, None]
        step += pool.along_centre[tile.columns]
        step *= 1 / pool.width
        pool.xp.add(step, 3 * base, out=out)
        out *= step
        out += 3 * base * base
        out *= step

    def sensitivity(self, pool: Pool, norm: float) -> float:
        """How many times the kernel magnifies relative rounding.

        :meta private:

        Parameters
        ----------
        pool, norm
            The pooled rows, and the squared length of a centred row.

        Returns
        -------
        float
            The factor, at least 1.
        """
        return 4 + math.sqrt(pool.width)

    def __str__(self) -> str:
        return "cubic kernel (1 + x·y/d)³"


@dataclass(frozen=True, kw_only=True)
class DistanceKernel:
    """What the kernels of a distance share. Each supplies its `profile`."""

    scale: float = 1.0
    bandwidth: float | None = None

    metric: ClassVar[Metric] = "squared"
    formula: ClassVar[str]

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if name == "bandwidth" and value is None:
                continue
            object.__setattr__(self, name, real_number(value, name, low=0, inclusive=False))
        if self.bandwidth is not None and self.scale != 1:
            raise InputError("give either scale or bandwidth, not both")

    def profile(self, xp: Any, distance: Any, sigma: float, out: Any) -> None:
        """Write the kernel's values at some distances.

        :meta private:

        Parameters
        ----------
        xp
            The array library, NumPy or torch.
        distance, sigma
            An array of distances in the kernel's `metric`, and the bandwidth.
        out
            The array of that shape to write to.
        """
        raise NotImplementedError

    @property
    def sigma(self) -> float:
        assert self.bandwidth is not None, "fit the kernel first"
        return self.bandwidth

    @property
    def source(self) -> str:
        """Where the bandwidth comes from, for a report."""
        if self.bandwidth is not None:
            return ""
        if self.scale == 1:
            return " from the pooled median"
        return f" from the pooled median at scale {self.scale:g}"

    def fit(self, pool: Pool) -> Self:
        """This kernel with its bandwidth filled in."""
        if self.bandwidth is not None:
            return self
        return replace(self, scale=1.0, bandwidth=math.sqrt(self.scale) * pool.median(self.metric))

    def offset(self, pool: Pool) -> float:
        """A typical value. MMD ignores a constant, and sums keep more digits without it."""
        squared, value = 2 * pool.typical_norm, np.empty(1)
        distance = squared if self.metric == "squared" else math.sqrt(squared * pool.width / 2)
        self.profile(np, np.array([distance]), self.sigma, value)
        return float(value.astype(np.float32)[0])

    def fill(self, tile: Tile, out: Any) -> None:
        self.profile(tile.pool.xp, getattr(tile, self.metric), self.sigma, out)

    def sensitivity(self, pool: Pool, norm: float) -> float:
        """How many times the kernel magnifies relative rounding.

        :meta private:

        Parameters
        ----------
        pool, norm
            The pooled rows, and the squared length of a centred row.

        Returns
        -------
        float
            The factor, at least 1.
        """
        return 1 + norm / self.sigma / self.sigma

    def __str__(self) -> str:
        sigma = f"σ = {self.bandwidth:.4g}" if self.bandwidth else f"σ² = {self.scale:g} × median"
        return f"{self.formula.format(**vars(self))}, {sigma}"


def _decay(xp: Any, distance: Any, length: float, out: Any) -> None:
    """exp(−distance / length)."""
    xp.multiply(distance, -1 / max(length, 1e-300), out=out)
    xp.clip(out, LOWEST_EXPONENT[out.itemsize], None, out=out)
    xp.exp(out, out=out)


@dataclass(frozen=True, kw_only=True)
class Gaussian(DistanceKernel):
    """KAD's kernel, exp(−r²/2σ²) at Euclidean distance r.

    At the median bandwidth it sees mostly the mean; a narrower one sees finer detail. Taught in
    :doc:`/notebooks/kernels/bandwidth_sweep`.

    Parameters
    ----------
    scale
        Without a `bandwidth`, σ² is this many times the median squared distance between the pooled rows.
    bandwidth
        σ itself, in the embeddings' units. Give this or `scale`, not both.

    Examples
    --------
    >>> print(Gaussian(scale=0.05))
    Gaussian kernel exp(−r²/2σ²), σ² = 0.05 × median
    """

    formula = "Gaussian kernel exp(−r²/2σ²)"

    def profile(self, xp: Any, distance: Any, sigma: float, out: Any) -> None:
        _decay(xp, distance, 2 * sigma * sigma, out)


@dataclass(frozen=True, kw_only=True)
class L1Exponential(DistanceKernel):
    """The Laplace kernel, exp(−r₁/σ) at ℓ1 distance r₁.

    Alone among the built-in kernels, it depends on the coordinate axes. Taught in
    :doc:`/notebooks/kernels/kernel_families`.

    Parameters
    ----------
    scale
        Without a `bandwidth`, σ is √scale times the median ℓ1 distance between the pooled rows.
    bandwidth
        σ itself, in the embeddings' units. Give this or `scale`, not both.
    """

    metric = "manhattan"
    formula = "ℓ1 exponential kernel exp(−r₁/σ)"

    def profile(self, xp: Any, distance: Any, sigma: float, out: Any) -> None:
        _decay(xp, distance, sigma, out)

    def sensitivity(self, pool: Pool, norm: float) -> float:
        # Long sums of positive terms lose more than inner products do.
        return 1 + math.sqrt(norm * pool.width) / self.sigma * (1 + math.sqrt(pool.width) / 16)


@dataclass(frozen=True, kw_only=True)
class L2Exponential(DistanceKernel):
    """The kernel exp(−r/σ) at Euclidean distance r.

    Taught in :doc:`/notebooks/kernels/kernel_families`.

    Parameters
    ----------
    scale
        Without a `bandwidth`, σ² is this many times the median squared distance between the pooled rows.
    bandwidth
        σ itself, in the embeddings' units. Give this or `scale`, not both.
    """

    formula = "ℓ2 exponential kernel exp(−r/σ)"

    def profile(self, xp: Any, distance: Any, sigma: float, out: Any) -> None:
        _decay(xp, xp.sqrt(distance), sigma, out)

    def sensitivity(self, pool: Pool, norm: float) -> float:
        # The root magnifies the error of the closest pair. In float64 such pairs have been measured again.
        closest = max(pool.closest, 1e-7 * norm) if pool.dtype == "float32" else norm
        return 1 + norm / math.sqrt(closest or 1) / self.sigma


@dataclass(frozen=True, kw_only=True)
class Matern(DistanceKernel):
    """The Matérn kernel, whose smoothness lies between `L2Exponential` and `Gaussian`.

    At Euclidean distance r, let t = √(2ν)·r/σ. The kernel is (1 + t)·exp(−t) for ν = 1.5, and (1 + t +
    t²/3)·exp(−t) for ν = 2.5. Taught in :doc:`/notebooks/kernels/kernel_families`.

    Parameters
    ----------
    scale
        Without a `bandwidth`, σ² is this many times the median squared distance between the pooled rows.
    bandwidth
        σ itself, in the embeddings' units. Give this or `scale`, not both.
    nu
        The smoothness ν, 1.5 or 2.5.
    """

    nu: float = 1.5
    formula = "Matérn kernel, ν = {nu:g}"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.nu not in (1.5, 2.5):
            raise InputError(f"nu must be 1.5 or 2.5, not {self.nu:g}; 0.5 is the kernel 'l2_exponential'")

    def profile(self, xp: Any, distance: Any, sigma: float, out: Any) -> None:
        t = xp.clip(
            xp.sqrt(distance) * (math.sqrt(2 * self.nu) / sigma), None, -LOWEST_EXPONENT[out.itemsize]
        )
        _decay(xp, t, 1, out)
        out *= 1 + t if self.nu == 1.5 else 1 + t + t * t / 3


@dataclass(frozen=True, kw_only=True)
class RationalQuadratic(DistanceKernel):
    """The kernel (1 + r²/2ασ²)^(−α) at Euclidean distance r: a mixture of Gaussians of many widths.

    Taught in :doc:`/notebooks/kernels/kernel_families`.

    Parameters
    ----------
    scale
        Without a `bandwidth`, σ² is this many times the median squared distance between the pooled rows.
    bandwidth
        σ itself, in the embeddings' units. Give this or `scale`, not both.
    shape
        α, above 0. The smaller it is, the heavier the tail; a large one gives the Gaussian kernel.
    """

    shape: float = 1.0
    formula = "rational quadratic kernel, shape {shape:g}"

    def profile(self, xp: Any, distance: Any, sigma: float, out: Any) -> None:
        _decay(xp, xp.log1p(distance * (0.5 / self.shape / sigma / sigma)), 1 / self.shape, out)


#: The type of a kernel object, such as `Cubic()` or `Gaussian(scale=0.05)`. Wherever one is taken, so is a name
#: from `KERNELS`, or a function `k(a, b)` that maps two matrices of rows to the matrix of its values.
Kernel = Cubic | DistanceKernel | FunctionKernel
GivenKernel = str | Kernel | Callable[[np.ndarray, np.ndarray], Any]
GivenKernels = Mapping[str, GivenKernel] | Iterable[GivenKernel] | GivenKernel

#: The kernels that have a name, each with its default settings.
KERNELS: dict[str, Kernel] = {
    "cubic": Cubic(),
    "gaussian": Gaussian(),
    "l1_exponential": L1Exponential(),
    "l2_exponential": L2Exponential(),
    "matern": Matern(),
    "rational_quadratic": RationalQuadratic(),
}


def as_kernel(kernel: GivenKernel) -> Kernel:
    """The kernel that a user means by a name, an object or a function."""
    if isinstance(kernel, Kernel):
        return kernel
    if isinstance(kernel, type):
        raise InputError(f"kernel is the class {kernel.__name__}; pass an object, {kernel.__name__}()")
    if callable(kernel):
        return FunctionKernel(kernel)
    if isinstance(kernel, str) and kernel in KERNELS:
        return KERNELS[kernel]
    raise unknown("kernel", kernel, KERNELS)


def named_kernels(kernels: GivenKernels) -> dict[str, Kernel]:
    """One or more kernels by name. Outside a mapping, a function has its own name, and anything else its text."""
    if isinstance(kernels, Mapping):
        named = {name: as_kernel(kernel) for name, kernel in kernels.items()}
    else:
        named = {}
        for given in as_list(kernels):
            name, kernel = own_name(given) if callable(given) else str(given), as_kernel(given)
            if named.setdefault(name, kernel) != kernel:
                raise InputError(f"two kernels are called {name!r}; name them in a dictionary")
    if not named:
        raise InputError("kernels is empty")
    return named


def as_list(kernels: Any) -> list[GivenKernel]:
    """Several kernels as they are, or one as a list of one."""
    if isinstance(kernels, str) or not isinstance(kernels, Iterable):
        return [kernels]
    return list(kernels)
