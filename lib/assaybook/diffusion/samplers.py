"""The two discrete samplers. Each step of either is X ← keep·X + push·score + noise·Z.

The full sampler takes every step down to time 0. The early-stopped one leaves out the last, and ends at t_1.
Neither asks for a score at time 0.
"""

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from assaybook.base.checks import as_array, as_floats, whole_number
from assaybook.base.errors import InputError, unknown
from assaybook.diffusion.process import Grid, scales

Sampler = Literal["ddpm", "exponential"]
Score = Callable[[np.ndarray, np.ndarray, float], np.ndarray]
"""score(x, y, t): rows of x and of y in, one gradient a row out."""


class Step(NamedTuple):
    """One move from `time` down to `arrival`."""

    time: float
    arrival: float
    keep: float
    push: float
    noise: float


def checked_score(score: Score, x: np.ndarray, y: np.ndarray, t: float) -> np.ndarray:
    """`score(x, y, t)` as an array. It must be finite, and have the shape of x, or NumPy would broadcast it."""
    if (returned := score(x, y, t)) is None:
        raise InputError("the score must return an array, not None")
    gradient = as_floats(returned, "what the score returns")
    if gradient.shape != x.shape:
        raise InputError(f"the score must return the shape of x, {x.shape}, not {gradient.shape}")
    if not np.isfinite(gradient).all():
        raise InputError(f"the score is not finite at time {t:.3g}")
    return gradient


def reverse_steps(grid: Grid, sampler: Sampler = "ddpm", *, early: bool = False) -> list[Step]:
    """A sampler's steps, each of which is X ← keep·X + push·score + noise·Z, with Z standard normal.

    Taught in :doc:`/notebooks/diffusion/sampler`.

    Parameters
    ----------
    grid
        The times at which the score is used.
    sampler
        The rule for a step: "ddpm", or "exponential" for the exponential integrator.
    early
        Whether to leave out the last step, from `grid.stop` to 0.

    Returns
    -------
    list of named tuples
        The steps in the order that they are taken. Each has the `time` at which it starts and reads the score,
        its time of `arrival`, and the coefficients `keep`, `push` and `noise`.

    Examples
    --------
    >>> [(step.time, step.arrival) for step in reverse_steps(Grid([0.5, 2.0]))]
    [(2.0, 0.5), (0.5, 0.0)]
    """
    if sampler not in ("ddpm", "exponential"):
        raise unknown("sampler", sampler, ["ddpm", "exponential"])
    times, steps = [0.0, *grid.times.tolist()], []
    for k in range(len(grid), int(early), -1):
        h = times[k] - times[k - 1]
        if sampler == "ddpm":
            push, variance = 2 * math.sinh(h), -math.expm1(-2 * h)
        else:
            push, variance = 2 * math.expm1(h), math.expm1(2 * h)
        steps.append(Step(times[k], times[k - 1], math.exp(h), push, math.sqrt(variance)))
    return steps


def sample(
    score: Score,
    grid: Grid,
    y: Any,
    *,
    d_x: int = 1,
    sampler: Sampler = "ddpm",
    early: bool = False,
    seed: int = 0,
) -> np.ndarray:
    """Draw from a diffusion model, by moving particles from N(0, I) down the grid.

    Taught in :doc:`/notebooks/diffusion/sampler`.

    Parameters
    ----------
    score
        A function `score(x, y, t)` that returns an array shaped like its x, (rows, d_x).
    grid
        The times at which the score is used.
    y
        Each particle's condition, shaped (rows, d_y).
    d_x
        The dimension of a particle.
    sampler
        The rule for a step: "ddpm" or "exponential".
    early
        Whether to end at `grid.stop`, and not at time 0.
    seed
        Draws the starting points and each step's noise.

    Returns
    -------
    numpy.ndarray
        One draw for each row of `y`, shaped (rows, d_x).

    Examples
    --------
    >>> x = sample(lambda x, y, t: -x, Grid.uniform(10), np.zeros((10_000, 1)))
    >>> round(float(x.std()), 1)
    1.0
    """
    y = as_array(y, "y", ndim=2)
    rng = np.random.default_rng(whole_number(seed, "seed", at_least=0))
    x = rng.standard_normal((len(y), whole_number(d_x, "d_x")), dtype=y.dtype)
    for step in reverse_steps(grid, sampler, early=early):
        gradient = checked_score(score, x, y, step.time)
        x = step.keep * x + step.push * gradient + step.noise * rng.standard_normal(x.shape, dtype=y.dtype)
    return x


def gaussian_output(
    mean: Any, variance: Any, grid: Grid, *, sampler: Sampler = "ddpm", early: bool = False
) -> tuple[Any, Any]:
    """The sampler's output for a normal target, in closed form. The true score is linear, so it is normal too.

    Taught in :doc:`/notebooks/diffusion/sampler`.

    Parameters
    ----------
    mean, variance
        Those of the target: numbers, or NumPy arrays for several targets at once.
    grid
        The times at which the score is used.
    sampler
        The rule for a step: "ddpm" or "exponential".
    early
        Whether to end at `grid.stop`, and not at time 0.

    Returns
    -------
    tuple
        The output's mean and variance. They differ from the target's by the sampler's numerical error.

    Examples
    --------
    >>> [round(float(value), 2) for value in gaussian_output(1.0, 0.25, Grid.uniform(1000))]
    [1.0, 0.25]
    """
    centre, spread = 0.0, 1.0
    for step in reverse_steps(grid, sampler, early=early):
        a, sigma = scales(step.time)
        pull = step.push / (a * a * variance + sigma * sigma)
        centre = (step.keep - pull) * centre + pull * a * mean
        spread = (step.keep - pull) ** 2 * spread + step.noise**2
    return centre, spread
