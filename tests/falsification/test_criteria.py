"""No experiment or simulation passes whatever happens: see `analysis.py`."""

import functools
import importlib

import pytest
from tests.falsification.analysis import Analysis

from assaybook.lab import project, results
from assaybook.lab.claims import claims

PAPERS = sorted(path.parent.name for path in (project.root() / "book").glob("*/claims.toml"))
MEASURED = sorted(
    (paper, claim.notebook, name)
    for paper in PAPERS
    for name, claim in claims(paper).items()
    if claim.notebook and claim.kind != "check"
)
analysis_of = functools.lru_cache(1)(Analysis)


@pytest.mark.parametrize(("paper", "page", "name"), MEASURED)
def test_a_claim_fails_on_results_in_which_it_is_false(paper, page, name):
    make_false = getattr(importlib.import_module(f"tests.falsification.{paper}.{page}"), name)
    analysis = analysis_of(f"{paper}/{page}")
    stored = results.load(project.notebook(f"{paper}/{page}").with_suffix(".json"))["claims"][name]
    if stored["tolerance"]:  # a timing may come out either way
        assert analysis.verdicts[name] == stored["verdict"]
    assert analysis.verdicts_if(make_false)[name] == "inconsistent"
