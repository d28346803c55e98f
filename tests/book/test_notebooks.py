"""What nbval cannot see: that the committed notebooks leave it something to check, and that it can fail."""

import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import nbformat
import pytest

from assaybook.lab import project
from assaybook.lab.claims import claims
from assaybook.publishing.parameters import Interface

NOTEBOOKS = project.notebooks()
MUTATIONS = sorted((Path(__file__).parents[1] / "mutations").glob("*.toml"))


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_is_executed_described_and_checked(name):
    cells = nbformat.read(NOTEBOOKS[name], 4).cells
    code = [cell for cell in cells if cell.cell_type == "code"]
    tags = [tag for cell in code for tag in cell.metadata.get("tags", [])]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    assert not {"injected-parameters", "nbval-skip", "nbval-raises-exception", "raises-exception"} & {*tags}
    assert not any("NBVAL_" in cell.source for cell in code)
    assert tags.count("nbval-ignore-output") - 2 <= (len(code) - 2) / 2
    assert tags.count("solution") >= 2
    prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    assert not re.search(r"```\{|:::|\{(cite|glue|ref|doc)\b", prose), (
        "MyST shows as raw markup in JupyterLab"
    )

    interface = Interface.of(NOTEBOOKS[name])
    stored = json.loads(NOTEBOOKS[name].with_suffix(".json").read_bytes())
    assert stored["parameters"] == {
        key: each.check(each.default) for key, each in interface.parameters.items()
    }
    assert all(each.meaning for each in interface.parameters.values())
    assert "classroom" in interface.presets
    for values in interface.presets.values():
        for key, value in values.items():
            assert key in interface.parameters
            assert value is ... or interface.parameter(key).check(value) == value
    assert stored["answer"]
    assert any(entry["tolerance"] for entry in stored["values"].values())

    paper, _, page = name.partition("/")
    own = {key: claim for key, claim in claims(paper).items() if claim.notebook == page}
    assert own.keys() == stored["claims"].keys()
    assert "not applicable" not in {found["verdict"] for found in stored["claims"].values()}


@pytest.mark.parametrize(("folder", "megabytes"), [("data", 40), ("notebooks", 18)])
def test_the_sources_stay_small(folder, megabytes):
    assert sum(file.stat().st_size for file in (project.root() / folder).rglob("*")) < megabytes * 1e6


def test_every_paper_has_a_mutation():
    assert {file.stem for file in MUTATIONS} == {name.partition("/")[0] for name in NOTEBOOKS}


@pytest.mark.parametrize("file", MUTATIONS, ids=lambda file: file.stem)
def test_a_broken_method_fails_its_notebook(file, tmp_path):
    mutation = tomllib.loads(file.read_text(encoding="utf-8"))
    broken = shutil.copytree(project.LIBRARY, tmp_path / "assaybook") / mutation["file"]
    source = broken.read_text(encoding="utf-8")
    assert source.count(mutation["old"]) == 1
    broken.write_text(source.replace(mutation["old"], mutation["new"]), encoding="utf-8")

    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", NOTEBOOKS[mutation["notebook"]]],
        env=os.environ | {"PYTHONPATH": str(tmp_path), "ASSAYBOOK_PROJECT": str(project.root())},
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    assert done.returncode == 1
    assert re.search(r"\d+ stored value\(s\) changed", done.stdout), done.stdout[-3000:]


@pytest.mark.slow
@pytest.mark.parametrize("name", NOTEBOOKS)
def test_the_classroom_preset_runs(name, command, tmp_path):
    done = command("run", name, "--preset", "classroom", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    assert json.loads((tmp_path / "results.json").read_bytes())["answer"]
