import numpy as np
import pytest
from scipy.spatial.distance import cdist
from tests.kernels import reference

from assaybook import kernels
from assaybook.kernels import estimator


def matrix(kernel, z):
    if isinstance(kernel, kernels.Gaussian):
        return np.exp(-cdist(z, z, "sqeuclidean") / (2 * kernel.bandwidth**2))
    return np.exp(-cdist(z, z, "cityblock") / kernel.bandwidth)


@pytest.mark.parametrize("seed", range(12))
def test_mmdagg_decides_as_the_bisection_in_its_paper(seed):
    x, y = np.random.default_rng(seed).normal(size=(2, 25, 3))
    y, batch, alpha = y[:20] * 1.6, 49, 0.1
    result = kernels.mmdagg(x, y, count=2, permutations=batch, alpha=alpha, seed=seed)
    splits = reference.relabellings(25, 20, 2 * batch, seed)
    matrices = [matrix(kernel, np.concatenate([x, y])) for kernel in result.kernels]
    values = np.array([[reference.mmd(each, first) for first in splits] for each in matrices])
    ordered, second = np.sort(values[:, : batch + 1]), values[:, batch + 1 :]

    def quantiles(level):
        return ordered[:, int(np.ceil((batch + 1) * (1 - level))) - 1]

    low, high = 0, 1
    for _ in range(30):  # the observed split counts as one more of the second batch
        level = (low + high) / 2
        chance = (1 + (quantiles(level) < second.T).any(axis=1).sum()) / (1 + batch)
        low, high = (level, high) if chance <= alpha else (low, level)
    assert result.rejected == (values[:, 0] > quantiles(low)).any()
    assert result.p_values == pytest.approx([reference.p_value(row[: batch + 1]) for row in values])


@pytest.mark.parametrize("small_work", [0, np.inf], ids=["float32", "float64"])
def test_swapping_uses_the_paired_statistic(monkeypatch, small_work):
    monkeypatch.setattr(estimator, "SMALL_WORK", small_work)
    n = 151
    x, y = np.random.default_rng(0).normal(size=(2, n, 4))
    result = kernels.mmdagg(x, y + 0.2, count=3, permutations=99, resampling="swap")
    for kernel, statistic in zip(result.kernels, result.statistics, strict=True):
        k = matrix(kernel, np.concatenate([x, y + 0.2]))
        h = k[:n, :n] + k[n:, n:] - k[:n, n:] - k[n:, :n]
        assert statistic == pytest.approx((h.sum() - h.trace()) / (n * (n - 1)), rel=1e-3)


@pytest.mark.parametrize("test", [kernels.mmdagg, kernels.mmd_fuse])
@pytest.mark.parametrize("kind", ["plain", "duplicates"])
@pytest.mark.filterwarnings("ignore::assaybook.kernels.SharedRowsWarning")
def test_units_and_precision_do_not_matter(monkeypatch, test, kind):
    rng = np.random.default_rng(1)
    z = rng.normal(size=(160, 5))
    z = z[rng.integers(30, size=160)] if kind == "duplicates" else z
    found = []
    for small_work, scale, offset in [(np.inf, 1, 0), (0, 1, 0), (0, 1e-6, 0), (0, 1e15, 0), (0, 1, 1e4)]:
        monkeypatch.setattr(estimator, "SMALL_WORK", small_work)
        found.append(test(*np.split(z * scale + offset, 2), permutations=199).p_value)
    assert found == pytest.approx([found[0]] * 5, abs=0.011 if test is kernels.mmdagg else 0)
