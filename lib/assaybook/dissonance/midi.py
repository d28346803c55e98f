"""MIDI files as notes, and notes as sound on the additive synthesizer.

Notes are rows of (start in seconds, end in seconds, pitch, velocity from 0 to 127). Every instrument is played
with one timbre, and the drum channel is left out.
"""

from collections import Counter
from functools import lru_cache
from os import PathLike
from typing import Any

import numpy as np
lazy import mido

from assaybook.base.checks import as_array, real_number, whole_number
from assaybook.base.errors import InputError
from assaybook.dissonance.synth import LONGEST_SECONDS, Timbre, synthesize, timbre_of

DRUMS, SUSTAIN = 9, 64
RELEASE_SECONDS = 0.05
RING_SECONDS = 4.0  # no note sounds for longer


def read_midi(path: str | PathLike[str]) -> np.ndarray:
    """The notes of a MIDI file, following its tempo changes and its sustain pedal. Drums are left out.

    See :doc:`/book/manual/adapter`.

    Parameters
    ----------
    path
        A file of type 0 or 1.

    Returns
    -------
    numpy.ndarray
        Shape (notes, 4), in order of their starts: start and end in seconds, MIDI pitch, and velocity from 0
        to 127.
    """
    try:
        file = mido.MidiFile(path, clip=True)
    except (OSError, EOFError, ValueError, mido.KeySignatureError) as error:
        cause = getattr(error, "strerror", None) or str(error) or "it ends early"
        raise InputError(f"{path}: cannot be read as MIDI: {cause}") from None
    except LookupError, MemoryError:  # mido trusts a file's codes and lengths
        raise InputError(f"{path}: cannot be read as MIDI: it is damaged") from None
    if file.type == 2 or file.ticks_per_beat <= 0:
        raise InputError(f"{path}: only MIDI files of type 0 or 1 that count time in beats can be read")
    # mido's own merge copies every message twice, which takes longer than reading the file.
    events = [
        pair for t in file.tracks for pair in zip(np.cumsum([m.time for m in t]).tolist(), t, strict=True)
    ]
    notes: list[list[float]] = []
    sounding: dict[tuple[int, int], list[float]] = {}
    pedalled: dict[int, set[int]] = {}  # for each channel whose pedal is down, the keys that have been let go
    # Notes on one key may overlap, and it sounds until the last is released, unless the file leaves releases out.
    held: Counter[tuple[int, int]] = Counter()
    unreleased: Counter[tuple[int, int]] = Counter()
    for _, message in events:
        if message.type in ("note_on", "note_off"):
            struck = message.type == "note_on" and message.velocity
            unreleased[message.channel, message.note] += 1 if struck else -1
    now, last, tempo = 0.0, 0, 500_000

    def end(channel: int, key: int) -> None:
        if note := sounding.pop((channel, key), None):
            note[1] = now

    for tick, message in sorted(events, key=lambda event: event[0]):
        now, last = now + mido.tick2second(tick - last, file.ticks_per_beat, tempo), tick
        if message.type == "set_tempo":
            tempo = message.tempo
        elif message.type == "control_change" and message.control == SUSTAIN:
            if message.value >= 64:
                pedalled.setdefault(message.channel, set())
            else:
                for key in pedalled.pop(message.channel, ()):
                    end(message.channel, key)
        elif message.type in ("note_on", "note_off") and message.channel != DRUMS:
            place = message.channel, message.note
            if message.type == "note_on" and message.velocity:
                held[place] += 1
                end(message.channel, message.note)
                pedalled.get(message.channel, set()).discard(message.note)
                notes.append([now, np.inf, message.note, message.velocity])
                sounding[place] = notes[-1]
                continue
            held[place] = max(held[place] - 1, 0)
            if held[place] and (unreleased[place] <= 0 or (place in sounding and sounding[place][0] == now)):
                continue
            if message.channel in pedalled:
                pedalled[message.channel].add(message.note)
            else:
                end(message.channel, message.note)
    if not notes:
        raise InputError(f"{path}: holds no pitched notes")
    for note in sounding.values():
        note[1] = now
    return np.array(notes)


def render(
    notes: Any,
    *,
    start: float = 0.0,
    seconds: float | None = None,
    timbre: str | Timbre = "piano",
    sample_rate: int = 24_000,
) -> np.ndarray:
    """Play timed notes on the synthesizer. Amplitude goes as velocity², and no note rings for over 4 seconds.

    Taught in :doc:`/notebooks/dissonance/adapter`.

    Parameters
    ----------
    notes
        Rows of start, end, pitch and velocity, as `read_midi` gives them.
    start
        Where the sound begins, in seconds.
    seconds
        Its greatest length; by default it runs to the end of the notes.
    timbre
        A name in `TIMBRES`, or a `Timbre`.
    sample_rate
        In Hz.

    Returns
    -------
    numpy.ndarray
        Mono float32 samples.

    Examples
    --------
    >>> render([[0, 0.45, 60, 100], [0.5, 0.95, 64, 80]], sample_rate=8000).shape
    (8000,)
    """
    notes, rate = as_array(notes, "notes", ndim=2), whole_number(sample_rate, "sample_rate", at_least=1000)
    if notes.shape[1] != 4 or not len(notes) or (notes[:, 1] < notes[:, 0]).any():
        raise InputError("notes must be rows of start, end, pitch and velocity, with no end before its start")
    length = notes[:, 1].max() + RELEASE_SECONDS - real_number(start, "start", low=0)
    if seconds is not None:
        length = min(length, real_number(seconds, "seconds", low=0, inclusive=False))
    if not 0 < length <= LONGEST_SECONDS:
        raise InputError(
            f"{length:.1f} s of notes follow start; from 0 to {LONGEST_SECONDS} s can be rendered"
        )
    sound = np.zeros(round(length * rate), np.float32)
    release = round(RELEASE_SECONDS * rate)
    fade = np.linspace(1, 0, release, dtype=np.float32)
    heard = (notes[:, 0] < start + length) & (notes[:, 1] + RELEASE_SECONDS > start)
    for on, off, pitch, velocity in notes[heard].tolist():
        tone = _tone(pitch, timbre_of(timbre), rate)[: round((off - on) * rate) + release]
        tone = tone * (velocity / 127) ** 2
        tone[-release:] *= fade
        first = round(on * rate) - round(start * rate)
        tone = tone[max(0, -first) : max(0, len(sound) - first)]
        sound[max(0, first) :][: len(tone)] += tone
    return sound


@lru_cache(maxsize=128)
def _tone(pitch: float, timbre: Timbre, rate: int) -> np.ndarray:
    return synthesize(pitch, timbre=timbre, seconds=RING_SECONDS, sample_rate=rate)
