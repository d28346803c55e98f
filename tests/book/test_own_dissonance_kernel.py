"""A user's dissonance kernel, named on the command line, joins each page that takes one."""

import json

import numpy as np
import pytest

from assaybook.lab import project, results

KERNELS = """
from assaybook import dissonance

TABLE = dissonance.relation_kernel()


def doubled(semitones):
    return 2 * TABLE[round(6 * semitones) % 72]


def _width(semitones):
    return semitones
"""


@pytest.fixture
def run(command, tmp_path):
    """Runs a page with a kernel of `KERNELS`, and gives its results."""

    def run(page, kernel, *parameters):
        (tmp_path / "mine.py").write_text(KERNELS)
        options = [word for each in (f"own_kernel=mine.py:{kernel}", *parameters) for word in ("-p", each)]
        done = command("run", f"dissonance/{page}", *options, "--out", "out", cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return json.loads((tmp_path / "out/results.json").read_bytes())

    return run


@pytest.mark.parametrize(
    ("page", "table", "column"),
    [
        ("intervals", "correlations", "Spearman"),
        pytest.param("connections", "correlations", "Kendall", marks=pytest.mark.slow),
        pytest.param("chords", "kinds", "in order", marks=pytest.mark.slow),
        pytest.param("modes", "by_frame", "frame 0", marks=pytest.mark.slow),
    ],
)
def test_twice_the_papers_kernel_ranks_as_it_does_and_changes_no_claim(run, page, table, column):
    found = run(page, "doubled")
    columns = found["values"][table]["value"]
    assert columns[f"{column}, yours: doubled"][:10] == columns[column][:10]
    stored = json.loads(project.notebook(f"dissonance/{page}").with_suffix(".json").read_bytes())
    assert not results.differences(stored | {"values": {}}, found | {"values": {}})


@pytest.mark.slow
def test_a_kernel_is_drawn(run):
    found = run("relation_kernel", "_width", "bins_per_octave=24", "frames=16")
    np.testing.assert_allclose(found["values"]["own_kernel"]["value"], np.arange(24) / 2)


@pytest.mark.slow
def test_a_kernel_meets_the_ratings(run, tmp_path):
    rows = "".join(f"60 {60 + step},{step}\n" for step in range(1, 11))
    (tmp_path / "ratings.csv").write_text(f"notes,dissonance\n{rows}")
    options = ["ratings=ratings.csv", "timbre=sine", "whole_panel=false", "resamples=100"]
    found = run("listeners", "_width", *options)
    plain = found["values"]["plain"]["value"]
    assert plain["normalised, yours: _width"][0] > 0.99 > plain["normalised"][0]
    assert "With your kernel" in found["answer"]
