"""Stored trials: the records that ship with the book, and the user's cache.

Both are JSON beside NumPy arrays, carry `FORMAT`, are replaced atomically and are never unpickled.
"""

import hashlib
import inspect
import json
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
from assaybook.lab import project
from assaybook.lab.trials import Function, Trial, study

__all__ = ["Cache", "Record", "study"]

FORMAT = 1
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


class Record:
    """The trials behind one page, in `data/records/NAME.json` and, if any holds arrays, `NAME.npz`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.path = project.root() / "data/records" / f"{name}.json"
        self.trials: dict[str, Trial] = {}
        if not self.path.exists():
            return
        stored = json.loads(self.path.read_bytes())
        if stored["format"] != FORMAT:
            raise InputError(f"{self.path} has format {stored['format']}; this assaybook reads {FORMAT}")
        arrays = {}
        if self.path.with_suffix(".npz").exists():
            with np.load(self.path.with_suffix(".npz")) as archive:
                arrays = dict(archive)
        for key, fields in stored["trials"].items():
            environment = stored["environments"][fields["environment"]]
            self.trials[key] = _join(fields | {"environment": environment}, arrays, f"{key}.")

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
        write_text(self.path, head + ",\n".join(lines) + "\n}}\n")
        if not arrays:
            self.path.with_suffix(".npz").unlink(missing_ok=True)


class Cache:
    """The user's finished trials of one study, a file each, valid for one state of the source code."""

    def __init__(self, function: Function) -> None:
        source = f"{FORMAT} {project.library_hash()} {inspect.getsource(function)}"
        self.folder = project.cache_folder() / "trials" / hashlib.sha256(source.encode()).hexdigest()[:16]

    def get(self, key: str) -> Trial | None:
        """The trial, or None if it is missing or fails the archive's checksums."""
        with suppress(*DAMAGE), (self.folder / f"{key}.npz").open("rb") as file, np.load(file) as archive:
            return _join(json.loads(archive["trial"].item()), archive, "output.")
        return None

    def put(self, key: str, trial: Trial) -> None:
        fields, arrays = _split(trial)
        named = {f"output.{name}": array for name, array in arrays.items()}
        path = self.folder / f"{key}.npz"
        try:
            _write_arrays(path, {"trial": np.array(json.dumps(fields)), **named})
        except PermissionError:  # Windows replaces no file that another run, with the same trial, has open
            if not path.exists():
                raise
