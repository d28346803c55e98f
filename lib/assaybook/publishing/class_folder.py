"""`assaybook classroom`: a folder from which a class runs with no network."""

import json
import shutil
import tomllib
import uuid
from collections.abc import Collection
from pathlib import Path

from assaybook import __version__
from assaybook.base.errors import InputError, unknown
from assaybook.base.files import write_text
from assaybook.lab import project
from assaybook.lab.classroom import FORMAT, MANIFEST, MODELS, STUDENTS, packed
from assaybook.lab.inputs import Input
from assaybook.publishing import PublishingError, slides
from assaybook.publishing.editions import Source, edition
from assaybook.publishing.folders import require_empty

MODEL_FILES = ["*.json", "*.txt", "*.model", "*.safetensors", "README.md", "LICENSE*"]
FOR_THE_TEACHER = """\
A class's folder, from assaybook {version}

students/                       Hand this out whole. It holds no solutions.
teacher/PAPER/walkthrough.html  The plan of a 50-minute class.
teacher/PAPER/slides.html       Its slides. The arrow keys move, and unfold answers.
teacher/PAPER/slides/           Slides of each whole page.
teacher/PAPER/NAME.ipynb        Each notebook, with its outputs and folded solutions.

To open the notebooks, run this here:

    assaybook lab teacher
"""
FOR_STUDENTS = """\
These notebooks need assaybook {version}, and no network. To open them, run this here:

    assaybook lab .

Open a notebook, and choose Run All Cells from the Run menu. Each exercise has a cell for your code. Set
`answer` there and run the cell, which tells you whether you are right. The checks assume the notebook's
default parameters.
"""


def write_class(folder: Path, papers: Collection[str], *, downloads: bool) -> None:
    """Fill a new or empty folder with the given papers, or all. After a failure it holds nothing new."""
    known = dict.fromkeys(name.partition("/")[0] for name in project.notebooks())
    for paper in papers:
        if paper not in known:
            raise unknown("paper", paper, known)
    require_empty(folder)
    papers = [paper for paper in known if paper in papers or not papers]
    sources = {name: Source.of(name) for name in project.notebooks() if name.partition("/")[0] in papers}

    # What tempfile makes would stay private to its owner on Windows.
    made = folder / f".{uuid.uuid4().hex[:8]}"
    made.mkdir(parents=True)
    try:
        if downloads:
            _pack_downloads(made / STUDENTS / MANIFEST, sources)
        _write_pages(made, papers, sources)
        for part in list(made.iterdir()):
            part.rename(folder / part.name)
    finally:
        shutil.rmtree(made)


def needed_downloads() -> dict[str, dict[str, list[str]]]:
    """By notebook, the hub `models` and unshipped `inputs` that a class needs."""
    path = project.root() / slides.WALKTHROUGHS / "downloads.toml"
    return tomllib.loads(path.read_text(encoding="utf-8")) if path.exists() else {}


def _write_pages(folder: Path, papers: list[str], sources: dict[str, Source]) -> None:
    students, teacher = folder / STUDENTS, folder / "teacher"
    write_text(folder / "README.txt", FOR_THE_TEACHER.format(version=__version__))
    write_text(students / "README.txt", FOR_STUDENTS.format(version=__version__))
    slides.write_scripts(teacher / "scripts")
    for name, source in sources.items():
        paper, _, page = name.partition("/")
        write_text(students / f"{name}.ipynb", edition(source, "student", sources))
        write_text(teacher / f"{name}.ipynb", edition(source, "teacher", sources))
        write_text(teacher / paper / f"slides/{page}.html", slides.page_slides(source, "../../scripts"))
    for paper in papers:
        if (path := project.root() / slides.WALKTHROUGHS / f"{paper}.md").exists():
            text = path.read_text(encoding="utf-8")
            write_text(teacher / paper / "walkthrough.html", slides.handout(text, sources, "../scripts"))
            write_text(teacher / paper / "slides.html", slides.lesson_slides(text, sources, "../scripts"))


def _pack_downloads(manifest: Path, notebooks: Collection[str]) -> None:
    needs = {name: needed for name, needed in needed_downloads().items() if name in notebooks}
    if not needs:
        return
    models, inputs = (
        sorted({item for needed in needs.values() for item in needed.get(kind, [])})
        for kind in ("models", "inputs")
    )
    for model in models:
        _pack_model(model, manifest.parent / MODELS)
    credits = {}
    for wanted in map(Input, inputs):
        target = packed(wanted, manifest)
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            unbuilt = "recipe" in wanted.entry and not wanted.available
            shutil.copyfile(wanted.rebuild() if unbuilt else wanted.path(), target)
        except InputError as error:
            raise InputError(f"{error}; or pass --no-downloads") from None
        credits[target.name] = {key: wanted.entry[key] for key in ("source", "licence", "credit")}
    contents = {"format": FORMAT, "notebooks": needs, "credits": credits}
    write_text(manifest, json.dumps(contents, indent=1, ensure_ascii=False) + "\n")


def _pack_model(name: str, cache: Path) -> None:
    """Copy a model in the layout of the hub's cache, as real files, since links do not survive a USB stick."""
    try:
        import huggingface_hub
    except ImportError:
        raise InputError(f"packing {name} needs assaybook's `models` extra; or pass --no-downloads") from None
    try:
        files = huggingface_hub.snapshot_download(name, allow_patterns=MODEL_FILES, ignore_patterns="*/*")
    except OSError as error:
        reason = str(error).strip().partition("\n")[0]
        raise PublishingError(f"{name} could not be downloaded ({reason}); or pass --no-downloads") from None
    snapshot, home = Path(files), cache / "--".join(["models", *name.split("/")])
    shutil.copytree(snapshot, home / "snapshots" / snapshot.name, copy_function=shutil.copyfile)
    write_text(home / "refs/main", snapshot.name)
