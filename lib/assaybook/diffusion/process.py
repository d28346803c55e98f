"""The forward process dX = -X dt + √2 dW, and the grids of times on which it is reversed.

Data are x, conditions are y, and noise is added to x alone. Time 0 is the data. A score is the gradient
in x of log p_t(x | y). The notebook `diffusion/sampler` teaches all of this.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from assaybook.base.checks import as_array, real_number, whole_number
from assaybook.base.errors import InputError

MAX_STEPS = 100_000


def scales(t: Any) -> tuple[Any, Any]:
    r"""The pair (a, σ) for which :math:`X_t = a X_0 + σ Z`, with Z standard normal.

    Taught in :doc:`/notebooks/diffusion/sampler`.

    Parameters
    ----------
    t
        A time of the forward process, at least 0, or a NumPy array of times.

    Returns
    -------
    tuple
        :math:`a = e^{-t}` and :math:`σ = \sqrt{1 - e^{-2t}}`, each shaped like `t`.

    Examples
    --------
    >>> [round(float(scale), 2) for scale in scales(0.5)]
    [0.61, 0.8]
    """
    return np.exp(-t), np.sqrt(-np.expm1(-2 * t))


def add_noise(x: Any, t: float, *, seed: int = 0) -> np.ndarray:
    """Run the forward process: shrink the data, and add normal noise.

    Taught in :doc:`/notebooks/diffusion/sampler`.

    Parameters
    ----------
    x
        The data at time 0, of any shape.
    t
        How long the process runs, at least 0.
    seed
        Draws the noise.

    Returns
    -------
    numpy.ndarray
        :math:`a x + σ Z`, shaped like `x`, where a and σ are those of `scales`.
    """
    x = as_array(x, "x")
    a, sigma = scales(real_number(t, "t", low=0))
    rng = np.random.default_rng(whole_number(seed, "seed", at_least=0))
    return a * x + sigma * rng.standard_normal(x.shape)


@dataclass(frozen=True, eq=False)
class Grid:
    """The times at which a sampler asks for the score. `len(grid)` is their number.

    Taught in :doc:`/notebooks/diffusion/sampler`.

    Attributes
    ----------
    times
        Positive and increasing, shaped (steps,). The sampler visits them from the last to the first.
    """

    times: np.ndarray

    def __post_init__(self) -> None:
        times = as_array(self.times, "times", ndim=1).astype(np.float64)
        if not len(times) or (np.diff(times, prepend=0) <= 0).any():
            raise InputError("times must be positive and increasing")
        object.__setattr__(self, "times", times)

    @classmethod
    def geometric(cls, *, stop: float, growth: float, horizon: float = 5.0) -> Grid:
        """A grid whose steps are short at small times, where a density's detail lives.

        Parameters
        ----------
        stop
            The smallest time δ, between 0 and 1.
        growth
            Up to time 1, each time is at most 1 + `growth` times the one before. After that, each step is at most
            `growth` long.
        horizon
            The largest time, at least 1.

        Returns
        -------
        Grid
            The shortest such grid. It may have 100,000 times at most.

        Examples
        --------
        >>> Grid.geometric(stop=0.25, growth=1.0, horizon=3).times.tolist()
        [0.25, 0.5, 1.0, 2.0, 3.0]
        """
        stop = real_number(stop, "stop", low=0, high=1, inclusive=False)
        growth = real_number(growth, "growth", low=0, inclusive=False)
        horizon = real_number(horizon, "horizon", low=1)
        below = math.ceil(-math.log(stop) / math.log1p(growth) * (1 - 1e-12))
        above = math.ceil((horizon - 1) / growth * (1 - 1e-12))
        _check_length(below + above + 1)
        return cls(np.r_[np.geomspace(stop, 1, below + 1), np.linspace(1, horizon, above + 1)[1:]])

    @classmethod
    def uniform(cls, steps: int, *, horizon: float = 5.0) -> Grid:
        """A grid of equal steps.

        Parameters
        ----------
        steps
            The number of times, at most 100,000.
        horizon
            The largest time.

        Returns
        -------
        Grid
            The multiples of `horizon / steps`, up to `horizon`.
        """
        _check_length(whole_number(steps, "steps"))
        horizon = real_number(horizon, "horizon", low=0, inclusive=False)
        return cls(np.linspace(0, horizon, steps + 1)[1:])

    @property
    def steps(self) -> np.ndarray:
        """The length of each step, :math:`h_k = t_k - t_{k-1}` with :math:`t_0 = 0`, shaped like `times`."""
        return np.diff(self.times, prepend=0)

    @property
    def stop(self) -> float:
        """The smallest time δ, at which the early-stopped sampler ends."""
        return float(self.times[0])

    @property
    def horizon(self) -> float:
        """The largest time, at which a sampler starts from pure noise."""
        return float(self.times[-1])

    def __len__(self) -> int:
        return len(self.times)

    def __repr__(self) -> str:
        return f"Grid({len(self)} times from {self.stop:.2g} to {self.horizon:.2g})"


def _check_length(steps: int) -> None:
    if steps > MAX_STEPS:
        raise InputError(f"this grid would have {steps:,} steps; the limit is {MAX_STEPS:,}")
