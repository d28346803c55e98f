"""A classic model to compare with: the beating of partials within a critical band."""

from collections.abc import Iterable

import numpy as np

from assaybook.base.errors import InputError
from assaybook.dissonance.synth import Note, Timbre, timbre_of


def roughness(chord: Iterable[Note], *, timbre: str | Timbre = "sawtooth") -> float:
    r"""Hutchinson and Knopoff's roughness of a chord: how much its partials beat. It hears no audio.

    Two partials that are y critical bands apart, a band being :math:`1.72 f^{0.65}` Hz at their mean
    frequency f, add :math:`a_i a_j (4 y e^{1 - 4 y})^2` if y < 1.2. The sum over pairs is divided by
    :math:`\sum_i a_i^2`, where a are the amplitudes. Taught in :doc:`/notebooks/dissonance/listeners`.

    Parameters
    ----------
    chord
        Notes, as names such as "C#4" or as MIDI numbers.
    timbre
        The partials of each note: a name in `TIMBRES`, or a `Timbre`.

    Returns
    -------
    float
        At least 0, with no unit. Higher is rougher.

    Examples
    --------
    >>> roughness(["C4", "C#4"]) > 5 * roughness(["C4", "G4"])
    True
    """
    partials = [timbre_of(timbre).partials(note) for note in chord]
    if not partials:
        raise InputError("the chord has no notes")
    frequencies, amplitudes = np.concatenate(partials, axis=1)
    low, high = np.triu_indices(len(frequencies), 1)
    band = 1.72 * ((frequencies[low] + frequencies[high]) / 2) ** 0.65
    y = np.abs(frequencies[low] - frequencies[high]) / band
    beating = np.where(y < 1.2, (4 * y * np.exp(1 - 4 * y)) ** 2, 0)
    return float(amplitudes[low] * amplitudes[high] @ beating / (amplitudes @ amplitudes))
