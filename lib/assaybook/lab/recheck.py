"""Whether a record still holds after the code has been edited.

A record keeps a stamp of the statements that each of its studies could reach. If they are unchanged, it holds. If
not, some of its trials are computed again, under a tracer. It then holds if they agree, if no other study of its
paper shows the edit to matter, and if the edit was really tried: by trials with every setting that the record has,
or else statement by statement.
"""

import hashlib
import json
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from assaybook.base.errors import InputError
from assaybook.base.files import content_hash, write_text
from assaybook.base.pretrained import identity
from assaybook.base.progress import progress
from assaybook.lab import project, sources, trials
from assaybook.lab.inputs import Input
from assaybook.lab.own_code import own_code
from assaybook.lab.records import Record
from assaybook.lab.sources import Statement
from assaybook.lab.trials import Function, Study, Trial

SAMPLE_SECONDS = 15  # of recorded work, for each study
# A short trial speaks for a long one only if it does not move at all, since in a long one a small change may grow.
SAME = 1e-5
REPLICATES = {"seed", "repeat", "draw"}  # arguments whose values are no settings


def stamp(record: Record, function: Function) -> dict[str, Any]:
    """What a record must keep to tell later whether this study's code, files or models have changed."""
    own, named = own_code(function), trials.named([trial.arguments for trial in record.of(function).values()])
    code = project.library_hash() if own else sources.stamp(_statements(record, function))
    return {"own": own, "named": named, "library": code}


def doubt(record: Record, function: Function, given: Mapping[str, Mapping[str, Any]]) -> str | None:
    """Why the record's trials of this study may be stale, or None. `given` has the cases at hand, by key."""
    stored = record.stamps.get(Study.of(function).name)
    if stored and stored["own"] != own_code(function):
        return "its study, or something that the study names, has been edited"
    # A new revision of a hub model may change no weight, so that is tried like an edit.
    moved = [
        name
        for name, then in (stored or {}).get("named", {}).items()
        if identity(name, refresh=False) not in (then, None)
    ]
    if files := [name for name in moved if Path(name).exists()]:
        return f"{files[0]} has changed"
    edits = _edits(record, function)
    if (
        stored
        and not edits
        and not moved
        and (not stored["own"] or stored["library"] == project.library_hash())
    ):
        return None
    own = _tried(record, function, given)
    if not own["agrees"]:
        return "the code or a model has changed, and now gives other results"
    untried = set() if own["complete"] else edits.keys() - own["cleared"]
    for other, study in _related(record, function, untried):
        if shared := edits.keys() & _edits(other, study).keys():
            found = _tried(other, study, {})
            if not found["agrees"] and shared & set(found["ran"]):
                return f"the code has been edited, and now gives other results for {other.name}"
            untried -= set(found["cleared"])
    return (
        f"the code has been edited and no short trial shows that this changes nothing ({edits[min(untried)]})"
        if untried
        else None
    )


def vouch(record: Record) -> None:
    """Stamp a record with today's code, on the user's word that no edit changes its trials. A sample must agree."""
    for function in _studies(record):
        name, now = Study.of(function).name, stamp(record, function)
        if (stored := record.stamps.get(name)) and stored["library"] == now["library"]:
            continue
        if (not stored or _edits(record, function)) and not _tried(record, function, {})["agrees"]:
            raise InputError(f"{function.__name__} now gives other results than the record {record.name}")
        record.stamps[name] = now | {"named": stored["named"] if stored else {}}
    record.save()


def revived(value: Any) -> Any:
    """A stored argument as its study takes it. Raises LookupError if its data is not on this machine."""
    if isinstance(value, list):
        return [revived(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "sha256" not in value:
        return {name: revived(item) for name, item in value.items()}
    if (
        "input" not in value
        or not (found := Input(value["input"])).available
        or found.sha256 != value["sha256"]
    ):
        raise LookupError(value)
    return found


def differences(now: Mapping[str, Any], trial: Trial, marked: Study) -> list[str]:
    """The outputs of a trial that have moved by more than its study allows."""

    def agree(new: Any, old: Any) -> bool:
        if np.asarray(old).dtype.kind not in "iuf" or np.shape(new) != np.shape(old):
            return np.array_equal(new, old)
        return np.allclose(new, old, marked.rtol, marked.atol, equal_nan=True)

    names = (
        name for name in {**now, **trial.outputs} if not any(fnmatch(name, each) for each in marked.jumpy)
    )
    return [
        name
        for name in names
        if name not in now or name not in trial.outputs or not agree(now[name], trial.outputs[name])
    ]


def _studies(record: Record) -> list[Function]:
    """The library's studies in a record. One that a notebook defines can be reached only from there."""
    names = {trial.study for trial in record.trials.values()}
    return [function for name, function in sorted(trials.library_studies().items()) if name in names]


def _related(record: Record, function: Function, untried: set[str]) -> Iterator[tuple[Record, Function]]:
    """The other studies of this paper, and then those of other papers for as long as an edit is `untried`."""
    near = Record.names(record.name.partition("/")[0])
    for name in dict.fromkeys([*near, *Record.names()]):
        if name in near or untried:
            other = Record(name)
            yield from (
                (other, study) for study in _studies(other) if (name, study) != (record.name, function)
            )


def _statements(record: Record, function: Function) -> dict[str, Statement]:
    """Those of the study, and of the recipes of any inputs that are not shipped but made on each machine."""
    arguments = [trial.arguments for trial in record.of(function).values()]
    inputs = (
        Input(name)
        for name in {
            value["input"]
            for value in trials.leaves(arguments)
            if isinstance(value, dict) and "input" in value
        }
    )
    return sources.reachable(
        trials.address(function), *sorted(filter(None, (each.local_recipe for each in inputs)))
    )


def _edits(record: Record, function: Function) -> dict[str, Statement]:
    stored = record.stamps.get(Study.of(function).name)
    return (
        sources.changed(_statements(record, function), stored["library"])
        if stored and not stored["own"]
        else {}
    )


def _tried(record: Record, function: Function, given: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Whether a sample `agrees` and is `complete`, and which edits it `ran` and `cleared`. The answer is cached."""
    chosen, complete = _sample(record, function, given)
    state: list[Any] = [project.library_hash(), own_code(function), content_hash(record.path), list(chosen)]
    state.append(trials.named([record.trials[key].arguments for key in chosen]))
    memo = (
        project.cache_folder() / "rechecks" / f"{hashlib.sha256(repr(state).encode()).hexdigest()[:24]}.json"
    )
    with suppress(OSError, ValueError):
        return json.loads(memo.read_bytes())
    edits, marked = _edits(record, function), Study.of(function)
    strict, agrees, is_same = replace(marked, rtol=SAME, atol=SAME * 1e-2), True, True
    with _lines_run({statement.file for statement in edits.values()}) as lines, threadpool_limits(1):
        for key, case in progress(chosen.items(), f"rechecking {record.name}"):
            trial = record.trials[key]
            try:
                now = trials.perform(function, case, trial.arguments).outputs
            except InputError:  # such as a model that cannot be downloaded
                return {"agrees": True, "complete": False, "ran": [], "cleared": []}
            is_same = is_same and not differences(now, trial, strict)
            if not (agrees := not differences(now, trial, marked)):
                break
    ran = [key for key, each in edits.items() if any((each.file, line) in lines for line in each.lines)]
    found = {"agrees": agrees, "complete": complete, "ran": ran, "cleared": ran if agrees and is_same else []}
    write_text(memo, json.dumps(found))
    return found


def _sample(
    record: Record, function: Function, given: Mapping[str, Mapping[str, Any]]
) -> tuple[dict[str, Mapping[str, Any]], bool]:
    """Quick trials that between them have every setting in the record, if there are such; and whether there are."""
    own, cases = record.of(function), {}
    settings = {
        key: {(name, json.dumps(value)) for name, value in trial.arguments.items() if name not in REPLICATES}
        for key, trial in own.items()
    }
    for key, trial in own.items():
        with suppress(LookupError):
            if trial.seconds <= SAMPLE_SECONDS and "NVIDIA" not in trial.environment["hardware"]:
                cases[key] = given.get(key) or revived(trial.arguments)
    chosen: dict[str, Mapping[str, Any]] = {}
    missing, left = set().union(*settings.values()), float(SAMPLE_SECONDS)
    while useful := [
        key for key in cases if own[key].seconds <= left and (settings[key] & missing or not chosen)
    ]:
        key = max(useful, key=lambda key: len(settings[key] & missing) / (own[key].seconds + 0.1))
        chosen[key], missing, left = cases[key], missing - settings[key], left - own[key].seconds
    return chosen, bool(chosen) and not missing


@contextmanager
def _lines_run(files: set[str]) -> Iterator[set[tuple[str, int]]]:
    lines, before = set(), (sys.gettrace(), threading.gettrace())

    def note(frame: Any, event: str, argument: Any) -> Any:
        if frame.f_code.co_filename not in files:
            return None
        if event == "line":
            lines.add((frame.f_code.co_filename, frame.f_lineno))
        return note

    sys.settrace(note)
    threading.settrace(note)
    try:
        yield lines
    finally:
        sys.settrace(before[0])
        threading.settrace(before[1])
