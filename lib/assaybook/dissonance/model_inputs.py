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

from assaybook.base.audio import audio_seconds, read_audio
from assaybook.base.checks import as_array, real_number
from assaybook.base.errors import InputError
from assaybook.base.files import content_hash, replacing
from assaybook.dissonance.backend import Array, like, namespace
from assaybook.dissonance.constant_q import transform
from assaybook.dissonance.peaks import preprocess
from assaybook.dissonance.relations import checked_kernel, relate
from assaybook.dissonance.settings import DOWNSTREAM, Settings
from assaybook.dissonance.waveforms import clips, is_path, pieces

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
    centres = np.arange(0, count + 1, settings.hop)
    valid = like((centres <= real[..., None]) & (real[..., None] > 0), samples)
    peaks = preprocess(transform(samples, settings) * valid[..., None, :], settings=settings)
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
    """

    def __init__(
        self, folder: str | PathLike[str], *, seconds: float = 45.0, settings: Settings = DOWNSTREAM
    ) -> None:
        self.folder, self.settings = Path(folder), settings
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
            whole = np.concatenate(list(pieces(audio, sample_rate, self.settings.rate)))
            audio = whole[round(start * self.settings.rate) :]
            if not len(audio):
                raise InputError(f"audio ends at {len(whole) / self.settings.rate:.2f} s, before {start:g} s")
            content = hashlib.sha256(audio.data).hexdigest()
        key = json.dumps([FORMAT, _source_hash(), content, start, self.seconds, asdict(self.settings)])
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
            audio = read_audio(audio, rate, start=start, seconds=self.seconds)
        samples = audio[:count]
        padded = np.pad(samples, (0, count - len(samples)))
        return features(padded, rate, lengths=len(samples), settings=self.settings)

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
