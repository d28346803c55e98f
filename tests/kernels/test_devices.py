"""The torch path gives the NumPy path's results: on the CPU always, and on CUDA where there is one."""

from functools import partial

import numpy as np
import pytest
import torch

from assaybook import kernels
from assaybook.kernels.backend import Backend

needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
RNG = np.random.default_rng(0)
Z = RNG.normal(size=(600, 24)).astype(np.float32) + 2
Z[1] = Z[0]
CALLS = {
    **{name: partial(kernels.mmd_test, kernel=name) for name in kernels.KERNELS},
    "function": partial(kernels.mmd_test, kernel=lambda a, b: np.tanh(a) @ np.tanh(b).T),
    "groups": partial(kernels.mmd_test, groups=np.arange(600) // 5),
    "mmdagg": partial(kernels.mmdagg, count=3, permutations=199),
    "mmdagg, published": partial(
        kernels.mmdagg, count=3, permutations=199, grid="published", resampling="permutation"
    ),
    "mmd_fuse": partial(kernels.mmd_fuse, count=3, permutations=199),
    "closer": lambda x, y, **options: kernels.closer_test(x, y[:100], y[100:], **options),
    "kid": kernels.kid,
    "kad": kernels.kad,
    "cmmd": partial(kernels.cmmd, biased=True),
    "subsets": partial(kernels.kid_subsets, subset_size=100),
}


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", CALLS)
def test_torch_agrees_with_numpy(monkeypatch, name, dtype, device):
    x, y = np.split(Z.astype(dtype), 2)
    expected = CALLS[name](x, y)
    if device == "cpu":
        monkeypatch.setattr(Backend, "chosen", lambda *_: Backend(torch, "cpu"))
    found = CALLS[name](x, y, device=device)
    if isinstance(expected, kernels.Score):
        assert found.value == pytest.approx(expected.value, rel=1e-3)
    else:
        assert found.p_value == pytest.approx(expected.p_value, abs=0.011 if "mmdagg" in name else 1e-9)


def test_auto_is_a_gpu_if_there_is_one():
    assert Backend.chosen("auto").on_gpu == torch.cuda.is_available()
    assert not Backend.chosen(None, Z).on_gpu


@needs_cuda
def test_cuda_tensors_choose_cuda_and_tf32_costs_no_digits():
    x, y = torch.tensor(Z, device="cuda").chunk(2)
    assert Backend.chosen(None, x, y).on_gpu
    assert Backend(torch, "cuda").has_true_float32
    torch.set_float32_matmul_precision("high")
    try:
        result = kernels.mmd_test(x, y)
    finally:
        torch.set_float32_matmul_precision("highest")
    np.testing.assert_allclose(
        result.null, kernels.mmd_test(Z[:300], Z[300:]).null, atol=3e-5 * result.null_sd
    )


@needs_cuda
@pytest.mark.parametrize("test", [kernels.classifier_test, kernels.learned_kernel_test])
def test_training_on_cuda(test):
    assert test(Z[:300], Z[300:] + 0.5, device="cuda").rejected
