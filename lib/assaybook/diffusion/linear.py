"""The linear part that `fit` takes out of the targets before its networks see them.

Features are float32 and may fill much of the memory, so they are widened to float64 a block at a time.
"""

from collections.abc import Iterator

import numpy as np


def trend_and_axes(z: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A trend to subtract, and axes along which the targets' linear residuals are uncorrelated.

    The trend is kept only where it explains nearly everything, since a network is slow to learn such precision.
    """
    enough = len(z) > 10 * features.shape[1]
    trend = _ridge(features, z) if enough or z.shape[1] > 1 else np.zeros((features.shape[1], 1))
    residuals = z - product(features, trend)
    kept = (residuals.std(0) < 0.1) & enough
    axes = np.linalg.eigh(residuals.T @ residuals)[1]
    axes *= np.where(axes[0] < 0, -1, 1)
    return trend * kept, axes * np.maximum((np.where(kept, residuals, z) @ axes).std(0), 1e-6)


def product(features: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    return np.concatenate([block @ coefficients for block in _blocks(features)])


def _ridge(features: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Ridge coefficients, from the Gram matrix of the rows or of the columns, whichever is smaller."""
    wide = len(features) < features.shape[1]
    gram = 1e-3 * np.eye(min(features.shape))
    for block in _blocks(features.T if wide else features):
        gram += block.T @ block
    if wide:
        return product(features.T, np.linalg.solve(gram, z))
    return np.linalg.solve(gram, product(features.T, z))


def _blocks(matrix: np.ndarray) -> Iterator[np.ndarray]:
    return (block.astype(np.float64) for block in np.array_split(matrix, 1 + matrix.size // 2**24))
