"""The King James Bible in 27 symbols, split by chapter, and the passages on which models are compared."""

import itertools
import lzma
import subprocess
from functools import lru_cache
from pathlib import Path

import numpy as np

from assaybook.base.errors import InputError
from assaybook.base.files import content_hash
from assaybook.lab.inputs import Input
from assaybook.tube.text import letter_ids, simplify
from assaybook.tube.text_files import read_text

CONTEXT = 64
PASSAGE_WINDOWS = 8
HELD_OUT = {7: "validation", 17: "test"}  # of every 20 lines


def kjv(target: Path) -> None:
    """The recipe of `kjv`: one chapter a line, from the `bible` program of Debian's bible-kjv."""
    try:
        printed = subprocess.run(["bible", "-f", "gen1:1-rev22:21"], capture_output=True, check=True).stdout
    except FileNotFoundError:
        raise InputError("this recipe needs the `bible` program, from the Debian package bible-kjv") from None
    verses = [line.split(" ", 1) for line in printed.decode().splitlines()]
    chapters = itertools.groupby(verses, key=lambda verse: verse[0].split(":")[0])
    lines = [simplify(" ".join(words for _, words in chapter)) for _, chapter in chapters]
    target.write_bytes(lzma.compress("\n".join(lines).encode(), preset=9 | lzma.PRESET_EXTREME))


def corpus(path: str | None) -> Input | Path:
    """A user's text file, or else the shipped Bible."""
    return Path(path) if path else Input("kjv")


def split(text: Input | Path, part: str) -> str:
    """The "train", "validation" or "test" lines of a text, simplified and joined."""
    path = text.path() if isinstance(text, Input) else text
    lines = _lines(text, content_hash(path))
    return " ".join(line for index, line in enumerate(lines) if HELD_OUT.get(index % 20, "train") == part)


@lru_cache(maxsize=2)
def _lines(text: Input | Path, content: str) -> list[str]:
    """Each trial reads the text, so it is simplified once for each `content` that its file has."""
    if isinstance(text, Input):
        return lzma.decompress(text.path().read_bytes()).decode().splitlines()
    whole = found if isinstance(found := read_text(text), str) else "\n".join(found)
    lines = [simple for line in whole.splitlines() if (simple := simplify(line))]
    kept, letters = sum(len(line) - line.count(" ") for line in lines), sum(map(str.isalpha, whole))
    if kept < 0.8 * letters:
        raise InputError(
            f"these models read only a to z, which are {kept / letters:.0%} of the letters in {text}"
        )
    return lines


def passages(text: Input | Path, count: int, *, windows: int = PASSAGE_WINDOWS) -> np.ndarray:
    """`count` evenly spaced runs of consecutive test windows: token ids (count, windows, 64)."""
    ids, length = letter_ids(split(text, "test")), windows * CONTEXT
    if count * length > len(ids):
        raise InputError(
            f"the test lines, which are every 20th from the 18th, hold {len(ids) // length} passages of "
            f"{length} characters, not {count}; give more lines, or ask for fewer passages"
        )
    starts = np.arange(count) * (len(ids) // count)
    return ids[starts[:, None] + np.arange(length)].reshape(count, windows, CONTEXT)
