"""Exact errors of a diffusion sampler on targets of known smoothness, and their slopes against n."""

from collections import deque
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from assaybook.base.errors import InputError
from assaybook.base.seeds import derive_seed, generator
from assaybook.base.stats import Estimate
from assaybook.diffusion.process import Grid
from assaybook.diffusion.propagation import Density, divergence, flow
from assaybook.diffusion.samplers import Sampler
from assaybook.diffusion.series import series_estimate
from assaybook.diffusion.sieve import fit_sieve
from assaybook.diffusion.targets import Target
from assaybook.lab.records import study

HORIZON = 4.0
_CONDITIONS = {(1, 0): 1, (2, 0): 1, (1, 1): 32, (1, 2): 144, (2, 1): 8}
_REPEAT_SHARE = {(1, 0): 1, (1, 1): 1, (1, 2): 0.5, (2, 0): 0.25, (2, 1): 0.2}
SETTING = ["dimensions", "smoothness"]
_target = lru_cache(maxsize=2)(Target)


def schedule(beta: float | None, d_x: int, d_y: int, n: int) -> dict[str, float]:
    """A grid fine enough that the sampler's own error is a small part of the statistical error.

    That error is about growth² + stop^min(β, 2), so both terms are tied to the predicted KL. The stopping time
    goes no lower than the target's finest detail needs. β sets the grid alone, never the model's size.
    """
    target = Target(beta, d_x, d_y)
    error = 5 ** (d_x + d_y) / n if beta is None else n**-target.kl_exponent
    stop = max(min(0.07 * error ** (1 / min(beta or 2, 2)), 0.1), 0.4 / target.cutoff**2)
    growth = min((1.6 if beta and beta < 1 else 2.5) * error**0.5, 0.22)
    return {"stop": float(f"{stop:.2g}"), "growth": float(f"{growth:.2g}")}


def rate_design(shapes: list[str], betas: list[float | None], sizes: list[int], repeats: int) -> list[dict]:
    """The cases of a sweep over n. A shape is "d_x+d_y"; costly shapes get a share of the repeats.

    The analytic control, `None`, needs so fine a grid that it is run only with d_x = 1.
    """
    if max(sizes) < 2 * min(sizes):
        raise InputError("a slope needs two sample sizes, one at least twice the other")
    return [
        {"beta": beta, "d_x": d_x, "d_y": d_y, "repeat": repeat, "n": n} | schedule(beta, d_x, d_y, n)
        for d_x, d_y in (map(int, shape.split("+")) for shape in dict.fromkeys(shapes))
        for beta in dict.fromkeys(betas)
        if beta is not None or d_x == 1
        for repeat in range(max(2, round(repeats * _REPEAT_SHARE[d_x, d_y])))
        for n in sorted(set(sizes))
    ]


def labelled(trials: pd.DataFrame) -> pd.DataFrame:
    """Trials with their shape and smoothness as text, and the predicted slope of KL."""
    betas = [None if pd.isna(beta) else float(beta) for beta in trials["beta"]]
    points = list(zip(betas, trials["d_x"], trials["d_y"], strict=True))
    return trials.assign(
        dimensions=[f"{d_x}+{d_y}" for _, d_x, d_y in points],
        smoothness=["analytic" if beta is None else f"β = {beta:g}" for beta in betas],
        predicted=[-Target(*point).kl_exponent for point in points],
    )


def slopes(trials: pd.DataFrame, error: str, *, summary: Callable = np.mean, seed: int = 0) -> pd.DataFrame:
    """Slopes of log error against log n, a column a setting: row 0 from the data, then 1,000 resamples.

    Errors are averaged before the logarithm is taken. A resample draws whole repeats, each a target with its
    data, and draws the same ones for every setting of a shape, so that differences keep their pairing.
    """
    found = {}
    for setting, rows in trials.groupby(SETTING, sort=False):
        table = rows.pivot(index="repeat", columns="n", values=error)
        picks = generator(seed, "slopes", setting[0]).integers(len(table), size=(1001, len(table)))
        picks[0] = np.arange(len(table))
        found[setting] = np.polyfit(
            np.log(table.columns), np.log(summary(table.to_numpy()[picks], axis=1)).T, 1
        )[0]
    return pd.DataFrame(found).rename_axis(columns=SETTING)


def interval(resamples: Any) -> Estimate:
    """The value and 95% percentile interval of anything computed row by row from `slopes`."""
    values = np.asarray(resamples, float)
    return Estimate(float(values[0]), *map(float, np.quantile(values[1:], [0.025, 0.975])))


def conditions(target: Target) -> np.ndarray:
    """The values of y over which errors are averaged."""
    return target.conditions(_CONDITIONS[target.d_x, target.d_y])


def errors(score: Any, target: Target, grid: Grid, sampler: Sampler = "ddpm") -> dict[str, float]:
    """KL and TV from the original target, of the full and the early-stopped sampler."""
    return _measure(target, *_outputs(score, target, grid, sampler))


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
    """The floor: the sampler's error when it is handed the true score."""
    target, grid = _target(beta, d_x, d_y, repeat), Grid.geometric(stop=stop, growth=growth, horizon=HORIZON)
    return errors(target.score(), target, grid, sampler) | {"steps": len(grid)}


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
    """Draw n samples from target number `repeat`, fit the sieve on the grid, and measure the output."""
    target, grid = _target(beta, d_x, d_y, repeat), Grid.geometric(stop=stop, growth=growth, horizon=HORIZON)
    seed = derive_seed(seed, repeat, n)
    data = target.draw(n, seed=seed)
    score = fit_sieve(data, grid, size=size, seed=seed)
    early, full = _outputs(score, target, grid, sampler)
    x = data.x if d_x == 2 else full.x
    rival = series_estimate(data, x, full.y, largest=target.cutoff // 2, seed=seed)
    extra = {"tv_series": _short(divergence(target, rival).tv), "fitted_size": _short(score.size)}
    return _measure(target, early, full) | extra | {"steps": len(grid)}


def _outputs(score: Any, target: Target, grid: Grid, sampler: Sampler) -> deque[Density]:
    path = flow(score, grid, conditions(target), d_x=target.d_x, sampler=sampler, spacing=target.spacing)
    return deque(path, maxlen=2)


def _measure(target: Target, *outputs: Density) -> dict[str, float]:
    early, full = (divergence(target, output) for output in outputs)
    values = {"kl": full.kl, "tv": full.tv, "kl_early": early.kl, "tv_early": early.tv}
    return {name: _short(value) for name, value in values.items()}


def _short(value: float) -> float:
    """Six digits, which is all that the quadrature gives and keeps a record small."""
    return float(f"{value:.6g}")
