"""Cutting recordings into the 16 kHz clips of one length that a model sees."""

from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from assaybook.base.audio import read_audio, within_full_scale
from assaybook.base.errors import InputError
from assaybook.base.progress import progress

#: The sample rate of every clip that a model sees, in hertz.
SAMPLE_RATE = 16_000
#: Samples in a clip of AASIST and of the paper, about 4 s.
CLIP_SAMPLES = 64_600
SHORTEST_SECONDS = 0.25
CHECKED_AT_ONCE = 256


def read_clips(paths: Iterable[str | Path], samples: int) -> np.ndarray:
    """Read the start of each recording, as 16 kHz mono clips of one length.

    Taught in :doc:`/notebooks/antispoof/corpus`.

    Parameters
    ----------
    paths
        The audio files.
    samples
        Samples in a clip. A shorter recording is repeated to fill it.

    Returns
    -------
    numpy.ndarray
        (files, samples), in single precision, with 1 as full scale.
    """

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
    """Cut a recording into the windows that a detector scores.

    The last window is moved back to end where the recording does. A recording shorter than one window is repeated
    to fill it, and one under 0.25 s is refused. Taught in :doc:`/notebooks/antispoof/detect`.

    Parameters
    ----------
    blocks
        The recording at 16 kHz, as arrays of any lengths in order.
    size
        Samples in a window.
    name
        What an error calls the recording.

    Yields
    ------
    tuple
        The sample at which a window starts, and its `size` samples.

    Examples
    --------
    >>> [start for start, _ in windows([np.zeros(20_000)], 8000)]
    [0, 8000, 12000]
    """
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
