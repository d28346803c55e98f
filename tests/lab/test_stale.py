"""No edit meets a result that was computed before it, and one that changes nothing costs nothing."""

import importlib
import json
import os
import shutil
import subprocess
import sys

import pytest
from tests.lab.toy_studies import noisy

from assaybook.lab import project
from assaybook.lab.grid import cases, grid
from assaybook.lab.records import Record

RUN = """
import json
from assaybook.lab.grid import cases, grid, usage
from assaybook.studies.toy import moved
table = grid(moved, cases(how=["shift", "shrink"], repeat=range(3)), record="toy/page")
print(json.dumps([table.moved.round(6).tolist(), len(usage.live)]))
"""
STUDY = """
import numpy as np
from assaybook import probes
from assaybook.lab.records import study

STRENGTH = 0.1


@study(version=1)
def moved(*, how, repeat):
    rows = np.random.default_rng(repeat).normal(size=(20, 3))
    if how == "shift":
        changed = probes.shift(rows, STRENGTH)
    else:
        changed = probes.shrink(rows, 0.2)
    return {"moved": probes.spread(np.r_[changed - rows, rows - changed]) / probes.spread(rows)}
"""


class Copy:
    """A copy of the library with one more study, and a record of that."""

    def __init__(self, root):
        self.root, self.library = root, root / "lib/assaybook"
        shutil.copytree(project.LIBRARY, self.library, ignore=shutil.ignore_patterns("__pycache__"))
        (self.library / "studies/toy.py").write_text(STUDY)
        (root / "book/_ext").mkdir(parents=True)
        (root / "book/_ext/offline.py").touch()
        self.recorded, _ = self.run(ASSAYBOOK_RECORD="1")
        shutil.rmtree(root / "cache")

    def call(self, *words, **settings):
        places = {
            "PYTHONPATH": self.library.parent,
            "ASSAYBOOK_PROJECT": self.root,
            "ASSAYBOOK_CACHE": self.root / "cache",
        }
        settings |= {name: str(path) for name, path in places.items()}
        environment = os.environ | {"ASSAYBOOK_JOBS": "1", "PYTHONDONTWRITEBYTECODE": "1"} | settings
        return subprocess.run([sys.executable, *words], env=environment, capture_output=True, text=True)

    def run(self, **settings):
        done = self.call("-c", RUN, **settings)
        return json.loads(done.stdout) if done.returncode == 0 else done.stderr

    def edit(self, file, old, new):
        source = (self.library / file).read_text(encoding="utf-8")
        assert old in source
        (self.library / file).write_text(source.replace(old, new), encoding="utf-8")

    def make_slow(self, how):
        record = Record("toy/page", self.root)
        for trial in record.trials.values():
            vars(trial)["seconds"] = 1200.0 if trial.arguments["how"] == how else trial.seconds
        record.save()


@pytest.fixture
def copy(tmp_path):
    return Copy(tmp_path)


def test_edits_that_cannot_matter_run_no_trial(copy):
    copy.edit("probes/affine.py", "def shift(", "# A comment.\ndef unused():\n    return 1\n\n\ndef shift(")
    copy.edit("studies/toy.py", "changed", "altered")
    copy.edit("base/checks.py", "must be a whole number", "should be whole")
    copy.edit("kernels/scores.py", "NOISE_DRAWS = 7", "NOISE_DRAWS = 8")
    assert copy.run() == [copy.recorded, 0]
    assert not (copy.root / "cache/rechecks").exists()


def test_a_rewrite_is_tried_and_the_record_kept(copy):
    copy.edit("studies/toy.py", "0.2)", "0.4 / 2)")
    assert copy.run() == [copy.recorded, 0]
    assert list((copy.root / "cache/rechecks").iterdir())


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("studies/toy.py", "STRENGTH = 0.1", "STRENGTH = 0.05"),
        (
            "probes/affine.py",
            "def shift(",
            "def shift(x, strength):\n    return _shift(x, strength / 2)\n\n\ndef _shift(",
        ),
    ],
)
def test_a_weaker_probe_meets_no_old_number(copy, file, old, new):
    assert copy.recorded == [0.1] * 3 + [0.2] * 3
    copy.edit(file, old, new)
    assert copy.run() == [[0.05] * 3 + [0.2] * 3, 6]
    assert "other results" in copy.call("-m", "assaybook.cli", "vouch").stderr


def test_an_edit_that_only_slow_trials_reach_stops_with_the_cost_until_it_is_vouched_for(copy):
    copy.make_slow("shrink")
    copy.edit("studies/toy.py", "rows, STRENGTH)", "rows, 1 * STRENGTH)")
    assert copy.run() == [copy.recorded, 0]
    copy.edit("studies/toy.py", "0.2)", "0.4 / 2)")
    refusal = copy.run()
    assert "studies/toy.py, line 15" in refusal and "60 processor minutes" in refusal
    assert copy.call("-m", "assaybook.cli", "vouch", "toy/page").returncode == 0
    assert copy.run() == [copy.recorded, 0]


def test_a_record_without_stamps_opens_if_a_sample_agrees(copy):
    stored = json.loads((path := copy.root / "data/records/toy/page.json").read_bytes())
    path.write_text(json.dumps({key: value for key, value in stored.items() if key != "stamps"}))
    assert copy.run() == [copy.recorded, 0]
    copy.edit("studies/toy.py", "0.2)", "0.4)")
    assert copy.run() == [[0.1] * 3 + [0.4] * 3, 6]


def test_a_library_that_is_edited_while_it_runs_is_refused(copy):
    edit = f"open({str(copy.library / 'probes/affine.py')!r}, 'a').write('# more')\n"
    assert "restart the kernel" in copy.call("-c", RUN.replace("table =", edit + "table =")).stderr


OWN = """
from assaybook.lab.records import study

OFFSET = 0


def helper(x):
    return 2 * x


@study(version=1)
def own(*, x):
    return {"y": helper(x) + OFFSET + 0}
"""


@pytest.mark.parametrize("record", ["toy/own", None])
@pytest.mark.parametrize(
    ("old", "new"), [("+ 0}", "+ 1}"), ("2 * x", "2 * x + 1"), ("OFFSET = 0", "OFFSET = 1.0")]
)
def test_an_edit_to_a_users_study_or_what_it_names_is_new_work(
    marks, tmp_path, monkeypatch, record, old, new
):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for source, recording, expected in [(OWN, "1", 6), (OWN.replace(old, new), "", 7)]:
        (tmp_path / "notebook.py").write_text(source)
        monkeypatch.setenv("ASSAYBOOK_RECORD", recording)
        monkeypatch.delitem(sys.modules, "notebook", raising=False)
        importlib.invalidate_caches()
        assert grid(importlib.import_module("notebook").own, cases(x=3), record=record).y[0] == expected


@pytest.mark.parametrize("record", ["toy/own", None])
def test_a_folder_or_a_model_that_is_named_as_text_is_keyed_by_what_it_holds(
    marks, tmp_path, monkeypatch, record
):
    (file := tmp_path / "corpus/a.txt").parent.mkdir()
    for text, recording in [("a", "1"), ("a", ""), ("b", "")]:
        file.write_text(text)
        monkeypatch.setenv("ASSAYBOOK_RECORD", recording)
        grid(noisy, cases(repeat=0, data=str(file.parent)), record=record)
    assert marks() == [0, 0]


def test_a_hub_model_is_keyed_by_its_revision(marks, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("assaybook.base.pretrained._ask_the_hub", str)
    (revision := tmp_path / "models--some--model/refs/main").parent.mkdir(parents=True)
    for text in ("a", "a", "b"):
        revision.write_text(text)
        grid(noisy, cases(repeat=0, data="some/model"))
    assert marks() == [0, 0]
