"""What may be passed in, and the message for what may not."""

import numpy as np
import pandas as pd
import pytest
import torch

from assaybook import kernels
from assaybook.base.errors import InputError

X, Y = np.random.default_rng(0).normal(size=(2, 12, 3))
PAIRWISE = [
    *(kernels.kid, kernels.kad, kernels.cmmd, kernels.mmd, kernels.kid_subsets, kernels.mmd_test),
    *(kernels.mmd_tests, kernels.mmdagg, kernels.mmd_fuse, kernels.frechet_test, kernels.classifier_test),
    *(kernels.learned_kernel_test, lambda x, y: kernels.closer_test(x, y, y)),
]


@pytest.mark.parametrize("function", [*PAIRWISE, kernels.frechet_distance])
@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.where(np.arange(12)[:, None] == 4, np.nan, Y), "NaN or infinite values in 1 row.*index 4"),
        (Y[:, :2], "differ in width: .* has 3 and .* has 2"),
        (Y[:1], "at least 2 are needed"),
        (Y[:, :0], "no columns"),
        (Y[None], "axes"),
        ([["a", "b", "c"]] * 3, "real numbers"),
    ],
)
def test_bad_sets(function, y, message):
    with pytest.raises(InputError, match=message):
        function(X, y)


@pytest.mark.parametrize("function", PAIRWISE)
def test_degenerate_and_shared_rows(function):
    with pytest.raises(InputError, match="same point"):
        function(np.ones((12, 3)), np.ones((12, 3)))
    with pytest.warns(kernels.SharedRowsWarning) as caught:
        function(X.astype(np.float32), np.vstack([Y, X[:2].astype(np.float32)]))
    assert "2 of the 14 rows" in str(caught[0].message)


@pytest.mark.filterwarnings("ignore::assaybook.kernels.SharedRowsWarning")
@pytest.mark.parametrize("function", [*PAIRWISE, kernels.frechet_distance])
def test_values_that_overflow(function):
    with pytest.raises(InputError, match="so large"):
        function(X * 1e200, Y * 1e200)


@pytest.mark.parametrize("kernel", ["gaussian", "l1_exponential"])
@pytest.mark.parametrize("rows", [20, 400])
def test_mostly_duplicates_give_no_bandwidth(kernel, rows):
    x, y = np.random.default_rng(1).normal(size=(2, rows, 40)).astype(np.float32)
    with pytest.raises(InputError, match="median distance is 0"):
        kernels.mmd_test(np.repeat(x[:1], 5 * rows, axis=0), y, kernel=kernel)
    with pytest.raises(InputError, match="median distance is 0"):
        kernels.kad(np.repeat(x[:1], rows, axis=0), y)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: kernels.mmd_test(X, Y, kernel="gausian"), "did you mean 'gaussian'"),
        (lambda: kernels.mmd_test(X, Y, permutations=0), "permutations"),
        (lambda: kernels.mmd_test(X, Y, alpha=5), "alpha"),
        (lambda: kernels.mmd_test(X, Y, seed=-1), "seed"),
        (lambda: kernels.mmd_test(X, Y, device="mps"), "device"),
        (lambda: kernels.mmd_test(X, Y, groups=range(12)), "one label to each row"),
        (lambda: kernels.mmd_test(X, Y, groups=3), "one label to each row"),
        (lambda: kernels.mmd_test(X, Y, groups=(range(12), range(12))), "group 0 has rows in both x and y"),
        (lambda: kernels.mmd_test(X, Y, groups=["a"] * 12 + list(range(12))), "x are in one group"),
        (lambda: kernels.mmd_test(X, Y, groups=[*range(23), np.nan]), "missing labels"),
        (
            lambda: kernels.mmd_test(X, Y, groups=pd.Series([*range(23), None], dtype="Int64")),
            "missing labels",
        ),
        (lambda: kernels.mmd_tests(X, Y, kernels={}), "empty"),
        (lambda: kernels.Gaussian(scale=0), "scale"),
        (lambda: kernels.Gaussian(scale=2, bandwidth=1), "not both"),
        (lambda: kernels.Matern(nu=2), "1.5 or 2.5"),
        (lambda: kernels.kad(X, Y, bandwidth=-1), "bandwidth"),
        (lambda: kernels.mmdagg(X, Y, families=["cubic"]), "with a bandwidth"),
        (lambda: kernels.mmdagg(X, Y[1:], resampling="swap"), "equal size"),
        (lambda: kernels.mmdagg(X, Y, grid="publish"), "did you mean 'published'"),
        (lambda: kernels.classifier_test(X, Y[:3]), "at least 4"),
        (lambda: kernels.closer_test(X, Y[:6], Y[6:]), "at least 10"),
    ],
)
def test_bad_options(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_containers_and_layouts_agree_and_are_left_untouched():
    expected, frozen = kernels.mmd_test(X, Y), X.copy()
    frozen.flags.writeable = False
    for x in (frozen, X.tolist(), pd.DataFrame(X), np.asfortranarray(X), torch.tensor(X, requires_grad=True)):
        assert kernels.mmd_test(x, Y) == expected
    half = torch.tensor(X).bfloat16()
    assert kernels.kid(half, Y).value == kernels.kid(half.double(), Y).value


@pytest.mark.parametrize("test", [kernels.classifier_test, kernels.learned_kernel_test])
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_training_ignores_and_keeps_torchs_global_state(test, mode):
    expected, state = test(X, Y, steps=3), torch.get_rng_state()
    with mode():
        assert test(X, Y, steps=3) == expected
    assert torch.equal(state, torch.get_rng_state())


def test_data_frames_are_matched_by_column_name():
    a, b = (pd.DataFrame(rows * [1, 10, 100], columns=["e2", "e10", "e1"]) for rows in (X, Y))
    assert kernels.kid(a, b.sort_index(axis=1)).value == kernels.kid(a, b).value


def test_groups_may_be_a_list_of_tensors():
    labels = torch.arange(24) // 2
    assert kernels.kid(X, Y, groups=list(labels)).value == kernels.kid(X, Y, groups=labels.tolist()).value
