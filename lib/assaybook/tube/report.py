"""A model's likelihood on a whole text, as labelled perplexities and bits per byte with their error bars."""

import hashlib
import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import torch
lazy import pandas as pd

from assaybook.base.checks import real_number, whole_number
from assaybook.base.errors import InputError
from assaybook.base.numbers import Number
from assaybook.base.stats import Estimate
from assaybook.tube.likelihood import KINDS, Bounds, bounds
from assaybook.tube.models import BlockModel
from assaybook.tube.network import BlockTransformer
from assaybook.tube.sequences import Verbatim, as_groups
from assaybook.tube.text import ALPHABET, spell, tokenize

DEFAULT_WINDOW = 1024
STRETCHES = 32
NEAR_UNIFORM = 0.9
# An upper bound on the likelihood is a lower bound on the perplexity.
RELATIONS = {"exact": "=", "lower bound": "≤", "upper bound": "≥", "biased": "≈", "unknown": "≈"}


@dataclass(frozen=True, repr=False)
class Score(Number):
    """One figure for a text, such as its ELBO. `float(score)` and `f"{score:.2f}"` give its perplexity.

    Taught in :doc:`/notebooks/tube/evaluate`.

    Attributes
    ----------
    name
        The estimator's name, or "exact".
    kind
        What it is for the log-likelihood: "exact", "lower bound", "upper bound", "biased", or "unknown" for your own.
    loss
        Minus the log-likelihood, in nats a token.
    order_error
        The standard deviation of `loss` over draws of orders; inf if the orders are too few to tell.
    text_error
        The standard error of `loss` over stretches of the text; inf if the text is too short to tell.
    tokens_per_byte
        Tokens for each UTF-8 byte of the text; NaN if it was given as ids.
    """

    name: str
    kind: str
    loss: float
    order_error: float
    text_error: float
    tokens_per_byte: float

    @property
    def value(self) -> float:
        """The perplexity."""
        return self.perplexity

    @property
    def perplexity(self) -> float:
        """exp(`loss`): the number of equally likely choices that the model faces at each token."""
        return math.exp(self.loss) if self.loss < 700 else math.inf

    @property
    def bits_per_byte(self) -> float:
        """The loss in bits for each byte of the text, which can be compared across tokenizers."""
        return self.loss * self.tokens_per_byte / math.log(2)

    @property
    def vacuous(self) -> bool:
        """Whether this is a bound that any model meets: a perplexity of at least 1, or of at most infinity."""
        if self.kind == "upper bound":
            return self.loss <= 0
        return self.kind == "lower bound" and self.loss == math.inf

    def row(self) -> dict[str, Any]:
        """The figure as a row of a table.

        Returns
        -------
        dict
            Its "kind"; under "truth", how the true perplexity relates to it (≤, ≥, = or ≈); and its "perplexity" and
            "bits per byte", each followed by its errors from the orders and from the text.
        """
        bits = self.tokens_per_byte / math.log(2)
        errors = {"orders": self.order_error, "text": self.text_error}
        return {
            "kind": f"{self.kind}, vacuous" if self.vacuous else self.kind,
            "truth": RELATIONS[self.kind],
            "perplexity": self.perplexity,
            **{f"± {source}": self.perplexity * error for source, error in errors.items()},
            "bits per byte": self.bits_per_byte,
            **{f"± {source} (bits)": bits * error for source, error in errors.items()},
        }

    def __repr__(self) -> str:
        kind, sign, perplexity, orders, text, bits, *spread = self.row().values()
        line = f"{self.name} ({kind}): perplexity {sign} {perplexity:.4g} ± {orders:.2g} (orders) ± {text:.2g} (text)"
        if math.isnan(bits):
            return line
        return f"{line}; bits per byte {sign} {bits:.4g} ± {spread[0]:.2g} ± {spread[1]:.2g}"


def summarise(
    name: str,
    totals: Any,
    tokens: Any,
    *,
    order_variance: float = 0.0,
    tokens_per_byte: float = 1.0,
    kind: str = "",
) -> Score:
    """Turn the log-likelihoods of consecutive parts of a text into a perplexity with its errors.

    Neighbouring parts are alike, so they are pooled into at most 32 stretches for the text's error.
    Taught in :doc:`/notebooks/tube/estimators`.

    Parameters
    ----------
    name
        The estimator that gave the values, or "exact".
    totals
        The log-likelihood of each part in nats, (parts,).
    tokens
        Tokens in each part: one number, or (parts,).
    order_variance
        The variance of the sum of `totals` over draws of orders, in nats².
    tokens_per_byte
        Tokens for each UTF-8 byte of the text.
    kind
        What the values are for the log-likelihood. By default `KINDS` says, and for any other name it is "unknown".

    Returns
    -------
    Score
        The figure for the whole text.

    Examples
    --------
    >>> f"{summarise('exact', np.log([1 / 8, 1 / 32]), 4):.1f}"
    '2.0'
    """
    totals = np.asarray(totals, np.float64)
    tokens = np.broadcast_to(tokens, totals.shape)
    count, error = min(len(totals), STRETCHES), math.inf
    stretch = np.arange(len(totals)) * count // len(totals)
    mean = float(totals.sum() / tokens.sum())
    if count > 1 and math.isfinite(mean):
        residual = np.bincount(stretch, totals - mean * tokens)
        error = math.hypot(*residual) * math.sqrt(count / (count - 1)) / int(tokens.sum())
    spread = math.sqrt(order_variance) / int(tokens.sum())
    return Score(name, kind or KINDS.get(name, "unknown"), -mean, spread, error, tokens_per_byte)


@dataclass(frozen=True, repr=False)
class Report(Number):
    """What `evaluate` found. `float(report)` and `f"{report:.2f}"` give its perplexity.

    Taught in :doc:`/notebooks/tube/evaluate`.

    Attributes
    ----------
    scores
        Each `Score` by its name, such as "ELBO", "TUBE" or "exact".
    bounds
        The `Bounds` behind them, in which each window is a sequence.
    setup
        The model, the hash of its weights, and exactly which tokens were scored, as values that JSON can hold.
    ids
        The token ids of the whole text, (tokens,).
    tokenizer
        The tokenizer that was given, or None.
    offsets
        Where each window starts in `ids`, (windows,).
    """

    scores: Mapping[str, Score]
    bounds: Bounds
    setup: Mapping[str, Any]
    ids: np.ndarray
    tokenizer: Any = field(compare=False)
    offsets: np.ndarray

    @property
    def value(self) -> float:
        """The perplexity by ELBO_K, or the exact one, without its interval."""
        return self.perplexity.value

    @property
    def perplexity(self) -> Estimate:
        """The perplexity by ELBO_K, or the exact one, with a 95% interval for the true value on this text."""
        with np.errstate(over="ignore"):
            return Estimate(*np.exp(self._losses()).tolist())

    @property
    def bits_per_byte(self) -> Estimate:
        """Bits per byte by ELBO_K, or the exact ones, with a 95% interval for the true value on this text."""
        return Estimate(*(self._losses() * self.scores["ELBO"].tokens_per_byte / math.log(2)).tolist())

    def _losses(self) -> np.ndarray:
        found = self.bounds.overall
        return -np.array([found.value, found.high, found.low]) / self.setup["tokens"]

    def table(self) -> pd.DataFrame:
        """Every figure, with its errors.

        Returns
        -------
        pandas.DataFrame
            One row for each of `scores`, with the columns of `Score.row`.
        """
        return pd.DataFrame.from_dict(
            {name: score.row() for name, score in self.scores.items()}, orient="index"
        )

    def blocks(self) -> pd.DataFrame:
        """Where in the text the bounds are loose.

        Returns
        -------
        pandas.DataFrame
            One row a block: its `start` in `ids`, its number of `tokens`, its `text` unless ids were given, and its
            `ELBO`, `lower`, `upper` and the `width` between those two, in nats.
        """
        found = self.bounds
        start, tokens = self.offsets[found.sequence] + found.start, found.stop - found.start
        lower, upper = (found.blocks[name] for name in found.ends)
        frame = pd.DataFrame({"start": start, "tokens": tokens})
        if self.setup["tokenizer"] is not None:
            frame["text"] = [
                spell(self.ids[at : at + n], self.tokenizer) for at, n in zip(start, tokens, strict=True)
            ]
        return frame.assign(ELBO=found.blocks["ELBO"], lower=lower, upper=upper, width=upper - lower)

    def gap(self, other: Report) -> Estimate:
        """How much better another model is on the same text.

        Parameters
        ----------
        other
            Its report. One on different tokens, windows or given positions cannot be compared, and is refused.

        Returns
        -------
        Estimate
            This report's loss less the other's, in nats a token. The 95% interval is the difference of the two
            ranges, widened by the error from the choice of text.
        """
        from scipy.special import stdtrit

        same = ("window", "given", "tokens", "tokens_sha256", "documents")
        if changed := [key for key in same if self.setup[key] != other.setup[key]]:
            raise InputError(
                f"the two reports did not score the same tokens: they differ in {', '.join(changed)}"
            )
        mine, theirs = self.bounds, other.bounds
        tokens = np.bincount(mine.sequence, mine.stop - mine.start)
        paired = summarise("exact", mine.lower - theirs.lower, tokens)
        (_, my_least, my_most), (_, their_least, their_most) = self._losses(), other._losses()
        least, most = float(my_least - their_most), float(my_most - their_least)
        factor = float(stdtrit(max(1, min(len(tokens), STRETCHES) - 1), 0.975))
        return Estimate(paired.loss, least - factor * paired.text_error, most + factor * paired.text_error)

    def __repr__(self) -> str:
        head = f"{self.setup['model']} on {self.setup['tokens']:,} tokens; {self.bounds.method}"
        found = self.perplexity
        answer = [] if self.bounds.exact else [f"The perplexity is {found.low:.4g} to {found.high:.4g} (95%)"]
        return "\n  ".join([head, *answer, *map(repr, self.scores.values())])


def evaluate(
    model: BlockModel,
    text: Any,
    *,
    tokenizer: Any = None,
    window: int | None = None,
    max_lost: float = 0.01,
    seed: int = 0,
    **options: Any,
) -> Report:
    """The likelihood of a text, cut into windows that do not overlap, so that each token counts once.

    Taught in :doc:`/notebooks/tube/evaluate`.

    Parameters
    ----------
    model
        A block model, such as a `MaskedModel` or one from `load`.
    text
        A string, a list of documents, or one sequence of token ids. No window crosses from one document into the
        next. Ids have no bits per byte.
    tokenizer
        A Hugging Face tokenizer. The book's letter models need none.
    window
        Tokens in a window; by default the model's context, up to 1,024. The last window may be shorter.
    max_lost
        The share of the characters that the tokenizer may drop or call unknown. Lost text costs the model nothing.
    seed
        Fixes the orders.
    options
        Those of `bounds`: `steps`, `orders`, `surrogate`, `exact`, `estimator`, and `given` tokens in each window.

    Returns
    -------
    Report
        The perplexity and bits per byte with their 95% range, every estimator's figure, and what was scored.
    """
    given = whole_number(options.get("given", 0), "given", at_least=0)
    texts = [text] if isinstance(text, str) else text
    if isinstance(texts, list | tuple) and texts and all(isinstance(each, str) for each in texts):
        documents, setup = _tokenized(
            model, texts, tokenizer, real_number(max_lost, "max_lost", low=0, high=1)
        )
    else:
        first, *rest = as_groups(model, text, given)
        if rest or len(first) > 1:
            raise InputError("evaluate takes one text; tube.bounds takes several sequences")
        documents, setup = (
            [first[0].astype(np.int64)],
            dict.fromkeys(["tokenizer", "bytes", "lossless", "lost"]),
        )
    context = getattr(model, "context", None) or math.inf
    window = whole_number(min(context, DEFAULT_WINDOW) if window is None else window, "window")
    if min(window, max(map(len, documents))) > context:
        raise InputError(f"window is {window:,}, but the model's context is {context:,} tokens")
    ids, ends = np.concatenate(documents), np.cumsum([0, *map(len, documents)])
    spans = [
        (start, min(start + window, end))
        for begin, end in pairwise(ends)
        for start in range(begin, max(end - given, begin + 1), window)
    ]
    found = bounds(model, Verbatim(ids[start:stop] for start, stop in spans), seed=seed, **options)

    counts = found.stop - found.start
    total = int(counts.sum())
    # With given tokens left out, the scored ones stand for their share of the bytes.
    rate = len(ids) / setup["bytes"] if setup["bytes"] else math.nan
    sizes = np.bincount(found.sequence, counts)
    scores = {
        name: summarise(name, found.total(name), sizes, order_variance=spread.sum(), tokens_per_byte=rate)
        for name, spread in found.variances.items()
    }
    if model.vocabulary and scores[found.ends[0]].perplexity >= NEAR_UNIFORM * (model.vocabulary - 1):
        warnings.warn(
            f"the perplexity is near or above the vocabulary's size, {model.vocabulary:,}, as if the model guessed; "
            "check its weights, tokenizer, mask id and shift",
            stacklevel=2,
        )
    setup |= {"model": model.name, "weights_sha256": weights_hash(model), "method": found.method}
    setup |= {"window": window, "given": given, "tokens": total, "documents": len(documents)}
    setup["precision"] = precision(model)
    setup["tokens_sha256"] = hashlib.sha256(ids.astype("<i8").data).hexdigest()
    return Report(scores, found, setup, ids, tokenizer, np.array(spans)[:, 0])


def _tokenized(
    model: BlockModel, texts: Any, tokenizer: Any, max_lost: float
) -> tuple[list[np.ndarray], dict]:
    """The ids of each document that has any, and what `Report.setup` says of them."""
    if tokenizer is None and not (isinstance(model, BlockTransformer) and model.vocabulary == len(ALPHABET)):
        raise InputError("to score a string with this model, pass its tokenizer")
    parts = [tokenize(text, tokenizer) for text in texts]
    lost = sum(part.lost for part in parts) / max(sum(part.characters for part in parts), 1)
    if lost > max_lost:
        reader = "this model reads only the letters a to z, and" if tokenizer is None else "the tokenizer"
        raise InputError(
            f"{reader} loses {lost:.0%} of the text's characters, which would then cost nothing; choose a model "
            "that covers them, or raise max_lost"
        )
    if not (documents := [part.ids for part in parts if len(part.ids)]):
        raise InputError("the text is empty" if tokenizer else "the text has none of the letters a to z")
    facts = {"tokenizer": parts[0].tokenizer, "bytes": sum(part.bytes for part in parts), "lost": lost}
    return documents, facts | {"lossless": all(part.lossless for part in parts)}


def _network(model: BlockModel) -> torch.nn.Module | None:
    return model if isinstance(model, torch.nn.Module) else getattr(model, "module", None)


def precision(model: BlockModel) -> str | None:
    """The least precise type among a model's weights, such as "float32", or None for a plain function."""
    kinds = (
        {weight.dtype for weight in network.parameters()} if (network := _network(model)) is not None else []
    )
    return min(((kind.itemsize, str(kind).removeprefix("torch.")) for kind in kinds), default=(0, None))[1]


def weights_hash(model: BlockModel) -> str | None:
    """SHA-256 of the names and values of a model's weights, or None for a plain function."""
    if (module := _network(model)) is None:
        return None
    digest = hashlib.sha256()
    for name, value in sorted(module.state_dict().items()):
        digest.update(name.encode())
        digest.update(value.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()
