"""The embedding spaces that ship with the book, and the compact file they are kept in.

A file is an npz archive of integer `codes`, with rows = (offset + step * codes) ** power.
"""

import zipfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from assaybook.base.errors import InputError
lazy from assaybook.lab.inputs import Input

__all__ = ["SPACES", "Space", "load_space"]

#: The names of the five spaces that the kernel pages compare.
SPACES = ("fashion-resnet50", "fashion-dinov2", "music-whisper", "music-logmel", "tunes-ngrams")
FORMAT = 1


@dataclass(frozen=True, eq=False)
class Space:
    """A pool of embeddings, from which an experiment draws its samples.

    Taught in :doc:`/notebooks/kernels/sensitivity_grid`.

    Attributes
    ----------
    title
        Its data and encoder, for a figure.
    rows
        Read-only float32 embeddings of shape (samples, features).
    groups
        For audio, the track of each row; otherwise None.
    """

    title: str
    rows: np.ndarray
    groups: np.ndarray | None

    def __repr__(self) -> str:
        return f"Space({self.title!r}, {len(self.rows):,} rows of {self.rows.shape[1]:,} features)"


@cache
def load_space(source: Input) -> Space:
    """Read a shipped space, once in each process.

    Taught in :doc:`/notebooks/kernels/sensitivity_grid`.

    Parameters
    ----------
    source
        Its entry in the registry, such as `Input("fashion-resnet50")`.

    Returns
    -------
    Space
        Its rows and any groups.
    """
    return read_space(source.path())


def is_space(path: Path) -> bool:
    """Whether `write_space` made this file."""
    return zipfile.is_zipfile(path) and all(
        zipfile.Path(path, f"{key}.npy").exists() for key in ("codes", "step")
    )


def read_space(path: Path) -> Space:
    """The space in a file that `write_space` made."""
    with np.load(path, allow_pickle=False) as archive:
        if "format" not in archive or archive["format"] != FORMAT:
            raise InputError(f"{path} is not an embedding space in format {FORMAT}")
        rows = archive["codes"].astype(np.float32)
        rows *= archive["step"]
        rows += archive["offset"]
        rows **= int(archive["power"])
        rows.flags.writeable = False
        return Space(str(archive["title"]), rows, archive.get("groups"))


def write_space(
    path: Path, title: str, coded: dict[str, np.ndarray], groups: np.ndarray | None = None
) -> None:
    """Store rows as coded by `dense_codes`, `sparse_codes` or `count_codes`."""
    arrays: dict = {"format": FORMAT, "title": title, **coded} | (
        {} if groups is None else {"groups": groups}
    )
    with path.open("wb") as file:
        np.savez_compressed(file, **arrays)


def dense_codes(rows: np.ndarray) -> dict[str, np.ndarray]:
    """256 even steps over the range of each feature."""
    low, spread = rows.min(axis=0), np.ptp(rows, axis=0)
    step = np.where(spread > 0, spread / 255, 1)
    return _coded(np.rint((rows - low) / step).astype(np.uint8), step, offset=low)


def sparse_codes(rows: np.ndarray) -> dict[str, np.ndarray]:
    """For ReLU features: 64 even steps in the square root, up to each row's maximum, so zeros stay exact."""
    roots = np.sqrt(rows)
    step = roots.max(axis=1, keepdims=True) / 63
    return _coded(np.rint(roots / step).astype(np.uint8), step, power=2)


def count_codes(counts: np.ndarray) -> dict[str, np.ndarray]:
    """Counts, exactly, to be read back as rows of unit length."""
    codes = counts.astype(np.min_scalar_type(int(counts.max())))
    return _coded(codes, 1 / np.linalg.norm(counts, axis=1, keepdims=True))


def _coded(
    codes: np.ndarray, step: np.ndarray, *, offset: np.ndarray | float = 0.0, power: int = 1
) -> dict[str, np.ndarray]:
    step, offset = (np.asarray(part, np.float32) for part in (step, offset))
    return {"codes": codes, "step": step, "offset": offset, "power": np.asarray(power)}
