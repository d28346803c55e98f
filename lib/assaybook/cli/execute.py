"""Executing one notebook with papermill, and tidying the result into the form that is committed."""

import logging
import os
import re
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
import papermill
from nbformat import NotebookNode

from assaybook.base.errors import InputError
from assaybook.cli import CommandError
from assaybook.cli.parameters import Interface
from assaybook.lab import project

METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}
KERNEL_OPTIONS = [
    "--IPKernelApp.log_level=CRITICAL",
    "--HistoryManager.enabled=False",
    "--IPKernelApp.exec_lines=__import__('assaybook.cli').cli.start_quickly()",
    # On a busy machine a kernel may flush a stream that its shutdown has closed, and log a harmless traceback.
    "--IPKernelApp.exec_lines=__import__('logging').getLogger('tornado').setLevel('CRITICAL')",
]
PROGRESS_BAR = re.compile(r"\r[^\r\n]*|\n\r|\x1b\[A")
TERMINAL_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


@dataclass(frozen=True)
class Execution:
    notebook: NotebookNode
    results: dict[str, Any]


def execute(name: str, overrides: Mapping[str, Any], settings: Mapping[str, str]) -> Execution:
    """Run a notebook in the user's working folder, with `settings` added to its kernel's environment."""
    source = project.notebook(name)
    kernel_environment = {
        "ASSAYBOOK_PROJECT": str(project.root()),
        "PYTHONSAFEPATH": "1",  # a user's `random.py` must not shadow a module
        **settings,
    }
    logging.getLogger("papermill").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch, _environment(kernel_environment):
        # papermill formats its paths with the parameters, so it gets none that could hold braces.
        copy = Path(scratch) / "notebook.ipynb"
        copy.write_bytes(source.read_bytes())
        try:
            notebook = papermill.execute_notebook(
                str(copy),
                None,
                dict(overrides),
                kernel_name="python3",
                language="python",
                progress_bar={"desc": name, "leave": False, "ncols": 90, "disable": not sys.stderr.isatty()},
                stderr_file=sys.stderr,
                request_save_on_cell_execute=False,
                extra_arguments=list(KERNEL_OPTIONS),
            )
        except papermill.PapermillExecutionError as error:
            if error.ename == InputError.__name__:
                raise InputError(error.evalue) from None
            raise CommandError(
                f"{name} failed:\n" + TERMINAL_COLOUR.sub("", "\n".join(error.traceback))
            ) from None
    found = _take_results(notebook, name)
    defaults = {each.name: each.default for each in Interface.of(source).parameters.values()}
    head = {"format": found["format"], "notebook": name, "parameters": defaults | dict(overrides)}
    return Execution(tidy(notebook), head | found)


@contextmanager
def _environment(values: Mapping[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.update(values)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def _take_results(notebook: NotebookNode, name: str) -> dict[str, Any]:
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            if "results" in output.get("metadata", {}):
                return output.metadata.pop("results")
    raise CommandError(f"{name} never called page.close()")


def tidy(notebook: NotebookNode) -> NotebookNode:
    """Drop what differs between runs, and turn our tags into those of JupyterLab, the book and nbval."""
    notebook.metadata, notebook.nbformat_minor = nbformat.from_dict(METADATA), 5
    for number, cell in enumerate(notebook.cells):
        tags = set(cell.metadata.get("tags", []))
        cell.id, cell.metadata = f"cell-{number}", NotebookNode()
        if tags & {"opening", "closing"}:
            tags.add("nbval-ignore-output")  # filled in by later cells, or holding the run time
        if "presets" in tags:
            tags.add("hide-input")
            cell.metadata["mystnb"] = {"code_prompt_show": "Show the presets"}
        if "hide-input" in tags:
            cell.metadata["jupyter"] = {"source_hidden": True}
        if "solution" in tags:
            tags = tags - {"hide-input"} | {"hide-cell"}
            cell.metadata["jupyter"] = {"source_hidden": True, "outputs_hidden": True}
            cell.metadata["mystnb"] = {"code_prompt_show": "Show a solution", "code_prompt_hide": "Hide"}
        if tags:
            cell.metadata["tags"] = sorted(tags)
        if cell.cell_type == "code":
            cell.outputs = list(_lasting(cell.outputs))
    return notebook


def _lasting(outputs: list[NotebookNode]) -> Iterator[NotebookNode]:
    """The outputs without progress bars, or spots reserved and never filled."""
    for output in outputs:
        if output.get("name") == "stderr":
            output.text = PROGRESS_BAR.sub("", output.text)
            if not output.text.strip():
                continue
        if output.get("data") != {"text/plain": ""}:
            yield output
