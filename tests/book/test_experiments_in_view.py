"""A reader sees each experiment: its design, its trials and its intervals, in short cells."""

import ast

import nbformat
import pytest

from assaybook.base import paired, stats
from assaybook.lab import project

NOTEBOOKS = project.notebooks()
FOLDED = {"hide-input", "opening", "parameters", "presets", "solution", "closing"}
LONGEST_CELL = 25
# What runs trials, or forms an interval.
NEVER_FOLDED = {"cases", "grid", "rates", "lowest", "highest", "margin", *stats.__all__, *paired.__all__}


def code_cells(name):
    return [cell for cell in nbformat.read(NOTEBOOKS[name], 4).cells if cell.cell_type == "code"]


def is_in_view(cell):
    return not FOLDED & set(cell.metadata.get("tags", []))


def lines(cells):
    return sum(len(cell.source.splitlines()) for cell in cells)


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_cell_in_view_is_short(name):
    assert max(lines([cell]) for cell in code_cells(name) if is_in_view(cell)) <= LONGEST_CELL


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_no_design_or_interval_is_folded(name):
    folded = [cell.source for cell in code_cells(name) if "hide-input" in cell.metadata.get("tags", [])]
    called = {
        ast.unparse(node.func).removeprefix("stats.")
        for node in ast.walk(ast.parse("\n".join(folded)))
        if isinstance(node, ast.Call)
    }
    assert not called & NEVER_FOLDED


@pytest.mark.parametrize("paper", sorted({name.partition("/")[0] for name in NOTEBOOKS}))
def test_a_third_of_a_papers_code_is_in_view(paper):
    cells = [cell for name in NOTEBOOKS if name.startswith(paper) for cell in code_cells(name)]
    assert lines(filter(is_in_view, cells)) >= lines(cells) / 3
