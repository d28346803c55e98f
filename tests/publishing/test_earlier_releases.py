"""Folders that users made with 0.2.0. Those of 0.3.0 have the same form."""

import shutil

import pytest

from assaybook.base.errors import InputError
from assaybook.lab import project, results
from assaybook.publishing.comparison import with_the_book
from assaybook.publishing.folders import replaceable


@pytest.fixture
def swept(case, tmp_path):
    """What 0.2.0's `run toy/coin --sweep heads=3` left, without its pages, figure and notebook."""
    return shutil.copytree(case("format-1/sweep"), tmp_path / "swept")


def test_an_earlier_run_is_read(swept, toy, monkeypatch):
    monkeypatch.chdir(toy)
    found = results.load(swept / "heads-1/results.json")
    assert found["claims"]["biased"]["value"] == 3 / 20
    assert with_the_book(found).as_json() == found["beside_book"]


def test_an_earlier_sweep_and_its_run_are_replaced(command, swept, toy):
    done = command("run", "toy/coin", "--sweep", "heads=5", "--out", swept, cwd=toy)
    assert done.returncode == 0, done.stderr
    assert results.load(swept / "heads-1/results.json")["parameters"]["heads"] == 5
    assert "heads-1,5,biased,0.25" in (swept / "sweep.csv").read_text(encoding="utf-8")


def test_an_earlier_run_that_was_edited_is_kept(swept):
    (swept / "heads-1/counts.csv").write_text("my notes")
    with pytest.raises(InputError, match="has been edited"):
        replaceable(swept / "heads-1")


def test_a_copy_is_recognised_by_a_file_that_every_init_has_written(tmp_path, monkeypatch):
    (tmp_path / "book/_ext").mkdir(parents=True)
    (tmp_path / "book/_ext/offline.py").touch()
    monkeypatch.chdir(tmp_path / "book")
    assert project.root() == tmp_path
