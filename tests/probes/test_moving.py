"""Shift, scaling and rotation, against closed forms, explicit matrices and exact optimal transport."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import sqrtm
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist, pdist

from assaybook import probes
from assaybook.base.errors import InputError

ALL = [
    probes.shift,
    probes.shrink,
    probes.rotate,
    probes.rotate_planes,
    probes.inflate,
    probes.deflate,
    probes.collapse,
    probes.drop_mode,
    probes.inject_copies,
]


def cloud(rows=120, width=6, seed=0):
    rng = np.random.default_rng(seed)
    return rng.exponential(size=(rows, width)) * 0.6 ** np.arange(width) @ probes.random_basis(width) + 3


def covariance(x):
    return np.cov(x.T, ddof=0)


def optimal_transport(x, y):
    costs = cdist(x, y, "sqeuclidean")
    return np.sqrt(costs[linear_sum_assignment(costs)].mean())


@pytest.mark.parametrize("probe", [probes.shift, probes.shrink, probes.inflate, probes.deflate])
@settings(max_examples=10, deadline=None, derandomize=True)
@given(strength=st.floats(0.01, 0.6), seed=st.integers(0, 99))
def test_strength_is_the_true_transport_distance_in_units_of_spread(probe, strength, seed):
    x = cloud(seed=seed)
    expected = strength * np.sqrt(np.trace(covariance(x)))
    assert optimal_transport(x, probe(x, strength)) == pytest.approx(expected)
    assert probes.wasserstein(x, probe(x, strength)) == pytest.approx(expected, rel=1e-4)


def test_wasserstein_is_the_bures_formula_and_a_lower_bound():
    x, y = cloud(), 1.5 * cloud(seed=1)
    root = sqrtm(covariance(x))
    trace = np.trace(covariance(x) + covariance(y) - 2 * sqrtm(root @ covariance(y) @ root))
    assert probes.wasserstein(x, y) ** 2 == pytest.approx(np.sum((x.mean(0) - y.mean(0)) ** 2) + trace)
    assert probes.wasserstein(x, y) < optimal_transport(x, y)


@pytest.mark.parametrize("width", [2, 7, 128, 300])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 2e-5)])
def test_rotation_is_the_cayley_transform(width, dtype, tolerance):
    x = np.random.default_rng(0).normal(2, 1, (20, width)).astype(dtype)
    skew, identity = probes.skew_matrix(width, 0.3, seed=4).astype(float), np.eye(width)
    q = np.linalg.inv(identity - skew) @ (identity + skew)
    np.testing.assert_array_equal(skew, -skew.T)
    expected = x.mean(0) + (x - x.mean(0)) @ q.T
    np.testing.assert_allclose(probes.rotate(x, 0.3, seed=4), expected, atol=tolerance, rtol=0)
    np.testing.assert_allclose(probes.Rotation(width, 0.3, seed=4).matrix, q, atol=1e-12)


def test_skew_entries_have_the_variance_of_the_formula():
    entries = probes.skew_matrix(300, 0.1)[np.triu_indices(300, 1)]
    draws = np.random.default_rng(0).normal(size=(300, 300))
    literal = (0.1 * (draws - draws.T) / (2 * np.sqrt(300)))[np.triu_indices(300, 1)]
    assert entries.std() == pytest.approx(literal.std(), rel=0.02)


def test_one_rotation_serves_many_samples():
    rotation = probes.Rotation(6, 0.2, seed=3)
    for x in (cloud(), cloud(seed=1).astype(np.float32), cloud(seed=2)):
        np.testing.assert_array_equal(rotation(x), probes.rotate(x, 0.2, seed=3))
    with pytest.raises(InputError, match="5 features"):
        rotation(cloud(width=5))


def test_seeds_keep_their_meaning():
    """Shipped records rest on these streams."""
    x = np.eye(200)[:2]
    assert probes.shift(x, 1.0, seed=1)[0, -1] == pytest.approx(0.02966276, rel=1e-5)
    assert probes.rotate(x, 1.0, seed=1)[0, -1] == pytest.approx(0.00351089, rel=1e-5)


@pytest.mark.parametrize("planes", [[(0, 1)], [(0, 5)], [(0, 4), (3, 1)]])
def test_plane_rotation_has_low_rank_and_the_asked_distance(planes):
    x = cloud()
    y = probes.rotate_planes(x, 0.15, planes=planes)
    assert np.linalg.matrix_rank(y - x, tol=1e-9) == 2 * len(planes)
    assert probes.wasserstein(x, y) == pytest.approx(0.15 * probes.spread(x), rel=1e-5)
    np.testing.assert_allclose(pdist(y), pdist(x))
    np.testing.assert_allclose(y.mean(0), x.mean(0))


@pytest.mark.parametrize("shape", [(30, 5), (60, 200), (200, 60)])
def test_principal_axes_match_a_full_eigendecomposition(shape):
    x = cloud(*shape)
    values, vectors = np.linalg.eigh(covariance(x))
    variances, axes = probes.principal_axes(x, 3)
    np.testing.assert_allclose(variances, values[:-4:-1])
    np.testing.assert_allclose(np.abs(axes @ vectors[:, :-4:-1]), np.eye(3), atol=1e-7)


def test_random_direction_is_weaker_unless_matched():
    x = cloud(width=40)

    def moved(**options):
        change = probes.inflate(x, 0.1, direction="random", **options) - x
        assert np.linalg.matrix_rank(change, tol=1e-9) == 1
        return np.sqrt((change**2).sum(1).mean()) / probes.spread(x)

    assert moved() < 0.05
    assert moved(matched=True) == pytest.approx(0.1)


@pytest.mark.parametrize("shape", [(120, 6), (30, 80)])
def test_matching_reaches_the_distance(shape):
    x = cloud(*shape)
    target = 0.1 * probes.spread(x)
    strength = probes.match_strength(probes.rotate, x, target, seed=2)
    assert probes.wasserstein(x, probes.rotate(x, strength, seed=2)) == pytest.approx(target, rel=1e-3)
    assert probes.match_strength(probes.shrink, x, target) == pytest.approx(0.1)


def test_random_basis_is_orthogonal_and_unbiased():
    basis = probes.random_basis(200, seed=1)
    np.testing.assert_allclose(basis @ basis.T, np.eye(200), atol=1e-5)
    assert abs(np.trace(basis)) < 4


@pytest.mark.parametrize("probe", ALL)
def test_every_probe_keeps_its_input_and_precision_and_does_nothing_at_zero(probe):
    x = cloud().astype(np.float32)
    x.flags.writeable = False
    assert probe(x, 0.1).dtype == np.float32
    assert not np.array_equal(probe(x, 0.1), x)
    np.testing.assert_array_equal(probe(x, 0), x)
    np.testing.assert_allclose(probe(x.tolist(), 0.1), probe(x, 0.1), atol=1e-4)


@pytest.mark.parametrize("probe", ALL)
@pytest.mark.parametrize(
    ("x", "strength", "message"),
    [
        ([[1.0, 2.0]], 0.1, "at least 2 are needed"),
        ([[1, np.nan], [0, 0]], 0.1, "NaN"),
        (cloud(), -1, "must be"),
    ],
)
def test_bad_input_is_named(probe, x, strength, message):
    with pytest.raises(InputError, match=message):
        probe(x, strength)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: probes.rotate_planes(cloud(), 2.0), "quarter turn"),
        (lambda: probes.rotate_planes(cloud(), 0.1, planes=(0, 1)), "pairs of axes"),
        (lambda: probes.rotate_planes(cloud(), 0.1, planes=[(0, 1), (1, 2)]), "no axis twice"),
        (lambda: probes.rotate_planes(cloud(), 0.1, planes=[(0, 6)]), "6 principal axes"),
        (lambda: probes.deflate(cloud(), 0.99), "flattens"),
        (lambda: probes.inflate(np.ones((5, 3)), 0.1), "rows are equal"),
        (lambda: probes.rotate([1, 2, 3], 0.1), "needs two"),
        (lambda: probes.match_strength(probes.shrink, cloud(), 100.0), "cannot be reached"),
    ],
)
def test_the_impossible_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_shrinking_about_the_true_mean_gives_independent_rows():
    x = cloud()
    np.testing.assert_allclose(probes.shrink(x, 0.2, centre=np.zeros(6)), 0.8 * x)
    with pytest.raises(InputError, match="centre has 2 features"):
        probes.shrink(x, 0.2, centre=[0, 0])
