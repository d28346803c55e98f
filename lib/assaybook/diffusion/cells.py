"""A user's column as numbers, as dates or as words."""

import numpy as np
import pandas as pd

from assaybook.base.errors import InputError
from assaybook.base.table_cells import MISSING, UNITS, locate, numbers, without_unit

_ISO = r"\d{4}([-/.]\d\d?){2}(\D|$)"
_NUMERIC_DATE = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)((?:[ T,].*)?)$"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\\.?"
_NAMED_DATE = rf"(\d\d?[- ]{_MONTH}[-, ]+|{_MONTH} \d\d?,? )(\d{{4}}|\d\d)(\D|$)"


def kind_of(column: pd.Series) -> str:
    """One of number, date and text. Mostly numbers or dates count as such, so that a typo is no new category."""
    if column.dtype.kind in "biuf":
        return "number"
    if isinstance(column.dtype, pd.CategoricalDtype):
        return "text"
    cells = column.dropna().iloc[:500].astype(str)
    cells = filled if len(filled := cells[~cells.isin(["?", "-", ".", "NA"])]) else cells
    if cells.str.match(f"{_ISO}|{_NUMERIC_DATE}|{_NAMED_DATE}").mean() > 0.8:
        return "date"
    bare = cells.str.replace(rf"\s*[{UNITS}]\s*", "", regex=True)
    numeric = bare.str.fullmatch(r"[-+−]?[\d.,' ]*\d([eE][-+]?\d+)?")
    return "number" if cells.empty or numeric.mean() > 0.8 else "text"


def finite_numbers(column: pd.Series) -> np.ndarray:
    """Numbers without any unit sign, and NaN for gaps."""
    yes_or_no = pd.api.types.infer_dtype(column) == "boolean"
    values = numbers(column.astype("boolean") if yes_or_no else without_unit(column))
    if np.isinf(values).any():
        raise InputError(
            f"{locate(column, int(np.isinf(values).argmax()))}: column {column.name!r} is infinite"
        )
    return values


def days(column: pd.Series, day_first: bool | None) -> tuple[np.ndarray, bool | None]:
    """Days since 1970, and whether dates such as 13/01/2026 put the day first, if the column has any."""
    gaps = (column.isna() | column.isin(column.attrs.get("missing", MISSING))).to_numpy()
    text = column.astype(object).mask(gaps, "").astype(str).reset_index(drop=True)
    parts, named = text.str.extract(_NUMERIC_DATE), text.str.match(_NAMED_DATE)
    times = _parsed(text, "ISO8601")
    times[named] = _parsed(text[named], "mixed")
    if (numeric := parts[0].notna().to_numpy()).any():
        times[numeric], day_first = _numeric_dates(parts[numeric], day_first, column)
    if (bad := np.isnan(times) & ~gaps).any():
        row = int(bad.argmax())
        raise InputError(
            f"{locate(column, row)}: {column.iloc[row]!r} in column {column.name!r} is not a date like 2026-12-31"
        )
    return times, day_first


def _numeric_dates(parts: pd.DataFrame, day_first: bool | None, column: pd.Series) -> tuple[np.ndarray, bool]:
    """The reading under which most are dates, if there is only one."""
    first, second, year, clock = (parts[index] for index in range(4))
    code = "%y" if (is_short := (year.str.len() == 2).all()) else "%Y"
    joined = first + " " + second + " " + year
    readings = {True: _parsed(joined, f"%d %m {code}"), False: _parsed(joined, f"%m %d {code}")}
    if day_first is None:
        rivals = [*readings.values(), *([_parsed(joined, "%y %m %d")] if is_short else [])]
        valid = [np.isfinite(times).sum() for times in rivals]
        best = int(np.argmax(valid))
        tied = [times for times, count in zip(rivals, valid, strict=True) if count == valid[best]]
        if best == 2 or any(not np.array_equal(times, tied[0], equal_nan=True) for times in tied):
            row = int(parts.index[0])
            raise InputError(
                f"{locate(column, row)}: dates such as {column.iloc[row]!r} in column {column.name!r} have two "
                "readings; set day_first to true or false, or write them like 2026-12-31"
            )
        day_first = best == 0
    return readings[day_first] + _parsed("1970-01-01 " + clock.str.lstrip(" T,"), "mixed"), day_first


def _parsed(text: pd.Series, form: str) -> np.ndarray:
    dates = pd.to_datetime(text, utc=True, errors="coerce", format=form)
    times = dates.dt.tz_localize(None).to_numpy("datetime64[us]")  # nanoseconds would end in 2262
    return (times - np.datetime64(0, "us")) / np.timedelta64(1, "D")


def words(column: pd.Series) -> tuple[pd.Series, np.ndarray]:
    """A column's different values as text, and each row's place among them, which is -1 for a gap."""
    places, values = pd.factorize(column.astype(str) if column.dtype == object else column)
    # Straight to text, whole-number categories would read "1" in a full column and "1.0" in one with a gap.
    return pd.Series(values).astype(object).astype(str).str.normalize("NFKC"), places


def reach(values: np.ndarray) -> tuple[float, float]:
    """How far new values may fall below and above these: little where they end abruptly, more after a thin tail."""
    ordered, inner = np.sort(values), min(5, len(values) - 1)
    tails = np.array([ordered[inner] - ordered[0], ordered[-1] - ordered[-1 - inner]])
    below, above = np.minimum(3 * tails, np.ptp(values))
    return float(below), float(above)
