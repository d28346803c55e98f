"""The sounds of the controlled tests, on the sampled pianos and synthetic timbres that stand in for the paper's."""

from collections.abc import Iterable

import numpy as np

from assaybook import dissonance
from assaybook.base.errors import InputError
from assaybook.datasets.dissonance import pianos
from assaybook.dissonance.synth import Note

__all__ = ["PANEL", "PIANOS", "RATE", "play", "playable_pianos"]

#: The sample rate of the paper's controlled tests, in Hz.
RATE = dissonance.CONTROLLED.rate
#: The names of the seven synthetic timbres on which every controlled test is run.
PANEL = list(dissonance.TIMBRES)
#: The names of the three sampled pianos on which the paper's orders are judged.
PIANOS = list(pianos.FONTS)


def playable_pianos(root: int, seconds: float) -> list[str]:
    """The sampled pianos that can play a controlled test. Only the notes of the paper's own tests are shipped.

    Taught in :doc:`/notebooks/dissonance/intervals`.

    Parameters
    ----------
    root
        The home note, as a MIDI number.
    seconds
        How long each note is held.

    Returns
    -------
    list of str
        `PIANOS` for notes of one second from middle C, and otherwise none.
    """
    return list(PIANOS) if (root, seconds) == (pianos.KEYS[0], 1) else []


def play(stimulus: Iterable[Note | Iterable[Note]], timbre: str, seconds: float = 1.0) -> np.ndarray:
    """One stimulus of a controlled test: notes or chords in turn, and then a second of silence.

    Taught in :doc:`/notebooks/dissonance/intervals`.

    Parameters
    ----------
    stimulus
        Each item is a note, as a name or a MIDI number, or a list of notes that sound together.
    timbre
        A name in `PANEL` or `PIANOS`. A piano has the keys from C4 to F#5, each held for one second.
    seconds
        How long each item is held.

    Returns
    -------
    numpy.ndarray
        Float32 samples at `RATE`: (samples,) for a synthetic timbre, and (2, samples) for a sampled piano.

    Examples
    --------
    >>> len(play(["C4", ["C4", "G4"]], "piano")) / RATE
    3.0
    >>> play(["C4"], "FluidR3").shape
    (2, 44100)
    """
    if timbre in PIANOS:
        if seconds != 1:
            raise InputError(f"the {timbre} piano's notes are held for 1 second, not {seconds}")
        return pianos.mixed(stimulus, timbre)
    return dissonance.synthesize(*stimulus, timbre=timbre, seconds=seconds, silence=1, sample_rate=RATE)
