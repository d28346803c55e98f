"""`assaybook init`: a user's own copy of the book's sources."""

import shutil
import tempfile
from pathlib import Path

from assaybook.base.errors import InputError
from assaybook.lab import project
from assaybook.publishing.folders import require_empty

LITTER = shutil.ignore_patterns("__pycache__", ".*")


def copy_book(folder: Path) -> None:
    """Copy the installed book's sources into a new or empty folder."""
    require_empty(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".copy-", dir=folder) as scratch:
        for name in project.SOURCES:
            source, copy = project.installed() / name, Path(scratch, name)
            if source.is_dir():
                shutil.copytree(source, copy, ignore=LITTER, copy_function=shutil.copyfile)
            else:
                shutil.copyfile(source, copy)
        for name in project.SOURCES:
            Path(scratch, name).rename(folder / name)


def own_copy() -> Path:
    """The copy that a command may change. The sources inside the installed package are none."""
    if project.root() == project.PACKAGED or not project.is_a_copy(project.root()):
        raise InputError("this is not a copy of the book; run `assaybook init DIR`, and then this inside DIR")
    return project.root()
