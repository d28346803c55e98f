"""The data of the kernel chapter: pools of embeddings, and the samples of a small generator of tunes."""

from assaybook.datasets.kernels.tunes import TEMPERATURES, held_out, samples_at

__all__ = ["TEMPERATURES", "held_out", "samples_at"]
