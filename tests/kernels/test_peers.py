"""Agreement with other packages, each under its own conventions.

torchmetrics runs here. The others do not install beside this package, so peer_values.json holds what they
returned for `sets()`, and names the version and call behind each number.
"""

import json
from pathlib import Path

import numpy as np
import pytest
import torch

from assaybook import kernels

PEERS = json.loads(Path(__file__).with_name("peer_values.json").read_text(encoding="utf-8"))


def sets():
    rng = np.random.RandomState(0)  # NumPy never changes this stream
    return rng.normal(size=(60, 8)), 1.1 * rng.normal(size=(60, 8)) + 0.15


X, Y = sets()


def test_kid_equals_torchmetrics():
    poly_mmd = pytest.importorskip("torchmetrics.image.kid").poly_mmd
    for x, y in [(X, Y), np.abs(np.random.default_rng(0).normal(size=(2, 400, 256)))]:
        assert kernels.kid(x, y).value == pytest.approx(
            float(poly_mmd(torch.tensor(x), torch.tensor(y))), rel=1e-9
        )


@pytest.mark.filterwarnings("ignore:Metric")
def test_the_subset_protocol_agrees_with_torchmetrics():
    metric = pytest.importorskip("torchmetrics.image.kid").KernelInceptionDistance
    theirs = metric(feature=torch.nn.Identity(), subsets=1000, subset_size=20)
    theirs.update(torch.tensor(X), real=True)
    theirs.update(torch.tensor(Y), real=False)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        mean, sd = map(float, theirs.compute())
    ours = kernels.kid_subsets(X, Y, subsets=1000, subset_size=20)
    assert ours.value == pytest.approx(mean, abs=4 * sd * (2 / 1000) ** 0.5)
    assert ours.sd == pytest.approx(sd, rel=0.15)


def test_frechet_equals_torchmetrics():
    fid = pytest.importorskip("torchmetrics.image.fid")
    moments = [torch.tensor(value) for rows in (X, Y) for value in (rows.mean(0), np.cov(rows.T))]
    assert kernels.frechet_distance(X, Y).value == pytest.approx(float(fid._compute_fid(*moments)), rel=1e-9)


@pytest.mark.parametrize(
    ("peer", "ours", "tolerance"),
    [
        ("torch-fidelity", lambda: kernels.kid_subsets(X, Y, subset_size=60).value, 1e-9),
        ("clean-fid", lambda: kernels.kid_subsets(X, Y).value, 1e-9),
        ("kadtk, fixed", lambda: kernels.kad(X, Y, bandwidth=3).value, 1e-7),
        ("kadtk, median", lambda: kernels.kad(Y, X).value, 1e-3),  # it takes σ from the second set
        ("cmmd", lambda: kernels.cmmd(X, Y, biased=True).value, 1e-9),
        ("alibi-detect", lambda: kernels.mmd(X, Y, kernel=kernels.Gaussian(scale=0.5)).value, 1e-2),
        ("alibi-detect, fixed", lambda: kernels.mmd(X, Y, kernel=kernels.Gaussian(bandwidth=3)).value, 1e-5),
        ("mmdfuse", lambda: kernels.mmd_fuse(X, Y[:45]).statistic, 1e-9),
    ],
)
def test_statistics(peer, ours, tolerance):
    assert ours() == pytest.approx(PEERS[peer]["value"], rel=tolerance)


@pytest.mark.parametrize(
    ("peer", "rows", "factor"), [("mmdagg, wild", 60, 60 * 59), ("mmdagg, unequal", 45, 1)]
)
def test_mmdagg_on_the_published_grid(peer, rows, factor):
    ours = kernels.mmdagg(X, Y[:rows], grid="published", resampling="swap" if "wild" in peer else "auto")
    theirs = PEERS[peer]["value"]
    # Its Gaussian has no factor 2, and its wild statistic is not divided by the number of pairs.
    widths = [kernel.bandwidth * (1 + isinstance(kernel, kernels.Gaussian)) ** 0.5 for kernel in ours.kernels]
    assert widths == pytest.approx(theirs["bandwidths"], rel=1e-5)
    assert np.multiply(ours.statistics, factor) == pytest.approx(theirs["statistics"], rel=1e-3)
    assert ours.p_values[:10] == pytest.approx(theirs["laplace p-values"], abs=0.04)
    assert ours.rejected == theirs["rejected"]


@pytest.mark.parametrize(("peer", "test"), [("hyppo, p", kernels.mmd_test), ("mmdfuse, p", kernels.mmd_fuse)])
def test_p_values_agree_within_monte_carlo_error(peer, test):
    p = PEERS[peer]["value"]
    assert test(X, Y[:45], permutations=4000).p_value == pytest.approx(p, abs=4 * (p * (1 - p) / 2000) ** 0.5)
