"""Small denoisers, and the likelihood written out from its definition."""

import itertools
import math

import numpy as np
import torch
from torch import nn

from assaybook import tube


class Mixer(nn.Module):
    """A bidirectional denoiser of no merit: its conditionals disagree, so that orders matter."""

    def __init__(self, symbols=3, longest=16, scale=1.0, seed=0):
        super().__init__()
        draw = torch.Generator().manual_seed(seed)
        shape = (longest, symbols + 1, longest, symbols + 1)
        self.effect = nn.Parameter(torch.randn(shape, generator=draw, dtype=torch.float64))
        self.scale, self.inputs = scale, []

    def forward(self, ids):
        self.inputs += map(tuple, ids.tolist())
        length = ids.shape[1]
        pulls = self.effect[torch.arange(length, device=ids.device), ids].sum(1)[:, :length]
        return self.scale * pulls.sin()


def mixer(block_size, *, symbols=3, scale=1.0, seed=0, longest=16, **options):
    denoiser = Mixer(symbols, longest, scale, seed)
    return tube.MaskedModel(denoiser, mask_id=symbols, block_size=block_size, **options)


def hand_model():
    """p(x1) = 0.5, p(x2) = 0.4, p(x2 | x1) = 0.9 and p(x1 | x2) = 0.2, for the tokens (0, 0)."""

    def denoiser(ids):
        chance = np.where(ids.numpy()[:, ::-1] == 2, [0.5, 0.4], [0.2, 0.9])
        return np.log(np.stack([chance, 1 - chance], -1))

    return tube.MaskedModel(denoiser, mask_id=2, block_size=2)


def uniform(symbols=27, block_size=4):
    return tube.MaskedModel(
        lambda ids: torch.zeros(*ids.shape, symbols + 1), mask_id=symbols, block_size=block_size
    )


def transformer(block_size, seed=0, **shape):
    sizes = {"width": 16, "heads": 2, "layers": 2} | shape
    return tube.BlockTransformer(tube.Shape(block_size, **sizes), seed=seed)


@torch.no_grad()
def every_weight(denoiser, mask, tokens, free, steps, *, cut=False):
    """log p(tokens[free] | earlier tokens, order) for every order, with one call for each step."""
    count, weights = len(free), []
    for times in (
        itertools.permutations(range(count))
        if steps is None
        else itertools.product(range(steps), repeat=count)
    ):
        ids = torch.tensor(tokens[: free[-1] + 1] if cut else tokens)
        ids[free[0] :] = mask
        total = 0.0
        for now in sorted(set(times)):
            scores = torch.as_tensor(denoiser(ids[None].clone()))[0, :, :mask].double().log_softmax(-1)
            for place in (place for place, time in zip(free, times, strict=True) if time == now):
                total += scores[place, tokens[place]].item()
                ids[place] = tokens[place]
        weights.append(total)
    return np.array(weights)


def log_mean(weights):
    return np.logaddexp.reduce(weights) - math.log(len(weights))


def brute_force(denoiser, mask, tokens, size, steps, *, given=0, cut=False):
    blocks = [
        range(max(start, given), min(start + size, len(tokens))) for start in range(0, len(tokens), size)
    ]
    return sum(
        log_mean(every_weight(denoiser, mask, tokens, free, steps, cut=cut)) for free in blocks if free
    )
