"""The Python examples of the README and the manual run, and their commands name real parameters."""

import pkgutil
import re
import shlex
import subprocess
import sys
from itertools import pairwise

import pytest
import typer

from assaybook.cli.main import app
from assaybook.lab import project
from assaybook.publishing.parameters import Interface

FILES = [project.root() / "README.md", *sorted(project.root().glob("book/manual/*.md"))]
TEXTS = {file.name: file.read_text(encoding="utf-8") for file in FILES}
BLANK_PAGES = {"paper/experiment": project.root() / "blank/notebooks/paper/experiment.ipynb"}
FENCED = re.compile(r"^```.*?^```\n", re.M | re.S)
PYTHON = re.compile(r"^```python\n(.*?)^```", re.M | re.S)
RELEASES = {"0.2.0": "8127666", "0.3.0": "889c7f5", "0.4.0": "7b2d43f"}


def commands(text):
    lines = re.findall(r"^assaybook (.*)", "".join(FENCED.findall(text)).replace("\\\n", " "), re.M)
    return [shlex.split(line, comments=True) for line in lines]


def run_examples(name, text, folder, command):
    if name == "commands.md":  # the other pages' commands need the reader's own files
        for words in commands(text):
            done = command(*words, cwd=folder)
            assert done.returncode == 0, done.stderr
    (folder / "example.py").write_text("\n".join(PYTHON.findall(text)), encoding="utf-8")
    done = subprocess.run([sys.executable, "example.py"], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


@pytest.mark.parametrize("name", [name for name, text in TEXTS.items() if PYTHON.search(text)])
def test_examples_run(name, tmp_path, command):
    run_examples(name, TEXTS[name], tmp_path, command)


def released(commit):
    """The README and the manual's pages as they were at a commit, by name."""

    def git(*words):
        done = subprocess.run(["git", *words], cwd=project.root(), capture_output=True, encoding="utf-8")
        if done.returncode:
            pytest.skip(f"needs the git history: {done.stderr}")
        return done.stdout

    files = git("ls-tree", "--name-only", commit, "README.md", "book/manual/").split()
    return {file.rpartition("/")[2]: git("show", f"{commit}:{file}") for file in files}


@pytest.mark.slow
@pytest.mark.parametrize("release", RELEASES)
def test_the_examples_of_a_release_still_run(release, tmp_path, command, subtests):
    texts = released(RELEASES[release])
    check_commands(texts)
    for name, text in texts.items():
        if PYTHON.search(text):
            (tmp_path / name).mkdir()
            with subtests.test(name):
                run_examples(name, text, tmp_path / name, command)


def test_commands_name_real_options_notebooks_parameters_and_presets():
    check_commands(TEXTS)


def check_commands(texts):
    known, shown = typer.main.get_command(app).commands, commands("\n".join(texts.values()))
    assert len(shown) > 10
    for verb, *words in shown:
        options = {name for each in known[verb].params for name in (*each.opts, *each.secondary_opts)}
        assert {word for word in words if word.startswith("-")} <= options, (verb, words)
        if verb == "run" and "/" in words[0]:
            interface = Interface.of(BLANK_PAGES.get(words[0]) or project.notebook(words[0]))
            for option, value in pairwise(words):
                if option in ("-p", "--sweep"):
                    assert value.partition("=")[0] in interface.parameters, (words[0], value)
                if option == "--preset":
                    assert value in interface.presets, (words[0], value)


def test_every_command_is_in_the_manual():
    listed = re.findall(r"^\| `assaybook (\w+)", TEXTS["commands.md"], re.M)
    assert set(listed) == typer.main.get_command(app).commands.keys()


LIMITS = {
    "At least {} reference rows, or {} groups": "datasets.kernels.audit_sets:FEWEST_ROWS probes.power:FEWEST_UNITS",
    "at most {} features": "datasets.kernels.audit_sets:WIDEST",
    "{} frames a file": "dissonance.settings:MAX_FRAMES",
    "{} to {} different chords": "datasets.dissonance.listeners:FEWEST datasets.dissonance.listeners:MOST",
    "at most {} classes": "datasets.dissonance.labels:MOST_CLASSES",
    "at most {} tokens, or {} for": "tube.models:LARGEST_BLOCK tube.likelihood:LARGEST_EXACT_BLOCK",
    "At least {} s;": "antispoof.clips:SHORTEST_SECONDS",
    "At least {} rows; at most {} targets": "diffusion.model:MIN_ROWS diffusion.model:MAX_TARGETS",
    "{} conditions, {} categories in a column": "diffusion.model:MAX_CONDITIONS diffusion.columns:MAX_LEVELS",
    "{} rows × inputs": "diffusion.model:MAX_INPUTS",
    "and {} in all": "diffusion.model:MAX_CATEGORIES",
}


@pytest.mark.parametrize("phrase", LIMITS)
def test_a_stated_limit_is_the_librarys(phrase):
    values = [pkgutil.resolve_name(f"assaybook.{name}") for name in LIMITS[phrase].split()]
    assert phrase.format(*(f"{value:,}" for value in values)) in TEXTS["limits.md"]


def test_the_stated_limit_of_an_excerpt_is_the_pages():
    seconds = Interface.of(project.notebook("dissonance/emotion")).parameter("seconds")
    stated = float(re.search(r"Excerpts of at most (\d+) s", TEXTS["limits.md"])[1])
    assert seconds.check(stated) == stated
    with pytest.raises(ValueError, match="cannot be"):
        seconds.check(stated + 1)
