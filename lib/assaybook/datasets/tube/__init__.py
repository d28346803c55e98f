"""The text on which the letter models are trained and scored, and the files of the shipped models."""

from assaybook.datasets.tube.checkpoints import checkpoint
from assaybook.datasets.tube.texts import CONTEXT, corpus, passages, split

__all__ = ["CONTEXT", "checkpoint", "corpus", "passages", "split"]
