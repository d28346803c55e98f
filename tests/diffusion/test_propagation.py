from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

from assaybook import diffusion
from assaybook.base.errors import InputError
from assaybook.diffusion import Grid, Target, lattice

GRID = Grid.geometric(stop=4e-3, growth=0.4, horizon=3)
SAMPLERS = ["ddpm", "exponential"]


@dataclass
class Normal:
    """N(slope·y, variance) in each coordinate."""

    slope: float
    variance: float

    def score(self, x, y, t):
        a, sigma = diffusion.scales(t)
        return (a * self.slope * y - x) / (a * a * self.variance + sigma**2)

    def density(self, x, y):
        return stats.norm.pdf(x, self.slope * y, self.variance**0.5)


def test_a_geometric_grid_keeps_its_ends_and_its_growth():
    grid = Grid.geometric(stop=1e-4, growth=0.15, horizon=5)
    assert (grid.stop, grid.horizon) == pytest.approx((1e-4, 5))
    assert (grid.steps[1:] <= 0.15 * np.minimum(grid.times[:-1], 1) + 1e-12).all()
    assert len(grid) == 1 + np.ceil(np.log(1e4) / np.log(1.15)) + np.ceil(4 / 0.15)


def test_the_forward_process_has_the_stated_moments():
    x = diffusion.add_noise(np.full(200_000, 2.0), 0.3)
    assert (x.mean(), x.var()) == pytest.approx((2 * np.exp(-0.3), 1 - np.exp(-0.6)), abs=0.005)


@pytest.mark.parametrize(("sampler", "variance"), [("ddpm", 1), ("exponential", 1 + 2 * np.expm1(0.3) ** 2)])
def test_one_step_from_a_standard_normal(sampler, variance):
    output = diffusion.propagate(lambda x, y, t: -x, Grid([0.3]), [[0.0]], sampler=sampler)
    assert output.integrate(output.values * output.x**2)[0] == pytest.approx(variance, abs=1e-5)


@pytest.mark.parametrize("early", [False, True])
@pytest.mark.parametrize("sampler", SAMPLERS)
def test_normal_targets_match_their_closed_forms(sampler, early):
    target, y = Normal(0.8, 0.3), np.array([[-1.0], [0.5]])
    output = diffusion.propagate(target.score, GRID, y, sampler=sampler, early=early)
    mean, variance = diffusion.gaussian_output(0.8 * y, 0.3, GRID, sampler=sampler, early=early)
    np.testing.assert_allclose(output.values, stats.norm.pdf(output.x, mean, variance**0.5), atol=1e-6)
    kl = (np.log(variance / 0.3) + (0.3 + (mean - 0.8 * y) ** 2) / variance - 1).mean() / 2
    assert diffusion.divergence(target, output).kl == pytest.approx(kl, rel=1e-4)


def test_total_variation_between_shifted_normals():
    x, y = lattice.lattice(7, 0.005), np.ones((1, 1))
    output = diffusion.Density(0.0, x, y, stats.norm.pdf(x)[None])
    assert diffusion.divergence(Normal(0.6, 1), output).tv == pytest.approx(2 * stats.norm.cdf(0.3) - 1, 1e-4)


def test_a_correlated_normal_in_the_plane_matches_the_covariance_recursion():
    covariance = np.array([[0.8, 0.4], [0.4, 0.5]])

    def precision(t):
        return np.linalg.inv(np.exp(-2 * t) * (covariance - np.eye(2)) + np.eye(2))

    expected = np.eye(2)
    for t, h in zip(GRID.times[::-1], GRID.steps[::-1], strict=True):
        move = np.exp(h) * (np.eye(2) - (1 - np.exp(-2 * h)) * precision(t))
        expected = move @ expected @ move.T + (1 - np.exp(-2 * h)) * np.eye(2)
    output = diffusion.propagate(lambda x, y, t: -x @ precision(t), GRID, [[0.0]], d_x=2, spacing=0.1)
    points = np.stack(np.meshgrid(output.x, output.x, indexing="ij"), -1)
    np.testing.assert_allclose(
        output.values[0], stats.multivariate_normal(cov=expected).pdf(points), atol=1e-6
    )


@pytest.mark.parametrize(("d_x", "sampler"), [(1, "ddpm"), (1, "exponential"), (2, "ddpm")])
def test_densities_conserve_mass_and_match_particles(d_x, sampler):
    score = diffusion.fit_sieve(Target(1.0, d_x, 1).draw(5000), GRID, size=4)
    path = list(diffusion.flow(score, GRID, [[0.3]], d_x=d_x, sampler=sampler))
    assert max(abs(density.mass[0] - 1) for density in path) < 5e-6
    particles = diffusion.sample(score, GRID, np.full((40_000, 1), 0.3), d_x=d_x, sampler=sampler)
    x, values = path[-1].x, path[-1].values[0]
    for axis in range(d_x):
        marginal = values if d_x == 1 else values.sum(1 - axis)
        cdf = (marginal.cumsum() - marginal / 2) / marginal.sum()
        assert stats.kstest(particles[:, axis], lambda z, cdf=cdf: np.interp(z, x, cdf)).pvalue > 0.001
    assert stats.kstest(particles[:, 0], "norm").pvalue < 1e-9


def test_a_finer_lattice_changes_nothing(monkeypatch):
    target = Target(0.5)
    score, y = diffusion.fit_sieve(target.draw(20_000), GRID, size=12), target.conditions(4)
    usual = diffusion.divergence(target, diffusion.propagate(score, GRID, y))
    monkeypatch.setattr(lattice, "DENSITY", 4.0)
    finer = diffusion.divergence(target, diffusion.propagate(score, GRID, y, spacing=0.005))
    assert (usual.kl, usual.tv) == pytest.approx((finer.kl, finer.tv), rel=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Grid([0.2, 0.1]), "increasing"),
        (lambda: Grid.geometric(stop=0, growth=0.1), "stop"),
        (lambda: Grid.geometric(stop=0.1, growth=1e-9), "limit"),
        (lambda: diffusion.reverse_steps(GRID, "ddim"), "did you mean 'ddpm'"),
        (lambda: diffusion.propagate(Normal(9, 1).score, GRID, [[1.0]]), "mass has left"),
        (lambda: diffusion.propagate(lambda x, y, t: x * np.nan, GRID, [[1.0]]), "not finite"),
        (lambda: diffusion.propagate(None, Grid([1e-9]), [[1.0]], d_x=2), "lattice points"),
        (lambda: diffusion.sample(lambda x, y, t: x[:, 0], GRID, [[1.0]]), "shape of x"),
        (lambda: diffusion.score_loss(lambda x, y, t: x[:, 0], [[1], [2]], [[1], [2]], GRID), "shape of x"),
        (lambda: diffusion.propagate(None, GRID, np.zeros((0, 1))), "a row for each condition"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
