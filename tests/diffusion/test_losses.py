import numpy as np
import pytest
from scipy import integrate, stats

from assaybook import diffusion
from assaybook.diffusion import Grid, Target

GRID = Grid.geometric(stop=0.01, growth=1.0, horizon=3)


@pytest.mark.parametrize("aligned", [True, False])
def test_both_losses_match_their_closed_forms_on_normal_data(aligned):
    def at(t):
        return 1 / np.expm1(2 * t)

    expected = GRID.steps @ at(GRID.times) if aligned else integrate.quad(at, GRID.stop, GRID.horizon)[0]
    x = np.random.default_rng(1).normal(size=(2000, 1))
    found = diffusion.score_loss(lambda x, y, t: -x, x, x, GRID, aligned=aligned, draws=4000)
    assert found == pytest.approx(expected, rel=0.03)


def test_the_excess_loss_is_a_difference_of_losses():
    target = Target(2.0)
    data, y = target.draw(100_000), target.conditions(16)
    scores = [lambda x, y, t: -x, diffusion.fit_sieve(data, GRID, size=4)]
    exact = [diffusion.excess_loss(score, target, GRID, y).sum() for score in scores]
    x, given = (part[::40] for part in target.draw(400_000, seed=1).rows())
    sampled = [diffusion.score_loss(score, x, given, GRID, draws=100) for score in scores]
    assert sampled[0] - sampled[1] == pytest.approx(exact[0] - exact[1], rel=0.2)
    assert diffusion.excess_loss(target.score(), target, GRID, y).sum() == 0


@pytest.mark.parametrize("aligned", [True, False])
def test_a_network_learns_most_of_a_target(aligned):
    target, grid = Target(2.0), Grid.geometric(stop=0.01, growth=0.5, horizon=3)
    score = diffusion.train_score(*target.draw(20_000).rows(), grid, aligned=aligned, updates=400)
    trained, untrained = (
        diffusion.divergence(target, diffusion.propagate(each, grid, target.conditions())).kl
        for each in (score, lambda x, y, t: -x)
    )
    assert trained < untrained / 8


def test_crps_matches_the_closed_form_for_a_normal():
    observed = np.array([-1.5, 0.0, 0.7])
    exact = observed * (2 * stats.norm.cdf(observed) - 1) + 2 * stats.norm.pdf(observed) - np.pi**-0.5
    few = np.random.default_rng(0).normal(size=(4, 100_000, 3))
    np.testing.assert_allclose(
        diffusion.crps(few, np.tile(observed, (100_000, 1))).mean(0), exact, atol=0.005
    )
    quantiles = np.tile(stats.norm.ppf((np.arange(1000) + 0.5) / 1000)[:, None], 3)
    np.testing.assert_allclose(diffusion.quantile_crps(quantiles, observed), exact, atol=1e-4)


def test_ranks_are_uniform_even_with_ties():
    counts = np.random.default_rng(1).poisson(0.7, (10, 20_000))
    assert stats.kstest(diffusion.ranks(counts[1:], counts[0]), "uniform").pvalue > 0.001


def test_tied_quantiles_still_hold_their_share():
    levels, rain = (np.arange(10) + 0.5) / 10, np.random.default_rng(0).normal(size=50_000).clip(0)
    below = diffusion.quantile_ranks(np.tile(stats.norm.ppf(levels).clip(0)[:, None], 50_000), rain)
    np.testing.assert_allclose(np.bincount(below).cumsum()[:-1] / 50_000, levels, atol=0.01)
