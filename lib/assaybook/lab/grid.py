"""A study over many cases: each is read from a record, taken from the cache, or computed and kept."""

import itertools
import os
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from assaybook.base.progress import progress
from assaybook.lab import trials, workers
from assaybook.lab.inputs import Input
from assaybook.lab.records import Cache, Record
from assaybook.lab.trials import Function, Study, Trial

SAVE_RECORD_EVERY_SECONDS = 20


@dataclass
class Usage:
    """The trials that this process has used, by key and by where each came from."""

    live: dict[str, Trial] = field(default_factory=dict)
    cached: dict[str, Trial] = field(default_factory=dict)
    recorded: dict[str, dict[str, Trial]] = field(default_factory=dict)

    def clear(self) -> None:
        self.live, self.cached, self.recorded = {}, {}, {}


usage = Usage()


def recording() -> bool:
    """Whether grids write the records they name, as `assaybook accept --records` asks."""
    return bool(os.environ.get("ASSAYBOOK_RECORD"))


def fresh() -> bool:
    """Whether nothing may come from a record or the cache, as `--fresh` asks."""
    return bool(os.environ.get("ASSAYBOOK_FRESH"))


def cases(**axes: Any) -> list[dict[str, Any]]:
    """Every combination of the arguments that are lists or ranges; the others are held fixed.

    >>> cases(n=[10, 20], seed=0)
    [{'n': 10, 'seed': 0}, {'n': 20, 'seed': 0}]
    """
    values = [axis if isinstance(axis, list | range) else [axis] for axis in axes.values()]
    return [dict(zip(axes, point, strict=True)) for point in itertools.product(*values)]


def grid(
    function: Function,
    design: Iterable[Mapping[str, Any]],
    *,
    record: str | None = None,
    parallel: bool = True,
) -> pd.DataFrame:
    """Run a study on every case of a design.

    Parameters
    ----------
    function
        A function marked with `@study`.
    design
        Keyword arguments, one mapping a trial.
    record
        The shipped record to look in first, such as `"kernels/sensitivity_grid"`.
    parallel
        False runs the trials in turn, each with every core: for timings, a GPU, or a few large trials.

    Returns
    -------
    One row a case, in the design's order: its arguments (an `Input` by name), then its outputs.
    """
    marked, cache = Study.of(function), Cache(function)
    calls = [trials.with_defaults(function, case) for case in design]
    hashed: dict[Any, Any] = {}
    described = [trials.describe(call, hashed) for call in calls]
    keys = [trials.key(marked.name, marked.version, arguments) for arguments in described]
    shipped = Record(record) if record else None

    done: dict[str, Trial] = {}
    for key in [] if fresh() else keys:
        if shipped and key in shipped.trials:
            done[key] = usage.recorded.setdefault(shipped.name, {})[key] = shipped.trials[key]
        elif trial := cache.get(key):
            done[key] = trial
            if key not in usage.live:
                usage.cached[key] = trial

    todo = {key: (key, function, *rest) for key, *rest in zip(keys, calls, described, strict=True)}
    missing = [call for key, call in todo.items() if key not in done]
    finished = workers.as_finished(_perform, missing, parallel=parallel and len(todo) > 1)
    saved = time.monotonic()
    try:
        for key, trial in progress(finished, function.__name__, total=len(missing)):
            cache.put(key, trial)
            done[key] = usage.live[key] = trial
            if time.monotonic() - saved > SAVE_RECORD_EVERY_SECONDS:
                _extend(shipped, done)
                saved = time.monotonic()
    finally:
        _extend(shipped, done)
    return pd.DataFrame([_shown(call) | done[key].outputs for key, call in zip(keys, calls, strict=True)])


def cached(function: Function, **case: Any) -> dict[str, Any]:
    """The outputs of one call of a study, from the user's cache or computed here: a step that trials share."""
    marked, cache, call = Study.of(function), Cache(function), trials.with_defaults(function, case)
    key = trials.key(marked.name, marked.version, arguments := trials.describe(call, {}))
    if fresh() or not (trial := cache.get(key)):
        cache.put(key, trial := trials.perform(function, call, arguments))
    return trial.outputs


def _perform(key: str, function: Function, case: dict[str, Any], arguments: Any) -> tuple[str, Trial]:
    return key, trials.perform(function, case, arguments)


def _extend(record: Record | None, done: dict[str, Trial]) -> None:
    if record and recording():
        usage.recorded.setdefault(record.name, {}).update(done)
        if any(record.trials.get(key) is not trial for key, trial in done.items()):
            record.trials |= done
            record.save()


def _shown(call: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value.name if isinstance(value, Input) else value for name, value in call.items()}
