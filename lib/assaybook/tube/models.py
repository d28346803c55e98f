"""Block models: what every estimator needs from one, and two ways to make one of a denoiser.

A sequence is cut into blocks of `block_size` tokens, counted from its start. A block is predicted from the
clean blocks before it and from those of its own positions that are already revealed; never from later blocks.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Literal, Protocol

import torch
from torch import Tensor, nn
from torch.nn import functional

from assaybook.base.checks import whole_number
from assaybook.base.errors import InputError, unknown
from assaybook.tube.text import special_tokens

LARGEST_BLOCK = 64  # a set of positions is one 64-bit word
LOGITS_AT_ONCE = 2**25
LARGE_NETWORK = 10**7  # weights
TOKENS_AT_ONCE = {"cpu": 2**12, "other": 2**16}


class BlockModel(Protocol):
    """What every model has. Implement it to score a network in your own way, such as with a key-value cache.

    Taught in :doc:`/book/manual/tube`.

    Attributes
    ----------
    name
        What reports call the model.
    block_size
        Tokens in a block.
    mask_id
        The id that stands for a masked position.
    vocabulary
        The number of token ids, or None if it is unknown.
    context
        The longest sequence, in tokens, or None if it is unknown.
    """

    name: str
    block_size: int
    mask_id: int
    vocabulary: int | None
    context: int | None

    @property
    def scores_at_once(self) -> int:
        """About how many scores one call of `score` should ask for."""

    def score(self, tokens: Tensor, revealed: Tensor, first: int = 0) -> Tensor:
        """Score the masked positions of some blocks. `exact` and `bounds` call this.

        Parameters
        ----------
        tokens
            The true ids, (sequences, length).
        revealed
            Which positions each pass shows, (sequences, blocks, passes, block size). It is True past the text's end.
        first
            The number of the block with which `revealed` begins.

        Returns
        -------
        torch.Tensor
            On the CPU, in the shape of `revealed`: the log-probability of the true token at each masked position, and
            zero at each revealed one.
        """


class _Denoiser:
    """A callable with the facts about it, run in batches that keep its logits within a fixed size."""

    def __init__(
        self,
        denoiser: Callable[..., Any],
        mask_id: int,
        block_size: int,
        context: int | None,
        name: str | None,
        module: nn.Module | None,
        tokenizer: Any,
    ) -> None:
        if not callable(denoiser):
            raise InputError(f"the denoiser must be callable, not {type(denoiser).__name__}")
        self.denoiser = denoiser
        owner = getattr(denoiser, "__self__", denoiser)
        self.module = owner if module is None and isinstance(owner, nn.Module) else module
        self.mask_id = whole_number(mask_id, "mask_id", at_least=0)
        self.block_size = whole_number(block_size, "block_size")
        if block_size > LARGEST_BLOCK:
            raise InputError(f"block_size must be at most {LARGEST_BLOCK}, not {block_size}")
        self.context = None if context is None else whole_number(context, "context")
        self.name: str = name or getattr(denoiser, "__name__", type(denoiser).__name__)
        self.vocabulary: int | None = getattr(getattr(self.module, "config", None), "vocab_size", None)
        self.tokenizer = tokenizer

    @property
    def pad_id(self) -> int | None:
        """The tokenizer's padding, which users often set after loading."""
        return getattr(self.tokenizer, "pad_token_id", None)

    @property
    def end_id(self) -> int | None:
        """The id with which the tokenizer ends a text, or None."""
        return getattr(self.tokenizer, "eos_token_id", None)

    @cached_property
    def framing(self) -> tuple[list[int], list[int]]:
        """The special tokens that the tokenizer puts before and after a text."""
        return ([], []) if self.tokenizer is None else special_tokens(self.tokenizer)

    @property
    def scores_at_once(self) -> int:
        """Few for a large network on a CPU, where more gain no speed and leave the progress bar standing."""
        weights = [] if self.module is None else self.module.parameters()
        return 2**8 if sum(weight.numel() for weight in weights if weight.is_cpu) > LARGE_NETWORK else 2**14

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r}, mask_id={self.mask_id}, block_size={self.block_size})"

    @contextmanager
    def _evaluating(self) -> Iterator[torch.device]:
        """Switch off dropout and gradients for a while, and give the device of the weights."""
        training = (
            [part for part in self.module.modules() if part.training] if self.module is not None else []
        )
        weight = next(self.module.parameters(), None) if self.module is not None else None
        state = torch.get_rng_state()
        try:
            for part in training:
                part.training = False
            with torch.no_grad():
                yield torch.device("cpu") if weight is None else weight.device
            if self.module is None and not torch.equal(state, torch.get_rng_state()):
                raise InputError(
                    "the denoiser draws random numbers, as dropout does; pass its network as `module`"
                )
        finally:
            for part in training:
                part.training = True

    def _batches(self, count: int, length: int, device: torch.device) -> Iterator[slice]:
        """Runs of rows; just one until the size of the vocabulary is known."""
        done, most = 0, TOKENS_AT_ONCE.get(device.type, TOKENS_AT_ONCE["other"])
        while done < count:
            rows = max(1, min(most, LOGITS_AT_ONCE // (self.vocabulary or LOGITS_AT_ONCE)) // length)
            yield slice(done, done + rows)
            done += rows

    def _logits(self, output: Any, ids: Tensor) -> Tensor:
        logits = torch.as_tensor(getattr(output, "logits", output))
        if logits.ndim != 3 or logits.shape[:2] != ids.shape:
            raise InputError(
                f"for token ids of shape {tuple(ids.shape)} the denoiser must return logits of shape "
                f"{(*ids.shape, 'vocabulary')}, not {tuple(logits.shape)}"
            )
        return logits

    def _true_scores(self, logits: Tensor, truth: Tensor) -> Tensor:
        """Log-probabilities of `truth` under rows of logits, which are overwritten. The mask gets no mass."""
        self.vocabulary = logits.shape[1]
        if (largest := int(truth.max())) >= self.vocabulary:
            raise InputError(f"token {largest} is outside the denoiser's vocabulary of {self.vocabulary}")
        logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
        logits[:, self.mask_id : self.mask_id + 1] = -torch.inf
        scores = -functional.cross_entropy(logits, truth.to(logits.device), reduction="none").cpu().double()
        if scores.isnan().any():
            raise InputError("the denoiser returned NaN or infinite logits at a masked position")
        return scores


class MaskedModel(_Denoiser):
    """A block model made of any denoiser, at one pass for each block and set of revealed positions.

    Taught in :doc:`/book/manual/tube`.

    Parameters
    ----------
    denoiser
        Maps token ids (batch, length) to logits (batch, length, vocabulary), or to an object with `.logits`.
    mask_id
        The id that stands for a masked position. Its logit, if it has one, is left out of the softmax.
    block_size
        Tokens in a block, at most 64.
    later
        Whether the blocks after the current one are "masked" or "cut" off. Each choice is a valid model, and
        for a bidirectional denoiser they differ. "cut" takes half the time.
    shifted
        True if the output at position i − 1 predicts position i, as in Dream.
    prefix, suffix
        Ids put around every input and never scored, such as BERT's [CLS] and [SEP].
    context
        The longest sequence that the denoiser takes, without prefix and suffix.
    name
        What reports call the model; by default the denoiser's name.
    module
        The network behind a denoiser that is a plain function. It gives the device and the weights' hash, and its
        dropout is switched off.
    tokenizer
        A Hugging Face tokenizer. Its padding, and the special tokens that it puts around a text, are never scored.
    """

    def __init__(
        self,
        denoiser: Callable[[Tensor], Any],
        *,
        mask_id: int,
        block_size: int,
        later: Literal["masked", "cut"] = "masked",
        shifted: bool = False,
        prefix: Sequence[int] = (),
        suffix: Sequence[int] = (),
        context: int | None = None,
        name: str | None = None,
        module: nn.Module | None = None,
        tokenizer: Any = None,
    ) -> None:
        super().__init__(denoiser, mask_id, block_size, context, name, module, tokenizer)
        if later not in ("masked", "cut"):
            raise unknown("choice of later", later, ("masked", "cut"))
        self.later, self.shifted = later, shifted
        self.prefix, self.suffix = (torch.tensor([[*ids]], dtype=torch.long) for ids in (prefix, suffix))

    def score(self, tokens: Tensor, revealed: Tensor, first: int = 0) -> Tensor:
        """Score the masked positions of some blocks. `exact` and `bounds` call this.

        Parameters
        ----------
        tokens
            The true ids, (sequences, length).
        revealed
            Which positions each pass shows, (sequences, blocks, passes, block size). It is True past the text's end.
        first
            The number of the block with which `revealed` begins.

        Returns
        -------
        torch.Tensor
            On the CPU, in the shape of `revealed`: the log-probability of the true token at each masked position, and
            zero at each revealed one.
        """
        scores = torch.zeros(revealed.shape, dtype=torch.float64)
        count, length = tokens.shape
        lead = self.prefix.shape[1]
        with self._evaluating() as device:
            for index in range(revealed.shape[1]):
                start = (first + index) * self.block_size
                end = min(start + self.block_size, length)
                later = torch.full((count, length - end if self.later == "masked" else 0), self.mask_id)
                parts = [self.prefix.expand(count, -1), tokens[:, :end], later, self.suffix.expand(count, -1)]
                clean = torch.cat(parts, 1)
                sequence, number = (~revealed[:, index].all(-1)).nonzero(as_tuple=True)
                for rows in self._batches(len(sequence), clean.shape[1], device):
                    ids = clean[sequence[rows]]
                    row, place = (~revealed[sequence[rows], index, number[rows]]).nonzero(as_tuple=True)
                    column = lead + start + place
                    truth = ids[row, column]
                    ids[row, column] = self.mask_id
                    logits = self._logits_at(ids.to(device), row, (column - int(self.shifted)).clamp(min=0))
                    scores[sequence[rows][row], index, number[rows][row], place] = self._true_scores(
                        logits, truth
                    )
        return scores

    def _logits_at(self, ids: Tensor, row: Tensor, column: Tensor) -> Tensor:
        return self._logits(self.denoiser(ids), ids)[row, column]


class DoubledModel(_Denoiser):
    """A block model whose one pass serves every block, because it sees a noisy and a clean copy of the text.

    Taught in :doc:`/book/manual/tube`.

    Parameters
    ----------
    denoiser
        `denoiser(noisy, clean)` maps two arrays of ids (batch, length) to the noisy copy's logits (batch, length,
        vocabulary). Its attention must show a noisy token only its own noisy block and the earlier clean blocks.
    mask_id
        The id that stands for a masked position. Its logit, if it has one, is left out of the softmax.
    block_size
        Tokens in a block, at most 64.
    context
        The longest sequence that the denoiser takes.
    fixed_length
        True pads every input with masks to all of `context`, and False only to whole blocks.
    name, module, tokenizer
        As for `MaskedModel`.
    """

    def __init__(
        self,
        denoiser: Callable[[Tensor, Tensor], Any],
        *,
        mask_id: int,
        block_size: int,
        context: int | None = None,
        fixed_length: bool = False,
        name: str | None = None,
        module: nn.Module | None = None,
        tokenizer: Any = None,
    ) -> None:
        super().__init__(denoiser, mask_id, block_size, context, name, module, tokenizer)
        self.length = whole_number(context, "context") if fixed_length else None

    def score(self, tokens: Tensor, revealed: Tensor, first: int = 0) -> Tensor:
        """Score the masked positions of some blocks. `exact` and `bounds` call this.

        Parameters
        ----------
        tokens
            The true ids, (sequences, length).
        revealed
            Which positions each pass shows, (sequences, blocks, passes, block size). It is True past the text's end.
        first
            The number of the block with which `revealed` begins.

        Returns
        -------
        torch.Tensor
            On the CPU, in the shape of `revealed`: the log-probability of the true token at each masked position, and
            zero at each revealed one.
        """
        scores = torch.zeros(revealed.shape, dtype=torch.float64)
        size = self.block_size
        padding = self.length - tokens.shape[1] if self.length else -tokens.shape[1] % size
        padded = functional.pad(tokens, (0, padding), value=self.mask_id)
        sequence, number = (~revealed.all(-1).all(1)).nonzero(as_tuple=True)
        with self._evaluating() as device:
            for rows in self._batches(len(sequence), padded.shape[1], device):
                clean = padded[sequence[rows]]
                row, block, place = (~revealed[sequence[rows], :, number[rows]]).nonzero(as_tuple=True)
                column = (first + block) * size + place
                noisy = clean.index_put((row, column), torch.tensor(self.mask_id))
                logits = self._logits(self.denoiser(noisy.to(device), clean.to(device)), noisy)[row, column]
                found = self._true_scores(logits, clean[row, column])
                scores[sequence[rows][row], block, number[rows][row], place] = found
        return scores
