from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch

from assaybook import antispoof
from assaybook.antispoof.training import Recipe, rate_factor, score, train
from assaybook.base.errors import InputError
from assaybook.base.seeds import seeded
from assaybook.datasets.antispoof.features import examples
from assaybook.lab.training import resumable

SHORT = {"clip_samples": 4000, "epochs": 3, "batch_size": 8, "learning_rate": 3e-3, "check_every": 2}
BRANCHES = ["gatv2", "learned_temperature", "multi_temperature"]


@pytest.fixture
def prepare(encoders, corpus):
    """A new model with its training and development sets."""

    def parts(kind="base", **design):
        with seeded(0):
            model = antispoof.Countermeasure(encoders[kind], branches=BRANCHES, size="slim", **design)
        sets = antispoof.read_corpus(corpus)
        return model, *(examples(sets[name], model.front_end, 4000) for name in ("train", "dev"))

    return parts


def test_the_rate_warms_up_for_a_twentieth_and_ends_at_a_twentieth():
    rates = np.array([rate_factor(step, 200) for step in range(200)])
    np.testing.assert_allclose(rates[:10], np.arange(1, 11) / 10)
    assert (rates[104], rates[-1]) == pytest.approx((0.525, 0.05))
    assert (np.diff(rates[9:]) < 0).all()


@pytest.mark.parametrize(("kind", "lora_rank"), [("base", 4), ("xls-r", 4), ("base", 0)])
def test_only_the_weights_that_the_paper_trains_change(prepare, kind, lora_rank):
    model, *sets = prepare(kind, lora_rank=lora_rank)
    before = {name: weight.detach().clone() for name, weight in model.front_end.named_parameters()}
    start = train(model, *sets, Recipe(**SHORT | {"epochs": 1}), seed=0).history.iloc[0]
    changed = {name for name, weight in model.front_end.named_parameters() if not weight.equal(before[name])}
    norms = [name for name, module in model.front_end.named_modules() if type(module) is torch.nn.LayerNorm]
    expected = {f"{norm}.{part}" for norm in norms for part in ("weight", "bias")}
    expected |= {
        f"encoder.encoder.layers.{layer}.attention.{projection}_proj.lora_{side}.default.weight"
        for layer in range(3)
        for projection in "qv"
        for side in "AB"
    }
    assert changed == (expected if lora_rank else set())
    assert all(
        gate.item() != start.spectral_gate_gatv2 for gate in model.back_end.graph.spectral.gates.values()
    )


@pytest.mark.parametrize("kind", ["base", "xls-r"])
def test_a_frozen_stem_gives_the_same_features_and_trains_nothing_below_the_layers(prepare, kind):
    model, *sets = prepare(kind, frozen_stem=True)
    waveforms = torch.randn(2, 4000)
    torch.testing.assert_close(model.front_end(waveforms), prepare(kind)[0].front_end(waveforms))
    before = {name: weight.detach().clone() for name, weight in model.front_end.named_parameters()}
    train(model, *sets, Recipe(**SHORT | {"epochs": 1}), seed=0)
    changed = {name for name, weight in model.front_end.named_parameters() if not weight.equal(before[name])}
    outside = {name for name in changed if ".layers." not in name}
    assert len(changed - outside) == 3 * (4 + 4)
    last_norm = {"encoder.encoder.layer_norm.weight", "encoder.encoder.layer_norm.bias"}
    assert outside == (last_norm if kind == "xls-r" else set())


@pytest.mark.parametrize("loads", [2, 4, 5])
def test_a_killed_run_resumes_exactly(prepare, tmp_path, loads):
    whole = train(*prepare(), Recipe(**SHORT), seed=0)
    model, training, development = prepare()
    taken = []

    def load(rows):
        taken.append(rows)
        if len(taken) == loads + 1:
            raise KeyboardInterrupt
        return training.load(rows)

    options = {
        "seed": 0,
        "resume": partial(resumable, checkpoint=tmp_path / "run.safetensors", every_seconds=0),
    }
    with pytest.raises(KeyboardInterrupt):
        train(model, replace(training, load=load), development, Recipe(**SHORT), **options)
    resumed = train(prepare()[0], replace(training, load=load), development, Recipe(**SHORT), **options)
    assert len(taken) == 6 + 1
    pd.testing.assert_frame_equal(resumed.history, whole.history, check_exact=True)
    states = (run.detector.model.trained_state() for run in (resumed, whole))
    torch.testing.assert_close(*states, rtol=0, atol=0)
    with pytest.raises(InputError, match="another learning_rate"):
        train(*prepare(), Recipe(**SHORT | {"learning_rate": 1e-3}), **options)


def test_a_run_that_diverges_names_the_learning_rate(prepare):
    with pytest.raises(InputError, match="learning_rate"):
        train(*prepare(), Recipe(**SHORT | {"learning_rate": 1e30}), seed=0)


def test_the_checkpoint_is_chosen_on_the_development_set(prepare):
    """Its labels are swapped, so the better the model fits the training set the worse it does there."""
    model, training, development = prepare()
    swapped = replace(development, bonafide=~development.bonafide)
    run = train(model, training, swapped, Recipe(**SHORT | {"epochs": 10, "check_every": 1}), seed=0)
    assert run.dev_eer == run.history.dev_eer.min() < run.history.dev_eer.iloc[-1]
    scores = score(model, swapped)
    assert antispoof.det_curve(scores[swapped.bonafide], scores[~swapped.bonafide]).eer().value == run.dev_eer
