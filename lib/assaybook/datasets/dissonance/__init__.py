"""Music for the Dissonance Spectrum chapter: recipes, readers of labelled corpora, and stand-ins."""

lazy from assaybook.datasets.dissonance.corpus import prepare
lazy from assaybook.datasets.dissonance.excerpts import Excerpts
lazy from assaybook.datasets.dissonance.scoring import scores, splits
lazy from assaybook.datasets.dissonance.stand_ins import control

__all__ = ["Excerpts", "control", "prepare", "scores", "splits"]
