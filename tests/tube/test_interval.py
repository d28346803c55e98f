"""The 95% range against exact values, on texts that played no part in setting its constants."""

import numpy as np
import pytest

from assaybook import tube
from assaybook.datasets.tube import split
from assaybook.lab.inputs import Input
from assaybook.studies.tube_likelihood import shipped
from assaybook.tube.interval import block_errors, interval
from assaybook.tube.orders import draw_weights


def letters(count):
    return tube.tokenize(split(Input("kjv"), "test")[60_000 : 60_010 + count]).ids[:count]


def measured(tables, lengths, orders, redraws, steps=None):
    """For runs of each number of blocks in `lengths`: the coverage, and the median width over the true spread."""
    rng, truth, values, errors = np.random.default_rng(orders), [], [], []
    for table in tables:
        weights = draw_weights(table, orders * redraws, steps, rng).reshape(-1, orders)
        truth.append(tube.recursion.log_likelihood(np.asarray(table, float), steps=steps))
        values.append(tube.elbo_k(weights))
        errors.append(block_errors(weights))
    truth, values, errors = np.concatenate(truth), np.concatenate(values), np.concatenate(errors, 1)
    found = {}
    for length in lengths:
        block, redraw = np.divmod(np.arange(len(values)), redraws)
        owners = block // length * redraws + redraw
        low, high = (end.reshape(-1, redraws) for end in interval(values, errors, owners, orders))
        exact = np.bincount(np.arange(len(truth)) // length, truth)[:, None]
        spread = np.ptp(
            np.quantile(np.bincount(owners, values).reshape(-1, redraws), [0.025, 0.975], axis=1), axis=0
        )
        found[length] = (
            np.mean((low <= exact) & (exact <= high)),
            np.median(np.median(high - low, 1) / spread),
        )
        print(
            f"coverage L={table.shape[-1]} blocks={length} orders={orders} steps={steps}",
            *np.round(found[length], 3),
        )
    return found


@pytest.fixture(scope="module")
def table():
    return tube.table(shipped("kjv-block8"), letters(512).reshape(-1, 64))


@pytest.mark.parametrize("orders", [16, 64])
def test_the_range_holds_the_truth_and_is_not_idly_wide(table, orders):
    for coverage, width in measured([table], [4, 64], orders, redraws=200).values():
        assert coverage >= 0.93
        assert 1 <= width <= 3


def test_bounds_and_reports_give_it():
    model, ids = shipped("kjv-block8"), letters(32)
    exact = tube.exact(model, ids)[0]
    found = tube.bounds(model, [ids] * 40, orders=16)
    low, high = found.interval
    assert (
        np.sum((low <= exact) & (exact <= high))
        >= 37
        > np.sum((found.lower <= exact) & (exact <= found.upper))
    )
    report = tube.evaluate(model, ids, orders=16)
    ends = np.exp(-np.concatenate(report.bounds.interval) / 32)
    assert [report.perplexity.high, report.perplexity.low] == pytest.approx(ends)
    assert np.ravel(tube.bounds(model, ids, exact=True).interval).tolist() == [exact] * 2


@pytest.mark.parametrize("spread", [0.3, 1.5])
def test_the_normal_bias_and_variance_are_those_of_a_simulation(spread):
    weights = np.random.default_rng(0).normal(0, spread, (20_000, 64))
    bias, variance, predicted, fall = (
        np.median(block_errors(weights), axis=1)[:2].tolist() + block_errors(weights)[2:].mean(1).tolist()
    )
    estimates = tube.elbo_k(weights)
    assert bias == pytest.approx(spread**2 / 2 - estimates.mean(), rel=0.15, abs=6e-4)
    assert variance == pytest.approx(estimates.var(), rel=0.2)
    assert predicted == pytest.approx(fall, rel=0.2)


def test_impossible_and_equal_orders_and_too_few():
    weights = np.array([[-2.0] * 16, [-np.inf] * 16, [-np.inf, -3.0] * 8])
    low, high = interval(tube.elbo_k(weights), block_errors(weights), np.arange(3), 16)
    assert [*low[:2], *high[:2]] == pytest.approx([-2, -np.inf, -2, 0])
    assert low[2] < -3 - np.log(2) - 0.3 and high[2] > -3 - np.log(2) + 0.3
    assert np.ravel(
        interval(np.array([-5.0]), block_errors(weights[:1, :2]), np.zeros(1, int), 2)
    ) == pytest.approx([-8, 0], abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("size", [8, 16])
def test_coverage_on_the_letter_models(size):
    model = shipped(f"kjv-block{size}")
    tables = [tube.table(model, window).astype(np.float32) for window in letters(4096).reshape(-1, 64)]
    check(tables, [32 // size, 512 // size, 4096 // size])


@pytest.mark.slow
def test_coverage_on_a_pretrained_model(outside_data):
    model, tokenizer = tube.load("distilbert/distilbert-base-uncased", block_size=8, later="cut")
    text = (outside_data("wikitext2") / "test.txt").read_text(encoding="utf-8")[100:9000].replace("<unk>", "")
    ids = tube.tokenize(text, tokenizer).ids[: 16 * 56]
    check([tube.table(model, window).astype(np.float32) for window in ids.reshape(-1, 16)], [1, 2, 14, 112])


def check(tables, lengths):
    found = {
        (k, steps): measured(tables, lengths, k, 400, steps) for k in (16, 64, 256) for steps in (None, 4)
    }
    for (_, steps), by_length in found.items():
        for coverage, width in by_length.values():
            assert coverage >= 0.93
            # With few steps the weights' tail is lighter, and the range more cautious.
            assert width <= 3 or steps
