"""The recipe of the input `kjv`: the King James Bible in 27 symbols."""

import itertools
import lzma
import subprocess
from pathlib import Path

from assaybook.base.errors import InputError
from assaybook.tube.text import simplify


def write(target: Path) -> None:
    """Write one chapter a line, from the `bible` program of Debian's bible-kjv."""
    try:
        printed = subprocess.run(["bible", "-f", "gen1:1-rev22:21"], capture_output=True, check=True).stdout
    except FileNotFoundError:
        raise InputError("this recipe needs the `bible` program, from the Debian package bible-kjv") from None
    verses = [line.split(" ", 1) for line in printed.decode().splitlines()]
    chapters = itertools.groupby(verses, key=lambda verse: verse[0].split(":")[0])
    lines = [simplify(" ".join(words for _, words in chapter)) for _, chapter in chapters]
    target.write_bytes(lzma.compress("\n".join(lines).encode(), preset=9 | lzma.PRESET_EXTREME))
