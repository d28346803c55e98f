"""Targets of known smoothness that are no cosine series: bumps of every width, with random signs.

Bumps of width w have height w^β. A sum of that kind is what proves that no method can beat the nonparametric
rate, since it is as rough as smoothness β allows at every place and on every scale.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.interpolate import BSpline
from scipy.linalg import block_diag

from assaybook.base.checks import as_array, whole_number
from assaybook.base.errors import InputError
from assaybook.base.seeds import generator
from assaybook.diffusion.targets import Target

__all__ = ["Bumps"]

WIDTHS = 0.5 * 2 ** (-np.arange(9) / 2)  # the distance between neighbouring bumps, on each level
_STRETCH = 4  # a bump is this many times as wide in x as in y, since most of x lies within ±2
_SPANS = {"x": 2.0, "y": 0.5}  # bumps cover this far from the middle of each axis, in the units of y


@dataclass(frozen=True, kw_only=True)
class Bumps(Target):
    """A `Target` whose g(x, y) is a sum of spline bumps. It has one dimension each of data and condition.

    On each of nine levels, bumps stand on a randomly shifted square lattice, a distance w apart in y and 4w in
    x, with heights in proportion to ±w^β. From level to level, w falls by √2, from 1/2 to 1/32.
    Taught in :doc:`/notebooks/diffusion/network_rates`.

    Attributes
    ----------
    beta
        The smoothness β, above 0 and at most `degree`.
    d_x, d_y
        Both must be 1.
    seed
        Draws the signs and the shifts.
    strength
        The root mean square of g, on average over signs and shifts, from 0 to 2.
    degree
        That of the B-spline along each axis: 1 gives tents, and 3 bells.

    Examples
    --------
    >>> Bumps(1.0, degree=1).draw(100).rows()[0].shape
    (100, 1)
    """

    degree: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.d_x, self.d_y) != (1, 1):
            raise InputError("bumps need d_x = 1 and d_y = 1")
        if self.beta is None or self.beta > whole_number(self.degree, "degree"):
            raise InputError(
                f"beta must be a number no larger than the degree, {self.degree}, not {self.beta}"
            )

    @property
    def cutoff(self) -> int:
        """The highest frequency that the target's lattices resolve."""
        return 48

    @cached_property
    def coefficients(self) -> np.ndarray:
        """The bumps' heights, with a block on the diagonal for each level, and the axis of y first."""
        rng, heights = generator(self.seed, "bumps", self.degree), WIDTHS ** (self.beta or 0)
        overlap = _spline(2 * self.degree + 1)(0)  # the integral of a B-spline's square
        heights *= self.strength / (overlap * np.linalg.norm(heights))
        shapes = zip(map(len, self._centres["y"]), map(len, self._centres["x"]), strict=True)
        signs = [rng.choice([-1.0, 1.0], shape) for shape in shapes]
        return block_diag(*(height * sign for height, sign in zip(heights, signs, strict=True)))

    def tilt(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The factor exp(g) by which the target bends a standard normal, before it is normalised.

        Parameters
        ----------
        x
            Points of the data, shaped (points,).
        y
            Conditions, shaped (conditions, 1).

        Returns
        -------
        numpy.ndarray
            Shaped (conditions, points).
        """
        y = as_array(y, "y", ndim=2)
        if y.shape[1] != 1:
            raise InputError(f"y must have 1 column, not {y.shape[1]}")
        along_x, along_y = self._bumps("x", np.asarray(x) / _STRETCH), self._bumps("y", y[:, 0] - 0.5)
        return np.exp(along_y @ self.coefficients @ along_x.T)

    @cached_property
    def _centres(self) -> dict[str, list[np.ndarray]]:
        """For each axis and level, where the bumps stand, in units of the level's width."""
        rng, centres = generator(self.seed, "shifts", self.degree), {}
        for axis, span in _SPANS.items():
            counts = [math.ceil(span / width) + self.degree for width in WIDTHS]
            centres[axis] = [np.arange(-count, count) + rng.uniform() for count in counts]
        return centres

    def _bumps(self, axis: str, points: np.ndarray) -> np.ndarray:
        """Every bump along an axis, a column each."""
        levels = zip(WIDTHS, self._centres[axis], strict=True)
        offsets = np.hstack([points[:, None] / width - centres for width, centres in levels])
        values, is_near = np.zeros_like(offsets), np.abs(offsets) < (self.degree + 1) / 2
        values[is_near] = _spline(self.degree)(offsets[is_near])
        return values


def _spline(degree: int) -> BSpline:
    """The B-spline with knots one apart, centred on 0."""
    return BSpline.basis_element(np.arange(degree + 2) - (degree + 1) / 2)
