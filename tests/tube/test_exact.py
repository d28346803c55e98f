import itertools
import math

import numpy as np
import pytest
import torch
from tests.tube.toys import brute_force, every_weight, hand_model, log_mean, mixer, transformer, uniform

from assaybook import tube
from assaybook.base.errors import InputError
from assaybook.tube import recursion

TOKENS = [2, 0, 1, 1, 0, 2, 2, 1, 0, 1, 2, 0]


@pytest.mark.parametrize("steps", [None, 1, 2, 3, 5])
@pytest.mark.parametrize("size", [1, 2, 3, 4])
def test_exact_values_equal_brute_force(size, steps):
    model, tokens = mixer(size), TOKENS[:size]
    weights = every_weight(model.denoiser, 3, tokens, range(size), steps)
    table = tube.table(model, tokens)
    assert tube.exact(model, tokens, steps=steps) == pytest.approx([log_mean(weights)], abs=1e-12)
    assert recursion.log_likelihood(table, steps=steps) == pytest.approx([log_mean(weights)], abs=1e-12)
    assert recursion.exact_elbo(table, steps=steps) == pytest.approx([weights.mean()], abs=1e-12)
    assert recursion.log_likelihood(2 * table, steps=steps) == pytest.approx(
        [log_mean(2 * weights)], abs=1e-12
    )


@pytest.mark.parametrize("steps", [None, 1, 2])
@pytest.mark.parametrize(
    ("length", "size", "given", "later"), [(12, 6, 0, "cut"), (10, 4, 1, "masked"), (11, 3, 4, "cut")]
)
def test_several_blocks_a_short_last_one_and_given_tokens(length, size, given, later, steps):
    model, tokens = mixer(size, later=later), TOKENS[:length]
    expected = brute_force(model.denoiser, 3, tokens, size, steps, given=given, cut=later == "cut")
    assert tube.exact(model, tokens, steps=steps, given=given) == pytest.approx([expected], abs=1e-12)


@pytest.mark.parametrize("steps", [None, 1, 2, 7])
@pytest.mark.parametrize(("length", "size"), [(3, 3), (4, 2), (5, 4)])
def test_probabilities_sum_to_one(length, size, steps):
    every = list(itertools.product(range(3), repeat=length))
    assert np.exp(tube.exact(mixer(size), every, steps=steps)).sum() == pytest.approx(1, abs=1e-12)
    assert np.exp(
        tube.exact(transformer(size, symbols=3, context=12), every, steps=steps)
    ).sum() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(("steps", "chance"), [(None, 0.265), (1, 0.2), (2, 0.2325), (4, 0.24875)])
def test_the_worked_example(steps, chance):
    assert np.exp(tube.exact(hand_model(), [0, 0], steps=steps)) == pytest.approx([chance])


def test_many_steps_approach_the_any_order_model():
    model = mixer(6)
    assert tube.exact(model, TOKENS, steps=10**6) == pytest.approx(tube.exact(model, TOKENS), abs=1e-4)


def test_one_recursion_serves_every_number_of_steps():
    table, regimes = tube.table(mixer(6), TOKENS), [2, None, 9, 1, 4]
    apart = [recursion.log_likelihood(table, steps=steps) for steps in regimes]
    np.testing.assert_allclose(recursion.log_likelihoods(table, regimes), apart, atol=1e-12)


def test_a_markov_chain_has_its_own_likelihood_in_any_order():
    start, step = np.array([0.2, 0.3, 0.5]), np.array([[0.1, 0.8, 0.1], [0.3, 0.2, 0.5], [0.6, 0.1, 0.3]])
    truth = math.log(start[TOKENS[0]]) + np.log(step[TOKENS[:-1], TOKENS[1:]]).sum()
    chain = tube.markov_chain(start, step, block_size=6)
    found = tube.bounds(chain, TOKENS, orders=4)
    assert not found.exact
    assert np.concatenate([tube.exact(chain, TOKENS), found.lower, found.upper]) == pytest.approx([truth] * 3)


@pytest.mark.parametrize("steps", [None, 2, 3])
def test_nothing_underflows(steps):
    model = mixer(4, scale=3000.0)
    expected = brute_force(model.denoiser, 3, TOKENS, 4, steps)
    assert expected < -800
    assert tube.exact(model, TOKENS, steps=steps) == pytest.approx([expected], rel=1e-12)


def test_likely_and_very_unlikely_blocks_share_a_table():
    models = [mixer(4, scale=scale) for scale in (1.0, 3000.0, 300.0, 2.0)]
    table = np.concatenate([tube.table(model, TOKENS[:4]) for model in models])
    expected = [brute_force(model.denoiser, 3, TOKENS[:4], 4, 5) for model in models]
    assert max(expected) > -20 and min(expected) < -800
    assert recursion.log_likelihood(table.tolist(), steps=5) == pytest.approx(expected, rel=1e-12)


def test_a_misshapen_table_is_named():
    with pytest.raises(InputError, match=r"not \(1, 9, 4\)"):
        tube.weights_from_table(np.zeros((1, 9, 4)), orders=2, steps=None, seed=0)


@pytest.mark.parametrize(("steps", "chance"), [(None, 0.5), (2, 0.375)])
def test_tokens_of_probability_zero(steps, chance):
    def copier(ids):
        other = ids.flip(1)[..., None]
        return torch.where(other == 2, 0.5, (other == torch.arange(2)).double()).log()

    model = tube.MaskedModel(copier, mask_id=2, block_size=2)
    assert np.exp(tube.exact(model, [[0, 0], [0, 1]], steps=steps)) == pytest.approx([chance, 0.5 - chance])


def test_each_revealed_set_is_evaluated_once():
    model = mixer(4)
    tube.exact(model, TOKENS[:10], steps=3, given=1)
    assert len(model.denoiser.inputs) == len(set(model.denoiser.inputs)) == 7 + 15 + 3


def test_sequences_of_any_lengths_and_types():
    model, rows = mixer(4), [TOKENS[:8], TOKENS[4:], TOKENS[:5]]
    apart = np.concatenate([tube.exact(model, row) for row in rows])
    assert tube.exact(model, [rows[0], np.array(rows[1], np.uint8), torch.tensor(rows[2])]) == pytest.approx(
        apart
    )
    assert tube.exact(model, torch.tensor(rows[:2], dtype=torch.int32)) == pytest.approx(apart[:2])


def test_a_block_too_large_is_refused_before_any_pass():
    model = mixer(32, longest=32)
    with pytest.raises(InputError, match=r"4,294,967,295 passes.*tube\.bounds.*2,048"):
        tube.exact(model, [0] * 32)
    assert not model.denoiser.inputs
    assert tube.exact(uniform(27, 64), [0] * 64, steps=1) == pytest.approx([-64 * math.log(27)])


def test_a_text_too_long_is_refused_with_its_cost():
    with pytest.raises(InputError, match=r"65,535,000,000 passes.*hours.*tube\.bounds"):
        tube.exact(uniform(3, 16), np.zeros((10**6, 16), np.uint8))
    with pytest.raises(InputError, match="table would hold"):
        tube.table(uniform(3, 16), np.zeros((200, 16), int))


@pytest.mark.parametrize(
    ("tokens", "options", "message"),
    [
        ([], {}, "empty"),
        ([[0, 1], []], {}, "empty"),
        ([0.5, 1], {}, "whole-number"),
        ("abc", {}, "evaluate takes text"),
        ([[[0, 1]]], {}, "more than two axes"),
        ([0, 3], {}, "mask id 3"),
        ([0, -1], {}, "outside"),
        ([0, 1], {"steps": 0}, "steps"),
        ([0, 1], {"steps": 2.5}, "steps"),
        ([0, 1], {"given": 2}, "none to score"),
    ],
)
def test_bad_input_is_named(tokens, options, message):
    for function in (tube.exact, tube.bounds):
        with pytest.raises(InputError, match=message):
            function(mixer(2), tokens, **options)
