"""The two networks behind `fit`.

`Mixtures` gives each condition a Gaussian mixture. Noise keeps a mixture a mixture, so its score is known at
every time, and its score loss over all times after δ equals its negative log-likelihood at δ up to a constant.
That makes training exact and quick. `Correction` is a free-form term added to that score, which can learn what
a few Gaussians cannot.

A mixture has its rows last, where they run fastest: log weights are (..., components, rows), centres and widths
(..., d_x, components, rows), and the points at which it is evaluated (..., d_x, rows).
"""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

COMPONENTS = 8
SMALLEST_SD = 1e-3


class Stack(nn.Module):
    """Several perceptrons of one shape, run together. Inputs and outputs are (members, rows, features)."""

    def __init__(self, members: int, sizes: list[int], rng: torch.Generator) -> None:
        super().__init__()
        shapes = list(pairwise(sizes))
        draws = [torch.randn(members, m, n, generator=rng) / math.sqrt(max(m, 1)) for m, n in shapes]
        self.weights = nn.ParameterList([*draws[:-1], 0 * draws[-1]])
        self.biases = nn.ParameterList(torch.zeros(members, 1, n) for _, n in shapes)

    def forward(self, x: Tensor, member: int | None = None) -> Tensor:
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            x = torch.baddbmm(_of(bias, member), nn.functional.silu(x) if layer else x, _of(weight, member))
        return x


def _of(parameter: Tensor, member: int | None) -> Tensor:
    return parameter if member is None else parameter[member, None]


class Mixtures(nn.Module):
    """The log weights, centres and widths of each row's mixture, from every member or from one."""

    def __init__(self, members: int, features: int, d_x: int, rng: torch.Generator, width: int = 96) -> None:
        super().__init__()
        self.d_x = d_x
        self.stack = Stack(members, [features, width, width, COMPONENTS + 2 * d_x * (COMPONENTS + 1)], rng)
        ladder = torch.linspace(-1, 1, COMPONENTS)
        orders = torch.rand(members, 1, d_x, COMPONENTS, generator=rng).argsort()
        self.places = nn.Parameter(ladder[orders])

    def forward(self, features: Tensor, member: int | None = None) -> tuple[Tensor, Tensor, Tensor]:
        outputs = self.stack(features, member).mT.contiguous()
        logits, *rest = outputs.split([COMPONENTS, *[self.d_x * (COMPONENTS + 1)] * 2], 1)
        # One more output moves all components together, and one scales them: most of what a condition does.
        (means, shift), (widths, scale) = (
            part.unflatten(1, (self.d_x, -1)).split(COMPONENTS, 2)
            for part in (rest[0], rest[1].clamp(max=3).exp())
        )
        centres = shift.addcmul(scale, _of(self.places, member).movedim(1, -1) + means)
        return logits.log_softmax(1), centres, SMALLEST_SD + 0.7 * scale * widths


def log_density(x: Tensor, log_weights: Tensor, centres: Tensor, sds: Tensor) -> Tensor:
    """The mixture's log density at each row, up to a constant."""
    gaps = (x.unsqueeze(-2) - centres) / sds
    return (log_weights - sds.log().addcmul(gaps, gaps, value=0.5).sum(-3)).logsumexp(-2)


def standardise(log_weights: Tensor, centres: Tensor, sds: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
    """Each row's mean and standard deviation as (rows, d_x), and its mixture in those units."""
    weights = log_weights.exp()
    mean = (weights * centres).sum(1, keepdim=True)
    sd = (weights * ((centres - mean).square() + sds.square())).sum(1, keepdim=True).sqrt()
    return mean[:, 0].T, sd[:, 0].T, [log_weights, (centres - mean) / sd, sds / sd]


def select(mixture: list[Tensor], rows: Tensor) -> list[Tensor]:
    """The mixtures of some of the rows."""
    return [part.gather(-1, rows.expand(*part.shape[:-1], -1)) for part in mixture]


def mixture_score(x: Tensor, a: Tensor | float, log_weights: Tensor, centres: Tensor, sds: Tensor) -> Tensor:
    """The score after the forward process has shrunk the data by `a`."""
    spread = (a * sds).square_().add_(1 - a * a)
    gap = (a * centres).sub_(x[:, None])
    pull = gap / spread
    terms = spread.log_().addcmul_(gap, pull)
    logits = log_weights.sub(terms[0] if len(x) == 1 else terms.sum(0), alpha=0.5)
    # Without the floor, far components give denormal numbers, which are many times slower.
    shares = logits.sub_(logits.amax(0)).clamp_(min=-40).exp_()
    return pull.mul_(shares).sum(1).div_(shares.sum(0))


class Correction(nn.Module):
    """What to add to the mixture's estimate of the noise, given a noised x, the time and a row's context."""

    def __init__(self, context: int, d_x: int, rng: torch.Generator, width: int = 48) -> None:
        super().__init__()
        self.context = Stack(1, [context, 8], rng)
        self.context.weights[0].data.normal_(0, 0.3 / math.sqrt(context), generator=rng)
        self.stack = Stack(1, [2 * d_x + 2 + 8, width, width, d_x], rng)

    def forward(self, state: Tensor, scale: Tensor | float, summary: Tensor) -> Tensor:
        """`scale` is the forward process's a, in the caller's units, so the correction fades as the data do."""
        return scale * self.stack(torch.cat([state, summary], 1)[None]).squeeze(0)

    @staticmethod
    def state(x: Tensor, noise: Tensor, sigma: Tensor) -> Tensor:
        """The part of the input that changes from step to step."""
        return torch.cat([2 * x, noise, 2 * sigma - 1, sigma.log() / 2], -1)

    def summarise(self, context: Tensor) -> Tensor:
        """The part of the input that stays the same from step to step."""
        return self.context(context[None]).squeeze(0)
