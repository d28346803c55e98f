"""A user's estimator, as a plain function of the log weights."""

import math
from functools import partial

import numpy as np
import pytest
from tests.tube.toys import every_weight, hand_model, mixer, transformer

from assaybook import tube
from assaybook.base.errors import InputError

BLOCK = [2, 0, 1, 1]


def best_order(log_weights):
    return log_weights.max(axis=-1)


def test_it_finds_the_best_of_two_orders_worked_by_hand():
    found = tube.bounds(hand_model(), [0, 0], estimator=best_order)
    assert not found.exact
    assert found.total("best_order") == pytest.approx([math.log(0.5 * 0.9)])


def test_it_finds_the_best_of_every_order_in_each_sequence():
    model, sequences = mixer(4), [BLOCK, BLOCK[::-1]]
    found = tube.bounds(model, sequences, steps=2, orders=400, estimator=best_order)
    listed = [every_weight(model.denoiser, 3, tokens, range(4), 2).max() for tokens in sequences]
    assert found.total("best_order") == pytest.approx(listed)


def test_one_that_overwrites_its_input_moves_no_other_figure():
    def destructive(log_weights):
        log_weights -= 7
        return log_weights.mean(axis=-1) + 7

    plain = tube.bounds(mixer(4), BLOCK * 3, orders=16, exact=False)
    found = tube.bounds(mixer(4), BLOCK * 3, orders=16, estimator=destructive)
    assert found.overall == plain.overall
    for name, values in plain.blocks.items():
        np.testing.assert_array_equal(found.blocks[name], values)
    assert found.blocks["destructive"] == pytest.approx(plain.blocks["ELBO"])


@pytest.mark.filterwarnings("ignore:the perplexity is near")
def test_it_joins_a_report_with_no_claim_to_be_a_bound():
    report = tube.evaluate(
        transformer(4), "in the beginning", orders=8, estimator=partial(tube.cubo, power=1)
    )
    assert report.table().loc["cubo", "kind"] == "unknown"
    assert float(report.scores["cubo"]) == pytest.approx(report.scores["ELBO_K"].perplexity)
    assert f"{report:.3f}" == f"{report.scores['ELBO_K']:.3f}" == f"{report.perplexity.value:.3f}"
    assert f"{report}" == repr(report)


def test_one_that_takes_only_all_the_orders_has_a_value_and_no_error_bar():
    found = tube.bounds(mixer(4), BLOCK, orders=8, estimator=lambda log_w: log_w @ np.full(8, 1 / 8))
    assert found.total("<lambda>") == pytest.approx(found.total("ELBO"))
    assert found.variances["<lambda>"] == [math.inf]


def TUBE(log_weights):
    return log_weights[:, 0]


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (np.mean, r"shape \(2,\), not \(\)"),
        (lambda log_w: log_w.mean(axis=0), r"shape \(2,\), not \(8,\)"),
        (lambda log_w: log_w[:, 0] * np.nan, "NaN for 2 of 2 blocks"),
        (lambda log_w: None, "returned None"),
        (lambda log_w: ["a", "b"], "real numbers"),
        (lambda: 0, "failed on log weights of shape .* TypeError"),
        ("cubo", "must be a function"),
        (TUBE, "name of a built-in"),
    ],
)
def test_a_faulty_one_is_refused_with_the_cause(estimator, message):
    with pytest.raises(InputError, match=message):
        tube.bounds(mixer(4), BLOCK * 2, orders=8, estimator=estimator)


def test_it_cannot_be_asked_for_with_an_exact_value():
    with pytest.raises(InputError, match="exact=True draws none"):
        tube.bounds(mixer(4), BLOCK, exact=True, estimator=best_order)
