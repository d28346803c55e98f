"""The data of the kernel chapter: pools of embeddings, and the samples of a small generator of tunes."""

from assaybook.datasets.kernels.pools import draw, pools_for
from assaybook.datasets.kernels.tunes import TEMPERATURES, held_out, samples_at, two_real_samples

__all__ = ["TEMPERATURES", "draw", "held_out", "pools_for", "samples_at", "two_real_samples"]
