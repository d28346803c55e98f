"""Trials of the TUBE pages. Each scores held-out passages, and returns log-likelihoods in nats."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from assaybook import tube
from assaybook.base.seeds import derive_seed
from assaybook.datasets.tube import CONTEXT, passages
from assaybook.lab.grid import cached
from assaybook.lab.inputs import Input
from assaybook.lab.records import study
from assaybook.studies.tube_training import Recipe, trained
from assaybook.tube import recursion
from assaybook.tube.estimators import Estimator, apply_own
from assaybook.tube.orders import check_draws

__all__ = ["REGIMES", "estimator_draws", "gap_after_training", "own_draws", "shipped", "surrogate_draws"]

#: The numbers of denoising steps in the paper's rows, with None for the any-order model.
REGIMES = (1, 2, 4, 8, 16, None)
SHORT_PASSAGE = 4  # windows, for the trials that need a whole table
LARGEST_TABLED_BLOCK = 8
SMALLEST_CACHED_BLOCK = 8
PASSAGES_AT_ONCE = 32


def shipped(model: Input | str, *, device: str | None = None) -> tube.BlockTransformer:
    """One of the book's letter models. Taught in :doc:`/book/manual/tube`.

    Parameters
    ----------
    model
        Its name, such as "kjv-arm" or "kjv-block8".
    device
        Where the weights go, such as "cpu". None or "auto" is a CUDA GPU if there is one.

    Returns
    -------
    BlockTransformer
        The trained model.
    """
    source = Input(model) if isinstance(model, str) else model
    return tube.BlockTransformer.load(source.path(), device=device)


@study(name="tube.block_scores", version=1)
def block_scores(*, model: Input, tokens: np.ndarray) -> dict[str, Any]:
    """`tube.table`, in the single precision that the network computes it in."""
    return {"table": tube.table(shipped(model), tokens).astype(np.float32)}


def _table(model: Input, tokens: np.ndarray, orders: int) -> np.ndarray:
    """The table from which to draw `orders`. Large blocks' are cached, so other orders or seeds need no pass."""
    network = shipped(model)
    check_draws(tokens.size // network.block_size, network.block_size, orders)
    if network.block_size < SMALLEST_CACHED_BLOCK:
        return tube.table(network, tokens)
    return cached(block_scores, model=model, tokens=tokens)["table"].astype(np.float64)


def _regimes(table: np.ndarray) -> list[int | None]:
    return [steps for steps in REGIMES if steps is None or steps <= table.shape[-1]]


def _redrawn(
    table: np.ndarray, redraws: int, orders: int, seed: int, *place: str | int
) -> Iterator[np.ndarray]:
    """Log weights (blocks, redraws, orders) for each regime. `place` names the model and the passage."""
    for steps in _regimes(table):
        own_seed = derive_seed(seed, "estimators", *place, steps or 0)
        weights = tube.weights_from_table(table, orders=redraws * orders, steps=steps, seed=own_seed)
        yield weights.reshape(len(table), redraws, orders)


@study(name="tube.estimator_draws", version=1, rtol=1e-3, atol=5e-3)
def estimator_draws(
    *, model: Input, text: Input | Path, passage: int, of: int, orders: Sequence[int], redraws: int, seed: int
) -> dict[str, Any]:
    """One passage's exact log-likelihood, and every estimate of it. Taught in :doc:`/notebooks/tube/estimators`.

    Parameters
    ----------
    model, text, passage, of
        A shipped model scores the passage of this number, out of `of` held-out ones of 256 characters from `text`.
    orders, redraws, seed
        The numbers of orders a block to try, how often they are drawn afresh, and what fixes them.

    Returns
    -------
    dict
        Nats, for each of `REGIMES` up to the block size: `exact`, CUBO's limit `exact_cubo`, and `bank`, ELBO_K over
        the orders of all redraws. `draws` is (regimes, numbers of orders, redraws, `tube.ESTIMATORS`).
    """
    table = _table(model, passages(text, of, windows=SHORT_PASSAGE)[passage], redraws * max(orders))
    rules, draws, bank = tube.ESTIMATORS.values(), [], []
    for weights in _redrawn(table, redraws, max(orders), seed, model.name, passage):
        draws.append([[rule(weights[..., :count]).sum(0) for rule in rules] for count in orders])
        bank.append(tube.elbo_k(weights.reshape(len(table), -1)).sum())
    return {
        "exact": recursion.log_likelihoods(table, _regimes(table)).sum(1),
        "exact_cubo": recursion.log_likelihoods(2 * table, _regimes(table)).sum(1) / 2,
        "bank": np.array(bank),
        "draws": np.array(draws, np.float32).swapaxes(2, 3),
    }


@study(name="tube.own_draws", version=1, rtol=1e-3, atol=5e-3)
def own_draws(
    *,
    estimator: Estimator,
    model: Input,
    text: Input | Path,
    passage: int,
    of: int,
    orders: Sequence[int],
    redraws: int,
    seed: int,
) -> dict[str, Any]:
    """Your estimator on the very orders of `estimator_draws`. Taught in :doc:`/notebooks/tube/estimators`.

    Parameters
    ----------
    estimator
        A function from log weights (blocks, orders) to nats (blocks,).
    model, text, passage, of, orders, redraws, seed
        As for `estimator_draws`.

    Returns
    -------
    dict
        `draws` has its estimates for the passage in nats, (regimes, numbers of orders, redraws).
    """
    table = _table(model, passages(text, of, windows=SHORT_PASSAGE)[passage], redraws * max(orders))
    draws = []
    for weights in _redrawn(table, redraws, max(orders), seed, model.name, passage):
        draws.append([apply_own(estimator, weights[..., :count]).sum(0) for count in orders])
    return {"draws": np.array(draws)}


@study(name="tube.surrogate_draws", version=1, rtol=2e-3, atol=5e-3)
def surrogate_draws(
    *,
    model: Input,
    arms: Sequence[Input],
    text: Input | Path,
    passage: int,
    of: int,
    steps: int | None,
    orders: Sequence[int],
    redraws: int,
    seed: int,
) -> dict[str, Any]:
    """TUBE's slack on one passage, with each surrogate. Taught in :doc:`/notebooks/tube/surrogates`.

    Parameters
    ----------
    model, text, passage, of, orders, redraws, seed
        As for `estimator_draws`, with `orders` counting those in the surrogate.
    arms, steps
        The shipped left-to-right models to try as surrogates, and the denoising steps (None for any order).

    Returns
    -------
    dict
        For each block: `exact` (log p), `variance` (of the weights, over p²) and `arms` (log ψ, a row an ARM).
        `self_slack` and `window_slack` are (numbers of orders, redraws): the slack with a tangent for each block,
        or each window. `splits` is that of TUBE on twice as many orders, with a first axis for `tube.SPLITS`.
    """
    tokens, total = passages(text, of, windows=SHORT_PASSAGE)[passage], 2 * redraws * max(orders)
    table = _table(model, tokens, total)
    exact = recursion.log_likelihood(table, steps=steps)
    own_seed = derive_seed(seed, "surrogates", model.name, passage)
    weights = tube.weights_from_table(table, orders=total, steps=steps, seed=own_seed)
    ratios = weights.reshape(len(table), redraws, -1) - exact[:, None, None]  # so that p = 1
    by_window = ratios.reshape(len(tokens), -1, *ratios.shape[1:]).sum(1)

    def slack(log_ratios: np.ndarray) -> np.ndarray:
        return np.array([tube.tangent(0, tube.elbo_k(log_ratios[..., :count])).sum(0) for count in orders])

    splits = [[tube.upper_bound(ratios[..., : 2 * n], form).sum(0) for n in orders] for form in tube.SPLITS]
    each_token = np.array([tube.table(shipped(arm), tokens) for arm in arms])
    return {
        "exact": exact,
        "variance": np.expm1(recursion.log_likelihood(2 * table, steps=steps) - 2 * exact),
        "arms": each_token.reshape(len(arms), len(table), -1).sum(-1),
        "self_slack": slack(ratios).astype(np.float32),
        "window_slack": slack(by_window),
        "splits": np.array(splits, np.float32),
    }


@study(name="tube.gap_after_training", version=1, rtol=2e-3)
def gap_after_training(
    *,
    text: Input | Path,
    block_sizes: Sequence[int],
    updates: int,
    batch: int,
    seed: int,
    of: int,
    orders: int,
) -> dict[str, Any]:
    """Train an ARM and block models alike, and score them. Taught in :doc:`/notebooks/tube/likelihood_gap`.

    Parameters
    ----------
    text, of
        The text to train on, and how many of its held-out passages of 512 characters to score.
    block_sizes, updates, batch, seed
        The block models to train beside the ARM, and the `Recipe` that all share.
    orders
        Orders for each block of over 8 tokens. Smaller blocks are scored exactly.

    Returns
    -------
    dict
        Log-likelihoods in nats a character. `arm` is (passages,); `elbo`, `lower` and `upper` are (block sizes,
        `REGIMES`, passages). The last two are exact, or ELBO_K and leave-one-out TUBE. `noise` has the variances
        of their means over draws of orders, (block sizes, `REGIMES`, 2).
    """
    windows = passages(text, of)  # first, so that too short a text is refused before any training
    arm, *models = trained(text, [Recipe(size, updates, seed, batch) for size in (1, *block_sizes)])
    tokens, characters = windows.reshape(-1, CONTEXT), windows[0].size
    totals = np.zeros((3, len(models), len(REGIMES), of))
    noise = np.zeros((len(models), len(REGIMES), 2))
    for index, model in enumerate(models):
        if model.block_size <= LARGEST_TABLED_BLOCK:
            parts = np.split(windows, range(PASSAGES_AT_ONCE, of, PASSAGES_AT_ONCE))
            totals[:, index] = np.concatenate([_exact_totals(model, part) for part in parts], -1)
            continue
        for row, steps in enumerate(REGIMES):
            bracket = tube.bounds(model, tokens, steps=steps, orders=orders, seed=seed)
            by_window = np.array([bracket.total("ELBO"), bracket.lower, bracket.upper])
            totals[:, index, row] = by_window.reshape(3, of, -1).sum(-1)
            noise[index, row] = [bracket.variances[end].sum() / tokens.size**2 for end in bracket.ends]
    elbo, lower, upper = (totals / characters).astype(np.float32)
    by_arm = tube.exact(arm, tokens).reshape(of, -1).sum(1) / characters
    return {"arm": by_arm, "elbo": elbo, "lower": lower, "upper": upper, "noise": noise}


def _exact_totals(model: tube.BlockTransformer, windows: np.ndarray) -> np.ndarray:
    """The ELBO, and the exact value as both ends of a bracket: (3, `REGIMES`, passages), in nats."""
    table = tube.table(model, windows.reshape(-1, CONTEXT))
    elbo = [recursion.exact_elbo(table, steps=steps) for steps in REGIMES]
    exact = recursion.log_likelihoods(table, REGIMES)
    return np.array([elbo, exact, exact]).reshape(3, len(REGIMES), len(windows), -1).sum(-1)
