"""The classical rival: a cosine series for p(x | y) / φ(x), whose coefficients are plain sample means."""

from functools import reduce

import numpy as np
from scipy.special import ndtr

from assaybook.diffusion import lattice
from assaybook.diffusion.propagation import Density
from assaybook.diffusion.targets import Counts


def series_estimate(data: Counts, x: np.ndarray, y: np.ndarray, *, largest: int, seed: int = 0) -> Density:
    """The estimate on the lattice `x` for each row of `y`, clipped at 0 and normalised.

    It keeps the frequencies in a ball, as the sieve does. Two-fold cross-validation of the squared error
    chooses the radius, up to `largest`.
    """
    d_x, d_y, count = data.cells.ndim - 1, y.shape[1], largest + 1
    table, means = lattice.cosines(ndtr(data.x), count), []
    for half in (halves := data.halves(seed=seed)):
        cells = np.tensordot(lattice.condition_cosines(data.y, count).T, half.cells, 1) @ table.T
        means.append((cells if d_x == 1 else table @ cells).ravel() / max(half.n, 1))
    k = np.indices((count,) * (d_y + d_x)).reshape(d_y + d_x, -1)
    # Terms in y alone are known, since y is uniform: the constant is 1 and the others are 0.
    weight, radius = 2.0 ** (k > 0).sum(0) * k[d_y:].any(0), (k**2).sum(0)
    loss = weight * (means[0] ** 2 + means[1] ** 2 - 4 * means[0] * means[1])
    best = np.bincount(radius, loss)[: largest**2 + 1].cumsum().argmin()
    series = weight * (radius <= best) * np.average(means, 0, [half.n for half in halves])
    series[0] = 1
    series = lattice.condition_cosines(y, count) @ series.reshape(count**d_y, -1)
    values = np.maximum(lattice.expand(series.reshape(len(y), *(count,) * d_x), x, d_x), 0)
    values *= reduce(np.multiply.outer, [lattice.normal_density(x)] * d_x)
    return Density(0.0, x, y, values / Density(0.0, x, y, values).mass.reshape(-1, *(1,) * d_x))
