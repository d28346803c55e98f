"""The one writer of CSV, in which no text can run as a spreadsheet's formula."""

from collections.abc import Collection
from typing import Any

import pandas as pd

# A sign opens a formula, unless it stands alone or opens a plain number.
FORMULA = r"^(?=\s*[=@]|[\t\r]|\s*[+-](?!$|[\d.]+([eE][+-]?\d+)?$|inf$))"


def no_formulas(cells: Any, guard: str) -> Any:
    """Keep text from running as a formula when a spreadsheet opens it.

    Taught in :doc:`/book/manual/files`.

    Parameters
    ----------
    cells
        A pandas Series or Index of text.
    guard
        What to put before each cell that would run, such as `'`, or `./` for a path.

    Returns
    -------
    pandas.Series or pandas.Index
        The cells, guarded where they need it.

    Examples
    --------
    >>> no_formulas(pd.Series(["=1+1.wav", "a=b.wav", " @c.wav", "-1.5"]), "./").tolist()
    ['./=1+1.wav', 'a=b.wav', './ @c.wav', '-1.5']
    """
    return cells.str.replace(FORMULA, guard, regex=True)


def as_csv(
    frame: pd.DataFrame, *, index: bool = False, paths: Collection[str] = (), digits: str | None = None
) -> str:
    """A table as CSV, in which no text can run as a formula.

    Taught in :doc:`/book/manual/files`.

    Parameters
    ----------
    frame
        The table. Text that would be a formula gets `'` before it.
    index
        Whether to write the rows' labels too.
    paths
        Columns of file names, which get `./` instead, and so still name their files.
    digits
        A format for floats, such as `"%.5g"`; by default every digit.

    Returns
    -------
    str
        The file's text.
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
