"""A user's function as a kernel, against the literal definitions and against the built-in kernels."""

import tracemalloc
from functools import partial

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from tests.kernels import reference

from assaybook import kernels, probes
from assaybook.base.errors import InputError

X, Y, Z = np.random.default_rng(0).normal(size=(3, 150, 6)) + np.reshape([3, 3.1, 3.3], (3, 1, 1))


def energy(a, b):
    return -cdist(a, b)


def cosine(a, b):
    """It depends on the origin, and overwrites its arguments."""
    a /= np.linalg.norm(a, axis=1, keepdims=True)
    b /= np.linalg.norm(b, axis=1, keepdims=True)
    return a @ b.T


def gaussian(a, b, sigma=2.0):
    return np.exp(-cdist(a, b, "sqeuclidean") / (2 * sigma**2))


@pytest.mark.parametrize("function", [energy, cosine])
@pytest.mark.parametrize(("n", "m", "group_size"), [(2, 3, 1), (70, 45, 1), (200, 100, 5)])
def test_every_relabelling_equals_brute_force(function, n, m, group_size):
    rows = np.r_[X, Y][: n + m].astype(np.float32)
    given = rows.copy()
    groups = np.arange(n + m) // group_size
    matrix = function(rows.astype(float), rows.astype(float))
    values = [reference.mmd(matrix, first, groups) for first in reference.relabellings(n, m, 40, 3, groups)]
    found = kernels.mmd_test(rows[:n], rows[n:], kernel=function, permutations=40, groups=groups, seed=3)
    np.testing.assert_allclose([found.statistic, *found.null], values, rtol=0, atol=1e-9 * np.std(values))
    assert found.p_value == reference.p_value(values)
    assert kernels.mmd(rows[:n], rows[n:], kernel=function, groups=groups).value == pytest.approx(values[0])
    assert f"kernel {function.__name__}(a, b)" in repr(found)
    np.testing.assert_array_equal(rows, given)


def test_it_agrees_with_a_built_in_kernel_wherever_one_is_taken():
    both = {"own": gaussian, "built in": kernels.Gaussian(bandwidth=2)}
    tests = kernels.mmd_tests(X, Y, kernels=both)
    assert tests["own"].p_value == tests["built in"].p_value
    np.testing.assert_allclose(tests["own"].null, tests["built in"].null, atol=1e-12)
    own, built_in = (kernels.closer_test(X, Y, Z, kernel=kernel) for kernel in both.values())
    assert (*own.distances, own.p_value) == pytest.approx((*built_in.distances, built_in.p_value))
    own, built_in = (probes.power_curves(X, X + 0.2, kernels={"k": kernel})["k"] for kernel in both.values())
    assert own.needed() == pytest.approx(built_in.needed(), rel=1e-3)


def test_many_tiles_and_blocks_cover_each_pair_once():
    x, y = np.random.default_rng(1).normal(size=(2, 1201, 2))
    expected = kernels.mmd(x, y, kernel=kernels.Gaussian(bandwidth=2)).value
    assert kernels.mmd(x, y, kernel=gaussian).value == pytest.approx(expected, rel=1e-8)


def test_memory_is_bounded_even_if_the_function_forms_every_difference(monkeypatch):
    monkeypatch.setattr("assaybook.kernels.own.MOST_DIFFERENCES", 2**16)
    x, y = np.random.default_rng(1).normal(size=(2, 150, 256))
    tracemalloc.start()
    found = kernels.mmd(x, y, kernel=lambda a, b: -np.linalg.norm(a[:, None] - b, axis=2))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8e6  # all the differences take 184 MB
    assert found.value == pytest.approx(kernels.mmd(x, y, kernel=energy).value)


@pytest.mark.filterwarnings("ignore::assaybook.kernels.SharedRowsWarning")
def test_exact_ties_count_against_rejection():
    rows = np.random.default_rng(2).integers(2, size=(24, 1)) + 0.1
    values = [reference.mmd(energy(rows, rows), first) for first in reference.relabellings(12, 12, 200)]
    found = kernels.mmd_test(rows[:12], rows[12:], kernel=energy, permutations=200)
    assert found.p_value == reference.p_value(values)


def test_a_function_may_use_torch_in_float32_and_be_undefined_between_a_row_and_itself():
    def in_torch(a, b):
        return -torch.cdist(torch.tensor(a).float(), torch.tensor(b).float())

    assert kernels.mmd(X, Z, kernel=in_torch).value == pytest.approx(
        kernels.mmd(X, Z, kernel=energy).value, 1e-3
    )
    rows = np.r_[X, Z]
    expected = reference.mmd(1 / (cdist(rows, rows) + np.eye(300)), np.arange(300) < 150)
    assert kernels.mmd(X, Z, kernel=lambda a, b: 1 / cdist(a, b)).value == pytest.approx(expected)


def test_functions_in_a_list_go_by_their_names():
    assert list(kernels.mmd_tests(X, Y, kernels=["cubic", energy])) == ["cubic", "energy"]
    assert list(kernels.mmd_tests(X, Y, kernels=energy)) == ["energy"]
    with pytest.raises(InputError, match="two kernels are called 'gaussian'"):
        kernels.mmd_tests(X, Y, kernels=["gaussian", partial(gaussian, sigma=3)])


def nan_for_one_row(a, b):
    return np.where((a[:, :1] == X[1, 0]) | (b[:, 0] == X[1, 0]), np.nan, a @ b.T)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a, b: b @ a.T, r"returned shape \(20, 21\).* 21 × 20 matrix"),
        (lambda a, b: 1.0, r"returned shape \(\)"),
        (lambda a, b: None, "returned None"),
        (lambda a, b: "near", "real numbers"),
        (lambda a, b: np.exp(-np.sum((a - b) ** 2)), "raised ValueError.* matrices of 21 and 20 rows"),
        (lambda a: a, "raised TypeError"),
        (nan_for_one_row, r"nan_for_one_row\(a, b\) returned NaN"),
        (lambda a, b: 1e200 * a @ b.T, "so large"),
        (lambda a, b: a**2 @ b.T, "not symmetric"),
        (lambda a, b: gaussian(a, b, np.median(cdist(a, b))), "fix its bandwidth"),
        (kernels.Gaussian, r"pass an object, Gaussian\(\)"),
    ],
)
def test_a_function_that_is_no_kernel_is_refused(function, message):
    with pytest.raises(InputError, match=message):
        kernels.mmd_test(X, Y, kernel=function)


@pytest.mark.parametrize("test", [kernels.mmdagg, kernels.mmd_fuse])
def test_a_function_has_no_bandwidth_to_aggregate_over(test):
    with pytest.raises(InputError, match="nor has a function"):
        test(X, Y, families=[energy])
