"""A user's table as targets and conditions, checked while each row can still be traced to its line in the file."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from assaybook.base.errors import InputError, unknown
from assaybook.base.table_cells import locate
from assaybook.base.tables import how_read, read_table
from assaybook.diffusion.cells import finite_numbers, kind_of
from assaybook.diffusion.columns import Condition


@dataclass(frozen=True, eq=False)
class Table:
    """The rows of a file that have every target, ready for `assaybook.diffusion.fit`. `load_table` makes one.

    Taught in :doc:`/notebooks/diffusion/fit`.

    Attributes
    ----------
    x
        The targets as numbers, a column each.
    y
        The conditions of the same rows. They may hold text, dates and gaps.
    reading
        Sentences that say what the file was taken to be: its size, header, separator and decimal mark.
    unused
        The names of the file's other columns.
    set_aside
        How many rows were left out because they lack a target.
    first_set_aside
        Where the first of those stands in the file, such as "line 12"; None if there is none.
    """

    x: pd.DataFrame
    y: pd.DataFrame
    reading: str
    unused: list[str]
    set_aside: int
    first_set_aside: str | None
    _options: dict[str, Any] = field(repr=False)

    def read_conditions(self, path: str | Path) -> pd.DataFrame:
        """Read new rows to draw for, with this table's options. What is text here stays text, so 007 is not 7.

        Parameters
        ----------
        path
            A CSV, TSV or Parquet file with the columns of `y`, in any order, and maybe others.

        Returns
        -------
        pandas.DataFrame
            All its rows and columns, for `Model.sample`, whose errors then name a line of the file.
        """
        return read_columns(path, list(self.y), **self._options)

    def __repr__(self) -> str:
        return f"Table({len(self.x):,} rows; {', '.join(self.x)} given {', '.join(self.y)})"


def load_table(
    path: str | Path,
    *,
    targets: Collection[str],
    conditions: Collection[str] = (),
    categories: Collection[str] = (),
    day_first: bool | None = None,
    **layout: Any,
) -> Table:
    """Read a file as targets and conditions. A cell that cannot be used is an error that names its line.

    Taught in :doc:`/notebooks/diffusion/fit`.

    Parameters
    ----------
    path
        A CSV, TSV or Parquet file with one row a case.
    targets
        The names of the columns to draw, which must hold numbers.
    conditions
        The names of the columns to condition on; by default, all the others.
    categories
        Conditions whose numbers are codes, such as postcodes, and not amounts.
    day_first
        Whether 01/02/2026 is in February. It is needed only where a column's dates could be read both ways,
        and `fit` then needs it too.
    **layout
        `header`, `separator`, `decimal` and `missing`, as in :doc:`/book/manual/files`. By default each is
        as it appears.

    Returns
    -------
    Table
        The rows that have every target, and an account of what was left out.

    Examples
    --------
    >>> from assaybook.datasets.diffusion import weather_table
    >>> load_table(weather_table(), targets=["temp_max"], conditions=["date", "weather"])
    Table(1,461 rows; temp_max given date, weather)
    """
    targets = _distinct(targets)
    frame = read_columns(path, targets, categories=_distinct(categories), **layout)
    others = [name for name in frame if name not in targets]
    conditions = _distinct(conditions) or others
    _check_names(frame, targets, conditions)

    x = pd.DataFrame({name: finite_numbers(frame[name]) for name in targets}, index=frame.index)
    y = _checked_conditions(frame, conditions, day_first)
    complete = x.notna().all(axis=1).to_numpy()
    first_gap = None if complete.all() else locate(frame, int(complete.argmin())).rpartition(", ")[2]
    words = [name for name in conditions if kind_of(y[name]) == "text"]
    return Table(
        x=x[complete],
        y=y[complete],
        reading=how_read(frame),
        unused=[name for name in others if name not in conditions],
        set_aside=int((~complete).sum()),
        first_set_aside=first_gap,
        _options=layout | {"categories": words},
    )


def read_columns(
    path: str | Path, names: Collection[str], *, header: bool | None = None, **options: Any
) -> pd.DataFrame:
    """`read_table` for a file that should have the columns `names`.

    A first row above text, or a row of years above numbers, does not look like a header. It is taken as one if
    the names cannot be found otherwise.
    """
    if header is None:
        with suppress(InputError):
            frame = read_table(path, **options)
            has_header = frame.columns.dtype.kind != "i"
            if has_header or set(names) <= set(map(str, frame)):
                return frame.rename(columns=str)
    return read_table(path, header=header is not False, **options).rename(columns=str)


def _distinct(names: Collection[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(dict.fromkeys(names))


def _check_names(frame: pd.DataFrame, targets: list[str], conditions: list[str]) -> None:
    for name in (*targets, *conditions):
        if name not in frame:
            raise unknown("column", name, frame.columns)
        if name in targets and name in conditions:
            raise InputError(f"{name!r} cannot be both a target and a condition")
    if not targets or not conditions:
        raise InputError("name at least one target, and leave at least one column as a condition")


def _checked_conditions(frame: pd.DataFrame, names: list[str], day_first: bool | None) -> pd.DataFrame:
    """These columns, with prices and percentages as numbers: only the file knows its decimal mark."""
    y = frame[names].copy()
    for name in names:
        kind = Condition.learn(frame[name], day_first).kind  # refuses what `fit` would
        if kind == "number" and y[name].dtype.kind == "O":
            y[name] = finite_numbers(frame[name])
    y.attrs = {"missing": frame.attrs["missing"]}
    return y
