"""The whole pipeline, from a file or samples to a Dissonance Spectrum."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal

import numpy as np

from assaybook.base.audio import audio_seconds
from assaybook.base.checks import as_array, real_number, whole_number
from assaybook.base.errors import InputError, unknown
from assaybook.dissonance.constant_q import check_length, stream
from assaybook.dissonance.peaks import frame_levels, gains, pick
from assaybook.dissonance.relations import Reference, checked_kernel, relate
from assaybook.dissonance.result import Analysis
from assaybook.dissonance.settings import DOWNSTREAM, MAX_FRAMES, Settings
from assaybook.dissonance.synth import Note, synthesize
from assaybook.dissonance.waveforms import Channels, channel_pieces, is_path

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
    kernel: Any = None,
    channels: Channels = "power",
    settings: Settings = DOWNSTREAM,
    **options: Any,
) -> Analysis:
    """The Dissonance Spectrum of one recording, from its samples to its summaries.

    With no reference of any kind, each frame is related to itself. References that are given together are
    added. Taught in :doc:`/notebooks/dissonance/analyze`.

    Parameters
    ----------
    audio
        An audio or video file, which is streamed, or samples: (samples,), or with channels on either axis.
    sample_rate
        The rate in Hz of `audio` and `reference`, where they are samples.
    reference
        Other sound to relate it to: a file, samples, or an earlier `Analysis` with the same settings.
    reference_frame
        Which of the reference's frames: their "mean", scaled to a largest value of 1; one by its index; or
        "aligned", each with the recording's frame at the same time.
    tonic
        A note to relate it to, such as "C", "F#3" or a MIDI number. It is played with eight harmonics.
    past
        Relate each frame to the mean of the last `past` seconds, itself included.
    intrinsic
        Relate each frame to itself as well as to the other references.
    kernel
        Your own, in place of the paper's: a function of the interval in semitones, or its values, as
        `spectrum` takes them. None of them may be negative.
    channels
        What is averaged over the channels of `audio` and `reference`: the "power" in each bin, or the
        "waveform", in which partials that are out of phase cancel. :doc:`/notebooks/dissonance/pianos`
        compares them. Mono sound is the same either way.
    settings
        The frequency grid, the frame rate and the preprocessing.
    **options
        Changes to `settings`, such as `tuning=-30` or `frames_per_second=100`.

    Returns
    -------
    Analysis
        The map, with its totals and its most dissonant moments.

    Examples
    --------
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
    values = as_array(checked_kernel(kernel, settings.bins, settings.bins_per_octave), "kernel").copy()
    if values.min() < 0:
        raise InputError("kernel has negative values, so a frame's total could not be shared among its pairs")
    memory = 0 if past is None else settings.frames_in(real_number(past, "past", low=0, inclusive=False))
    memory = min(memory, MAX_FRAMES)  # no recording is longer
    key = None if tonic is None else _tonic_frame(tonic, settings)
    given = None
    if reference is not None:
        given = _reference_frames(reference, sample_rate, reference_frame, settings, channels)
    peaks = peak_map(audio, sample_rate, settings, channels)
    if given is not None and reference_frame == "aligned":
        given = np.pad(given[:, : peaks.shape[1]], [(0, 0), (0, max(0, peaks.shape[1] - given.shape[1]))])

    others = [frames for frames in (given, key) if frames is not None]
    own = intrinsic or not (others or memory)
    parts = {
        "itself": own,
        "a reference": given is not None,
        f"the tonic {tonic}": key is not None,
        f"its last {past} s": memory > 0,
    }
    name = " + ".join(part for part, is_used in parts.items() if is_used)
    other_sound = np.asarray(sum(others)) if others else None
    return _related(peaks, Reference(name, own, memory, other_sound), values, settings)


def peak_map(
    audio: Any, sample_rate: int | None, settings: Settings, channels: Channels = "power", name: str = "audio"
) -> np.ndarray:
    """A recording's preprocessed magnitudes. Only they, and never its samples, are held whole."""
    if is_path(audio):
        check_length(audio_seconds(audio) * settings.frames_per_second, str(audio))
    elif sample_rate is not None and hasattr(audio, "shape"):
        seconds = max(audio.shape, default=0) / whole_number(sample_rate, "sample_rate")
        check_length(seconds * settings.frames_per_second, name)
    pieces = channel_pieces(audio, sample_rate, settings.rate, channels, name)
    peaks = np.concatenate(list(stream(pieces, settings)), axis=1)
    levels = frame_levels(peaks)
    gain = gains(levels, settings)
    for run in _runs(peaks.shape[1]):
        peaks[:, run] = pick(peaks[:, run], levels[:, run], gain[:, run], settings)
    return peaks


def _related(peaks: np.ndarray, reference: Reference, kernel: np.ndarray, settings: Settings) -> Analysis:
    spectrum, weight = np.empty_like(peaks), np.empty(peaks.shape[1])
    for run in _runs(peaks.shape[1], max(RUN, reference.past)):
        other = reference.frames(peaks, run.start, run.stop)
        spectrum[:, run] = relate(peaks[:, run], other, kernel)
        weight[run] = peaks[:, run].sum(0) * other.sum(0) / settings.bins
    for array in (spectrum, peaks, weight, kernel):
        array.flags.writeable = False
    return Analysis(spectrum, peaks, weight, reference, settings, kernel)


def _runs(frames: int, length: int = RUN) -> Iterator[slice]:
    return (slice(first, first + length) for first in range(0, frames, length))


def _reference_frames(
    reference: Any, sample_rate: int | None, frame: Frame, settings: Settings, channels: Channels
) -> np.ndarray:
    if isinstance(frame, str) and frame not in ("mean", "aligned"):
        raise unknown("reference_frame", frame, ["mean", "aligned"])
    if not isinstance(reference, Analysis):
        peaks = peak_map(reference, sample_rate, settings, channels, "reference")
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
    """Analyse many files in turn, going on past those that cannot be read.

    A mistake in the reference or the options is raised before the first file. Taught in
    :doc:`/notebooks/dissonance/analyze`.

    Parameters
    ----------
    paths
        Audio or video files.
    reference
        A file, which is analysed only once, or an `Analysis`, to relate each of them to.
    **options
        Other options of `analyze`.

    Yields
    ------
    tuple
        A path, and its `Analysis` or the `InputError` that says why it cannot be read.
    """
    one_sample = np.zeros(1), DOWNSTREAM.rate
    if is_path(reference):
        settings, channels = analyze(*one_sample, **options).settings, options.get("channels", "power")
        file, reference = reference, analyze(reference, settings=settings, channels=channels)
        _check_audible(reference.peaks, file)
    analyze(*one_sample, reference=reference, **options)
    for path in paths:
        try:
            yield path, analyze(path, reference=reference, **options)
        except InputError as error:
            yield path, error
