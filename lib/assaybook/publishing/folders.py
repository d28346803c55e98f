"""Which folders a command may write into, and how, so that it replaces nobody's work."""

import hashlib
import json
import shutil
import tempfile
import uuid
from collections.abc import Collection, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from assaybook.base.errors import InputError
from assaybook.base.files import content_hash, require_writable
from assaybook.lab import results

RESULTS = "results.json"


def require_folder(folder: Path) -> None:
    """Refuse a path that is a file, or lies under one."""
    if blocked := [path for path in (folder, *folder.parents) if path.is_file()]:
        raise InputError(f"a folder is needed, and {blocked[0]} is a file")


def require_empty(folder: Path) -> None:
    """Refuse all but a new folder, or one with only hidden files such as `.git`."""
    require_folder(folder)
    if any(folder.glob("[!.]*")):
        raise InputError(f"{folder} already holds something; name a new or empty folder")
    require_writable(folder, "name another folder")


def replaceable(out: Path, record: str = RESULTS, names: Collection[str] | None = None) -> list[str]:
    """The files in `out`, or those among `names`, once each has the hash that the JSON file `record` gives it."""
    require_folder(out)
    try:
        hashes = dict(json.loads((out / record).read_bytes())["sha256"])
    except OSError, ValueError, KeyError, TypeError:
        hashes = {}
    found = sorted(path for path in out.glob("[!.]*") if names is None or path.name in names)
    for path in found:
        if path.name == record and hashes:
            continue
        if path.name not in hashes:
            raise InputError(f"{path} is not on record as a run's output; give --out a new or empty folder")
        if content_hash(path) != hashes[path.name]:
            raise InputError(f"{path} has been edited since its run; move it away, or choose another --out")
    return [path.name for path in found]


def deliver(
    files: Mapping[str, bytes],
    out: Path,
    about: Mapping[str, Any],
    record: str = RESULTS,
    names: Collection[str] | None = None,
) -> None:
    """Put `files` in the place of the `replaceable` ones, with `about` and their hashes in `record`.

    The new files are written in full before any old one moves, so a full disk costs nothing. If a file was edited in
    the meantime, or is locked, the old ones stay and the new ones go to a folder beside `out`.
    """
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    files = {record: results.dumps({**about, "sha256": hashes}).encode(), **files}
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".delivery-", dir=out) as folder:
        (new := Path(folder, "new")).mkdir()
        for name, content in files.items():
            (new / name).write_bytes(content)
        try:
            # The old record leaves last and the new one comes first, so `out` can be replaced at any moment between.
            old = sorted(replaceable(out, record, names), key=record.__eq__)
            _move(
                [(out / name, Path(folder, f"old-{name}")) for name in old]
                + [(new / name, out / name) for name in files]
            )
        except (InputError, OSError) as error:
            beside = out.resolve().with_name(f"{out.resolve().name}-{uuid.uuid4().hex[:8]}")
            shutil.move(new, beside)
            raise InputError(f"{error}. The new files are in {beside}") from None


def _move(steps: list[tuple[Path, Path]]) -> None:
    """Rename each file, or none."""
    with ExitStack() as undo:
        for source, target in steps:
            source.replace(target)
            undo.callback(target.replace, source)
        undo.pop_all()
