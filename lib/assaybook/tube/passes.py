"""Running a model over a text in chunks of bounded size, with each set of revealed positions scored once.

A position that is not scored (one of the `given` leading tokens, or past the end of a short last block) counts
as always revealed and has the score zero. The orders of the others stay uniform, so it changes no value.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from assaybook.base.checks import whole_number
from assaybook.base.errors import InputError
from assaybook.base.progress import progress
from assaybook.tube.models import BlockModel, MaskedModel
from assaybook.tube.orders import as_flags, bits, distinct, draw_times, look_up, revealed_before
from assaybook.tube.sequences import as_groups

MOST_SCORES_AT_ONCE = 2**23


@dataclass(frozen=True)
class Chunk:
    """The blocks from number `first` on of some sequences. `scored` is (blocks, block size)."""

    tokens: np.ndarray
    first: int
    scored: np.ndarray


class Text:
    """Token sequences, checked against a model, and the place of each block that holds a scored token."""

    def __init__(self, model: BlockModel, tokens: Any, given: int = 0) -> None:
        if not hasattr(model, "score"):
            raise InputError("model must be a block model; wrap a bare denoiser in tube.MaskedModel")
        self.model, self.given = model, whole_number(given, "given", at_least=0)
        self.groups = [self._checked(group) for group in as_groups(model, tokens, given)]
        size = model.block_size
        lengths = np.concatenate([np.full(len(group), group.shape[1]) for group in self.groups])
        counts = -(-lengths // size) - given // size
        self.sequence = np.repeat(np.arange(len(lengths)), counts)
        number = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts) + given // size
        self.start = np.maximum(number * size, given)
        self.stop = np.minimum((number + 1) * size, lengths[self.sequence])

    def _checked(self, group: np.ndarray) -> np.ndarray:
        model, length = self.model, group.shape[1]
        if length <= self.given:
            raise InputError(f"a sequence of {length} tokens has none to score after the {self.given} given")
        if model.context and length > model.context:
            raise InputError(
                f"{length} tokens exceed the model's context of {model.context}; tube.evaluate cuts windows"
            )
        if (group == model.mask_id).any():
            raise InputError(f"tokens contain the mask id {model.mask_id}, which the model never generates")
        for extreme in (group.min(), group.max()):
            if not 0 <= extreme < (model.vocabulary or np.inf):
                raise InputError(f"token {extreme} is outside the model's vocabulary")
        return group

    def chunks(self, passes: int) -> Iterator[Chunk]:
        """The blocks in order, in pieces that suit `passes` passes a block."""
        size, usual, plan = self.model.block_size, self.model.scores_at_once, []
        # Other models share work between the blocks of a sequence, which is therefore kept whole if it fits.
        most = min(usual, MOST_SCORES_AT_ONCE) if isinstance(self.model, MaskedModel) else MOST_SCORES_AT_ONCE
        for group in self.groups:
            first, end = self.given // size, -(-group.shape[1] // size)
            span = max(1, min(end - first, most // (passes * size)))
            rows = max(1, usual // (span * passes * size)) if span == end - first else 1
            starts = itertools.product(range(0, len(group), rows), range(first, end, span))
            plan += [(group[row : row + rows], block, min(block + span, end)) for row, block in starts]
        for tokens, first, end in progress(plan, "scoring"):
            position = np.arange(first * size, end * size).reshape(-1, size)
            scored = (position >= self.given) & (position < tokens.shape[1])
            yield Chunk(tokens, first, np.tile(scored, (len(tokens), 1)))

    def tables(self) -> Iterator[tuple[np.ndarray, int]]:
        """For each chunk, the scores of every set but the full one, and the number of passes they took."""
        size = self.model.block_size
        every = np.arange(2**size - 1, dtype=np.uint64)
        for chunk in self.chunks(len(every)):
            if chunk.scored.all():
                yield self.score(chunk, np.broadcast_to(every, (len(chunk.scored), len(every))))
                continue
            sets, where = distinct(every | _unscored(chunk)[:, None], bits(size).sum())
            scores, passes = self.score(chunk, sets)
            yield np.take_along_axis(scores, where[..., None], 1), passes

    def weights(
        self, steps: int | None, orders: int, rng: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, int]]:
        """For each chunk, the log weights (blocks, orders) of fresh orders, and the passes they took."""
        size = self.model.block_size
        full = bits(size).sum()
        for chunk in self.chunks(orders * size):
            before = revealed_before(draw_times(rng, (len(chunk.scored), orders, size), steps))
            before = np.where(chunk.scored[:, None], before | _unscored(chunk)[:, None, None], full)
            sets, where = distinct(before.reshape(len(before), -1), full)
            scores, passes = self.score(chunk, sets)
            yield look_up(scores, where.reshape(before.shape)), passes

    def score(self, chunk: Chunk, sets: np.ndarray) -> tuple[np.ndarray, int]:
        """The scores (blocks, sets, block size), and how many of the sets needed a pass."""
        size = self.model.block_size
        flags = as_flags(sets, size)
        revealed = torch.from_numpy(flags).unflatten(0, (len(chunk.tokens), -1))
        scores = self.model.score(torch.tensor(chunk.tokens, dtype=torch.long), revealed, chunk.first)
        return scores.numpy().reshape(flags.shape), int((sets != bits(size).sum()).sum())


def _unscored(chunk: Chunk) -> np.ndarray:
    return (~chunk.scored * bits(chunk.scored.shape[1])).sum(1)
