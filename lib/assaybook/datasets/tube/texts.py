"""A text in 27 symbols, split by line, and the passages on which models are compared."""

import lzma
from functools import lru_cache
from pathlib import Path

import numpy as np

from assaybook.base.checks import whole_number
from assaybook.base.errors import InputError, unknown
from assaybook.base.files import content_hash
from assaybook.lab.inputs import Input
from assaybook.tube.text import letter_ids, simplify
from assaybook.tube.text_files import read_text

#: Characters in a window: what a letter model reads at a time.
CONTEXT = 64
PASSAGE_WINDOWS = 8
PARTS = ("train", "validation", "test")
HELD_OUT = {7: "validation", 17: "test"}  # of every 20 lines


def corpus(path: str | None) -> Input | Path:
    """The text that a page's parameter names, in the form that trials take.

    Taught in :doc:`/notebooks/tube/estimators`.

    Parameters
    ----------
    path
        A UTF-8 file of many lines; None for the King James Bible.

    Returns
    -------
    Input or pathlib.Path
        The shipped Bible, or the file. Trials are keyed by the content of either.
    """
    return Path(path) if path else Input("kjv")


def split(text: Input | Path, part: str) -> str:
    """One part of a text, reduced to spaces and the letters a to z.

    Taught in :doc:`/notebooks/tube/likelihood_gap`.

    Parameters
    ----------
    text
        What `corpus` returns: the shipped Bible, which has a chapter a line, or a UTF-8 file.
    part
        Of every 20 lines, the 8th is "validation", the 18th is "test", and the others are "train".

    Returns
    -------
    str
        The lines of that part, joined by spaces.
    """
    if part not in PARTS:
        raise unknown("part", part, PARTS)
    path = text.path() if isinstance(text, Input) else text
    lines = _lines(text, content_hash(path))
    return " ".join(line for index, line in enumerate(lines) if HELD_OUT.get(index % 20, "train") == part)


@lru_cache(maxsize=2)
def _lines(text: Input | Path, content: str) -> list[str]:
    """Each trial reads the text, so it is simplified once for each `content` that its file has."""
    if isinstance(text, Input):
        return lzma.decompress(text.path().read_bytes()).decode().splitlines()
    found = read_text(text)
    whole = found if isinstance(found, str) else "\n".join(found)
    lines = [simple for line in whole.splitlines() if (simple := simplify(line))]
    kept, letters = sum(len(line) - line.count(" ") for line in lines), sum(map(str.isalpha, whole))
    if kept < 0.8 * letters:
        raise InputError(
            f"these models read only a to z, which are {kept / letters:.0%} of the letters in {text}"
        )
    return lines


def passages(text: Input | Path, count: int, *, windows: int = PASSAGE_WINDOWS) -> np.ndarray:
    """Evenly spaced passages of a text's test lines, each a run of consecutive windows.

    Taught in :doc:`/notebooks/tube/estimators`.

    Parameters
    ----------
    text
        What `corpus` returns: the shipped Bible, which has a chapter a line, or a UTF-8 file.
    count
        Passages to take. They never overlap, so too short a text is refused.
    windows
        Windows of 64 characters in each passage.

    Returns
    -------
    numpy.ndarray
        Token ids, (count, windows, 64).
    """
    count, windows = whole_number(count, "count"), whole_number(windows, "windows")
    ids, length = letter_ids(split(text, "test")), windows * CONTEXT
    if count * length > len(ids):
        raise InputError(
            f"the test lines, which are every 20th from the 18th, hold {len(ids) // length} passages of "
            f"{length} characters, not {count}; give more lines, or ask for fewer passages"
        )
    starts = np.arange(count) * (len(ids) // count)
    return ids[starts[:, None] + np.arange(length)].reshape(count, windows, CONTEXT)
