"""Writing a file whole or not at all, reading one into memory, listing a folder, and hashing by content."""

import hashlib
import os
import tempfile
import uuid
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path

from assaybook.base.errors import InputError

__all__ = ["left_out"]

MOST_NAMED = 40
PROBE_BYTES = 2**22


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A scratch path with `target`'s suffix, which takes its place if the block ends without an error."""
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(target: Path, text: str) -> None:
    """Replace `target` with UTF-8 text that has the same bytes on every platform."""
    with replacing(target) as scratch:
        scratch.write_bytes(text.encode())


def require_writable(folder: Path, remedy: str) -> None:
    """Refuse a folder, which need not exist yet, in which a file of a page's size cannot be written."""
    nearest = next(filter(os.path.exists, (folder, *folder.absolute().parents)))
    try:
        with tempfile.TemporaryFile(dir=nearest) as probe:
            probe.write(bytes(PROBE_BYTES))
            probe.flush()
    except OSError as error:
        raise InputError(f"cannot write in {folder}: {error.strerror}; {remedy}") from None


@contextmanager
def into_memory(path: Path) -> Iterator[None]:
    """A block that reads all the rows in `path`, and refuses it if they do not fit."""
    try:
        yield
    except MemoryError:
        raise InputError(f"{path} does not fit in memory; save a random subset of its rows") from None


def walk(root: Path) -> Iterator[tuple[str, str]]:
    """The folder and name of each visible file in `root` and below, through links, but no folder twice."""
    seen = set()
    for folder, children, files in os.walk(root, followlinks=True):
        if (real := Path(folder).resolve()) in seen:
            children.clear()
            continue
        seen.add(real)
        children[:] = sorted(child for child in children if not child.startswith("."))
        yield from ((folder, file) for file in sorted(files) if not file.startswith("."))


def files_in(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """The files of `walk` with these suffixes, in one order everywhere."""
    found = (Path(*place) for place in walk(folder))
    return sorted((path for path in found if path.suffix.lower() in suffixes), key=lambda path: path.parts)


def left_out(folder: Path, used: Iterable[Path], suffixes: Collection[str] | None = None) -> list[str]:
    """Say which of a folder's files a page did not use.

    Taught in :doc:`/book/manual/files`.

    Parameters
    ----------
    folder
        The folder, subfolders included. Hidden files do not count.
    used
        The files in it that were read.
    suffixes
        If given, only files with these suffixes count.

    Returns
    -------
    list of str
        One sentence that names the others, or no sentence if there are none.
    """
    found = files_in(folder, suffixes) if suffixes else (Path(*place) for place in walk(folder))
    others = sorted(set(found) - set(used))
    names = [path.relative_to(folder).as_posix() for path in others[:MOST_NAMED]]
    kinds = Counter(path.suffix.lower() or "no suffix" for path in others[MOST_NAMED:])
    names += [f"{count:,} more with {suffix}" for suffix, count in kinds.items()]
    return [f"Left out of {folder.absolute().name}: {', '.join(names)}."] if names else []


def content_hash(path: Path, pattern: str = "*") -> str:
    """SHA-256 of a file, or of the names and contents of a folder's visible files that match `pattern`."""
    if not path.is_dir():
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    found = (Path(folder, name) for folder, name in walk(path) if fnmatch(name, pattern))
    files = {file.relative_to(path).as_posix(): file for file in found if file.is_file()}
    listing = "".join(f"{content_hash(files[name])} {name}\n" for name in sorted(files))
    return hashlib.sha256(listing.encode(errors="surrogateescape")).hexdigest()
