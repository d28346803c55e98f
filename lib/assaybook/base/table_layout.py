"""The plain reading of a text table's first lines: its separator, decimal mark, titles and header."""

import csv
import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from assaybook.base.errors import InputError

SAMPLE_LINES, SAMPLE_COLUMNS = 60, 64
BLANK = ' \t\r\n\xa0,;|"'
NUMBER = {
    mark: rf"[+-]?(([1-9]\d{{0,2}}([{groups} ']\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)([eE][+-]?\d+)?"
    for mark, groups in [(".", ","), (",", ".")]
}
_ANY_NUMBER = re.compile(rf"{NUMBER['.']}|{NUMBER[',']}|[+-]?inf(inity)?", re.IGNORECASE | re.ASCII)
LOOKALIKES = {"−": "-", "\xa0": " ", "\u202f": " "}


class DoubtfulHeader(InputError):
    """A first row that could be names or data."""


@dataclass(frozen=True)
class Layout:
    separator: str
    decimal: str | None  # None if no number in the first lines settles it, or if they disagree
    skip: int  # lines above the first row of data
    width: int
    names: list[str] | None
    titles: list[str]


def ragged_row(path: Path, line: int, text: str, cells: int, width: int) -> InputError:
    return InputError(
        f"{path}, line {line}: {text[:60]!r} has {cells} cell(s), but other rows have {width}; "
        "mend the line, or set separator"
    )


def is_number(cell: str) -> bool:
    return bool(_ANY_NUMBER.fullmatch(cell.strip().translate(str.maketrans(LOOKALIKES))))


def _split(line: str, separator: str) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line
    if '"' not in line:
        return line.split(separator)
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _usual_width(lines: list[str], separator: str) -> int:
    """The commonest number of cells in the last lines; in a tie, that of the later ones, since titles come first."""
    return Counter(len(_split(line, separator)) for line in lines[:-21:-1]).most_common(1)[0][0]


def find_separator(lines: list[str], among: str = "\t;,| ") -> str | None:
    """The first of `among` that cuts the last lines into columns, or None if they are one column."""
    bare = [re.sub(r'(?<![^\s,;|])"[^"]*"', '""', line).strip() for line in lines[-20:]]
    found = (mark for mark in among if mark in "".join(bare) and _usual_width(bare, mark) > 1)
    if (first := next(found, None)) == "," and next(found, None) == " ":
        words = " ".join([lines[0].replace(", ", " "), *bare]).split()
        return " " if all(is_number(word) for word in words if "," in word) else ","
    return first


def find_layout(
    path: Path, lines: dict[int, str], header: bool | None, separator: str | None, missing: Collection[str]
) -> Layout:
    """The layout of a file whose first filled `lines` are given by their numbers, from 0."""
    if not (texts := [line for line in lines.values() if not line.startswith(("# ", "sep="))]):
        raise InputError(f"{path} has no rows")
    if separator is None:
        separator = find_separator(texts) or "\t"
        cut = " ".join(texts[1:]).split()
        is_one_cell = {",": all(map(is_number, texts[1:])), " ": not any(map(is_number, cut))}
        if header and len(_split(texts[0], separator)) == 1 and is_one_cell.get(separator):
            separator = "\t"  # one name, above numbers with decimal commas or words with spaces
    width = _usual_width(texts, separator)
    rows = {number: list(map(str.strip, _split(line, separator))) for number, line in lines.items()}
    body = [row for row in rows.values() if len(row) == width][1:]
    numeric = {}  # the numbers in each column that is mostly numbers
    for index in sorted({*range(min(width, SAMPLE_COLUMNS)), width - 1}):
        cells = [row[index] for row in body[-20:] if row[index] not in missing]
        if 2 * len(figures := list(filter(is_number, cells))) > len(cells):
            numeric[index] = figures
    marked = {row[index] for row in body for index in numeric if not row[index].isdigit()}
    marks = {"".join(mark for mark in NUMBER if re.fullmatch(NUMBER[mark], cell)) for cell in marked}
    decimal = settled.pop() if len(settled := marks & set(NUMBER)) == 1 else None

    def layout(skip: int, names: list[str] | None) -> Layout:
        above = [line for number, line in lines.items() if number < skip - bool(names)]
        return Layout(separator, decimal, skip, width, names, above)

    def names_in(number: int, row: list[str]) -> list[str] | None:
        names = None if header is False else _fit_names(row, width, body)
        place = f"{path}, line {number + 1}"
        return names if names and (header or _is_header(names, numeric, missing, place)) else None

    def has_numbers(row: list[str]) -> bool:
        return len(row) == width and any(is_number(row[index]) for index in numeric)

    # A line that opens with # is a row if it is like one: "#1 0.5" is a trial and its score.
    plain = {
        number: row
        for number, row in rows.items()
        if row[0][:1] != "#" or (len(row) == width and (row[0] != "#" or separator != " "))
        if row[0][:2] != "# " or has_numbers(row)
    }
    # What stands above the header is a title: it has another width, or ends in empty cells.
    reach = {number: _reach(_fit_names(row, width, body) or []) for number, row in plain.items()}
    fullest = max(reach, key=reach.__getitem__)
    above = [number for number in plain if number < fullest and reach[number] > 1]
    if above and (has_numbers(plain[fullest]) or any("." in "".join(plain[n][1:]) for n in above[-1:])):
        fullest = above[0]
    if names := names_in(fullest, plain[fullest]):
        return layout(fullest + 1, names)
    for number, row in plain.items():
        if len(row) == width and (any(row[1:]) or " " not in row[0] or width == 1):
            break
        if any(map(is_number, row)) or " " not in lines[number].strip() or (separator == " " and not numeric):
            raise ragged_row(path, number + 1, lines[number], len(row), width)
    comment = lines.get(number - 1, "")  # where NumPy puts a header
    if comment[:2] == "# " and separator != " " and width > 1:
        return layout(number, names_in(number - 1, list(map(str.strip, _split(comment[2:], separator)))))
    return layout(number, None)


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


def _is_header(row: list[str], numeric: dict[int, list[str]], missing: Collection[str], place: str) -> bool:
    """Words above numbers are a header, and so is pandas' 0, 1, 2... Other numbers are data, unless they stand out."""
    tops = {index: row[index] for index in numeric if row[index] not in missing}
    figures = {index: cell for index, cell in tops.items() if is_number(cell)}
    words = len(tops) - len(figures)
    if words > len(figures) or not figures:
        return words > 0
    counted = list(filter(str.isdigit, row))
    pandas = counted == list(map(str, range(len(counted)))) and len(counted) >= len(figures)
    apart = 2 * sum(_stands_out(cell, numeric[index]) for index, cell in figures.items()) > len(figures)
    steps = set(np.diff(list(map(int, counted))))
    regular = len(counted) > 2 and len(steps) == 1 and steps != {0}
    if (words and (apart or regular)) or (pandas and (len(counted) > 4 or not row[0] or (apart and steps))):
        return True
    if words or regular or (pandas and steps) or (apart and len(set(figures.values())) == len(figures)):
        raise DoubtfulHeader(
            f"{place}: {', '.join(row[:4])} may name the columns or be a row; set header to true or false"
        )
    return False


def _stands_out(top: str, below: list[str]) -> bool:
    """Whether a number is the only whole one in its column, or has more digits than any other, or fewer."""
    own, *others = (len(re.split("[.,eE]", cell.lstrip("+-"))[0]) for cell in (top, *below))
    only_whole = top.isdigit() and not any(cell.lstrip("+-").isdigit() for cell in below)
    return len(below) >= 5 and (only_whole or not min(others) <= own <= max(others))
