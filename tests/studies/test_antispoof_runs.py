import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score
from tests.antispoof.fixtures import corpus, encoders

from assaybook import antispoof
from assaybook.base.errors import InputError
from assaybook.datasets.antispoof import scores_by_set, toy_corpus
from assaybook.lab.grid import cases, grid
from assaybook.lab.inputs import Input
from assaybook.page.antispoof_text import stand_in_of
from assaybook.studies.antispoof_baselines import probe_scores
from assaybook.studies.antispoof_runs import CONFIGURATIONS, MINIATURE, TOY, run_settings, training_run

__all__ = ["corpus", "encoders"]

SHORT = {"clip_samples": 4000, "epochs": 3, "batch_size": 8, "learning_rate": 3e-3, "check_every": 2}
BRANCHES = ["gatv2", "learned_temperature", "multi_temperature"]


def test_a_grid_on_a_users_corpus_and_encoder(encoders, corpus):
    settings = run_settings("book", [str(corpus)], front_end=str(encoders["base"]), **SHORT | {"epochs": 2})
    runs = grid(training_run, cases(branches=[["learned_temperature"], []], **settings), parallel=False)
    assert list(runs.front_end) == [encoders["base"]] * 2
    for _, run in runs.iterrows():
        curve = antispoof.det_curve(*scores_by_set(run)["test"])
        assert curve.eer().value == pytest.approx(run.eer_test)
        assert curve.auroc() == pytest.approx(roc_auc_score(run.bonafide_test, run.scores_test))
    (temperatures,) = runs.path_temporal_temperature.dropna()
    assert (len(temperatures), temperatures[0]) == (3, pytest.approx(2))
    assert stand_in_of(runs, paper_settings=True) == f"base (2 layers, LoRA) trained on {corpus.name}"


def test_more_training_clips_are_used_and_the_probe_takes_the_same_folders(encoders, corpus):
    options = {"front_end": encoders["base"], "layers": 1, "clip_samples": 4000, "training_clips": 12}
    folders = [corpus / name for name in ("train", "dev", "test")]
    run = training_run(**run_settings("classroom", folders, clips_per_set=8, epochs=1, **options))
    assert len(run["scores_test"]) == 12
    apart, whole = (probe_scores(corpus=given, clips_per_set=12, **options) for given in (folders, corpus))
    np.testing.assert_equal(apart, whole)


def test_settings_with_nothing_to_train_or_test_on_are_refused_before_any_training(corpus):
    with pytest.raises(InputError, match="needs `corpora`"):
        run_settings("paper")
    with pytest.raises(InputError, match="no set to test on"):
        run_settings("paper", [corpus / "train", corpus / "dev"])


def test_the_probe_tells_a_tone_from_noise_the_right_way_round(encoders, corpus):
    sizes = {"layers": 1, "clip_samples": 4000, "clips_per_set": 16, "training_clips": 12}
    found = probe_scores(corpus=corpus, front_end=encoders["base"], **sizes)
    assert roc_auc_score(found["bonafide_test"], found["scores_test"]) > 0.9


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


class Bilinear(torch.nn.Module):
    def __init__(self, width):
        super().__init__()
        self.matrix = torch.nn.Parameter(torch.eye(width) / width)

    def forward(self, nodes):
        return nodes @ self.matrix @ nodes.mT


def test_an_own_branch_trains_on_spectrograms_and_its_detector_is_saved_and_loaded(tmp_path):
    file, state = tmp_path / "own.safetensors", torch.get_rng_state()
    case = TOY | {"corpora": [toy_corpus()], "branches": [Bilinear], "save_to": str(file)}
    run = grid(training_run, [case]).iloc[0]
    assert roc_auc_score(run.bonafide_test, run.scores_test) > 0.7
    assert run.path_temporal_gate_Bilinear[0] == pytest.approx(0.05)
    with pytest.raises(InputError, match=r"branches=\[Bilinear\]"):
        antispoof.load(file)
    detector = antispoof.load(file, branches=[Bilinear])
    assert torch.equal(state, torch.get_rng_state())
    matrix = detector.model.back_end.graph.spectral.path("Bilinear").own_scores.method.matrix
    assert not torch.allclose(matrix.cpu(), torch.eye(32) / 32, atol=1e-3)
    detector.save(str(tmp_path / "again.safetensors"))
    again = antispoof.load(tmp_path / "again.safetensors", branches=[Bilinear])
    scores = [float(again.detect(toy_corpus() / f"test/{index}.wav")) for index in range(4)]
    assert scores == pytest.approx(run.scores_test[:4], abs=1e-4)
