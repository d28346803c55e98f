"""The package as a user gets it: in a new environment, away from the checkout."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest

from assaybook.lab import project

pytestmark = pytest.mark.slow
ROOT, SCRIPTS = project.root(), "Scripts" if os.name == "nt" else "bin"


def call(*words, cwd):
    done = subprocess.run(list(map(str, words)), cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def runs_a_notebook(*assaybook, cwd):
    call(*assaybook, "run", "kernels/moment_expansions", "-p", "d=8", "--out", "out", cwd=cwd)
    assert json.loads((cwd / "out/results.json").read_bytes())["parameters"]["d"] == 8


def the_readme_works(programs, cwd):
    """Its Python, and its commands on the files that they name, made up here."""
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    examples = re.findall(r"^```python\n(.*?)^```", readme, re.M | re.S)
    commands = [shlex.split(line, comments=True) for line in re.findall(r"^assaybook (.*)", readme, re.M)]
    assert examples
    assert commands
    call(programs / "python", "-X", "utf8", "-c", "\n".join(examples), cwd=cwd)
    for seed, file in enumerate(dict.fromkeys(re.findall(r"=(\w+\.npy)", readme))):
        np.save(cwd / file, np.random.default_rng(seed).normal(size=(400, 16)))
    for words in commands:
        if words[0] == "lab":  # it would serve until stopped
            words += ["--", "--show-config"]
        call(programs / "assaybook", *words, *(["--no-downloads"] * (words[0] == "classroom")), cwd=cwd)


def the_class_folder_works(programs, cwd):
    call(programs / "assaybook", "classroom", "made", "--no-downloads", cwd=cwd)
    for paper in {name.partition("/")[0] for name in project.notebooks()}:
        for page in ("walkthrough", "slides"):
            assert (cwd / f"made/teacher/{paper}/{page}.html").exists()
    for who in ("students", "teacher"):
        notebook = (cwd / "made" / who).rename(cwd / who) / "tube/tangent_bound.ipynb"
        call(programs / "jupyter-execute", "--inplace", notebook, cwd=cwd)
        assert "No answer yet" in notebook.read_text(encoding="utf-8")
    call(programs / "assaybook", "lab", "kernels/audit", "--", "--show-config", cwd=cwd)
    assert (cwd / "my-notebooks/kernels/audit.ipynb").exists()


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_commands_work_with_no_extras(source, tmp_path, monkeypatch):
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        call(sys.executable, "-m", "build", "--outdir", tmp_path, cwd=ROOT)
        (package,) = tmp_path.glob("*.whl")
    call(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    programs = tmp_path / "env" / SCRIPTS
    call(
        programs / "python",
        "-m",
        "pip",
        "install",
        "--no-compile",
        "-c",
        ROOT / "requirements.lock",
        package,
        cwd=tmp_path,
    )
    runs_a_notebook(programs / "assaybook", cwd=tmp_path)
    the_readme_works(programs, tmp_path)
    the_class_folder_works(programs, tmp_path)
    call(programs / "assaybook", "init", "copy", cwd=tmp_path)
    # Executing the whole book once shows that no default notebook needs an extra or the network.
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    call(
        programs / "assaybook", "build", *(["--no-execute"] if source == "git" else []), cwd=tmp_path / "copy"
    )
    assert (tmp_path / "copy/_build/html/notebooks/kernels/sensitivity_grid.html").exists()
    shutil.rmtree(tmp_path / "env")


def test_the_conda_environment_runs_a_notebook(tmp_path):
    if not (conda := shutil.which("micromamba")):
        pytest.skip("needs micromamba")
    call("git", "clone", ROOT, "clone", cwd=tmp_path)
    call(conda, "create", "-y", "-p", tmp_path / "env", "-f", "environment.yml", cwd=tmp_path / "clone")
    inside = (conda, "run", "-p", tmp_path / "env")
    runs_a_notebook(*inside, "assaybook", cwd=tmp_path)
    # As on Binder: Jupyter itself runs one of the clone's notebooks where it lies.
    call(*inside, "jupyter", "lab", "--version", cwd=tmp_path)
    call(*inside, "jupyter", "execute", "clone/notebooks/tube/tangent_bound.ipynb", cwd=tmp_path)
    shutil.rmtree(tmp_path / "env")
