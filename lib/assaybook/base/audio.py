"""The one audio reader: any sound that FFmpeg decodes, a video's too, as float32 at the rate asked for.

Full scale is 1, whatever the file's sample format. `read_audio` averages the channels, and `read_channels` keeps
them apart. A file that cannot be used raises an `InputError` that starts with its path. PyAV and soxr are imported
on first use.
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from operator import itemgetter
from os import PathLike
from pathlib import Path

import numpy as np

from assaybook.base.checks import real_number, whole_number
from assaybook.base.errors import InputError
from assaybook.base.files import files_in

__all__ = ["SOUNDS", "audio_files", "audio_seconds", "read_audio", "read_channels"]

#: The suffixes that count as audio in a folder. A file that is named by itself may have any suffix.
SOUNDS = frozenset(
    [
        *(".3gp", ".aac", ".ac3", ".aif", ".aifc", ".aiff", ".amr", ".ape", ".au", ".avi"),
        *(".caf", ".flac", ".m4a", ".m4b", ".m4v", ".mka", ".mkv", ".mov", ".mp2", ".mp3"),
        *(".mp4", ".mpeg", ".mpg", ".oga", ".ogg", ".ogv", ".opus", ".rf64", ".sph", ".w64"),
        *(".wav", ".wave", ".webm", ".wma", ".wmv", ".wv"),
    ]
)
CANCELLED = 1e-4  # the share of the channels' energy below which their average is no longer the recording


def read_audio(
    path: str | PathLike[str], sample_rate: int, *, start: float = 0.0, seconds: float | None = None
) -> np.ndarray:
    """Read a recording, or a part of it, as mono sound.

    Taught in :doc:`/book/manual/files`.

    Parameters
    ----------
    path
        A file of sound or video.
    sample_rate
        The rate to resample to, in Hz.
    start
        Where to begin, in seconds.
    seconds
        The most to read; None reads to the end.

    Returns
    -------
    numpy.ndarray
        Float32 samples of shape (samples,), with full scale at 1.
    """
    return np.concatenate(list(audio_blocks(path, sample_rate, start=start, seconds=seconds)))


def audio_blocks(
    path: str | PathLike[str], sample_rate: int, *, start: float = 0.0, seconds: float | None = None
) -> Iterator[np.ndarray]:
    """The samples of `read_audio`, a few seconds at a time. Blocks vary in length, and may be empty."""
    sample_rate = whole_number(sample_rate, "sample_rate")
    start = real_number(start, "start", low=0)
    seconds = None if seconds is None else real_number(seconds, "seconds", low=0, inclusive=False)
    from assaybook.base.decoding import decoded

    blocks, rate = decoded(path, start), None
    # Files that were joined may change their rate on the way.
    for rate, run in itertools.groupby(blocks if seconds is None else _first(seconds, blocks), itemgetter(0)):
        yield from resampled(mixed_down((block for _, block in run), str(path)), rate, sample_rate)
    if rate is None:
        raise InputError(f"{path}: holds no samples")


def read_channels(
    path: str | PathLike[str], sample_rate: int, *, start: float = 0.0, seconds: float | None = None
) -> np.ndarray:
    """Read a recording, or a part of it, with its channels apart.

    Taught in :doc:`/book/manual/files`.

    Parameters
    ----------
    path, sample_rate, start, seconds
        As for `read_audio`.

    Returns
    -------
    numpy.ndarray
        Float32 samples of shape (channels, samples), with full scale at 1.
    """
    return joined(list(channel_blocks(path, sample_rate, start=start, seconds=seconds)))


def channel_blocks(
    path: str | PathLike[str], sample_rate: int, *, start: float = 0.0, seconds: float | None = None
) -> Iterator[np.ndarray]:
    """The samples of `read_channels`, a few seconds at a time. The number of channels may change on the way."""
    sample_rate = whole_number(sample_rate, "sample_rate")
    start = real_number(start, "start", low=0)
    from assaybook.base.decoding import decoded

    blocks, rate = decoded(path, start), None
    if seconds is not None:
        blocks = _first(real_number(seconds, "seconds", low=0, inclusive=False), blocks)
    for (rate, count), run in itertools.groupby(blocks, lambda each: (each[0], each[1].shape[1])):
        channels = [
            resampled(mixed_down(_channel(index, copy), str(path)), rate, sample_rate)
            for index, copy in enumerate(itertools.tee(run, count))
        ]
        yield from map(np.stack, zip(*channels, strict=True))
    if rate is None:
        raise InputError(f"{path}: holds no samples")


def _channel(index: int, blocks: Iterable[tuple[int, np.ndarray]]) -> Iterator[np.ndarray]:
    return (block[:, index : index + 1] for _, block in blocks)


def joined(blocks: list[np.ndarray]) -> np.ndarray:
    """Blocks of (channels, samples), end to end. Where some have fewer channels, each of theirs is repeated."""
    count = math.lcm(*map(len, blocks))
    widened = [block if len(block) == count else block.repeat(count // len(block), 0) for block in blocks]
    return np.concatenate(widened, axis=1)


def _first(seconds: float, blocks: Iterable[tuple[int, np.ndarray]]) -> Iterator[tuple[int, np.ndarray]]:
    for rate, block in blocks:
        wanted = max(1, round(seconds * rate))
        yield rate, block[:wanted]
        if wanted <= len(block):
            return
        seconds = (wanted - len(block)) / rate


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
    """A recording's length, without decoding it.

    Taught in :doc:`/book/manual/files`.

    Parameters
    ----------
    path
        A file of sound or video.

    Returns
    -------
    float
        Its length in seconds.
    """
    from assaybook.base.decoding import seconds_in

    return seconds_in(path)


def audio_files(folder: str | PathLike[str]) -> list[Path]:
    """List a folder's recordings. A folder with none is an error.

    Taught in :doc:`/book/manual/files`.

    Parameters
    ----------
    folder
        Where to look, subfolders included.

    Returns
    -------
    list of pathlib.Path
        The files with a suffix in `SOUNDS`, except hidden ones, in the same order on every platform.
    """
    root = Path(folder)
    if not root.is_dir():
        raise InputError(f"{root}: no such folder")
    if not (files := files_in(root, SOUNDS)):
        raise InputError(f"{root}: holds no audio files, such as WAV, FLAC, MP3 or M4A")
    return files
