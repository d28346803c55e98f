"""The host and the training loop of the emotion study."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from assaybook.datasets.dissonance import excerpts as dissonance_excerpts
from assaybook.datasets.dissonance.corpus import prepare
from assaybook.datasets.dissonance.excerpts import Excerpts, extract
from assaybook.datasets.dissonance.splitting import splits
from assaybook.datasets.dissonance.stand_ins import control
from assaybook.dissonance.trainer import CONDITIONS
from assaybook.lab.grid import grid
from assaybook.lab.inputs import Input
from assaybook.studies import dissonance_fitting
from assaybook.studies.dissonance_emotion import SIZES, Host, emotion_run, trained

SHORT = SIZES["slim"] | {"epochs": 3, "batch_size": 8, "learning_rate": 3e-3}


@pytest.fixture(scope="module")
def file():
    return prepare(control(40, "test"), seconds=4, encoder="bands")


@pytest.fixture(scope="module")
def excerpts(file):
    return Excerpts.load(file)


def run(excerpts, condition, **options):
    return trained(excerpts, splits(excerpts.labels, 2, 0)[0], condition, seed=3, **SHORT | options)


def test_tags_are_weighted_by_prevalence_and_unknown_targets_cost_nothing(excerpts):
    targets = np.array([[0, 1], [2, 0], [np.nan, 0], [1, 0]])
    kinds = np.array(["value", "tag"])
    labels = {"targets": targets.astype(np.float32), "kind": kinds, "head": kinds}
    host = Host(replace(excerpts, labels=labels), np.arange(4))
    loss = host.loss(torch.zeros(4, 2), torch.tensor(targets).float())
    positive, negative = 2 / 1.25, 2 * 0.25 / 1.25
    assert loss.item() == pytest.approx((2 + np.log(2) * (positive + 3 * negative)) / 8)


def test_conditions_share_everything_but_the_branchs_input(excerpts):
    """With the branch held at zero, the same weights, batches and dropout must give the same host."""
    runs = {name: run(excerpts, name, branch_learning_rate=0.0) for name in CONDITIONS}
    _, fitted, expected = runs.pop("baseline")
    assert (fitted.epoch > 0, fitted.branch_parameters) == (True, 0)
    for name, (_, other, _) in runs.items():
        assert other.history.validation[0] == fitted.history.validation[0], name
    for name in ("gaussian", "cqt", "random_kernel", "global", "shuffled"):
        torch.testing.assert_close(runs[name][1].branch.state_dict(), runs["ds"][1].branch.state_dict())
        # Clipping the gradient is all that ties the host to a branch that stands still.
        np.testing.assert_allclose(runs[name][2], expected, atol=0.05 * expected.std(0).max())


def test_test_labels_reach_no_prediction_and_no_audio_is_one_guess(excerpts):
    targets = excerpts.labels["targets"].copy()
    targets[excerpts.labels["split"] == "test"] += 100
    changed = replace(excerpts, labels={**excerpts.labels, "targets": targets})
    np.testing.assert_array_equal(run(changed, "ds")[2], run(excerpts, "ds")[2])
    assert np.ptp(run(excerpts, "no_audio")[2], axis=0).max() < 1e-4


def test_accumulating_gradients_changes_nothing(excerpts):
    whole, parts = (run(excerpts, "baseline", dropout=0.0, accumulate=count)[2] for count in (1, 3))
    np.testing.assert_allclose(parts, whole, atol=1e-3)


def test_the_best_epoch_is_kept_and_patience_stops_the_rest(excerpts):
    host, fitted, _ = run(excerpts, "baseline", epochs=200, patience=2, learning_rate=0.05)
    assert len(fitted.history) == fitted.epoch + 3 == fitted.history.validation.argmin() + 3
    rows = excerpts.labels["split"] == "validation"
    loss = host.loss(
        host(torch.tensor(excerpts.embeddings[rows])), torch.tensor(excerpts.labels["targets"][rows])
    )
    assert loss.item() == pytest.approx(fitted.history.validation.min())


def test_a_killed_run_resumes_to_the_same_bits(excerpts, tmp_path, monkeypatch):
    expected, loss, calls = run(excerpts, "shuffled")[2], Host.loss, []

    def counted(*arguments):
        calls.append(1)
        if len(calls) == 11:  # in the third epoch
            raise KeyboardInterrupt
        return loss(*arguments)

    monkeypatch.setattr(Host, "loss", counted)
    monkeypatch.setitem(dissonance_fitting.resumable.__kwdefaults__, "every_seconds", 0)
    with pytest.raises(KeyboardInterrupt):
        run(excerpts, "shuffled", checkpoint=tmp_path / "run")
    np.testing.assert_array_equal(run(excerpts, "shuffled", checkpoint=tmp_path / "run")[2], expected)
    assert (len(calls), list(tmp_path.iterdir())) == (11 + 1 + 4, [])


def test_noise_lowers_what_can_be_explained(file):
    options = SHORT | {"epochs": 10}
    clean, blurred = (
        emotion_run(data=file, condition="baseline", seed=0, noise=n, options=options) for n in (0, 3)
    )
    name = "score/Positive control/register/R²"
    assert clean[name] > blurred[name] + 0.3


def test_features_are_computed_once(excerpts, monkeypatch):
    monkeypatch.setattr(dissonance_excerpts, "frozen_encoder", None)
    monkeypatch.setattr(dissonance_excerpts.FeatureCache, "_compute", None)
    again = extract(control(40, "test").sounds(4), seconds=4, encoder="bands")
    np.testing.assert_array_equal(again.embeddings, excerpts.embeddings)
    assert (again.maps.spectrum != excerpts.maps.spectrum).nnz == 0


def test_one_odd_clip_gets_no_wild_prediction(excerpts):
    odd = splits(excerpts.labels, 2, 0)[0].test[0]
    embeddings = excerpts.embeddings.copy()
    embeddings[odd] += 5000 * embeddings.std(0)
    *_, predictions = run(replace(excerpts, embeddings=embeddings), "baseline")
    targets = excerpts.labels["targets"]
    assert (np.abs(predictions[0] - targets.mean(0)) < 30 * targets.std(0)).all()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["control", "vgmidi", "emopia"])
def test_recorded_runs_follow_from_the_notes_and_labels(name, outside_data):
    if name != "control":
        outside_data(name)
    for condition in ("baseline", "ds"):
        case = {"data": Input(f"{name}-features"), "condition": condition, "seed": 17}
        case["options"] = SIZES["slim"] | {"epochs": 10}
        recorded = grid(emotion_run, [case], record="dissonance/emotion").r2[0]
        assert emotion_run(**case)["r2"] == pytest.approx(recorded, abs=0.02)
