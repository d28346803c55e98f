"""`assaybook run`: one notebook with the user's parameters, into a folder of its own."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from assaybook.base.errors import InputError
from assaybook.base.files import require_writable
from assaybook.lab import project
from assaybook.publishing.folders import deliver, replaceable
from assaybook.publishing.parameters import Interface
lazy from assaybook.publishing.comparison import Comparison, with_the_book


def run(
    name: str, out: Path, preset: str | None, assignments: list[str], settings: Mapping[str, str]
) -> tuple[str, Comparison]:
    """Leave `index.html`, the executed notebook, `results.json` and the page's own files in `out`.

    Returns the page's answer, and its numbers beside the book's.
    """
    interface = Interface.of(project.notebook(name))
    overrides = interface.overrides(preset, assignments)
    earlier = [out / file for file in replaceable(out)]
    free = [value for key, value in overrides.items() if "Literal" not in interface.parameter(key).type_name]
    for item in filter(os.path.exists, _texts(free)):
        if earlier and any(path.samefile(item) for path in (out, *earlier)):
            raise InputError(f"this run reads {item} and would replace it; choose another --out")
    require_writable(out, "choose another --out")
    project.require_cache()

    import nbformat

    from assaybook.publishing import comparison_tables
    from assaybook.publishing.execute import execute
    from assaybook.publishing.web import standalone

    options = (["--preset", preset] if preset else []) + [
        word for each in assignments for word in ("-p", each)
    ]
    typed = " ".join(map(_quoted_for_windows if os.name == "nt" else shlex.quote, options))
    done = execute(name, overrides, {**settings, "ASSAYBOOK_OPTIONS": typed}, files=True)
    files = dict(done.files)
    compared = with_the_book(done.results, is_report=interface.has_own_data(overrides))
    if not compared.is_report:
        html = {"text/html": comparison_tables.section(compared)}
        top = next(cell for cell in done.notebook.cells if cell.get("outputs"))
        top.outputs.append(nbformat.v4.new_output("display_data", html, metadata={"role": "comparison"}))
    files[f"{Path(name).name}.ipynb"] = nbformat.writes(done.notebook).encode()
    files["index.html"] = standalone(done.notebook, interface.title, overrides).encode()
    deliver(files, out, done.results | {"beside_book": compared.as_json(), "files": sorted(files)})
    return done.results["answer"], compared


def _quoted_for_windows(word: str) -> str:
    r"""One argument for PowerShell, which the Command Prompt reads too unless it holds a quote or a dollar sign.

    >>> print(*map(_quoted_for_windows, [r"audio=D:\songs", "audio=R&B", "title=$(date)"]))
    audio=D:\songs "audio=R&B" "title=`$(date)"
    """
    return word if re.fullmatch(r"[\w=:./\\+-]+", word) else '"' + re.sub(r'[`$"“”„]', r"`\g<0>", word) + '"'


def _texts(value: Any) -> list[str]:
    if isinstance(value, list):
        return [text for item in value for text in _texts(item)]
    return [value] if isinstance(value, str) else []
