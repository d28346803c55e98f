"""The recipe of the one recording that ships with the book."""

from pathlib import Path

import soundfile

from assaybook.base.audio import read_audio
from assaybook.base.errors import InputError

SOURCE = Path("/usr/share/hyperrogue/music/hr3-laboratory.ogg")


def excerpt(target: Path) -> None:
    """Twenty seconds, from 20 s in, as mono FLAC at 24 kHz."""
    if not SOURCE.exists():
        raise InputError(f"{SOURCE} is missing; it comes with Debian's package hyperrogue-music")
    soundfile.write(target, read_audio(SOURCE, 24_000, start=20, seconds=20), 24_000, "PCM_16")
