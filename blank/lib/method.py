"""The paper's method. Pages can import any module or package in this folder."""

import numpy as np


def trimmed_mean(values: np.ndarray, trim: float) -> float:
    """The mean of `values`, without the share `trim` of them at each end."""
    dropped = int(trim * len(values))
    kept = np.sort(values)[dropped : len(values) - dropped]
    return float(kept.mean())
