"""From a user's conditions to well-scaled numbers.

Every map here is built from ranks, ranges and spreads of the training rows, so a change of units changes
nothing that a network sees.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from assaybook.base.checks import as_floats
from assaybook.base.errors import InputError, unknown
from assaybook.base.table_cells import locate
from assaybook.diffusion import cells

MAX_LEVELS = 200
_PIECES = 8


def as_frame(values: Any, name: str) -> pd.DataFrame:
    """A table, a series or an array of one or two axes, as a table whose column names are strings."""
    if isinstance(values, pd.Series):
        values = values.to_frame(0 if values.name is None else values.name)
    elif not isinstance(values, pd.DataFrame):
        values = pd.DataFrame(as_floats(values, name, ndim=(1, 2)))
    frame = values.rename(columns=str)
    if frame.columns.has_duplicates or not frame.shape[1]:
        raise InputError(f"{name} needs at least one column, and a different name for each")
    return frame


def _tamed(values: np.ndarray) -> np.ndarray:
    """`values` with any wild ones, such as a code of 999999, pulled in so that they flatten no ramp."""
    distinct, counts = np.unique(values, return_counts=True)
    core = distinct
    for end in (-1, 0):  # among few distinct values, a quantile would be the wild one itself
        if len(core) > 2 and counts[end] < 0.05 * len(values):
            core = np.delete(core, end)
    low, high = np.quantile(core, [0.01, 0.99], method="nearest")
    usual = distinct[(distinct >= low - 10 * (high - low)) & (distinct <= high + 10 * (high - low))]
    return values.clip(usual[0], usual[-1])


def _bare(level: str) -> str:
    return level.casefold().rstrip(".")


@dataclass(frozen=True)
class Condition:
    """One column of y. A number or date becomes ramps between its quantiles; text becomes indicators."""

    name: str
    kind: str  # "number", "date", "text" or "constant"
    knots: list[float]
    levels: list[str]
    missing: int
    spans: list[list[float]] = field(default_factory=list)  # the ranges of values that training speaks for
    day_first: bool | None = None

    @classmethod
    def learn(cls, column: pd.Series, day_first: bool | None = None) -> Condition:
        name, kind = str(column.name), cells.kind_of(column)
        if kind == "text":
            levels, missing = sorted(set(cells.words(column)[0])), int(column.isna().sum())
            if len(levels) > min(MAX_LEVELS, len(column) // 2):
                raise InputError(
                    f"text column {name!r} has {len(levels):,} different values in {len(column):,} rows, too many "
                    "to learn from; leave it out, group its values, or write dates like 2026-12-31"
                )
            return cls(name, kind if len(levels) + bool(missing) > 1 else "constant", [], levels, missing)
        values, day_first = (
            (cells.finite_numbers(column), None) if kind == "number" else cells.days(column, day_first)
        )
        known, missing = values[~np.isnan(values)], int(np.isnan(values).sum())
        if len(np.unique(known)) + bool(missing) < 2:
            return cls(
                name, "constant", [], [], missing, [[known[0]] * 2] if len(known) and kind == "number" else []
            )
        tamed = _tamed(known)
        knots = np.unique(np.quantile(tamed, np.linspace(0, 1, _PIECES + 1), method="nearest"))
        below, above = np.clip(cells.reach(tamed), 0.02 * np.ptp(knots), 0.5 * np.ptp(knots))
        wild = (known[known < knots[0]], known[known > knots[-1]])
        spans = [[knots[0] - below, knots[-1] + above], *([own.min(), own.max()] for own in wild if len(own))]
        return cls(name, kind, knots.tolist(), [], missing, np.array(spans).tolist(), day_first)

    @property
    def inputs(self) -> int:
        """The width of `encode`."""
        widths = {
            "constant": 0,
            "text": len(self.levels),
            "number": len(self.knots),
            "date": len(self.knots) + 2,
        }
        return widths[self.kind] + bool(self.missing)

    def plain(self, column: pd.Series) -> np.ndarray:
        """The column as numbers, with NaN for gaps and new categories: itself, a date and its season, or indicators."""
        if self.kind == "constant":
            return np.empty((len(column), 0))
        if self.kind == "text":
            codes = self._codes(column)[:, None]
            return np.where(codes < 0, np.float32(np.nan), codes == np.arange(len(self.levels)))
        if self.kind == "number":
            return cells.finite_numbers(column)[:, None]
        days, _ = cells.days(column, self.day_first)
        return np.c_[days, np.cos(2 * np.pi * days / 365.2425), np.sin(2 * np.pi * days / 365.2425)]

    def unseen(self, column: pd.Series) -> np.ndarray:
        """Which rows hold a category, a gap or a value beyond the range that training never met."""
        if self.levels:
            return np.where(column.isna(), not self.missing, self._codes(column) < 0)
        if not self.spans:
            return np.zeros(len(column), bool)
        values = cells.finite_numbers(column) if self.kind == "constant" else self.plain(column)[:, 0]
        inside = np.any([(low <= values) & (values <= high) for low, high in self.spans], axis=0)
        return np.where(np.isnan(values), not self.missing, ~inside)

    def refuse_unseen(self, column: pd.Series) -> None:
        for row in np.flatnonzero(self.unseen(column))[:1]:
            if pd.isna(cell := column.iloc[row]):
                problem = f"{self.name!r} is missing, which it never was in training"
            elif self.levels:
                problem = str(unknown(f"{self.name!r} value", cell, self.levels))
            else:
                ends = np.array(self.knots or self.spans[0])[[0, -1]]
                low, high = (
                    ends.astype("datetime64[D]") if self.kind == "date" else (f"{end:g}" for end in ends)
                )
                problem = f"{self.name!r} is {cell}, outside the training range of {low} to {high}"
            raise InputError(f"{locate(column, int(row))}: {problem} (or set unseen to 'average')")

    def _codes(self, column: pd.Series) -> np.ndarray:
        levels, (words, places) = pd.Index(self.levels), cells.words(column)
        codes = levels.get_indexer(words)
        for spelt in (words + ".0", words.str.removesuffix(".0")):  # 1 and 1.0 are one category
            codes[codes < 0] = levels.get_indexer(spelt[codes < 0])
        return np.append(codes, -1)[places]

    def encode(self, column: pd.Series) -> np.ndarray:
        """What the network sees. A new category or an unexpected gap counts as no information."""
        plain = self.plain(column)
        gaps = np.isnan(plain).any(1, keepdims=True)
        if self.knots:
            knots, value = np.array(self.knots), plain[:, :1]
            ramps = np.clip((value - knots[:-1]) / np.diff(knots), 0, 1) - 0.5
            trend = np.clip((value - np.median(knots)) / (knots.std() or np.inf), -4, 4)
            plain = np.c_[trend, ramps, plain[:, 1:]]
        return np.c_[np.nan_to_num(plain), gaps[:, : bool(self.missing)]].astype(np.float32)

    @property
    def note(self) -> str:
        """What a user should know about how this column was treated, if anything."""
        shown = f" ({', '.join(self.levels)})" if len(self.levels) <= 8 else ""
        order = {None: "", True: " with the day first", False: " with the month first"}[self.day_first]
        kinds = {
            "constant": "is constant, so it is not used",
            "text": f"is text, used as {len(self.levels)} categories{shown}",
            "date": f"is a date{order}, used as a time and a season",
        }
        parts = [kinds[self.kind]] if self.kind in kinds else []
        spellings = Counter(map(_bare, self.levels))
        if alike := [repr(level) for level in self.levels if spellings[_bare(level)] > 1]:
            parts.append(f"keeps {', '.join(alike[:6])} apart, though only case or a full stop differs")
        if self.missing and self.kind != "constant":
            parts.append(f"has {self.missing:,} missing cell(s), whose rows are kept and flagged")
        return f"{self.name!r} {' and '.join(parts)}" if parts else ""
