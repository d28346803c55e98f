"""A small neural score model for the synthetic targets, trained on either loss."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from assaybook.base.checks import as_array, whole_number
from assaybook.base.errors import InputError
from assaybook.base.seeds import derive_seed, generator
from assaybook.diffusion.layers import Stack
from assaybook.diffusion.losses import draw_times
from assaybook.diffusion.process import Grid, scales
from assaybook.diffusion.training import optimise

_FREQUENCIES, _WIDTH, _PAIRS = 8, 64, 256


@dataclass(frozen=True, eq=False)
class NeuralScore:
    """-x + r(x, y, t), where r is a perceptron on cosines of Φ(x) and y, on log t and on exp(-t)."""

    network: Stack
    aligned: bool

    def __call__(self, x: np.ndarray, y: np.ndarray, t: float) -> np.ndarray:
        blocks = zip(_tensor(x).split(4096), _tensor(y).split(4096), strict=True)
        return torch.cat([self.evaluate(a, b, torch.full((len(a), 1), t)) for a, b in blocks]).numpy()

    def evaluate(self, x: Tensor, y: Tensor, t: Tensor) -> Tensor:
        angles = torch.cat([torch.special.ndtr(x), y], 1)[..., None] * torch.arange(1, _FREQUENCIES + 1)
        inputs = torch.cat([(torch.pi * angles).cos().flatten(1), t.log() / 3 + 1, (-t).exp()], 1)
        return self.network(inputs[None])[0] - x

    def __repr__(self) -> str:
        return f"NeuralScore(trained on the {'grid-aligned' if self.aligned else 'continuous-time'} loss)"


def train_score(
    x: Any, y: Any, grid: Grid, *, aligned: bool = True, updates: int = 3000, seed: int = 0
) -> NeuralScore:
    """Train a small neural score model by denoising. It suits a `Target`; for any other table, use `fit`.

    It has two hidden layers of 64 units, and runs on the CPU.
    Taught in :doc:`/notebooks/diffusion/grid_alignment`.

    Parameters
    ----------
    x
        Samples of about unit scale, shaped (rows, d_x).
    y
        Their conditions, between 0 and 1, shaped (rows, d_y).
    grid
        The sampler's times.
    aligned
        True trains at the times of `grid` alone, and False at all times between its ends.
    updates
        The number of gradient steps, each on 256 rows.
    seed
        Draws the starting weights, the batches and the noise.

    Returns
    -------
    NeuralScore
        A function `score(x, y, t)` on NumPy arrays, for any time.
    """
    x, y = _tensor(as_array(x, "x", ndim=2)), _tensor(as_array(y, "y", ndim=2))
    if len(x) != len(y) or not len(x):
        raise InputError(f"x has {len(x):,} rows and y has {len(y):,}")
    rng, times = torch.Generator().manual_seed(derive_seed(seed, "network")), generator(seed, "times")
    sizes = [_FREQUENCIES * (x.shape[1] + y.shape[1]) + 2, _WIDTH, _WIDTH, x.shape[1]]
    score = NeuralScore(Stack(1, sizes, rng), aligned)

    def loss() -> Tensor:
        # Each noise is used with both signs, which cancels most of the variance at small times.
        t = np.tile(draw_times(grid, _PAIRS, times, aligned=aligned)[0], 2)[:, None]
        a, sigma = map(_tensor, scales(t))
        rows = torch.randint(len(x), (_PAIRS,), generator=rng).repeat(2)
        z = torch.randn(_PAIRS, x.shape[1], generator=rng)
        z = torch.cat([z, -z])
        return (sigma * score.evaluate(a * x[rows] + sigma * z, y[rows], _tensor(t)) + z).square().mean()

    optimise(score.network, loss, steps=whole_number(updates, "updates"), rate=5e-3)
    return score


def _tensor(array: np.ndarray) -> Tensor:
    return torch.tensor(array, dtype=torch.float32)
