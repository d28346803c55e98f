"""A sampler's stopping time, chosen by the likelihood of held-out samples."""

from itertools import islice
from typing import Any

import numpy as np
from scipy.interpolate import CubicSpline

from assaybook.base.errors import InputError
from assaybook.diffusion.process import Grid
from assaybook.diffusion.propagation import Density, flow
from assaybook.diffusion.targets import Counts

__all__ = ["stop_on_held_out"]

_STRIDE = 4


def stop_on_held_out(score: Any, grid: Grid, held_out: Counts) -> Density:
    """Run DDPM, and stop where held-out samples are likeliest. It knows nothing of the target.

    Taught in :doc:`/notebooks/diffusion/network_rates`.

    Parameters
    ----------
    score
        A score, as for `flow`.
    grid
        The sampler's times. It may stop at the smallest, and at every fourth above that.
    held_out
        Samples that the score was not fitted to, from `Target.draw`, with one dimension of data.

    Returns
    -------
    Density
        The early-stopped output on the samples' lattice. Its `time` is the stopping time.
    """
    if held_out.cells.ndim != 2:
        raise InputError("the held-out samples must have d_x = 1")
    path = flow(score, grid, held_out.y, early=True)
    logs = {}
    for density in islice(path, (len(grid) - 1) % _STRIDE, None, _STRIDE):
        spline = CubicSpline(density.x, np.log(np.maximum(density.values, 1e-30)), axis=1)
        logs[density.time] = spline(held_out.x)
    stop = max(logs, key=lambda time: np.vdot(held_out.cells, logs[time]))
    return Density(stop, held_out.x, held_out.y, np.exp(logs[stop]))
