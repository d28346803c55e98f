import json
import subprocess
import sys
from xml.etree import ElementTree

import nbformat
import pandas as pd
import pytest

from assaybook.base.files import content_hash
from assaybook.publishing import PublishingError, accept

AWKWARD = """<b id="x">"it's"</b> </script><script>window.ran=1</script> ![a](b.png) *c* $d$ {e} \\ é"""


def every_file(folder):
    """Hidden ones too, which `content_hash` passes over."""
    return {file: content_hash(file) for file in folder.rglob("*") if file.is_file()}


def results(folder):
    return json.loads((folder / "results.json").read_bytes())


def test_a_run_leaves_a_page_on_which_the_users_text_stays_text(command, toy, tmp_path, tab):
    (tmp_path / "notes.txt").write_text("beside the shell")
    (tmp_path / "random.py").write_text("raise SystemExit('a module was shadowed')")
    before = every_file(toy)
    options = ["-p", f"label={AWKWARD}", "-p", "notes=notes.txt", "--out", "out {x}"]
    done = command("run", "toy/coin", *options, cwd=tmp_path, ASSAYBOOK_PROJECT=str(toy))
    assert done.returncode == 0, done.stderr

    out = tmp_path / "out {x}"
    assert {file.name for file in out.iterdir()} == {"index.html", "coin.ipynb", "results.json", "counts.csv"}
    assert every_file(toy) == before
    assert results(out)["parameters"]["label"] == AWKWARD
    assert results(out)["values"]["notes"]["value"] == "beside the shell"
    assert results(out)["claims"]["biased"]["verdict"] == "consistent"
    nbformat.validate(nbformat.read(out / "coin.ipynb", 4))

    tab.goto((out / "index.html").as_uri())
    tab.wait_for_selector("mjx-container svg")
    tab.wait_for_selector(".chart :is(canvas, svg)")
    assert tab.inner_text(".result-answer-output strong") == AWKWARD
    assert tab.get_attribute(".result-figure-output img", "alt") == AWKWARD
    assert tab.text_content(".parameters tr:nth-child(2) td") == f"label = {AWKWARD!r}"
    assert tab.locator("mjx-container").count() == 1
    assert tab.locator("#x").count() == 0
    assert tab.evaluate("window.ran") is None
    assert tab.problems == []

    (out / "coin.ipynb").write_text("my notes")
    again = command("run", "toy/coin", "--out", out, cwd=toy)
    assert (again.returncode, (out / "coin.ipynb").read_text()) == (2, "my notes")
    assert "coin.ipynb has been edited" in again.stderr


def test_accept_keeps_an_edit_that_was_saved_while_it_ran(toy, monkeypatch):
    path = toy / "notebooks/toy/coin.ipynb"
    monkeypatch.chdir(toy)
    monkeypatch.setattr(accept, "execute", lambda *arguments: path.write_text("my edit"))
    with pytest.raises(PublishingError, match="edited while it ran"):
        accept.accept_notebook("toy/coin", {})
    assert path.read_text() == "my edit"


def test_build_deletes_nothing_in_a_folder_that_is_no_book(command, tmp_path):
    (tmp_path / "_build/source").mkdir(parents=True)
    assert command("build", ASSAYBOOK_PROJECT=str(tmp_path)).returncode == 2
    assert (tmp_path / "_build/source").exists()


@pytest.mark.slow
def test_a_sweep_gives_one_table_and_one_figure_beside_the_book(command, toy, tab):
    assert command("accept", "toy/coin", cwd=toy).returncode == 0
    done = command(
        "run", "toy/coin", "--sweep", "heads=2,11,17", "-p", f"label={AWKWARD}", "--out", "swept", cwd=toy
    )
    assert done.returncode == 0, done.stderr
    assert "0.1 (beyond noise)" in done.stdout
    rows = pd.read_csv(toy / "swept/sweep.csv").query("quantity == 'biased'")
    assert rows[["heads", "value", "verdict", "book", "difference", "reading"]].to_numpy().tolist() == [
        [2, 0.1, "inconsistent", 0.95, -0.85, "beyond noise"],
        [11, 0.55, "inconclusive", 0.95, -0.4, "beyond noise"],
        [17, 0.85, "consistent", 0.95, -0.1, "within noise"],
    ]
    assert {row["quantity"]: row["reading"] for row in results(toy / "swept/heads-3")["beside_book"]} == {
        "biased": "within noise",
        "total": "the same",
        f"counts: {AWKWARD}, heads": "not in the book",
        f"chart: {AWKWARD}, heads": "not in the book",
    }
    figure = ElementTree.parse(toy / "swept/sweep.svg")
    points = [
        mark.get("aria-label") for mark in figure.iter() if mark.get("aria-roledescription") == "circle"
    ]
    assert points == ["heads: 2; value: 0.1", "heads: 11; value: 0.55", "heads: 17; value: 0.85"]

    tab.goto((toy / "swept/index.html").as_uri())
    assert tab.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True]
    assert tab.locator(".beside:visible .verdict").count() == 4
    assert (tab.locator("#x").count(), tab.evaluate("window.ran")) == (0, None)
    tab.click("text=heads = 2")
    assert "heads is 2 (the book: 19)" in tab.inner_text(".result-comparison-output")
    assert "beyond noise" in tab.inner_text(".beside")
    assert (tab.locator("#x").count(), tab.evaluate("window.ran")) == (0, None)
    assert tab.problems == []

    assert command("run", "toy/coin", "-p", "side=down", "--out", "swept/heads-1", cwd=toy).returncode == 0
    assert results(toy / "swept/heads-1")["claims"]["biased"]["verdict"] == "not applicable"

    failed = command("run", "toy/coin", "--sweep", "heads=3,21", "--out", "swept", cwd=toy)
    assert (failed.returncode, failed.stderr) == (2, "assaybook: 21 successes cannot come from 20 trials\n")
    assert results(toy / "swept/heads-2")["parameters"]["heads"] == 11
    assert set(pd.read_csv(toy / "swept/sweep.csv")["heads"]) == {3}

    (toy / "swept/sweep.csv").write_text("my notes")
    again = command("run", "toy/coin", "--sweep", "heads=3,4", "--out", "swept", cwd=toy)
    assert (again.returncode, (toy / "swept/sweep.csv").read_text()) == (2, "my notes")
    assert "sweep.csv has been edited" in again.stderr


@pytest.mark.parametrize("file", ["index.html", "sweep.svg", "sweep.csv", "sweep.json"])
def test_a_sweep_replaces_no_file_of_the_user(command, toy, file):
    (toy / file).write_text("mine")
    done = command("run", "toy/coin", "--sweep", "heads=1,2", "--out", ".", cwd=toy)
    assert (done.returncode, (toy / file).read_text()) == (2, "mine")
    assert f"{file} is not on record as a run's output" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "toy/con", "--out", "new"], "did you mean 'toy/coin'"),
        (["run", "toy/coin", "--sweep", "heads=1,x", "--out", "new"], "heads cannot be 'x'"),
        (["run", "toy/coin", "--sweep", "heads=1,1", "--out", "new"], "names a value twice"),
        (["run", "toy/coin", "--out", "book"], "is not on record as a run's output"),
        (["run", "toy/coin", "--out", "_config.yml"], "is a file"),
        (["init", "book"], "already holds something"),
        (["build", "--no-execute"], "assaybook accept toy/coin"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(command, toy, arguments, cause):
    before = every_file(toy)
    done = command(*arguments, cwd=toy)
    assert done.returncode == 2
    assert cause in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert every_file(toy) == before


def test_hidden_files_that_macos_leaves_are_passed_over(command, toy):
    before = content_hash(toy)
    for file in (
        "notebooks/toy/._coin.ipynb",
        "data/registry/._toy.toml",
        "book/._index.md",
        "book/.DS_Store",
    ):
        (toy / file).write_bytes(b"\x00\x05\x16\x07\xff")
    assert content_hash(toy) == before
    assert [command(word, cwd=toy).returncode for word in ("list", "data", "build")] == [0, 0, 0]


def test_list_shows_titles_and_parameters(command, toy):
    assert "Is the coin fair?" in command("list", cwd=toy).stdout
    done = command("list", "toy/coin", cwd=toy)
    assert "rate: Fraction = 0.5\n    A rate" in done.stdout


def test_build_executes_only_what_changed_and_reports_warnings(command, toy):
    sources = every_file(toy / "notebooks")
    first = command("build", cwd=toy)
    assert (first.returncode, first.stderr) == (0, "Executing toy/coin\n")
    front = (toy / "_build/html/book/index.html").read_text(encoding="utf-8")
    assert 'data-verdict="consistent"' in front
    assert "Heads came up 95% of the time" in front
    assert every_file(toy / "notebooks") == sources

    (toy / "book/toy/index.md").write_text("# Coins\n\n[gone](gone.md)\n")
    second = command("build", cwd=toy)
    assert second.returncode == 1
    assert "gone" in second.stderr
    assert "Executing" not in second.stderr

    claims = toy / "book/toy/claims.toml"
    claims.write_text(claims.read_text().replace("at_least", "at_most"))
    (toy / "book/index.md").write_text('{# #}\n# Front\n\n{{ claim("toy/biassed") }}\n')
    third = command("build", cwd=toy)
    assert "Executing toy/coin" in third.stderr
    assert "book/index.md: unknown claim 'toy/biassed'; did you mean 'toy/biased'?" in third.stderr


def test_an_accepted_notebook_passes_nbval_until_a_plotted_value_moves(command, toy, monkeypatch):
    assert command("accept", "toy/coin", cwd=toy).returncode == 0
    monkeypatch.setenv("ASSAYBOOK_CHECK", "1")
    nbval = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", "notebooks"]
    passed = subprocess.run(nbval, cwd=toy, capture_output=True, text=True)
    assert passed.returncode == 0, passed.stdout

    stored = toy / "notebooks/toy/coin.json"
    stored.write_text(stored.read_text().replace('"value": [19]', '"value": [18]'))
    assert (
        "bar.value[0]: stored 18, now 19"
        in subprocess.run(nbval, cwd=toy, capture_output=True, text=True).stdout
    )
