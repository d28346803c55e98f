"""How labelled clips are split into those to learn from and those to test on."""

from collections.abc import Mapping
from itertools import groupby
from typing import NamedTuple

import numpy as np

from assaybook.base.checks import whole_number
from assaybook.base.errors import InputError
from assaybook.base.seeds import generator

Labels = Mapping[str, np.ndarray]  # as `Corpus.labels` gives them
VALIDATION_PARTS = 7


class Split(NamedTuple):
    """The numbers of the clips in each part of a split.

    Taught in :doc:`/notebooks/dissonance/emotion`.

    Attributes
    ----------
    training, validation, test
        The clips that are learned from, those that choose the epoch to keep, and those that are scored.
    """

    training: np.ndarray
    validation: np.ndarray
    test: np.ndarray


def heads_of(labels: Labels) -> list[tuple[str, str, slice]]:
    """Each head's kind, name and columns."""
    keys = list(zip(labels["kind"].tolist(), labels["head"].tolist(), strict=True))
    heads, start = [], 0
    for (kind, name), columns in groupby(keys):
        stop = start + len(list(columns))
        heads.append((kind, name, slice(start, stop)))
        start = stop
    return heads


def splits(labels: Labels, folds: int, seed: int) -> list[Split]:
    """The clips' own split if they have one, or else folds in which each clip is tested once.

    No group, such as a song, is divided. If no clips are marked for validation, about a seventh of those that are not
    tested are set aside for it. Taught in :doc:`/notebooks/dissonance/emotion`.

    Parameters
    ----------
    labels
        The `labels` of some `Excerpts`.
    folds
        The number of folds, at least 2.
    seed
        Fixes how the groups are dealt out.

    Returns
    -------
    list of Split
        One for each fold, or just the clips' own.
    """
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
            nearest_in_size = abs(sizes - len(part) / VALIDATION_PARTS).argmin()
            validation[~test] = part == nearest_in_size
        training = ~test & ~validation
        found.append(Split(np.flatnonzero(training), np.flatnonzero(validation), np.flatnonzero(test)))
        for name, rows in found[-1]._asdict().items():
            known = np.isfinite(labels["targets"][rows]).any(0)
            is_enough = known.all() if name == "training" else known.any()
            if not is_enough:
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
