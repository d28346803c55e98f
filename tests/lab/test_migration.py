"""What a user recorded with 0.2.0, in a copy of that book, opens whole. `cases/format-1/records` was written by it."""

import shutil

import pytest

from assaybook.lab import project, trials
from assaybook.lab.grid import cases, grid, usage
from assaybook.lab.inputs import Input
from assaybook.lab.records import Record


@pytest.fixture
def copy(tmp_path, case, marks):
    shutil.copytree(case("format-1/records"), tmp_path / "data/records/mine")
    for folder in ("data/registry", "data/inputs/kernels"):
        shutil.copytree(project.installed() / folder, tmp_path / folder)
    return tmp_path


def test_a_library_study_finds_its_old_trials_and_leaves_the_file_alone(copy):
    before = Record("mine/page").path.read_bytes()
    design = cases(space=Input("music-logmel"), probe="shift", strength=0.3, n=40, repeat=range(2), seed=7)
    usage.clear()
    table = grid(trials.library_studies()["kernels.scores"], design, record="mine/page")
    assert table["KID"].tolist() == [0.009768565429239328, 0.008734032926660834]
    assert (len(usage.live), len(usage.recorded["mine/page"])) == (0, 2)
    assert Record("mine/page").path.read_bytes() == before


def test_a_users_study_keeps_its_keys_and_arrays_through_saving(copy):
    Record("mine/page").save()
    record = Record("mine/page")
    assert len(record.trials) == 4
    assert record.trials["332b3bdc73e0103a124bf11c"].outputs["squares"].tolist() == [0, 1, 4, 9]


def test_a_copy_finds_a_recipe_that_has_moved(copy):
    entry = '[{}]\nfile = "x"\nrecipe = "{}"\n'
    (copy / "data/registry/zz.toml").write_text(
        entry.format("music-logmel", "assaybook.studies.kernels_spaces:music_logmel")
        + entry.format("music-whisper", "mine:whisper")
    )
    assert Input("music-logmel").entry["recipe"].startswith("assaybook.datasets.kernels")
    assert Input("music-whisper").entry["recipe"] == "mine:whisper"
