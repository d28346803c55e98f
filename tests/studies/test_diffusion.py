"""The trials of the diffusion pages, and the statistics that those pages define in their cells."""

import json
import re

import nbformat
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from assaybook.base.stats import Estimate
from assaybook.diffusion import Target
from assaybook.diffusion.rates import schedule
from assaybook.lab import project
from assaybook.studies.diffusion import fitted_error, true_error


def test_the_pages_sum_of_means_has_welchs_interval():
    cells = nbformat.read(project.notebook("diffusion/rates"), 4).cells
    scope = {"np": np, "stats": stats, "Estimate": Estimate}
    exec(next(cell.source for cell in cells if "def sum_of_means" in cell.source), scope)
    a, b = pd.Series([1.0, 4.0, 2.0]), pd.Series([0.3, 0.1, 0.9, 0.4, 0.2])
    found = scope["sum_of_means"]([a, -b], level=0.9)
    welch = stats.ttest_ind(a, b, equal_var=False).confidence_interval(0.9)
    assert (found.low, found.high) == pytest.approx(welch)


def test_errors_fall_with_n_obey_pinsker_and_clear_the_floor():
    point = {"beta": 1.0, "d_x": 1, "d_y": 1, "repeat": 0}
    small, large = (fitted_error(**point, **schedule(Target(1.0), n), n=n) for n in (2**10, 2**16))
    for name in ("kl", "tv", "tv_series"):
        assert large[name] < small[name] / 2
    assert all(found["tv"] <= (found["kl"] / 2) ** 0.5 for found in (small, large))
    assert true_error(**point, **schedule(Target(1.0), 2**16))["kl"] < large["kl"] / 10


@pytest.mark.slow
def test_the_manuals_estimator_joins_the_page_on_rates(command, tmp_path):
    manual = (project.root() / "book/manual/diffusion.md").read_text(encoding="utf-8")
    example = re.search(r"## Your own.*?```python\n(.*?)```", manual, re.S)[1]
    (tmp_path / "mine.py").write_text(example, encoding="utf-8")
    settings = "own_estimator=mine.py:mixture shapes=1+0,1+1 betas=1 sizes=512,8192 repeats=2"
    options = [word for setting in settings.split() for word in ("-p", setting)]
    done = command("run", "diffusion/rates", *options, "--out", "out", cwd=tmp_path)
    assert done.returncode == 0, done.stderr

    found = json.loads((tmp_path / "out/results.json").read_bytes())
    table = found["values"]["own"]["value"]
    assert "your estimator, mixture," in found["answer"]
    assert table["sieve"] == found["values"]["all"]["value"]["KL slope"]
    assert table["yours (mixture)"] != table["sieve"]
    assert len(table["sieve"]) == 4
    assert found["trials"]["recorded"] >= 32
    assert all(-1.2 < slope["value"] < 0 for slope in found["values"]["own_slopes"]["value"].values())
