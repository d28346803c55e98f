"""The networks' loss against denoising by quadrature, and the choices that held-out samples make."""

import numpy as np
import pytest
import torch
from scipy import stats

from assaybook import diffusion
from assaybook.diffusion import Counts, Grid
from assaybook.diffusion.bumps import Bumps
from assaybook.diffusion.stopping import stop_on_held_out
from assaybook.diffusion.widths import AlignedLoss, train_widths

TARGET, GRID = Bumps(2.0), Grid.geometric(stop=0.01, growth=1.0, horizon=2)


@pytest.fixture(scope="module")
def data():
    return [TARGET.draw(2000, seed=1)], [TARGET.draw(40, seed=2)]


@pytest.fixture(scope="module")
def checkpoints(data):
    return train_widths(*data, GRID, widths=[4], updates=60)[0]


def test_the_held_out_loss_is_the_denoising_loss(data, checkpoints):
    network, (x, y) = checkpoints[-1], data[1][0].rows()
    z, weights = np.polynomial.hermite_e.hermegauss(40)
    total = 0.0
    for t, h in zip(GRID.times, GRID.steps, strict=True):
        a, sigma = diffusion.scales(t)
        for clean, condition in zip(x, y, strict=True):
            noised = a * clean + sigma * z
            score = network.on_lattice(noised, condition[None], t).ravel()
            total += h * np.average((score + z / sigma) ** 2 - (z / sigma - noised) ** 2, weights=weights)
    assert network.held_out == pytest.approx(total / len(x), abs=1e-3)


def test_an_update_estimates_the_loss_without_bias(data, checkpoints):
    loss, networks, rng = AlignedLoss(data[0], GRID), checkpoints[-1].networks, torch.Generator()
    estimates = [float(loss.estimate(networks, rng.manual_seed(seed))) for seed in range(100)]
    assert float(loss.exact(networks)) < -0.01
    assert stats.ttest_1samp(estimates, float(loss.exact(networks))).pvalue > 0.001


def test_half_a_run_is_a_run_of_half_the_updates(data, checkpoints):
    shorter = train_widths(*data, GRID, widths=[4], updates=30)[0][-1]
    assert shorter.held_out == next(each.held_out for each in checkpoints if each.updates == 30)


def test_the_sampler_stops_where_its_variance_is_that_of_the_held_out_samples():
    def narrow(x, y, t):
        a, sigma = diffusion.scales(t)
        return -x / (0.01 * a**2 + sigma**2)

    x, grid = np.linspace(-4, 4, 401), Grid.geometric(stop=1e-3, growth=0.05, horizon=4)
    held_out = Counts(x, np.zeros((1, 0)), 1000 * stats.norm.pdf(x, scale=0.1**0.5)[None])
    output = stop_on_held_out(narrow, grid, held_out)
    assert output.time == pytest.approx(-np.log(0.9 / 0.99) / 2, rel=0.15)
    assert output.mass == pytest.approx(1, abs=1e-4)
