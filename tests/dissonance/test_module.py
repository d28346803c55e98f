"""`Transform`: one map at every sample rate, and a kernel that can be learned."""

import numpy as np
import pytest
import torch

from assaybook import dissonance


def chords(rate):
    """A semitone and a fifth, each of two sines."""
    times = torch.arange(2 * rate, dtype=torch.float64) / rate
    notes = torch.tensor([[440, 440 * 2 ** (1 / 12)], [440, 440 * 2 ** (7 / 12)]])
    return (0.3 * torch.sin(2 * np.pi * notes[..., None] * times)).sum(1).float()


@pytest.mark.parametrize("rate", [16_000, 24_000, 44_100])
def test_the_map_is_that_of_the_papers_rate(rate):
    expected = dissonance.features(chords(24_000).numpy(), 24_000).spectrum
    found = dissonance.Transform(rate)(chords(rate))
    assert found.shape == expected.shape
    np.testing.assert_allclose(found[..., 10:-10], expected[..., 10:-10], atol=0.02 * expected.max())


def test_a_planted_weight_is_learned_and_saved():
    sound, teacher = chords(16_000), dissonance.Transform(16_000)
    student = dissonance.Transform(16_000, learn_kernel=True)
    assert not list(teacher.parameters())
    teacher.kernel[6] = 0.25  # a semitone
    target, optimiser = teacher(sound), torch.optim.LBFGS(student.parameters(), max_iter=8)

    def loss():
        optimiser.zero_grad()
        error = ((student(sound) - target) / target.max()).square().sum()
        error.backward()
        return error

    optimiser.step(loss)
    assert student.kernel[6].item() == pytest.approx(0.25, abs=0.01)
    teacher.load_state_dict(student.state_dict())
    with torch.autocast("cpu"):
        found = teacher(sound)
    torch.testing.assert_close(found, student(sound), rtol=1e-5, atol=0)
