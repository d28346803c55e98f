"""A page that is given the user's own data is a report on those data, with no demonstration and no exercises."""

import re
from collections.abc import Iterator

from nbformat import NotebookNode


def report_cells(cells: list[NotebookNode]) -> Iterator[NotebookNode]:
    """All but the cells tagged `demonstration`, and the section of exercises."""
    is_exercise = False
    for cell in cells:
        tags = cell.metadata.get("tags", [])
        if cell.cell_type == "markdown" and (heading := re.match(r"## (.*)", cell.source)):
            is_exercise = heading[1].strip() == "Exercises"
        if "closing" in tags or not (is_exercise or "demonstration" in tags):
            yield cell
