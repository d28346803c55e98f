"""Where the book's sources and the user's cache are."""

import os
import sys
from functools import cache
from pathlib import Path

from assaybook.base.errors import InputError, unknown
from assaybook.base.files import content_hash, require_writable

__all__ = ["use_own_code"]

LIBRARY = Path(__file__).resolve().parents[1]
PACKAGED = LIBRARY / "_project"
SOURCES = ("_config.yml", "book", "data", "notebooks")
OWN_CODE = "lib"  # the folder of a book that holds its author's modules

_own_code_as_loaded: dict[Path, str] = {}


def installed() -> Path:
    """The sources that came with the library: inside the wheel, or the checkout of an editable install."""
    return PACKAGED if PACKAGED.is_dir() else LIBRARY.parents[1]


def is_a_copy(folder: Path) -> bool:
    """Whether `folder` holds the book's sources."""
    return (folder / "book/_ext/offline.py").is_file()


def root() -> Path:
    """$ASSAYBOOK_PROJECT, else the copy of the book that holds the working folder, else the installed one."""
    if named := os.environ.get("ASSAYBOOK_PROJECT"):
        return Path(named)
    here = Path.cwd()
    return next(filter(is_a_copy, (here, *here.parents)), installed())


def notebooks() -> dict[str, Path]:
    """Every notebook by its name, such as `kernels/audit`."""
    paths = sorted((root() / "notebooks").glob("[!.]*/[!.]*.ipynb"))
    return {f"{path.parent.name}/{path.stem}": path for path in paths}


def notebook(name: str) -> Path:
    """The path of one notebook."""
    known = notebooks()
    if name not in known:
        raise unknown("notebook", name, known)
    return known[name]


def cache_folder() -> Path:
    """$ASSAYBOOK_CACHE, else the platform's cache folder. Deleting it loses only time."""
    if named := os.environ.get("ASSAYBOOK_CACHE"):
        return Path(named)
    from platformdirs import user_cache_path

    return user_cache_path("assaybook")


def library_hash() -> str:
    """A hash of the library's source, so that no edit meets a result computed before it."""
    return _as_loaded()


def use_own_code() -> None:
    """Let a page import the modules and packages in its book's folder `lib`, from any working folder.

    Python imports a module only once. So after an edit to that folder, the next grid stops and asks for a restart of
    the kernel, where it would have run the old code. Taught in :doc:`/book/manual/own_book`.
    """
    folder = root().resolve() / OWN_CODE
    if not folder.is_dir():
        raise InputError(
            f"there is no folder {folder}; work inside your book, or name it in ASSAYBOOK_PROJECT"
        )
    if folder not in _own_code_as_loaded:
        _own_code_as_loaded[folder] = content_hash(folder, "*.py")
        sys.path.insert(0, str(folder))


def require_unedited() -> None:
    """Refuse to compute or look up a trial once the files of code are no longer the code that is running."""
    for folder, as_loaded in _own_code_as_loaded.items():
        if content_hash(folder, "*.py") != as_loaded:
            raise InputError(
                f"{folder} has been edited since it was loaded; restart the kernel, or run the command again"
            )
    if content_hash(LIBRARY, "*.py") != _as_loaded():
        raise InputError(
            "the library has been edited since it was loaded; restart the kernel, or run the command again"
        )


def require_cache() -> None:
    """Refuse a cache that is read-only or full, before any work that would be kept there."""
    require_writable(cache_folder(), "name another cache folder in ASSAYBOOK_CACHE")


@cache
def _as_loaded() -> str:
    return content_hash(LIBRARY, "*.py")
