"""The denoising score loss, summed over a grid or integrated over time.

    aligned:     Σ_k h_k E|s(a x + σZ, y, t_k) + Z/σ|²
    continuous:  ∫ from δ to T of E|s(a x + σZ, y, t) + Z/σ|² dt

The notebook `diffusion/grid_alignment` compares them.
"""

import math
from typing import Any

import numpy as np

from assaybook.base.checks import as_array, whole_number
from assaybook.base.errors import InputError
from assaybook.diffusion.process import Grid, scales
from assaybook.diffusion.samplers import Score, checked_score


def draw_times(
    grid: Grid, count: int, rng: np.random.Generator, *, aligned: bool
) -> tuple[np.ndarray, float]:
    """Times t and a constant c for which c · mean|σ s + Z|² estimates the loss without bias.

    Drawing times in proportion to 1/σ² gives every draw the same weight.
    """
    if aligned:
        weights = grid.steps / scales(grid.times)[1] ** 2
        return rng.choice(grid.times, count, p=weights / weights.sum()), float(weights.sum())
    low, high = (math.log(math.expm1(2 * t)) for t in (grid.stop, grid.horizon))
    return np.log1p(np.exp(rng.uniform(low, high, count))) / 2, (high - low) / 2


def score_loss(
    score: Score, x: Any, y: Any, grid: Grid, *, aligned: bool = True, draws: int = 256, seed: int = 0
) -> float:
    """A Monte Carlo estimate of the denoising loss, the mean of :math:`|s(a x + σ Z, y, t) + Z/σ|^2`.

    Taught in :doc:`/notebooks/diffusion/grid_alignment`.

    Parameters
    ----------
    score
        A function `score(x, y, t)` that returns an array shaped like its x.
    x, y
        Samples and their conditions, shaped (rows, d_x) and (rows, d_y).
    grid
        The sampler's times.
    aligned
        True sums over the grid's times, each weighted by its step's length. False integrates over all times from
        `grid.stop` to `grid.horizon`.
    draws
        How many times are drawn. Each noises every row afresh.
    seed
        Draws the times and the noise. Compare two scores with the same seed.

    Returns
    -------
    float
        An unbiased estimate of the loss. Even the true score's is far above 0, so only differences tell much.
    """
    x, y = as_array(x, "x", ndim=2), as_array(y, "y", ndim=2)
    if len(x) != len(y):
        raise InputError(f"x has {len(x):,} rows and y has {len(y):,}")
    rng = np.random.default_rng(whole_number(seed, "seed", at_least=0))
    times, weight = draw_times(grid, whole_number(draws, "draws"), rng, aligned=aligned)
    total = 0.0
    for t in times:
        (a, sigma), z = scales(t), rng.standard_normal(x.shape)
        total += float(((sigma * checked_score(score, a * x + sigma * z, y, t) + z) ** 2).sum(1).mean())
    return weight * total / draws
