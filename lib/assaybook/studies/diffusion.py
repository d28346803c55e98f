"""Trials that measure a diffusion sampler's exact error, with the true score, a sieve or a network."""

from collections import deque
from functools import lru_cache
from typing import Any

import numpy as np

from assaybook import diffusion
from assaybook.base.seeds import derive_seed
from assaybook.diffusion import Density, Grid, Target
from assaybook.diffusion.samplers import Sampler
from assaybook.diffusion.series import series_estimate
from assaybook.lab.records import study

__all__ = ["fitted_error", "network_error", "true_error"]

_HORIZON = 4.0
_target = lru_cache(maxsize=2)(Target)  # neighbouring trials share a target, whose tables are slow to make


@study(name="diffusion.true_error", version=1, rtol=1e-4, atol=1e-9)
def true_error(
    *,
    beta: float | None,
    d_x: int,
    d_y: int,
    repeat: int,
    stop: float,
    growth: float,
    sampler: Sampler = "ddpm",
) -> dict[str, Any]:
    """The sampler's error with the true score. Taught in :doc:`/notebooks/diffusion/steps`.

    Parameters
    ----------
    beta, d_x, d_y, repeat
        The `Target`: its smoothness, the dimensions of its data and of its condition, and its seed.
    stop, growth, sampler
        Those of `Grid.geometric`, whose horizon is 4, and the rule for a step: "ddpm" or "exponential".

    Returns
    -------
    dict
        The output's `kl` (in nats) and `tv` from the target; `kl_early` and `tv_early`, the same for the
        early-stopped sampler; and the number of `steps`.
    """
    target = _target(beta, d_x, d_y, seed=repeat)
    grid = Grid.geometric(stop=stop, growth=growth, horizon=_HORIZON)
    return _errors(target, *_outputs(target.score(), target, grid, sampler)) | {"steps": len(grid)}


@study(name="diffusion.fitted_error", version=1, rtol=1e-4, atol=1e-9)
def fitted_error(
    *,
    beta: float | None,
    d_x: int,
    d_y: int,
    repeat: int,
    stop: float,
    growth: float,
    n: int,
    size: float | None = None,
    sampler: Sampler = "ddpm",
    seed: int = 0,
) -> dict[str, Any]:
    """The sampler's error with a sieve fitted to samples. Taught in :doc:`/notebooks/diffusion/rates`.

    Parameters
    ----------
    beta, d_x, d_y, repeat, stop, growth, sampler
        The target, the grid and the sampler, as in `true_error`.
    n, seed
        The number of training samples, and what draws them, together with `repeat` and `n`.
    size
        The sieve's top frequency. By default cross-validation chooses it.

    Returns
    -------
    dict
        As `true_error`, with the sieve's `fitted_size`, and `tv_series`: the total variation of a
        classical cosine series fitted to the same samples.
    """
    target = _target(beta, d_x, d_y, seed=repeat)
    grid = Grid.geometric(stop=stop, growth=growth, horizon=_HORIZON)
    seed = derive_seed(seed, repeat, n)
    data = target.draw(n, seed=seed)
    score = diffusion.fit_sieve(data, grid, size=size, seed=seed)
    early, full = _outputs(score, target, grid, sampler)
    x = data.x if d_x == 2 else full.x
    series = series_estimate(data, x, full.y, largest=target.cutoff // 2, seed=seed)
    extra = {"tv_series": _short(diffusion.divergence(target, series).tv), "fitted_size": _short(score.size)}
    return _errors(target, early, full) | extra | {"steps": len(grid)}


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
    """DDPM's error with a trained network. Taught in :doc:`/notebooks/diffusion/grid_alignment`.

    Parameters
    ----------
    beta, repeat, stop, growth, n, seed
        As in `fitted_error`, with one dimension each of data and condition. `seed` also draws the weights.
    aligned, updates
        The loss and the number of gradient steps, as in `train_score`. Both losses see the same data.

    Returns
    -------
    dict
        `kl` (in nats) on the training grid, which has `steps` times, and `kl_refined` on a grid with a new
        time between each two.
    """
    target = Target(beta, seed=repeat)
    grid = Grid.geometric(stop=stop, growth=growth, horizon=_HORIZON)
    seed = derive_seed(seed, repeat, n)
    x, y = target.draw(n, seed=seed).rows()
    score = diffusion.train_score(x, y, grid, aligned=aligned, updates=updates, seed=seed)
    between = np.sqrt(grid.times[1:] * grid.times[:-1])
    refined = Grid(np.sort(np.r_[grid.times, between]))
    kl, kl_refined = (_errors(target, *_outputs(score, target, each))["kl"] for each in (grid, refined))
    return {"kl": kl, "kl_refined": kl_refined, "steps": len(grid)}


def _outputs(score: Any, target: Target, grid: Grid, sampler: Sampler = "ddpm") -> deque[Density]:
    """The densities that the early-stopped and the full sampler end with."""
    y = target.conditions()
    path = diffusion.flow(score, grid, y, d_x=target.d_x, sampler=sampler, spacing=target.spacing)
    return deque(path, maxlen=2)


def _errors(target: Target, *outputs: Density) -> dict[str, float]:
    early, full = (diffusion.divergence(target, output) for output in outputs)
    values = {"kl": full.kl, "tv": full.tv, "kl_early": early.kl, "tv_early": early.tv}
    return {name: _short(value) for name, value in values.items()}


def _short(value: float) -> float:
    """Six digits, which is all that the quadrature gives and keeps a record small."""
    return float(f"{value:.6g}")
