"""A file of text to score: one plain text, or documents as JSON lines, a JSON list or a table."""

import io
import json
from pathlib import Path
from typing import Any

from assaybook.base.errors import InputError, unknown

TABLES = (".csv", ".tsv", ".parquet", ".pq")


def read_text(path: Path | str, *, field: str | None = None) -> str | list[str]:
    """Read a text, or a list of documents, for `evaluate`.

    Taught in :doc:`/notebooks/tube/evaluate`.

    Parameters
    ----------
    path
        A UTF-8 file: plain text, `.jsonl`, `.json` or a table. Any may be compressed as `.gz`. Any line ending is
        read as one byte.
    field
        The key or column that holds the documents; by default `text`, or the only one that holds words.

    Returns
    -------
    str or list of str
        A plain file's text, or the documents.
    """
    suffix = Path(str(path).lower().removesuffix(".gz")).suffix
    if suffix in TABLES:
        from assaybook.base.tables import read_table

        return _documents(read_table(path, header=True, as_text=True).to_dict("records"), field, path)
    text = _decoded(path)
    if suffix not in (".jsonl", ".ndjson", ".json"):
        if field is not None:
            raise InputError(f"{path} is plain text, so it has no field {field!r}")
        return text
    is_one_list = suffix == ".json" and text.lstrip().startswith("[")
    records = []
    for number, line in enumerate([text] if is_one_list else text.split("\n")):
        try:
            records += [json.loads(line)] if line.strip() else []
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {number + error.lineno}: not valid JSON ({error.msg})") from None
    return _documents(records[0] if is_one_list else records, field, path)


def _decoded(path: Path | str) -> str:
    import pyarrow

    try:
        with io.TextIOWrapper(pyarrow.input_stream(str(path)), "utf-8-sig") as file:
            text = file.read()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error}") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text (at byte {error.start}); save it as UTF-8") from None
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text (it holds zero bytes); save it as UTF-8")
    if text.startswith("{\\rtf"):
        raise InputError(f"{path} is rich text (RTF); save it as plain text")
    return text


def _documents(records: list[Any], field: str | None, path: Path | str) -> list[str]:
    records = [record if isinstance(record, dict) else {"text": record} for record in records]
    if not records:
        raise InputError(f"{path} holds no documents")
    if field is None:
        worded = [
            name for name, value in records[0].items() if isinstance(value, str) and not value.isdigit()
        ]
        if "text" not in records[0] and len(worded) != 1:
            raise InputError(f"{path} has the fields {', '.join(records[0])}; set field to the one to score")
        field = "text" if "text" in records[0] else worded[0]
    if field not in records[0]:
        raise unknown("field", field, records[0])
    for number, record in enumerate(records, 1):
        if not isinstance(record.get(field), str):
            raise InputError(f"{path}: document {number} has no text under {field!r}")
    return [record[field] for record in records]
