"""The book's notebooks as they are opened in JupyterLab: by a student, by a teacher, or by a lone reader."""

import copy
import json
import posixpath
import re
import textwrap
from collections.abc import Collection
from dataclasses import dataclass
from html import escape
from typing import Any, Literal

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from assaybook.base.errors import InputError
from assaybook.lab import classroom, project, results
from assaybook.publishing.parameters import Interface
from assaybook.publishing.web import RELATIVE_LINK, for_the_web, tags

Audience = Literal["student", "teacher", "reader"]
EXERCISE_NAME = re.compile(r"""page\.exercise\(\s*["']([^"']+)""")
FOLDED = {"jupyter": {"source_hidden": True}}
PRESET_SWITCH = """

# For a smaller run that computes everything live, remove the # from the last line.
# It overrides the cell above.
# globals().update(presets["classroom"])"""


@dataclass(frozen=True)
class Source:
    """One of the book's notebooks, with its stored outputs and results."""

    name: str
    notebook: NotebookNode
    results: dict[str, Any]
    interface: Interface

    @staticmethod
    def of(name: str) -> Source:
        path = project.notebook(name)
        if not path.with_suffix(".json").exists():
            raise InputError(f"{name} has no stored outputs; run `assaybook accept {name}`")
        notebook = nbformat.reads(path.read_text(encoding="utf-8"), as_version=4)
        return Source(name, notebook, results.load(path.with_suffix(".json")), Interface.of(path))

    def exercise(self, solution: NotebookNode) -> str | None:
        """The name under which a solution cell stores its answer."""
        if not (call := EXERCISE_NAME.search(solution.source)):
            return None
        if call[1] not in classroom.answers(self.results):
            raise InputError(
                f"{self.name} has no stored answer {call[1]!r}; run `assaybook accept {self.name}`"
            )
        return call[1]

    def answer(self, solution: NotebookNode) -> str:
        """The stored answer of a solution cell, as a line of code."""
        name = self.exercise(solution)
        return f"answer = {classroom.answers(self.results)[name]['value']!r}" if name else ""


def link_target(link: re.Match[str], folder: str) -> str:
    """Where a `RELATIVE_LINK` in `folder` of the book leads: a notebook's name, or else a path."""
    path = posixpath.normpath(f"{folder}/{link[2]}")
    return path.removeprefix("notebooks/").removesuffix(".ipynb")


def edition(source: Source, audience: Audience, neighbours: Collection[str]) -> str:
    """A notebook's text. Only its links to `neighbours`, the notebooks that lie beside it, stay links.

    Everyone gets a cell with a check under each exercise. A student gets no solutions and no outputs.
    """
    notebook, folder = copy.deepcopy(source.notebook), f"notebooks/{posixpath.dirname(source.name)}"
    settings = [cell for cell in notebook.cells if {"opening", "parameters", "presets"} & {*tags(cell)}]
    cells: list[NotebookNode] = []
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = RELATIVE_LINK.sub(
                lambda link: link[0] if link_target(link, folder) in neighbours else link[1], cell.source
            )
        if "presets" in tags(cell) and source.interface.presets.get("classroom"):
            cell.source += PRESET_SWITCH
            cell.metadata.pop("jupyter", None)
        cells += _exercise(source, cell, audience) if "solution" in tags(cell) else [cell]
        if settings and cell is settings[-1]:
            cells.append(_checker(source))
    for number, cell in enumerate(cells):
        cell.id = f"cell-{number}"
        cell.metadata.pop("mystnb", None)
        if cell.cell_type == "code":
            cell.execution_count = None
            cell.outputs = [] if audience == "student" else cell.outputs
        for output in cell.get("outputs", []):
            if output.get("metadata", {}).get("role") in ("claims", "table"):
                output.data["text/html"] = _styled_inline(output.data["text/html"])
    notebook.cells, notebook.nbformat_minor = cells, 5
    return nbformat.writes(notebook) + "\n"


def _styled_inline(table: str) -> str:
    """JupyterLab drops the style sheets of stored outputs until the notebook is run."""
    return re.sub(r"<t[dh]\b", r'\g<0> style="text-align: left"', table).replace("<small>", "<br><small>")


def _checker(source: Source) -> NotebookNode:
    key = "".join(f'    "{line}"\n' for line in textwrap.wrap(classroom.seal(source.results), 88))
    code = (
        "# Sets up the exercises' checks\nfrom assaybook.page.exercises import Checker\n\n"
        f"check_answer = Checker(\n{key[:-1]},\n    globals(),\n)"
    )
    return new_code_cell(code, metadata=FOLDED)


def _exercise(source: Source, solution: NotebookNode, audience: Audience) -> list[NotebookNode]:
    name = source.exercise(solution)
    check = f"\nanswer = ...\n\ncheck_answer({json.dumps(name)}, answer)" if name else ""
    blank = new_code_cell(f"# Your code goes here{check}", metadata={"tags": ["exercise"]})
    if audience == "student":
        return [blank]
    answer = source.answer(solution)
    if audience == "reader":
        # JupyterLab unfolds the output of each cell that it runs, so a reader's solution is not a code cell.
        outputs = for_the_web(nbformat.from_dict({"cells": [solution]})).cells[0].outputs
        shown = [each.get("data", {}).get("text/html", "") for each in outputs]
        body = f"````python\n{solution.source}\n````\n\n<hr><pre>{escape(answer)}</pre>\n\n{''.join(shown)}"
        return [
            blank,
            new_markdown_cell(f"<details><summary>Show a solution</summary>\n\n{body}\n\n</details>"),
        ]
    # JupyterLab shows the first line of a folded input or output.
    solution.source = f"# A solution\n{solution.source}"
    solution.outputs.insert(0, new_output("stream", text=f"The solution's output\n{answer}\n"))
    return [blank, solution]
