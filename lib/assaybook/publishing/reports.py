"""A page that is given the user's own data is a report on those data, with no demonstration and no exercises."""

import re
from collections.abc import Iterator

from nbformat import NotebookNode

BEFORE_A_HEADING = re.compile(r"^(?=## )", re.M)


def report_cells(cells: list[NotebookNode]) -> Iterator[NotebookNode]:
    """All but the cells tagged `demonstration` and the section of exercises, which may start inside a cell."""
    is_exercise = False
    for cell in cells:
        tags = cell.metadata.get("tags", [])
        parts = BEFORE_A_HEADING.split(cell.source) if cell.cell_type == "markdown" else [cell.source]
        kept = ""
        for part in parts:
            if cell.cell_type == "markdown" and part.startswith("## "):
                is_exercise = part.split("\n")[0].strip() == "## Exercises"
            if "closing" in tags or not is_exercise:
                kept += part
        if kept and "demonstration" not in tags:
            yield NotebookNode({**cell, "source": kept})
