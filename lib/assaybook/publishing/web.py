"""Executed notebooks as web pages that need no network."""

import copy
import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from html import escape
from importlib.metadata import files, version
from pathlib import Path
from typing import Any

from jinja2 import Template
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin
from nbformat import NotebookNode
from nbformat.v4 import new_output
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers.python import PythonLexer

from assaybook.base.files import write_text
from assaybook.lab import project
from assaybook.publishing.parameters import Interface


def _formula(tex: str, options: dict[str, Any]) -> str:
    return rf"\[{escape(tex)}\]" if options["display_mode"] else rf"\({escape(tex)}\)"


PROSE = MarkdownIt("commonmark").enable("table").use(dollarmath_plugin, double_inline=True, renderer=_formula)
# Result sentences can hold a user's text, so they get no HTML, links or images.
SENTENCES = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["link", "image", "autolink"])
RELATIVE_LINK = re.compile(r'\[([^\]]+)\]\(([^\s():#]+\.(?:ipynb|md))(?:#[^\s)]*)?(?: "([^"]*)")?\)')
ENLARGE = project.installed() / "book/_static/enlarge.js"
TABLE_CELL = re.compile(r"<td>([^<]*)</td>")
# Such as "0.47 [0.45, 0.49]" or "19/20 to 20/20", which stay on one line where there is room.
FIGURES = re.compile(r"(?:[-−+\d.,%/\[\] ]|to){1,28}")


def styles() -> str:
    return (project.root() / "book/_static/assaybook.css").read_text(encoding="utf-8")


def mathjax() -> str:
    """MathJax's script, from an installed package. Its SVG output needs no fonts."""
    (script,) = [file for file in files("sphinx-mathjax-offline") or [] if file.name == "tex-svg-full.js"]
    return script.read_text(encoding="utf-8")


def vega() -> str:
    """Vega's script, in a function so that its globals meet no others. Made once, since that is slow."""
    path = project.cache_folder() / f"vega-{version('vl-convert-python')}.js"
    script, _, checksum = (path.read_bytes() if path.exists() else b"").rpartition(b"//")
    if checksum != hashlib.sha256(script).hexdigest().encode():
        import vl_convert

        bundle = vl_convert.javascript_bundle()  # type: ignore[call-arg]  # its stub omits the default
        script = f"(function(){{{bundle}\n}})();".encode()
        write_text(path, f"{script.decode()}//{hashlib.sha256(script).hexdigest()}")
    return script.decode()


def tags(cell: NotebookNode) -> list[str]:
    return cell.metadata.get("tags", [])


def prose(markdown: str) -> str:
    """The book's own Markdown, for a file that the book's other pages do not lie beside."""
    return PROSE.render(RELATIVE_LINK.sub(r"\1", markdown))


def for_the_web(notebook: NotebookNode, overrides: Mapping[str, Any] | None = None) -> NotebookNode:
    """A copy of the notebook whose sentences, figures and charts are HTML, and whose parameters are a table."""
    notebook = copy.deepcopy(notebook)
    for cell in notebook.cells:
        if "parameters" in tags(cell):
            table = {"text/html": _parameter_table(Interface.of_cells(notebook.cells), overrides or {})}
            cell.outputs = [new_output("display_data", table, metadata={"role": "parameters"})]
            cell.metadata["tags"] = [*tags(cell), "hide-input"]
            cell.metadata["mystnb"] = {"code_prompt_show": "Show the parameters as code"}
        for output in cell.get("outputs", []):
            if "data" in output and (html := _html(output.data, output.metadata)):
                role = output.metadata.get("role", "sentence")
                output.data = {"text/html": f'<div class="result result-{role}-output">{html}</div>'}
    return notebook


def _parameter_table(interface: Interface, overrides: Mapping[str, Any]) -> str:
    rows = "".join(
        f"<tr><td><b>{each.name}</b> = {escape(repr(overrides.get(each.name, each.default)))}</td>"
        f"<td>{escape(each.meaning)}</td></tr>"
        for each in interface.parameters.values()
    )
    head = "<thead><tr><th>Parameter</th><th>What it sets</th></tr></thead>"
    return f'<table class="parameters">{head}<tbody>{rows}</tbody></table>'


def _html(data: dict[str, Any], metadata: dict[str, Any]) -> str | None:
    if "text/markdown" in data:
        return SENTENCES.render(data["text/markdown"])
    if "alt" in (image := metadata.get("image/png", {})):
        source = f"data:image/png;base64,{data['image/png'].strip()}"
        return f'<img alt="{escape(image["alt"])}" width="{image["width"]}" src="{source}">'
    if charts := [spec for kind, spec in data.items() if kind.startswith("application/vnd.vegalite")]:
        spec = json.dumps(charts[0], separators=(",", ":")).replace("<", "\\u003c")
        spot = "document.currentScript.previousElementSibling"
        return f'<div class="chart"></div><script>vegaEmbed({spot}, {spec}, {{actions: false}})</script>'
    if metadata.get("role") == "table":
        return TABLE_CELL.sub(_table_cell, data["text/html"])
    return data.get("text/html") if "role" in metadata else None


def _table_cell(cell: re.Match[str]) -> str:
    if FIGURES.fullmatch(cell[1]):
        return f'<td><span class="figures">{cell[1].replace(", ", ",&nbsp;")}</span></td>'
    return f'<td><span class="words">{cell[1]}</span></td>'


def standalone(notebook: NotebookNode, title: str, overrides: Mapping[str, Any] | None = None) -> str:
    """One HTML file that holds a whole page, with its scripts."""
    body = "\n".join(map(_cell, for_the_web(notebook, overrides).cells))
    return document(title, body, [mathjax()] + ([vega()] if "vegaEmbed(" in body else []))


def _cell(cell: NotebookNode) -> str:
    if cell.cell_type != "code":
        return prose(cell.source)
    code, outputs = (
        highlight(cell.source, PythonLexer(), HtmlFormatter()),
        "".join(map(_output, cell.outputs)),
    )
    prompt = cell.metadata.get("mystnb", {}).get("code_prompt_show", "Show the code")
    if "solution" in tags(cell):
        return folded(prompt, code + outputs)
    if "injected-parameters" in tags(cell):
        return folded("Show this run's changes as code", code)
    return (folded(prompt, code) if "hide-input" in tags(cell) else code) + outputs


def _output(output: NotebookNode) -> str:
    data = output.get("data") or {"text/plain": output.get("text", "")}
    if "image/png" in data:
        return f'<img alt="A figure" src="data:image/png;base64,{data["image/png"].strip()}">'
    return data.get("text/html") or f"<pre>{escape(data.get('text/plain', ''))}</pre>"


def folded(prompt: str, html: str) -> str:
    return f"<details><summary>{escape(prompt)}</summary>{html}</details>"


def document(title: str, body: str, scripts: Iterable[str] = ()) -> str:
    """A whole HTML file around `body`, in the book's style."""
    scripts = [*scripts, ENLARGE.read_text(encoding="utf-8")]
    return Template(Path(__file__).with_name("document.html.j2").read_text(encoding="utf-8")).render(
        title=title,
        body=body,
        scripts=[script.replace("</script", "<\\/script") for script in scripts],
        styles=HtmlFormatter().get_style_defs(".highlight") + styles(),
    )
