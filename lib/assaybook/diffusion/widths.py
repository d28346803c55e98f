"""Score networks of growing width, trained side by side on the grid-aligned loss, and chosen on held-out data.

The score is -x + r. With the noise integrated out, the loss at one time is the integral of q r² - 2 (q' + x q) r,
where q is the density of the noised samples. An update sees every sample, at a few of the lattice's points, so
it costs the same for any n, and its noise shrinks with n as the statistical error does.
"""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from assaybook.base.checks import whole_number
from assaybook.base.descent import descend
from assaybook.base.errors import InputError
from assaybook.base.seeds import derive_seed
from assaybook.diffusion import lattice
from assaybook.diffusion.layers import Stack
from assaybook.diffusion.process import Grid, scales
from assaybook.diffusion.targets import Counts

__all__ = ["Checkpoint", "train_widths"]

_REACH = 4.5  # beyond it there are next to no data, and r is 0
_BATCH = 128
_RATE = 0.02
_CHECKS = 16  # checkpoints, evenly spaced in the logarithm of the updates


class Networks(nn.Module):
    """r = a · F(x, t) · G(y), where F and G are perceptrons whose layers and outputs all have one width."""

    def __init__(self, members: int, width: int, rng: torch.Generator) -> None:
        super().__init__()
        self.data = Stack(members, [2, width, width, width], rng)
        self.condition = Stack(members, [1, width, width, width], rng)
        self.condition.weights[-1].data.normal_(0, 1 / width, generator=rng)
        for stack in (self.data, self.condition):
            # The first layer's bends start spread over its inputs, which lie within ±1.
            weights = stack.weights[0].data.normal_(0, 4, generator=rng)
            bends = torch.empty_like(weights).uniform_(-1, 1, generator=rng)
            stack.biases[0].data = -(weights * bends).sum(1, keepdim=True)

    def forward(self, x: Tensor, t: Tensor, y: Tensor, member: int | None = None) -> Tensor:
        """r at each pair of `x` and `t` and each row of `y`, as (members, points, conditions), or for one member."""
        shape = (len(self.data.biases[0]) if member is None else 1, -1, -1)
        inputs = torch.stack([(x / 2).tanh(), t.log() / 5 + 0.6], 1)
        features = self.data(inputs.expand(shape), member) * (-t).exp()[:, None]
        return features @ self.condition((2 * y - 1).expand(shape), member).mT


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """A network as it was after some updates. It is a score for `flow` and `propagate`, at any time.

    Taught in :doc:`/notebooks/diffusion/network_rates`.

    Attributes
    ----------
    networks, member
        The networks that were trained side by side, and the place of this one among them.
    width
        The number of units in each of its layers.
    updates
        How many updates it had had.
    held_out
        Its grid-aligned loss on the held-out samples in nats, less that of the score -x. Lower is better.
    """

    networks: Networks
    member: int
    width: int
    updates: int
    held_out: float

    def on_lattice(self, x: np.ndarray, y: np.ndarray, t: float) -> np.ndarray:
        """The score at every point, for each condition.

        Parameters
        ----------
        x, y, t
            Points shaped (points,), conditions shaped (conditions, 1), and one time.

        Returns
        -------
        numpy.ndarray
            Shaped (conditions, 1, points).
        """
        r = self.networks(_tensor(x), torch.full((len(x),), t), _tensor(y), self.member)[0].numpy()
        return (r.T * (np.abs(x) <= _REACH) - x)[:, None]


class AlignedLoss:
    """The grid-aligned loss of several data sets on one lattice, less that of the score -x."""

    def __init__(self, sets: Sequence[Counts], grid: Grid) -> None:
        shares = np.stack([data.cells.T / data.n for data in sets]).astype(np.float32)
        points, masses, pulls, chances = [], [], [], []
        for t, h in zip(grid.times, grid.steps, strict=True):
            a, sigma = scales(t)
            x = lattice.lattice(_REACH, spacing := min(sigma / lattice.DENSITY, 0.25))
            z = (x[:, None] - a * sets[0].x) / sigma
            kernel = h * spacing * lattice.normal_density(z) / sigma * (np.abs(z) < lattice.REACH)
            points.append(np.c_[x, np.full(len(x), t)])
            masses.append(kernel.astype(np.float32) @ shares)
            pulls.append((2 * kernel * (x[:, None] - z / sigma)).astype(np.float32) @ shares)
            chances.append(h * spacing * a / sigma**2 * lattice.normal_density(x) ** 0.5)
        self.x, self.t = _tensor(np.concatenate(points).T)
        self.y = _tensor(sets[0].y)
        self.mass, self.pull = (_tensor(np.concatenate(part, 1)) for part in (masses, pulls))
        self.chance = _tensor(np.concatenate(chances) / sum(map(np.sum, chances)))
        self._cumulative = self.chance.cumsum(0)[:-1]

    def exact(self, networks: Networks) -> Tensor:
        """Each member's loss on its own data set, in nats."""
        blocks = torch.arange(len(self.x)).split(512)
        return torch.stack([self._terms(networks, rows).sum(1) for rows in blocks]).sum(0)

    def estimate(self, networks: Networks, rng: torch.Generator) -> Tensor:
        """An unbiased estimate of the sum of `exact`, from one point in each of some equally likely strata."""
        strata = (torch.arange(_BATCH) + torch.rand(_BATCH, generator=rng)) / _BATCH
        rows = torch.searchsorted(self._cumulative, strata)
        return (self._terms(networks, rows) / self.chance[rows]).sum() / _BATCH

    def _terms(self, networks: Networks, rows: Tensor) -> Tensor:
        r = networks(self.x[rows], self.t[rows], self.y)
        return (r * (self.mass.index_select(1, rows) * r - self.pull.index_select(1, rows))).sum(2)


def train_widths(
    training: Sequence[Counts],
    held_out: Sequence[Counts],
    grid: Grid,
    *,
    widths: Sequence[int],
    updates: int,
    seed: int = 0,
) -> list[list[Checkpoint]]:
    """Train a score network of each width on each data set, and judge it on held-out samples along the way.

    Taught in :doc:`/notebooks/diffusion/network_rates`.

    Parameters
    ----------
    training, held_out
        Data sets from one target's `draw`, with one dimension each of data and condition, and as many held out.
    grid
        The times of the loss.
    widths
        The numbers of units in a layer.
    updates
        The number of gradient steps. The first half of a run is the run that half as many would give.
    seed
        Draws the starting weights and the points of each update.

    Returns
    -------
    list of list of Checkpoint
        For each data set, up to 16 checkpoints of each width, whose updates grow by a factor of √2.
    """
    if not training or len(training) != len(held_out):
        raise InputError(f"{len(training)} training set(s) cannot go with {len(held_out)} held out")
    if any(data.cells.ndim != 2 or data.y.shape[1] != 1 for data in (*training, *held_out)):
        raise InputError("these networks need d_x = 1 and d_y = 1")
    losses = AlignedLoss(training, grid), AlignedLoss(held_out, grid)
    found: list[list[Checkpoint]] = [[] for _ in training]
    for width in widths:
        run = _checkpoints(*losses, whole_number(width, "width"), whole_number(updates, "updates"), seed)
        for checkpoint in run:
            found[checkpoint.member].append(checkpoint)
    return found


def _checkpoints(
    training: AlignedLoss, held_out: AlignedLoss, width: int, updates: int, seed: int
) -> Iterator[Checkpoint]:
    """Running averages of the weights. The learning rate does not depend on `updates`."""
    rng = torch.Generator().manual_seed(derive_seed(seed, "networks", width))
    networks = Networks(len(training.mass), width, rng)
    average = copy.deepcopy(networks).requires_grad_(False)
    live: list[Tensor] = list(networks.parameters())
    averaged: list[Tensor] = list(average.parameters())
    checked = {round(updates * 2 ** (-k / 2)) for k in range(_CHECKS)}

    def pace(step: int) -> float:
        return _RATE * min(step / 50, 1, (500 / step) ** 0.5)

    descent = descend(
        live, lambda: training.estimate(networks, rng), steps=updates, rate=pace, betas=(0.9, 0.99)
    )
    for step in descent:
        for mean, weight in zip(averaged, live, strict=True):
            mean.lerp_(weight.detach(), 16 / (step + 15))
        if step in checked:
            kept = copy.deepcopy(average)
            for member, loss in enumerate(held_out.exact(kept).tolist()):
                yield Checkpoint(kept, member, width, step, loss)


def _tensor(array: np.ndarray) -> Tensor:
    return torch.tensor(array, dtype=torch.float32)
