"""Trials of the TUBE pages. Each scores held-out passages, and returns log-likelihoods in nats."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from assaybook import tube
from assaybook.base.devices import choose_device
from assaybook.base.errors import InputError
from assaybook.base.seeds import generator
from assaybook.lab.grid import cached
from assaybook.lab.inputs import Input, registry
from assaybook.lab.records import study
from assaybook.studies.tube_text import CONTEXT, passages
from assaybook.studies.tube_training import Recipe, trained
from assaybook.tube import recursion
from assaybook.tube.estimators import SPLITS
from assaybook.tube.orders import check_draws

ESTIMATORS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "CUBO": tube.cubo,
    "TVO": tube.tvo,
    "IS-VG-B": tube.is_vg_b,
    "TUBE": partial(tube.upper_bound, surrogate="half"),
    "TUBE, leave-one-out": tube.upper_bound,
    "ELBO_K": tube.elbo_k,
    "ELBO": tube.elbo,
}
REGIMES = (1, 2, 4, 8, 16, None)
SHORT_PASSAGE = 4  # windows, for the trials that need a whole table
LARGEST_TABLED_BLOCK = 8
SMALLEST_CACHED_BLOCK = 8


def shipped(model: Input | str) -> tube.BlockTransformer:
    """One of the book's models, such as "kjv-block8", on a GPU if there is one."""
    return tube.BlockTransformer.load((Input(model) if isinstance(model, str) else model).path()).to(
        choose_device()
    )


def open_model(name: str, *, block_size: int | None = None, **options: Any) -> tuple[tube.BlockModel, Any]:
    """A model and its tokenizer: one of the book's, a file from `BlockTransformer.save`, or what `tube.load` takes."""
    if name.startswith("kjv-") or name.endswith(".safetensors"):
        own = name.startswith("kjv-") and (name in registry() or not Path(name).exists())
        model = shipped(name) if own else tube.BlockTransformer.load(name).to(choose_device())
        if block_size not in (None, model.block_size):
            raise InputError(f"{name} was trained for blocks of {model.block_size}, not {block_size}")
        return model, None
    return tube.load(name, block_size=block_size, **options)


def regimes(block_size: int) -> list[int | None]:
    """The paper's rows for one block size: 1, 2, 4, ... steps up to the block size, then any order."""
    return [steps for steps in REGIMES if steps is None or steps <= block_size]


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


@study(name="tube.estimator_draws", version=1, rtol=1e-3, atol=5e-3)
def estimator_draws(
    *, model: Input, text: Input | Path, passage: int, of: int, orders: Sequence[int], redraws: int, seed: int
) -> dict[str, Any]:
    """One passage's exact values for each regime, and every estimator's on fresh orders.

    `draws` is (regimes, numbers of orders, redraws, estimators). `bank` is ELBO_K over all the redraws' orders.
    """
    table = _table(model, passages(text, of, windows=SHORT_PASSAGE)[passage], redraws * max(orders))
    rows, draws, bank = regimes(table.shape[-1]), [], []
    for steps in rows:
        rng = generator(seed, "estimators", model.name, passage, steps or 0)
        weights = tube.weights_from_table(table, orders=redraws * max(orders), steps=steps, rng=rng)
        bank.append(tube.elbo_k(weights).sum())
        weights = weights.reshape(len(table), redraws, -1)
        draws.append(
            [[rule(weights[..., :count]).sum(0) for rule in ESTIMATORS.values()] for count in orders]
        )
    return {
        "exact": recursion.log_likelihoods(table, rows).sum(1),
        "exact_cubo": recursion.log_likelihoods(2 * table, rows).sum(1) / 2,
        "bank": np.array(bank),
        "draws": np.array(draws, np.float32).swapaxes(2, 3),
    }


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
    """One passage's exact value, relative variance of the weights and ARMs' values, block by block; and slacks.

    `self_slack` and `window_slack` (numbers of orders, redraws) are the exact slack of a surrogate made of that
    many orders, for each block or for each window. `splits` (splits, numbers of orders, redraws) is TUBE less
    the exact value when twice that many orders supply both the surrogate and the estimate.
    """
    tokens = passages(text, of, windows=SHORT_PASSAGE)[passage]
    table = _table(model, tokens, 2 * redraws * max(orders))
    exact = recursion.log_likelihood(table, steps=steps)
    rng = generator(seed, "surrogates", model.name, passage)
    weights = tube.weights_from_table(table, orders=2 * redraws * max(orders), steps=steps, rng=rng)
    ratios = weights.reshape(len(table), redraws, -1) - exact[:, None, None]  # so that p = 1
    by_window = ratios.reshape(len(tokens), -1, *ratios.shape[1:]).sum(1)

    def slack(log_ratios: np.ndarray) -> np.ndarray:
        return np.array([tube.tangent(0, tube.elbo_k(log_ratios[..., :count])).sum(0) for count in orders])

    splits = [
        [tube.upper_bound(ratios[..., : 2 * count], form).sum(0) for count in orders] for form in SPLITS
    ]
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
    """Train an ARM and a model for each block size alike, and score `of` passages with them all.

    `elbo`, `lower` and `upper` are (block sizes, `REGIMES`, passages), in nats a character. Up to blocks of 8 the
    last two are the exact value; beyond, they are ELBO_K and leave-one-out TUBE, and `noise` has their variances.
    """
    windows = passages(text, of)  # first, so that too short a text is refused before any training
    arm, *models = trained(text, [Recipe(size, updates, seed, batch) for size in (1, *block_sizes)])
    tokens, characters = windows.reshape(-1, CONTEXT), windows[0].size
    values = np.zeros((3, len(models), len(REGIMES), of))
    noise = np.zeros((len(models), len(REGIMES), 2))
    for index, model in enumerate(models):
        if model.block_size <= LARGEST_TABLED_BLOCK:
            for part in np.array_split(np.arange(of), -(-of // 32)):
                table = tube.table(model, windows[part].reshape(-1, CONTEXT))
                exact = recursion.log_likelihoods(table, REGIMES)
                found = np.array(
                    [[recursion.exact_elbo(table, steps=steps) for steps in REGIMES], exact, exact]
                )
                values[:, index][..., part] = found.reshape(3, len(REGIMES), len(part), -1).sum(-1)
            continue
        for row, steps in enumerate(REGIMES):
            bracket = tube.bounds(model, tokens, steps=steps, orders=orders, seed=seed)
            values[:, index, row] = np.reshape(
                [bracket.total("ELBO"), bracket.lower, bracket.upper], (3, of, -1)
            ).sum(-1)
            noise[index, row] = [bracket.variances[end].sum() / tokens.size**2 for end in bracket.ends]
    named = dict(zip(("elbo", "lower", "upper"), (values / characters).astype(np.float32), strict=True))
    return {"arm": tube.exact(arm, tokens).reshape(of, -1).sum(1) / characters, **named, "noise": noise}
