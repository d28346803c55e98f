import subprocess
import sys
import warnings

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import average_precision_score, roc_auc_score

from assaybook import antispoof
from assaybook.base.errors import InputError


def one_by_one(bonafide, spoof):
    """The ASVspoof rule by brute force: the EER and its threshold."""
    trials = sorted([(score, 0) for score in bonafide] + [(score, 1) for score in spoof])
    points = []
    for k in range(len(trials) + 1):
        frr = sum(kind == 0 for _, kind in trials[:k]) / len(bonafide)
        far = sum(kind == 1 for _, kind in trials[k:]) / len(spoof)
        points.append((abs(frr - far), k, (frr + far) / 2))
    _, k, value = min(points)
    return value, trials[k - 1][0] if k else trials[0][0] - 0.001


def samples(count, *, decimals=12):
    rng = np.random.default_rng(1)
    for _ in range(count):
        yield tuple(rng.normal(mean, 1, rng.integers(1, 25)).round(decimals) for mean in (1, 0))


@pytest.mark.parametrize(
    ("bonafide", "spoof", "official", "shared", "min_dcf"),
    [
        ([2, 3], [0, 1], 0, 0, 0),
        ([0, 1], [2, 3], 1, 1, 1),
        ([0, 0], [0, 0], 1, 0.5, 1),
        ([0.9, 0.8, 0.3], [0.7, 0.4, 0.2, 0.1], 7 / 24, 7 / 24, 0.5),
        ([1, 1, 1, 1], [1, 1, 0, 0], 0.5, 1 / 3, 0.5),
    ],
)
def test_values_worked_by_hand(bonafide, spoof, official, shared, min_dcf):
    for ties, expected in [("official", official), ("shared", shared)]:
        curve = antispoof.det_curve(bonafide, spoof, ties=ties)
        assert (curve.eer().value, curve.min_dcf()) == pytest.approx((expected, min_dcf))


def test_the_convention_is_the_mean_of_the_two_rates_where_they_are_closest():
    result = antispoof.eer([0.9, 0.8, 0.3], [0.7, 0.4, 0.2, 0.1])
    assert (round(result.value, 6), result.threshold) == (0.291667, 0.4)


@pytest.mark.parametrize(("ties", "decimals"), [("official", 0), ("official", 12), ("shared", 12)])
def test_eer_equals_brute_force(ties, decimals):
    for bonafide, spoof in samples(200, decimals=decimals):
        result = antispoof.det_curve(bonafide, spoof, ties=ties).eer()
        assert (result.value, result.threshold) == one_by_one(bonafide, spoof)


def test_ties_within_a_class_change_nothing():
    for bonafide, spoof in samples(200, decimals=0):
        result = antispoof.det_curve(bonafide + 0.5, spoof).eer()
        official = antispoof.det_curve(bonafide + 0.5, spoof, ties="official").eer()
    assert (result.value, official.threshold) == one_by_one(bonafide + 0.5, spoof)
    gaps = {t: abs(np.mean(bonafide + 0.5 <= t) - np.mean(spoof > t)) for t in [*bonafide + 0.5, *spoof]}
    assert gaps[result.threshold] == min(gaps.values())


def test_shared_ties_equal_ties_broken_at_random():
    rng = np.random.default_rng(0)
    bonafide, spoof = rng.normal(2, 1, 20_000).round(), rng.normal(0, 1, 30_000).round()
    broken = antispoof.eer(bonafide + rng.random(20_000) / 2, spoof + rng.random(30_000) / 2).value
    assert antispoof.eer(bonafide, spoof).value == pytest.approx(broken, abs=0.005)
    assert antispoof.eer(bonafide, spoof, ties="official").value > broken + 0.1


@pytest.mark.parametrize("decimals", [0, 12])
def test_auroc_and_ap_equal_scikit_learn(decimals):
    for bonafide, spoof in samples(25, decimals=decimals):
        labels, scores = np.r_[np.ones(len(bonafide)), np.zeros(len(spoof))], np.r_[bonafide, spoof]
        full = antispoof.det_curve(bonafide, spoof)
        assert full.auroc() == pytest.approx(roc_auc_score(labels, scores))
        assert full.average_precision() == pytest.approx(average_precision_score(labels, scores))
        assert full.average_precision("spoof") == pytest.approx(average_precision_score(1 - labels, -scores))
        assert (full.corners().auroc(), full.corners().min_dcf()) == pytest.approx(
            (full.auroc(), full.min_dcf())
        )


def test_normal_scores_give_the_closed_forms():
    normal = stats.norm.ppf((np.arange(20_000) + 0.5) / 20_000)
    bonafide, spoof = 2 + 2 * normal, -2 + 2 * normal  # true log-likelihood ratios
    curve = antispoof.det_curve(bonafide, spoof)
    assert curve.eer().value == pytest.approx(stats.norm.cdf(-1), abs=1e-4)
    assert curve.auroc() == pytest.approx(stats.norm.cdf(2**0.5), abs=1e-4)
    assert antispoof.actual_dcf(bonafide, spoof) == pytest.approx(curve.min_dcf(), abs=3e-4)
    assert antispoof.cllr([0, 0], [0]) == pytest.approx(1)


@pytest.mark.parametrize("decimals", [0, 12])
def test_the_bisected_bootstrap_equals_plain_resampling(decimals):
    rng = np.random.default_rng(0)
    bonafide, spoof = rng.normal(1.5, 1, 150).round(decimals), rng.normal(0, 1, 400).round(decimals)
    draws = [antispoof.eer(rng.choice(bonafide, 150), rng.choice(spoof, 400)).value for _ in range(3000)]
    interval = antispoof.det_curve(bonafide, spoof).eer_interval(resamples=20_000)
    assert [interval.low, interval.high] == pytest.approx(np.quantile(draws, [0.025, 0.975]), abs=0.005)


def test_reversed_scores_are_reported_and_not_flipped():
    with pytest.warns(antispoof.PolarityWarning, match="100.0%"):
        assert antispoof.eer([-1, -0.9], [0.9, 1]).value == 1


def test_constant_scores_are_not_called_reversed():
    with warnings.catch_warnings(action="error"):
        assert antispoof.eer([0, 0], [0, 0], ties="official").value == 1


@pytest.mark.parametrize(
    ("bonafide", "message"),
    [([1, np.nan], "NaN"), ([np.inf], "infinite"), ([], "empty"), ([[1, 2]], "axes"), (["a"], "numbers")],
)
def test_bad_scores_are_refused(bonafide, message):
    with pytest.raises(InputError, match=message):
        antispoof.eer(bonafide, [0, 0.5])


def test_tandem_costs_of_a_perfect_and_of_a_useless_countermeasure():
    verifier = antispoof.VerifierErrors(miss=0.1, false_accept=0.2, spoof_accept=0.6)
    floor = 0.9405 * 0.1 + 0.095 * 0.2
    perfect, useless = antispoof.det_curve([2, 3], [0, 1]), antispoof.det_curve([0, 1], [2, 3])
    assert perfect.min_tdcf(verifier, year=2019) == 0
    assert perfect.min_tdcf(verifier, year=2021) == pytest.approx(floor / (floor + 0.3))
    assert [useless.min_tdcf(verifier, year=year) for year in (2019, 2021)] == pytest.approx([1, 1])
    with pytest.raises(InputError, match="undefined"):
        perfect.min_tdcf(antispoof.VerifierErrors(0.1, 0.2, 0), year=2019)


def test_metrics_run_on_current_numpy_without_warnings_or_torch():
    source = "import sys; from assaybook.antispoof import eer, evaluate; eer([1], [0]); print('torch' in sys.modules)"
    done = subprocess.run([sys.executable, "-W", "error", "-c", source], capture_output=True, text=True)
    assert (done.stdout.strip(), done.stderr) == ("False", "")


def test_the_threshold_of_saturated_scores_does_not_reject_everything():
    found = antispoof.eer([1] * 95 + [0] * 5, [1] * 10 + [0] * 90)
    assert found.threshold == 0
