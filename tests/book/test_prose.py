"""Slips in Markdown that render without an error."""

import nbformat
import pytest

from assaybook.lab import project
from assaybook.publishing.web import PROSE

FILES = sorted(
    file
    for pattern in ("*.md", "book/**/*.md", "notebooks/[!.]*/*.ipynb")
    for file in project.root().glob(pattern)
)


def swallowed(markdown):
    """The lines that become rows of a table only because no blank line ends it. A template's tags vanish."""
    lines = markdown.split("\n")
    tables = [lines[slice(*token.map)] for token in PROSE.parse(markdown) if token.type == "table_open"]
    return [line for table in tables for line in table if not line.lstrip().startswith(("|", "{%"))]


def test_a_swallowed_paragraph_is_found():
    assert swallowed("| a |\n|---|\n| b |\nText.") == ["Text."]
    assert swallowed("| a |\n|---|\n| b |\n\nText.") == []


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.relative_to(project.root()).as_posix())
def test_no_table_swallows_a_paragraph(file):
    texts = [file.read_text(encoding="utf-8")]
    if file.suffix == ".ipynb":
        texts = [cell.source for cell in nbformat.reads(texts[0], 4).cells if cell.cell_type == "markdown"]
    assert [line for text in texts for line in swallowed(text)] == []
