"""A study over many cases: each is read from a record, taken from the cache, or computed and kept."""

import itertools
import os
import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from assaybook.base.errors import InputError
from assaybook.base.own import own_name
from assaybook.base.progress import progress
from assaybook.lab import project, recheck, trials, workers
from assaybook.lab.inputs import Input
from assaybook.lab.records import Cache, Record
from assaybook.lab.trials import Function, Study, Trial

__all__ = ["cases", "grid"]

SAVE_RECORD_EVERY_SECONDS = 20
RECOMPUTED_UNASKED_SECONDS = 600  # of a stale record's work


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
    """A design: every combination of some arguments.

    Taught in :doc:`/notebooks/kernels/sensitivity_grid`.

    Parameters
    ----------
    **axes
        A study's arguments. Those that are lists or ranges vary, and the others are held fixed.

    Returns
    -------
    list of dict
        The keyword arguments of each trial. Two designs can be joined with `+`.

    Examples
    --------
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

    Each trial is read from the record, taken from the user's cache, or computed and kept there.
    Taught in :doc:`/notebooks/kernels/sensitivity_grid`.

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
    pandas.DataFrame
        One row a case, in the design's order: its arguments (an `Input` or a function by name), then its outputs.
    """
    marked, cache = Study.of(function), Cache(function)
    calls = [trials.with_defaults(function, case) for case in design]
    hashed: dict[Any, Any] = {}
    described = [trials.describe(call, hashed) for call in calls]
    keys = [trials.key(marked.name, marked.version, arguments) for arguments in described]
    todo = {key: (key, function, *rest) for key, *rest in zip(keys, calls, described, strict=True)}
    shipped = _opened(record, todo) if record else None
    stale, reason = (
        _take_stale(shipped, function, dict(zip(keys, calls, strict=True))) if shipped else ({}, None)
    )

    done: dict[str, Trial] = {}
    for key, arguments in [] if fresh() else zip(keys, described, strict=True):
        if shipped and key in shipped.trials:
            done[key] = usage.recorded.setdefault(shipped.name, {})[key] = shipped.trials[key]
        elif trial := cache.get(key, arguments):
            done[key] = trial
            if key not in usage.live:
                usage.cached[key] = trial
    missing = [call for key, call in todo.items() if key not in done]
    lost = [stale[key].seconds for key, *_ in missing if key in stale]
    if sum(lost) > RECOMPUTED_UNASKED_SECONDS and not fresh():
        raise InputError(
            f"the record {record} may be stale: {reason}. Its {len(lost):,} trial(s) of {function.__name__} took "
            f"{sum(lost) / 60:,.0f} processor minutes. Pass --fresh to compute them again, or, if the edit cannot "
            f"change them, run `assaybook vouch {record}`"
        )
    if missing:
        project.require_cache()
    finished = workers.as_finished(_perform, missing, parallel=parallel and len(todo) > 1)
    saved = time.monotonic()
    try:
        for key, trial in progress(finished, function.__name__, total=len(missing)):
            cache.put(key, trial)
            done[key] = usage.live[key] = trial
            if time.monotonic() - saved > SAVE_RECORD_EVERY_SECONDS:
                _extend(shipped, function, done)
                saved = time.monotonic()
    finally:
        _extend(shipped, function, done)
    return pd.DataFrame([_shown(call) | done[key].outputs for key, call in zip(keys, calls, strict=True)])


def cached(function: Function, **case: Any) -> dict[str, Any]:
    """The outputs of one call of a study, from the user's cache or computed here: a step that trials share."""
    marked, cache, call = Study.of(function), Cache(function), trials.with_defaults(function, case)
    key = trials.key(marked.name, marked.version, arguments := trials.describe(call, {}))
    if fresh() or not (trial := cache.get(key, arguments)):
        cache.put(key, trial := trials.perform(function, call, arguments))
    return trial.outputs


def _perform(key: str, function: Function, case: dict[str, Any], arguments: Any) -> tuple[str, Trial]:
    return key, trials.perform(function, case, arguments)


def _opened(name: str, keys: Collection[str]) -> Record:
    """A record. One from before records were stamped gives way to the installed one, if that has these trials."""
    record = Record(name)
    if record.trials and not record.stamps and not recording():
        installed = Record(name, project.installed())
        if installed.stamps and all(key in installed.trials for key in keys if key in record.trials):
            return installed
    return record


def _take_stale(
    record: Record, function: Function, given: Mapping[str, Mapping[str, Any]]
) -> tuple[dict[str, Trial], str | None]:
    """Remove this study's trials from the record in memory if they may be stale, and return them with the reason."""
    own = record.of(function)
    is_used = bool(own.keys() & given.keys()) and not fresh()
    reason = recheck.doubt(record, function, given) if is_used or (own and recording()) else None
    if reason:
        record.trials = {key: trial for key, trial in record.trials.items() if key not in own}
    return own if reason else {}, reason


def _extend(record: Record | None, function: Function, done: dict[str, Trial]) -> None:
    if record and done and recording():
        usage.recorded.setdefault(record.name, {}).update(done)
        record.trials |= done
        record.stamps[Study.of(function).name] = recheck.stamp(record, function)
        record.save()


def _shown(call: Mapping[str, Any]) -> dict[str, Any]:
    """A trial's arguments as its row has them: an input or a user's method by name."""
    shown = dict(call)
    for name, value in call.items():
        if isinstance(value, Input):
            shown[name] = value.name
        elif callable(value):
            shown[name] = own_name(value)
    return shown
