"""Writing a file whole or not at all, reading one into memory, listing a folder, and hashing by content."""

import hashlib
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from assaybook.base.errors import InputError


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


@contextmanager
def into_memory(path: Path) -> Iterator[None]:
    """A block that reads all the rows in `path`, and refuses it if they do not fit."""
    try:
        yield
    except MemoryError:
        raise InputError(f"{path} does not fit in memory; save a random subset of its rows") from None


def files_in(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """The files with these suffixes in `folder` and below, in one order everywhere, without hidden ones."""
    found = (path for path in folder.rglob("*") if path.suffix.lower() in suffixes and not path.is_dir())
    shown = (path for path in found if not any(part[0] == "." for part in path.relative_to(folder).parts))
    return sorted(shown, key=lambda path: path.parts)


def content_hash(path: Path, pattern: str = "*") -> str:
    """SHA-256 of a file, or of the names and contents of a folder's files that match `pattern`."""
    if not path.is_dir():
        with path.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    files = {file.relative_to(path).as_posix(): file for file in path.rglob(pattern) if file.is_file()}
    listing = "".join(f"{content_hash(files[name])} {name}\n" for name in sorted(files))
    return hashlib.sha256(listing.encode(errors="surrogateescape")).hexdigest()
