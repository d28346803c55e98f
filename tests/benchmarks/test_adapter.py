"""The branch's cost beside its host's, at the paper's sizes. Weights are random, which costs the same."""

import numpy as np
import pytest
import torch
from torch import nn

from assaybook import dissonance

pytestmark = pytest.mark.benchmark
SECONDS, FRAMES = 45, 1055


def host():
    return nn.Sequential(nn.Linear(1536, 512), nn.ReLU(), nn.Linear(512, 256), nn.ReLU(), nn.Linear(256, 2))


def test_one_clip_beside_the_frozen_encoder(bench):
    transformers = pytest.importorskip("transformers")
    # MERT-95M has HuBERT's default sizes, and the host reads its layers 5 and 6.
    encoder = transformers.HubertModel(transformers.HubertConfig(num_hidden_layers=6)).eval()
    sound = np.random.default_rng(0).normal(0, 0.1, SECONDS * 24_000).astype(np.float32)
    model, row = host().eval(), torch.rand(1, 1536)
    branch = dissonance.attach(model, "0")

    def added():
        found = dissonance.features(sound[None], 24_000)
        with branch.given(found.spectrum, found.mask):
            model(row)

    with torch.inference_mode():
        theirs = bench.time(lambda: encoder(torch.from_numpy(sound).reshape(2, -1)), repeats=1, warm_up=False)
        ours = bench.time(added)
    what = f"Dissonance Spectrum and branch, one clip of {SECONDS} s"
    bench.report(
        what, ours=ours, peer="its host's encoder (6 layers of MERT's size)", theirs=theirs, at_least=20
    )


def test_a_training_step_beside_the_hosts_own(bench):
    model, rows, maps = host(), torch.rand(8, 1536), torch.rand(8, 144, FRAMES)
    alone = bench.time(lambda: model(rows).sum().backward())
    branch = dissonance.attach(model, "0")

    def step():
        with branch.given(maps):
            model(rows).sum().backward()

    what = f"Forward and backward pass with the branch, 8 clips of {SECONDS} s"
    bench.report(what, ours=bench.time(step), peer="the host alone, on cached embeddings", theirs=alone)
