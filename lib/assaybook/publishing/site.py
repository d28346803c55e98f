"""`assaybook build`: the whole book as a static site."""

import hashlib
import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

lazy import nbformat
lazy import yaml
lazy from nbformat import NotebookNode

from assaybook.base.errors import InputError
from assaybook.base.files import content_hash, require_writable, walk, write_text
from assaybook.lab import project, results
from assaybook.publishing import PublishingError
from assaybook.publishing.copies import LITTER, own_copy
from assaybook.publishing.credits import credits
from assaybook.publishing.findings import Findings
from assaybook.publishing.ledger import ledger
from assaybook.publishing.templates import fill_in
lazy from assaybook.publishing import web
lazy from assaybook.publishing.execute import TERMINAL_COLOUR, execute

JUPYTER_BOOK = "from jupyter_book.cli.main import main; main()"


def build(*, run_notebooks: bool, settings: dict[str, str]) -> Path:
    """Build the book into `_build/html`, and return its front page."""
    root = own_copy()
    require_writable(root / "_build", "the book is built there")
    project.require_cache()
    staged, site = root / "_build/source", root / "_build/source/_build/html"
    pages = project.notebooks()
    if run_notebooks:
        common_inputs = _common_inputs()
        pages = {name: _executed(name, common_inputs, settings) for name in pages}
    found = {name: _stored_results(name, path) for name, path in pages.items()}

    shutil.rmtree(staged, ignore_errors=True)
    shutil.copytree(root / "book", staged / "book", ignore=LITTER)
    write_text(staged / "_config.yml", _with_autodoc(root / "_config.yml"))
    for name, path in pages.items():
        write_text(staged / f"notebooks/{name}.ipynb", nbformat.writes(web.for_the_web(_read(path))))
    contents = (root / "book/_toc.yml").read_text(encoding="utf-8")
    papers = [path.parent.name for path in (root / "book").glob("*/claims.toml")]
    papers.sort(key=lambda paper: contents.find(f"book/{paper}/"))
    findings = Findings(papers, found)
    fill_in(staged / "book", findings)
    write_text(staged / "book/ledger.html", ledger(findings))
    write_text(staged / "book/inputs.html", credits())
    write_text(staged / "book/_static/tex-svg-full.js", web.mathjax())
    write_text(staged / "book/_static/vega.js", web.vega())

    command = [sys.executable, "-Pc", JUPYTER_BOOK, "build", str(staged)]
    options = ["--toc", str(staged / "book/_toc.yml"), "-W", "-n", "--keep-going"]
    done = subprocess.run([*command, *options, "--all", "-q"], capture_output=True, check=False)
    if done.returncode:
        log = TERMINAL_COLOUR.sub("", done.stderr.decode(errors="replace"))
        raise PublishingError("Jupyter Book failed:\n" + (log.partition("Traceback")[0].strip() or log))
    for name, path in pages.items():  # a reader who downloads a page gets the notebook, not its web form
        text = path.read_text(encoding="utf-8")
        write_text(site / f"_sources/notebooks/{name}.ipynb", text)
        write_text(
            site / f"_sources/notebooks/{name}.ipynb.js", f"saveNotebook(...{json.dumps([path.name, text])});"
        )
    shutil.rmtree(root / "_build/html", ignore_errors=True)  # only now that the new site is whole
    return site.rename(root / "_build/html") / "index.html"


def _with_autodoc(path: Path) -> str:
    """A book's settings, with the extension that fills in what its templates' `reference` stands for."""
    try:
        settings = yaml.safe_load(path.read_bytes())
        sphinx = settings.setdefault("sphinx", {})
        extensions = sphinx.get("extra_extensions") or []
    except (yaml.YAMLError, AttributeError) as error:
        raise InputError(f"{path} does not hold a book's settings: {error}") from None
    if isinstance(extensions, str):
        extensions = [extensions]
    sphinx["extra_extensions"] = [*extensions, "assaybook.publishing.autodoc"]
    return yaml.safe_dump(settings, sort_keys=False)


def _common_inputs() -> str:
    """The hashes of what any page can depend on: the library, the book's own code, its claims and its data."""
    root = project.root()
    own_code = [Path(folder, name) for folder, name in walk(root / project.OWN_CODE)]
    files = [
        *sorted(root.glob("*.py")),
        *(path for path in own_code if path.parent.name != "__pycache__"),
        *(path for path in sorted(root.glob("data/[!.]*")) if path.name != "records"),
    ]
    hashes = [
        project.library_hash(),
        content_hash(root / "notebooks", "*.py"),
        content_hash(root / "book", "*.toml"),
    ]
    return " ".join(hashes + [f"{path.relative_to(root)} {content_hash(path)}" for path in files])


def _executed(name: str, common_inputs: str, settings: dict[str, str]) -> Path:
    """The notebook as executed under `_build`, running it if anything it can depend on has changed."""
    root, paper = project.root(), name.partition("/")[0]
    target = root / f"_build/executed/{name}.ipynb"
    inputs = [
        common_inputs,
        content_hash(project.notebook(name)),
        *(content_hash(path) for path in sorted((root / "data/records").glob(f"{paper}/*"))),
    ]
    digest, stamp = hashlib.sha256(" ".join(inputs).encode()).hexdigest(), target.with_suffix(".inputs")
    if not (target.exists() and stamp.exists() and stamp.read_text(encoding="utf-8") == digest):
        print(f"Executing {name}", file=sys.stderr)
        execute(name, {}, settings).save(target)
        write_text(stamp, digest)
    return target


def _read(path: Path) -> NotebookNode:
    return nbformat.reads(path.read_text(encoding="utf-8"), as_version=4)


def _stored_results(name: str, path: Path) -> dict[str, Any]:
    if not path.with_suffix(".json").exists():
        raise InputError(f"{name} has no stored outputs; run `assaybook accept {name}`")
    return results.load(path.with_suffix(".json"))
