"""The trials of the diffusion pages, and the statistics that those pages define in their cells."""

import ast
import json
import re

import nbformat
import numpy as np
import pandas as pd
import pytest

from assaybook.base.seeds import generator
from assaybook.base.stats import Estimate
from assaybook.diffusion import Target
from assaybook.lab import project
from assaybook.studies.diffusion import fitted_error, true_error


def defined_in(page):
    """The page's own `schedule`, `slopes` and `interval`."""
    cells = nbformat.read(project.notebook(f"diffusion/{page}"), 4).cells
    tree = ast.parse("\n".join(cell.source for cell in cells if cell.cell_type == "code"))
    tree.body = [
        node for node in tree.body if getattr(node, "name", "") in ("schedule", "slopes", "interval")
    ]
    scope = {"np": np, "pd": pd, "generator": generator, "Estimate": Estimate}
    scope |= {"seed": 0, "SETTING": ["dimensions", "smoothness"]}
    exec(compile(tree, page, "exec"), scope)
    return scope["schedule"], scope["slopes"], scope["interval"]


@pytest.mark.parametrize("page", ["rates", "early_stopping"])
def test_slopes_recover_a_known_power_law(page):
    _, slopes, interval = defined_in(page)
    n = np.tile([100, 1000, 10_000], 30)
    noise = np.random.default_rng(0).gamma(10, 0.1, 90)
    trials = pd.DataFrame({"n": n, "repeat": np.arange(90) // 3, "kl": n**-0.6 * noise})
    found = interval(slopes(trials.assign(dimensions="1+1", smoothness="any"), "kl").iloc[:, 0])
    assert found.low < -0.6 < found.high < found.low + 0.1


def test_errors_fall_with_n_obey_pinsker_and_clear_the_floor():
    schedule, *_ = defined_in("rates")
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
