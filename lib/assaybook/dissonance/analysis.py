"""The whole pipeline, from a file or samples to a Dissonance Spectrum.

Taught in notebooks/dissonance/analyze.ipynb.
"""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

import numpy as np

from assaybook.base.audio import audio_seconds
from assaybook.base.checks import real_number, whole_number
from assaybook.base.errors import InputError, unknown
from assaybook.dissonance.constant_q import check_length, stream
from assaybook.dissonance.kernel import relation_kernel
from assaybook.dissonance.peaks import frame_levels, gains, pick
from assaybook.dissonance.relations import Reference, relate
from assaybook.dissonance.result import Analysis
from assaybook.dissonance.settings import DOWNSTREAM, MAX_FRAMES, Settings
from assaybook.dissonance.synth import Note, synthesize
from assaybook.dissonance.waveforms import is_path, pieces

RUN = 256  # frames handled at a time, so that temporaries stay in cache
Frame = int | Literal["mean", "aligned"]


def analyze(
    audio: Any,
    sample_rate: int | None = None,
    *,
    reference: Any = None,
    reference_frame: Frame = "mean",
    tonic: Note | None = None,
    past: float | None = None,
    intrinsic: bool = False,
    settings: Settings = DOWNSTREAM,
    **options: Any,
) -> Analysis:
    """The Dissonance Spectrum of one recording. With no reference of any kind, each frame is its own.

    Parameters
    ----------
    audio, sample_rate
        A file, which is streamed, or samples with their rate.
    reference
        Other sound to relate it to: a file, samples at `sample_rate`, or an earlier `Analysis`.
    reference_frame
        Which of the reference's frames: their "mean", scaled to a largest value of 1; one by its index; or
        "aligned", each with the recording's frame at the same time.
    tonic
        A note to relate it to, such as "C" or "F#3", with eight harmonics.
    past
        Relate each frame to the mean of the last `past` seconds, itself included.
    intrinsic
        Add each frame's relations to itself. References that are given together are added.
    settings, options
        See `Settings`; an option such as `tuning=-30` or `frames_per_second=100` changes one of them.

    >>> second, fifth = (analyze(synthesize(["C4", note]), 22050) for note in ("C#4", "G4"))
    >>> second.dmax > fifth.dmax
    True
    """
    settings = settings.changed(**options)
    if settings.frequencies[-1] >= settings.rate / 2:
        raise InputError(
            f"the top bin is at {settings.frequencies[-1]:,.0f} Hz, over half of rate={settings.rate}; "
            "raise rate, which need not be the audio's own, or lower octaves"
        )
    memory = 0 if past is None else settings.frames_in(real_number(past, "past", low=0, inclusive=False))
    memory = min(memory, MAX_FRAMES)  # no recording is longer
    key = None if tonic is None else _tonic_frame(tonic, settings)
    given = (
        None if reference is None else _reference_frames(reference, sample_rate, reference_frame, settings)
    )
    peaks = peak_map(audio, sample_rate, settings)
    if given is not None and reference_frame == "aligned":
        given = np.pad(given[:, : peaks.shape[1]], [(0, 0), (0, max(0, peaks.shape[1] - given.shape[1]))])

    others = [frames for frames in (given, key) if frames is not None]
    own = intrinsic or not (others or memory)
    names = {"itself": own, "a reference": given is not None, f"the tonic {tonic}": key is not None}
    name = " + ".join(name for name, used in (names | {f"its last {past} s": memory}).items() if used)
    return _related(
        peaks, Reference(name, own, memory, np.asarray(sum(others)) if others else None), settings
    )


def peak_map(audio: Any, sample_rate: int | None, settings: Settings, name: str = "audio") -> np.ndarray:
    """A recording's preprocessed magnitudes. Only they, and never its samples, are held whole."""
    if is_path(audio):
        check_length(audio_seconds(audio) * settings.frames_per_second, str(audio))
    elif sample_rate is not None and hasattr(audio, "shape"):
        seconds = max(audio.shape, default=0) / whole_number(sample_rate, "sample_rate")
        check_length(seconds * settings.frames_per_second, name)
    peaks = np.concatenate(list(stream(pieces(audio, sample_rate, settings.rate, name), settings)), axis=1)
    levels = frame_levels(peaks)
    gain = gains(levels, settings)
    for run in _runs(peaks.shape[1]):
        peaks[:, run] = pick(peaks[:, run], levels[:, run], gain[:, run], settings)
    return peaks


def _related(peaks: np.ndarray, reference: Reference, settings: Settings) -> Analysis:
    kernel = relation_kernel(settings.bins_per_octave)
    spectrum, weight = np.empty_like(peaks), np.empty(peaks.shape[1])
    for run in _runs(peaks.shape[1], max(RUN, reference.past)):
        other = reference.frames(peaks, run.start, run.stop)
        spectrum[:, run] = relate(peaks[:, run], other, kernel)
        weight[run] = peaks[:, run].sum(0) * other.sum(0) / settings.bins
    for array in (spectrum, peaks, weight):
        array.flags.writeable = False
    return Analysis(spectrum, peaks, weight, reference, settings)


def _runs(frames: int, length: int = RUN) -> Iterator[slice]:
    return (slice(first, first + length) for first in range(0, frames, length))


def _reference_frames(
    reference: Any, sample_rate: int | None, frame: Frame, settings: Settings
) -> np.ndarray:
    if isinstance(frame, str) and frame not in ("mean", "aligned"):
        raise unknown("reference_frame", frame, ["mean", "aligned"])
    if not isinstance(reference, Analysis):
        peaks = peak_map(reference, sample_rate, settings, "reference")
    elif reference.settings == settings:
        peaks = reference.peaks
    else:
        raise InputError("the reference was analysed with other settings")
    if not isinstance(frame, str):
        if whole_number(frame, "reference_frame", at_least=0) >= peaks.shape[1]:
            raise InputError(f"reference_frame is {frame}, but the reference has {peaks.shape[1]} frames")
        peaks = peaks[:, frame : frame + 1]
    _check_audible(peaks, reference if is_path(reference) else "reference")
    if frame == "mean":
        mean = peaks.mean(1, keepdims=True)
        return mean / mean.max()
    return peaks


def _check_audible(peaks: np.ndarray, name: object) -> None:
    if not peaks.any():
        raise InputError(f"{name}: is silent, so nothing can be related to it")


def _tonic_frame(tonic: Note, settings: Settings) -> np.ndarray:
    """The middle of a held note. Notes are in the music's own tuning, so the untuned grid serves."""
    grid = settings.changed(hop=settings.rate // 4, tuning=0, normalise="frame", floor=None)
    held = synthesize(grid.pitch_on_grid(tonic), seconds=4, sample_rate=grid.rate)
    return peak_map(held, grid.rate, grid)[:, 8:9]


def analyze_each(
    paths: Iterable[Any], *, reference: Any = None, **options: Any
) -> Iterator[tuple[Any, Analysis | InputError]]:
    """Each file with its `analyze(path, **options)`, or with the error that says why it cannot be read.

    A `reference` file is analysed once. A mistake in it or in the options is raised before the first file.
    """
    one_sample = np.zeros(1), DOWNSTREAM.rate
    if is_path(reference):
        file, reference = reference, analyze(reference, settings=analyze(*one_sample, **options).settings)
        _check_audible(reference.peaks, file)
    analyze(*one_sample, reference=reference, **options)
    for path in paths:
        try:
            yield path, analyze(path, reference=reference, **options)
        except InputError as error:
            yield path, error
