"""How predictions for labelled clips are scored."""

from typing import Any

import numpy as np

from assaybook.base.errors import InputError
from assaybook.datasets.dissonance.splitting import Labels, heads_of


def scores(labels: Labels, predictions: np.ndarray) -> dict[str, Any]:
    """Score the predictions for some labelled clips, set by set and head by head.

    A *head* is one thing to predict: a value, a choice among classes, or a group of tags. Values get R². Classes
    get the R² of their probabilities against 0 and 1 (the Brier skill score), macro-F1, accuracy and the mean
    one-against-rest ROC-AUC. Tags get the mean PR-AUC and ROC-AUC, and R² if they are the only head.
    Taught in :doc:`/notebooks/dissonance/emotion`.

    Parameters
    ----------
    labels
        The `labels` of some `Excerpts`.
    predictions
        (clips, targets), laid out like ``labels["targets"]``. A clip that was not tested has a row of NaN.

    Returns
    -------
    dict
        Each score as "score/SET/HEAD/METRIC", and "r2", the mean of all R². The arrays "errors" and "shares" have an
        entry for each tested group, such as a song: its part of 1 − r2, and its fraction of the tested clips.
    """
    found: dict[str, float] = {}
    errors = []  # for each R², every clip's part of 1 − R²
    tested, heads = np.isfinite(predictions[:, 0]), heads_of(labels)
    for name in dict.fromkeys(labels["set"][tested].tolist()):
        for kind, head, columns in heads:
            rows = tested & (labels["set"] == name) & np.isfinite(labels["targets"][:, columns.start])
            if not rows.any():
                continue
            truth, guess = labels["targets"][rows, columns].astype(np.float64), predictions[rows, columns]
            if not np.ptp(truth, axis=0).any():
                raise InputError(f"all test clips of {name} have the same {head}, so it cannot be scored")
            if kind != "tag" or len(heads) == 1:
                error = np.zeros(len(rows))
                error[rows] = ((truth - guess) ** 2).sum(1) / ((truth - truth.mean(0)) ** 2).sum()
                errors.append(error)
                found[f"score/{name}/{head}/R²"] = float(1 - error.sum())
            if kind != "value":
                for metric, value in _classifier_scores(kind, truth, guess).items():
                    found[f"score/{name}/{head}/{metric}"] = float(value)
    _, group_of, sizes = np.unique(labels["group"][tested], return_inverse=True, return_counts=True)
    by_group = np.bincount(group_of, np.mean(errors, axis=0)[tested])
    arrays = {"errors": by_group.astype(np.float32), "shares": (sizes / sizes.sum()).astype(np.float32)}
    return {"r2": float(1 - by_group.sum()), **found, **arrays}


def _classifier_scores(kind: str, truth: np.ndarray, guess: np.ndarray) -> dict[str, float]:
    """The usual scores of classes or of tags. An AUC leaves out the columns that are the same for all clips."""
    from sklearn import metrics

    varies = np.ptp(truth, axis=0) > 0
    if kind == "class":
        right, chosen = truth.argmax(1), guess.argmax(1)
        found = {
            "macro-F1": metrics.f1_score(right, chosen, average="macro"),
            "accuracy": metrics.accuracy_score(right, chosen),
        }
    else:
        found = {"PR-AUC": metrics.average_precision_score(truth[:, varies], guess[:, varies])}
    return found | {"ROC-AUC": metrics.roc_auc_score(truth[:, varies], guess[:, varies])}
