import itertools
import math

import numpy as np
import pytest
from scipy.special import logsumexp, softmax
from tests.tube.toys import every_weight, log_mean, mixer, transformer

from assaybook import tube
from assaybook.base.errors import InputError
from assaybook.tube import passes, recursion
from assaybook.tube.estimators import SPLITS

BLOCK = [2, 0, 1, 1]
HAND = np.log([0.1, 0.2, 0.3, 0.6])


def test_the_worked_example():
    assert tube.elbo_k(HAND) == pytest.approx(-1.203973, abs=1e-6)
    found = [tube.upper_bound(HAND, split) for split in ("half", "swapped", "leave-one-out")]
    assert found == pytest.approx([0.102880, -0.681147, -1.010649], abs=1e-6)


def test_the_rivals_equal_their_formulas():
    weights = np.random.default_rng(0).normal(-900, 2, (5, 12))
    assert tube.cubo(weights, power=3) == pytest.approx(
        (logsumexp(3 * weights, 1) - math.log(12)) / 3, abs=1e-9
    )
    tilted = [(softmax(weights * step / 7, 1) * weights).sum(1) for step in range(1, 8)]
    assert tube.tvo(weights, partitions=7) == pytest.approx(np.mean(tilted, 0), abs=1e-9)
    x, y = np.exp(weights + 900).reshape(5, 2, 3, 2).mean(-1).swapaxes(0, 1)
    assert tube.is_vg_b(weights, pairs=3) == pytest.approx(
        np.log(x).mean(1) + np.log((y / x).mean(1)) - 900, abs=1e-9
    )


def test_reusing_the_orders_for_the_surrogate_gives_the_lower_bound():
    assert tube.upper_bound(HAND, tube.elbo_k(HAND)) == pytest.approx(tube.elbo_k(HAND))


def test_the_symmetric_splits_never_fall_below_elbo_k():
    weights = np.random.default_rng(0).normal(0, 3, (2000, 6))
    for split in ("swapped", "leave-one-out"):
        assert (tube.upper_bound(weights, split) >= tube.elbo_k(weights) - 1e-12).all()


def test_leave_one_out_survives_one_dominant_weight():
    assert tube.upper_bound([0.0, -50.0, -50.0]) == pytest.approx(math.exp(50) / 3)


def test_overflow_is_infinite_with_a_warning():
    with pytest.warns(RuntimeWarning, match="infinite"):
        assert tube.upper_bound([-800.0, 0.0], "half") == math.inf
    assert tube.upper_bound(np.float32([-100, 0]), "half") == pytest.approx(math.exp(100))


@pytest.mark.parametrize(("split", "in_surrogate"), [("half", 2), ("swapped", 2), ("leave-one-out", 3)])
def test_over_every_draw_of_four_orders_the_mean_is_the_population_bound(split, in_surrogate):
    weights = every_weight(mixer(3).denoiser, 3, BLOCK[:3], range(3), None)
    p = np.exp(weights).mean()
    psi = np.exp(list(itertools.product(weights, repeat=in_surrogate))).mean(1)
    mean = tube.upper_bound(list(itertools.product(weights, repeat=4)), split).mean()
    assert mean == pytest.approx(np.mean(np.log(psi) + p / psi - 1), abs=1e-12)
    assert mean > math.log(p)


@pytest.mark.parametrize("steps", [None, 2, 3])
def test_by_simulation_the_mean_is_the_population_bound(steps):
    model, arm, copies = mixer(4), mixer(1, seed=1), np.tile(BLOCK, (4000, 1))
    weights = every_weight(model.denoiser, 3, BLOCK, range(4), steps)
    p, psi = math.exp(log_mean(weights)), math.exp(tube.exact(arm, BLOCK)[0])
    pairs = np.add.outer(np.exp(weights), np.exp(weights)) / 2
    fixed = tube.bounds(model, copies, steps=steps, orders=3, surrogate=arm, exact=False)
    own = tube.bounds(model, copies, steps=steps, orders=3, exact=False)
    for draws, expected in [
        (fixed.upper, math.log(psi) + p / psi - 1),
        (own.upper, np.mean(np.log(pairs) + p / pairs - 1)),
        (own.total("ELBO"), weights.mean()),
    ]:
        assert abs(draws.mean() - expected) < 4 * draws.std() / math.sqrt(len(draws))
    assert own.lower.mean() < math.log(p) < own.upper.mean()


@pytest.mark.parametrize("split", SPLITS)
def test_the_error_bar_for_orders_matches_their_spread(split):
    found = tube.bounds(
        mixer(4, scale=0.7), np.tile(BLOCK, (1500, 1)), orders=32, surrogate=split, exact=False
    )
    for name, values in found.blocks.items():
        assert math.sqrt(found.variances[name].mean()) == pytest.approx(values.std(), rel=0.2), name


@pytest.mark.parametrize("steps", [None, 3])
def test_sampled_orders_of_a_short_block_average_to_its_likelihood(steps):
    model, tokens = mixer(4), [*BLOCK, 0, 2, 1]
    weights = tube.log_weights(model, tokens, steps=steps, orders=40_000, given=1)
    assert tube.elbo_k(weights).sum() == pytest.approx(
        tube.exact(model, tokens, steps=steps, given=1)[0], abs=0.03
    )
    table = tube.table(model, tokens, given=1)
    again = tube.weights_from_table(table, orders=40_000, steps=steps, seed=0)
    assert again.mean(1) == pytest.approx(recursion.exact_elbo(table, steps=steps), abs=0.03)


@pytest.mark.parametrize(
    ("size", "orders", "steps", "is_exact"),
    [
        (4, 4, None, True),
        (4, 3, None, False),
        (8, 32, None, True),
        (8, 32, 2, False),
        (16, 64, None, False),
        (16, 2, 1, True),
    ],
)
def test_the_exact_value_is_returned_where_it_is_cheaper(size, orders, steps, is_exact):
    model, tokens = mixer(size), BLOCK * 4
    found = tube.bounds(model, tokens, steps=steps, orders=orders)
    assert found.passes == len(model.denoiser.inputs) == len(set(model.denoiser.inputs))
    assert found.exact == is_exact == ("exact" in repr(found))
    if is_exact:
        assert found.lower == found.upper == pytest.approx(tube.exact(model, tokens, steps=steps))


def test_results_follow_the_seed_and_not_the_chunks(monkeypatch):
    model, tokens = transformer(8), np.random.default_rng(0).integers(27, size=(3, 29))
    whole, table = tube.bounds(model, tokens, orders=6), tube.table(model, tokens[0], given=9)
    assert not np.allclose(tube.bounds(model, tokens, orders=6, seed=1).upper, whole.upper, atol=1e-4, rtol=0)
    monkeypatch.setattr(passes, "MOST_SCORES_AT_ONCE", 100)
    np.testing.assert_allclose(tube.bounds(model, tokens, orders=6).upper, whole.upper, atol=1e-4)
    np.testing.assert_allclose(tube.table(model, tokens[0], given=9), table, atol=1e-5)


def test_the_largest_block():
    found = tube.bounds(mixer(64, longest=64, scale=0.0), BLOCK * 16, orders=3)
    assert [found.lower[0], found.upper[0]] == pytest.approx([-64 * math.log(3)] * 2)


@pytest.mark.filterwarnings("ignore:the perplexity is near")
def test_a_vacuous_bound_is_called_so():
    report = tube.evaluate(mixer(8, scale=8.0), BLOCK * 4, orders=2, steps=2)
    assert report.bounds.vacuous.all()
    assert "vacuous" in repr(report.bounds)
    assert "vacuous" in repr(report.scores["TUBE"])
    assert report.table().loc["TUBE", "kind"] == "upper bound, vacuous"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"orders": 1}, "at least 2"),
        ({"surrogate": "halve"}, "'half'"),
        ({"surrogate": mixer(2)}, "block_size=1"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        tube.bounds(mixer(4), BLOCK, **options)


def test_drawing_from_a_table_in_pieces_changes_no_weight(monkeypatch):
    table = np.random.default_rng(0).normal(size=(7, 15, 4))
    whole = tube.weights_from_table(table, orders=9, steps=3, seed=1)
    monkeypatch.setattr("assaybook.tube.orders.DRAWN_AT_ONCE", 80)
    pieces = tube.weights_from_table(table, orders=9, steps=3, seed=1)
    np.testing.assert_array_equal(pieces, whole)
    with pytest.raises(InputError, match="at most 8,388,608 orders"):
        tube.weights_from_table(table, orders=10**9, steps=3, seed=1)


@pytest.mark.parametrize("seed", [-1, 0.5, np.random.default_rng(0)])
def test_drawing_from_a_table_refuses_what_is_no_seed(seed):
    with pytest.raises(InputError, match="seed must be"):
        tube.weights_from_table(np.zeros((1, 3, 2)), seed=seed)
