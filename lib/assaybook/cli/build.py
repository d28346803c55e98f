"""`assaybook build`, `accept`, `vouch` and `init`: the commands that act on a copy of the book's sources."""

import hashlib
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import nbformat
from nbformat import NotebookNode

from assaybook.base.errors import InputError, unknown
from assaybook.base.files import content_hash, require_writable, write_text
from assaybook.cli import CommandError, publish
from assaybook.cli.credits import credits
from assaybook.cli.execute import TERMINAL_COLOUR, Execution, execute
from assaybook.cli.findings import Findings
from assaybook.cli.folders import require_empty
from assaybook.cli.ledger import ledger
from assaybook.cli.templates import fill_in
from assaybook.lab import project, results

JUPYTER_BOOK = "import assaybook.cli as c; c.start_quickly(); from jupyter_book.cli.main import main; main()"
LITTER = shutil.ignore_patterns("__pycache__", ".*")


def init(folder: Path) -> None:
    """Copy the installed book's sources into a new or empty folder."""
    require_empty(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".copy-", dir=folder) as scratch:
        for name in project.SOURCES:
            source, copy = project.installed() / name, Path(scratch, name)
            if source.is_dir():
                shutil.copytree(source, copy, ignore=LITTER, copy_function=shutil.copyfile)
            else:
                shutil.copyfile(source, copy)
        for name in project.SOURCES:
            Path(scratch, name).rename(folder / name)


def accept(name: str, settings: dict[str, str]) -> None:
    """Execute a notebook with its defaults, and make its outputs and values the stored ones."""
    _own_copy()
    path = project.notebook(name)
    before = content_hash(path)
    if settings.get("ASSAYBOOK_RECORD"):
        execute(name, {}, settings)  # the page that is kept then reads the record, as every later run will
        settings = {}
    with tempfile.TemporaryDirectory() as empty:  # as in the tests, nothing may come from the cache
        done = execute(name, {}, settings | {"ASSAYBOOK_CACHE": empty})
    if content_hash(path) != before:
        raise CommandError(f"{path} was edited while it ran, and is left as it is; accept it again")
    _save(done, path)


def vouch(names: list[str]) -> None:
    """Stamp these records, or all, with today's code."""
    from assaybook.lab import recheck
    from assaybook.lab.records import Record

    _own_copy()
    known = Record.names()
    for name in (name for name in names if name not in known):
        raise unknown("record", name, known)
    for name in names or known:
        recheck.vouch(Record(name))
        print(name)


def build(*, run_notebooks: bool, settings: dict[str, str]) -> Path:
    """Build the book into `_build/html`, and return its front page."""
    root = _own_copy()
    require_writable(root / "_build", "the book is built there")
    project.require_cache()
    staged, site = root / "_build/source", root / "_build/source/_build/html"
    pages = {
        name: _executed(name, settings) if run_notebooks else path
        for name, path in project.notebooks().items()
    }
    found = {name: _stored_results(name, path) for name, path in pages.items()}

    shutil.rmtree(staged, ignore_errors=True)
    shutil.copytree(root / "book", staged / "book", ignore=LITTER)
    shutil.copyfile(root / "_config.yml", staged / "_config.yml")
    for name, path in pages.items():
        write_text(staged / f"notebooks/{name}.ipynb", nbformat.writes(publish.for_the_web(_read(path))))
    contents = (root / "book/_toc.yml").read_text(encoding="utf-8")
    papers = [path.parent.name for path in (root / "book").glob("*/claims.toml")]
    papers.sort(key=lambda paper: contents.find(f"book/{paper}/"))
    findings = Findings(papers, found)
    fill_in(staged / "book", findings)
    write_text(staged / "book/ledger.html", ledger(findings))
    write_text(staged / "book/inputs.html", credits())
    write_text(staged / "book/_static/tex-svg-full.js", publish.mathjax())
    write_text(staged / "book/_static/vega.js", publish.vega())

    command = [sys.executable, "-Pc", JUPYTER_BOOK, "build", str(staged)]
    options = ["--toc", str(staged / "book/_toc.yml"), "-W", "-n", "--keep-going"]
    done = subprocess.run([*command, *options, "--all", "-q"], capture_output=True, check=False)
    if done.returncode:
        log = TERMINAL_COLOUR.sub("", done.stderr.decode(errors="replace"))
        raise CommandError("Jupyter Book failed:\n" + (log.partition("Traceback")[0].strip() or log))
    for name, path in pages.items():  # a reader who downloads a page gets the notebook, not its web form
        text = path.read_text(encoding="utf-8")
        write_text(site / f"_sources/notebooks/{name}.ipynb", text)
        write_text(
            site / f"_sources/notebooks/{name}.ipynb.js", f"saveNotebook(...{json.dumps([path.name, text])});"
        )
    shutil.rmtree(root / "_build/html", ignore_errors=True)  # only now that the new site is whole
    return site.rename(root / "_build/html") / "index.html"


def _own_copy() -> Path:
    if project.root() == project.PACKAGED or not project.is_a_copy(project.root()):
        raise InputError("this is not a copy of the book; run `assaybook init DIR`, and then this inside DIR")
    return project.root()


def _executed(name: str, settings: dict[str, str]) -> Path:
    """The notebook as executed under `_build`, running it if anything it can depend on has changed."""
    root, paper = project.root(), name.partition("/")[0]
    target = root / f"_build/executed/{name}.ipynb"
    inputs = [
        project.library_hash(),
        content_hash(project.notebook(name)),
        *(content_hash(path) for path in sorted(root.glob("*.py"))),
        content_hash(root / "notebooks", "*.py"),
        content_hash(root / "book", "*.toml"),
        content_hash(root / "data/registry"),
        *(content_hash(path) for path in sorted((root / "data/records").glob(f"{paper}/*"))),
    ]
    digest, stamp = hashlib.sha256(" ".join(inputs).encode()).hexdigest(), target.with_suffix(".inputs")
    if not (target.exists() and stamp.exists() and stamp.read_text(encoding="utf-8") == digest):
        print(f"Executing {name}", file=sys.stderr)
        _save(execute(name, {}, settings), target)
        write_text(stamp, digest)
    return target


def _save(done: Execution, target: Path) -> None:
    write_text(target, nbformat.writes(done.notebook) + "\n")
    write_text(target.with_suffix(".json"), results.dumps(done.results))


def _read(path: Path) -> NotebookNode:
    return nbformat.reads(path.read_text(encoding="utf-8"), as_version=4)


def _stored_results(name: str, path: Path) -> dict[str, Any]:
    if not path.with_suffix(".json").exists():
        raise InputError(f"{name} has no stored outputs; run `assaybook accept {name}`")
    return results.load(path.with_suffix(".json"))
