"""Embeddings as people save them: .npy, .npz, .pt, .safetensors, a table, or a folder of per-file arrays.

One row is one sample. Nothing is unpickled. Where a file could be read in two ways, the error says so.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from assaybook.base.checks import as_array, as_floats
from assaybook.base.errors import InputError
from assaybook.base.files import files_in, into_memory, left_out
from assaybook.base.groups import GROUP_NAMES, complete, groups_in
from assaybook.base.table_layout import find_separator

__all__ = ["Embeddings", "read_embeddings"]

ARRAYS = frozenset([".npy", ".npz", ".pt", ".pth", ".safetensors"])
TABLES = frozenset([".csv", ".tsv", ".txt", ".gz", ".parquet", ".pq"])
ROW_NAMES = re.compile(r"embeddings?|embs?|features?|feats?|activations?", re.IGNORECASE)
FEWEST_NAMED_ROWS = 10


@dataclass(frozen=True, eq=False)
class Embeddings:
    """A set of embeddings, as it was read.

    Taught in :doc:`/book/manual/audit`.

    Attributes
    ----------
    name
        The name of its file or folder.
    rows
        Finite floats of shape (samples, features).
    groups
        A label for each row, such as its track, if the rows come in groups; otherwise None.
    notes
        Sentences on how it was read.
    columns
        The names of the features, if they came from a table.
    """

    name: str
    rows: np.ndarray
    groups: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    columns: tuple[Any, ...] = ()

    def __repr__(self) -> str:
        groups = "" if self.groups is None else f" in {len(np.unique(self.groups)):,} groups"
        return f"Embeddings({self.name!r}, {len(self.rows):,} rows of width {self.rows.shape[1]:,}{groups})"


def read_embeddings(path: str | Path, *, features: Sequence[str] = (), **layout: Any) -> Embeddings:
    """Read a file of embeddings, or a folder with one array for each source file, as kadtk writes them.

    Taught in :doc:`/book/manual/audit`.

    Parameters
    ----------
    path
        A .npy, .npz, .pt or .safetensors file, a table, or a folder.
    features
        A table's columns of features, each as a name, a pattern (`f*`) or a range (`f0:f63`).
    **layout
        The options of `read_table`, for a table.

    Returns
    -------
    Embeddings
        One row for each sample, with any groups that the file gives.
    """
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    with into_memory(path):
        if path.is_dir():
            return _from_folder(path)
        if path.suffix.lower() in TABLES:
            from assaybook.base.feature_tables import read_features

            return Embeddings(path.name, *read_features(path, features, layout))
        values, groups, notes = _from_arrays(path)
    if values.ndim < 2:
        raise InputError(f"{path} holds one list of {values.size} numbers; it needs one row for each sample")
    return Embeddings(path.name, values, groups, notes)


def read_groups(path: str | Path, rows: int) -> np.ndarray:
    """One label for each of `rows` rows: a .npy list, a table's only column, or its column "group"."""
    from assaybook.base.tables import read_table

    if (path := Path(path)).suffix.lower() == ".npy":
        labels = np.atleast_1d(_load(path).squeeze())
    else:  # labels may hold spaces and commas, so a plain list is read by the line
        lines = list(filter(None, path.read_text("utf-8", errors="replace").splitlines())) or [""]
        separator = find_separator(lines, "\t" if path.suffix.lower() == ".txt" else "\t;,") or "tab"
        table = read_table(path, header=True, separator=separator, as_text=True)
        named = list(filter(GROUP_NAMES.fullmatch, table)) or list(table.filter(regex="^(?!Unnamed: )"))
        if len(named) != 1:
            raise InputError(f"{path} has {table.shape[1]} columns; name the one with the labels 'group'")
        labels = np.array([*named, *table[named[0]]])[int(len(table) != rows - 1) :]  # its top may be a label
    if labels.shape != (rows,):
        raise InputError(f"{path} gives {labels.size:,} labels for {rows:,} rows; each row needs one")
    return complete(labels, path)


def _load(path: Path) -> Any:
    """An array, or a mapping of names to arrays."""
    suffix = path.suffix.lower()
    if suffix not in ARRAYS:
        raise InputError(f"{path}: embeddings are read from {', '.join(sorted(ARRAYS | TABLES))} or a folder")
    try:
        if suffix in {".npy", ".npz"}:
            with path.open("rb") as file:
                loaded = np.load(file, allow_pickle=False)
                return loaded if isinstance(loaded, np.ndarray) else dict(loaded)
        import safetensors.torch
        import torch

        if suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        return torch.load(path, map_location="cpu", weights_only=True)
    except MemoryError:
        raise
    except Exception as error:  # each reader has errors of its own
        raise InputError(f"{path} is damaged, or holds Python objects, which are never loaded") from error


def _from_arrays(path: Path, grouped: bool = True) -> tuple[np.ndarray, np.ndarray | None, tuple[str, ...]]:
    content, entries, notes = _load(path), {}, []
    if isinstance(content, Mapping) and _is_one_vector_a_name(content):
        notes = [f"Each of its {len(content):,} entries is a row."]
        content = list(content.values())
    elif isinstance(content, Mapping):
        entries, name = dict(content), _choose(content, path)
        if others := ", ".join(repr(other) for other in content if other != name):
            notes = [f"The features are its entry {name!r}, and not {others}."]
        content = content[name]
    if isinstance(content, list | tuple) and content and all(hasattr(part, "shape") for part in content):
        parts = [np.atleast_2d(_matrix(part, str(path))) for part in content]
        if len({part.ndim for part in content}) > 1 or len({part.shape[1] for part in parts}) > 1:
            raise InputError(f"{path} holds tensors of several kinds, such as labels; save one matrix alone")
        content = np.concatenate(parts)
    values = _matrix(content, str(path))
    groups, note = groups_in(entries, len(values), path) if grouped and values.ndim == 2 else (None, [])
    return values, groups, (*notes, *note)


def _is_one_vector_a_name(content: Mapping[Any, Any]) -> bool:
    """Whether there are many entries, such as file names, that each hold a vector of one width."""
    shapes = {tuple(getattr(value, "shape", ())) for value in content.values()}
    return len(content) >= FEWEST_NAMED_ROWS and len(shapes) == 1 and sum(n > 1 for n in shapes.pop()) == 1


def _choose(content: Mapping[Any, Any], path: Path) -> Any:
    if {"mu", "sigma"} <= set(content) or {"mu", "cov"} <= set(content):
        raise InputError(f"{path} holds only a mean and a covariance; tests need the embeddings themselves")
    matrices = [name for name, value in content.items() if len(getattr(value, "shape", ())) > 1]
    named = [name for name in content if ROW_NAMES.fullmatch(str(name))]
    for candidates in (named, matrices, list(content)):
        if len(candidates) == 1:
            return candidates[0]
    shown = ", ".join(map(repr, list(content)[:8])) or "nothing"
    raise InputError(f"{path} holds {shown}; save the embeddings alone, or under the name 'embeddings'")


def _matrix(values: Any, name: str) -> np.ndarray:
    """Finite numbers on at most two axes. Axes of length 1, such as a pooled feature map's, are dropped."""
    array = as_floats(values.to_dense() if hasattr(values, "to_dense") else values, name)
    if array.ndim > 2:
        if sum(length > 1 for length in array.shape) > 2:
            raise InputError(f"{name} has shape {array.shape}; average or flatten it to one row a sample")
        array = np.atleast_2d(array.squeeze())
    if not array.size:
        raise InputError(f"{name} is empty: its shape is {array.shape}")
    return as_array(array, name)


def _from_folder(folder: Path) -> Embeddings:
    root = folder / "embeddings" if (folder / "embeddings").is_dir() else folder
    files = files_in(root, ARRAYS)
    if not files:
        raise InputError(f"{folder} holds no arrays; for images or audio, name an encoder to embed them")
    models = sorted({path.relative_to(root).parts[0] for path in files if path.parent != root})
    if root.name == "embeddings" and len(models) > 1:
        raise InputError(f"{root} has several folders ({', '.join(models[:8])}); name one encoder's folder")
    arrays, labels, notes = zip(*(_from_arrays(file, len(files) == 1) for file in files), strict=True)
    parts = [np.atleast_2d(array) for array in arrays]
    if len(parts) > 1 and all(part.shape == (len(parts[0]), 1) for part in parts):
        parts = [part.T for part in parts]
    for path, part in zip(files, parts, strict=True):
        if part.shape[1] != parts[0].shape[1]:
            raise InputError(f"{path} has width {part.shape[1]}, but {files[0]} has {parts[0].shape[1]}")
    rows, groups, told = np.concatenate(parts), labels[0], [*dict.fromkeys(sum(notes, ()))]
    if 1 < len(files) < len(rows):
        groups = np.repeat([path.relative_to(root).as_posix() for path in files], list(map(len, parts)))
        told.append("The rows of each file form a group.")
    return Embeddings(folder.name, rows, groups, (*told, *left_out(root, files)))
