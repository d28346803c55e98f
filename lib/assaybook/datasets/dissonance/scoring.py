"""How labelled clips are split for training, and how predictions are scored."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from assaybook.base.checks import whole_number
from assaybook.base.errors import InputError
from assaybook.base.seeds import generator

Labels = Mapping[str, np.ndarray]  # as `Corpus.labels` gives them
VALIDATION_PARTS = 7


class Split(NamedTuple):
    """Clip numbers. The validation clips choose the epoch."""

    training: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def heads_of(labels: Labels) -> list[tuple[str, str, slice]]:
    """Each head's kind, name and columns."""
    keys = list(zip(labels["kind"].tolist(), labels["head"].tolist(), strict=True))
    return [(*key, slice(keys.index(key), keys.index(key) + len(list(run)))) for key, run in groupby(keys)]


def splits(labels: Labels, folds: int, seed: int) -> list[Split]:
    """The clips' own split, or else `folds` in which each is tested once. No group is divided."""
    groups, given = labels["group"], labels["split"]
    if (given != "").any():
        tests = [given == "test"]
    else:
        fold = _dealt(groups, whole_number(folds, "folds", at_least=2), generator(seed, "folds"))
        tests = [fold == number for number in range(folds)]
    found = []
    for number, test in enumerate(tests):
        validation = given == "validation"
        if not validation.any():
            part = _dealt(groups[~test], VALIDATION_PARTS, generator(seed, "validation", number))
            sizes = np.bincount(part, minlength=1)
            validation[~test] = part == abs(sizes - len(part) / VALIDATION_PARTS).argmin()
        found.append(Split(*map(np.flatnonzero, (~test & ~validation, validation, test))))
        for name, rows in found[-1]._asdict().items():
            known = np.isfinite(labels["targets"][rows]).any(0)
            if not (known.all() if name == "training" else known.any()):
                raise InputError(
                    f"{len(groups)} clips in {len(set(groups))} groups leave no {name} clip with a known "
                    f"{labels['head'][known.argmin()]}; give more groups, fewer folds, or another split"
                )
    return found


def _dealt(groups: np.ndarray, parts: int, rng: np.random.Generator) -> np.ndarray:
    """Each clip's part: the groups go in random order, each to the part that has the fewest clips so far."""
    _, member, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    part_of, filled = np.empty(len(sizes), int), np.zeros(parts)
    for group in rng.permutation(len(sizes)):
        part_of[group] = filled.argmin()
        filled[part_of[group]] += sizes[group]
    return part_of[member]


def scores(labels: Labels, predictions: np.ndarray) -> dict[str, Any]:
    """Scores of the clips whose predictions are not NaN.

    Returns
    -------
    For each set and head, `score/SET/HEAD/METRIC`. The metric is R² for a value; for classes, also macro-F1,
    accuracy and the mean one-against-rest AUC; and for tags, the mean PR-AUC and ROC-AUC. The R² of classes
    is that of their probabilities against 0 and 1, also called the Brier skill score.

    `r2` is the mean of all R². It equals 1 - sum(`errors`), which has an entry for each tested group, as has
    `shares`, the fraction of tested clips that are in it.
    """
    from sklearn import metrics

    found: dict[str, Any] = {}
    tested, errors = np.isfinite(predictions[:, 0]), []
    heads = heads_of(labels)
    for name in dict.fromkeys(labels["set"][tested].tolist()):
        for kind, head, own in heads:
            rows = tested & (labels["set"] == name) & np.isfinite(labels["targets"][:, own.start])
            truth, guess = labels["targets"][rows, own].astype(np.float64), predictions[rows, own]
            if not rows.any():
                continue
            if not (varies := np.ptp(truth, axis=0) > 0).any():
                raise InputError(f"all test clips of {name} have the same {head}, so it cannot be scored")
            own_scores = {}
            if kind != "tag" or len(heads) == 1:
                errors.append(np.zeros(len(rows)))
                errors[-1][rows] = ((truth - guess) ** 2).sum(1) / ((truth - truth.mean(0)) ** 2).sum()
                own_scores["R²"] = 1 - errors[-1].sum()
            if kind == "class":
                own_scores["macro-F1"] = metrics.f1_score(truth.argmax(1), guess.argmax(1), average="macro")
                own_scores["accuracy"] = metrics.accuracy_score(truth.argmax(1), guess.argmax(1))
            if kind == "tag":
                own_scores["PR-AUC"] = metrics.average_precision_score(truth[:, varies], guess[:, varies])
            if kind != "value":
                own_scores["ROC-AUC"] = metrics.roc_auc_score(truth[:, varies], guess[:, varies])
            found |= {f"score/{name}/{head}/{metric}": float(value) for metric, value in own_scores.items()}
    _, member, sizes = np.unique(labels["group"][tested], return_inverse=True, return_counts=True)
    by_group = np.bincount(member, np.mean(errors, axis=0)[tested])
    arrays = {"errors": by_group.astype(np.float32), "shares": (sizes / sizes.sum()).astype(np.float32)}
    return {"r2": float(1 - by_group.sum()), **found, **arrays}
