import shutil
from pathlib import Path

import numpy as np
import pytest

from assaybook.datasets.dissonance import pianos
from assaybook.datasets.dissonance.stimuli import PIANOS, RATE, play, playable_pianos


@pytest.mark.parametrize("piano", PIANOS)
def test_each_key_sounds_its_pitch_and_dies_away(piano):
    for key in pianos.KEYS:
        sound = play([key], piano)
        hertz = 440 * 2 ** ((key - 69) / 12)
        power = (abs(np.fft.rfft(sound[:, :RATE])) ** 2).sum(0)
        assert power[: int(1.5 * hertz)].argmax() == pytest.approx(hertz, abs=2)
        assert not sound[:, -RATE // 10 :].any()


def test_notes_start_a_second_apart():
    first, second = play(["C4"], "FluidR3"), play([["E4", "G4"]], "FluidR3")
    expected = np.pad(first, [(0, 0), (0, RATE)]) + np.pad(second, [(0, 0), (RATE, 0)])
    np.testing.assert_array_equal(play(["C4", ["E4", "G4"]], "FluidR3"), expected)


@pytest.mark.parametrize("piano", [pytest.param("MuseScore", marks=pytest.mark.slow), "TimGM", "FluidR3"])
def test_mixing_single_notes_equals_rendering_the_chord(piano):
    if not (shutil.which("fluidsynth") and Path(pianos.FONTS[piano][0]).exists()):
        pytest.skip("needs fluidsynth and its sound font")
    chord = [67, 71, 74, 77]
    rounding = len(chord) * 2**-15  # a step of 16-bit audio for each note
    np.testing.assert_allclose(play([chord], piano), pianos.rendered(chord, piano), atol=rounding)


@pytest.mark.parametrize(
    ("stimulus", "seconds", "cause"),
    [
        ([59], 1, "from C4 to F#5"),
        ([60.5], 1, "from C4 to F#5"),
        ([60], 2, "1 second"),
        ([], 1, "at least one"),
    ],
)
def test_what_a_piano_cannot_play_is_refused(stimulus, seconds, cause):
    with pytest.raises(ValueError, match=cause):
        play(stimulus, "TimGM", seconds)


def test_pianos_play_only_the_papers_tests():
    assert playable_pianos(60, 1.0) == PIANOS
    assert playable_pianos(61, 1.0) == playable_pianos(60, 2.0) == []
