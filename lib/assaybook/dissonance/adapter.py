"""The two networks of the added branch: a map becomes tokens, and a host's state attends to them.

Masks are True where a frame or token is real. Whatever stands under False, NaN included, changes nothing.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import pairwise
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from assaybook.base.checks import real_number, whole_number
from assaybook.base.errors import InputError, unknown
from assaybook.base.seeds import derive_seed, generator

Order = Literal["ordered", "shuffled", "global"]
ORDERS = ("ordered", "shuffled", "global")
CLOSED = -3.0  # the gate's first bias
_is_seeded: ContextVar[bool] = ContextVar("is_seeded", default=False)


@contextmanager
def first_weights(seed: int, part: str) -> Iterator[None]:
    """Layers made in this block take their weights from `seed`, and leave torch's own generator as it was.

    A block inside another goes on with the outer one's stream, so the two halves of a branch share one.
    """
    if _is_seeded.get():
        yield
        return
    with torch.random.fork_rng(devices=[]), _is_seeded.set(True):
        torch.default_generator.manual_seed(derive_seed(seed, part))
        yield


class SpectrumEncoder(nn.Module):
    """The first half of a branch: a small convolutional network that turns a map into a sequence of tokens.

    Each convolution halves the frequency axis, and what is left of it is averaged. Sinusoids mark each
    token's place, and a depthwise convolution mixes neighbours. Taught in
    :doc:`/notebooks/dissonance/adapter`.

    Parameters
    ----------
    bands
        A map's bins are first averaged down to this many, which must divide them.
    channels
        The number of outputs of each convolution.
    time_strides
        How many frames each convolution steps by.
    width
        The length of a token.
    dropout
        The share of the mixing's outputs that is dropped in training.
    order
        "ordered", or one of the paper's ablations: before their places are marked, the tokens are "shuffled",
        or averaged into one "global" token.
    seed
        Fixes the first weights, dropout and shuffling. A host's random numbers are the same with and without
        the encoder.

    Examples
    --------
    >>> tokens, mask = SpectrumEncoder()(torch.rand(2, 576, 40))
    >>> tuple(tokens.shape)
    (2, 5, 128)
    """

    draws: Tensor

    def __init__(
        self,
        *,
        bands: int = 144,
        channels: Sequence[int] = (32, 64, 128),
        time_strides: Sequence[int] = (2, 2, 2),
        width: int = 128,
        dropout: float = 0.1,
        order: Order = "ordered",
        seed: int = 0,
    ) -> None:
        super().__init__()
        if order not in ORDERS:
            raise unknown("order", order, ORDERS)
        if not channels or len(channels) != len(time_strides):
            raise InputError("channels and time_strides need one entry for each convolution")
        sizes = [1, *(whole_number(count, "channels") for count in channels)]
        self.time_strides = [whole_number(stride, "time_strides") for stride in time_strides]
        self.bands, self.width = whole_number(bands, "bands"), whole_number(width, "width")
        self.dropout, self.order, self.seed = real_number(dropout, "dropout", low=0, high=0.99), order, seed
        with first_weights(seed, "branch"):
            # Time is the first spatial axis, so that a padded frame is one block of memory.
            self.convolutions = nn.ModuleList(
                nn.Conv2d(*pair, 3, stride=(stride, 2), padding=1)
                for pair, stride in zip(pairwise(sizes), self.time_strides, strict=True)
            )
            self.projection = nn.Linear(sizes[-1], width)
            self.depthwise = nn.Conv1d(width, width, 3, padding=1, groups=width)
            self.pointwise = nn.Linear(width, width)
            self.norm = nn.LayerNorm(width)
            # torch's default weights shrink the signal at each layer, until the sinusoids drown it.
            for layer in (*self.convolutions, self.projection):
                weight, bias = layer.parameters()
                nn.init.kaiming_normal_(weight)
                nn.init.zeros_(bias)
        self.register_buffer("draws", torch.zeros((), dtype=torch.long))

    def forward(self, maps: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Encode a batch of maps.

        Parameters
        ----------
        maps
            Shape (batch, bins, frames).
        mask
            Shape (batch, frames), True on real frames; by default all are. Padding may be on either side.

        Returns
        -------
        tuple of torch.Tensor
            The tokens, (batch, count, width), and their mask, (batch, count). The count is the frames over
            the product of `time_strides`, rounded up, or 1 for the "global" order.
        """
        maps, mask = self._checked(maps, mask)
        padded = not mask.all()
        if padded:
            # Real frames move to the front, so padding may be on either side.
            place = (~mask).to(torch.uint8).argsort(dim=1, stable=True)
            maps, mask = maps.take_along_dim(place[:, None], 2), mask.take_along_dim(place, 1)
            maps = maps.where(mask[:, None], 0)
        if not maps.sum().isfinite():
            raise InputError("maps has NaN or infinite values in frames that the mask calls real")
        if maps.shape[1] > self.bands:
            maps = maps.unflatten(1, (self.bands, -1)).mean(2)
        image = maps.mT.contiguous()[..., None].permute(0, 3, 1, 2)  # channels last
        for convolution, stride in zip(self.convolutions, self.time_strides, strict=True):
            image, mask = functional.gelu(convolution(image)), mask[:, ::stride]
            if padded:
                image = image * mask[:, None, :, None]
        tokens = self.projection(image.permute(0, 2, 3, 1).mean(2))

        if self.training:
            self.draws += 1
        rng = generator(self.seed, "encoder", int(self.draws) if self.training else 0)
        tokens, mask = self._arranged(tokens, mask, rng)
        tokens = (tokens + _sinusoids(tokens)) * mask[..., None]
        mixed = functional.gelu(self.pointwise(self.depthwise(tokens.mT).mT))
        if self.training and self.dropout:
            kept = torch.from_numpy(rng.random(mixed.shape, np.float32) >= self.dropout)
            mixed = mixed * kept.to(mixed.device) / (1 - self.dropout)
        return self.norm(tokens + mixed) * mask[..., None], mask

    def _checked(self, maps: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor]:
        maps = torch.as_tensor(maps).to(self.norm.weight)
        if maps.ndim != 3 or 0 in maps.shape or maps.shape[1] % self.bands:
            raise InputError(
                f"maps must be (batch, bins, frames), with bins a multiple of {self.bands}; "
                f"its shape is {tuple(maps.shape)}"
            )
        shape = (len(maps), maps.shape[2])
        mask = maps.new_ones(shape) if mask is None else torch.as_tensor(mask, device=maps.device)
        if mask.shape != shape or (mask.dtype != torch.bool and (mask != mask.bool()).any()):
            raise InputError(
                f"mask must have shape {shape}, and be True or 1 on real frames, else False or 0"
            )
        return maps, mask.bool()

    def _arranged(self, tokens: Tensor, mask: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        if self.order == "global":
            return _mean(tokens, mask)[:, None], mask.any(1, keepdim=True)
        if self.order == "shuffled":
            # At test time the batch shares one draw, so that no item's output depends on its neighbours.
            lots = torch.from_numpy(rng.random(mask.shape if self.training else mask.shape[1], np.float32))
            place = lots.to(mask.device).where(mask, 2).argsort(dim=1)
            return tokens.take_along_dim(place[..., None], 1), mask
        return tokens, mask


class GatedAdapter(nn.Module):
    r"""The second half of a branch: a host's state H attends to the tokens Z, and adds what it reads.

    The output is :math:`H + G\,(C W_o)`. The reading is
    :math:`C = \operatorname{softmax}(H W_q (Z W_k)^\top / \sqrt{d})\, Z W_v`, and the gate G is the sigmoid
    of a small network of H and C. :math:`W_o` starts at zero, so the output starts as H bit for bit. Taught
    in :doc:`/notebooks/dissonance/adapter`.

    Parameters
    ----------
    host_width
        The size of the last axis of H.
    width
        The length of a token, d.
    gate_width
        The size of the gate's hidden layer.
    seed
        Fixes the first weights.

    Attributes
    ----------
    gate
        G in the last call, from 0 to 1, in the shape of H without its last axis.
    change
        The norm of what the last call added, as a share of the norm of H.
    """

    def __init__(self, host_width: int, *, width: int = 128, gate_width: int = 64, seed: int = 0) -> None:
        super().__init__()
        host_width, width = whole_number(host_width, "host_width"), whole_number(width, "width")
        with first_weights(seed, "adapter"):
            self.query = nn.Linear(host_width, width, bias=False)
            self.key = nn.Linear(width, width, bias=False)
            self.value = nn.Linear(width, width, bias=False)
            self.output = nn.Linear(width, host_width)
            opening = nn.Linear(whole_number(gate_width, "gate_width"), 1)
            self.gating = nn.Sequential(nn.Linear(host_width + width, gate_width), nn.SiLU(), opening)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)
        nn.init.constant_(opening.bias, CLOSED)
        self.gate = self.change = torch.zeros(())

    def forward(self, hidden: Tensor, tokens: Tensor, mask: Tensor) -> Tensor:
        """Adapt a batch of states. An item with no real token keeps its state.

        Parameters
        ----------
        hidden
            H, as (batch, ..., host_width).
        tokens
            Z, as (batch, count, width).
        mask
            Shape (batch, count), True on real tokens.

        Returns
        -------
        torch.Tensor
            The new states, in the shape of `hidden`.
        """
        states = hidden.reshape(len(hidden), -1, hidden.shape[-1]).to(tokens.dtype)
        tokens = tokens.where(mask[..., None], 0)
        # Wk moves to the queries and Wv behind the weighted sum: a pooled host has one query and many tokens.
        scores = self.query(states) @ self.key.weight @ tokens.mT / tokens.shape[-1] ** 0.5
        weights = scores.masked_fill(~mask[:, None], torch.finfo(scores.dtype).min).softmax(-1)
        context = self.value(weights @ tokens)
        gate = self.gating(torch.cat([states, context], -1)).sigmoid() * mask.any(1)[:, None, None]
        update = gate * self.output(context)
        self.gate, self.change = gate.detach().reshape(hidden.shape[:-1]), _share(update, states)
        return _plus(hidden, update.reshape(hidden.shape))


class Concatenation(nn.Module):
    """Early fusion, with no attention and no gate: H + mean(Z) W, where W starts at zero.

    After a linear layer, this is that layer with the mean token concatenated to its input.
    """

    def __init__(self, host_width: int, *, width: int = 128) -> None:
        super().__init__()
        with first_weights(0, "concatenation"):
            self.output = nn.Linear(width, whole_number(host_width, "host_width"), bias=False)
        nn.init.zeros_(self.output.weight)
        self.gate, self.change = torch.ones(()), torch.zeros(())

    def forward(self, hidden: Tensor, tokens: Tensor, mask: Tensor) -> Tensor:
        update = self.output(_mean(tokens, mask))
        update = update.reshape(len(hidden), *[1] * (hidden.ndim - 2), -1).expand_as(hidden)
        self.change = _share(update, hidden)
        return _plus(hidden, update)


def _plus(hidden: Tensor, update: Tensor) -> Tensor:
    """Adding a zero would turn -0.0 into 0.0; subtracting 0.0 changes no bit."""
    return hidden - (0 - update.to(hidden.dtype))


def _share(update: Tensor, hidden: Tensor) -> Tensor:
    return update.detach().norm() / hidden.detach().norm().clamp(min=1e-6)


def _mean(tokens: Tensor, mask: Tensor) -> Tensor:
    return tokens.where(mask[..., None], 0).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)


def _sinusoids(tokens: Tensor) -> Tensor:
    count, width = tokens.shape[1:]
    channel = np.arange(width)
    angles = np.arange(count)[:, None] / 10_000 ** (channel // 2 * 2 / width) + channel % 2 * np.pi / 2
    return tokens.new_tensor(np.sin(angles))
