"""Every claim of this book says what a referee would ask of it."""

import tomllib

import pytest

from assaybook.lab import project, results
from assaybook.lab.claims import claims

FILES = sorted((project.root() / "book").glob("*/claims*.toml"))
READ_IN_FULL = {"dissonance"}


@pytest.mark.parametrize("file", FILES, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_a_claim_states_its_kind_history_and_measure(file):
    paper = file.parent.name
    for name, stated in tomllib.loads(file.read_text(encoding="utf-8")).items():
        claim = claims(paper)[name]
        assert "kind" in stated, name
        assert "none given" not in claim.reported or claim.read == "in the paper", name
        assert claim.read != "in the paper" or paper in READ_IN_FULL, name
        if claim.notebook:
            assert "fixed" in stated, name
            assert all(condition.measure for condition in claim.conditions), name
            found = results.load(project.notebook(f"{paper}/{claim.notebook}").with_suffix(".json"))[
                "claims"
            ][name]
            assert bool(found["remedy"]) == (found["verdict"] == "inconclusive"), name
