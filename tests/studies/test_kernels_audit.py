"""The audit through its command, and its trials."""

import json

import numpy as np
import pandas as pd
import pytest

from assaybook import kernels, probes
from assaybook.lab.inputs import Input
from assaybook.lab.spaces import load_space
from assaybook.studies import kernels_audit as audit

MIXING = np.random.default_rng(0).normal(size=(6, 48)) / 2
STRENGTH = 0.15


def relu_features(rows, seed):
    """Mostly exact zeros, as after a network's last ReLU."""
    rng = np.random.default_rng(seed)
    return np.maximum(
        rng.normal(size=(rows, 6)) @ MIXING + 0.5 * rng.normal(size=(rows, 48)) - 0.7, 0
    ).astype("f4")


def run(command, folder, *parameters):
    options = [word for parameter in parameters for word in ("-p", parameter)]
    done = command("run", "kernels/audit", *options, "--out", "out", cwd=folder)
    assert done.returncode == 0, done.stderr
    found = json.loads((folder / "out/results.json").read_bytes())
    return {name: entry["value"] for name, entry in found["values"].items()}


def fresh_power(draw, test, change, strength, n, centre, repeats):
    rejections = 0
    for i in range(repeats):
        x, y = np.split(draw(2 * n, i), 2)
        if change == "shrink":
            y = centre + (1 - strength) * (y - centre)
        else:
            y = (probes.shift if change == "shift" else probes.rotate)(y, strength, seed=i)
        rejections += kernels.mmd_test(x, y, kernel=audit.KERNELS[test], permutations=199, seed=i).rejected
    return rejections / repeats


@pytest.fixture(scope="module")
def audited(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("audit")
    pd.DataFrame(relu_features(2000, 1), index=[f"{i}.png" for i in range(2000)]).to_csv(folder / "real.csv")
    np.save(folder / "good.npy", relu_features(300, 2))
    np.save(folder / "dull & `flat`.npy", 0.6 * relu_features(300, 3))
    (folder / "mine.py").write_text("def KID(a, b):\n    return a @ b.T\n")  # named as a built-in score is
    generated, own = "generated=dull & `flat`.npy,good.npy", "own_kernel=mine.py:KID"
    return folder, run(command, folder, "embeddings=real.csv", generated, own, f"strength={STRENGTH}")


@pytest.mark.parametrize(
    ("test", "change"),
    [("cubic", "shift"), ("median", "shrink"), ("window", "rotation"), ("middle", "rotation")],
)
@pytest.mark.slow
def test_fresh_draws_at_the_named_n_have_70_to_90_percent_power(audited, test, change):
    n = round(pd.DataFrame(audited[1]["report"]).set_index(["test", "change"]).needed[test, change])
    centre = relu_features(20_000, 4).mean(axis=0)
    power = fresh_power(lambda rows, i: relu_features(rows, (5, i)), test, change, STRENGTH, n, centre, 200)
    assert 0.7 <= power <= 0.9


@pytest.mark.slow
def test_no_credit_for_a_gain_that_a_change_of_basis_removes(audited):
    hardest = pd.DataFrame(audited[1]["report"]).groupby("test").needed.max()
    assert hardest.idxmin() == "l1"
    assert audited[1]["recommended"] == hardest.drop("l1").idxmin() != "l1"


@pytest.mark.slow
def test_generated_sets_are_scored_and_ranked(audited):
    folder, found = audited
    scores = pd.DataFrame(found["scores"]).set_index(["set", "score"])
    real, good = relu_features(2000, 1), relu_features(300, 2)
    expected = [score(real, good).value for score in (kernels.kid, kernels.kad, kernels.frechet_distance)]
    np.testing.assert_allclose(scores.value["good.npy"][["KID", "KAD", "Fréchet"]], expected, rtol=1e-3)
    assert scores.p["dull & `flat`.npy"].max() < 0.01 < scores.p["good.npy"].min()
    assert all("good.npy is significantly closer than dull" in line for line in found["rankings"])
    assert "dull & `flat`.npy (300 rows against 2,000)" in (folder / "out/sentence.txt").read_text("utf-8")
    assert "<code>flat</code>" not in (folder / "out/index.html").read_text("utf-8").split("Generated:")[-1]


@pytest.mark.slow
def test_an_own_kernel_joins_the_table_of_scores(audited):
    scores = pd.DataFrame(audited[1]["scores"]).set_index(["set", "score"])
    x, y = relu_features(2000, 1).astype(float), 0.6 * relu_features(300, 3).astype(float)
    # With the linear kernel, MMD² is the squared distance between the means, less their sampling variance.
    noise = sum(rows.var(axis=0, ddof=1).sum() / len(rows) for rows in (x, y))
    expected = np.sum((x.mean(axis=0) - y.mean(axis=0)) ** 2) - noise
    assert scores.value["dull & `flat`.npy", "MMD², KID"] == pytest.approx(expected, rel=1e-4)


@pytest.mark.slow
def test_held_out_real_rows_have_the_named_power(command, tmp_path):
    pool = load_space(Input("music-whisper")).rows
    seen, unseen = np.array_split(np.random.default_rng(0).permutation(pool), 2)
    np.save(tmp_path / "seen.npy", seen)
    report = pd.DataFrame(run(command, tmp_path, "embeddings=seen.npy")["report"])

    def draw(rows, i):
        return unseen[np.random.default_rng(i).permutation(len(unseen))[:rows]]

    powers = {
        (cell.test, cell.change, n): fresh_power(
            draw, cell.test, cell.change, 0.1, n, unseen.mean(axis=0), 200
        )
        for cell in report[report.test.isin(["median", "window"])].itertuples()
        if (n := round(float(cell.needed))) <= len(unseen) / 3
    }
    assert powers and all(0.7 <= power <= 0.9 for power in powers.values()), powers


def test_tracks_that_are_dealt_whole_show_no_difference():
    music = load_space(Input("music-logmel"))
    rows, tracks = music.rows[::6, ::8], np.unique(music.groups[::6], return_inverse=True)[1]
    sides = (tracks % 2 == 0, tracks % 2 == 1)
    common = {"sets": tuple(rows[side] for side in sides), "test": "window", "permutations": 199, "seed": 0}
    by_clip = audit.scored(groups=(None, None), **common)
    by_track = audit.scored(groups=tuple(tracks[side] // 2 for side in sides), **common)
    assert by_clip["p_value"] < 0.05 < by_track["p_value"]
    assert by_track["KAD"][2] > 3 * by_clip["KAD"][2]


def test_uneven_groups_are_scored_on_all_rows_and_tested_fairly():
    music = load_space(Input("music-whisper"))
    rows, tracks = music.rows[::5, :64], np.unique(music.groups[::5], return_inverse=True)[1]
    alarms = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        order = rng.permutation(tracks.max() + 1)[tracks]
        whole, single = order < 37, [rng.choice(np.flatnonzero(order == track)) for track in range(37, 57)]
        sets, own = (rows[whole], rows[single]), order[whole]
        found = audit.scored(sets=sets, groups=(own, None), test="window", permutations=99, seed=seed)
        alarms += found["Fréchet"][3] <= 0.05
    assert alarms <= 7
    assert found["left_out"] == whole.sum() - 37
    assert found["KAD"][0] == pytest.approx(kernels.kad(*sets, groups=(own, range(37, 57))).value)
    assert found["Fréchet"][0] == pytest.approx(kernels.frechet_distance(*sets).value)
    assert np.isnan(found["Fréchet"][1])


def test_real_tests_keep_groups_whole_in_a_large_pool():
    groups = np.random.default_rng(0).permutation(np.arange(3 * audit.MEASURED_ROWS) // 5)
    pool = relu_features(groups.max() + 1, 1)[groups] + 0.1 * relu_features(len(groups), 2)
    common = {
        "test": "median",
        "change": "shift",
        "units": 20,
        "repeats": 40,
        "permutations": 99,
        "alpha": 0.05,
    }
    faint, plain = (
        audit.measured(pool=pool, groups=groups, strength=strength, seed=0, **common)["rejections"]
        for strength in (0.01, 0.8)
    )
    assert faint <= 6 and plain >= 36


def test_ranking_skips_only_work_that_cancels():
    sets = relu_features(2300, 1), relu_features(60, 2), 0.8 * relu_features(50, 3)
    found = audit.ranked(sets=sets, groups=(None,) * 3, kad_bandwidth=3.0, alpha=0.05)
    for score, kernel, scale in [("KID", "cubic", 1), ("KAD", kernels.Gaussian(bandwidth=3), 100)]:
        whole = kernels.closer_test(*sets, kernel=kernel)
        expected = [*(scale * value for value in vars(whole.interval).values()), whole.p_value]
        assert found[score] == pytest.approx(expected)


def test_no_power_is_named_for_too_few_groups_to_deal(command, tmp_path):
    np.savez(tmp_path / "real.npz", embeddings=relu_features(800, 0), groups=np.arange(800) // 40)
    done = command(
        "run", "kernels/audit", "-p", "embeddings=real.npz", "-p", "n=120", "--out", "out", cwd=tmp_path
    )
    assert (done.returncode, "n must be at least 400" in done.stderr) == (2, True)


def test_real_tests_and_the_model_shift_equally_far_among_outliers():
    pool = np.random.default_rng(0).normal(size=(3000, 32))
    pool[:6] *= 30
    case = {"pool": pool, "groups": None, "change": "shift", "strength": 0.1, "seed": 0}
    units = round(probes.PowerCurve(audit.modelled(draw=0, **case)["median"]).needed())
    found = audit.measured(test="median", units=units, repeats=200, permutations=199, alpha=0.05, **case)
    assert 140 <= found["rejections"] <= 180


@pytest.mark.slow
def test_the_difference_between_two_sets_has_the_sign_of_closer_test(audited):
    folder, values = audited
    sets = (np.load(folder / name) for name in ("dull & `flat`.npy", "good.npy"))
    expected = kernels.closer_test(relu_features(2000, 1), *sets, kernel="cubic").interval
    assert f"The score of dull & `flat`.npy less that of good.npy is {expected:.2g}" in values["rankings"][0]
