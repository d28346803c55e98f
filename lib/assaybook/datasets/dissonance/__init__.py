"""The data of the Dissonance Spectrum chapter: music with labels or questions, and its features.

A `Corpus` lists labelled clips, and `prepare` turns it into a file of `Excerpts`, on which the studies train.
`splits` deals those clips into folds, and `scores` marks the predictions for them. Sound is mono, at `RATE`.
"""

lazy from assaybook.datasets.dissonance.corpus import Corpus, prepare
lazy from assaybook.datasets.dissonance.encoders import RATE
lazy from assaybook.datasets.dissonance.excerpts import WHISPER, Excerpts
lazy from assaybook.datasets.dissonance.questions import (
    chord_answers,
    chord_clip,
    chord_questions,
    closed_answers,
    prepare_questions,
    with_audio,
)
lazy from assaybook.datasets.dissonance.scoring import scores
lazy from assaybook.datasets.dissonance.splitting import Split, splits
lazy from assaybook.datasets.dissonance.stand_ins import control
lazy from assaybook.datasets.dissonance.tasks import CONTROL, Tasks, choose_tasks

__all__ = [
    "CONTROL",
    "RATE",
    "WHISPER",
    "Corpus",
    "Excerpts",
    "Split",
    "Tasks",
    "choose_tasks",
    "chord_answers",
    "chord_clip",
    "chord_questions",
    "closed_answers",
    "control",
    "prepare",
    "prepare_questions",
    "scores",
    "splits",
    "with_audio",
]
