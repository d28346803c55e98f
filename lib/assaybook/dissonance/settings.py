"""Everything that decides a result, apart from the audio, and the paper's two choices of it."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import numpy as np

from assaybook.base.checks import real_number, whole_number
from assaybook.base.errors import InputError, unknown
from assaybook.dissonance.notes import hertz, note_name, pitch_of

LOWEST_NOTE = 24  # C1, as a MIDI number
NORMALISATIONS = ("excerpt", "context", "frame")
MAX_FRAMES = 1_000_000  # nearly 12 hours at the default rate


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The frequency grid, the frame rate and the preprocessing. Defaults are the paper's, plus a floor.

    Taught in :doc:`/notebooks/dissonance/timbre_and_loudness`.

    Attributes
    ----------
    rate
        The rate in Hz at which audio is analysed, whatever its own.
    hop
        Samples from one frame to the next.
    bins_per_octave
        Bins in an octave, from 12 to 192.
    octaves
        How many octaves the grid covers, from C1; at most 10.
    tuning
        Cents by which the music is sharp of A4 = 440 Hz. The grid moves by as much. It is never estimated.
    gate
        The share of each frame's largest magnitude that is subtracted from the frame.
    normalise
        Divide by the largest magnitude of the "excerpt", of the recent "context", or of the "frame".
    context
        How far back that context reaches, in seconds.
    prominence
        The smallest peak kept, after normalising.
    floor
        Sound is silence if no bin is as strong as a 440 Hz sine at this level, in dB relative to full scale.
        The default is one step of 16-bit audio. None, as in the paper, amplifies the faintest hiss.
    """

    rate: int = 24_000
    hop: int = 1024
    bins_per_octave: int = 72
    octaves: int = 8
    tuning: float = 0.0
    gate: float = 0.1
    normalise: Literal["excerpt", "context", "frame"] = "excerpt"
    context: float = 4.0
    prominence: float = 0.015
    floor: float | None = -90.0

    def __post_init__(self) -> None:
        rate = whole_number(self.rate, "the sample rate", at_least=1000)
        checked = {
            "rate": rate,
            "hop": whole_number(self.hop, "hop", at_least=16),
            "bins_per_octave": whole_number(self.bins_per_octave, "bins_per_octave", at_least=12),
            "octaves": whole_number(self.octaves, "octaves"),
            "tuning": real_number(self.tuning, "tuning (in cents)", low=-100, high=100),
            "gate": real_number(self.gate, "gate", low=0, high=0.99),
            "context": real_number(self.context, "context", low=0, inclusive=False),
            "prominence": real_number(self.prominence, "prominence", low=0, high=1),
            "floor": None if self.floor is None else real_number(self.floor, "floor (in dB)", high=0),
        }
        for name, most in [("rate", 768_000), ("hop", 10 * rate), ("bins_per_octave", 192), ("octaves", 10)]:
            if getattr(self, name) > most:
                raise InputError(f"{name} must be at most {most}, not {getattr(self, name)}")
        if self.normalise not in NORMALISATIONS:
            raise unknown("normalisation", self.normalise, NORMALISATIONS)
        vars(self).update(checked)  # plain numbers, so that equal settings have equal cache keys

    def changed(self, *, frames_per_second: float | None = None, **options: Any) -> Settings:
        """A copy with other values.

        Parameters
        ----------
        frames_per_second
            Sets `hop` to the nearest whole number of samples.
        **options
            New values of any attributes.

        Returns
        -------
        Settings
            The copy, checked like any other.

        Examples
        --------
        >>> Settings().changed(rate=22050, frames_per_second=4).hop
        5512
        """
        names = [field.name for field in fields(self)]
        for name in options.keys() - set(names):
            raise unknown("option", name, [*names, "frames_per_second"])
        if frames_per_second is None:
            return replace(self, **options)
        if "hop" in options:
            raise InputError("give hop or frames_per_second, not both")
        rate = whole_number(options.get("rate", self.rate), "the sample rate")
        wanted = real_number(frames_per_second, "frames_per_second", low=0.1, high=rate / 16)
        return replace(self, **options, hop=round(rate / wanted))

    @property
    def bins(self) -> int:
        """How many rows a map has."""
        return self.bins_per_octave * self.octaves

    @property
    def frames_per_second(self) -> float:
        """How many columns of a map make a second."""
        return self.rate / self.hop

    @property
    def pitches(self) -> np.ndarray:
        """Each bin as a MIDI note number, in the music's own tuning."""
        return LOWEST_NOTE + 12 * np.arange(self.bins) / self.bins_per_octave

    @property
    def frequencies(self) -> np.ndarray:
        """The centre of each bin, in Hz; shape (bins,)."""
        return hertz(self.pitches + self.tuning / 100)

    @property
    def cycles(self) -> float:
        """The quality factor Q: how many periods of its own frequency each filter lasts."""
        return 1 / math.tanh(math.log(2) / self.bins_per_octave)

    @property
    def floor_magnitude(self) -> float:
        """`floor` on the scale of `cqt`."""
        if self.floor is None:
            return 0.0
        return 10 ** (self.floor / 20) * math.sqrt(self.cycles * self.rate / 440) / 2

    def pitch_on_grid(self, note: str | float) -> float:
        """A note's MIDI number, if the grid has a bin for it. Any other note is an `InputError`.

        Parameters
        ----------
        note
            A name such as "F#3", or a MIDI number.

        Returns
        -------
        float
            The number; middle C is 60.
        """
        pitch, top = pitch_of(note), LOWEST_NOTE + 12 * self.octaves - 1
        if not LOWEST_NOTE <= pitch <= top:
            raise InputError(
                f"the note {note} is outside the map, which runs from {note_name(LOWEST_NOTE)} to "
                f"{note_name(top)} (MIDI numbers {LOWEST_NOTE} to {top}; middle C is 60)"
            )
        return pitch

    def frames_in(self, seconds: float) -> int:
        """How many whole frames fit in a stretch of time.

        Parameters
        ----------
        seconds
            Its length.

        Returns
        -------
        int
            At least 1.
        """
        return max(1, math.floor(seconds * self.rate / self.hop))


#: The paper's settings for a model's input, and the default here: 24 kHz, about 23 frames a second, and peaks
#: divided by the excerpt's largest.
DOWNSTREAM = Settings()
#: The paper's settings for its tests on intervals, chords and scales: 22,050 Hz, four frames a second, and peaks
#: divided by the largest of the last four seconds.
CONTROLLED = Settings(rate=22_050, hop=5512, normalise="context")
