"""Stored trials: the records that ship with the book, and the user's cache.

Both are JSON beside NumPy arrays, carry `FORMAT`, are replaced atomically and are never unpickled.
"""

import hashlib
import json
import re
import zipfile
import zlib
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from assaybook.base.errors import InputError
from assaybook.base.files import replacing, write_text
from assaybook.lab import project, trials
from assaybook.lab.own_code import running_code
from assaybook.lab.trials import Function, Study, Trial, leaves, named, study

__all__ = ["study"]

FORMAT = 2
DAMAGE = (OSError, EOFError, KeyError, TypeError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error)


def _split(trial: Trial) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """A trial's JSON part, where an output that is an array stands as `[]`, and those arrays."""
    arrays = {name: value for name, value in trial.outputs.items() if isinstance(value, np.ndarray)}
    return vars(replace(trial, outputs=trial.outputs | {name: [] for name in arrays})), arrays


def _join(fields: dict[str, Any], arrays: Any, prefix: str) -> Trial:
    outputs = {name: arrays[prefix + name] if out == [] else out for name, out in fields["outputs"].items()}
    return replace(Trial(**fields), outputs=outputs)


def _write_arrays(target: Path, arrays: dict[str, Any]) -> None:
    with replacing(target) as scratch:
        np.savez_compressed(scratch, **arrays)


def _stable_name(old: str) -> str:
    """`assaybook.studies.kernels_power:rejections` is `kernels.rejections`. A user's own study keeps its name."""
    return re.sub(r"^assaybook\.studies\.([a-z]+)_\w+:", r"\1.", old)


class Record:
    """The trials behind one page, in `data/records/NAME.json` and, if any holds arrays, `NAME.npz`.

    `stamps` says, for each study, what code they hold for; see `recheck`.
    """

    def __init__(self, name: str, root: Path | None = None) -> None:
        self.name = name
        self.path = (root or project.root()) / "data/records" / f"{name}.json"
        self.trials: dict[str, Trial] = {}
        self.stamps: dict[str, dict[str, Any]] = {}
        if not self.path.exists():
            return
        stored = json.loads(self.path.read_bytes())
        if stored["format"] not in range(1, FORMAT + 1):
            raise InputError(f"{self.path} has format {stored['format']}; this assaybook reads 1 to {FORMAT}")
        self.stamps, arrays = stored.get("stamps", {}), {}
        if self.path.with_suffix(".npz").exists():
            with np.load(self.path.with_suffix(".npz")) as archive:
                arrays = dict(archive)
        for key, fields in stored["trials"].items():
            environment = stored["environments"][fields["environment"]]
            self.trials[key] = _join(fields | {"environment": environment}, arrays, f"{key}.")
        if stored["format"] == 1:
            self._rename_studies()

    def _rename_studies(self) -> None:
        """Migrate format 1, which named a study by its module, and keyed each trial by that name."""
        renamed = [replace(trial, study=_stable_name(trial.study)) for trial in self.trials.values()]
        self.trials = {trials.key(each.study, each.version, each.arguments): each for each in renamed}
        self.stamps = {_stable_name(study): stamp for study, stamp in self.stamps.items()}

    @staticmethod
    def names(paper: str = "") -> list[str]:
        """Every record, or those of one paper."""
        folder = project.root() / "data/records"
        return sorted(
            path.relative_to(folder).with_suffix("").as_posix()
            for path in (folder / paper).rglob("[!.]*.json")
        )

    def of(self, function: Function) -> dict[str, Trial]:
        """The trials of one study, by key."""
        return {key: trial for key, trial in self.trials.items() if trial.study == Study.of(function).name}

    def save(self, only: Collection[str] | None = None) -> None:
        """Write the trials, or `only` those with these keys, one a line so that changes are easy to read."""
        environments: list[dict[str, str]] = []
        lines = []
        arrays: dict[str, np.ndarray] = {}
        for key in sorted(self.trials if only is None else only):
            fields, own = _split(self.trials[key])
            if fields["environment"] not in environments:
                environments.append(fields["environment"])
            fields["environment"] = environments.index(fields["environment"])
            lines.append(f'"{key}":{json.dumps(fields, separators=(",", ":"))}')
            arrays |= {f"{key}.{name}": array for name, array in own.items()}
        if arrays:
            _write_arrays(self.path.with_suffix(".npz"), arrays)
        head = f'{{"format": {FORMAT},\n"environments": {json.dumps(environments)},\n"trials": {{\n'
        stamps = json.dumps(self.stamps, sort_keys=True)
        write_text(self.path, head + ",\n".join(lines) + f'\n}},\n"stamps": {stamps}}}\n')
        if not arrays:
            self.path.with_suffix(".npz").unlink(missing_ok=True)


class Cache:
    """The user's finished trials of one study, a file each, valid for one state of the code and of what they name."""

    def __init__(self, function: Function) -> None:
        project.require_unedited()
        source = f"{FORMAT} {project.library_hash()} {running_code(function)}"
        self.folder = project.cache_folder() / "trials" / hashlib.sha256(source.encode()).hexdigest()[:16]
        self._identities: dict[str, dict[str, str]] = {}

    def get(self, key: str, arguments: dict[str, Any]) -> Trial | None:
        """The trial, or None if it is missing or fails the archive's checksums."""
        with suppress(*DAMAGE), self._path(key, arguments).open("rb") as file, np.load(file) as archive:
            return _join(json.loads(archive["trial"].item()), archive, "output.")
        return None

    def _path(self, key: str, arguments: dict[str, Any]) -> Path:
        """What a text names is looked up once. One that names nothing is asked again, since a trial may download it."""
        texts = sorted({value for value in leaves(arguments) if isinstance(value, str)})
        self._identities |= {
            text: named(text, refresh=True) for text in texts if not self._identities.get(text)
        }
        state = repr([self._identities[text] for text in texts])
        return self.folder / f"{key}-{hashlib.sha256(state.encode()).hexdigest()[:8]}.npz"

    def put(self, key: str, trial: Trial) -> None:
        fields, arrays = _split(trial)
        outputs = {f"output.{name}": array for name, array in arrays.items()}
        path = self._path(key, trial.arguments)
        try:
            _write_arrays(path, {"trial": np.array(json.dumps(fields)), **outputs})
        except PermissionError:  # Windows replaces no file that another run, with the same trial, has open
            if not path.exists():
                raise
