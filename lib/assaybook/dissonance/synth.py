"""A deterministic additive synthesizer for stimuli: zero-phase sines under 10 ms ramps."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from assaybook.base.checks import real_number, whole_number
from assaybook.base.errors import InputError, unknown
from assaybook.dissonance.notes import hertz, pitch_of

Note = str | float
RAMP_SECONDS = 0.01
LEVEL = 0.15  # the sum of a note's amplitudes, so that six notes cannot clip
LONGEST_SECONDS = 600


@dataclass(frozen=True)
class Timbre:
    r"""A synthetic instrument: the strengths of a note's partials, and how they fade.

    Taught in :doc:`/notebooks/dissonance/timbre_and_loudness`.

    Attributes
    ----------
    amplitudes
        The relative amplitude of each partial h = 1, 2, and so on.
    decay
        How fast the first partial dies away, per second: as :math:`e^{-\text{decay} \cdot t}`.
    damping
        What each higher partial adds to that rate.
    stiffness
        How far the partials are stretched sharp. Partial h of a note at f Hz is at
        :math:`h f \sqrt{1 + \text{stiffness} \cdot (h^2 - 1)}`.

    Examples
    --------
    >>> Timbre((1.0, 0.5)).partials("A4")[0].tolist()
    [440.0, 880.0]
    """

    amplitudes: tuple[float, ...]
    decay: float = 0.0
    damping: float = 0.0
    stiffness: float = 0.0

    def partials(self, note: Note) -> tuple[np.ndarray, np.ndarray]:
        """The pure tones that make up one note.

        Parameters
        ----------
        note
            A name such as "F#3", or a MIDI number.

        Returns
        -------
        tuple of numpy.ndarray
            Their frequencies in Hz, and their amplitudes at the note's start.
        """
        h = np.arange(1, len(self.amplitudes) + 1)
        return hertz(pitch_of(note)) * h * np.sqrt(1 + self.stiffness * (h**2 - 1)), np.array(self.amplitudes)


#: The book's seven instruments by name: "sine", "mellow", "hollow", "sawtooth", "plucked", "piano" and "bright".
TIMBRES = {
    "sine": Timbre((1.0,)),
    "mellow": Timbre(tuple(1 / h**2 for h in range(1, 9))),
    "hollow": Timbre(tuple(h % 2 / h for h in range(1, 10))),
    "sawtooth": Timbre(tuple(1 / h for h in range(1, 9))),
    "plucked": Timbre(tuple(1 / h for h in range(1, 9)), decay=3),
    "piano": Timbre(tuple(h**-1.5 for h in range(1, 13)), decay=1.5, damping=0.5, stiffness=3e-4),
    "bright": Timbre(tuple(0.88**h for h in range(10))),
}


def timbre_of(timbre: str | Timbre) -> Timbre:
    if isinstance(timbre, Timbre):
        return timbre
    if timbre not in TIMBRES:
        raise unknown("timbre", timbre, TIMBRES)
    return TIMBRES[timbre]


def synthesize(
    *chords: Note | Iterable[Note],
    timbre: str | Timbre = "sawtooth",
    seconds: float = 1.0,
    silence: float = 0.0,
    sample_rate: int = 22_050,
) -> np.ndarray:
    """Play notes or chords one after another. The sound is the same each time, and partials never alias.

    Taught in :doc:`/notebooks/dissonance/intervals`.

    Parameters
    ----------
    *chords
        Each a note, or several that sound together. A note is a name such as "C#4", or a MIDI number.
    timbre
        A name in `TIMBRES`, or a `Timbre`.
    seconds
        How long each is held.
    silence
        Seconds of silence after the last.
    sample_rate
        In Hz.

    Returns
    -------
    numpy.ndarray
        Mono float32 samples. Six notes together stay within full scale, which is 1.

    Examples
    --------
    >>> synthesize("C4", ["C4", "E4", 67], seconds=0.5, silence=1, sample_rate=8000).shape
    (16000,)
    """
    rate = whole_number(sample_rate, "sample_rate", at_least=1000)
    length = round(rate * real_number(seconds, "seconds", low=2 * RAMP_SECONDS, high=LONGEST_SECONDS))
    rest = round(rate * real_number(silence, "silence", low=0, high=LONGEST_SECONDS))
    if not chords:
        raise InputError("give at least one note or chord")
    sound = np.zeros(len(chords) * length + rest, np.float32)
    for step, chord in enumerate(chords):
        for note in chord if isinstance(chord, Iterable) and not isinstance(chord, str) else [chord]:
            sound[step * length : (step + 1) * length] += _tone(
                pitch_of(note), timbre_of(timbre), length, rate
            )
    return sound


@lru_cache(maxsize=64)
def _tone(pitch: float, timbre: Timbre, length: int, rate: int) -> np.ndarray:
    frequencies, amplitudes = timbre.partials(pitch)
    rates = 2j * np.pi * frequencies - timbre.decay - timbre.damping * np.arange(len(frequencies))
    weights = LEVEL * amplitudes * (frequencies < rate / 2) / amplitudes.sum()
    # exp(r (a + b)) = exp(r a) exp(r b), so two short tables and a matrix product give every sample.
    fine, coarse = np.arange(256) / rate, np.arange(0, length, 256) / rate
    wave = ((weights * np.exp(np.outer(coarse, rates))) @ np.exp(np.outer(rates, fine))).imag.ravel()
    from_edge = np.minimum(np.arange(length), np.arange(length)[::-1]) / rate
    return (wave[:length] * np.minimum(from_edge / RAMP_SECONDS, 1)).astype(np.float32)
