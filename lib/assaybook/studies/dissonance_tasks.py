"""From a page's parameters to the files of features that it trains on, and to its runs."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import pandas as pd

from assaybook.datasets.dissonance.tasks import CONTROL, ENOUGH, Tasks
from assaybook.lab.grid import cases, grid
from assaybook.lab.trials import Function
from assaybook.studies.dissonance_emotion import SIZES, emotion_run, ridge_run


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
