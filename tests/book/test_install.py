"""The package as a user gets it: in a new environment, away from the checkout."""

import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tomllib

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
    call(programs / "python", "-c", "\n".join(examples), cwd=cwd)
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


def the_blank_book_works(programs, package, cwd):
    """It builds with no extra, and tests with the one that the manual names."""
    call(programs / "assaybook", "init", "my-paper", "--blank", cwd=cwd)
    call(programs / "assaybook", "build", cwd=cwd / "my-paper")
    pinned = ("-c", ROOT / "requirements.lock")
    call(programs / "python", "-m", "pip", "install", *pinned, f"assaybook[test] @ {package}", cwd=cwd)
    call(programs / "python", "-m", "pytest", cwd=cwd / "my-paper")


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_commands_work_with_no_extras(source, tmp_path, monkeypatch):
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        call(sys.executable, "-m", "build", "--outdir", tmp_path, cwd=ROOT)
        package = next(tmp_path.glob("*.whl")).as_uri()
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
    the_blank_book_works(programs, package, tmp_path)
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


def lower_bounds():
    """Each requirement of the package and its extras, pinned at the least version that it allows."""
    package = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    wanted = [*package["dependencies"], *itertools.chain(*package["optional-dependencies"].values())]
    return [
        f"{found[1]}=={found[2]}" for line in wanted if (found := re.match(r"([\w-]+).*?>=([\d.]+)", line))
    ]


def test_the_lower_bounds_install_and_pass(tmp_path):
    (pins := tmp_path / "pins.txt").write_text("\n".join(lower_bounds()))
    call(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    python = tmp_path / "env" / SCRIPTS / "python"
    call(
        python,
        "-m",
        "pip",
        "install",
        "--no-compile",
        "-c",
        pins,
        "-e",
        ".[dev,cluster,models,recipes]",
        cwd=ROOT,
    )
    # The notebooks' stored text and the site's pictures belong to the pinned versions.
    call(python, "-m", "pytest", "-q", "-n", "auto", "tests", "lib", "--ignore=tests/book", cwd=ROOT)
    runs_a_notebook(python.with_name("assaybook"), cwd=tmp_path)
    shutil.rmtree(tmp_path / "env")


def test_make_book_sets_up_on_the_systems_own_python(tmp_path, monkeypatch):
    """If that one is too old, uv finds the Python that runs this test, and has nothing to download."""
    if not (python := shutil.which("python3", path="/usr/bin")):
        pytest.skip("needs /usr/bin/python3")
    monkeypatch.setenv("PATH", sysconfig.get_config_var("BINDIR"), prepend=os.pathsep)
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    call("git", "clone", ROOT, "clone", cwd=tmp_path)
    call("make", ".venv/ready", f"PYTHON={python}", cwd=tmp_path / "clone")
    call(tmp_path / "clone/.venv/bin/assaybook", "build", "--no-execute", cwd=tmp_path / "clone")
    shutil.rmtree(tmp_path / "clone")
