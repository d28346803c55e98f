"""Pitches are MIDI note numbers, fractions allowed: 60 is C4 and 69 is A4, at 440 Hz."""

import re
from typing import Any

import numpy as np

from assaybook.base.checks import real_number
from assaybook.base.errors import InputError

NAMES = ("C", "C#", "D", "D#", "E", "F", "F#", "G", "G#", "A", "A#", "B")
INTERVALS = (
    *("unison", "minor second", "major second", "minor third", "major third", "fourth", "tritone"),
    *("fifth", "minor sixth", "major sixth", "minor seventh", "major seventh", "octave"),
)


def hertz(pitches: Any) -> np.ndarray:
    return 440 * 2 ** ((np.asarray(pitches) - 69) / 12)


def midi(frequencies: Any) -> np.ndarray:
    return 69 + 12 * np.log2(np.asarray(frequencies) / 440)


def pitch_of(note: str | float) -> float:
    """A note's number. A name without an octave is in the octave of middle C.

    >>> pitch_of("Bb3"), pitch_of("F#"), pitch_of(60.5), pitch_of("61")
    (58.0, 66.0, 60.5, 61.0)
    """
    if isinstance(note, str) and re.fullmatch(r"\d+\.?\d*", note.strip()):
        note = float(note)
    if not isinstance(note, str):
        return real_number(note, "a MIDI note number", low=0, high=127)
    if not (match := re.fullmatch(r"([A-Ga-g])([#♯b♭]?)(\d?)", note.strip())):
        raise InputError(f"{note!r} is not a note; write it like C, F#3 or Bb4, or as a MIDI number")
    letter, accidental, octave = match.groups()
    shift = {"": 0, "#": 1, "♯": 1, "b": -1, "♭": -1}[accidental]
    return float(12 * (int(octave or 4) + 1) + NAMES.index(letter.upper()) + shift)


def note_name(pitch: float) -> str:
    """The name of the nearest note, with the distance from it in cents.

    Taught in :doc:`/notebooks/dissonance/chords`.

    Parameters
    ----------
    pitch
        A MIDI number, which need not be whole: 60 is middle C, and 61 a semitone higher.

    Returns
    -------
    str
        A letter, a sharp if there is one, the octave, and any cents (hundredths of a semitone).

    Examples
    --------
    >>> note_name(61), note_name(68.83)
    ('C#4', 'A4-17c')
    """
    nearest = round(pitch)
    cents = round(100 * (pitch - nearest))
    return f"{NAMES[nearest % 12]}{nearest // 12 - 1}" + (f"{cents:+d}c" if cents else "")


def interval_name(semitones: float) -> str:
    """The name of the nearest interval, with whole octaves taken out as the paper's kernel takes them out.

    Taught in :doc:`/notebooks/dissonance/intervals`.

    Parameters
    ----------
    semitones
        The distance between two notes. Its sign is ignored.

    Returns
    -------
    str
        From "unison" to "octave".

    Examples
    --------
    >>> interval_name(7), interval_name(19), interval_name(24)
    ('fifth', 'fifth', 'octave')
    """
    steps = round(abs(semitones))
    return INTERVALS[steps % 12 or min(steps, 12)]
