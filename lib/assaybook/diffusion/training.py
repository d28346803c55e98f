"""Training for `fit`. Every choice is made on rows that the network in question did not train on."""

import copy
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from assaybook.base.descent import descend
from assaybook.base.progress import progress
from assaybook.diffusion import layers
from assaybook.diffusion.losses import draw_times
from assaybook.diffusion.process import Grid, scales
from assaybook.diffusion.samplers import gaussian_output

MEMBERS = 5
HORIZON = 3.0  # each row is standardised, so what is left to forget by then is tiny
_WEIGHT_DECAY = 0.1
_CHECK_EVERY = 20
_MOST_STEPS = 100
_HELD_OUT = 2000  # rows for each member, at most
_PAIRS, _BATCHES = 256, 20  # noised pairs in a batch of the correction, and batches prepared at once


def optimise(
    network: nn.Module,
    loss: Callable[[], Tensor],
    *,
    steps: int,
    rate: float,
    held_out: Callable[[nn.Module], Tensor] | None = None,
    patience: int = 0,
) -> None:
    """Minimise `loss`, and leave `network` at a running average of its weights.

    With `held_out`, which gives one loss a member, each member keeps its best average, and training ends once
    `patience` steps have brought no gain.
    """
    average = copy.deepcopy(network).requires_grad_(False)
    live: list[Tensor] = list(network.parameters())
    averaged: list[Tensor] = list(average.parameters())
    best = [weight.clone() for weight in averaged] if held_out else averaged
    lowest, improved = held_out(average) if held_out else torch.zeros(0), 0

    def pace(step: int) -> float:
        return rate * min(step / 10, 1) * min(2 * (1 - step / steps) + 0.02, 1)

    descent = descend(live, loss, steps=steps, rate=pace, betas=(0.9, 0.98), weight_decay=_WEIGHT_DECAY)
    for step in progress(descent, "training", total=steps):
        with torch.no_grad():
            for mean, weight in zip(averaged, live, strict=True):
                mean.lerp_(weight, max(8 / (step + 8), 0.01))
        if held_out and step % (_CHECK_EVERY if step > 100 else 5) == 0:
            losses = held_out(average)
            better = losses < lowest
            improved = step if (lowest - losses).clamp(min=0).mean() > 2e-4 else improved
            lowest = torch.where(better, losses, lowest)
            for member in better.nonzero().flatten().tolist():
                for kept, mean in zip(best, averaged, strict=True):
                    kept[member] = mean[member]
            if step - improved > patience + improved // 4:
                break
    for weight, kept in zip(network.requires_grad_(False).parameters(), best, strict=True):
        weight.copy_(kept)


def train_mixtures(network: layers.Mixtures, x: Tensor, features: Tensor, rng: torch.Generator) -> Tensor:
    """Train each member on all folds but its own, and return the folds' row numbers, one fold a row."""
    order = torch.randperm(len(x), generator=rng)
    size = len(x) // MEMBERS
    folds = order[: size * MEMBERS].view(MEMBERS, size)
    others = torch.stack([torch.cat([order[: m * size], order[(m + 1) * size :]]) for m in range(MEMBERS)])
    batch = 128 if len(x) < 20_000 else 256

    def take(rows: Tensor) -> tuple[Tensor, Tensor]:
        targets, inputs = (nn.functional.embedding(rows, table) for table in (x, features))
        return targets.mT.contiguous(), inputs

    def loss() -> Tensor:
        targets, inputs = take(
            others.gather(1, torch.randint(others.shape[1], (MEMBERS, batch), generator=rng))
        )
        return layers.log_density(targets, *network(inputs)).sum() / -batch

    targets, inputs = take(folds[:, :_HELD_OUT])

    def held_out(candidate: nn.Module) -> Tensor:
        # One wild row must not decide when training stops.
        return -layers.log_density(targets, *candidate(inputs)).clamp(min=-15 * x.shape[1]).mean(1)

    steps = round(1500 * min(max(len(x) / 5000, 1), 16) ** 0.5)
    optimise(network, loss, held_out=held_out, steps=steps, rate=5e-3, patience=150)
    return folds


def choose_grid(x: Tensor, log_weights: Tensor, centres: Tensor, sds: Tensor, *, n: int) -> Grid:
    """The shortest grid that costs held-out rows no more than a small fraction of a nat.

    The stopping time is the latest whose leftover noise keeps their log-likelihood that close to its best. The
    growth is the largest at which the sampler's closed-form error on the fitted components is that small.
    """
    tolerance = max(0.001, 2 / n) * x.shape[1]
    stops = np.geomspace(1e-2 if x.shape[1] == 1 else 1e-3, 1e-6, 9 if x.shape[1] == 1 else 7)
    fits = [
        float(
            layers.log_density(x.T, log_weights, a * centres, (a * a * sds**2 + sigma**2).sqrt())
            .clamp(min=-50)
            .mean()
        )
        for a, sigma in map(scales, stops)
    ]
    stop = next(stop for stop, fit in zip(stops, fits, strict=True) if fit >= max(fits) - tolerance)
    weights, variances = log_weights[:, :500].exp().numpy(), sds[..., :500].double().square().numpy()
    a, sigma = scales(stop)
    grids = [
        Grid.geometric(stop=stop, growth=growth, horizon=HORIZON) for growth in (0.3, 0.2, 0.17, 0.14, 0.1)
    ]
    for grid in (grid for grid in grids if len(grid) <= _MOST_STEPS):
        ratio = (a * a * variances + sigma**2) / gaussian_output(0, variances, grid, early=True)[1]
        if (weights * (ratio - 1 - np.log(ratio))).sum((0, 1)).mean() / 2 <= tolerance:
            break
    return grid


def train_correction(
    network: layers.Correction,
    x: Tensor,
    context: Tensor,
    mixture: list[Tensor],
    grid: Grid,
    rng: torch.Generator,
) -> float:
    """Train on the grid-aligned loss, and return the fall in that loss on held-out rows, or 0 if it is unclear."""
    times = np.random.default_rng(int(torch.randint(2**31, (), generator=rng)))
    held = min(len(x) // 4, 1000)

    def draw(rows: Tensor, repeats: int = 1) -> tuple[Tensor, Tensor]:
        return rows, torch.randn(repeats * len(rows), x.shape[1], generator=rng)

    def noised(draws: list[tuple[Tensor, Tensor]]) -> Iterator[tuple[Tensor, ...]]:
        """A batch for each draw. Each noise is used with both signs, which cancels most of the loss's variance."""
        rows = torch.cat([rows.repeat(2 * len(z) // len(rows)) for rows, z in draws])
        z = torch.cat([sign * z for _, z in draws for sign in (1, -1)])
        t, weight = draw_times(grid, len(rows) // 2, times, aligned=True)
        t = np.tile(t.reshape(len(draws), -1), 2).reshape(-1, 1)
        a, sigma = (torch.tensor(scale, dtype=torch.float32) for scale in scales(t))
        moved = a * x[rows] + sigma * z
        guess = -sigma * layers.mixture_score(moved.T, a.T, *layers.select(mixture, rows)).T
        parts = network.state(moved, guess, sigma), weight**0.5 * a, weight**0.5 * (z - guess)
        return zip([rows for rows, _ in draws], *(part.chunk(len(draws)) for part in parts), strict=True)

    def batches() -> Iterator[tuple[Tensor, ...]]:
        while True:
            yield from noised(
                [draw(torch.randint(held, len(x), (_PAIRS,), generator=rng)) for _ in range(_BATCHES)]
            )

    def errors(candidate: Any, rows: Tensor, state: Tensor, scale: Tensor, missed: Tensor) -> Tensor:
        summary = candidate.summarise(context.index_select(0, rows))
        change = candidate(state, scale, torch.cat([summary] * (len(state) // len(rows))))
        return nn.functional.mse_loss(change, missed, reduction="none").sum(1)

    check, stream = next(noised([draw(torch.arange(held), 4)])), batches()
    before = errors(network, *check).detach()
    optimise(
        network,
        lambda: errors(network, *next(stream)).mean(),
        held_out=lambda candidate: errors(candidate, *check).mean()[None],
        steps=1200,
        rate=1e-2,
        patience=300,
    )
    gains = (before - errors(network, *check)).view(-1, held).mean(0)
    return float(gains.mean()) if gains.mean() > 3 * gains.std() / math.sqrt(held) else 0.0
