"""Whether a table ends in a spreadsheet's row of totals, which would pass for one more case."""

import re
from math import inf, isclose

import pyarrow as pa
import pyarrow.compute as pc

LABEL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)


def sign_of_totals(columns: list[pa.ChunkedArray]) -> str:
    """The cell that gives the last row away, if any: a label that opens it, or a sum beside a label or a gap."""
    last = len(columns[0]) - 1
    ends = [(column, column[last].as_py()) for column in columns]
    column, first = next(((column, cell) for column, cell in ends if cell not in (None, "")), ends[0])
    if LABEL.fullmatch(str(first)) and pc.index(column, first).as_py() == last:
        return first
    hints = (column.null_count == 1 if cell is None else LABEL.match(str(cell)) for column, cell in ends)
    if last < 3 or not any(hints):
        return ""
    return next((str(cell) for column, cell in ends if _is_sum(cell, column[:last])), "")


def _is_sum(cell: object, above: pa.ChunkedArray) -> bool:
    """Whether `cell` is their sum, and too far beyond each of them for that to be chance."""
    if isinstance(cell, bool) or not isinstance(cell, int | float):
        return False
    largest, total = pc.max(above).as_py() or inf, pc.sum(above).as_py()
    return cell > 2 * largest > 0 and isclose(cell, total, rel_tol=1e-6)
