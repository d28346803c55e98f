"""Cutting recordings into the 16 kHz clips of one length that a model sees."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from assaybook.base.audio import read_audio, within_full_scale
from assaybook.base.errors import InputError
from assaybook.base.progress import progress

SAMPLE_RATE = 16_000
CLIP_SAMPLES = 64_600  # AASIST's and the paper's, about 4 s
SHORTEST_SECONDS = 0.25
CHECKED_AT_ONCE = 256


def read_clips(paths: Iterable[str | Path], samples: int) -> np.ndarray:
    """The first `samples` of each file at 16 kHz, as (files, samples). A shorter file is repeated."""

    def clip(path: str | Path) -> np.ndarray:
        # The margin keeps the resampler's edge out of the clip.
        start = read_audio(path, SAMPLE_RATE, seconds=samples / SAMPLE_RATE + 0.1)
        return np.resize(within_full_scale(start, path), samples)

    files = list(paths)
    with ThreadPoolExecutor(4) as pool:
        return np.fromiter(pool.map(clip, files), np.dtype((np.float32, samples)), len(files))


def check_clips(paths: Sequence[str | Path], samples: int) -> None:
    """Read every clip once, so that a bad file stops a run before its training and not after."""
    for first in progress(range(0, len(paths), CHECKED_AT_ONCE), "checking audio"):
        read_clips(paths[first : first + CHECKED_AT_ONCE], samples)


def windows(
    blocks: Iterable[np.ndarray], size: int, name: str = "the recording"
) -> Iterator[tuple[int, np.ndarray]]:
    """Windows of `size` samples that cover a stream of 16 kHz blocks, each with the sample it starts at."""
    start, pending, last = 0, np.zeros(0, np.float32), None
    for block in blocks:
        pending = np.concatenate([pending, block])
        while len(pending) >= size:
            last, pending = pending[:size], pending[size:]
            yield start, last
            start += size
    if last is None:
        if len(pending) < SHORTEST_SECONDS * SAMPLE_RATE:
            seconds = len(pending) / SAMPLE_RATE
            raise InputError(f"{name}: lasts {seconds:.3f} s; at least {SHORTEST_SECONDS} s is needed")
        yield 0, np.resize(pending, size)
    elif len(pending):
        yield start + len(pending) - size, np.concatenate([last, pending])[-size:]
