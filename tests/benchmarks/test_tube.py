"""The exact value against sampling, the leave-one-out slack, memory, and the time to refuse."""

import contextlib
import time

import numpy as np
import pytest
import torch

from assaybook import tube
from assaybook.base.errors import InputError
from assaybook.datasets.tube import passages
from assaybook.lab.inputs import Input
from assaybook.tube import recursion
from assaybook.tube.orders import draw_weights

pytestmark = pytest.mark.benchmark
BASELINE = "one batched pass a step an order"
BASELINE_TOKENS = 2**12  # the fastest batch on a CPU, and the library's own


def network(size):
    return tube.BlockTransformer.load(Input(f"kjv-block{size}").path(), device="cpu")


def windows(count):
    return torch.from_numpy(passages(Input("kjv"), count, windows=1)[:, 0])


def steps_of_orders(tokens, size, orders):
    """Batches of (sequence, rank of each position, step): every step of every order, with no reuse."""
    ranks = torch.rand(len(tokens), orders, tokens.shape[1] // size, size).argsort(-1).flatten(2)
    rows = torch.cartesian_prod(torch.arange(len(tokens)), torch.arange(orders), torch.arange(size))
    for batch in rows.split(BASELINE_TOKENS // tokens.shape[1]):
        sequence, order, step = batch.T
        yield sequence, order, ranks[sequence, order], step[:, None]


@torch.inference_mode()
def sampled(logits_of, tokens, size, orders):
    """TUBE as the paper computes it. `logits_of(noisy, clean)` predicts every block."""
    weights = torch.zeros(len(tokens), tokens.shape[1] // size, orders)
    for sequence, order, ranks, step in steps_of_orders(tokens, size, orders):
        clean = tokens[sequence]
        logits = logits_of(clean.masked_fill(ranks >= step, 27), clean)
        scores = logits.log_softmax(-1).gather(-1, clean[..., None])[..., 0] * (ranks == step)
        weights.transpose(1, 2).index_put_(
            (sequence, order), scores.unflatten(1, (-1, size)).sum(-1), accumulate=True
        )
    return tube.upper_bound(weights, "half").sum(1)


def block_by_block(denoiser, size):
    """The same call for a denoiser that can score only one block in a pass."""

    def logits_of(noisy, clean):
        parts = []
        for start in range(0, clean.shape[1], size):
            ids = torch.cat([clean[:, :start], noisy[:, start : start + size]], 1)
            parts.append(denoiser(ids)[:, start:])
        return torch.cat(parts, 1)

    return logits_of


@pytest.mark.parametrize(("size", "orders", "count"), [(4, 24, 16), (8, 256, 1)])
def test_any_denoiser(bench, size, orders, count):
    denoiser, tokens = network(size), windows(count)[:, :32]
    model = tube.MaskedModel(denoiser, mask_id=27, block_size=size, later="cut")
    bench.report(
        f"tube.exact, any denoiser, blocks of {size}, {tokens.numel():,} tokens, against {orders} orders",
        ours=bench.time(lambda: tube.exact(model, tokens)),
        peer=BASELINE,
        theirs=bench.time(lambda: sampled(block_by_block(denoiser, size), tokens, size, orders), repeats=3),
        at_least=5,
    )


@pytest.mark.parametrize(("size", "orders", "count"), [(4, 24, 32), (8, 256, 2)])
def test_with_a_cache(bench, size, orders, count):
    model, tokens = network(size), windows(count)
    estimate = sampled(model.doubled, tokens, size, orders)
    assert estimate.sum() == pytest.approx(tube.exact(model, tokens).sum(), rel=0.1)
    bench.report(
        f"tube.exact, cached model, blocks of {size}, {tokens.numel():,} tokens, against {orders} orders",
        ours=bench.time(lambda: tube.exact(model, tokens)),
        peer=f"{BASELINE}, all blocks at once",
        theirs=bench.time(lambda: sampled(model.doubled, tokens, size, orders), repeats=3, warm_up=False),
        at_least=10,
    )


def test_the_recursion_costs_little_beside_the_passes(bench):
    model, tokens = network(16), windows(1)[:, :16]
    start = time.perf_counter()
    table = tube.table(model, tokens)
    passes = time.perf_counter() - start
    bench.report(
        "The recursion for a block of 16, for 1, 2, 4, 8 and 16 steps",
        ours=bench.time(lambda: recursion.log_likelihoods(table, [1, 2, 4, 8, 16])),
        peer="the block's 65,535 passes",
        theirs=passes,
        at_least=10,
    )


def test_leave_one_out_at_half_the_passes(bench):
    model, tokens, redraws = network(16), windows(1)[:, :32], 2000
    table, rng = tube.table(model, tokens), np.random.default_rng(0)
    exact = recursion.log_likelihood(table)[:, None]

    def slack(in_surrogate):
        """Given ψ, the mean of TUBE is known exactly."""
        weights = draw_weights(table, redraws * in_surrogate, None, rng)
        psi = tube.elbo_k(weights.reshape(len(table), redraws, -1))
        return (tube.tangent(exact, psi) - exact).mean()

    half, loo = slack(256 // 2), slack(129 - 1)
    theirs, ours = (tube.bounds(model, tokens, orders=orders).passes for orders in (256, 129))
    what = "Blocks of 16, leave-one-out on 129 orders"
    bench.note(
        f"{what}: slack in nats a block",
        f"{loo:.3f}",
        f"half split on 256: {half:.3f}",
        goal="within 20%",
        met=loo < 1.2 * half,
    )
    literal = len(table) * 256 * 16
    bench.note(
        f"{what}: passes for {len(table)} blocks",
        f"{ours:,}",
        f"half split on 256: {literal:,}, or {theirs:,} with our reuse",
        f"{literal / ours:.2f}×",
        "2×",
        met=literal >= 2 * ours,
    )


def test_memory_is_flat(bench):
    source = """
import numpy as np, torch
from assaybook import tube
torch.manual_seed(0)
denoiser = torch.nn.Sequential(torch.nn.Embedding(50_000, 2), torch.nn.Linear(2, 50_000))
model = tube.MaskedModel(denoiser, mask_id=49_999, block_size=4)
tube.bounds(model, np.random.default_rng(0).integers(49_999, size=({}, 16)))
"""
    short, long = (
        bench.memory(
            f"tube.bounds, 50,000-token vocabulary, {16 * count:,} tokens", source.format(count), at_most_gb=2
        )
        for count in (16, 160)
    )
    assert long < short + 0.15  # the allocator may keep one batch of logits


def test_refusal_is_quick(bench):
    model, tokens = network(16), windows(3000)
    start = time.perf_counter()
    with contextlib.suppress(InputError):
        tube.exact(model, tokens)
    bench.report(
        "tube.exact refuses 192,000 tokens in blocks of 16",
        ours=time.perf_counter() - start,
        at_most_seconds=3,
    )
