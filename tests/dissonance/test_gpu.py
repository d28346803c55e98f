"""The transform and the branch give on a GPU what they give on the processor."""

import copy

import numpy as np
import pytest
import torch
from torch import nn

from assaybook import dissonance

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
RATE = 24_000


def close(found, expected, tolerance):
    assert found.is_cuda
    assert (found.cpu() - expected).abs().max() <= tolerance * expected.abs().max()


@pytest.fixture
def chords():
    sounds = [dissonance.synthesize(notes, seconds=2, sample_rate=RATE) for notes in ([60, 61], [48, 55, 64])]
    return torch.tensor(np.stack(sounds), dtype=torch.float32)


def test_each_step_of_the_spectrum_and_its_gradient(chords):
    magnitudes = dissonance.cqt(chords, RATE)
    close(dissonance.cqt(chords.cuda(), RATE), magnitudes, 1e-5)
    peaks = dissonance.preprocess(magnitudes)
    close(dissonance.preprocess(magnitudes.cuda()), peaks, 1e-5)
    here, there = peaks.clone().requires_grad_(), peaks.cuda().requires_grad_()
    maps = [dissonance.spectrum(each, reference=dissonance.recent_mean(each, 20)) for each in (here, there)]
    close(maps[1], maps[0], 1e-5)
    for each in maps:
        each.square().sum().backward()
    close(there.grad, here.grad, 1e-5)


def test_features_of_a_padded_batch(chords):
    here, there = (dissonance.features(x, RATE, lengths=[48_000, 30_000]) for x in (chords, chords.cuda()))
    assert torch.equal(there.mask.cpu(), here.mask)
    close(there.spectrum, here.spectrum, 1e-3)


@pytest.mark.parametrize("order", ["shuffled", "global", None])
def test_a_branch_joins_a_host_on_the_gpu_and_learns_as_on_the_processor(order):
    torch.manual_seed(0)
    host = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2)).double()
    x, maps = torch.randn(3, 4).double(), torch.rand(3, 576, 9).double()
    outputs = []
    for device in ("cpu", "cuda"):
        torch.manual_seed(1)
        moved = copy.deepcopy(host).to(device)
        before = moved(x.to(device))
        branch = dissonance.attach(moved, "0", **({"order": order} if order else {})).eval()
        with branch.given(maps.to(device)):
            first = moved(x.to(device))
        assert torch.equal(first, before)
        first.exp().sum().backward()
        torch.optim.SGD(branch.parameters(), lr=1).step()
        with branch.given(maps.to(device)):
            outputs.append(moved(x.to(device)) - before)
    assert outputs[0].abs().max() > 1e-6
    close(outputs[1], outputs[0], 1e-4)
