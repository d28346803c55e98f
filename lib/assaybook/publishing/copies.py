"""`assaybook init`: a user's own copy of the book's sources, or a blank book for another paper."""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

from assaybook.base.errors import InputError
from assaybook.base.files import write_text
from assaybook.lab import project
from assaybook.publishing.folders import require_empty

LITTER = shutil.ignore_patterns("__pycache__", ".*")
SITE_FILES = ("book/_ext", "book/_static")  # the scripts and styles that every book needs
NOT_FOR_GIT = ("_build", "my-notebooks", "my-run", "__pycache__", ".ipynb_checkpoints", ".venv")


def copy_book(folder: Path) -> None:
    """Copy the installed book's sources into a new or empty folder."""
    _fill(folder, {name: project.installed() / name for name in project.SOURCES})


def start_blank_book(folder: Path) -> None:
    """Write a book with one page and one claim, and nothing of our papers, into a new or empty folder."""
    blank = project.installed() / "blank"
    sources = {path.name: path for path in blank.glob("[!.]*") if path.name != "__pycache__"}
    _fill(folder, sources | {name: project.installed() / name for name in SITE_FILES})
    if not (folder / ".gitignore").exists():
        write_text(folder / ".gitignore", "".join(f"{name}/\n" for name in NOT_FOR_GIT))


def _fill(folder: Path, sources: Mapping[str, Path]) -> None:
    """Copy each source to its name within `folder`. Nothing appears there until all are copied."""
    require_empty(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".copy-", dir=folder) as scratch:
        for name, source in sources.items():
            if source.is_dir():
                shutil.copytree(source, Path(scratch, name), ignore=LITTER, copy_function=shutil.copyfile)
            else:
                shutil.copyfile(source, Path(scratch, name))
        for copy in list(Path(scratch).iterdir()):
            copy.rename(folder / copy.name)


def own_copy() -> Path:
    """The copy that a command may change. The sources inside the installed package are none."""
    if project.root() == project.PACKAGED or not project.is_a_copy(project.root()):
        raise InputError("this is not a copy of the book; run `assaybook init DIR`, and then this inside DIR")
    return project.root()
