"""From a user's columns to well-scaled numbers, and back to the targets' own units.

Every map here is built from ranks, ranges and spreads of the training rows, so a change of units changes
nothing that a network sees.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from assaybook.base.checks import as_floats
from assaybook.base.errors import InputError, unknown
from assaybook.base.tables import UNITS, locate, numbers, without_unit

MAX_LEVELS = 200
_PIECES = 8
_DATE = r"(\d{4}([-/.]\d\d?){2}|(\d\d?[-/.]){2}\d{4}|(\d\d?/){2}\d\d|\d\d?-[A-Za-z]{3}-\d+)(\D|$)"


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


def check_table(
    frame: pd.DataFrame, *, targets: list[str], conditions: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The named columns as x and y, checked while each row can still be traced to its line in the file.

    A missing target is NaN in x, for the caller to count and set aside.
    """
    for name in (*targets, *conditions):
        if name not in frame:
            raise unknown("column", name, frame.columns)
        if name in targets and name in conditions:
            raise InputError(f"{name!r} cannot be both a target and a condition")
    if not targets or not conditions:
        raise InputError("name at least one target, and leave at least one column as a condition")
    x = pd.DataFrame({name: _finite(frame[name]) for name in targets}, index=frame.index)
    y = frame[conditions].copy()
    for name in conditions:
        if Condition.learn(frame[name]).kind == "number" and y[name].dtype.kind == "O":
            y[name] = _finite(frame[name])  # only the file knows its decimal mark
    y.attrs = {}
    return x, y


def _finite(column: pd.Series) -> np.ndarray:
    yes_or_no = pd.api.types.infer_dtype(column) == "boolean"
    values = numbers(column.astype("boolean") if yes_or_no else without_unit(column))
    if np.isinf(values).any():
        raise InputError(
            f"{locate(column, int(np.isinf(values).argmax()))}: column {column.name!r} is infinite"
        )
    return values


def _days(column: pd.Series) -> np.ndarray:
    dates = pd.to_datetime(column, utc=True, errors="coerce", format="ISO8601")
    if (bad := (dates.isna() & column.notna()).to_numpy()).any():
        row = int(bad.argmax())
        raise InputError(
            f"{locate(column, row)}: {column.iloc[row]!r} in column {column.name!r} is not a date like 2026-12-31"
        )
    times = dates.dt.tz_localize(None).to_numpy("datetime64[us]")  # nanoseconds would end in 2262
    return (times - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def _kind(column: pd.Series) -> str:
    """Text that is mostly numbers or dates counts as such, so that a typo is reported and not made a level."""
    if column.dtype.kind in "biuf":
        return "number"
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "text"
    cells = column.dropna().iloc[:500].astype(str)
    cells = words if len(words := cells[~cells.isin(["?", "-", "."])]) else cells
    if cells.str.match(_DATE).mean() > 0.8:
        return "date"
    bare = cells.str.replace(rf"\s*[{UNITS}]\s*", "", regex=True)
    numeric = bare.str.fullmatch(r"[-+−]?[\d.,' ]*\d([eE][-+]?\d+)?")
    return "number" if cells.empty or numeric.mean() > 0.8 else "text"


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


def _words(column: pd.Series) -> pd.Series:
    # Straight to text, whole-number categories would read "1" in a full column and "1.0" in one with a gap.
    return column.astype(object).astype(str).str.normalize("NFKC")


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

    @classmethod
    def learn(cls, column: pd.Series) -> "Condition":
        name, kind = str(column.name), _kind(column)
        if kind == "text":
            levels, missing = sorted(set(_words(column.dropna()))), int(column.isna().sum())
            if len(levels) > min(MAX_LEVELS, len(column) // 2):
                raise InputError(
                    f"text column {name!r} has {len(levels):,} different values in {len(column):,} rows, too many "
                    "to learn from; leave it out, group its values, or write dates like 2026-12-31"
                )
            return cls(name, kind if len(levels) + bool(missing) > 1 else "constant", [], levels, missing)
        values = _finite(column) if kind == "number" else _days(column)
        known, missing = values[~np.isnan(values)], int(np.isnan(values).sum())
        if len(np.unique(known)) + bool(missing) < 2:
            return cls(name, "constant", [], [], missing)
        knots = np.unique(np.quantile(_tamed(known), np.linspace(0, 1, _PIECES + 1), method="nearest"))
        return cls(name, kind, knots.tolist(), [], missing)

    def plain(self, column: pd.Series, *, strict: bool = True) -> np.ndarray:
        """The column as numbers with NaN for missing cells: itself, a date and its season, or indicators."""
        if self.kind == "constant":
            return np.empty((len(column), 0))
        if self.kind == "text":
            levels, words = pd.Index(self.levels), _words(column)
            codes = levels.get_indexer(words)
            for spelt in (words + ".0", words.str.removesuffix(".0")):  # 1 and 1.0 are one category
                codes[codes < 0] = levels.get_indexer(spelt[codes < 0])
            if strict and (new := (codes < 0) & column.notna().to_numpy()).any():
                row = int(new.argmax())
                problem = unknown(f"{self.name!r} value", column.iloc[row], self.levels)
                raise InputError(f"{locate(column, row)}: {problem} (or set unseen to 'average')")
            return np.where(codes[:, None] < 0, np.nan, codes[:, None] == np.arange(len(self.levels)))
        if self.kind == "number":
            return _finite(column)[:, None]
        days = _days(column)
        return np.c_[days, np.cos(2 * np.pi * days / 365.2425), np.sin(2 * np.pi * days / 365.2425)]

    def encode(self, column: pd.Series, *, strict: bool = True) -> np.ndarray:
        """What the network sees. Unless `strict`, a new level or an unexpected gap counts as no information."""
        plain = self.plain(column, strict=strict)
        gaps = np.isnan(plain).any(1, keepdims=True)
        if strict and not self.missing and gaps.any():
            raise InputError(
                f"{locate(column, int(gaps.argmax()))}: {self.name!r} is missing, which it never was in "
                "training; fill it in, or set unseen to 'average'"
            )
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
        kinds = {
            "constant": "is constant, so it is not used",
            "text": f"is text, used as {len(self.levels)} categories{shown}",
            "date": "is a date, used as a time and a season",
        }
        parts = [kinds[self.kind]] if self.kind in kinds else []
        spellings = Counter(map(_bare, self.levels))
        if alike := [repr(level) for level in self.levels if spellings[_bare(level)] > 1]:
            parts.append(f"keeps {', '.join(alike[:6])} apart, though only case or a full stop differs")
        if self.missing and self.kind != "constant":
            parts.append(f"has {self.missing:,} missing cell(s), whose rows are kept and flagged")
        return f"{self.name!r} {' and '.join(parts)}" if parts else ""


@dataclass(frozen=True)
class Outcome:
    """One column of x, mapped towards a standard normal by asinh((x - centre) / width), then standardised."""

    name: str
    centre: float
    width: float
    mean: float
    sd: float
    low: float
    high: float
    whole: bool

    @staticmethod
    def values(column: pd.Series) -> np.ndarray:
        values = _finite(column)
        if (gaps := np.isnan(values)).any():
            raise InputError(
                f"target {column.name!r} is missing in {gaps.sum():,} row(s), first at "
                f"{locate(column, int(gaps.argmax()))}; fill or drop those rows"
            )
        return values

    @classmethod
    def learn(cls, column: pd.Series, rng: np.random.Generator) -> tuple["Outcome", np.ndarray]:
        """The map, and the training values under it, with ties at whole numbers and at the ends spread out."""
        x = cls.values(column)
        low, high, name = float(x.min()), float(x.max()), str(column.name)
        if low == high:
            return cls(name, low, 1.0, 0.0, 1.0, low, high, False), np.zeros(len(x))
        whole, ends = bool((x == np.round(x)).all()), [x == low, x == high]
        piled = [end.sum() >= max(5, 0.01 * len(x)) for end in ends]
        x = x + rng.uniform(-0.5, 0.5, len(x)) * whole
        spread = float(np.subtract(*np.quantile(x, [0.9, 0.1]))) or float(x.std())
        maps = [(c, spread * w) for c in (low, float(np.median(x)), high) for w in (0.03, 0.1, 0.3, 1, 3, 30)]
        free = x[~(ends[0] & piled[0] | ends[1] & piled[1])]
        free = free if len(np.unique(free)) > 10 else x
        centre, width = min(maps, key=lambda m: _normal_misfit(free, *m))
        z = np.arcsinh((x - centre) / width)
        # A pile at an end is read as censoring: its rows move past the end, and samples are clipped back.
        for end, is_pile, side in zip(ends, piled, (-1, 1), strict=True):
            if is_pile:
                edge = np.arcsinh(((high if side > 0 else low) + side * whole / 2 - centre) / width)
                z[end] = edge + side * np.abs(rng.normal(0, z.std(), end.sum()))
        reach = high - low
        bottom = low if piled[0] else max(low - reach, 0) if low >= 0 else low - reach
        outcome = cls(name, centre, width, z.mean(), z.std(), bottom, high + reach * (not piled[1]), whole)
        return outcome, (z - z.mean()) / z.std()

    def decode(self, z: np.ndarray) -> np.ndarray:
        x = self.centre + self.width * np.sinh(np.clip(self.mean + self.sd * z.astype(np.float64), -50, 50))
        return np.clip(np.round(x) if self.whole else x, self.low, self.high) + 0.0


def _normal_misfit(x: np.ndarray, centre: float, width: float) -> float:
    """Minus the log-likelihood of x if asinh((x - centre) / width) is normal, up to a constant."""
    return float(np.log(np.arcsinh((x - centre) / width).std()) + np.log(np.hypot(x - centre, width)).mean())
