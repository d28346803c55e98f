"""Paired differences against the truth of simulated detectors, a plain bootstrap, and two published systems."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from assaybook import antispoof
from assaybook.base.errors import InputError


def simulated(rng, eers, trials=400, speakers=20, attacks=("A",)):
    """Keys, and a column of scores for each true EER. Systems share half of each speaker's and each trial's luck."""
    keys = pd.DataFrame(
        {"trial": [f"T{i}" for i in range(2 * trials)], "bonafide": np.arange(2 * trials) < trials}
    )
    keys["attack"] = np.where(keys.bonafide, "-", rng.choice(attacks, len(keys)))
    speaker, spread = rng.integers(speakers or 1, size=len(keys)), 0.6 if speakers else 0

    def luck():
        of_speakers = rng.normal(0, spread, (speakers or 1, 2))  # for their spoofs, and their real speech
        return of_speakers[speaker, keys.bonafide.to_numpy(int)] + rng.normal(size=len(keys))

    shared, sd = luck(), np.sqrt(2) * np.hypot(1, spread)
    scores = {name: (shared + luck()) / sd + 2 * norm.isf(eer) * keys.bonafide for name, eer in eers.items()}
    return keys.assign(speaker=speaker) if speakers else keys, scores


def written(folder, keys, scores):
    labels = np.where(keys.bonafide, "bonafide", "spoof")
    keys.drop(columns="bonafide").assign(label=labels).to_csv(folder / "keys.csv", index=False)
    for name, own in scores.items():
        table = pd.DataFrame({"trial": keys.trial, "score": own})
        table.sample(frac=1, random_state=len(name)).to_csv(folder / f"{name}.csv", index=False)
    return {name: folder / f"{name}.csv" for name in scores}, folder / "keys.csv"


@pytest.fixture(scope="module")
def evaluated(tmp_path_factory):
    """Makes evaluations of simulated scores without the cost of files: `compare` reads only their trials."""
    files, keys = written(tmp_path_factory.mktemp("scores"), *simulated(np.random.default_rng(0), {"a": 0.1}))
    pattern = antispoof.evaluate(files["a"], keys)
    return lambda keys, scores: {
        name: replace(pattern, trials=keys.assign(score=own)) for name, own in scores.items()
    }


def outcomes(evaluated, eers, repeats, draw="speakers", **design):
    """How often all intervals hold the truth, and how often some pair is said to differ."""
    rng, held, differed = np.random.default_rng(1), [], []
    truth = [first - second for first, second in itertools.combinations(eers.values(), 2)]
    for seed in range(repeats):
        found = antispoof.compare(
            evaluated(*simulated(rng, eers, **design)), draw=draw, resamples=100, seed=seed
        )
        held.append(((found.low <= truth) & (truth <= found.high)).all())
        differed.append((found.p_holm < 0.05).any())
    return np.mean(held), np.mean(differed)


def test_equal_systems_seldom_differ_unless_a_speakers_trials_pass_for_independent(evaluated):
    equal = {"a": 0.15, "b": 0.15}
    assert outcomes(evaluated, equal, 300, trials=1000)[1] <= 0.1
    assert outcomes(evaluated, equal, 50, draw="trials", trials=1000)[1] > 0.25


@pytest.mark.slow
@pytest.mark.parametrize(
    ("eers", "trials", "speakers"),
    [
        ((0.1, 0.1), 150, 0),
        ((0.1, 0.1), 400, 8),
        ((0.02, 0.02), 2000, 67),
        ((0.05, 0.12), 2000, 0),
        ((0.05, 0.12), 2000, 20),
        ((0.1, 0.1, 0.1), 2000, 20),
    ],
)
def test_intervals_cover_and_equal_systems_differ_as_often_as_the_level(evaluated, eers, trials, speakers):
    held, differed = outcomes(
        evaluated, dict(zip("abc", eers, strict=False)), 1000, trials=trials, speakers=speakers
    )
    print(f"{eers}, {trials} trials, {speakers} speakers: held {held:.1%}, differed {differed:.1%}")
    assert held >= 0.93
    assert len(set(eers)) > 1 or differed <= 0.07


def test_it_agrees_with_drawing_whole_speakers_by_hand(tmp_path):
    rng = np.random.default_rng(2)
    keys, scores = simulated(rng, {"a": 0.2, "bb": 0.1}, trials=3000, speakers=60)
    (found,) = antispoof.compare(*written(tmp_path, keys, scores)).itertuples()

    def difference(rows):
        real = keys.bonafide.to_numpy()[rows]
        a, b = (
            antispoof.eer(own.to_numpy()[rows][real], own.to_numpy()[rows][~real]).value
            for own in scores.values()
        )
        return a - b

    rows_of = keys.groupby("speaker").indices
    draws = [difference(np.concatenate([rows_of[s] for s in rng.integers(60, size=60)])) for _ in range(400)]
    assert (found.first, found.second) == ("a", "bb")
    assert found.difference == pytest.approx(difference(keys.index))
    assert found.high - found.low == pytest.approx(2 * 1.96 * np.std(draws), rel=0.15)
    assert found.p_holm < 0.001


def test_by_attack_has_each_attacks_own_difference_and_the_order_only_sets_the_sign(tmp_path):
    files, keys = written(
        tmp_path, *simulated(np.random.default_rng(3), {"a": 0.2, "b": 0.1}, attacks=("A", "B"))
    )
    found = antispoof.compare(files, keys, by_attack=True)
    a, b = (antispoof.evaluate(file, keys).by_attack(resamples=2) for file in files.values())
    assert found.attack.tolist() == ["A", "B"]
    np.testing.assert_allclose(found.difference, a.eer - b.eer)
    swapped = antispoof.compare(dict(reversed(files.items())), keys, by_attack=True)
    np.testing.assert_allclose(swapped[["high", "low"]], -found[["low", "high"]])


def test_two_flawless_systems_are_not_known_to_be_equal(evaluated):
    keys, scores = simulated(np.random.default_rng(4), {"a": 1e-12, "b": 1e-12}, trials=20, speakers=0)
    (found,) = antispoof.compare(evaluated(keys, scores)).itertuples()
    assert (found.difference, found.p_holm) == (0, 1)
    assert found.high > 0.05


def test_systems_are_paired_by_the_trials_names_or_refused(evaluated):
    keys, scores = simulated(np.random.default_rng(5), {"a": 0.2, "b": 0.1})
    systems = evaluated(keys, scores)

    def with_trials(trials):
        return antispoof.compare(systems | {"b": replace(systems["b"], trials=trials.reset_index(drop=True))})

    own = systems["b"].trials
    pd.testing.assert_frame_equal(with_trials(own[::-1].assign(trial=own.trial + ".flac")), with_trials(own))
    with pytest.raises(InputError, match="same trials"):
        with_trials(own[1:])
    with pytest.raises(InputError, match="'T0' different labels"):
        with_trials(own.assign(bonafide=~own.bonafide))
    with pytest.raises(InputError, match="2 to 30"):
        antispoof.compare({"a": systems["a"]})
    with pytest.raises(InputError, match=r"^b: .*gone"):
        antispoof.compare({"a": systems["a"], "b": "gone.txt"})


def test_two_published_systems_differ_as_their_papers_say(outside_data):
    folder = outside_data("asvspoof2019")
    keys = folder / "ASVspoof2019.LA.cm.eval.trl.txt.gz"
    systems = {
        "AIR": antispoof.evaluate(folder / "air_ocsoftmax_la19_eval.txt.gz", keys, higher="spoof"),
        "RawGAT": antispoof.evaluate(folder / "rawgat_st_mul_la19_eval.txt.gz", keys),
    }
    (found,) = antispoof.compare(systems).itertuples()
    assert found.difference == pytest.approx(0.0219 - 0.0106, abs=2e-4)
    assert 0 < found.low < antispoof.compare(systems, draw="trials").low[0]
