"""Three sampled pianos: their shipped notes, how those are mixed, and the recipes that render them.

A piano's file holds each of `KEYS` in turn, in stereo: held for a second, and then let go for another.
"""

import shutil
import subprocess
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import soundfile
lazy import mido

from assaybook import dissonance
from assaybook.base.errors import InputError
from assaybook.dissonance.notes import pitch_of
from assaybook.dissonance.synth import Note
from assaybook.lab.inputs import Input

RATE = dissonance.CONTROLLED.rate
KEYS = range(60, 79)  # C4 to F#5: every note of the paper's controlled tests
NOTE_SAMPLES = 2 * RATE
# Each piano's sound font, and the Debian package that has it.
FONTS = {
    "MuseScore": ("/usr/share/sounds/sf3/MuseScore_General_Lite.sf3", "musescore-general-soundfont-small"),
    "TimGM": ("/usr/share/sounds/sf2/TimGM6mb.sf2", "timgm6mb-soundfont"),
    "FluidR3": ("/usr/share/sounds/sf2/FluidR3_GM.sf2", "fluid-soundfont-gm"),
}


def mixed(stimulus: Iterable[Note | Iterable[Note]], piano: str) -> np.ndarray:
    """Notes or chords a second apart, and a second for the last to die away, as (2, samples)."""
    chords = list(stimulus)
    if not chords:
        raise InputError("give at least one note or chord")
    sound = np.zeros((2, (len(chords) + 1) * RATE), np.float32)
    for step, chord in enumerate(chords):
        for note in chord if isinstance(chord, Iterable) and not isinstance(chord, str) else [chord]:
            if (pitch := pitch_of(note)) not in KEYS:
                raise InputError(f"the {piano} piano has only the keys from C4 to F#5, and not {note}")
            sound[:, step * RATE : step * RATE + NOTE_SAMPLES] += _notes(piano)[int(pitch) - KEYS[0]]
    return sound


@cache
def _notes(piano: str) -> np.ndarray:
    samples, _ = soundfile.read(Input(f"piano-{piano.lower()}").path(), dtype="float32")
    return samples.reshape(len(KEYS), NOTE_SAMPLES, 2).transpose(0, 2, 1).copy()


def rendered(chord: Sequence[int], piano: str) -> np.ndarray:
    """One chord from FluidSynth, at velocity 100 with no reverb or chorus, as (2, samples).

    Each gets a run of its own, since FluidSynth starts a note a little differently once it has played another.
    """
    font, package = FONTS[piano]
    if not (shutil.which("fluidsynth") and Path(font).exists()):
        raise InputError(f"this needs fluidsynth and {font}, from Debian's packages fluidsynth and {package}")
    with TemporaryDirectory() as folder:
        score, sound = Path(folder, "score.mid"), Path(folder, "sound.wav")
        _score(chord).save(score)
        options = f"-ni -q -R 0 -C 0 -g 0.5 -r {RATE} -O float -o synth.dynamic-sample-loading=1".split()
        subprocess.run(["fluidsynth", *options, "-F", sound, font, score], check=True, capture_output=True)
        samples, _ = soundfile.read(sound, frames=NOTE_SAMPLES, dtype="float32")
    return samples.T


def _score(chord: Sequence[int]) -> mido.MidiFile:
    """The chord, on General MIDI's first instrument, the grand piano. A tick is a millisecond."""
    track = mido.MidiTrack(mido.Message("note_on", note=key, velocity=100) for key in chord)
    for place, key in enumerate(chord):
        track.append(mido.Message("note_off", note=key, time=0 if place else 1000))
    track.append(mido.MetaMessage("end_of_track", time=1100))
    return mido.MidiFile(ticks_per_beat=500, tracks=[track])


def _write(piano: str, target: Path) -> None:
    notes = np.concatenate([rendered([key], piano) for key in KEYS], axis=1)
    soundfile.write(target, notes.T, RATE, "PCM_16", format="FLAC", compression_level=1)


def musescore(target: Path) -> None:
    """Recipe: the grand piano of MuseScore General Lite."""
    _write("MuseScore", target)


def timgm(target: Path) -> None:
    """Recipe: the grand piano of TimGM6mb."""
    _write("TimGM", target)


def fluidr3(target: Path) -> None:
    """Recipe: the grand piano of FluidR3 GM."""
    _write("FluidR3", target)
