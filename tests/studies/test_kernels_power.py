"""A user's own kernel or probe goes through the paper's trial, and joins the pages."""

import json

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import rankdata, skew

from assaybook.base.errors import InputError
from assaybook.lab.grid import cases, grid
from assaybook.lab.inputs import Input
from assaybook.studies.kernels_power import _gaussian_like, _with_marginals, rejections

CASE = {"space": Input("music-logmel"), "n": 40, "permutations": 99, "alpha": 0.05, "seed": 0}
MINE = """
import numpy as np


def cubic(a, b):
    return (1 + a @ b.T / a.shape[1]) ** 3


def shift(rows, strength, *, seed):
    return rows + 5 * np.sqrt(rows.var(axis=0).mean())
"""


def cubic(a, b):
    return (1 + a @ b.T / a.shape[1]) ** 3


def test_a_function_rejects_exactly_when_the_same_built_in_kernel_does():
    setting = CASE | {"probe": "shift", "strength": 0.3, "repeat": range(12)}
    own = grid(rejections, cases(tests=(cubic,), **setting), parallel=False)
    built_in = grid(rejections, cases(tests=("cubic",), **setting), parallel=False)
    assert own["own"].tolist() == built_in["cubic"].tolist()
    assert 0 < own["own"].sum() < 12


def test_an_own_probe_is_seen_only_when_it_changes_the_rows():
    def scaled(rows, strength, *, seed):
        return rows.mean(axis=0) + strength * (rows - rows.mean(axis=0))

    def distance(a, b):
        return -cdist(a, b)

    setting = CASE | {"tests": (distance,), "repeat": 0}
    assert rejections(probe=scaled, strength=0.2, **setting) == {"own": True}
    assert rejections(probe=scaled, strength=1.0, **setting) == {"own": False}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tests": (cubic, cubic)}, "one kernel of your own"),
        ({"tests": ("windw",)}, "window"),
        ({"probe": "shfit"}, "shift"),
        ({"permutations": 9}, "no p-value can be as low"),
        ({"n": 2000}, "n can be at most 1,688"),
    ],
)
def test_a_trial_that_cannot_run_says_why(change, message):
    usual = CASE | {"probe": "none", "strength": 0.0, "repeat": 0, "tests": ("cubic",)}
    with pytest.raises(InputError, match=message):
        rejections(**usual | change)


def test_other_marginals_keep_each_features_order():
    rng = np.random.default_rng(0)
    rows, other = rng.normal(size=(30, 4)), rng.exponential(size=(30, 4))
    changed = _with_marginals(rows, of=other)
    np.testing.assert_array_equal(rankdata(changed, axis=0), rankdata(rows, axis=0))
    np.testing.assert_array_equal(np.sort(changed, axis=0), np.sort(other, axis=0))


def test_gaussian_rows_keep_mean_and_covariance_and_lose_the_skew():
    rows = np.random.default_rng(0).exponential(size=(2000, 2)) @ [[1, 1], [0, 1]]
    gaussian = _gaussian_like(rows, seed=0)
    np.testing.assert_allclose(gaussian.mean(axis=0), rows.mean(axis=0), atol=0.1)
    np.testing.assert_allclose(np.cov(gaussian.T), np.cov(rows.T), rtol=0.15)
    assert np.abs(skew(gaussian)).max() < 0.2 < 1 < skew(rows).min()


def stored_values(command, folder, page, *settings):
    (folder / "mine.py").write_text(MINE, encoding="utf-8")
    small = ["spaces=music-logmel", "n=40", "repeats=3", "permutations=39", *settings]
    options = [word for setting in small for word in ("-p", setting)]
    done = command("run", f"kernels/{page}", *options, "--out", "out", cwd=folder)
    assert done.returncode == 0, done.stderr
    values = json.loads((folder / "out/results.json").read_bytes())["values"]
    return {name: entry["value"] for name, entry in values.items()}


@pytest.mark.slow
def test_a_kernel_from_a_file_joins_the_main_experiment(command, tmp_path):
    values = stored_values(command, tmp_path, "sensitivity_grid", "own_kernel=mine.py:cubic", "extended=10")
    assert all("yours: cubic" in values[table] for table in ("weak", "ranges", "transport"))
    assert values["power"]["test"].count("own") == 4
    moves = np.array(values["effects"]["value"])
    scores = np.array(values["effects"]["score"])
    np.testing.assert_allclose(moves[scores == "own"], moves[scores == "KID"], atol=1e-3)


@pytest.mark.slow
def test_a_kernel_from_a_file_joins_the_families(command, tmp_path):
    values = stored_values(command, tmp_path, "kernel_families", "own_kernel=mine.py:cubic", "components=8")
    assert values["recovery"]["kernel"][-1] == "yours: cubic"
    assert values["views"]["test"].count("own") == 3
    # Dot products do not depend on the basis.
    assert values["basis"]["yours: cubic, own axes"] == values["basis"]["yours: cubic, random basis"]


@pytest.mark.slow
def test_a_probe_from_a_file_joins_the_structured_probes(command, tmp_path):
    values = stored_values(command, tmp_path, "structured_probes", "own_probe=mine.py:shift")
    assert values["ranges"]["probe"][-1] == "yours: shift"
    assert values["ranges"]["median (KAD)"][-1] == "3/3"
    assert values["shifts"]["yours: shift"] == pytest.approx([5], rel=0.01)
    assert values["power"]["probe"].count("own") == 4
