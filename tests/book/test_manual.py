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
EXAMPLES = {name: re.findall(r"^```python\n(.*?)^```", text, re.M | re.S) for name, text in TEXTS.items()}


def commands(text):
    lines = re.findall(r"^assaybook (.*)", "".join(FENCED.findall(text)).replace("\\\n", " "), re.M)
    return [shlex.split(line, comments=True) for line in lines]


@pytest.mark.parametrize("name", [name for name, blocks in EXAMPLES.items() if blocks])
def test_examples_run(name, tmp_path, command):
    if name == "commands.md":  # the other pages' commands need the reader's own files
        for words in commands(TEXTS[name]):
            done = command(*words, cwd=tmp_path)
            assert done.returncode == 0, done.stderr
    (tmp_path / "example.py").write_text("\n".join(EXAMPLES[name]), encoding="utf-8")
    done = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_commands_name_real_options_notebooks_parameters_and_presets():
    known, shown = typer.main.get_command(app).commands, commands("\n".join(TEXTS.values()))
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
