"""Executing one notebook with papermill, and tidying the result into the form that is committed."""

import logging
import re
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
import papermill
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode
from tqdm import tqdm

from assaybook.base.errors import InputError
from assaybook.base.files import write_text
from assaybook.lab import project, results
from assaybook.publishing import PublishingError
from assaybook.publishing.kernel import Kernel
from assaybook.publishing.parameters import Interface
from assaybook.publishing.reports import report_cells

METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python", "pygments_lexer": "ipython3"},
}
# Failures of the machine and not of the code, which need no traceback.
ONE_LINE = {"OSError", "PermissionError", "MemoryError", "TerminatedWorkerError"}
PROGRESS_BAR = re.compile(r"\r[^\r\n]*|\n\r|\x1b\[A")
TERMINAL_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


@dataclass(frozen=True)
class Execution:
    """An executed notebook, its results, and the files that its page offers."""

    notebook: NotebookNode
    results: dict[str, Any]
    files: dict[str, bytes]

    def save(self, path: Path) -> None:
        """Write the notebook to `path`, and its results beside it."""
        write_text(path, nbformat.writes(self.notebook) + "\n")
        write_text(path.with_suffix(".json"), results.dumps(self.results))


def execute(
    name: str, overrides: Mapping[str, Any], settings: Mapping[str, str], *, files: bool = False
) -> Execution:
    """Run a notebook in the user's working folder, with `settings` added to its kernel's environment.

    With `files`, the page's downloads are collected too.
    """
    source = project.notebook(name)
    interface, page = Interface.of(source), nbformat.reads(source.read_text(encoding="utf-8"), as_version=4)
    if interface.has_own_data(overrides):
        page.cells = list(report_cells(page.cells))
    with tempfile.TemporaryDirectory(prefix="assaybook-", ignore_cleanup_errors=True) as folder:
        scratch = Path(folder)
        (out := scratch / "out").mkdir()
        # papermill formats its paths with the parameters, so it gets none that could hold braces.
        write_text(copy := scratch / "notebook.ipynb", nbformat.writes(page))
        places = {"ASSAYBOOK_PROJECT": str(project.root())} | ({"ASSAYBOOK_OUT": str(out)} if files else {})
        notebook = _with_papermill(name, copy, overrides, Kernel(scratch, places | dict(settings)))
        offered = {file.name: file.read_bytes() for file in out.iterdir()}
    found = _take_results(notebook, name)
    defaults = {each.name: each.default for each in interface.parameters.values()}
    head = {"format": found["format"], "notebook": name, "parameters": defaults | dict(overrides)}
    return Execution(tidy(notebook), head | found, offered)


def _with_papermill(name: str, path: Path, overrides: Mapping[str, Any], kernel: Kernel) -> NotebookNode:
    """papermill gets a thread of its own, because on the main one it would take over the signals."""
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    tqdm.set_lock(threading.RLock())  # its own lock is a named semaphore, which a killed command would leak
    bar = {"desc": name, "leave": False, "ncols": 90, "disable": not sys.stderr.isatty()}
    options = {
        "kernel_name": "python3",
        "language": "python",
        "km": kernel,
        "request_save_on_cell_execute": False,
    }
    with closing(kernel), ThreadPoolExecutor(1) as thread:
        running = thread.submit(
            papermill.execute_notebook,
            str(path),
            None,
            dict(overrides),
            progress_bar=bar,
            stderr_file=sys.stderr,
            **options,
        )
        try:
            return running.result()
        except papermill.PapermillExecutionError as error:
            if error.ename == InputError.__name__:
                raise InputError(error.evalue) from None
            if error.ename in ONE_LINE:
                raise PublishingError(
                    f"{name} failed: {error.ename} {error.evalue}".splitlines()[0]
                ) from None
            raise PublishingError(
                f"{name} failed:\n" + TERMINAL_COLOUR.sub("", "\n".join(error.traceback))
            ) from None
        except DeadKernelError:
            raise PublishingError(
                f"{name} failed: its kernel was killed, perhaps for want of memory"
            ) from None
        finally:
            kernel.kill()


def _take_results(notebook: NotebookNode, name: str) -> dict[str, Any]:
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            if "results" in output.get("metadata", {}):
                return output.metadata.pop("results")
    raise PublishingError(f"{name} never called page.close()")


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
