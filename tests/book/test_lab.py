"""`assaybook lab`, and notebooks as JupyterLab shows them in Chromium."""

import json
import os
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest

from assaybook.base.errors import InputError
from assaybook.lab import project
from assaybook.lab.classroom import answers
from assaybook.publishing.class_folder import write_class
from assaybook.publishing.editions import Source
from assaybook.publishing.jupyterlab import locate
from assaybook.publishing.web import tags

NAME = "tube/tangent_bound"
RAW_MARKUP = r"\$|\*\*|\]\(|\\[a-z]{3}|```|:::|&#\d|</?[a-z]+>|\{(cite|glue|ref)"
PANEL = "jupyterapp.shell.currentWidget"
TOKEN = "only-for-this-test"


@contextmanager
def jupyterlab(browser, target, home):
    """A tab on the notebook that `assaybook lab TARGET` opens, with its kernel ready."""
    settings = home / "settings/@jupyterlab/notebook-extension/tracker.jupyterlab-settings"
    settings.parent.mkdir(parents=True)
    settings.write_text(json.dumps({"windowingMode": "none"}))  # draw the cells that are out of view too
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTERLAB_WORKSPACES_DIR", "IPYTHONDIR")
    environment = {name: str(home / name) for name in folders}
    environment |= {"JUPYTERLAB_SETTINGS_DIR": str(home / "settings"), "JUPYTER_TOKEN": TOKEN}
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}", "--expose-app-in-browser"]
    with (home / "log").open("wb") as log:
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", "assaybook.cli", "lab", target, "--", *options],
            cwd=home,
            env=os.environ | environment,
            stdout=log,
            stderr=log,
        )
    tab = browser.new_page(viewport={"width": 1200, "height": 1000})
    try:
        while b"is running at" not in (written := (home / "log").read_bytes()):
            assert server.poll() is None, written.decode()
            time.sleep(0.5)
        address, problems = f"http://127.0.0.1:{port}/", []
        tab.set_default_timeout(180_000)
        tab.on("pageerror", lambda error: problems.append(f"script error: {error}"))
        tab.route(
            re.compile(f"^https?://(?!127.0.0.1:{port}/)"),
            lambda route: (problems.append(route.request.url), route.abort()),
        )
        tab.goto(f"{address}?token={TOKEN}")
        ready = f"window.jupyterapp && {PANEL}?.sessionContext?.kernelDisplayStatus == 'idle'"
        tab.wait_for_function(ready, polling=500)
        yield tab
        assert problems == []
        assert tab.get_by_text("Jupyter news").count() == 0
    finally:
        tab.close()
        server.terminate()
        server.wait()


def run_all(tab):
    tab.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
    tab.get_by_text("To re-run this page").wait_for()
    assert tab.locator("[data-mime-type$='jupyter.stderr'], [data-mime-type$='jupyter.error']").count() == 0
    tab.locator(".vega-embed").last.locator("canvas, svg").first.wait_for()
    rendered = (
        "[...document.querySelectorAll('.jp-RenderedHTMLCommon')].map(part => part.innerText).join('\\n')"
    )
    tab.wait_for_function(f"!{rendered}.includes('$')", polling=500)
    assert tab.locator(".jp-MarkdownCell mjx-container").count() > 10
    assert tab.locator("mjx-merror").count() == 0
    assert not re.search(RAW_MARKUP, tab.evaluate(rendered))


def test_a_student_runs_a_notebook_sees_no_solution_and_checks_answers(browser, tmp_path):
    write_class(tmp_path / "a class #1", ["tube"], downloads=False)
    source = Source.of(NAME)
    with jupyterlab(browser, f"a class #1/students/{NAME}.ipynb", tmp_path) as tab:
        run_all(tab)
        assert tab.locator(".jp-OutputArea", has_text="Replace the logarithm").count() == 1
        assert tab.get_by_text("No answer yet").count() == len(answers(source.results))
        everything = tab.evaluate(f"{PANEL}.model.toString()")
        assert "page.exercise(" not in everything
        assert "solution" not in everything.lower()

        exercise, entry = next(iter(answers(source.results).items()))
        cell = tab.locator(".jp-CodeCell", has_text="Your code goes here").first
        for answer, said in (("[0] * 99", "Not yet."), (repr(entry["value"]), "Right.")):
            cell.locator(".cm-content").fill(f"# Your code goes here\ncheck_answer({exercise!r}, {answer})")
            tab.keyboard.press("Control+Enter")
            cell.get_by_text(said).wait_for()


@pytest.mark.slow
def test_a_readers_solutions_stay_folded_through_a_run(browser, tmp_path):
    solutions = [cell for cell in Source.of(NAME).notebook.cells if "solution" in tags(cell)]
    before = project.notebook(NAME).read_bytes()
    with jupyterlab(browser, NAME, tmp_path) as tab:
        run_all(tab)
        code = tab.locator("details code", has_text="page.exercise")
        assert code.count() == len(solutions)
        assert not any(each.is_visible() for each in code.all())
        tab.get_by_text("Show a solution", exact=True).first.click()
        assert code.first.inner_text().strip() == solutions[0].source
        tab.evaluate(f"{PANEL}.context.save()")
    assert "No answer yet" in (tmp_path / f"my-notebooks/{NAME}.ipynb").read_text(encoding="utf-8")
    assert project.notebook(NAME).read_bytes() == before


def test_a_teachers_solutions_run_behind_a_switch(browser, tmp_path):
    write_class(tmp_path / "class", ["tube"], downloads=False)
    with jupyterlab(browser, f"class/teacher/{NAME}.ipynb", tmp_path) as tab:
        tab.evaluate("jupyterapp.commands.execute('notebook:clear-all-cell-outputs')")
        run_all(tab)
        assert tab.locator(".solution-switch:visible").count() == len(answers(Source.of(NAME).results))
        outputs = tab.locator(".jp-OutputArea:has(.solution-switch)").first.locator(".jp-OutputArea-child")
        assert [each.is_visible() for each in outputs.all()[:2]] == [True, False]
        outputs.locator("summary").click()
        assert outputs.last.is_visible()


def test_a_copy_is_made_once_and_then_left_alone(tmp_path):
    root, copy = locate(NAME, tmp_path)
    assert (root, copy) == (tmp_path, tmp_path / f"{NAME}.ipynb")
    copy.write_text("my work")
    assert locate(NAME, tmp_path)[1].read_text() == "my work"
    assert locate(str(tmp_path / "tube"), tmp_path / "unused") == (tmp_path / "tube",) * 2
    assert not (tmp_path / "unused").exists()


@pytest.mark.parametrize(
    ("target", "message"),
    [("tube/tangent", "did you mean"), ("absent.ipynb", "no file"), (NAME, "is a file")],
)
def test_bad_input_starts_no_server(target, message, command, tmp_path):
    (tmp_path / "my-notebooks").write_text("mine")
    done = command("lab", target, cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert message in done.stderr


def test_the_installed_package_is_never_opened_for_editing(tmp_path, monkeypatch):
    monkeypatch.setattr(project, "PACKAGED", project.root())
    with pytest.raises(InputError, match="installed package"):
        locate(str(project.notebook(NAME)), tmp_path)
