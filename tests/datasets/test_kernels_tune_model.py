"""The stand-in generator learns a language whose law is known, and its temperature does what it says."""

import numpy as np

from assaybook.datasets.kernels.tune_model import sample, train


def test_samples_follow_the_training_law():
    rng = np.random.default_rng(0)
    tunes = [[1, 2 if rng.random() < 0.75 else 3, 4, 0] for _ in range(1100)]
    model = train(tunes, 5, epochs=40)
    usual, cold = (sample(model, temperature, 400) for temperature in (1.0, 0.3))
    assert 0.6 < usual.count([1, 2, 4]) / 400 < 0.85 < cold.count([1, 2, 4]) / 400
    assert usual.count([1, 2, 4]) + usual.count([1, 3, 4]) > 360
