"""The exercises, the walkthroughs, and the folder that `assaybook classroom` writes."""

import ast
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest

from assaybook.base.errors import InputError
from assaybook.lab import project
from assaybook.lab.classroom import answers, seal, use_downloads
from assaybook.lab.inputs import Input
from assaybook.page.exercises import Checker
from assaybook.publishing import PublishingError, class_folder
from assaybook.publishing.editions import Source, link_target
from assaybook.publishing.slides import SEGMENT, WALKTHROUGHS
from assaybook.publishing.web import RELATIVE_LINK, tags

NOTEBOOKS = list(project.notebooks())
PAPERS = sorted({name.partition("/")[0] for name in NOTEBOOKS})
TEXTS = {file.stem: file.read_text(encoding="utf-8") for file in (project.root() / WALKTHROUGHS).glob("*.md")}


def changes(text):
    """The notebook and `KEY=VALUE`s of each live change in a walkthrough."""
    for block in text.split("\n\n"):
        if block.startswith("**Change**"):
            settings = re.findall(r"`(\w+) = ([^`]+)`", block)
            name = link_target(RELATIVE_LINK.search(block), WALKTHROUGHS)
            yield name, {key: ast.literal_eval(value) for key, value in settings}


def names(code):
    """The names that some code defines, and those that it reads."""
    nodes = list(ast.walk(ast.parse(code)))
    read = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    made = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    made |= {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    made |= {(node.asname or node.name).partition(".")[0] for node in nodes if isinstance(node, ast.alias)}
    return made | {node.arg for node in nodes if isinstance(node, ast.arg)}, read


@pytest.fixture(scope="module")
def folder(command, tmp_path_factory):
    place = tmp_path_factory.mktemp("away") / "a class #1"
    done = command("classroom", place, "--no-downloads", cwd=place.parent)
    assert done.returncode == 0, done.stderr
    return place


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_every_exercise_has_a_check(name):
    source = Source.of(name)
    cells = source.notebook.cells
    places = [number for number, cell in enumerate(cells) if "solution" in tags(cell)]
    prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    assert len(re.findall(r"^\*\*\d+\.", prose.partition("## Exercises")[2], re.M)) == len(places)
    assert any("presets" in tags(cell) for cell in cells[: places[0]])
    stored = answers(source.results)
    assert [source.exercise(cells[place]) for place in places] == list(stored)

    page = "\n".join(
        cell.source for cell in cells if cell.cell_type == "code" and "solution" not in tags(cell)
    )
    private = set().union(*(names(cells[place].source)[0] for place in places)) - names(page)[0]
    assert not private & names(page)[1]
    checker = Checker(seal(source.results), source.results["parameters"])
    for place, (exercise, entry) in zip(places, stored.items(), strict=True):
        made, read = names(cells[place].source)
        assert not private & read - made, "a student has no other solution to lean on"
        assert "`answer`" in cells[place - 1].source
        values = entry["value"] if isinstance(entry["value"], list) else [entry["value"]]
        assert values
        assert None not in values
        assert "Right" in checker.verdict(exercise, entry["value"])
        for index, value in enumerate(values):
            wrong = (
                not value
                if isinstance(value, bool)
                else "?"
                if isinstance(value, str)
                else 3 * abs(value) + 2
            )
            assert "Not yet" in checker.verdict(exercise, [*values[:index], wrong, *values[index + 1 :]])


@pytest.mark.parametrize("paper", PAPERS)
def test_a_walkthrough_fills_fifty_minutes_and_names_real_pages_and_parameters(paper):
    text = TEXTS[paper]
    minutes = [int(minute) for found in SEGMENT.findall(text) for minute in found[:2]]
    assert (minutes[0], minutes[-1]) == (0, 50)
    assert minutes == sorted(minutes)
    assert minutes[1:-1:2] == minutes[2::2]
    assert "\n## Goals\n" in text
    assert text.count("**Ask:**") >= 5
    for link in RELATIVE_LINK.finditer(text):
        assert (project.root() / WALKTHROUGHS / link[2]).exists()
    assert len(list(changes(text))) >= 2
    for name, settings in changes(text):
        assert settings
        for key, value in settings.items():
            parameter = Source.of(name).interface.parameter(key)
            assert parameter.check(value) != parameter.default


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_students_get_no_solution_and_the_teacher_gets_all(name, folder):
    book = Source.of(name).notebook.cells
    student, teacher = (nbformat.read(folder / f"{who}/{name}.ipynb", 4) for who in ("students", "teacher"))
    nbformat.validate(student)
    nbformat.validate(teacher)
    seen, kept = ("\n".join(cell.source for cell in each.cells) for each in (student, teacher))
    for cell in book:
        if cell.cell_type == "code":
            assert cell.source in kept
            assert (cell.source in seen) != ("solution" in tags(cell))
    assert "page.exercise(" not in seen
    assert seen.count("\ncheck_answer(") == sum("solution" in tags(cell) for cell in book)
    assert not any(cell.get("outputs") for cell in student.cells)
    for target in re.findall(r"\]\((?!https?:)([^)#\s]+\.(?:md|ipynb))", seen):
        assert (folder / "students" / name).parent.joinpath(target).exists()


def decks():
    for paper in PAPERS:
        yield f"{paper}/slides"
    for name in NOTEBOOKS:
        marks = [] if name == "kernels/sensitivity_grid" else [pytest.mark.slow]
        yield pytest.param(name.replace("/", "/slides/"), marks=marks)


def open_offline(tab, file):
    tab.goto(file.as_uri())
    tab.wait_for_function("[...document.querySelectorAll('.math')].every(m => m.querySelector('svg'))")
    tab.wait_for_function(
        "[...document.querySelectorAll('.chart')].every(c => c.querySelector('canvas, svg'))"
    )
    assert tab.locator("[data-mjx-error]").count() == 0


@pytest.mark.parametrize("deck", list(decks()))
def test_slides_work_offline_from_first_to_last(deck, folder, tab):
    open_offline(tab, folder / f"teacher/{deck}.html")
    count, shown = tab.locator("section").count(), tab.locator("section.shown")
    assert count >= 8
    for _ in range(count + tab.locator(".content > details").count() - 1):
        assert not re.search(r"\$|\*\*|\]\(|\\[a-z]{3}", shown.inner_text())
        tab.keyboard.press("ArrowRight")
    assert tab.locator("nav output").inner_text() == f"{count} / {count}"
    assert tab.locator(".content > details:not([open])").count() == 0
    assert tab.evaluate("[...document.images].every(image => image.naturalWidth && image.alt)")
    assert tab.problems == []


def test_a_walkthrough_opens_offline(folder, tab):
    open_offline(tab, folder / "teacher/tube/walkthrough.html")
    assert tab.locator("mjx-container[display]").count() == TEXTS["tube"].count("$$") // 2
    assert tab.problems == []


def test_a_choice_of_papers(tmp_path):
    (tmp_path / ".keep").touch()
    class_folder.write_class(tmp_path, ["tube", "diffusion"], downloads=True)
    assert {path.name for path in tmp_path.iterdir()} == {".keep", "README.txt", "students", "teacher"}
    assert {path.name for path in (tmp_path / "students").iterdir()} == {"README.txt", "tube", "diffusion"}


@pytest.mark.parametrize(
    ("place", "papers", "message"),
    [
        (".", [], "already holds"),
        ("mine", [], "is a file"),
        ("mine/x", [], "is a file"),
        ("x", ["kernel"], "'kernels'"),
    ],
)
def test_bad_input_changes_nothing(place, papers, message, tmp_path):
    (tmp_path / "mine").write_text("notes")
    with pytest.raises(InputError, match=message):
        class_folder.write_class(tmp_path / place, papers, downloads=False)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["notes"]


def test_downloads_are_listed_for_real_notebooks_and_cover_the_presets():
    listed = class_folder.needed_downloads()
    for name, needs in listed.items():
        assert name in NOTEBOOKS
        assert needs.keys() <= {"models", "inputs"}
        assert not any(Input(each).entry.get("shipped") for each in needs.get("inputs", []))
    for name in NOTEBOOKS:
        preset = json.dumps(Source.of(name).interface.presets["classroom"])
        assert {*re.findall(r'"([\w.-]+/[\w.-]+)"', preset)} <= {*listed.get(name, {}).get("models", [])}


def test_packed_data_is_found_from_anywhere_in_a_moved_folder(tmp_path, monkeypatch):
    """The input has a recipe, whose output here is not the registered one, as on another processor."""
    wanted = Input("chord-features")
    monkeypatch.setattr(
        "assaybook.datasets.dissonance.questions.chord_features", lambda to: to.write_text("x")
    )
    monkeypatch.setattr(
        class_folder, "needed_downloads", lambda: {"tube/evaluate": {"inputs": [wanted.name]}}
    )
    monkeypatch.setenv("ASSAYBOOK_CACHE", str(tmp_path / "teacher's cache"))
    monkeypatch.setattr(class_folder.slides, "write_scripts", lambda folder: None)
    class_folder.write_class(tmp_path / "made", ["tube"], downloads=True)
    moved = (tmp_path / "made").rename(tmp_path / "moved")
    for number, place in enumerate((".", "teacher/tube", "students/tube")):
        monkeypatch.chdir(moved / place)
        monkeypatch.setenv("ASSAYBOOK_CACHE", str(tmp_path / f"cache {number}"))
        use_downloads("tube/estimators")
        assert not wanted.available
        use_downloads("tube/evaluate")
        assert wanted.path().read_text() == "x"


@pytest.fixture
def hub(monkeypatch):
    """tube/evaluate needs the model `a/b`, and the hub's client is ours to replace."""
    monkeypatch.setattr(class_folder, "needed_downloads", lambda: {"tube/evaluate": {"models": ["a/b"]}})
    client = pytest.importorskip("huggingface_hub")
    return lambda download: monkeypatch.setattr(client, "snapshot_download", download)


def test_the_hub_client_finds_a_packed_model_offline(hub, tmp_path):
    snapshot = tmp_path / ("0" * 40)
    snapshot.mkdir()
    (snapshot / "config.json").write_text("{}")
    hub(lambda name, **patterns: str(snapshot))
    class_folder.write_class(tmp_path / "class", ["tube"], downloads=True)
    code = (
        "from assaybook.lab.classroom import use_downloads; use_downloads('tube/evaluate');"
        "import huggingface_hub.constants, huggingface_hub as hub; assert hub.constants.HF_HUB_OFFLINE;"
        "print(hub.hf_hub_download('a/b', 'config.json'))"
    )
    found = subprocess.check_output(
        [sys.executable, "-c", code], cwd=tmp_path / "class/students/tube", text=True
    )
    assert Path(found.strip()).is_relative_to(tmp_path / "class/students/downloads")


def test_a_failed_download_leaves_nothing(hub, tmp_path):
    def refuse(name, **patterns):
        raise ConnectionError("no route")

    hub(refuse)
    with pytest.raises(PublishingError, match=r"a/b .*no route.*--no-downloads"):
        class_folder.write_class(tmp_path, ["tube"], downloads=True)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.slow
@pytest.mark.parametrize("name", NOTEBOOKS)
def test_the_solutions_pass_the_students_checks(name, folder):
    from nbclient import NotebookClient

    notebook = nbformat.read(folder / f"students/{name}.ipynb", 4)
    blanks = [cell for cell in notebook.cells if "exercise" in tags(cell)]
    solutions = [cell for cell in Source.of(name).notebook.cells if "solution" in tags(cell)]
    for blank, solution in zip(blanks, solutions, strict=True):
        blank.source = blank.source.replace("answer = ...", solution.source)
    NotebookClient(notebook, resources={"metadata": {"path": folder / "students"}}).execute()
    assert {blank.outputs[-1].data["text/markdown"] for blank in blanks} == {"✓ **Right.**"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "settings"), [each for text in TEXTS.values() for each in changes(text)], ids=str
)
def test_a_live_change_runs_and_moves_the_results(name, settings):
    from assaybook.lab.results import differences
    from assaybook.publishing.execute import execute

    assert differences(Source.of(name).results, execute(name, settings, {}).results)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [name for name, needs in class_folder.needed_downloads().items() if "models" in needs]
)
def test_a_classroom_preset_trains_on_the_packed_models_alone(name, command, tmp_path, monkeypatch):
    needs = {name: class_folder.needed_downloads()[name]}
    monkeypatch.setattr(class_folder, "needed_downloads", lambda: needs)
    class_folder.write_class(tmp_path / "class", [name.partition("/")[0]], downloads=True)
    bare = {
        "ASSAYBOOK_CACHE": str(tmp_path / "cache"),
        "HF_HOME": str(tmp_path / "nothing"),
        "HF_HUB_OFFLINE": "1",
    }
    done = command(
        "run", name, "--preset", "classroom", "--out", "out", cwd=tmp_path / "class/students", **bare
    )
    shutil.rmtree(tmp_path / "class")
    assert done.returncode == 0, done.stderr
