"""Which folders a command may write into, so that it replaces nobody's work."""

import json
from pathlib import Path

from assaybook.base.errors import InputError
from assaybook.base.files import content_hash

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


def files_of_an_earlier_run(out: Path) -> list[str]:
    """What a new run may replace in `out`. A folder with any other file, or an edited one, is refused."""
    require_folder(out)
    try:
        earlier = json.loads((out / RESULTS).read_bytes())
        ours, hashes = (
            [RESULTS, *(Path(file).name for file in earlier["files"])],
            dict(earlier.get("sha256", {})),
        )
    except (OSError, ValueError, KeyError, TypeError):
        ours, hashes = [], {}
    for path in sorted(out.glob("[!.]*")):
        if path.name not in ours:
            raise InputError(
                f"{out} holds {path.name!r}, which no run made; give --out a new or empty folder"
            )
        if path.name in hashes and content_hash(path) != hashes[path.name]:
            raise InputError(f"{path} has been edited since its run; move it away, or choose another --out")
    return ours
