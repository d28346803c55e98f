"""Pages that quote results or docstrings. Such a page opens with a Jinja comment, and is filled in at build time."""

from functools import partial
from pathlib import Path

from jinja2 import Environment, StrictUndefined, TemplateError

from assaybook.base.errors import InputError
from assaybook.base.files import write_text
from assaybook.lab import project
from assaybook.publishing.effects import effects
from assaybook.publishing.findings import Findings
from assaybook.publishing.ledger import counts, tally
from assaybook.publishing.parameters import Interface
from assaybook.publishing.reference import modules_on, reference, sections


def fill_in(folder: Path, findings: Findings) -> None:
    """Replace each template among the Markdown files in `folder` and below by its page."""
    jinja = Environment(undefined=StrictUndefined, keep_trailing_newline=True)
    jinja.filters["as"] = _formatted
    jinja.globals |= {
        "book": findings,
        "claim": findings.claim,
        "counts": partial(counts, findings),
        "effects": partial(effects, findings),
        "tally": partial(tally, findings),
        "reference": reference,
        "api_modules": modules_on,
        "api_sections": sections,
        "yours": ...,  # in a preset, a value that the user must give
        "interfaces": {name: Interface.of(path) for name, path in project.notebooks().items()},
    }
    for page in sorted(folder.rglob("*.md")):
        text = page.read_text(encoding="utf-8-sig")
        if text.startswith("{#"):
            try:
                write_text(page, jinja.from_string(text).render().lstrip())
            except (InputError, TemplateError, TypeError) as error:
                raise InputError(f"{page.relative_to(folder.parent).as_posix()}: {error}") from None


def _formatted(stored: float | str | None, spec: str) -> str:
    """A number from a notebook's results, where NaN is None and infinity a string."""
    return format(stored if isinstance(stored, int | float) else float(stored or "nan"), spec)
