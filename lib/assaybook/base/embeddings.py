"""Embeddings as people save them: .npy, .npz, .pt, .safetensors, a table, or a folder of per-file arrays.

One row is one sample. Nothing is unpickled. Where a file could be read in two ways, the error says so.
"""

import pickle
import re
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from assaybook.base.audio import READABLE, UNREADABLE
from assaybook.base.checks import as_array, as_floats
from assaybook.base.errors import InputError
from assaybook.base.files import files_in, into_memory
from assaybook.base.groups import FILE_NAMES, GROUP_NAMES, complete, groups_in
from assaybook.base.table_layout import find_separator

ARRAYS = frozenset([".npy", ".npz", ".pt", ".pth", ".safetensors"])
TABLES = frozenset([".csv", ".tsv", ".txt", ".parquet", ".pq"])
IMAGES = frozenset([".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"])
ROW_NAMES = re.compile(r"embeddings?|embs?|features?|feats?|activations?", re.IGNORECASE)
OTHER_NAMES = re.compile(r"unnamed: \d+|index|idx|row|(\w+[ _])?id|labels?|class|targets?", re.IGNORECASE)
FEWEST_NAMED_ROWS = 10


@dataclass(frozen=True, eq=False)
class Embeddings:
    """Finite `rows`, a label for each in `groups` if they come in groups, and `notes` on how they were read."""

    name: str
    rows: np.ndarray
    groups: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    columns: tuple[Any, ...] = ()  # the names of the features, if they came from a table

    def __repr__(self) -> str:
        groups = "" if self.groups is None else f" in {len(np.unique(self.groups)):,} groups"
        return f"Embeddings({self.name!r}, {len(self.rows):,} rows of width {self.rows.shape[1]:,}{groups})"


def read_embeddings(path: str | Path) -> Embeddings:
    """Read a file of embeddings, or a folder with one array for each source file, as kadtk writes them."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    with into_memory(path):
        if path.is_dir():
            return _from_folder(path)
        if path.suffix.lower() in TABLES:
            return _from_table(path)
        values, groups, notes = _from_arrays(path)
    if values.ndim < 2:
        raise InputError(f"{path} holds one list of {values.size} numbers; it needs one row for each sample")
    return Embeddings(path.name, values, groups, notes)


def read_groups(path: str | Path, rows: int) -> np.ndarray:
    """One label for each of `rows` rows: a .npy list, a table's only column, or its column "group"."""
    from assaybook.base.tables import read_table

    path = Path(path)
    suffix = path.suffix.lower()
    if suffix == ".npy":
        labels = np.atleast_1d(_load(path).squeeze())
    elif suffix in {".parquet", ".pq"} or find_separator(_lines(path), "\t" if suffix == ".txt" else "\t;,"):
        frame = read_table(path, header=True, as_text=True)
        named = [name for name in frame if GROUP_NAMES.fullmatch(str(name))]
        named = named or [name for name in frame if not str(name).startswith("Unnamed: ")]
        if len(named) != 1:
            raise InputError(f"{path} has {frame.shape[1]} columns; name the one with the labels 'group'")
        labels = frame[named[0]].to_numpy(str)
    else:
        # Labels may hold spaces and commas, so a plain list is read by the line. One line more is a header.
        labels = np.array([line.strip().strip('"') for line in _lines(path)])
        labels = labels[1:] if len(labels) == rows + 1 else labels
    if labels.shape != (rows,):
        raise InputError(f"{path} gives {labels.size:,} labels for {rows:,} rows; each row needs one")
    return complete(labels, path)


def _lines(path: Path) -> list[str]:
    try:
        return [line for line in path.read_text(encoding="utf-8-sig").splitlines() if line.strip()]
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"cannot read {path} as UTF-8 text: {error}") from None


def _load(path: Path) -> Any:
    """An array, or a mapping of names to arrays."""
    suffix = path.suffix.lower()
    if suffix not in ARRAYS:
        raise InputError(f"{path}: embeddings are read from {', '.join(sorted(ARRAYS | TABLES))} or a folder")
    failures: tuple[type[Exception], ...] = (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile)
    try:
        if suffix == ".safetensors":
            import safetensors.torch

            failures += (safetensors.SafetensorError,)
            return safetensors.torch.load_file(path)
        if suffix in {".pt", ".pth"}:
            import torch

            failures += (pickle.UnpicklingError, IndexError, KeyError)
            return torch.load(path, map_location="cpu", weights_only=True)
        with path.open("rb") as file:
            loaded = np.load(file, allow_pickle=False)
            return loaded if isinstance(loaded, np.ndarray) else dict(loaded)
    except failures as error:
        raise InputError(
            f"{path} is damaged, or holds Python objects, which are never loaded; save plain arrays or tensors"
        ) from error


def _from_arrays(
    path: Path, *, grouped: bool = True
) -> tuple[np.ndarray, np.ndarray | None, tuple[str, ...]]:
    content, entries, notes = _load(path), {}, []
    if isinstance(content, Mapping) and _is_one_vector_a_name(content):
        notes = [f"Each of its {len(content):,} entries is a row."]
        content = np.vstack([_matrix(vector, str(path)) for vector in content.values()])
    elif isinstance(content, Mapping):
        entries, name = dict(content), _choose(content, path)
        notes = [f"Of its {len(content)} entries, {name!r} was read."] * (len(content) > 1)
        content = content[name]
    if isinstance(content, list | tuple) and content and all(hasattr(part, "detach") for part in content):
        if len({part.ndim for part in content}) > 1:
            raise InputError(
                f"{path} holds tensors of several kinds, such as labels; save the embeddings alone"
            )
        parts = [np.atleast_2d(_matrix(part, str(path))) for part in content]
        if len({part.shape[1] for part in parts}) > 1:
            raise InputError(f"{path} holds a list of tensors of different widths; save one matrix")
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
        if files_in(folder, IMAGES | READABLE | UNREADABLE):
            raise InputError(f"{folder} holds images or audio; name an encoder to embed them")
        raise InputError(f"{folder} holds no arrays ({', '.join(sorted(ARRAYS))}), images or audio")
    models = sorted({path.relative_to(root).parts[0] for path in files if path.parent != root})
    if root.name == "embeddings" and len(models) > 1:
        raise InputError(f"{root} has several folders ({', '.join(models[:8])}); name one encoder's folder")
    arrays, labels, notes = zip(*(_from_arrays(file, grouped=len(files) == 1) for file in files), strict=True)
    parts = [np.atleast_2d(array) for array in arrays]
    column_vectors = len(parts) > 1 and all(part.shape == (len(parts[0]), 1) for part in parts)
    if column_vectors:
        parts = [part.T for part in parts]
    for path, part in zip(files, parts, strict=True):
        if part.shape[1] != parts[0].shape[1]:
            raise InputError(f"{path} has width {part.shape[1]}, but {files[0]} has {parts[0].shape[1]}")
    rows = np.concatenate(parts)
    if len(files) == 1:
        return Embeddings(folder.name, rows, labels[0], notes[0])
    if len(files) == len(rows):
        return Embeddings(folder.name, rows)
    groups = np.repeat([path.relative_to(root).as_posix() for path in files], [len(part) for part in parts])
    return Embeddings(folder.name, rows, groups, ("The rows of each file form a group.",))


def _from_table(path: Path) -> Embeddings:
    from assaybook.base.tables import locate, read_table

    frame = read_table(path)
    if frame.empty:
        raise InputError(f"{path} has no rows")
    # A header is found by the numbers under it, and a column of lists such as "[0.5, 1.2]" has none.
    if any(map(_is_list, frame.iloc[-1])) and not any(map(_is_list, frame.iloc[0])):
        frame = read_table(path, header=True)
    skipped = [
        name
        for name in frame
        if any(pattern.fullmatch(str(name)) for pattern in (GROUP_NAMES, FILE_NAMES, OTHER_NAMES))
    ]
    rows, used = _features(frame.drop(columns=skipped), path)
    if not (finite := np.isfinite(rows)).all():
        row, column = np.argwhere(~finite)[0]
        raise InputError(
            f"{locate(frame, row)}: an empty, NaN or infinite cell in column {used[min(column, len(used) - 1)]!r} "
            f"({np.sum(~finite.all(axis=1))} row(s) have one)"
        )
    unused = [repr(name) for name in frame.columns.difference(used, sort=False)]
    notes = [f"These columns are not features: {', '.join(unused[:8])}."] * bool(unused)
    groups, note = groups_in(frame, len(rows), path)
    return Embeddings(path.name, rows, groups, (*notes, *note), tuple(used))


def _features(frame: Any, path: Path) -> tuple[np.ndarray, list[Any]]:
    """The matrix in a table, and the columns that it came from."""
    from assaybook.base.tables import numbers

    others = [name for name, kind in frame.dtypes.items() if kind.kind not in "biuf"]
    if lists := [name for name in others if _is_list(frame[name].iloc[0])]:
        name = _choose(dict.fromkeys(lists), path)
        try:
            return _stacked(frame[name].tolist()), [name]
        except ValueError as error:
            raise InputError(
                f"{path}: column {name!r} must hold equally long lists of numbers: {error}"
            ) from None
    for name in others:
        # Measurements with a stray word among them are a damaged feature, and `numbers` names the cell.
        if frame[name].astype(str).str.fullmatch(r"[-+]?[\d.,]+([eE][-+]?\d+)?").mean() > 0.5:
            frame[name] = numbers(frame[name])
    frame = frame.select_dtypes(["number", "bool"], exclude="timedelta")
    if frame.empty:
        raise InputError(f"{path} has no columns of numbers")
    rows = frame.to_numpy(np.float64, na_value=np.nan)
    whole = (rows == np.round(rows)).all(axis=0) & (rows != rows[0]).any(axis=0)
    counts = whole[0] and (np.diff(rows[:, 0]) == 1).all()
    if len(whole) > 1 and (counts or (whole[0] and not whole[1:].any() and frame.iloc[:, 0].is_unique)):
        frame, rows, whole = frame.iloc[:, 1:], rows[:, 1:], whole[1:]
    inner = np.flatnonzero(~whole)
    only_at_the_ends = len(inner) > 0 and np.ptp(inner) < len(inner)
    if len(whole) > 2 and only_at_the_ends and 0 < whole.sum() <= max(2, len(inner)):
        raise InputError(
            f"{path}: column {frame.columns[whole.argmax()]!r} holds whole numbers, unlike the others. Name "
            "it 'label' or 'group' if it is no feature, or save the matrix as .npy if it is one"
        )
    return np.ascontiguousarray(rows), list(frame.columns)


def _stacked(cells: list[Any]) -> np.ndarray:
    """Lists of numbers as a matrix. They may be text, as Python, NumPy or torch prints them."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if not all(isinstance(cell, str) for cell in cells):
        return as_floats(np.stack(cells), "it", ndim=2)
    texts = [cell[cell.find("[") : cell.rfind("]")].replace(",", " ").strip("[] \n") for cell in cells]
    words = pc.ascii_split_whitespace(pa.array(texts, pa.large_string()))
    if len(lengths := np.unique(pc.list_value_length(words))) > 1:
        raise ValueError(f"they have {lengths[0]} to {lengths[-1]}")
    return np.array(words.flatten().cast(pa.float64())).reshape(len(cells), -1)


def _is_list(cell: Any) -> bool:
    if isinstance(cell, str):
        return bool(re.match(r"((tensor|array)\()?\[+\s*[-+.\d]", cell)) and cell.endswith(("]", ")"))
    return isinstance(cell, np.ndarray | list) and np.asarray(cell).dtype.kind in "iuf"
