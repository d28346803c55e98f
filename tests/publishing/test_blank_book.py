"""`assaybook init --blank`, followed as book/manual/own_book.md tells it."""

import os
import re
import runpy
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats

from assaybook.base.seeds import generator
from assaybook.lab import project, results

MANUAL = (project.root() / "book/manual/own_book.md").read_text(encoding="utf-8")
STORED = "notebooks/paper/experiment.json"
EDIT_UNDER_A_KERNEL = """
from pathlib import Path
from assaybook.lab.grid import cases, grid
from assaybook.lab.project import use_own_code
from assaybook.lab.records import study

use_own_code()
from method import trimmed_mean

@study(version=1)
def centre(*, trim):
    return {"centre": trimmed_mean([1.0, 2.0, 6.0], trim)}

print(grid(centre, cases(trim=0.0))["centre"][0])
Path("lib/method.py").write_text("def trimmed_mean(values, trim): return 0.0")
use_own_code()
grid(centre, cases(trim=0.0))
"""


@pytest.fixture
def book(command, tmp_path):
    done = command("init", "my paper", "--blank", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    return tmp_path / "my paper"


def python(*arguments, cwd):
    return subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, encoding="utf-8")


def share_won(centre):
    """The page's claim, from the same samples and another implementation of the method."""
    samples = [generator(0, 2, repeat).standard_t(2, size=50) for repeat in range(200)]
    return np.mean([abs(centre(sample)) < abs(sample.mean()) for sample in samples])


def test_it_holds_nothing_of_our_papers_and_all_that_the_manual_lists(book):
    papers = {name.partition("/")[0] for name in project.notebooks()}
    ours = re.compile(rf"\b({'|'.join(papers)}|KID|KAD|spoof\w*)\b", re.I)
    files = [file for file in book.rglob("*") if file.is_file()]
    texts = {file: re.sub(r'"image/png": "[^"]*"', "", file.read_text(encoding="utf-8")) for file in files}
    assert [file for file in files if ours.search(f"{file.relative_to(book)} {texts[file]}")] == []
    assert sum(file.stat().st_size for file in files) < 100_000
    first_column = re.findall(r"^\| (`[^|]*) \|", MANUAL.partition("## 1.")[0], re.M)
    listed = re.findall(r"`([^`]+)`", " ".join(first_column))
    assert len(listed) > 5
    assert [name for name in listed if not (book / name).exists()] == []


def test_the_stored_claim_is_scipys(book):
    method = runpy.run_path(book / "lib/method.py")["trimmed_mean"]
    values = np.random.default_rng(0).normal(size=23)
    assert method(values, 0.2) == pytest.approx(stats.trim_mean(values, 0.2))
    stored = results.load(book / STORED)["claims"]["trimming_wins"]
    assert stored["value"] == share_won(lambda sample: stats.trim_mean(sample, 0.2))


def test_it_keeps_the_users_files(command, tmp_path):
    (tmp_path / ".gitignore").write_text("mine")
    assert command("init", ".", "--blank", cwd=tmp_path).returncode == 0
    (tmp_path / "lib/method.py").write_text("mine")
    assert command("init", ".", "--blank", cwd=tmp_path).returncode == 2
    assert {(tmp_path / name).read_text() for name in (".gitignore", "lib/method.py")} == {"mine"}


def test_an_edit_to_the_method_fails_the_test_and_reaches_the_ledger(command, book, tab):
    def succeeds(*arguments, cwd=book):
        done = command(*arguments, cwd=cwd, ASSAYBOOK_CACHE=os.fspath(book.parent / "cache"))
        assert done.returncode == 0, done.stderr
        return done

    def ledger():
        tab.goto((book / "_build/html/book/index.html").as_uri())
        return tab.locator(".claims tbody tr").all_inner_texts()

    with (book / "book/paper/claims.toml").open("a", encoding="utf-8") as claims:
        claims.write(re.search(r"```toml(.*?)```", MANUAL, re.S)[1])
    assert succeeds("list").stdout.startswith("paper/experiment ")
    passed = python("-m", "pytest", cwd=book)
    assert passed.returncode == 0, passed.stdout
    assert succeeds("build").stderr == "Executing paper/experiment\n"
    untested, tested = ledger()  # experiments come first
    assert "78% [72%, 83%]" in tested
    assert "Needs: The survey" in untested
    tab.click(".claims a")
    assert "consistent" in tab.inner_text(".result-answer-output")
    assert tab.locator(".highlight:visible", has_text="wilson(won.sum()").count() == 1

    method = book / "lib/method.py"
    method.write_text(method.read_text().replace("kept.mean()", "np.median(kept)"))
    failed = python("-m", "pytest", cwd=book)
    assert failed.returncode == 1
    assert "trimming_wins.value: stored 0.78" in failed.stdout

    # The cache now holds every trial of the method as it was.
    assert succeeds("build").stderr == "Executing paper/experiment\n"
    assert share_won(np.median) != 0.78
    assert f"{share_won(np.median):.0%} [" in ledger()[1]

    succeeds("accept", "paper/experiment")
    assert results.load(book / STORED)["claims"]["trimming_wins"]["value"] == share_won(np.median)
    assert tab.problems == []


def test_workers_find_the_method_from_any_folder(command, book, tmp_path):
    options = "-p", "n=20", "-p", "repeats=10", "--jobs", "2", "--out", "my-run"
    done = command("run", "paper/experiment", *options, cwd=tmp_path, ASSAYBOOK_PROJECT=os.fspath(book))
    assert done.returncode == 0, done.stderr
    found = results.load(tmp_path / "my-run/results.json")
    assert (found["trials"]["live"], found["claims"]["trimming_wins"]["verdict"]) == (30, "not applicable")


def test_an_edit_under_a_running_kernel_stops_its_next_grid(book):
    done = python("-c", EDIT_UNDER_A_KERNEL, cwd=book)
    assert done.stdout == "3.0\n"
    assert "lib has been edited since it was loaded; restart the kernel" in done.stderr
