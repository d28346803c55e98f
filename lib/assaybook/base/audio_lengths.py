"""How long an audio file really is. libsndfile trusts the header, and reads part of a file without a word."""

import mmap
import re
import struct
from pathlib import Path
from typing import Any

from assaybook.base.errors import InputError

# libsndfile's note on an uncompressed file that ends early.
CUT_SHORT = re.compile(r"(?:data|SSND|Data Size|riff|Riff size) *: (\d+) \(should be (\d+)\)")
# Programs that write to a pipe cannot go back to the header, so they promise a huge length.
UNKNOWN_BYTES, UNKNOWN_SAMPLES = 0x7F000000, 2**62
HEADER_BYTES = 4096
PADDING = 6000  # samples that an encoder may add at the ends
GUESSED = 0.995  # how near an MP3's first frame comes to the mean size, at a constant bit rate
OGG_PAGE, OGG_FIRST_PAGE = b"OggS\0", b"OggS\0\2"
FLAC_START = b"fLaC\0\0\0\x22"
AFTER_THE_SAMPLES = re.compile(rb"\0*+(\Z|ID3|(?!RIFF)[\w ]{4})")
MP3_TAG_OR_FRAME = re.compile(
    rb"ID3[\2-\4]\0.([\0-\x7f]{4})|\xff[\xe2\xe3\xf2\xf3\xfa\xfb]([\x10-\xef])", re.DOTALL
)
MP3_KILOBITS = {  # by the samples in a frame, then by the index in its header
    1152: (0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),
    576: (0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
}
CONVERT = "convert it to WAV or FLAC"


def true_length(path: Path, file: Any) -> int | None:
    """The samples in each channel of the open `soundfile.SoundFile`, or None if only decoding can tell.

    A file is refused if it is known to be incomplete, or if libsndfile would stop before its end.
    """
    for promised, found in CUT_SHORT.findall(file.extra_info):
        if int(found) + 1024 < int(promised) < UNKNOWN_BYTES:
            raise cut_short(path, int(found) / int(promised))
    if not file.frames and path.stat().st_size > HEADER_BYTES:
        raise InputError(f"{path}: its header promises no samples, as after a recorder's crash; {CONVERT}")
    if file.format in ("OGG", "MP3", "WAV", "WAVEX", "FLAC"):
        with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if data[4:8] == b"ftyp":
                raise InputError(f"{path}: is an M4A file under another name; {CONVERT}")
            if file.subtype == "MPEG_LAYER_III":
                return _mp3_length(path, data, file.frames, file.samplerate)
            if file.format == "OGG":
                _check_ogg(path, data)
            elif data[:4] == b"RIFF":
                _check_wav(path, data)
            elif file.format == "FLAC" and data.find(FLAC_START, data.find(FLAC_START) + 1) > 0:
                raise _joined(path, "FLAC")
    return file.frames if file.frames < UNKNOWN_SAMPLES else None


def cut_short(path: Path, share: float) -> InputError:
    return InputError(f"{path}: is cut short or damaged: it holds {share:.0%} of its audio")


def _joined(path: Path, kind: str) -> InputError:
    return InputError(f"{path}: is several {kind} files joined, and only the first can be read; {CONVERT}")


def _check_wav(path: Path, data: mmap.mmap) -> None:
    """The samples must end where their chunk says, and only padding or tags may follow."""
    name, size, end = b"", 0, 12
    while name != b"data":
        if (start := end + end % 2) + 8 > len(data):
            return  # its chunks are out of step, and libsndfile has found its own way
        name, size = struct.unpack_from("<4sI", data, start)
        end = start + 8 + size
    if len(data) + 1024 < end and size < UNKNOWN_BYTES:
        raise cut_short(path, 1 - (end - len(data)) / size)
    if len(data) > end + HEADER_BYTES and not AFTER_THE_SAMPLES.match(data, end + end % 2):
        raise InputError(
            f"{path}: goes on after the end that its header states, as it would after a crash, a join, or at over "
            "4 GB; convert it with ffmpeg -ignore_length 1 -i old.wav new.flac"
        )


def _check_ogg(path: Path, data: mmap.mmap) -> None:
    if data.find(OGG_FIRST_PAGE, 1024) > 0:
        raise _joined(path, "Ogg")
    # Whole recordings often lack the mark that ends a stream, but they never stop within a page.
    page = data[data.rfind(OGG_PAGE) :]
    body = 27 + sum(page[26:27])
    if len(page) < body + sum(page[27:body]):
        raise InputError(f"{path}: is cut short: it ends in the middle of an Ogg page")


def _mp3_length(path: Path, data: mmap.mmap, stated: int, rate: int) -> int:
    """Count the frames. Without a Xing header, the `stated` length is a guess from the first one's size."""
    samples = 1152 if rate >= 32_000 else 576
    end, found, exact = 0, 0, False
    while match := MP3_TAG_OR_FRAME.search(data, end):
        start = match.start()
        if match[1]:
            end = match.end() + sum(byte << 7 * place for place, byte in enumerate(match[1][::-1]))
            continue
        if not found:
            exact = exact or any(mark in data[start : start + 42] for mark in (b"Xing", b"Info", b"VBRI"))
        found += samples * (start == end)  # a lone header among other bytes is there by chance
        flags = match[2][0]
        end = start + 125 * samples * MP3_KILOBITS[samples][flags >> 4] // rate + (flags >> 1 & 1)
    if stated + PADDING < found * (1 if exact else GUESSED):
        raise InputError(
            f"{path}: only {stated / rate:,.1f} of its {found / rate:,.1f} s can be read, because it is "
            f"several MP3 files joined, or has a variable bit rate and no index; {CONVERT}"
        )
    return stated if exact or not found else min(stated, found + samples)
