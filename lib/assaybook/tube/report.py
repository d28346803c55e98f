"""A model's likelihood on a whole text, as labelled perplexities and bits per byte with their error bars."""

import hashlib
import math
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from assaybook.base.checks import whole_number
from assaybook.base.errors import InputError
from assaybook.base.stats import Estimate
from assaybook.tube.likelihood import KINDS, Bounds, bounds
from assaybook.tube.models import BlockModel
from assaybook.tube.network import BlockTransformer
from assaybook.tube.passes import as_groups
from assaybook.tube.text import ALPHABET, spell, tokenize

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_WINDOW = 1024
STRETCHES = 32
NEAR_UNIFORM = 0.9
# An upper bound on the likelihood is a lower bound on the perplexity.
RELATIONS = {"exact": "=", "lower bound": "≤", "upper bound": "≥", "biased": "≈"}


@dataclass(frozen=True, repr=False)
class Score:
    """One figure for a text. `kind` describes the log-likelihood: exact, lower bound, upper bound or biased.

    `loss` is minus the log-likelihood, in nats a token. `order_error` is its standard deviation over draws of
    orders, and `text_error` its standard error over stretches of the text; either is inf if it cannot be told.
    """

    name: str
    kind: str
    loss: float
    order_error: float
    text_error: float
    tokens_per_byte: float

    @property
    def perplexity(self) -> float:
        return math.exp(self.loss) if self.loss < 700 else math.inf

    @property
    def bits_per_byte(self) -> float:
        return self.loss * self.tokens_per_byte / math.log(2)

    @property
    def vacuous(self) -> bool:
        """Whether this is a bound that any model meets: a perplexity of at least 1, or of at most infinity."""
        return (
            self.loss <= 0
            if self.kind == "upper bound"
            else self.kind == "lower bound" and self.loss == math.inf
        )

    def row(self) -> dict[str, Any]:
        """The figure in both units, each with both errors."""
        bits = self.tokens_per_byte / math.log(2)
        errors = {"orders": self.order_error, "text": self.text_error}
        return {
            "kind": self.kind + ", vacuous" * self.vacuous,
            "truth": RELATIONS[self.kind],
            "perplexity": self.perplexity,
            **{f"± {source}": self.perplexity * error for source, error in errors.items()},
            "bits per byte": self.bits_per_byte,
            **{f"± {source} (bits)": bits * error for source, error in errors.items()},
        }

    def __repr__(self) -> str:
        kind, sign, perplexity, orders, text, bits, *spread = self.row().values()
        line = f"{self.name} ({kind}): perplexity {sign} {perplexity:.4g} ± {orders:.2g} (orders) ± {text:.2g} (text)"
        return line + (
            ""
            if math.isnan(bits)
            else f"; bits per byte {sign} {bits:.4g} ± {spread[0]:.2g} ± {spread[1]:.2g}"
        )


def summarise(
    name: str,
    totals: Any,
    tokens: Any,
    *,
    order_variance: float = 0.0,
    tokens_per_byte: float = 1.0,
    kind: str = "",
) -> Score:
    """The `Score` of log-likelihood `totals` over consecutive parts of a text, of `tokens` tokens each.

    Neighbouring parts are alike, so they are pooled into at most 32 stretches for the text's error.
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
    return Score(name, kind or KINDS[name], -mean, spread, error, tokens_per_byte)


@dataclass(frozen=True, repr=False)
class Report:
    """What `evaluate` found. `setup` records the model, its weights' hash, and exactly which tokens were scored."""

    scores: Mapping[str, Score]
    bounds: Bounds
    setup: Mapping[str, Any]
    ids: np.ndarray
    tokenizer: Any = field(compare=False)

    def table(self) -> "pd.DataFrame":
        """One row a figure."""
        import pandas as pd

        return pd.DataFrame.from_dict(
            {name: score.row() for name, score in self.scores.items()}, orient="index"
        )

    def blocks(self) -> "pd.DataFrame":
        """One row a block: its first token's place, its text, and its bracket in nats."""
        import pandas as pd

        found = self.bounds
        start, tokens = found.sequence * self.setup["window"] + found.start, found.stop - found.start
        lower, upper = (found.blocks[name] for name in found.ends)
        frame = pd.DataFrame({"start": start, "tokens": tokens})
        if self.setup["tokenizer"] is not None:
            frame["text"] = [
                spell(self.ids[at : at + n], self.tokenizer) for at, n in zip(start, tokens, strict=True)
            ]
        return frame.assign(ELBO=found.blocks["ELBO"], lower=lower, upper=upper, width=upper - lower)

    def gap(self, other: "Report") -> Estimate:
        """How much better `other` is, in nats a token: the brackets' difference, widened by a paired 95% interval.

        Reports on different tokens, windows or given positions cannot be compared, and are refused.
        """
        from scipy.special import stdtrit

        same = ("window", "given", "tokens", "tokens_sha256")
        if changed := [key for key in same if self.setup[key] != other.setup[key]]:
            raise InputError(
                f"the two reports did not score the same tokens: they differ in {', '.join(changed)}"
            )
        mine, theirs = self.bounds, other.bounds
        tokens = np.bincount(mine.sequence, mine.stop - mine.start)
        least = summarise("exact", mine.upper - theirs.lower, tokens)
        most = summarise("exact", mine.lower - theirs.upper, tokens)
        factor = float(stdtrit(max(1, min(len(tokens), STRETCHES) - 1), 0.975))
        middle = (least.loss + most.loss) / 2
        return Estimate(middle, least.loss - factor * least.text_error, most.loss + factor * most.text_error)

    def __repr__(self) -> str:
        head = f"{self.setup['model']} on {self.setup['tokens']:,} tokens; {self.bounds.method}"
        return "\n  ".join([head, *map(repr, self.scores.values())])


def evaluate(
    model: BlockModel, text: Any, *, tokenizer: Any = None, window: int | None = None, **options: Any
) -> Report:
    """The likelihood of a text, cut into windows that do not overlap, so that each token counts once.

    Parameters
    ----------
    text
        A string, or one sequence of token ids. Ids have no bits per byte.
    tokenizer
        A Hugging Face tokenizer. The book's letter models need none.
    window
        Tokens in a window; by default the model's context, up to 1,024. The last window may be shorter.
    options
        Those of `bounds`: `steps`, `orders`, `seed`, `surrogate`, `exact`, and `given` tokens in each window.
    """
    setup: dict[str, Any] = {"tokenizer": None, "bytes": None, "lossless": None}
    if isinstance(text, str):
        if tokenizer is None and not (
            isinstance(model, BlockTransformer) and model.vocabulary == len(ALPHABET)
        ):
            raise InputError("to score a string with this model, pass its tokenizer")
        setup = dict(vars(tokenize(text, tokenizer)))
        ids = setup.pop("ids")
    else:
        first, *rest = as_groups(text)
        if rest or len(first) > 1:
            raise InputError("evaluate takes one text; tube.bounds takes several sequences")
        ids = first[0].astype(np.int64)
    context = getattr(model, "context", None) or math.inf
    window = whole_number(min(context, DEFAULT_WINDOW) if window is None else window, "window")
    if min(window, len(ids)) > context:
        raise InputError(f"window is {window:,}, but the model's context is {context:,} tokens")
    given = whole_number(options.get("given", 0), "given", at_least=0)
    windows = np.split(ids, range(window, max(len(ids) - given, 0), window))
    found = bounds(model, [part[:window] for part in windows], **options)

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
    setup |= {"window": window, "given": given, "tokens": total}
    setup["tokens_sha256"] = hashlib.sha256(ids.astype("<i8").data).hexdigest()
    return Report(scores, found, setup, ids, tokenizer)


def weights_hash(model: BlockModel) -> str | None:
    """SHA-256 of the names and values of a model's weights, or None for a plain function."""
    module = model if isinstance(model, torch.nn.Module) else getattr(model, "module", None)
    if module is None:
        return None
    digest = hashlib.sha256()
    for name, value in sorted(module.state_dict().items()):
        digest.update(name.encode())
        digest.update(value.detach().cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()
