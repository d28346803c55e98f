"""The labels that say which rows of a set of embeddings belong together."""

import re
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np

from assaybook.base.errors import InputError

GROUP_NAMES = re.compile(r"(group|track)s?([ _]?id)?", re.IGNORECASE)
FILE_NAMES = re.compile(r"file([ _]?(name|path))?|fname|path", re.IGNORECASE)


def groups_in(entries: Any, rows: int, path: Path) -> tuple[np.ndarray | None, list[str]]:
    """The labels, and a note, from an entry or column of groups, or else of tracks or files that repeat."""
    named = sorted((name for name in entries if GROUP_NAMES.fullmatch(str(name))), key=str.lower)
    for name in [*named, *(name for name in entries if FILE_NAMES.fullmatch(str(name)))]:
        given = entries[name]
        labels = np.hstack(given) if isinstance(given, list | tuple) and given else np.asarray(given)
        if labels.shape != (rows,):
            if name in named:
                raise InputError(f"{path}: its groups must give one label to each of the {rows} rows")
            continue
        labels = labels.astype(str) if labels.dtype == object else labels
        fewest = 1 if name in named else 2  # one path for all rows only says where they were saved
        if name.lower().startswith("group") or fewest <= len(np.unique(labels)) < rows:
            return complete(labels, path), [f"Rows with the same {name!r} form a group."]
    return None, []


def complete(labels: np.ndarray, path: Path) -> np.ndarray:
    """Labels with none missing, and with one spelling for accents and spaces that look alike."""
    labels = np.char.decode(labels, errors="backslashreplace") if labels.dtype.kind == "S" else labels
    if len(missing := np.flatnonzero(np.isin(labels.astype(str), ["", "nan", "None", "<NA>"]))):
        raise InputError(f"{path}: {len(missing)} row(s) have no group, first at index {missing[0]}")
    if labels.dtype.kind != "U":
        return labels
    return np.array([unicodedata.normalize("NFKC", label) for label in labels.tolist()])
