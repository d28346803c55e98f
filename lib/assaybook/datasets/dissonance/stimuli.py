"""The sounds of the controlled tests, on the synthetic instruments that stand in for the paper's piano."""

from collections.abc import Iterable

import numpy as np

from assaybook import dissonance
from assaybook.dissonance.synth import Note

__all__ = ["PANEL", "RATE", "play"]

#: The sample rate of the paper's controlled tests, in Hz.
RATE = dissonance.CONTROLLED.rate
#: The names of the seven timbres on which every controlled test is run.
PANEL = list(dissonance.TIMBRES)


def play(stimulus: Iterable[Note | Iterable[Note]], timbre: str, seconds: float = 1.0) -> np.ndarray:
    """One stimulus of a controlled test: notes or chords in turn, and then a second of silence.

    Taught in :doc:`/notebooks/dissonance/intervals`.

    Parameters
    ----------
    stimulus
        Each item is a note, as a name or a MIDI number, or a list of notes that sound together.
    timbre
        A name in `PANEL`.
    seconds
        How long each item is held.

    Returns
    -------
    numpy.ndarray
        Mono float32 samples at `RATE`.

    Examples
    --------
    >>> len(play(["C4", ["C4", "G4"]], "piano")) / RATE
    3.0
    """
    return dissonance.synthesize(*stimulus, timbre=timbre, seconds=seconds, silence=1, sample_rate=RATE)
