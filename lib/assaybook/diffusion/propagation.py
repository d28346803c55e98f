"""The sampler's output density, computed instead of simulated, and its distance from a target.

A step sends the mass at x to a Gaussian about keep·x + push·score(x). Summing those Gaussians over a lattice
gives the next density. Each step has its own lattice, as fine as its noise demands.
"""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from assaybook.base.checks import as_array, real_number
from assaybook.base.errors import InputError
from assaybook.diffusion import lattice
from assaybook.diffusion.process import Grid, scales
from assaybook.diffusion.samplers import Sampler, checked_score, gaussian_output, reverse_steps
from assaybook.diffusion.targets import Target

MAX_POINTS = 40_000_000
_LIMIT = {1: 6.5, 2: 5.6}
_COARSEST = 0.25
_LEAK = 1e-4


@dataclass(frozen=True, eq=False)
class Density:
    """A sampler's density p(x | y) at one time, on a lattice, for several conditions.

    Taught in :doc:`/notebooks/diffusion/sampler`.

    Attributes
    ----------
    time
        The time that the sampler has reached. 0 is the data.
    x
        The evenly spaced points along each axis of the data, shaped (points,).
    y
        The conditions, shaped (conditions, d_y).
    values
        The density, shaped (conditions, points), or (conditions, points, points) in two dimensions.
    """

    time: float
    x: np.ndarray
    y: np.ndarray
    values: np.ndarray

    def integrate(self, values: np.ndarray) -> np.ndarray:
        """Integrate over x.

        Parameters
        ----------
        values
            A function on the lattice, shaped like the attribute `values`.

        Returns
        -------
        numpy.ndarray
            Its integral for each condition, shaped (conditions,).
        """
        return values.sum(tuple(range(1, values.ndim))) * (self.x[1] - self.x[0]) ** (values.ndim - 1)

    @property
    def mass(self) -> np.ndarray:
        """The density's integral for each condition, which should be 1."""
        return self.integrate(self.values)

    def __repr__(self) -> str:
        return f"Density(time {self.time:.2g}, {len(self.y)} condition(s), lattice {self.values.shape[1:]})"


@dataclass(frozen=True)
class Divergence:
    """Two measures of how far a sampler's output is from its target, each averaged over the conditions.

    Taught in :doc:`/notebooks/diffusion/sampler`.

    Attributes
    ----------
    kl
        The Kullback–Leibler divergence KL(target ‖ output), in nats.
    tv
        The total variation, from 0 to 1.
    """

    kl: float
    tv: float


def divergence(target: Any, output: Density) -> Divergence:
    """How far a sampler's output is from the original, noise-free target, by quadrature.

    Taught in :doc:`/notebooks/diffusion/sampler`.

    Parameters
    ----------
    target
        A `Target`, or anything else with its method `density(x, y)`.
    output
        The sampler's density, from `propagate` or `flow`.

    Returns
    -------
    Divergence
        KL and total variation, averaged over the conditions of `output`.
    """
    p, q = target.density(output.x, output.y), output.values
    if p.ndim != q.ndim:
        raise InputError(f"the target has d_x = {p.ndim - 1} and the output d_x = {q.ndim - 1}")
    # The terms q - p integrate to 0. They make each point's share positive, and cancel quadrature error.
    kl = output.integrate(p * np.log(np.maximum(p, 1e-300) / np.maximum(q, 1e-300)) - p + q)
    return Divergence(float(kl.mean()), float(output.integrate(np.abs(p - q)).mean() / 2))


def flow(
    score: Any,
    grid: Grid,
    y: Any,
    *,
    d_x: int = 1,
    sampler: Sampler = "ddpm",
    early: bool = False,
    spacing: float = 0.02,
) -> Iterator[Density]:
    """Follow a sampler's whole density from step to step, with no sampling noise.

    The data must have about unit scale. It is an error if over 0.0001 of the mass leaves the lattice, or if the
    lattice needs over 40 million points. Taught in :doc:`/notebooks/diffusion/sampler`.

    Parameters
    ----------
    score
        A function `score(x, y, t)` that returns an array shaped like its x, (rows, d_x). Each step calls it once,
        with a row for every lattice point and condition. If it has a method `on_lattice(x, y, t)`, which takes the
        points along one axis and returns the shape (conditions, d_x, points[, points]), that is used.
    grid
        The times at which the score is used.
    y
        The conditions, shaped (conditions, d_y). With no condition, pass `[[]]`.
    d_x
        The dimension of the data, 1 or 2.
    sampler
        The rule for a step: "ddpm" or "exponential".
    early
        Whether to end at `grid.stop`, and not at time 0.
    spacing
        The coarsest lattice allowed at the stopping time and at time 0, where the target's detail counts.

    Yields
    ------
    Density
        The standard normal at the horizon, and then the density after each step.
    """
    if d_x not in _LIMIT:
        raise InputError(f"densities can be propagated for d_x = 1 or 2, not {d_x!r}")
    y = as_array(y, "y", ndim=2).astype(np.float64)
    if not len(y):
        raise InputError("y needs a row for each condition; with no condition, pass [[]]")
    spacing = real_number(spacing, "spacing", low=0, inclusive=False)
    steps = reverse_steps(grid, sampler, early=early)
    noises = [math.inf, *(step.noise for step in steps), math.inf]
    times = [grid.horizon, *(step.arrival for step in steps)]
    spacings = [
        min(min(noises[k : k + 2]) / lattice.DENSITY, spacing if t <= grid.stop else _COARSEST)
        for k, t in enumerate(times)
    ]
    # Long steps of the exponential integrator inflate even a standard normal, so the lattice must be wider.
    _, inflation = gaussian_output(0, 1, Grid(grid.steps.max() * np.arange(1, 9)), sampler=sampler)
    limit = _LIMIT[d_x] * math.sqrt(min(inflation, 100))
    if (points := len(y) * (2 * limit / min(spacings)) ** d_x) > MAX_POINTS:
        raise InputError(
            f"the shortest step needs {points:.2g} lattice points and the limit is {MAX_POINTS:.0e}; "
            "use a later stopping time or fewer conditions"
        )

    x = lattice.lattice(limit, spacings[0])
    start = lattice.normal_density(x)
    start = start if d_x == 1 else np.outer(start, start)
    density = Density(grid.horizon, x, y, np.broadcast_to(start, (len(y), *start.shape)))
    yield density
    for step, fineness in zip(steps, spacings[1:], strict=True):
        centres = step.push * _on_lattice(score, x, y, step.time, d_x)
        for axis, coordinate in enumerate(np.meshgrid(*[x] * d_x, indexing="ij", sparse=True)):
            centres[:, axis] += step.keep * coordinate
        if not np.isfinite(centres.sum()):
            raise InputError(f"the score is not finite at time {step.time:.3g}")
        mass = density.values * (x[1] - x[0]) ** d_x
        x = lattice.lattice(limit, fineness)
        density = Density(step.arrival, x, y, lattice.spread(mass, centres, step.noise, x))
        if (leak := np.abs(density.mass - 1).max()) > _LEAK:
            raise InputError(
                f"{leak:.2g} of the mass has left [-{limit:.1f}, {limit:.1f}] by time {step.arrival:.3g}; "
                "check that the score points inwards there, standardise the target, or take shorter steps"
            )
        yield density


def propagate(score: Any, grid: Grid, y: Any, **options: Any) -> Density:
    """A sampler's output density, computed and not simulated: the last density of `flow`.

    Taught in :doc:`/notebooks/diffusion/sampler`.

    Parameters
    ----------
    score
        A function `score(x, y, t)` that returns an array shaped like its x, (rows, d_x).
    grid
        The times at which the score is used.
    y
        The conditions, shaped (conditions, d_y). With no condition, pass `[[]]`.
    **options
        `d_x`, `sampler`, `early` and `spacing`, as in `flow`.

    Returns
    -------
    Density
        The output for each condition, which `divergence` compares with a target.

    Examples
    --------
    >>> output = propagate(lambda x, y, t: -x, Grid.uniform(10), [[0.5]])
    >>> output.integrate(output.values * output.x**2).round(4).tolist()
    [1.0]
    """
    return deque(flow(score, grid, y, **options), maxlen=1)[0]


def excess_loss(score: Any, target: Target, grid: Grid, y: Any) -> np.ndarray:
    """How far a score's grid-aligned loss lies above the true score's, time by time, by quadrature.

    Taught in :doc:`/notebooks/diffusion/grid_alignment`.

    Parameters
    ----------
    score
        A function `score(x, y, t)` that returns an array shaped like its x, (rows, d_x).
    target
        What gives the true score, and the noised data over which the error is averaged.
    grid
        The times of the loss.
    y
        The conditions to average over, shaped (conditions, d_y).

    Returns
    -------
    numpy.ndarray
        At each time, the step's length times the score's mean squared error, shaped like `grid.times`. Their sum
        is the excess loss, in nats.
    """
    y, truth, terms = as_array(y, "y", ndim=2), target.score(), []
    for t, h in zip(grid.times, grid.steps, strict=True):
        x = lattice.lattice(5.5, min(0.1, scales(t)[1] / 2))
        weights, exact = truth.density_and_score(x, y, t)
        squares = ((_on_lattice(score, x, y, t, target.d_x) - exact) ** 2).sum(1)
        noised = Density(t, x, y, weights)
        terms.append(h * (noised.integrate(weights * squares) / noised.mass).mean())
    return np.array(terms)


def _on_lattice(score: Any, x: np.ndarray, y: np.ndarray, t: float, d_x: int) -> np.ndarray:
    """Any score at every point of the lattice, for each condition."""
    shape = (len(y), d_x, *(len(x),) * d_x)
    if hasattr(score, "on_lattice"):
        values = score.on_lattice(x, y, t)
        if values.shape != shape:
            raise InputError(f"the score is for d_x = {values.shape[1]}, but d_x = {d_x} was given")
        return values
    points = np.stack(np.meshgrid(*[x] * d_x, indexing="ij"), -1).reshape(-1, d_x)
    values = checked_score(score, np.tile(points, (len(y), 1)), np.repeat(y, len(points), axis=0), t)
    return np.ascontiguousarray(values.reshape(len(y), -1, d_x).swapaxes(1, 2), np.float64).reshape(shape)
