import itertools

import numpy as np
import pytest
import torch
from scipy.stats import chisquare
from tests.tube.toys import Mixer, brute_force, mixer, transformer
from torch import nn

from assaybook import tube
from assaybook.base.errors import InputError
from assaybook.tube.passes import Text


def three_ways(network):
    facts = {"mask_id": network.mask_id, "block_size": network.block_size}
    return [
        network,
        tube.MaskedModel(network, **facts),
        tube.DoubledModel(network.doubled, **facts, module=network),
    ]


@pytest.mark.parametrize("size", [1, 2, 4, 8])
def test_the_cache_and_the_doubled_input_give_the_plain_networks_scores(size):
    tokens = np.random.default_rng(0).integers(27, size=(3, 24))
    cached, plain, doubled = (tube.table(model, tokens, given=3) for model in three_ways(transformer(size)))
    np.testing.assert_allclose(cached, plain, atol=1e-5)
    np.testing.assert_allclose(doubled, plain, atol=1e-5)


@pytest.mark.parametrize("steps", [None, 2])
def test_the_cached_likelihood_equals_brute_force(steps):
    network, tokens = transformer(4), [5, 0, 20, 8, 1, 26, 3, 3]
    assert tube.exact(network, tokens, steps=steps) == pytest.approx(
        [brute_force(network, 27, tokens, 4, steps)], abs=1e-4
    )


@pytest.mark.parametrize(
    "model", [*three_ways(transformer(4, symbols=3)), mixer(4), mixer(4, later="cut", shifted=True)]
)
def test_no_later_block_and_no_masked_token_is_visible(model):
    tokens = torch.tensor([[2, 0, 1, 1, 0, 2, 2, 1, 0, 1, 2, 0]])
    for shown in itertools.product([False, True], repeat=4):
        revealed = torch.tensor(shown).expand(1, 3, 2, 4).clone()
        scores = model.score(tokens, revealed)[0, 1, 0]
        for place in range(12):
            changed = tokens.clone()
            changed[0, place] = (changed[0, place] + 1) % 3
            moved = (model.score(changed, revealed)[0, 1, 0] != scores).tolist()
            if place >= 8:
                assert not any(moved)
            elif place >= 4 and not shown[place - 4]:
                assert moved == [index == place - 4 for index in range(4)]  # only what it is asked about
            else:
                assert moved == [not flag for flag in shown]


def test_the_prefix_passes_through_the_network_once():
    network, rows = transformer(4), []
    network.layers[0].qkv.register_forward_hook(lambda _, inputs, out: rows.append(out[..., 0].numel()))
    tube.exact(network, np.zeros((1, 64), int))
    assert sum(rows) == 64 + 16 * 64  # the text, then 15 passes a block in two rows of 8


def test_samples_follow_the_exact_likelihood():
    network = transformer(2, symbols=2, context=4)
    every = np.array(list(itertools.product(range(2), repeat=4)))
    counts = np.bincount(tube.sample(network, 20_000).numpy() @ [8, 4, 2, 1], minlength=16)
    chances = np.exp(tube.exact(network, every))
    assert chisquare(counts, 20_000 * chances / chances.sum()).pvalue > 0.001


def test_dropout_is_off_while_scoring_and_on_again_afterwards():
    denoiser = nn.Sequential(Mixer(), nn.Dropout(0.5))
    model = tube.MaskedModel(denoiser, mask_id=3, block_size=4)
    assert tube.exact(model, [0, 1, 2, 0]) == pytest.approx(tube.exact(mixer(4), [0, 1, 2, 0]))
    assert denoiser[1].training
    method = tube.MaskedModel(denoiser.forward, mask_id=3, block_size=4)
    assert tube.exact(method, [0, 1, 2, 0]) == pytest.approx(tube.exact(model, [0, 1, 2, 0]))
    with pytest.raises(InputError, match="draws random numbers"):
        tube.exact(tube.MaskedModel(lambda ids: denoiser(ids), mask_id=3, block_size=4), [0, 1, 2, 0])


def test_the_mask_may_be_any_id():
    model = tube.MaskedModel(
        lambda ids: torch.zeros(*ids.shape, 5, dtype=torch.bfloat16), mask_id=0, block_size=2
    )
    assert np.exp(tube.exact(model, [1, 4])) == pytest.approx([1 / 16])


def test_a_large_network_works_through_a_window_in_pieces(monkeypatch):
    model, tokens = mixer(4, longest=48), np.random.default_rng(0).integers(3, size=(2, 45))
    whole, before = tube.bounds(model, tokens, orders=3), len(list(Text(model, tokens).chunks(15)))
    monkeypatch.setattr("assaybook.tube.models.LARGE_NETWORK", 1000)
    assert (before, len(list(Text(model, tokens).chunks(15)))) == (1, 6)
    assert tube.bounds(model, tokens, orders=3).upper == pytest.approx(whole.upper)


def test_a_large_vocabulary_comes_in_small_batches():
    sizes = []

    def denoiser(ids):
        sizes.append(ids.numel() * 50_000)
        return torch.zeros(1).expand(*ids.shape, 50_000)

    tube.exact(tube.MaskedModel(denoiser, mask_id=0, block_size=4), np.ones((20, 8), int))
    assert sum(sizes) > 3 * max(sizes)
    assert max(sizes) <= 2**25


@pytest.mark.parametrize(
    ("denoiser", "message"),
    [
        (lambda ids: torch.zeros(len(ids), 4), "must return logits of shape"),
        (lambda ids: torch.full((*ids.shape, 4), torch.nan), "NaN"),
        (lambda ids: torch.zeros(*ids.shape, 2), "token 2 is outside"),
    ],
)
def test_a_faulty_denoiser_is_named(denoiser, message):
    with pytest.raises(InputError, match=message):
        tube.exact(tube.MaskedModel(denoiser, mask_id=3, block_size=2), [0, 2])


def test_bad_models_are_named():
    with pytest.raises(InputError, match="at most 64"):
        mixer(65)
    with pytest.raises(InputError, match=r"wrap a bare denoiser"):
        tube.exact(Mixer(), [0, 1])
    with pytest.raises(InputError, match="context of 64"):
        tube.exact(transformer(4), [0] * 65)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("size", [1, 8])
def test_a_gpu_gives_the_cpus_values(size):
    tokens = np.random.default_rng(0).integers(27, size=(3, 24))
    expected = tube.exact(transformer(size), tokens, steps=3)
    for model in three_ways(transformer(size).cuda()):
        np.testing.assert_allclose(
            tube.exact(model, torch.tensor(tokens).cuda(), steps=3), expected, atol=1e-3
        )
