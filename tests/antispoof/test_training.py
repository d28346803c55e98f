import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from assaybook import antispoof
from assaybook.base.errors import InputError
from assaybook.lab.grid import cases, grid
from assaybook.lab.inputs import Input
from assaybook.lab.training import seeded
from assaybook.studies.antispoof_data import examples
from assaybook.studies.antispoof_runs import CONFIGURATIONS, MINIATURE, training_run
from assaybook.studies.antispoof_training import Recipe, rate_factor, score, train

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

    options = {"seed": 0, "checkpoint": tmp_path / "run.safetensors", "every_seconds": 0}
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


def test_a_run_learns_and_its_saved_detector_gives_the_recorded_scores(encoders, corpus, tmp_path):
    encoder, file = shutil.copytree(encoders["base"], tmp_path / "encoder"), tmp_path / "detector.safetensors"
    options = {
        "corpora": [corpus],
        "front_end": encoder,
        "size": "slim",
        "branches": BRANCHES,
        "save_to": str(file),
    }
    run = training_run(**options, **SHORT | {"epochs": 20})
    assert run["eer_test"] == 0
    assert list(np.flatnonzero(~np.isnan(run["path_dev_eer"]))) == list(range(2, 21, 2))
    for path in ("temporal_temperature", "spectral_gate_gatv2", "temporal_router_entropy"):
        values = run[f"path_{path}"]
        assert np.isfinite(values).sum() == 21
        assert len(set(values)) > 15  # it keeps moving, though two single-precision values may coincide
    detector = antispoof.load_detector(file, front_end=Path(shutil.move(encoder, tmp_path / "moved")))
    found = [detector.detect(corpus / "test" / f"{index}.wav") for index in range(16)]
    assert [each.score for each in found] == pytest.approx(run["scores_test"], abs=1e-4)
    labels = np.array([each.label == "bonafide" for each in found])
    assert list(labels) == list(run["scores_test"] > run["threshold"])
    # The threshold is the highest spoof of dev, which a test spoof may pass.
    assert labels[run["bonafide_test"]].all()
    assert detector.threshold == run["threshold"]
    with pytest.raises(InputError, match="other encoder weights"):
        antispoof.load_detector(file, front_end=encoders["xls-r"])
    with pytest.raises(InputError, match="must be a new file"):
        training_run(**options)


def test_a_seed_repeats_exactly_and_another_does_not(encoders, corpus):
    options = {"front_end": encoders["base"], "size": "slim", **SHORT, "epochs": 1, "corpora": (corpus,)}
    runs = grid(training_run, cases(seed=[0, 1], **options), parallel=False)
    assert np.array_equal(runs.scores_test[0], training_run(seed=0, **options)["scores_test"])
    assert not np.allclose(*runs.scores_test)


def test_a_corpus_without_a_development_set_is_refused_before_any_model_loads(corpus):
    with pytest.raises(InputError, match="'train' and 'dev'; the corpora have train"):
        training_run(corpora=[corpus / "train"], front_end=corpus / "absent")


@pytest.mark.slow
def test_a_few_steps_of_lora_on_the_real_encoder():
    options = MINIATURE | {"epochs": 2, "clips_per_set": 8, "batch_size": 4}
    branches = CONFIGURATIONS["GATv2+MT"]
    run = training_run(corpora=[Input("asterisk-spoofs")], branches=branches, **options)
    slim = antispoof.BackEnd(768, branches=branches, size="slim", blocks="residual")
    back_end = sum(weight.numel() for weight in slim.parameters())
    assert run["trained_parameters"] == back_end + 2 * 2 * (2 * 16 * 768) + 2 * 4 * 768
    assert len(set(run["scores_new-attacks"])) == 8


def test_a_test_file_that_cannot_be_decoded_is_found_before_any_model_loads(corpus, tmp_path):
    copy = shutil.copytree(corpus, tmp_path / "corpus")
    (copy / "test/7.wav").write_bytes(b"not a recording")
    with pytest.raises(InputError, match=r"7\.wav: is damaged"):
        training_run(corpora=[copy], front_end=copy / "absent")
