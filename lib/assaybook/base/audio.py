"""The one audio reader: any file that libsndfile decodes, as mono float32 at the rate asked for.

Full scale is 1, whatever the file's sample format. Channels are averaged. A file that cannot be used raises
an `InputError` that starts with its path. soundfile and soxr are imported on first use.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from assaybook.base.audio_lengths import CONVERT, PADDING, cut_short, true_length
from assaybook.base.checks import real_number, whole_number
from assaybook.base.errors import InputError
from assaybook.base.files import files_in

READABLE = {".aif", ".aiff", ".au", ".caf", ".flac", ".mp3", ".oga", ".ogg", ".opus", ".rf64", ".w64", ".wav"}
# Listed by `audio_files` so that a folder's reader names them, where skipping would hide them.
UNREADABLE = {".aac", ".ape", ".m4a", ".mp4", ".webm", ".wma", ".wv"}
BLOCK_SECONDS = 4
CANCELLED = 1e-4  # the share of the channels' energy below which their average is no longer the recording


def read_audio(
    path: str | PathLike[str], sample_rate: int, *, start: float = 0.0, seconds: float | None = None
) -> np.ndarray:
    """A file as one array: all of it, or at most `seconds` from `start` seconds in."""
    return np.concatenate(list(audio_blocks(path, sample_rate, start=start, seconds=seconds)))


def audio_blocks(
    path: str | PathLike[str], sample_rate: int, *, start: float = 0.0, seconds: float | None = None
) -> Iterator[np.ndarray]:
    """The samples of `read_audio`, a few seconds at a time. Blocks vary in length, and may be empty."""
    sample_rate = whole_number(sample_rate, "sample_rate")
    start = real_number(start, "start", low=0)
    seconds = None if seconds is None else real_number(seconds, "seconds", low=0, inclusive=False)
    with _opened(path) as (file, length):
        rate = file.samplerate
        first = round(start * rate)
        if first and length is not None and first >= length:
            raise InputError(f"{path}: ends at {length / rate:.2f} s, before {start:g} s")
        if first and file.can_seek():
            file.seek(first)
        else:
            deque(_decoded(file, 0, first, length), maxlen=0)
        last = file.frames if seconds is None else first + max(1, round(seconds * rate))
        blocks = _decoded(file, first, last, length)
        yield from resampled(mixed_down(blocks, str(path)), rate, sample_rate)


def mixed_down(blocks: Iterable[np.ndarray], name: str) -> Iterator[np.ndarray]:
    """A stream of (samples, channels) float32 blocks as mono, refused if nothing usable is left."""
    count, energy, mixed_energy = 0, 0.0, 0.0
    for block in blocks:
        if not np.isfinite(block).all():
            raise InputError(f"{name}: holds NaN or infinite samples")
        count, channels = count + len(block), block.shape[1]
        if channels == 1:
            yield np.ascontiguousarray(block[:, 0])
            continue
        mono = block @ np.full(channels, 1 / channels, np.float32)
        energy += float(np.vdot(block, block)) / channels
        mixed_energy += float(np.vdot(mono, mono))
        yield mono
    if not count:
        raise InputError(f"{name}: holds no samples")
    if mixed_energy < CANCELLED * energy and energy > count * 1e-8:
        raise InputError(f"{name}: its channels are in opposite phase and cancel in mono; keep only one")


def within_full_scale(samples: np.ndarray, name: object) -> np.ndarray:
    """`samples`, for a model that hears their level. Whole numbers saved as floats are far beyond full scale."""
    if (peak := np.abs(samples).max(initial=0)) > 8:
        raise InputError(f"{name}: peaks at {peak:g}; scale it so that full scale is 1")
    return samples


def resampled(blocks: Iterable[np.ndarray], from_rate: float, to_rate: float) -> Iterator[np.ndarray]:
    """A stream of mono float32 blocks at another rate, with no delay and no seams."""
    if from_rate == to_rate:
        yield from blocks
        return
    import soxr

    stream = soxr.ResampleStream(from_rate, to_rate, 1)
    for block in blocks:
        yield stream.resample_chunk(block)
    yield stream.resample_chunk(np.zeros(0, np.float32), last=True)


def audio_seconds(path: str | PathLike[str]) -> float:
    """A file's length. It is decoded only if it was written to a pipe, and does not say."""
    with _opened(path) as (file, length):
        if length is None:
            length = sum(map(len, _decoded(file, 0, file.frames, None)))
        return float(length / file.samplerate)


def audio_files(folder: str | PathLike[str]) -> list[Path]:
    """The audio files in `folder` and below, except hidden ones, in the same order on every platform."""
    root = Path(folder)
    if not root.is_dir():
        raise InputError(f"{root}: no such folder")
    files = files_in(root, READABLE | UNREADABLE)
    if not files:
        raise InputError(f"{root}: holds no audio files (WAV, FLAC, MP3, Ogg, Opus or AIFF)")
    return files


@contextmanager
def _opened(path: str | PathLike[str]) -> Iterator[tuple[Any, int | None]]:
    """The open file, and its `true_length`."""
    import soundfile

    class Forward(soundfile.SoundFile):
        # soundfile seeks after every read of a seekable file, and each seek makes an MP3 decoder click.
        def seekable(self) -> bool:
            return False

        can_seek = soundfile.SoundFile.seekable

    source = Path(path)
    if not source.is_file():
        raise InputError(f"{path}: {'is a folder, not a file' if source.is_dir() else 'no such file'}")
    if not source.stat().st_size:
        raise InputError(f"{path}: the file is empty")
    if (suffix := source.suffix.lower()) in UNREADABLE | {".raw"}:
        raise InputError(f"{path}: {suffix} files cannot be read; {CONVERT}")
    try:
        with Forward(source) as file:
            yield file, true_length(source, file)
    except soundfile.LibsndfileError as error:  # its own words mislead: a bad MP3 "does not exist"
        raise InputError(f"{path}: is damaged, unreadable or not audio") from error
    except UnicodeEncodeError:
        raise InputError(f"{str(path)!a}: its name is not UTF-8 text; rename it") from None


def _decoded(file: Any, at: int, last: int, length: int | None) -> Iterator[np.ndarray]:
    """Blocks from sample `at`, where the file stands, to sample `last` or the end."""
    most = BLOCK_SECONDS * file.samplerate
    while at < last and len(block := file.read(min(most, last - at), "float32", always_2d=True)):
        at += len(block)
        yield block
    if at < last and length and at + PADDING < length:
        raise cut_short(file.name, at / length)
