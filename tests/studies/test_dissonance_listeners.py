import numpy as np
import pandas as pd
import pytest

from assaybook.datasets.dissonance.listeners import SETS, read_ratings
from assaybook.dissonance import Timbre, roughness
from assaybook.lab.records import Record
from assaybook.studies import dissonance_listeners as listeners

RATINGS = [9, 7, 4, 3, 2, 8, 1, 4]  # of the intervals from 1 to 8 semitones


def saved(path, header, separator=","):
    rows = [header, *([f"C4 {60 + step}", str(rating)] for step, rating in enumerate(RATINGS, 1))]
    path.write_text("\n".join(map(separator.join, rows)), encoding="utf-8-sig")
    return path


def test_partial_r_is_the_correlation_of_regression_residuals():
    rng = np.random.default_rng(0)
    sizes = rng.choice([2, 3, 6], 50)
    x, y = rng.normal(size=(2, 50)) + sizes
    design = pd.get_dummies(sizes).to_numpy(float)
    residuals = [v - design @ np.linalg.lstsq(design, v)[0] for v in (x, y)]
    assert listeners.partial_r(x, y, sizes) == pytest.approx(np.corrcoef(*residuals)[0, 1])


def test_a_column_name_sets_the_direction(tmp_path):
    files = [
        saved(tmp_path / "a.csv", ["notes", "dissonance"]),
        saved(tmp_path / "b.csv", ["Notes", "Consonance"], separator=";"),
    ]
    up, down = (listeners.agreement(sources=[file], timbre="sine", resamples=20, seed=0) for file in files)
    assert up["normalised"][0] == -down["normalised"][0] > 0.8


def test_roughness_is_near_its_published_correlation(outside_data):
    """Harrison and Pearce (2020) report a partial r of 0.770 on these chords, with 11 harmonics."""
    outside_data("consonance")
    tables = [read_ratings(source) for source in SETS["Bowling 2018"]]
    chords, ratings = [c for own, _ in tables for c in own], np.concatenate([own for _, own in tables])
    scores = np.array([roughness(c, timbre=Timbre(tuple(1 / np.arange(1, 12)))) for c in chords])
    assert len(chords) == 298
    assert listeners.partial_r(scores, ratings, np.array([*map(len, chords)])) == pytest.approx(
        0.770, abs=0.04
    )


def test_the_record_holds_no_value_for_a_single_chord():
    trials = Record("dissonance/listeners").trials.values()
    assert max(np.size(value) for trial in trials for value in trial.outputs.values()) == 3


def test_an_own_kernel_is_scored_beside_the_papers_on_the_same_draws(tmp_path):
    """Two sines make one pair, so a kernel that is the ratings themselves agrees with them almost wholly."""

    def rated(semitones):
        return np.interp(round(semitones), range(9), [0, *RATINGS])

    file = saved(tmp_path / "a.csv", ["notes", "dissonance"])
    case = {"sources": [file], "timbre": "sine", "resamples": 20, "seed": 0}
    own, paper = listeners.own_agreement(kernel=rated, **case), listeners.agreement(**case)
    assert own["own_normalised"][0] > 0.99 > paper["normalised"][0]
    np.testing.assert_array_equal(own["dmax"], paper["dmax"])
    lead = own["own_normalised"][0] - paper["normalised"][0]
    assert own["own_normalised_over_normalised"][0] == pytest.approx(lead, abs=0.002)
