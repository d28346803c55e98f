"""The exact test against float64 brute force on the same relabellings."""

import hashlib
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tests.kernels import reference

from assaybook import kernels
from assaybook.kernels import estimator, pool

pytestmark = pytest.mark.filterwarnings("ignore::assaybook.kernels.SharedRowsWarning")


@pytest.fixture(autouse=True)
def float32_at_every_size(monkeypatch):
    monkeypatch.setattr(estimator, "SMALL_WORK", 0)


def assert_matches_brute_force(x, y, names=tuple(kernels.KERNELS), groups=None, permutations=49, seed=0):
    results = kernels.mmd_tests(x, y, kernels=names, permutations=permutations, groups=groups, seed=seed)
    for name, result in results.items():
        values, p = reference.permutation_test(x, y, name, permutations, seed, groups)
        assert result.p_value == p, name
        tolerance = 1e-3 * max(values[1:].std(), abs(values[0])) + 1e-15
        np.testing.assert_allclose(
            [result.statistic, *result.null], values, rtol=0, atol=tolerance, err_msg=name
        )


def pooled(kind, rng, rows=150):
    normal = rng.normal(size=(rows, 12))
    return {
        "float64": normal,
        "float32": normal.astype(np.float32),
        "float16": normal.astype(np.float16),
        "integers": rng.integers(0, 256, size=(rows, 12), dtype=np.uint8),
        "offset": normal + 1e3,
        "offset in float32": (normal + 300).astype(np.float32),
        "tiny": normal * 1e-25,
        "small": (normal * 1e-4).astype(np.float32),
        "large": (normal * 1e6).astype(np.float32),
        "huge": (normal * 1e20).astype(np.float32),
        "duplicates": normal[rng.integers(6, size=rows)],
        "near duplicates": normal[rng.integers(40, size=rows)] + 1e-5 * normal,
        "ties": rng.integers(3, size=(rows, 1)),
        "heavy tails": rng.standard_cauchy((rows, 3)),
        "constant columns": np.hstack([normal, np.full((rows, 3), 7.0)]),
    }[kind]


@pytest.mark.parametrize(
    "kind",
    [
        *(
            "float64",
            "float32",
            "float16",
            "integers",
            "offset",
            "offset in float32",
            "tiny",
            "small",
            "large",
        ),
        *("huge", "duplicates", "near duplicates", "ties", "heavy tails", "constant columns"),
    ],
)
@pytest.mark.parametrize("n", [75, 4])
def test_p_values_equal_brute_force(kind, n):
    z = pooled(kind, np.random.default_rng(n))
    assert_matches_brute_force(z[:n], z[n:])


@pytest.mark.parametrize("far", ["offset", "outlier", "cluster"])
def test_distance_kernels_keep_their_digits_far_from_the_origin(far):
    z = np.random.default_rng(0).normal(size=(150, 12))
    z[{"offset": slice(None), "outlier": slice(1), "cluster": slice(None, None, 6)}[far]] += 1e8
    assert_matches_brute_force(z[:70], z[70:], ["gaussian", "l1_exponential", "l2_exponential", "matern"])


@settings(max_examples=30, deadline=None, derandomize=True, database=None)
@given(n=st.integers(2, 9), m=st.integers(2, 9), width=st.integers(1, 5), seed=st.integers(0, 999))
def test_tiny_sets_where_relabellings_repeat(n, m, width, seed):
    z = np.random.default_rng(seed).normal(size=(n + m, width)).astype(np.float32)
    assert_matches_brute_force(z[:n], z[n:], ["cubic", "gaussian"], seed=seed)


def test_a_near_tie_is_settled_in_float64():
    """Two rows a hair apart, one in each set: relabellings that swap just them differ in the 9th digit."""
    for step in (1e-8, -1e-8):
        x, y = np.array([[0.0], [1.0], [2.5]]), np.array([[1.0 + step], [3.0], [4.5]])
        assert_matches_brute_force(x, y, permutations=199)


@pytest.mark.parametrize("scale", [0.01, 0.05, 1e4])
def test_scale_multiplies_the_median_squared_distance(scale):
    z = np.random.default_rng(1).normal(size=(120, 6)).astype(np.float32)
    result = kernels.mmd_test(z[:50], z[50:], kernel=kernels.Gaussian(scale=scale), permutations=99)
    values, p = reference.permutation_test(z[:50], z[50:], "gaussian", 99, scale=scale)
    assert result.p_value == p
    assert result.null_sd == pytest.approx(values[1:].std(), rel=1e-3)


def test_groups_of_any_size_and_order():
    rng = np.random.default_rng(2)
    groups = np.concatenate(
        [np.arange(5), rng.integers(5, size=195), np.repeat([5, 6, 7, 8], [150, 1, 7, 42])]
    )
    z = rng.normal(size=(400, 5)) + rng.normal(size=(9, 5))[groups]
    assert_matches_brute_force(z[:200], z[200:], ["cubic", "gaussian"], groups, permutations=19)
    names = np.array([f"track {9 - group}" for group in groups])
    as_pair = kernels.mmd_test(z[:200], z[200:], groups=(names[:200], names[200:].tolist()))
    assert as_pair == kernels.mmd_test(z[:200], z[200:], groups=groups)


def test_many_tiles_across_and_down():
    z = np.random.default_rng(3).normal(size=(2150, 3))
    assert_matches_brute_force(z[:900], z[900:], ["gaussian"], permutations=4)


def test_the_subsampled_median_is_close_and_ignores_the_labels():
    z = np.random.default_rng(4).normal(size=(pool.EXACT_MEDIAN_ROWS + 1, 2)).astype(np.float32)
    bandwidths = {kernels.mmd(z[:n], z[n:]).bandwidth for n in (10, 2500)}
    assert list(bandwidths) == [pytest.approx(2 * np.sqrt(np.log(2)), rel=0.03)]


def test_memory_grows_with_the_rows_not_their_square():
    def peak(n):
        x, y = np.random.default_rng(5).normal(size=(2, n, 4)).astype(np.float32)
        tracemalloc.start()
        kernels.mmd_test(x, y + 1, permutations=19)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(8000) < 1.5 * peak(4000) < 8000**2 * 4


def test_relabellings_never_change():
    """Shipped records depend on them."""
    first = kernels.splits(300, 200, permutations=400, seed=7)
    assert hashlib.sha256(first.tobytes()).hexdigest()[:16] == "0279397e04cf4dc3"
    assert (first[:11] == kernels.splits(300, 200, permutations=10, seed=7)).all()


def test_relabellings_are_uniform():
    _, counts = np.unique(kernels.splits(2, 3, permutations=20000)[1:], axis=0, return_counts=True)
    assert len(counts) == 10
    assert abs(counts - 2000).max() < 4 * np.sqrt(2000)


def test_sharing_a_pass_changes_no_result():
    x, y = np.random.default_rng(6).normal(size=(2, 200, 9))
    together = kernels.mmd_tests(x, y, kernels={"a": "cubic", "b": kernels.Matern(nu=2.5, scale=0.3)})
    assert together["b"].p_value == kernels.mmd_test(x, y, kernel=kernels.Matern(nu=2.5, scale=0.3)).p_value


def test_matern_and_rational_quadratic_agree_with_scikit_learn():
    from sklearn.gaussian_process import kernels as theirs

    z, first = np.random.default_rng(7).normal(size=(40, 3)), np.arange(40) < 15
    for ours, matrix in [
        (kernels.Matern(nu=1.5, bandwidth=2), theirs.Matern(2, nu=1.5)(z)),
        (kernels.Matern(nu=2.5, bandwidth=2), theirs.Matern(2, nu=2.5)(z)),
        (kernels.RationalQuadratic(shape=0.3, bandwidth=2), theirs.RationalQuadratic(2, alpha=0.3)(z)),
    ]:
        assert kernels.mmd(z[:15], z[15:], kernel=ours).value == pytest.approx(reference.mmd(matrix, first))


@pytest.mark.parametrize("test", [kernels.mmd_test, kernels.mmdagg, kernels.mmd_fuse, kernels.frechet_test])
def test_a_test_that_cannot_reject_says_so_and_too_many_permutations_are_refused(test):
    x, y = np.random.default_rng(0).normal(size=(2, 50, 4))
    for found in (test(x, y + 9, permutations=10), test(x[:3], y[:3] + 9)):
        assert not found.can_reject
        assert "cannot reject at level 0.05" in repr(found)
    assert "no difference is detected" in repr(test(x, y))
    with pytest.raises(ValueError, match="the limit for 100 rows is 262,144"):
        test(x, y, permutations=10**8)
