import itertools

import pytest
import torch
from tests.tube.toys import transformer

from assaybook import tube
from assaybook.base.errors import InputError


def test_the_training_loss_averages_to_the_exact_elbo():
    network, tokens = transformer(4), torch.tensor([[5, 0, 20, 8]])
    ranks = itertools.product(itertools.permutations([0.1, 0.3, 0.5, 0.7]), [0.1, 0.3, 0.6, 0.9])
    noise = torch.tensor([[[*values, chosen]] for values, chosen in ranks])
    loss = tube.masked_loss(network, tokens.expand(len(noise), -1), noise)
    assert -4 * loss.item() == pytest.approx(tube.bounds(network, tokens).total("ELBO")[0], abs=1e-4)


def test_initial_weights_follow_the_seed_and_leave_the_global_generator_alone():
    state = torch.get_rng_state()
    first, again, other = (transformer(4, seed=seed).embedding for seed in (0, 0, 1))
    assert torch.equal(first, again)
    assert not torch.equal(first, other)
    assert torch.equal(torch.get_rng_state(), state)
    with pytest.raises(InputError, match="seed must be"):
        transformer(4, seed=-1)
