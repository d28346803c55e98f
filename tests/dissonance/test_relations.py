import numpy as np
import pytest
import torch

from assaybook.dissonance import recent_mean, relation_kernel, spectrum


def frame(bins, values):
    x = np.zeros(bins)
    x[list(values)] = list(values.values())
    return x


def test_reference_values():
    small = spectrum(frame(13, {0: 1, 4: 0.5, 7: 0.25}), bins_per_octave=12)
    np.testing.assert_allclose(small, frame(13, {0: 0.027310, 4: 0.026990, 7: 0.012254}), atol=1e-6)
    np.testing.assert_allclose(spectrum(frame(13, {0: 1, 1: 1}), bins_per_octave=12)[:2], 1 / 13)
    assert not spectrum(frame(13, {0: 1, 12: 1}), bins_per_octave=12).any()

    x, bins = frame(576, {216: 1, 240: 0.5, 258: 0.25}), [216, 240, 258]
    np.testing.assert_allclose(576 * spectrum(x)[bins], [0.274765, 0.271547, 0.123288], atol=1e-6)
    against = spectrum(x, reference=frame(576, {222: 1, 294: 0.5}))
    np.testing.assert_allclose(576 * against[bins], [1.160872, 0.335740, 0.281612], atol=1e-6)


@pytest.mark.parametrize(("bins", "width"), [(5, 12), (13, 12), (36, 12), (100, 24), (576, 72)])
@pytest.mark.parametrize("reference_shape", [None, (1,), (3,), (2, 3)])
@pytest.mark.parametrize("convert", [np.asarray, torch.tensor])
def test_the_fast_form_is_the_pair_sum_on_asymmetric_input(bins, width, reference_shape, convert):
    rng = np.random.default_rng(bins)
    x = rng.random((2, bins, 3)) ** 4
    other = x if reference_shape is None else rng.random((*reference_shape[:-1], bins, reference_shape[-1]))
    kernel, literal = relation_kernel(width), np.zeros_like(x)
    for k in range(bins):
        literal[:, k] = x[:, k] * (kernel[abs(k - np.arange(bins)) % width, None] * other).sum(-2) / bins
    fast = spectrum(convert(x), None if reference_shape is None else other, bins_per_octave=width)
    np.testing.assert_allclose(fast, literal, rtol=1e-12)


def test_a_kernel_of_ones_counts_pairs():
    x = np.random.default_rng(0).random((30, 4))
    total = spectrum(x, bins_per_octave=12, kernel=np.ones(12)).sum(0)
    np.testing.assert_allclose(total, x.sum(0) ** 2 / 30)


def test_gradients_match_finite_differences():
    values = np.random.default_rng(0).uniform(0.1, 1, (2, 27, 2))
    x, other = (torch.tensor(part, requires_grad=True) for part in values)
    assert torch.autograd.gradcheck(lambda a, b: spectrum(a, b, bins_per_octave=12), (x, other))
    assert spectrum(values[0], other, bins_per_octave=12).requires_grad


@pytest.mark.parametrize("frames", [1, 2, 5, 7, 16, 40])
@pytest.mark.parametrize("convert", [np.asarray, torch.tensor])
def test_recent_mean_includes_the_present_and_no_future(frames, convert):
    x = np.random.default_rng(0).random((3, 20))
    literal = np.stack([x[:, max(0, t - frames + 1) : t + 1].mean(1) for t in range(20)], 1)
    np.testing.assert_allclose(recent_mean(convert(x), frames), literal)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([[1, -1]], "decibels"),
        ([[1, np.nan]], "NaN"),
        ([torch.tensor([1, np.nan])], "NaN"),
        ([np.ones(3, complex)], "real"),
        ([[]], "empty"),
        ([np.ones((4, 3)), np.ones(5)], "same bins"),
        ([np.ones((4, 3)), np.ones((4, 2))], "same frames"),
    ],
)
def test_bad_input_is_named(arguments, cause):
    with pytest.raises(ValueError, match=cause):
        spectrum(*arguments)


def test_a_kernel_gets_its_gradient():
    peaks = np.random.default_rng(0).random((30, 3))
    kernel = torch.linspace(0, 1, 12, dtype=torch.float64, requires_grad=True)
    spectrum(peaks, kernel=kernel, bins_per_octave=12).sum().backward()
    lags = abs(np.arange(30)[:, None] - np.arange(30)) % 12
    np.testing.assert_allclose(kernel.grad, np.bincount(lags.ravel(), (peaks @ peaks.T).ravel()) / 30)
