"""The Dissonance Spectrum as a model's input: batches with masks, and a cache on disk."""

import hashlib
import json
import zipfile
import zlib
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from assaybook.base.audio import audio_seconds, joined, read_audio, read_channels
from assaybook.base.checks import as_array, real_number
from assaybook.base.errors import InputError
from assaybook.base.files import content_hash, replacing
from assaybook.dissonance.backend import Array, like, namespace
from assaybook.dissonance.constant_q import root_mean_square, transform
from assaybook.dissonance.peaks import preprocess
from assaybook.dissonance.relations import checked_kernel, relate
from assaybook.dissonance.settings import DOWNSTREAM, Settings
from assaybook.dissonance.waveforms import Channels, channel_pieces, checked_channels, clips, is_path

FORMAT = 1


@dataclass(frozen=True, eq=False)
class Features:
    """Two inputs for a model from the same audio, and their shared mask.

    See :doc:`/book/manual/dissonance`.

    Attributes
    ----------
    spectrum
        log(1 + the intrinsic Dissonance Spectrum), as (..., bins, frames).
    peaks
        The preprocessed constant-Q magnitudes that it was made from, in the same shape: the paper's control
        input.
    mask
        Shape (..., frames), True where a frame lies within the audio. Both inputs are zero elsewhere.
    """

    spectrum: Array
    peaks: Array
    mask: Array


def features(
    audio: Any, sample_rate: int, *, lengths: Any = None, settings: Settings = DOWNSTREAM, kernel: Any = None
) -> Features:
    """The Dissonance Spectrum of a padded batch of clips, as a model's input.

    Whatever the padding holds, each clip's real frames are those that it would have alone. See
    :doc:`/book/manual/dissonance`.

    Parameters
    ----------
    audio
        Samples, as (..., samples).
    sample_rate
        Their rate in Hz, which must be that of `settings`.
    lengths
        How many of each clip's samples are real, in the shape of the batch; by default all.
    settings
        The frequency grid, the frame rate and the preprocessing.
    kernel
        In place of the paper's, as for `spectrum`. A tensor gets a gradient.

    Returns
    -------
    Features
        Arrays, or for a tensor, tensors on its device that are differentiable except in the choice of peaks.

    Examples
    --------
    >>> features(np.ones((2, 4096)), 24000, lengths=[4096, 1500]).mask.sum(-1).tolist()
    [5, 2]
    """
    if sample_rate != settings.rate:
        raise InputError(
            f"the audio is at {sample_rate} Hz and the settings at {settings.rate}; "
            f"read it with read_audio(path, {settings.rate}), or change the settings' rate"
        )
    samples = clips(audio)
    batch, count = tuple(samples.shape[:-1]), samples.shape[-1]
    real = np.full(batch, count) if lengths is None else as_array(lengths, "lengths")
    if real.shape != batch or (real % 1).any() or real.min() < 0 or real.max() > count:
        raise InputError(f"lengths must have shape {batch} and hold whole numbers from 0 to {count}")
    if lengths is not None:
        samples = samples * like(np.arange(count) < real[..., None], samples)
    return _masked(transform(samples, settings), real, settings, kernel)


def _masked(magnitudes: Array, lengths: np.ndarray, settings: Settings, kernel: Any = None) -> Features:
    """The features of constant-Q magnitudes, of which only the frames within `lengths` samples are real."""
    centres = settings.hop * np.arange(magnitudes.shape[-1])
    valid = like((centres <= lengths[..., None]) & (lengths[..., None] > 0), magnitudes)
    peaks = preprocess(magnitudes * valid[..., None, :], settings=settings)
    related = relate(peaks, peaks, checked_kernel(kernel, settings.bins, settings.bins_per_octave))
    return Features(namespace(peaks).log1p(related), peaks, valid > 0)


class FeatureCache:
    """The `features` of excerpts of one length, computed once and kept on disk.

    An entry is keyed by the audio's content, the excerpt, the settings and this package's source, so it
    survives a renamed file and is never stale. A damaged entry is made again. See
    :doc:`/book/manual/dissonance`.

    Parameters
    ----------
    folder
        Where the entries are kept. Processes may share it.
    seconds
        The length of every excerpt.
    settings
        The frequency grid, the frame rate and the preprocessing.
    channels
        What is averaged over a recording's channels, as for `analyze`.
    """

    def __init__(
        self,
        folder: str | PathLike[str],
        *,
        seconds: float = 45.0,
        settings: Settings = DOWNSTREAM,
        channels: Channels = "power",
    ) -> None:
        self.folder, self.settings, self.channels = Path(folder), settings, checked_channels(channels)
        self.seconds = real_number(seconds, "seconds", low=0.01, high=3600)

    def get(self, audio: Any, sample_rate: int | None = None, *, start: float = 0.0) -> Features:
        """The features of one excerpt, padded if the audio ends early.

        Parameters
        ----------
        audio
            A file, or samples.
        sample_rate
            The rate of the samples, in Hz.
        start
            Where the excerpt begins, in seconds.

        Returns
        -------
        Features
            Maps of shape (bins, frames), and their mask.
        """
        start = real_number(start, "start", low=0)
        if is_path(audio):
            audio_seconds(audio)  # names a missing or broken file
            content = content_hash(Path(audio))
        else:
            rate = self.settings.rate
            whole = joined(list(channel_pieces(audio, sample_rate, rate, self.channels)))
            audio = np.ascontiguousarray(whole[:, round(start * rate) :])
            if not audio.size:
                raise InputError(f"audio ends at {whole.shape[1] / rate:.2f} s, before {start:g} s")
            content = f"{audio.shape} {hashlib.sha256(audio.data).hexdigest()}"
        excerpt = [content, start, self.seconds, self.channels]
        key = json.dumps([FORMAT, _source_hash(), *excerpt, asdict(self.settings)])
        entry = self.folder / f"{hashlib.sha256(key.encode()).hexdigest()}.npz"
        with suppress(OSError, EOFError, KeyError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error):
            return self._load(entry)
        made = self._compute(audio, start)
        where = np.flatnonzero(made.peaks).astype(np.uint32)
        with replacing(entry) as scratch:
            maps = np.stack([made.spectrum.flat[where], made.peaks.flat[where]])
            np.savez(scratch, format=FORMAT, where=where, maps=maps, mask=made.mask)
        return made

    def _compute(self, audio: Any, start: float) -> Features:
        rate = self.settings.rate
        count = round(self.seconds * rate)
        if is_path(audio):
            read = read_channels if self.channels == "power" else read_audio
            audio = np.atleast_2d(read(audio, rate, start=start, seconds=self.seconds))
        length = min(audio.shape[1], count)
        padded = np.pad(audio[:, :length], [(0, 0), (0, count - length)])
        return _masked(root_mean_square(transform(padded, self.settings)), np.array(length), self.settings)

    def _load(self, entry: Path) -> Features:
        with entry.open("rb") as file, np.load(file) as stored:
            mask = stored["mask"]
            maps = np.zeros((2, self.settings.bins * len(mask)), np.float32)
            maps[:, stored["where"]] = stored["maps"]
        spectrum, peaks = maps.reshape(2, self.settings.bins, len(mask))
        return Features(spectrum, peaks, mask)


@cache
def _source_hash() -> str:
    return content_hash(Path(__file__).parent, "*.py")
