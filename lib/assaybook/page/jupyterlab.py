"""What a page needs in JupyterLab, which does not load the book's style sheet."""

from IPython.core.getipython import get_ipython
from IPython.display import display

TABLE_STYLE = (
    "<style>.jp-OutputArea .claims small {display: block} "
    ".jp-OutputArea :is(.claims, .result-table) :is(th, td) {text-align: left; vertical-align: top}</style>"
)
# While it is closed, it hides the outputs that follow it, all but an error.
SWITCH = (
    '<details class="solution-switch"><summary>Show the solution\'s output</summary></details>'
    "<style>.jp-OutputArea-child:has(.solution-switch:not([open])) ~ "
    ".jp-OutputArea-child:not(:has([data-mime-type$='stderr'], [data-mime-type$='error'])) {display: none}</style>"
)


def keep_solutions_folded() -> None:
    """JupyterLab unfolds the output of every cell that it runs, so a solution's is put behind a switch."""
    if (shell := get_ipython()) and hasattr(shell, "get_parent"):
        shell.events.register("pre_run_cell", _switch_before_a_solution)


def _switch_before_a_solution(cell: object) -> None:
    # JupyterLab sends a cell's tags with the request to run it. papermill and nbval do not.
    request = get_ipython().get_parent()  # type: ignore[union-attr]  # a kernel's shell has it
    if "solution" in request.get("metadata", {}).get("tags", []):
        display({"text/html": SWITCH}, raw=True)
