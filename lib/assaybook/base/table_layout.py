"""What the first lines of a text table say about it: its separator, decimal mark, titles and header."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from assaybook.base.errors import InputError

MISSING = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>"]
SAMPLE_LINES = 60
_SAMPLE_COLUMNS = 64
BLANK = ' \t\n\xa0,;|"'
NUMBER = {
    mark: rf"[+-]?(([1-9]\d{{0,2}}([{groups} ']\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?"
    for mark, groups in [(".", ","), (",", ".")]
}
_ANY_NUMBER = re.compile(rf"{NUMBER['.']}|{NUMBER[',']}|[+-]?inf(inity)?", re.IGNORECASE | re.ASCII)
LOOKALIKES = {"−": "-", "\xa0": " ", "\u202f": " "}


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal: str | None  # None if no number in the first lines settles it, or if they disagree
    skip: int  # lines above the first row of data
    width: int
    names: list[str] | None


def ragged_row(path: Path, line: int, text: str, cells: int, width: int) -> InputError:
    return InputError(f"{path}, line {line}: {text[:60]!r} has {cells} cell(s), but other rows have {width}")


def is_number(cell: str) -> bool:
    return bool(_ANY_NUMBER.fullmatch(cell.strip().translate(str.maketrans(LOOKALIKES))))


def _cells(line: str, separator: str) -> list[str]:
    if '"' not in line:
        return line.split(None if separator == " " else separator)
    line = " ".join(line.split()) if separator == " " else line
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _split(line: str, separator: str) -> list[str]:
    return list(map(str.strip, _cells(line, separator)))


def _usual_width(lines: list[str], separator: str) -> int:
    """The commonest number of cells; in a tie, that of the later lines, since titles come first."""
    if not any(separator in line for line in lines) and separator != " ":
        return 1
    return Counter(len(_cells(line, separator)) for line in reversed(lines)).most_common(1)[0][0]


def find_separator(lines: list[str], among: str = "\t;,| ") -> str | None:
    """The separator that cuts the last lines into columns, or None if they are one column."""
    top = [word.rstrip(",") for word in "".join(lines[:1]).split()]  # a header's commas, but not a title's
    lines = [re.sub(r'(?<![^\s,;|])"[^"]*"', '""', line) for line in lines[-20:]]
    words = [*top, *" ".join(lines).split()]
    found = [separator for separator in among if _usual_width(lines, separator) > 1]
    if found == [",", " "] and all("," not in word or is_number(word) for word in words):
        return " "
    if found[:1] == ["\t"] and all("\t" not in line.strip() for line in lines):
        found = found[1:]
    return found[0] if found else None


def _is_one_column(lines: list[str], separator: str) -> bool:
    """Whether a lone name stands above numbers with decimal commas, or above text with spaces and no numbers."""
    if len(_cells(lines[0], separator)) > 1:
        return False
    if separator == ",":
        return all(map(is_number, lines[1:]))
    return separator == " " and not any(map(is_number, " ".join(lines[1:]).split()))


def find_layout(path: Path, lines: list[tuple[int, str]], header: bool | str) -> Layout:
    plain = [line for _, line in lines if not line.startswith(("#", "sep="))]
    if not plain:
        raise InputError(f"{path} has no rows")
    separator = find_separator(plain) or "\t"
    if header is True and _is_one_column(plain, separator):
        separator = "\t"
    width = _usual_width(plain[-20:], separator)
    rows = [_split(line, separator) for _, line in lines]
    full = [row for row in rows if len(row) == width][1:]
    body = full[-20:]
    numeric = [
        index
        for index in sorted({*range(min(width, _SAMPLE_COLUMNS)), width - 1})
        if 2 * sum(is_number(row[index]) for row in body) > sum(row[index] not in MISSING for row in body)
    ]
    cells = {row[index] for row in full for index in numeric if not row[index].isdigit()}
    marks = {tuple(m for m, pattern in NUMBER.items() if re.fullmatch(pattern, cell)) for cell in cells}
    settled = [mark for mark in NUMBER if (mark,) in marks]
    decimal = settled[0] if len(settled) == 1 else None

    def is_names(row: list[str]) -> bool:
        names = _fit_names(row, width, body)
        return names is not None and (header is True or _is_header(names, numeric, body))

    # What stands above the header is a title: it has another width, or ends in empty cells.
    kept = [(*line, row) for line, row in zip(lines, rows, strict=True) if line[1] in plain]
    reach = [_reach(_fit_names(row, width, body) or []) for *_, row in kept]
    fullest, first = reach.index(max(reach)), next((i for i, cells in enumerate(reach) if cells > 1), 0)
    for start in (first,) if header is True and any(map(is_number, kept[fullest][2])) else (fullest, first):
        number, _, row = kept[start]
        has_data_above = any(
            is_number(cell) and not cell.isdigit() for *_, r in kept[:start] for cell in r[1:]
        )
        if header is not False and is_names(row) and not (has_data_above and any(reach[:start])):
            return Layout(separator, decimal, number + 1, width, _fit_names(row, width, body))
    for number, line, row in kept:
        if len(row) == width and (any(row[1:]) or " " not in row[0] or width == 1):
            break
        if any(map(is_number, row)) or " " not in line.strip() or (separator == " " and not numeric):
            raise ragged_row(path, number + 1, line, len(row), width)
    comment = _split(dict(lines).get(number - 1, ""), separator)
    if header is not False and separator != " " and len(comment) == width > 1 and comment[0][:1] == "#":
        if any(is_number(comment[index]) for index in numeric):
            return Layout(separator, decimal, number - 1, width, None)
        return Layout(separator, decimal, number, width, [comment[0].lstrip("# ") or "#", *comment[1:]])
    return Layout(separator, decimal, number, width, None)


def _reach(row: list[str]) -> int:
    return next((index for index in range(len(row), 0, -1) if row[index - 1]), 0)


def _fit_names(row: list[str], width: int, body: list[list[str]]) -> list[str] | None:
    """`row` as one name a column, allowing for a separator at the ends of lines and for R's row names."""
    if len(row) >= width:
        return None if any(row[width:]) else row[:width]
    if len(row) == width - 1 and body and not any(map(is_number, row)):
        if not any(cells[-1] for cells in body):
            return [*row, ""]
        if width > 2 and len({cells[0] for cells in body if cells[0].isdigit()}) == len(body):
            return ["", *row]
    return None


def _is_header(row: list[str], numeric: list[int], body: list[list[str]]) -> bool:
    tops = [row[index] for index in numeric if row[index] not in MISSING]
    figures = [cell for cell in tops if is_number(cell)]
    if not tops or not all(cell.isdigit() for cell in figures):
        return False
    if 2 * len(figures) < len(tops) or not figures:
        return True
    counting = all(int(b) - int(a) == 1 for a, b in pairwise(figures[:-1] if len(row) > 64 else figures))
    if len(figures) < len(tops):
        return counting and len(figures) > 1
    fractions = all(any(not cells[i].isdigit() for cells in body) for i in numeric if row[i].isdigit())
    return counting and figures[0] == "0" and len(row) > 1 and (fractions or row[0] == "")
