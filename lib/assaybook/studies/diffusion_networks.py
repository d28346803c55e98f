"""One training run of the neural score model, judged by the exact error of its sampler."""

from typing import Any

import numpy as np

from assaybook import diffusion
from assaybook.base.seeds import derive_seed
from assaybook.diffusion import Grid, Target
from assaybook.lab.records import study
from assaybook.studies.diffusion_rates import HORIZON, errors


@study(name="diffusion.network_error", version=1, rtol=0.05, atol=0)
def network_error(
    *,
    beta: float,
    n: int,
    stop: float,
    growth: float,
    aligned: bool,
    updates: int,
    repeat: int,
    seed: int = 0,
) -> dict[str, Any]:
    """KL on the training grid, and on one with a new time between each two. Both losses see the same data."""
    target, grid = Target(beta, seed=repeat), Grid.geometric(stop=stop, growth=growth, horizon=HORIZON)
    seed = derive_seed(seed, repeat, n)
    x, y = target.draw(n, seed=seed).rows()
    score = diffusion.train_score(x, y, grid, aligned=aligned, updates=updates, seed=seed)
    refined = Grid(np.sort(np.r_[grid.times, np.sqrt(grid.times[1:] * grid.times[:-1])]))
    found = {name: errors(score, target, g)["kl"] for name, g in [("kl", grid), ("kl_refined", refined)]}
    return found | {"steps": len(grid)}
