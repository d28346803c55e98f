"""The one reader of tables: CSV, TSV, space-separated text and Parquet, as people save them.

It takes a file's plain reading, which `how_read` states. Where there are two, it refuses and names the option that
settles it. Only titles, `#` comments and empty rows are passed over; any other line becomes a row or an error.
"""

import codecs
import csv
import io
import re
from collections.abc import Collection
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from assaybook.base.errors import InputError, unknown
from assaybook.base.files import into_memory
from assaybook.base.table_cells import MISSING, dots_are_decimal, parse_numbers, refuse_totals
from assaybook.base.table_layout import BLANK, SAMPLE_LINES, Layout, find_layout, ragged_row

__all__ = ["how_read", "read_table"]

SEPARATORS = {",": ",", ";": ";", "|": "|", "tab": "\t", "space": " ", "\t": "\t", " ": " "}


def read_table(
    path: str | Path,
    *,
    header: bool | Literal["auto"] | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    missing: Collection[str] | None = None,
    categories: Collection[str] = (),
    as_text: bool = False,
) -> pd.DataFrame:
    """Read a UTF-8 text table, which may be compressed as `.gz`, or a Parquet file.

    Taught in :doc:`/book/manual/files`.

    Parameters
    ----------
    path
        The file.
    header
        Whether the first row names the columns. By default it does if words, or pandas' 0, 1, 2..., stand above
        numbers. Without one the columns are numbered from 0, and one with no name is "Unnamed: 0" or the like.
    separator, decimal
        One of `,` `;` `|` `tab` `space`, and `.` or `,`. By default, those that the first lines show.
    missing
        The marks of a gap, besides an empty cell. By default NaN, NULL, N/A and the like, and among numbers NA.
    categories
        Columns of codes, which stay as typed and get pandas' `category` type.
    as_text
        Keep every cell as typed, less surrounding spaces, so that "007" stays "007" and an empty cell is "".

    Returns
    -------
    pandas.DataFrame
        The table. Its `attrs` say how it was read, for `how_read` and for messages that name a line.
    """
    path, missing = Path(path), [missing] if isinstance(missing, str) else missing
    if separator not in (None, *SEPARATORS):
        raise unknown("separator", separator, list(SEPARATORS)[:5])
    if decimal not in (None, ".", ","):
        raise unknown("decimal mark", decimal, ".,")
    source = {"path": str(path), "decimal": decimal, "missing": ["", *missing] if missing else MISSING}
    try:
        with into_memory(path):
            if path.suffix.lower() in {".parquet", ".pq"}:
                frame = pd.read_parquet(path)
                frame = frame.reset_index(drop=frame.index.names == [None] and frame.index.dtype.kind == "i")
                frame = frame.astype("string").fillna("") if as_text else frame
            else:
                stated = None if header in ("auto", None) else bool(header)
                frame = _read_text(path, source, stated, SEPARATORS.get(separator or ""), categories, as_text)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as 'CSV UTF-8' or Parquet") from None
    except (OSError, pa.ArrowInvalid, csv.Error) as error:
        raise InputError(f"cannot read {path} as a table: {error}") from None
    if missing and not as_text:  # 999 also stands for 999.0
        frame = frame.replace([*missing, *pd.to_numeric(pd.Series(missing), "coerce").dropna()], np.nan)
    names = {str(name): name for name in frame} if categories else {}
    for name in categories:
        if name not in names:
            raise unknown("column", name, names)
        frame[names[name]] = frame[names[name]].astype("category")
    frame.attrs = source
    return frame


def how_read(frame: pd.DataFrame) -> str:
    """Say what `read_table` took a file to be.

    Taught in :doc:`/book/manual/files`.

    Parameters
    ----------
    frame
        A table as `read_table` returned it.

    Returns
    -------
    str
        Sentences for a page: its size, header, separator and decimal mark, and each line that was left out.
    """
    source = frame.attrs
    text = f"{Path(source['path']).name} has {len(frame):,} rows and {frame.shape[1]:,} column(s)"
    if "separator" not in source:
        return f"{text}."
    separator = {"\t": "tabs", " ": "spaces"}.get(source["separator"], repr(source["separator"]))
    header = f"a header on line {source['skip']}" if source["header"] else "no header"
    text += f", read with {header}, {separator} between cells and {source['decimal'] or '.'!r} as the decimal mark."
    lines = ", ".join(repr(line[:60]) for line in source["left_out"])
    return f"{text} Titles and comments left out: {lines}." if lines else text


def _read_text(
    path: Path, source: dict, header: bool | None, separator: str | None, codes: Any, as_text: bool
) -> pd.DataFrame:
    """The table. What it was found to be is added to `source`."""
    with pa.input_stream(path) as stream:
        data = stream.read().removeprefix(codecs.BOM_UTF8)
    lines = enumerate(io.TextIOWrapper(io.BytesIO(data), "utf-8"))
    filled = ((number, line.rstrip("\n")) for number, line in lines if line.strip(BLANK))
    layout = find_layout(path, dict(islice(filled, SAMPLE_LINES)), header, separator, source["missing"])
    source |= {"separator": layout.separator, "skip": layout.skip, "width": layout.width}
    source |= {"header": bool(layout.names), "decimal": source["decimal"] or layout.decimal}
    names: list = layout.names or list(range(layout.width))
    typed = {index for index, name in enumerate(names) if as_text or str(name) in codes}
    columns = _parse(data, layout, source, typed)
    may_be_blank = len(columns) > 1 and not any(_filled([column]).all() for column in columns)
    if may_be_blank and not _filled(columns).all():
        # A row of "nan" is data and a row of bare separators is not, which only the text can tell.
        keep = _filled(_parse(data, layout, source, range(layout.width)))
        columns = [column.filter(keep) for column in columns]
    while len(columns) > 1 and not (layout.names and names[-1]) and not _filled(columns[-1:]).any():
        columns, names = columns[:-1], names[:-1]
    # NA is also the name of places, so by default it is no gap among words.
    gaps = [mark for mark in source["missing"] if mark != "NA" or source["missing"] is not MISSING]
    for index, column in enumerate(columns):
        if column.type == pa.null():
            columns[index] = column.cast(pa.float64())
        elif column.type == pa.string() and not as_text:
            parsed = None if index in typed else parse_numbers(column, source)
            is_gap = pc.is_in(column, pa.array(gaps))
            words = pc.if_else(is_gap, None, column) if pc.any(is_gap).as_py() else column
            columns[index] = words if parsed is None else parsed
    refuse_totals(columns, source)
    frame = pa.table(columns, names=list(map(str, range(len(columns))))).to_pandas()
    frame.columns = pd.Index([f"Unnamed: {i}" if name == "" else name for i, name in enumerate(names)])
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise InputError(
            f"{path}, line {layout.skip}: two columns are called {twice!r}; rename one, or set header"
        )
    return frame


def _parse(data: bytes, layout: Layout, source: dict, typed: Collection[int]) -> list[pa.ChunkedArray]:
    path, separator, quoted = source["path"], layout.separator, b'"' in data
    data = data.replace(f'{separator} "'.encode(), f'{separator}"'.encode()) if quoted else data
    above = [ending.end() for ending in islice(re.finditer(rb"\r\n?|\n|\Z", data), layout.skip)]
    body = memoryview(data if data.endswith(b"\n") else data + b"\n")[above[-1] if above else 0 :]
    if not re.search(rb'[^\s,;|"]', body):
        raise InputError(f"{path} has a header but no rows")
    odd: list[Any] = []

    def judge(row: Any) -> str:
        odd.extend([row] if row.text.strip(BLANK) else [])
        return "skip" if row.text.strip(BLANK)[:1] in "#" else "error"

    names = list(map(str, range(layout.width)))
    reading = pa.csv.ReadOptions(column_names=names, block_size=max(1 << 21, layout.width << 13))
    parsing = pa.csv.ParseOptions(delimiter=separator, newlines_in_values=quoted, invalid_row_handler=judge)
    kinds = pa.csv.ConvertOptions(column_types={str(index): pa.string() for index in typed})
    # A semicolon is in no number, so doubtful ones stay text, for `parse_numbers` to judge.
    kinds.decimal_point = source["decimal"] or ("." if dots_are_decimal(source) else ";")
    kinds.null_values, columns = source["missing"], []
    with suppress(pa.ArrowInvalid):
        columns = pa.csv.read_csv(pa.py_buffer(body), reading, parsing, kinds).columns
    if odd and separator == " ":  # perhaps aligned by runs of spaces
        even = b"\n".join(b" ".join(line.split()) for line in data.splitlines())
        if even != data:
            return _parse(even, layout, source, typed)
    for row in (row for row in odd if not row.text.strip(BLANK).startswith("#")):
        line = layout.skip + 1 + bytes(body).splitlines().index(row.text.encode().splitlines()[0])
        raise ragged_row(path, line, row.text, row.actual_columns, layout.width)
    if any(column.type == pa.binary() for column in columns):
        data.decode()  # raises, since Arrow falls back to bytes only for a cell that is not UTF-8
    if not columns or (quoted and data.count(b'"') % 2):
        reader = csv.reader(io.StringIO(str(body, "utf-8"), None), delimiter=separator, strict=True)
        ends = [0]
        with suppress(csv.Error):
            ends.extend(reader.line_num for _ in reader)
        if not columns or reader.line_num > ends[-1]:
            raise InputError(f"{path}, line {layout.skip + ends[-1] + 1}: a quotation mark is never closed")
    source["left_out"] = [*layout.titles, *sorted(row.text for row in odd)]
    is_padded = quoted or not data.isascii() or any(mark.encode() in data for mark in {*" \t"} - {separator})
    return [pc.utf8_trim_whitespace(c) if is_padded and c.type == pa.string() else c for c in columns]


def _filled(columns: list[pa.ChunkedArray]) -> np.ndarray:
    """For each row, whether any of these columns has a value."""
    return np.any([pc.not_equal(c, "") if c.type == pa.string() else c.is_valid() for c in columns], axis=0)
