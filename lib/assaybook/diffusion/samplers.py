"""The two discrete samplers. Each step of either is X ← keep·X + push·score + noise·Z.

The full sampler takes every step down to time 0. The early-stopped one leaves out the last, and ends at t_1.
Neither asks for a score at time 0.
"""

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from assaybook.base.checks import as_array, whole_number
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
    """`score(x, y, t)`, refused if NumPy would broadcast it against x."""
    gradient = score(x, y, t)
    if gradient.shape != x.shape:
        raise InputError(f"the score must return the shape of x, {x.shape}, not {gradient.shape}")
    return gradient


def reverse_steps(grid: Grid, sampler: Sampler = "ddpm", *, early: bool = False) -> list[Step]:
    """The sampler's steps in the order it takes them."""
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
    """One particle for each row of `y`, moved from N(0, I) down the grid. The shape is (rows, d_x).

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
    """Mean and variance of the sampler's output for a normal target, whose exact score is linear."""
    centre, spread = 0.0, 1.0
    for step in reverse_steps(grid, sampler, early=early):
        a, sigma = scales(step.time)
        pull = step.push / (a * a * variance + sigma * sigma)
        centre = (step.keep - pull) * centre + pull * a * mean
        spread = (step.keep - pull) ** 2 * spread + step.noise**2
    return centre, spread
