"""Intervals against the true metrics of simulated detectors."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from assaybook import antispoof
from assaybook.antispoof import resampling


def coverage(trials, speakers, spread, eer, repeats):
    """How often the intervals of the EER and the minDCF hold the truth. `spread` is the speakers' own SD."""
    rng, sd = np.random.default_rng([trials, speakers]), np.hypot(1, spread)
    gap, thresholds = 2 * norm.isf(eer) * sd, np.linspace(-5, 12, 4001)
    truth = eer, (1.9 * norm.cdf(thresholds, gap, sd) + norm.sf(thresholds, 0, sd)).min()
    held = np.zeros(2)
    for seed in range(repeats):
        classes = []
        for mean in (gap, 0):
            speaker = rng.integers(speakers or 1, size=trials)
            score = rng.normal(mean, spread, speakers or 1)[speaker] + rng.normal(size=trials)
            classes.append(pd.DataFrame({"score": score, "speaker": speaker}))
        curve, named = (
            antispoof.det_curve(*(rows.score for rows in classes)),
            resampling.speakers_of(*classes),
        )
        found = (
            resampling.eer_interval(curve, named, 100, seed),
            resampling.rank_intervals(curve, named, None, 100, seed)["min_dcf"],
        )
        held += [each.low <= true <= each.high for each, true in zip(found, truth, strict=True)]
    return held / repeats


@pytest.mark.parametrize(("trials", "speakers", "spread"), [(20, 0, 0), (150, 0, 0), (400, 10, 1)])
def test_intervals_hold_the_truth(trials, speakers, spread):
    assert coverage(trials, speakers, spread, 0.1, repeats=150).min() >= 0.93


@pytest.mark.slow
@pytest.mark.parametrize(("speakers", "spread"), [(0, 0), *itertools.product([5, 20, 67], [0.4, 1])])
@pytest.mark.parametrize("eer", [0.02, 0.1, 0.25])
@pytest.mark.parametrize("trials", [20, 150, 2000])
def test_intervals_hold_the_truth_at_every_size(trials, eer, speakers, spread):
    found = coverage(trials, speakers, spread, eer, repeats=400)
    print("coverage", trials, eer, speakers, spread, *found)
    assert found.min() >= 0.93


def test_ten_trials_with_no_error_prove_little(write):
    rows = [f"b{i} - bonafide {i + 1}\ns{i} A spoof {-i}\n" for i in range(5)]
    result = antispoof.evaluate(write("scores.txt", "".join(rows)))
    table = result.intervals().set_index("metric")
    assert list(table.loc["eer"]) == pytest.approx([0, 0, 1 - 0.025 ** (1 / 5)])
    assert (table.high - table.low).min() > 0.5
    assert result.by_attack().high[0] == table.high["eer"]


def test_copies_of_each_speakers_trials_add_no_certainty(write):
    rng, widths = np.random.default_rng(0), []
    scores = rng.normal([2, 0], 1, (60, 2))
    for copies in (1, 30):
        rows = (
            f"S{speaker},t{speaker}{label}{copy},{label},{score}\n"
            for speaker, pair in enumerate(scores)
            for label, score in zip(("bonafide", "spoof"), pair, strict=True)
            for copy in range(copies)
        )
        result = antispoof.evaluate(write("scores.csv", "speaker,trial,label,score\n" + "".join(rows)))
        widths.append([(table.high - table.low)[0] for table in (result.intervals(), result.by_attack())])
    assert widths[1] == pytest.approx(widths[0], rel=0.2)
