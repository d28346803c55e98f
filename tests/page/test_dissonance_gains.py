"""The intervals for a gain, on runs whose errors are made up so that each has a closed form."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from assaybook.base.stats import extreme
from assaybook.page.dissonance_gains import gain, gains

SONGS, SEEDS = 400, 6


def runs_with(**extra_errors):
    """One task. Each keyword is a control's errors beyond those of "ds", as (seeds, songs), times the songs."""
    rows = []
    for condition, extra in {"ds": 0, **extra_errors}.items():
        for seed, errors in enumerate((0.5 + np.broadcast_to(extra, (SEEDS, SONGS))) / SONGS):
            found = {"r2": 1 - errors.sum(), "errors": errors, "shares": np.full(SONGS, 1 / SONGS)}
            rows.append({"task": "a", "condition": condition, "seed": seed, **found})
    return pd.DataFrame(rows)


def test_a_gain_covers_whichever_chance_is_larger():
    rng = np.random.default_rng(0)
    by_seed, by_song = rng.normal(0.1, 0.05, SEEDS), rng.normal(0.1, 0.3, SONGS)
    runs = runs_with(seeds=by_seed[:, None], songs=by_song + 1e-3 * by_seed[:, None])
    for control, values, tolerance in [("seeds", by_seed, 1e-9), ("songs", by_song, 0.004)]:
        found = gain(runs, "ds", control)
        expected = stats.ttest_1samp(values, 0).confidence_interval()
        assert (found.low, found.high) == pytest.approx(expected, abs=tolerance)
    table = gains(runs, "ds", ["seeds", "songs"])
    assert table.song_low["seeds"] == pytest.approx(by_seed.mean())
    assert table.song_low["songs"] == gain(runs, "ds", "songs").low


def test_the_least_gain_allows_for_the_choice_at_its_upper_end_only():
    near = np.random.default_rng(1).normal(0, 0.05, SEEDS)
    runs = runs_with(near=near[:, None], far=near[:, None] + 1)
    found = extreme(min, partial(gain, runs, "ds"), ["far", "near"])
    test = stats.ttest_1samp(near, 0)
    expected = near.mean(), test.confidence_interval().low, test.confidence_interval(0.975).high
    assert (found.value, found.low, found.high) == pytest.approx(expected)
