"""The log-likelihood of token sequences under a block model: exactly, or between two bounds.

`tokens` is one sequence, a batch, a list of sequences of any lengths, or a tokenizer's output; padding is not scored.
Results have one entry a sequence, in nats. `steps=None` is the any-order model, and `steps=T` the diffusion model with
T steps a block. The first `given` tokens of each sequence are context, and are not scored.
"""

import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from assaybook.base.checks import real_number, whole_number
from assaybook.base.errors import InputError, unknown
from assaybook.base.seeds import generator
from assaybook.base.stats import Estimate
from assaybook.tube import estimators, interval, recursion
from assaybook.tube.models import BlockModel
from assaybook.tube.orders import check_steps
from assaybook.tube.passes import MOST_SCORES_AT_ONCE, Chunk, Text
from assaybook.tube.sequences import Verbatim

LARGEST_EXACT_BLOCK = 18
LARGEST_TABLE = 2**27
TIMED_FROM_PASSES = 50_000
PROBE_SECONDS = 0.1
SECONDS_A_PARTITION_PAIR = 1e-8
# What each value is, as a statement about the log-likelihood.
KINDS = {
    "exact": "exact",
    "ELBO": "lower bound",
    "ELBO_K": "lower bound",
    "TUBE": "upper bound",
    "CUBO": "biased",
    "TVO": "biased",
    "IS-VG-B": "biased",
}


@dataclass(frozen=True, repr=False)
class Bounds:
    """The log-likelihood of each sequence: a 95% `interval` for it, and the two bounds `lower` and `upper`.

    Each bound holds only in expectation, and one draw often falls on the wrong side. If `exact`, all coincide.

    `blocks` maps the names in `KINDS` to each block's value, and `variances` to its variance over draws of
    orders. A block covers the tokens `start` to `stop` of the sequence numbered `sequence`.
    """

    blocks: Mapping[str, np.ndarray]
    variances: Mapping[str, np.ndarray]
    sequence: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    passes: int
    method: str
    orders: int = 0
    errors: np.ndarray = field(default_factory=lambda: np.zeros((4, 0)))  # see `interval.block_errors`

    @property
    def interval(self) -> tuple[np.ndarray, np.ndarray]:
        """`(low, high)` in nats for each sequence: a range that holds its true value in 95 draws of 100."""
        return self._interval(self.sequence)

    @property
    def overall(self) -> Estimate:
        """The sum of `lower` over all sequences, with a 95% interval for the true sum."""
        low, high = self._interval(np.zeros_like(self.sequence))
        return Estimate(float(self.lower.sum()), float(low[0]), float(high[0]))

    def _interval(self, owners: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = self.blocks[self.ends[0]]
        if self.exact:
            return np.bincount(owners, values), np.bincount(owners, values)
        return interval.interval(values, self.errors, owners, self.orders)

    @property
    def exact(self) -> bool:
        return "exact" in self.blocks

    @property
    def ends(self) -> tuple[str, str]:
        """The names of the lower and the upper end."""
        return ("exact", "exact") if self.exact else ("ELBO_K", "TUBE")

    @property
    def lower(self) -> np.ndarray:
        return self.total(self.ends[0])

    @property
    def upper(self) -> np.ndarray:
        return self.total(self.ends[1])

    @property
    def vacuous(self) -> np.ndarray:
        """Which sequences have an upper bound that says no more than p ≤ 1."""
        return (self.upper >= 0) & (not self.exact)

    def total(self, name: str) -> np.ndarray:
        """One of `blocks`, summed over each sequence."""
        if name not in self.blocks:
            raise unknown("value", name, self.blocks)
        return np.bincount(self.sequence, self.blocks[name])

    def __repr__(self) -> str:
        found, count = self.overall, f"over {len(self.lower)} sequence(s)"
        if self.exact:
            return f"Bounds(log p = {found.value:.6g} nats {count}; {self.method})"
        note = f", vacuous for {self.vacuous.sum()}" if self.vacuous.any() else ""
        return (
            f"Bounds(log p from {found.low:.6g} to {found.high:.6g} nats (95%) {count}; in expectation, "
            f"{found.value:.6g} is a lower bound and {self.upper.sum():.6g} an upper bound{note}; {self.method})"
        )


def exact(
    model: BlockModel, tokens: Any, *, steps: int | None = None, given: int = 0, max_hours: float = 2.0
) -> np.ndarray:
    """The exact log-likelihood of each sequence, in 2ᴸ − 1 passes for each block of L tokens.

    A request is refused at once if its blocks have over 18 tokens, or if a moment's trial of the model shows
    that it would take more than `max_hours`.

    >>> from assaybook import tube
    >>> chain = tube.markov_chain([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], block_size=2)
    >>> np.exp(tube.exact(chain, [[0, 0], [0, 1]])).round(6)
    array([0.45, 0.05])
    """
    text = Text(model, tokens, given)
    if (steps := check_steps(steps)) != 1:
        _refuse_if_too_large(text, steps, real_number(max_hours, "max_hours", low=0))
    return _exactly(text, steps).lower


def bounds(
    model: BlockModel,
    tokens: Any,
    *,
    steps: int | None = None,
    orders: int = 64,
    seed: int = 0,
    given: int = 0,
    surrogate: estimators.Split | BlockModel = "leave-one-out",
    exact: bool | None = None,
) -> Bounds:
    """A 95% range for each sequence's log-likelihood, with ELBO_K and TUBE, or its exact value if that is cheaper.

    Parameters
    ----------
    orders
        Independent orders for each block. A set of revealed positions that several share is scored once.
    surrogate
        How the orders supply TUBE's ψ (see `upper_bound`), or an ARM: any model whose block size is 1.
    exact
        None is exact when the 2ᴸ − 1 sets are no more than the orders' steps. False always samples.
    """
    text, steps = Text(model, tokens, given), check_steps(steps)
    orders, rng = whole_number(orders, "orders", at_least=2), generator(seed, "orders")
    split = isinstance(surrogate, str)
    if split and surrogate not in estimators.SPLITS:
        raise unknown("surrogate", surrogate, estimators.SPLITS)
    if not split and getattr(surrogate, "block_size", None) != 1:
        raise InputError("a surrogate model must be an ARM, which is a model with block_size=1")
    size = int((text.stop - text.start).max())
    cheaper = model.block_size <= LARGEST_EXACT_BLOCK and 2**size - 1 <= orders * min(size, steps or size)
    if exact and steps != 1:
        _refuse_if_too_large(text, steps, 2.0)
    if exact or (exact is None and (steps == 1 or cheaper)):
        return _exactly(text, steps)
    _check_orders(orders, model.block_size)

    psi = None
    if not isinstance(surrogate, str):
        each = _exactly(
            Text(surrogate, Verbatim(row for rows in text.groups for row in rows), given), 1
        ).blocks["exact"]
        psi = np.add.reduceat(each, np.cumsum(text.stop - text.start) - (text.stop - text.start))
    rules: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "ELBO": estimators.elbo,
        "ELBO_K": estimators.elbo_k,
        "TUBE": estimators.upper_bound,
        "CUBO": estimators.cubo,
        "TVO": estimators.tvo,
    }
    if orders >= 4:
        rules["IS-VG-B"] = estimators.is_vg_b
    values, variances, errors, done, passes = [], [], [], 0, 0
    for weights, cost in text.weights(steps, orders, rng):
        own = surrogate if psi is None else psi[done : done + len(weights)]
        rules["TUBE"] = partial(estimators.upper_bound, surrogate=own)
        values.append([rule(weights) for rule in rules.values()])
        errors.append(interval.block_errors(weights))
        seen = np.array([estimators.order_variance(rule, weights) for rule in rules.values()])
        # A jackknife misses the large weights that were not drawn, to which all but the ELBO are open.
        variances.append([seen[0], *np.maximum(seen[1:], errors[-1][1])])
        done, passes = done + len(weights), passes + cost
    by_name = (dict(zip(rules, np.concatenate(found, 1), strict=True)) for found in (values, variances))
    method = (
        f"{_regime(text, steps)}, {orders} orders a block, surrogate {getattr(surrogate, 'name', surrogate)}"
    )
    places = text.sequence, text.start, text.stop
    return Bounds(next(by_name), next(by_name), *places, passes, method, orders, np.concatenate(errors, 1))


def table(model: BlockModel, tokens: Any, *, given: int = 0) -> np.ndarray:
    """Every score that any order can use, (blocks, 2ᴸ − 1, L): the input of `tube.recursion`."""
    text, size = Text(model, tokens, given), model.block_size
    if (entries := len(text.start) * (2**size - 1) * size) > LARGEST_TABLE:
        raise InputError(
            f"the table would hold {entries:,} scores, over {LARGEST_TABLE:,}; use tube.exact or tube.bounds"
        )
    return np.concatenate([scores for scores, _ in text.tables()], dtype=np.float64)


def log_weights(
    model: BlockModel,
    tokens: Any,
    *,
    steps: int | None = None,
    orders: int = 64,
    seed: int = 0,
    given: int = 0,
) -> np.ndarray:
    """log p(block | order) for independent orders, (blocks, orders): the input of every estimator."""
    _check_orders(whole_number(orders, "orders"), model.block_size)
    found = Text(model, tokens, given).weights(check_steps(steps), orders, generator(seed, "orders"))
    return np.concatenate([weights for weights, _ in found])


def _check_orders(orders: int, size: int) -> None:
    if orders > (most := 4 * MOST_SCORES_AT_ONCE // size**2):
        raise InputError(f"blocks of {size} allow at most {most:,} orders, not {orders:,}")


def _exactly(text: Text, steps: int | None) -> Bounds:
    found = list(_exact_chunks(text, steps))
    values = dict(zip(("exact", "ELBO"), np.concatenate([pair for pair, _ in found], 1), strict=True))
    certain = dict.fromkeys(values, np.zeros(len(text.start)))
    passes = sum(cost for _, cost in found)
    return Bounds(
        values, certain, text.sequence, text.start, text.stop, passes, f"{_regime(text, steps)}, exact"
    )


def _exact_chunks(text: Text, steps: int | None) -> Iterator[tuple[list[np.ndarray], int]]:
    """Each chunk's log-likelihoods and ELBOs, with its passes."""
    if steps == 1 or text.model.block_size == 1:  # there is only one order
        for weights, passes in text.weights(1, 1, generator(0)):
            yield [weights[:, 0]] * 2, passes
    else:
        for scores, passes in text.tables():
            yield (
                [rule(scores, steps=steps) for rule in (recursion.log_likelihood, recursion.exact_elbo)],
                passes,
            )


def _regime(text: Text, steps: int | None) -> str:
    return f"blocks of {text.model.block_size}, {'any order' if steps is None else f'{steps} step(s)'}"


def _refuse_if_too_large(text: Text, steps: int | None, max_hours: float) -> None:
    size, blocks = text.model.block_size, len(text.start)
    passes = blocks * (2**size - 1)
    cost = f"the exact value takes {passes:,} passes (2^{size} − 1 for each of {blocks:,} blocks)"
    alternative = (
        f"tube.bounds(..., orders=64) brackets it in at most {blocks * 64 * min(size, steps or size):,}"
    )
    if size > LARGEST_EXACT_BLOCK:
        raise InputError(f"{cost}, and is limited to blocks of {LARGEST_EXACT_BLOCK}; {alternative}")
    if passes >= TIMED_FROM_PASSES and size > 1:
        hours = (
            passes * _seconds_a_pass(text) + (blocks * 3**size * SECONDS_A_PARTITION_PAIR if steps else 0)
        ) / 3600
        if hours > max_hours:
            raise InputError(
                f"{cost}, about {hours:,.1f} hours here, over tube.exact's max_hours={max_hours:g}; {alternative}"
            )


def _seconds_a_pass(text: Text) -> float:
    """Time ever more passes over one sequence until the model's start-up no longer counts."""
    size = text.model.block_size
    chunk = next(text.chunks(2**size - 1))
    blocks = len(chunk.scored) // len(chunk.tokens)
    one, best, count = Chunk(chunk.tokens[:1], chunk.first, chunk.scored[:blocks]), np.inf, 1
    while True:
        start = time.perf_counter()
        sets = np.where(one.scored, 0, 2 ** np.arange(size)).sum(1, keepdims=True).repeat(count, 1)
        _, passes = text.score(one, sets.astype(np.uint64))
        seconds = time.perf_counter() - start
        best = min(best, seconds / passes)
        if (seconds > PROBE_SECONDS and count > 1) or passes * size > MOST_SCORES_AT_ONCE // 8:
            return best
        count *= 4
