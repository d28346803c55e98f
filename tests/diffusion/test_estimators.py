"""A user's own score estimator, the boosted rival, and the seeds of all that draws."""

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

from assaybook import diffusion
from assaybook.base.errors import InputError
from assaybook.diffusion import Grid, Target

GRID = Grid.geometric(stop=0.01, growth=0.5, horizon=3)


def error_of(estimator, target, data):
    score = diffusion.fit_estimator(estimator, data, GRID)
    return diffusion.divergence(target, diffusion.propagate(score, GRID, target.conditions(4)))


@pytest.mark.parametrize("kind", [np.asarray, torch.from_numpy, np.ndarray.tolist])
def test_a_fitted_normal_has_the_error_of_its_closed_form(kind):
    def normal(x, y, grid):
        mean, variance = x.mean(), x.var()

        def score(x, y, t):
            a, sigma = diffusion.scales(t)
            return kind((a * mean - x) / (a**2 * variance + sigma**2))

        return score

    target = Target(2.0)
    data = target.draw(500)
    mean, variance = diffusion.gaussian_output(data.rows()[0].mean(), data.rows()[0].var(), GRID)
    x, dx = np.linspace(-6, 6, 1201, retstep=True)
    p, q = target.density(x, target.conditions(4)), stats.norm.pdf(x, mean, variance**0.5)
    expected = (p * np.log(p / q)).sum(1).mean() * dx, np.abs(p - q).sum(1).mean() * dx / 2
    found = error_of(normal, target, data)
    assert (found.kl, found.tv) == pytest.approx(expected, rel=1e-3)


def test_an_estimator_gets_every_sample_in_random_order_and_a_seed():
    calls = []

    def spy(x, y, grid, *, seed):
        calls.append((np.c_[y, x], seed))
        return lambda x, y, t: -x

    data = Target(1.0).draw(2000)
    for seed in (2**62, 2**62, 1):
        diffusion.fit_estimator(spy, data, GRID, seed=seed)
    (rows, first), (same_rows, second), (_, other) = calls
    assert sorted(rows.tolist()) == np.hstack(data.rows()[::-1]).tolist()
    assert abs(np.corrcoef(rows[:, 0], np.arange(2000))[0, 1]) < 0.1
    np.testing.assert_array_equal(rows, same_rows)
    assert other != first == second < 2**32


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        ("mixture", "must be a function, not str"),
        (lambda x, y: None, r"must take \(x, y, grid\)"),
        (lambda x, y, grid: x, "must return a function.* not ndarray"),
        (lambda x, y, grid: lambda x, t: -x, r"must take \(x, y, t\)"),
        (lambda x, y, grid: lambda x, y, t: None, "not None"),
        (lambda x, y, grid: lambda x, y, t: "down", "must hold real numbers"),
        (lambda x, y, grid: lambda x, y, t: -x.T, "shape of x"),
        (lambda x, y, grid: lambda x, y, t: np.where(x > 6, np.nan, -x), "not finite at time 3"),
        (lambda x, y, grid: lambda x, y, t: x, "points inwards"),
    ],
)
def test_a_faulty_estimator_is_refused_with_the_cause(estimator, message):
    target = Target(1.0)
    with pytest.raises(InputError, match=message):
        error_of(estimator, target, target.draw(100))


def test_boosting_finds_the_quantiles_of_each_category():
    rng, levels = np.random.default_rng(0), [0.25, 0.75]
    y = pd.DataFrame({"side": rng.choice(["left", "right"], 2000)})
    x = np.where(y.side == "left", 0, 10) + rng.normal(size=2000)
    found = diffusion.boosted_quantiles(x, y, pd.DataFrame({"side": ["left", "right"]}), levels)
    np.testing.assert_allclose(found, stats.norm.ppf(levels)[:, None] + [0, 10], atol=0.2)
    with pytest.raises(InputError, match="levels must increase"):
        diffusion.boosted_quantiles(x, y, y, [0.75, 0.25])
    with pytest.raises(InputError, match=r"lacks the column.* 'side'"):
        diffusion.boosted_quantiles(x, y, y.rename(columns=str.upper), levels)


ROWS = np.linspace(0, 1, 40)[:, None]
DRAWS = {
    "add_noise": lambda seed: diffusion.add_noise(ROWS, 0.1, seed=seed),
    "sample": lambda seed: diffusion.sample(lambda x, y, t: -x, GRID, ROWS, seed=seed),
    "score_loss": lambda seed: diffusion.score_loss(lambda x, y, t: -x, ROWS, ROWS, GRID, draws=2, seed=seed),
    "ranks": lambda seed: diffusion.ranks(np.ones((9, 40)), np.ones(40), seed=seed),
    "quantile_ranks": lambda seed: diffusion.quantile_ranks(np.ones((9, 40)), np.ones(40), seed=seed),
    "Target": lambda seed: Target(1.0, seed=seed).coefficients,
    "draw": lambda seed: Target(1.0, d_y=0).draw(40, seed=seed).cells,
    "halves": lambda seed: Target(1.0, d_y=0).draw(40).halves(seed=seed)[0].cells,
    "train_score": lambda seed: diffusion.train_score(ROWS, ROWS, GRID, updates=2, seed=seed)(
        ROWS, ROWS, 0.1
    ),
}


@pytest.mark.parametrize("name", DRAWS)
def test_a_seed_fixes_the_result_and_a_bad_one_is_refused(name):
    np.testing.assert_array_equal(DRAWS[name](3), DRAWS[name](3))
    assert not np.array_equal(DRAWS[name](3), DRAWS[name](4))
    for seed in (-1, 0.5, None):
        with pytest.raises(InputError, match="seed must be a whole number"):
            DRAWS[name](seed)
