"""The features in a table of embeddings: its columns of numbers, or one column of lists."""

import re
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from assaybook.base.errors import InputError, unknown
from assaybook.base.groups import FILE_NAMES, GROUP_NAMES, groups_in
from assaybook.base.table_cells import locate, numbers
from assaybook.base.table_layout import is_number
from assaybook.base.tables import how_read, read_table

OTHER_NAMES = r"unnamed: \d+|index|idx|row|(\w+[ _])?id|labels?|class|targets?"
NO_FEATURE = re.compile(f"{GROUP_NAMES.pattern}|{FILE_NAMES.pattern}|{OTHER_NAMES}", re.IGNORECASE)


def read_features(path: Path, features: Sequence[str], layout: dict[str, Any]) -> tuple[Any, ...]:
    """The matrix, its groups, notes on how it was read, and the names of its columns."""
    if (frame := read_table(path, **layout)).empty:
        raise InputError(f"{path} has no rows")
    if any(map(_is_list, frame.iloc[-1])) and not any(map(_is_list, frame.iloc[0])):
        layout = layout | {"header": True}  # a word above lists
        frame = read_table(path, **layout)
    used = _named(frame, features) if features else _plain_features(frame, path)
    if len(used) == 1 and _is_list(frame[used[0]].iloc[0]):
        rows = _stacked(frame[used[0]], path)
    else:
        for name in frame[used].select_dtypes(exclude=["number", "bool"]):
            frame[name] = numbers(frame[name])
        rows = np.ascontiguousarray(frame[used].to_numpy(np.float64, na_value=np.nan))
    for row, column in np.argwhere(~np.isfinite(rows))[:1]:
        name = used[min(column, len(used) - 1)]
        raise InputError(f"{locate(frame, row)}: an empty, NaN or infinite cell in column {name!r}")
    shown = map(repr, used) if len(used) < 30 else [f"{used[0]!r} to {used[-1]!r}"]
    unused = ", ".join(map(repr, frame.columns.difference(used, sort=False))) or "none"
    note = f"{how_read(frame)} Features: {', '.join(shown)}. Other columns: {unused}."
    groups, grouped = groups_in(frame, len(rows), path)
    return rows, groups, (note, *grouped), tuple(used)


def _named(frame: pd.DataFrame, features: Sequence[str]) -> list[Any]:
    places = {str(name): place for place, name in enumerate(frame)}
    chosen: list[int] = []
    for wanted in map(str, [features] if isinstance(features, str) else features):
        first, _, last = wanted.partition(":")
        span = range(places[first], places[last] + 1) if first in places and last in places else ()
        if not (
            found := span or [i for name, i in places.items() if name == wanted or fnmatchcase(name, wanted)]
        ):
            raise unknown("column", wanted, places)
        chosen += found
    return list(frame.columns[sorted(set(chosen))])


def _plain_features(frame: pd.DataFrame, path: Path) -> list[Any]:
    """The columns that could be features, less an index, if they are all of one kind."""
    rest = frame[[name for name in frame if not NO_FEATURE.fullmatch(str(name))]]
    words = rest.select_dtypes(exclude=["number", "bool"])
    # Measurements with a stray word among them are a damaged feature, and `numbers` will name the cell.
    idle = [name for name in words if words[name].head(200).map(str).map(is_number).mean() <= 0.5]
    names = [name for name in words if _is_list(words[name].iloc[0])]
    odd = names[1:]
    if not names and (names := list(rest.columns.difference(idle, sort=False))):
        values = rest.drop(columns=words.columns).reindex(columns=names).to_numpy(float, na_value=np.nan)
        whole = (values == np.round(values)).all(0) & (values != values[0]).any(0)
        counts = (np.diff(values[:, 0]) == 1).all() or (not whole[1:].any() and rest[names[0]].is_unique)
        if len(names) > 1 and whole[0] and counts:
            names, whole = names[1:], whole[1:]
        stems, inner = [re.sub(r"\d+", "", str(name)) for name in names], np.flatnonzero(~whole)
        usual, count = Counter(stems).most_common(1)[0]
        odd = [name for name, stem in zip(names, stems, strict=True) if stem != usual and count > 2]
        if len(inner) > 1 and np.ptp(inner) < len(inner) and whole.sum() <= len(inner):
            odd += [names[index] for index in np.flatnonzero(whole)]  # whole numbers at the ends alone
    if odd or not names:
        problem = f"column {odd[0]!r} is unlike the others, and may be no feature" if odd else "no numbers"
        raise InputError(f"{path}: {problem}; set features to the columns to use, such as A:B, or * for all")
    return names


def _stacked(column: pd.Series, path: Path) -> np.ndarray:
    """Lists of numbers as a matrix. They may be text, as Python, NumPy or torch prints them."""
    try:
        if not isinstance(column.iloc[0], str):
            return np.stack(column.tolist()).astype(np.float64)
        texts = [cell[cell.find("[") : cell.rfind("]")].replace(",", " ").strip("[] \n") for cell in column]
        words = pc.ascii_split_whitespace(pa.array(texts, pa.large_string()))
        return np.stack(words.cast(pa.list_(pa.float64())).to_numpy(zero_copy_only=False))
    except AttributeError, ValueError:
        raise InputError(f"{path}: column {column.name!r} must hold equally long lists of numbers") from None


def _is_list(cell: Any) -> bool:
    if isinstance(cell, str):
        return bool(re.match(r"((tensor|array)\()?\[+\s*[-+.\d]", cell)) and cell.endswith(("]", ")"))
    return isinstance(cell, np.ndarray | list) and np.asarray(cell).dtype.kind in "iuf"
