"""The one reader of tables: CSV, TSV, space-separated text and Parquet, as people save them.

The first lines of a text file decide its separator, decimal mark and header, and Arrow parses the rest.
Only titles above the table, `#` comments and rows with nothing in them are passed over. Any other line
becomes a row or an error.
"""

import codecs
import csv
import io
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from assaybook.base.errors import InputError
from assaybook.base.files import into_memory
from assaybook.base.table_layout import (
    BLANK,
    LOOKALIKES,
    MISSING,
    NUMBER,
    SAMPLE_LINES,
    Layout,
    find_layout,
    is_number,
    ragged_row,
)
from assaybook.base.table_totals import sign_of_totals

UNITS = "%$€£¥"
_BLOCK = 1 << 17  # bytes scanned at once, few enough to stay in the cache


def read_table(
    path: str | Path, *, header: bool | Literal["auto"] = "auto", as_text: bool = False
) -> pd.DataFrame:
    """Read a UTF-8 text table or a Parquet file.

    Parameters
    ----------
    header
        Whether the first row names the columns. "auto" says yes if words, or the labels 0, 1, 2... that
        pandas writes, stand above columns of numbers; so a table of nothing but words keeps its first
        row as data. Without a header the columns are the integers 0, 1, 2... A column with an empty
        name, such as a saved index, is called "Unnamed: 0" after its position.
    as_text
        Keep every cell as typed, less surrounding spaces, so that "007" stays "007" and an empty cell is
        "". Otherwise a column holds numbers if all its cells are numbers or missing (NaN).
    """
    path = Path(path)
    try:
        with into_memory(path):
            if path.suffix.lower() in {".parquet", ".pq"}:
                return _read_parquet(path, as_text)
            return _read_text(path, header, as_text)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8' or Parquet") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except (pa.ArrowInvalid, csv.Error) as error:
        raise InputError(f"cannot read {path} as a table: {error}") from None


def locate(frame: pd.DataFrame | pd.Series, row: int) -> str:
    """Where the `row`-th row (from 0) of a table from `read_table` stands in its file, for a message."""
    source = frame.attrs
    if frame.index.dtype.kind == "i" and "path" in source:
        row = int(frame.index[row])  # its first place, if rows have since been selected or shuffled
    if "skip" not in source:
        return f"{source['path']}, row {row + 1}" if "path" in source else f"row {row + 1}"
    with Path(source["path"]).open(encoding="utf-8-sig") as file:
        reader = csv.reader(islice(file, source["skip"], None), delimiter=source["separator"])
        lines = (
            reader.line_num
            for cells in reader
            if "".join(cells).strip() and (len(cells) == source["width"] or not cells[0].startswith("#"))
        )
        return f"{source['path']}, line {source['skip'] + next(islice(lines, row, None), row + 1)}"


def numbers(column: pd.Series) -> np.ndarray:
    """A column of `read_table` as float64, with NaN for missing cells; any other text is an error."""
    if column.dtype.kind in "biuf":
        return column.to_numpy(np.float64, na_value=np.nan)
    cells = pa.table({"cells": column.astype("string")})["cells"]
    if _dots_are_decimal(column.attrs):
        with suppress(pa.ArrowInvalid):
            return cells.cast(pa.float64()).to_numpy()
    parsed = _parse_numbers(cells, column.attrs.get("decimal"), column)
    if parsed is not None:
        return parsed.to_numpy()
    filled = [(row, cell.strip()) for row, cell in enumerate(cells.to_pylist()) if cell is not None]
    words = [(row, cell) for row, cell in filled if cell not in MISSING and not is_number(cell)]
    row, cell = (words or [(row, cell) for row, cell in filled if "," in cell] or filled)[0]
    problem = "is not a number" if words else "is written unlike the other numbers"
    raise InputError(f"{locate(column, row)}: {cell!r} in column {str(column.name)!r} {problem}")


def without_unit(column: pd.Series) -> pd.Series:
    """Text less its per cent or currency sign, if every number in it but 0 has that one."""
    if pd.api.types.infer_dtype(column) != "string":
        return column
    cells = column.dropna()
    for unit in UNITS:
        signed = cells.str.contains(unit, regex=False)
        if signed.any() and not cells[~signed].str.contains("[1-9]").any():
            bare = column.str.replace(unit, "")
            bare.attrs = {**column.attrs, "unit": unit}
            return bare
    return column


def _dots_are_decimal(source: Mapping[Any, Any]) -> bool:
    """Semicolons and euros come from places where 1.250 is over a thousand, so there a number must settle it."""
    if decimal := source.get("decimal"):
        return decimal == "."
    return source.get("separator") != ";" and source.get("unit") != "€"


def _read_parquet(path: Path, as_text: bool) -> pd.DataFrame:
    frame = pd.read_parquet(path)
    frame = frame.reset_index(drop=frame.index.names == [None] and frame.index.dtype.kind == "i")
    frame = frame.astype("string").fillna("") if as_text else frame
    frame.attrs = {"path": str(path)}
    return frame


def _read_text(path: Path, header: bool | str, as_text: bool) -> pd.DataFrame:
    with path.open(encoding="utf-8-sig") as file:
        lines = ((number, line.rstrip("\n")) for number, line in enumerate(file) if line.strip(BLANK))
        layout = find_layout(path, lines=list(islice(lines, SAMPLE_LINES)), header=header)
    table = _parse(path, layout, as_text)
    source = pd.DataFrame(index=range(len(table)))
    source.attrs = {"path": str(path), **{k: v for k, v in vars(layout).items() if k != "names"}}
    columns = [_trimmed(column) for column in table.columns]
    if (
        len(columns) > 1
        and all(c.null_count or c.type == pa.string() for c in columns)
        and not _filled(columns).all()
    ):
        # A row of "nan" is data and a row of bare separators is not, which only the text can tell.
        typed = columns if as_text else map(_trimmed, _parse(path, layout, as_text=True).columns)
        keep = _filled(list(typed))
        columns = [column.filter(keep) for column in columns]
    names: list = layout.names or list(range(layout.width))
    while len(columns) > 1 and not (layout.names and names[-1]) and not _filled(columns[-1:]).any():
        columns, names = columns[:-1], names[:-1]
    for index, column in enumerate(columns):
        if not as_text and column.type == pa.string():
            parsed = _parse_numbers(column, layout.decimal, source)
            columns[index] = column if parsed is None else parsed
        elif column.type == pa.null():
            columns[index] = column.cast(pa.float64())
    if label := sign_of_totals(columns):
        raise InputError(
            f"{locate(source, len(columns[0]) - 1)}: '{label}' looks like a row of totals; remove it"
        )
    frame = pa.table(columns, names=table.column_names[: len(columns)]).to_pandas()
    frame.columns = pd.Index([f"Unnamed: {i}" if name == "" else name for i, name in enumerate(names)])
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"{path}, line {layout.skip}: two columns are called {twice!r}; rename one")
    frame.attrs = source.attrs
    return frame


def _parse(path: Path, layout: Layout, as_text: bool) -> pa.Table:
    data, separator = path.read_bytes().removeprefix(codecs.BOM_UTF8), layout.separator.encode()
    if separator == b" " and _unevenly_spaced(data):
        data = b"\n".join(b" ".join(line.split()) for line in data.splitlines())
    elif b'"' in data:
        data = data.replace(separator + b' "', separator + b'"')
    above = [ending.end() for ending in islice(re.finditer(rb"\r\n?|\n|\Z", data), layout.skip)]
    body = memoryview(data if data.endswith(b"\n") else data + b"\n")[above[-1] if above else 0 :]
    if not re.search(rb'[^\s,;|"]', body):
        raise InputError(f"{path} has a header but no rows")
    ragged = []

    def judge(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(BLANK) and not row.text.startswith("#"):
            ragged.append(row)
            return "error"
        return "skip"

    names = [str(index) for index in range(layout.width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(body),
            pyarrow.csv.ReadOptions(column_names=names, block_size=max(1 << 21, layout.width << 13)),
            pyarrow.csv.ParseOptions(
                delimiter=layout.separator, newlines_in_values=b'"' in data, invalid_row_handler=judge
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()) if as_text else None,
                null_values=MISSING,
                strings_can_be_null=not as_text,
                # The separator is in no number, so doubtful ones stay text, for `_parse_numbers` to judge.
                decimal_point=layout.decimal or ("." if _dots_are_decimal(vars(layout)) else ";"),
            ),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
        row, lines = ragged[0], bytes(body).splitlines()
        line = layout.skip + 1 + lines.index(row.text.encode().splitlines()[0])
        raise ragged_row(path, line, row.text, row.actual_columns, layout.width) from None
    if pa.binary() in table.schema.types:
        data.decode()  # raises, since Arrow falls back to bytes only for a cell that is not UTF-8
    if (
        b'"' in data
        and data.count(b'"') % 2
        and (opening := _unclosed_quote(str(body, "utf-8"), layout.separator))
    ):
        raise InputError(f"{path}, line {layout.skip + opening}: a quotation mark is never closed")
    return table


def _trimmed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Text without surrounding spaces. Most columns hold none at all, which one pass over their bytes shows."""
    if column.type != pa.string():
        return column
    texts = (np.frombuffer(chunk.buffers()[2] or b"", np.int8) for chunk in column.chunks)
    return pc.utf8_trim_whitespace(column) if any(text.min(initial=127) <= 32 for text in texts) else column


def _unevenly_spaced(data: bytes) -> bool:
    """Whether any space or tab is more than a single separator between two cells."""
    codes = np.frombuffer(data, np.uint8)
    for start in range(0, len(codes), _BLOCK):
        block = codes[start : start + _BLOCK + 1]
        gaps, spaces = block <= ord(" "), block == ord(" ")
        if (spaces[1:] & gaps[:-1]).any() or (spaces[:-1] & gaps[1:]).any():
            return True
    return data.startswith(b" ") or data.endswith(b" ") or b"\t" in data


def _unclosed_quote(text: str, separator: str) -> int:
    """The line on which a quoted cell opens and swallows the rest of the text, or 0."""
    reader, line = csv.reader(io.StringIO(text, newline=None), delimiter=separator, strict=True), 0
    try:
        for _ in reader:
            line = reader.line_num
    except csv.Error:
        return line + 1
    return 0


def _filled(columns: list[pa.ChunkedArray]) -> np.ndarray:
    """For each row, whether any of these columns has a value."""
    flags = (
        pc.fill_null(pc.not_equal(c, ""), False) if c.type == pa.string() else c.is_valid() for c in columns
    )
    return np.any([flag.to_numpy() for flag in flags], axis=0)


def _parse_numbers(
    cells: pa.ChunkedArray, decimal: str | None, source: pd.DataFrame | pd.Series
) -> pa.ChunkedArray | None:
    """Text as floats, allowing decimal commas and grouped digits; None if some cell is no number."""
    if any(cell.strip() not in MISSING and not is_number(cell) for cell in cells[:8].drop_null().to_pylist()):
        return None
    cells = pc.utf8_trim_whitespace(cells)
    for odd, plain in LOOKALIKES.items():
        cells = pc.replace_substring(cells, odd, plain)
    cells = pc.if_else(pc.is_in(cells, pa.array(MISSING)), None, cells)
    marks = [
        mark
        for mark, pattern in NUMBER.items()
        if pc.all(pc.match_substring_regex(cells, f"(?i)^({pattern}|[+-]?inf)$"), min_count=0).as_py()
    ]
    if not marks:
        return None
    if len(marks) == 2 and not decimal:
        doubtful = "," if _dots_are_decimal(source.attrs) else "[,.]"
        if (row := pc.index(pc.match_substring_regex(cells, doubtful), True).as_py()) >= 0:
            cell = cells[row].as_py()
            raise InputError(
                f"{locate(source, row)}: the {'comma' if ',' in cell else 'point'} in {cell!r} may mark decimals or "
                "thousands; save the table with commas between cells, decimal points, and no thousands separator"
            )
    mark = decimal if decimal in marks else marks[0]
    cells = pc.replace_substring_regex(cells, "[, ']" if mark == "." else "[. ']", "")
    return pc.replace_substring(cells, ",", ".").cast(pa.float64())
