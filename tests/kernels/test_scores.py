import numpy as np
import pytest
from scipy.spatial.distance import pdist
from tests.kernels import reference

from assaybook import kernels
from assaybook.kernels.subsets import draw_subsets


def test_kad_of_two_gaussians_has_a_closed_form():
    rng, width, sigma, gap = np.random.default_rng(0), 2, 1.5, 1.0
    x, y = rng.normal(size=(2, 2500, width))
    within = (sigma**2 / (sigma**2 + 2)) ** (width / 2)
    expected = 200 * within * (1 - np.exp(-(gap**2) / (2 * (sigma**2 + 2))))
    assert kernels.kad(x, y + np.array([gap, 0]), bandwidth=sigma).value == pytest.approx(expected, rel=0.12)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1, 200), (1e-12, 0), (1e12, 0)])
def test_float32_scores_agree_with_float64(scale, offset):
    x, y = (np.random.default_rng(1).normal(size=(2, 400, 64)) * scale + offset).astype(np.float32)
    for score in (
        kernels.kid,
        kernels.kad,
        kernels.cmmd,
        lambda a, b: kernels.kid_subsets(a, b, subset_size=90),
    ):
        exact = score(x.astype(float), y.astype(float)).value
        assert score(x, y).value == pytest.approx(exact, rel=2e-3, abs=0)


@pytest.mark.parametrize(("n", "m"), [(7, 900), (333, 400), (2200, 5), (300, 4800)])
@pytest.mark.parametrize("offset", [0.1, 30, 1e5])
def test_kads_bandwidth_is_the_references_whatever_it_meets(n, m, offset):
    z = np.random.default_rng(3).normal(size=(n + m, 6)).astype(np.float32)
    expected = np.median(pdist(z[:n], "sqeuclidean")) ** 0.5
    assert kernels.kad(z[:n], z[n:] + offset).bandwidth == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("subsets", "size"), [(30, 40), (3, 10)], ids=["overlapping", "sparse"])
def test_each_subset_is_the_kid_of_its_rows(subsets, size):
    z = np.random.default_rng(2).normal(size=(330, 5)) + 1
    matrix = reference.kernel_matrix(z, "cubic")
    members = draw_subsets((200, 130), subsets, size, 3)
    expected = [reference.mmd(matrix[np.ix_(row, row)], np.arange(2 * size) < size) for row in members]
    result = kernels.kid_subsets(z[:200], z[200:], subsets=subsets, subset_size=size, seed=3)
    assert (members[:, :200].sum(axis=1) == size).all()
    assert result.values == pytest.approx(expected)
    assert (result.value, result.sd) == pytest.approx((np.mean(expected), np.std(expected)))


def test_cmmd_scales_its_rows_to_unit_length():
    x, y = np.random.default_rng(0).normal(0, 30, (2, 40, 8))
    y += 10
    a, b = (rows / np.linalg.norm(rows, axis=1, keepdims=True) for rows in (x, y))
    means = [np.exp(-np.sum((p[:, None] - q) ** 2, -1) / 200).mean() for p, q in [(a, a), (b, b), (a, b)]]
    assert kernels.cmmd(x, y, biased=True).value == pytest.approx(1000 * np.dot(means, [1, 1, -2]))


def test_a_score_formats_like_its_number():
    score = kernels.kid([0, 1], [2, 3])
    assert (f"{score:.2f}", float(score), f"{score}") == ("297.50", 297.5, repr(score))
    assert f"{kernels.kid_subsets([0, 1], [2, 3]):>7.1f}" == "  297.5"
