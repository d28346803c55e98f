"""Folds, scores, and the positive control's targets."""

import numpy as np
import pytest
from sklearn import metrics

from assaybook.base.errors import InputError
from assaybook.datasets.dissonance import control, scores, splits
from assaybook.datasets.dissonance.stand_ins import complexity


def labels_of(targets, kind, head=None, groups=None):
    count, width = targets.shape
    return {
        "targets": targets.astype(np.float32),
        "kind": np.broadcast_to(kind, width),
        "head": np.broadcast_to(kind if head is None else head, width),
        "set": np.full(count, "s"),
        "split": np.full(count, ""),
        "group": np.arange(count) if groups is None else groups,
    }


@pytest.mark.parametrize("seed", range(5))
def test_folds_test_each_clip_once_and_divide_no_group(seed):
    groups = np.random.default_rng(seed).geometric(0.1, 200)
    folds = splits(labels_of(np.ones((200, 1)), "value", groups=groups), 4, seed)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(200))
    for fold in folds:
        assert sum(map(len, fold)) == 200
        assert sum(len(set(groups[rows])) for rows in fold) == len(set(groups))


def test_too_few_groups_are_refused():
    with pytest.raises(InputError, match="9 clips in 3 groups"):
        splits(labels_of(np.ones((9, 1)), "value", groups=np.arange(9) % 3), 4, 0)


def test_scores_are_scikit_learns_on_the_tested_clips_with_known_targets():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(60, 2))
    guess = truth + rng.normal(size=(60, 2))
    truth[:5, 1], guess[50:] = np.nan, np.nan
    found = scores(labels_of(truth, "value", ["a", "b"], np.arange(60) % 7), guess)
    expected = [
        metrics.r2_score(truth[:50, 0], guess[:50, 0]),
        metrics.r2_score(truth[5:50, 1], guess[5:50, 1]),
    ]
    assert [found["score/s/a/R²"], found["score/s/b/R²"]] == pytest.approx(expected, abs=1e-6)
    assert [found["r2"], 1 - found["errors"].sum()] == pytest.approx([np.mean(expected)] * 2, abs=1e-6)

    classes, chances = np.arange(60) % 3, rng.dirichlet(np.ones(3), 60)
    found = scores(labels_of(np.eye(3)[classes], "class"), chances)
    assert found["r2"] == pytest.approx(1 - metrics.brier_score_loss(classes, chances) / (2 / 3))
    assert found["score/s/class/ROC-AUC"] == pytest.approx(
        metrics.roc_auc_score(classes, chances, multi_class="ovr")
    )


def test_the_controls_target_is_the_kernel_on_written_intervals():
    assert complexity(np.array([60, 67, 72])) == pytest.approx(np.log(2 * 3 * 3 * 4) / np.log(1190) / 3)
    reported, development = (control(20, part).targets.to_numpy() for part in ("reported", "development"))
    assert not set(map(tuple, reported)) & set(map(tuple, development))
