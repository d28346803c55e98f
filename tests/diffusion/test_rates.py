"""Slopes and geometric means, against known power laws and SciPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from assaybook.base.errors import InputError
from assaybook.base.stats import mean_interval
from assaybook.diffusion.rates import geometric_mean, slopes


def noisy_power_law(repeats):
    n = np.tile([100, 1000, 10_000], repeats)
    noise = np.random.default_rng(0).gamma(10, 0.1, len(n))
    return pd.DataFrame({"setting": "a", "n": n, "repeat": np.arange(len(n)) // 3, "kl": n**-0.6 * noise})


def test_intervals_from_two_repeats_cover_the_true_slope():
    found = slopes(noisy_power_law(2000), "kl", by=["setting"])[("a",)]
    intervals = [mean_interval(pair) for pair in found.to_numpy().reshape(-1, 2)]
    assert found.mean() == pytest.approx(-0.6, abs=0.01)
    assert np.mean([each.low < -0.6 < each.high for each in intervals]) == pytest.approx(0.95, abs=0.02)


def test_a_repeat_that_lacks_a_size_is_refused():
    with pytest.raises(InputError, match="same two or more sizes"):
        slopes(noisy_power_law(2)[1:], "kl", by=["setting"])


def test_a_geometric_mean_has_students_interval_for_the_logarithms():
    values = [0.5, 2.0, 3.0, 7.0]
    found, ends = geometric_mean(values), stats.ttest_1samp(np.log(values), 0).confidence_interval()
    assert [found.value, found.low, found.high] == pytest.approx([stats.gmean(values), *np.exp(ends)])
    with pytest.raises(InputError, match="positive"):
        geometric_mean([1.0, 0.0])
