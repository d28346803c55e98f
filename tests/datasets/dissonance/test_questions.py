"""The synthetic chords and the questions about them."""

import numpy as np
import pytest

from assaybook.base.errors import InputError
from assaybook.datasets.dissonance import chord_answers, chord_clip, chord_questions, closed_answers


def test_no_answer_about_the_chords_can_be_guessed_from_the_others():
    answers = chord_questions().pivot(index=["split", "audio"], columns="kind", values="answer")
    for _, split in answers.groupby("split"):
        assert split.value_counts().tolist() == [len(split) // 16] * 16


def test_an_answer_that_training_lacks_cannot_be_rehearsed():
    pairs = chord_questions()
    assert len(closed_answers(pairs)) == 8
    pairs.loc[len(pairs) - 1, "answer"] = "rough"
    with pytest.raises(InputError, match="set rehearsal_epochs=0"):
        closed_answers(pairs)


def test_the_bass_of_each_clip_moves_as_its_answer_says():
    for clip in range(32):
        spectra = np.abs(np.fft.rfft(chord_clip(clip).reshape(2, -1) * np.hanning(12_000)))
        first, second = (spectra > 0.3 * spectra.max(1, keepdims=True)).argmax(1)
        assert ("up" if second > first else "down") == chord_answers(clip)["motion"]
