"""The targets made of bumps, against closed forms and quadrature."""

import numpy as np
import pytest
from scipy import integrate

from assaybook.base.errors import InputError
from assaybook.diffusion import scales
from assaybook.diffusion.bumps import WIDTHS, Bumps

SHAPES = {
    1: lambda u: np.maximum(1 - abs(u), 0),
    3: lambda u: (np.maximum(2 - abs(u), 0) ** 3 - 4 * np.maximum(1 - abs(u), 0) ** 3) / 6,
}
TARGETS = [(1, 1.0), (3, 2.0)]


@pytest.mark.parametrize(("degree", "beta"), TARGETS)
def test_g_is_the_sum_of_its_bumps(degree, beta):
    target, shape, x, y = Bumps(beta, degree=degree, seed=3), SHAPES[degree], 0.37, 0.81
    along = {
        axis: np.concatenate([shape(at / w - c) for w, c in zip(WIDTHS, target._centres[axis], strict=True)])
        for axis, at in [("x", x / 4), ("y", y - 0.5)]
    }
    g = np.log(target.tilt(np.array([x]), np.array([[y]]))).item()
    assert g == pytest.approx(along["y"] @ target.coefficients @ along["x"])


@pytest.mark.parametrize(("degree", "beta"), TARGETS)
def test_g_has_its_strength_and_its_differences_shrink_as_smoothness_requires(degree, beta):
    points = (np.arange(128) + 0.5) / 128
    targets = [Bumps(beta, degree=degree, seed=seed) for seed in range(60)]
    g = np.log([target.tilt(4 * points - 2, points[:, None]) for target in targets])
    assert np.sqrt((g**2).mean()) == pytest.approx(0.5, rel=0.1)

    # Differences of a higher order than β, over a step h, have a mean square of order h^(2β).
    def mean_square(step):
        return (np.diff(g[:, ::step], 4, axis=1) ** 2).mean()

    assert np.log2(mean_square(12) / mean_square(4)) / np.log2(3) / 2 == pytest.approx(beta, abs=0.3)


@pytest.mark.parametrize(("degree", "beta"), TARGETS)
def test_the_density_and_the_true_score_agree_with_quadrature(degree, beta):
    target, y, t = Bumps(beta, degree=degree), np.array([[0.3]]), 0.02
    clean, x = np.linspace(-7, 7, 5601), np.array([-1.5, 0.1, 2.0])
    density = target.density(clean, y)[0]
    assert integrate.simpson(density, x=clean) == pytest.approx(1, abs=1e-3)

    a, sigma = scales(t)
    weights = density * np.exp(-0.5 * ((x[:, None] - a * clean) / sigma) ** 2)
    expected = (a * (weights @ clean) / weights.sum(1) - x) / sigma**2
    assert target.score().on_lattice(x, y, t).ravel() == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("options", [{"beta": 2.0, "degree": 1}, {"beta": None}, {"beta": 1.0, "d_y": 0}])
def test_what_bumps_cannot_make_is_refused(options):
    with pytest.raises(InputError):
        Bumps(**options)
