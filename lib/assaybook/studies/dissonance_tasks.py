"""From a page's parameters to the files of features that it trains on, and to its runs."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from assaybook.base.errors import InputError
from assaybook.lab.grid import cases, grid
from assaybook.lab.inputs import Input
from assaybook.lab.trials import Function
from assaybook.studies.dissonance_corpus import prepare, require_audio
from assaybook.studies.dissonance_emotion import emotion_run, ridge_run
from assaybook.studies.dissonance_labels import read_labels, read_music2emo
from assaybook.studies.dissonance_sizes import SIZES
from assaybook.studies.dissonance_stand_ins import TITLES, stand_in

CONTROL = TITLES["control"]
OWN, PAPER = "Your labels", "The paper's sets"
ENOUGH = 500  # clips


def named(title: str) -> str:
    """A task's title as it stands inside a sentence."""
    return {CONTROL: "the positive control", OWN: OWN.lower(), PAPER: PAPER.lower()}.get(title, title)


@dataclass(frozen=True)
class Tasks:
    """Features by title, the control's last; the files skipped as `missing`; and how many clips were
    kept out of training because their group is `shared` with a later split."""

    data: dict[str, Input | Path]
    missing: tuple[str, ...] = ()
    shared: int = 0
    own_clips: int = ENOUGH

    @property
    def subjects(self) -> list[str]:
        """The tasks that a page is about: all but the control, unless it is alone."""
        return list(self.data)[:-1] or [CONTROL]


@dataclass(frozen=True)
class Experiment:
    """What all of a page's runs share. Its tables have a row for each `task`, `condition` and `seed`."""

    tasks: Tasks
    _: KW_ONLY
    size: str
    epochs: int
    standardise: bool
    folds: int
    seeds: Sequence[int]
    record: str | None = None

    def train(
        self, conditions: list[str], *, on: Sequence[str] = (), timeless: bool = False, **changes: Any
    ) -> pd.DataFrame:
        """`emotion_run` on every task, or those named in `on`. `changes` are other arguments of it.

        A slim branch's token spans most of a clip, so for a `timeless` condition its frames are shuffled too.
        """
        shuffled = {"shuffle_frames": self.size == "slim"} if timeless else {}
        shared = {"condition": conditions, "standardise": self.standardise} | changes
        designs = {
            task: self._cases(task, options=self._options(task) | shuffled, **shared)
            for task in on or self.tasks.data
        }
        return self._table(emotion_run, designs)

    def ridge(self) -> pd.DataFrame:
        """`ridge_run` on every task."""
        designs = {task: self._cases(task) for task in self.tasks.data}
        return self._table(ridge_run, designs).assign(condition="ridge")

    def _options(self, task: str) -> dict[str, Any]:
        """A small set of the user's gets more epochs, for about as many steps as a large one."""
        clips = max(self.tasks.own_clips, SIZES[self.size]["batch_size"])  # an epoch is at least one step
        times = 1 if task == CONTROL else -(-ENOUGH // clips)
        patience = {"patience": 10 * times} if times > 1 else {}
        return SIZES[self.size] | {"epochs": self.epochs * times} | patience

    def _cases(self, task: str, **axes: Any) -> list[dict[str, Any]]:
        return cases(data=self.tasks.data[task], **axes, seed=sorted(set(self.seeds)), folds=self.folds)

    def _table(self, run: Function, designs: dict[str, list[dict[str, Any]]]) -> pd.DataFrame:
        design = [case for own in designs.values() for case in own]
        found = grid(run, design, record=self.record, parallel=self.size == "slim")
        return found.assign(task=[task for task, own in designs.items() for _ in own])


def tasks(
    sets: Sequence[str],
    *,
    labels: str | None = None,
    targets: Sequence[str] = (),
    reading: Mapping[str, Any] | None = None,
    folder: str | None = None,
    skip_missing: bool = False,
    keep_shared: bool = False,
    seconds: float,
    clips: int,
    **encoding: Any,
) -> Tasks:
    """The user's `labels`, or the paper's sets in `folder`, or else the stand-in `sets`; and the control.

    `encoding` is `encoder`, `layers` and `trust_remote_code`, and `reading` holds options of `read_labels`.
    Missing audio is found before any work is done.
    """
    if labels is not None and folder is not None:
        raise InputError("give labels or folder, not both")
    if targets and labels is None:
        raise InputError("targets names columns of labels, so give labels too")
    if labels is not None:
        title, corpus = OWN, read_labels(labels, targets, **(reading or {}))
    elif folder is not None:
        title, corpus = PAPER, read_music2emo(folder)
    else:
        names = [*(name for name in sets if name != "control"), "control"]
        return Tasks(
            {TITLES[name]: stand_in(name, seconds=seconds, clips=clips, **encoding) for name in names}
        )
    if not skip_missing:
        require_audio(corpus)
    missing, shared = corpus.missing, corpus.leaked & (not keep_shared)
    kept = corpus.where(~missing & ~shared)
    own = prepare(kept, seconds=seconds, **encoding)
    data = {title: own, CONTROL: stand_in("control", clips=clips, **encoding)}
    return Tasks(data, tuple(map(str, corpus.clips.source[missing])), int(shared.sum()), len(kept))
