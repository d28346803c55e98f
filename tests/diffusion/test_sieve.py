import numpy as np
import pytest
from scipy import stats

from assaybook import diffusion
from assaybook.base.errors import InputError
from assaybook.diffusion import Grid, Target, lattice

SHAPES = [(1, 0), (1, 1), (2, 0), (1, 2), (2, 1)]


@pytest.mark.parametrize(("d_x", "d_y"), SHAPES)
def test_targets_are_densities_of_the_stated_strength(d_x, d_y):
    target, x = Target(1.0, d_x, d_y), lattice.lattice(6, 0.001 if d_x + d_y == 1 else 0.02)
    mass = target.density(x, target.conditions(2)).reshape(-1, len(x) ** d_x).sum(1) * (x[1] - x[0]) ** d_x
    np.testing.assert_allclose(mass, 1, atol=1e-5)
    count = target.cutoff + 1
    g = np.log(target.tilt(stats.norm.ppf((np.arange(count) + 0.5) / count), lattice.midpoints(count, d_y)))
    assert np.sqrt((g**2).mean()) == pytest.approx(0.5)


@pytest.mark.parametrize("beta", [0.5, 1.0, 2.0])
def test_energy_in_an_octave_falls_as_the_smoothness_says(beta):
    energy = Target(beta).coefficients ** 2
    radius = np.hypot(*np.indices(energy.shape))
    low, high = (energy[(radius > j) & (radius <= 2 * j)].sum() for j in (24, 48))
    assert np.log2(low / high) == pytest.approx(2 * beta, abs=0.05)


def test_draws_follow_the_density():
    target = Target(1.0)
    x, y = target.draw(200_000).rows()
    nodes, conditions = lattice.lattice(6, 0.01), target.conditions(200)
    expected = (target.density(nodes, conditions) * nodes * np.cos(np.pi * conditions)).sum() * 0.01 / 200
    assert abs(expected) > 0.05
    assert (x * np.cos(np.pi * y)).mean() == pytest.approx(expected, abs=0.007)


@pytest.mark.parametrize("t", [1e-3, 0.1, 2.0])
@pytest.mark.parametrize("d_x", [1, 2])
def test_the_true_score_is_the_gradient_of_the_convolved_density(d_x, t):
    target, y = Target(1.0, d_x, 2 - d_x), np.full((1, 2 - d_x), 0.3)
    nodes, x = lattice.lattice(7, 0.01), np.array([-2.0, 0.1, 1.3])
    a, sigma = diffusion.scales(t)
    kernel, p = stats.norm.pdf(x[:, None], a * nodes, sigma), target.density(nodes, y)[0]
    slope = kernel * (a * nodes - x[:, None]) / sigma**2
    if d_x == 1:
        expected = [slope @ p / (kernel @ p)]
    else:
        expected = np.array([slope @ p @ kernel.T, kernel @ p @ slope.T]) / (kernel @ p @ kernel.T)
    np.testing.assert_allclose(target.score().on_lattice(x, y, t)[0], expected, atol=1e-4)


@pytest.mark.parametrize(("d_x", "d_y"), SHAPES)
def test_the_sieve_is_the_ridge_regression_of_the_noise_on_its_features(d_x, d_y):
    n, t, size = 150, 0.15, 2
    data = Target(1.0, d_x, d_y).draw(n)
    x, y = data.rows()
    k = np.array([k for k in np.ndindex(*(size + 1,) * (d_x + d_y)) if np.linalg.norm(k) <= size])

    def features(x, y):
        return np.cos(np.pi * np.c_[y, stats.norm.cdf(x)][:, None] * k).prod(-1)

    nodes, weights = np.polynomial.hermite_e.hermegauss(24)
    index = np.array(list(np.ndindex(*(24,) * d_x)))
    z, weight = np.tile(nodes[index], (n, 1)), np.tile((weights / weights.sum())[index].prod(1), n) / n
    a, sigma = diffusion.scales(t)
    noised = a * np.repeat(x, len(index), 0) + sigma * z
    b = features(noised, np.repeat(y, len(index), 0))
    theta = np.linalg.solve(b.T * weight @ b + np.eye(len(k)) / n, b.T * weight @ (noised - z / sigma))
    score = diffusion.fit_sieve(data, Grid([t]), size=size)
    np.testing.assert_allclose(score(x, y, t), features(x, y) @ theta - x, atol=2e-4)


def test_cross_validation_grows_the_model_with_the_data_and_the_roughness():
    def size(beta, n):
        return diffusion.choose_size(Target(beta).draw(n), stop=2e-4)

    assert size(0.5, 2**9) < size(0.5, 2**16) > size(2.0, 2**16)


def test_limits_are_named():
    data = Target(1.0).draw(100)
    with pytest.raises(InputError, match="does not include time"):
        diffusion.fit_sieve(data, Grid([0.1, 1]), size=2)(*data.rows(), 0.5)
    with pytest.raises(InputError, match="too large"):
        diffusion.fit_sieve(data, Grid([0.1]), size=500)
    with pytest.raises(InputError, match="at most 3"):
        Target(1.0, 2, 2)


def test_dimensions_that_do_not_match_are_refused():
    grid = Grid([0.1, 1])
    score = diffusion.fit_sieve(Target(1.0).draw(100), grid, size=2)
    with pytest.raises(InputError, match="is for d_x = 1"):
        diffusion.sample(score, grid, [[0.3]], d_x=2)
    with pytest.raises(InputError, match="must have 1 column"):
        diffusion.propagate(score, grid, [[0.3, 0.3]])
    with pytest.raises(InputError, match="target has d_x = 2"):
        diffusion.divergence(Target(1.0, d_x=2), diffusion.propagate(score, grid, [[0.3]]))


def test_a_huge_size_is_refused_before_its_frequencies_are_listed():
    with pytest.raises(InputError, match="too large"):
        diffusion.fit_sieve(Target(1.0, d_y=2).draw(100), Grid([0.1]), size=999)
