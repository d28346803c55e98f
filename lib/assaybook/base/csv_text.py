"""The one writer of CSV, in which no text can run as a spreadsheet's formula."""

from collections.abc import Collection
from typing import Any

import pandas as pd

# A sign opens a formula, unless it stands alone or opens a plain number.
FORMULA = r"^(?=\s*[=@]|[\t\r]|\s*[+-](?!$|[\d.]+([eE][+-]?\d+)?$|inf$))"


def no_formulas(cells: Any, guard: str) -> Any:
    """A column or index of text, with `guard` before each cell that a spreadsheet would run as a formula.

    >>> no_formulas(pd.Series(["=1+1.wav", "a=b.wav", " @c.wav", "-1.5"]), "./").tolist()
    ['./=1+1.wav', 'a=b.wav', './ @c.wav', '-1.5']
    """
    return cells.str.replace(FORMULA, guard, regex=True)


def as_csv(
    frame: pd.DataFrame, *, index: bool = False, paths: Collection[str] = (), digits: str | None = None
) -> str:
    """A table as CSV. Text that would be a formula gets `'` before it, or `./` in the columns named in `paths`.

    `index` writes the rows' labels too, and `digits` is a format for floats, such as `"%.5g"`.
    """
    table = frame.reset_index(allow_duplicates=True) if index else frame.copy()
    for place, name in enumerate(table.columns):
        if (column := table.iloc[:, place]).dtype.kind == "O":
            guarded, cells = (
                no_formulas(column.astype(str), "./" if name in paths else "'"),
                column.astype(object),
            )
            table.isetitem(place, cells.mask([isinstance(cell, str) for cell in cells], guarded))
    names = no_formulas(pd.Series([str(name) for name in table.columns]), "'")
    return table.to_csv(index=False, header=names.tolist(), float_format=digits, lineterminator="\n")
