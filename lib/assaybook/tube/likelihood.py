"""The log-likelihood of token sequences under a block model: exactly, or between two bounds.

`tokens` is one sequence, a batch, a list of sequences of any lengths, or a tokenizer's output; padding is not scored.
Results have one entry a sequence, in nats. `steps=None` is the any-order model, and `steps=T` the diffusion model with
T steps a block. The first `given` tokens of each sequence are context, and are not scored.
"""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from assaybook.base.checks import real_number, whole_number
from assaybook.base.errors import InputError, unknown
from assaybook.base.own import own_name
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
#: What each figure is for the log-likelihood: exact, a lower bound, an upper bound, or biased.
KINDS = {
    "exact": "exact",
    "ELBO": "lower bound",
    "ELBO_K": "lower bound",
    "TUBE": "upper bound",
    "TUBE, leave-one-out": "upper bound",
    "CUBO": "biased",
    "TVO": "biased",
    "IS-VG-B": "biased",
}


@dataclass(frozen=True, repr=False)
class Bounds:
    """What `bounds` found: a 95% `interval` for each sequence's log-likelihood, and the bounds `lower` and `upper`.

    Each bound holds only in expectation, and one draw often falls on the wrong side. If `exact`, all coincide.
    Taught in :doc:`/notebooks/tube/evaluate`.

    Attributes
    ----------
    blocks
        Each figure by its name, such as "ELBO_K" or that of your own estimator: nats, (blocks,).
    variances
        The variance of each of those values over draws of orders, in nats². It is inf with too few orders to tell.
    sequence
        The number of the sequence that each block belongs to, (blocks,).
    start, stop
        The place of each block's first scored token in its sequence, and the place after its last, (blocks,).
    passes
        The sets of revealed positions that the model scored, over all blocks.
    method
        How the values were made, in words.
    orders
        Orders drawn for each block; 0 if the values are exact.
    errors
        What `interval` is built from, (4, blocks): ELBO_K's bias and variance if log weights are normal, and its
        predicted and its real fall with half of the orders.
    """

    blocks: Mapping[str, np.ndarray]
    variances: Mapping[str, np.ndarray]
    sequence: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    passes: int
    method: str
    orders: int = 0
    errors: np.ndarray = field(default_factory=lambda: np.zeros((4, 0)))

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
        """Whether the log-likelihood was computed exactly, with no sampling."""
        return "exact" in self.blocks

    @property
    def ends(self) -> tuple[str, str]:
        """The names in `blocks` of `lower` and `upper`: "ELBO_K" and "TUBE", or "exact" twice."""
        return ("exact", "exact") if self.exact else ("ELBO_K", "TUBE")

    @property
    def lower(self) -> np.ndarray:
        """ELBO_K in nats, (sequences,): below the log-likelihood on average. If `exact`, the log-likelihood itself."""
        return self.total(self.ends[0])

    @property
    def upper(self) -> np.ndarray:
        """TUBE in nats, (sequences,): above the log-likelihood on average. If `exact`, the log-likelihood itself."""
        return self.total(self.ends[1])

    @property
    def vacuous(self) -> np.ndarray:
        """Which sequences have an upper bound that says no more than p ≤ 1."""
        if self.exact:
            return np.zeros(len(self.upper), bool)
        return self.upper >= 0

    def total(self, name: str) -> np.ndarray:
        """One figure, summed over the blocks of each sequence.

        Parameters
        ----------
        name
            A key of `blocks`, such as "ELBO".

        Returns
        -------
        numpy.ndarray
            Nats, (sequences,).
        """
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

    Blocks of over 18 tokens are refused, unless they are written in one step.
    Taught in :doc:`/notebooks/tube/tangent_bound`.

    Parameters
    ----------
    model
        A block model, such as a `MaskedModel` or one from `load`.
    tokens
        Token ids: one sequence, a batch, a list of sequences of any lengths, or a tokenizer's output. Padding is not
        scored.
    steps
        Denoising steps for each block. None is the any-order model, which reveals one token a step.
    given
        Leading tokens of each sequence that are context, and are not scored.
    max_hours
        A request is refused at once if a moment's trial of the model shows that it would take longer.

    Returns
    -------
    numpy.ndarray
        Nats, (sequences,).

    Examples
    --------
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
    estimator: estimators.Estimator | None = None,
) -> Bounds:
    """A 95% range for each sequence's log-likelihood, with ELBO_K and TUBE, or its exact value if that is cheaper.

    Taught in :doc:`/notebooks/tube/evaluate`.

    Parameters
    ----------
    model
        A block model, such as a `MaskedModel` or one from `load`.
    tokens
        Token ids: one sequence, a batch, a list of sequences of any lengths, or a tokenizer's output. Padding is not
        scored.
    steps
        Denoising steps for each block. None is the any-order model, which reveals one token a step.
    orders
        Independent orders for each block. A set of revealed positions that several share is scored once.
    seed
        Fixes the orders.
    given
        Leading tokens of each sequence that are context, and are not scored.
    surrogate
        How the orders supply TUBE's ψ (see `upper_bound`), or an ARM: any model whose block size is 1.
    exact
        None is exact when the 2ᴸ − 1 sets are no more than the orders' steps. False always samples, and True never.
    estimator
        Your own function from log weights (blocks, orders) to nats (blocks,). It gets the same orders as the
        others, and stands beside them under its own name. With one, orders are always drawn.

    Returns
    -------
    Bounds
        The range and both bounds for each sequence, and every estimator's value for each block.

    Examples
    --------
    >>> from assaybook import tube
    >>> chain = tube.markov_chain([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], block_size=2)
    >>> def best_order(log_weights):
    ...     return log_weights.max(axis=-1)
    >>> found = tube.bounds(chain, [0, 0], estimator=best_order)
    >>> np.exp([found.lower[0], found.total("best_order")[0]]).round(6)
    array([0.45, 0.45])
    """
    text, steps = Text(model, tokens, given), check_steps(steps)
    orders, rng = whole_number(orders, "orders", at_least=2), generator(seed, "orders")
    if isinstance(surrogate, str):
        if surrogate not in estimators.SPLITS:
            raise unknown("surrogate", surrogate, estimators.SPLITS)
    elif getattr(surrogate, "block_size", None) != 1:
        raise InputError("a surrogate model must be an ARM, which is a model with block_size=1")
    if estimator is not None and exact:
        raise InputError("an estimator needs sampled orders, and exact=True draws none")
    size = int((text.stop - text.start).max())
    cheaper = model.block_size <= LARGEST_EXACT_BLOCK and 2**size - 1 <= orders * min(size, steps or size)
    if exact and steps != 1:
        _refuse_if_too_large(text, steps, 2.0)
    if exact or (exact is None and estimator is None and (steps == 1 or cheaper)):
        return _exactly(text, steps)
    _check_orders(orders, model.block_size)

    rules = _rules(orders, estimator)
    by_arm = None if isinstance(surrogate, str) else _blocks_by_arm(surrogate, text)
    values, variances, errors, done, passes = [], [], [], 0, 0
    for weights, cost in text.weights(steps, orders, rng):
        guess = surrogate if by_arm is None else by_arm[done : done + len(weights)]
        rules["TUBE"] = partial(estimators.upper_bound, surrogate=guess)
        values.append([rule(weights) for rule in rules.values()])
        errors.append(interval.block_errors(weights))
        of_elbo, *of_others = (estimators.order_variance(rule, weights) for rule in rules.values())
        # A jackknife misses the large weights that were not drawn, to which all but the ELBO are open.
        if_normal = errors[-1][1]
        variances.append([of_elbo, *np.maximum(of_others, if_normal)])
        done, passes = done + len(weights), passes + cost
    surrogate_name = getattr(surrogate, "name", surrogate)
    return Bounds(
        blocks=dict(zip(rules, np.concatenate(values, 1), strict=True)),
        variances=dict(zip(rules, np.concatenate(variances, 1), strict=True)),
        sequence=text.sequence,
        start=text.start,
        stop=text.stop,
        passes=passes,
        method=f"{_regime(text, steps)}, {orders} orders a block, surrogate {surrogate_name}",
        orders=orders,
        errors=np.concatenate(errors, 1),
    )


def _rules(orders: int, own: estimators.Estimator | None) -> dict[str, estimators.Estimator]:
    """The estimators that `bounds` reports, by name: the ELBO first, and a user's own last."""
    rules = {name: estimators.ESTIMATORS[name] for name in ("ELBO", "ELBO_K", "TUBE", "CUBO", "TVO")}
    if orders >= 4:
        rules["IS-VG-B"] = estimators.is_vg_b
    if own is not None:
        if not callable(own):
            raise InputError(f"estimator must be a function of log weights, not {type(own).__name__}")
        if own_name(own) in KINDS:
            raise InputError(f"{own_name(own)!r} is the name of a built-in figure; rename your estimator")
        rules[own_name(own)] = partial(estimators.apply_own, own)
    return rules


def _blocks_by_arm(arm: BlockModel, text: Text) -> np.ndarray:
    """The log-probability that a left-to-right model gives to each block of `text`."""
    sequences = Verbatim(row for rows in text.groups for row in rows)
    each_token = _exactly(Text(arm, sequences, text.given), 1).blocks["exact"]
    lengths = text.stop - text.start
    return np.add.reduceat(each_token, np.cumsum(lengths) - lengths)


def table(model: BlockModel, tokens: Any, *, given: int = 0) -> np.ndarray:
    """Every score that any order can use: the input of `tube.recursion` and `weights_from_table`.

    Taught in :doc:`/notebooks/tube/tangent_bound`.

    Parameters
    ----------
    model
        A block model, such as a `MaskedModel` or one from `load`.
    tokens
        Token ids: one sequence, a batch, a list of sequences of any lengths, or a tokenizer's output. Padding is not
        scored.
    given
        Leading tokens of each sequence that are context, and are not scored.

    Returns
    -------
    numpy.ndarray
        (blocks, 2ᴸ − 1, L) for blocks of L tokens. `table[block, S, i]` is the log-probability of the true token at
        position i when the positions whose bits are set in S are shown, and zero if i is one of them.
    """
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
    """The log weights of random orders: the input of every estimator.

    Taught in :doc:`/notebooks/tube/tangent_bound`.

    Parameters
    ----------
    model
        A block model, such as a `MaskedModel` or one from `load`.
    tokens
        Token ids: one sequence, a batch, a list of sequences of any lengths, or a tokenizer's output. Padding is not
        scored.
    steps
        Denoising steps for each block. None is the any-order model, which reveals one token a step.
    orders
        Independent orders for each block.
    seed
        Fixes the orders. They are those of `bounds` with the same seed.
    given
        Leading tokens of each sequence that are context, and are not scored.

    Returns
    -------
    numpy.ndarray
        log p(block | order) in nats, (blocks, orders), with the blocks of one sequence after those of another.
    """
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
