"""A table's cells as numbers, and where each stands in its file. `source` is the `attrs` of a `read_table`."""

import csv
import io
import re
from contextlib import suppress
from itertools import islice
from math import isclose

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from assaybook.base.errors import InputError
from assaybook.base.table_layout import LOOKALIKES, NUMBER, is_number

MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>"]
UNITS = "%$€£¥"
TOTAL = re.compile(r"(grand )?(totals?|sum)\b", re.IGNORECASE)


def locate(frame: pd.DataFrame | pd.Series | dict, row: int) -> str:
    """Where the `row`-th row (from 0) of a table stood in its file, before any selection, for a message."""
    source = frame if isinstance(frame, dict) else frame.attrs
    if not isinstance(frame, dict) and frame.index.dtype.kind == "i" and "path" in source:
        row = int(frame.index[row])
    if "skip" not in source:
        return f"{source['path']}, row {row + 1}" if "path" in source else f"row {row + 1}"
    with io.TextIOWrapper(pa.input_stream(source["path"]), "utf-8-sig") as file:
        reader = csv.reader(islice(file, source["skip"], None), delimiter=source["separator"])
        filled = (cells for cells in reader if "".join(cells).strip())
        lines = (reader.line_num for cells in filled if len(cells) == source["width"] or cells[0][:1] != "#")
        return f"{source['path']}, line {source['skip'] + next(islice(lines, row, None), row + 1)}"


def numbers(column: pd.Series) -> np.ndarray:
    """A column as float64, with NaN for missing cells; any other text is an error."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(np.float64, na_value=np.nan)
    cells, source = pa.table({"cells": column.astype("string")})["cells"], column.attrs
    if dots_are_decimal(source) and source.get("missing", MISSING) == MISSING:
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.float64()).to_numpy()
    if (parsed := parse_numbers(cells, source)) is not None:
        return parsed.to_numpy()
    filled = [(row, cell.strip()) for row, cell in enumerate(cells.to_pylist()) if cell is not None]
    gaps = source.get("missing", MISSING)
    words = [(row, cell) for row, cell in filled if cell not in gaps and not is_number(cell)]
    row, cell = (words or [(row, cell) for row, cell in filled if "," in cell] or filled)[0]
    problem = "is not a number; if it marks a gap, set missing" if words else "is written unlike the others"
    raise InputError(f"{locate(column, row)}: {cell!r} in column {str(column.name)!r} {problem}")


def without_unit(column: pd.Series) -> pd.Series:
    """Text less its per cent or currency sign, if every number in it but 0 has that one."""
    cells = column.dropna()
    for unit in UNITS if pd.api.types.infer_dtype(column) == "string" else "":
        signed = cells.str.contains(unit, regex=False)
        if signed.any() and not cells[~signed].str.contains("[1-9]").any():
            bare = column.str.replace(unit, "")
            bare.attrs = {**column.attrs, "unit": unit}
            return bare
    return column


def dots_are_decimal(source: dict) -> bool:
    """Semicolons and euros come from places where 1.250 is over a thousand, so there a number must settle it."""
    usual = source.get("separator") != ";" and source.get("unit") != "€"
    return source["decimal"] == "." if source.get("decimal") else usual


def parse_numbers(cells: pa.ChunkedArray, source: dict) -> pa.ChunkedArray | None:
    """Text as floats, allowing decimal commas and grouped digits; None if some cell is no number."""
    missing, decimal = source.get("missing", MISSING), source.get("decimal")
    if any(cell.strip() not in missing and not is_number(cell) for cell in cells[:8].drop_null().to_pylist()):
        return None
    cells = pc.utf8_trim_whitespace(cells)
    cells = pc.if_else(pc.is_in(cells, pa.array(missing)), None, cells)
    for odd, plain in LOOKALIKES.items():
        cells = pc.replace_substring(cells, odd, plain)
    fits = {mark: pc.match_substring_regex(cells, f"(?i)^({NUMBER[mark]}|[+-]?inf)$") for mark in NUMBER}
    if not (marks := [mark for mark in fits if pc.all(fits[mark], min_count=0).as_py()]):
        return None
    doubtful = pc.match_substring_regex(cells, "," if dots_are_decimal(source) else "[,.]")
    if len(marks) == 2 and not decimal and (row := pc.index(doubtful, True).as_py()) >= 0:
        cell = cells[row].as_py()
        problem = f"the {'comma' if ',' in cell else 'point'} in {cell!r} may mark decimals or thousands"
        raise InputError(f"{locate(source, row)}: {problem}; set decimal to . or ,")
    grouping = "[, ']" if (decimal if decimal in marks else marks[0]) == "." else "[. ']"
    return pc.replace_substring(pc.replace_substring_regex(cells, grouping, ""), ",", ".").cast(pa.float64())


def refuse_totals(columns: list[pa.ChunkedArray], source: dict) -> None:
    """Refuse a last row that holds the sum of a column, beside the word total or a column's only gap."""
    ends, last = [(column, column[-1].as_py()) for column in columns], len(columns[0]) - 1
    named = any(TOTAL.match(str(cell)) for _, cell in ends)
    if last < 2 or not (named or any(cell is None and column.null_count == 1 for column, cell in ends)):
        return
    margin, rounding = (1, 1e-2) if named else (2, 1e-6)
    for column, cell in ends:
        above = column[:last].drop_null().to_numpy() if type(cell) in (int, float) else np.zeros(0)
        if above.size and cell > margin * above.max() > 0 and isclose(cell, above.sum(), rel_tol=rounding):
            raise InputError(f"{locate(source, last)}: {cell} is its column's sum; remove the row of totals")
