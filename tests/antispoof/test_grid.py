import shutil

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from assaybook.base.errors import InputError
from assaybook.studies.antispoof_baselines import probe_scores
from assaybook.studies.antispoof_grid import by_seed, curves, train_grid
from assaybook.studies.antispoof_sets import balanced, open_sets

SHORT = {"clip_samples": 4000, "epochs": 2, "batch_size": 8}


def test_a_grid_on_a_users_corpus_is_laid_out_by_configuration_and_seed(encoders, corpus, monkeypatch):
    monkeypatch.setenv("ASSAYBOOK_JOBS", "1")
    options = {"corpora": [str(corpus)], "front_end": str(encoders["base"]), **SHORT}
    runs = train_grid(["LearnT", "baseline"], 2, scale="book", **options)
    assert list(runs.by_set().test) == pytest.approx(list(100 * runs.table.eer_test))
    areas = by_seed(runs.by_set(lambda curve: curve.auroc()).test)
    assert list(areas) == ["LearnT", "baseline"]
    run = runs.table.loc["baseline", 1]
    assert (run.seed, run.branches) == (1, [])
    assert areas.baseline[1] == pytest.approx(100 * roc_auc_score(run.bonafide_test, run.scores_test))
    temperatures = runs.paths("temperature")
    assert (set(temperatures.configuration), len(temperatures)) == ({"LearnT"}, 2 * 2 * 3)
    assert list(temperatures.value[temperatures.epoch == 0]) == pytest.approx([2] * 4)
    assert runs.in_domain is None
    assert runs.stand_in == f"base (2 layers, LoRA) trained on {corpus.name}"


def test_the_probe_beside_a_grid_has_its_clips_and_more_training_clips_are_used(
    encoders, corpus, monkeypatch
):
    monkeypatch.setenv("ASSAYBOOK_JOBS", "1")
    options = {"front_end": encoders["base"], "layers": 1, "clip_samples": 4000, "training_clips": 12}
    folders = [corpus / name for name in ("train", "dev", "test")]
    runs = train_grid(
        ["baseline"], 1, scale="classroom", corpora=folders, clips_per_set=8, epochs=1, **options
    )
    alone = probe_scores(corpus=corpus, clips_per_set=12, **options)
    assert len(runs.table.scores_test.iloc[0]) == 12
    assert dict(runs.probe()) == {name: 100 * curve.eer().value for name, curve in curves(alone)}


def test_a_grid_with_nothing_to_train_or_test_on_is_refused_before_any_training(corpus):
    with pytest.raises(InputError, match="needs `corpora`"):
        train_grid(["baseline"], 2, scale="paper")
    with pytest.raises(InputError, match="no set to test on"):
        train_grid(["baseline"], 2, scale="paper", corpora=[corpus / "train", corpus / "dev"])


def test_a_sample_of_a_set_keeps_each_clip_with_its_copy():
    clips = pd.DataFrame({"bonafide": [True, False] * 50, "source": np.arange(100) // 2})
    kept = balanced(clips, 30)
    assert list(kept.groupby("source").bonafide.agg(list)) == [[True, False]] * 15


def test_the_probe_tells_a_tone_from_noise_the_right_way_round(encoders, corpus):
    sizes = {"layers": 1, "clip_samples": 4000, "clips_per_set": 16, "training_clips": 12}
    found = probe_scores(corpus=corpus, front_end=encoders["base"], **sizes)
    assert roc_auc_score(found["bonafide_test"], found["scores_test"]) > 0.9


def test_a_file_that_is_trained_on_is_not_tested_and_none_lies_outside(corpus, tmp_path):
    root = shutil.copytree(corpus, tmp_path / "corpus")
    (root / "meta.csv").write_text("file,label\ntrain/0.wav,spoof\ntest/1.wav,bonafide\n")
    with pytest.raises(InputError, match="'corpus' and 'train' share 1 file"):
        open_sets([root])
    (root / "meta.csv").write_text(f"file,label\n{corpus / 'test/1.wav'},bonafide\n")
    with pytest.raises(InputError, match="is outside"):
        open_sets([root])
