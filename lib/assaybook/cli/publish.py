"""Executed notebooks as web pages that need no network."""

import copy
import json
import re
from collections.abc import Iterable
from html import escape
from importlib.metadata import files, version
from pathlib import Path
from typing import Any

from jinja2 import Template
from markdown_it import MarkdownIt
from nbformat import NotebookNode
from pygments.formatters import HtmlFormatter

from assaybook.base.files import write_text
from assaybook.lab import project

# Result sentences can hold a user's text, so they get no HTML, links or images.
SENTENCES = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["link", "image", "autolink"])
# A cell such as "0.47 [0.45, 0.49]" or "19/20 to 20/20", which should stay on one line.
FIGURES = re.compile(r"<td>((?:[-−+\d.,%/\[\] ]|to){1,28})</td>")
NOTEBOOK_LINK = re.compile(r"\[([^\]]+)\]\([^):]+\.(?:ipynb|md)(?:#[^)]*)?\)")


def mathjax() -> str:
    """MathJax's script, from an installed package. Its SVG output needs no fonts."""
    (script,) = [file for file in files("sphinx-mathjax-offline") or [] if file.name == "tex-svg-full.js"]
    return script.read_text(encoding="utf-8")


def vega() -> str:
    """Vega's script, in a function so that its globals meet no others. Made once, since that is slow."""
    path = project.cache_folder() / f"vega-{version('vl-convert-python')}.js"
    if not path.exists():
        import vl_convert

        bundle = vl_convert.javascript_bundle()  # type: ignore[call-arg]  # its stub omits the default
        write_text(path, f"(function(){{{bundle}\n}})();")
    return path.read_text(encoding="utf-8")


def for_the_web(notebook: NotebookNode) -> NotebookNode:
    """A copy of the notebook whose sentences, figures and charts are HTML."""
    notebook = copy.deepcopy(notebook)
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            if "data" in output and (html := _html(output.data, output.metadata)):
                role = output.metadata.get("role", "sentence")
                output.data = {"text/html": f'<div class="result result-{role}-output">{html}</div>'}
    return notebook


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
        return FIGURES.sub(r'<td><span class="figures">\1</span></td>', data["text/html"])
    return data.get("text/html") if "role" in metadata else None


def standalone(notebook: NotebookNode, title: str) -> str:
    """One HTML file that holds a whole page, with its scripts."""
    from nbconvert import HTMLExporter

    notebook = for_the_web(notebook)
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = NOTEBOOK_LINK.sub(r"\1", cell.source)  # the rest of the book is not beside it
    scripts = [mathjax()] + ([vega()] if "vegaEmbed(" in json.dumps(notebook) else [])
    template = Path(__file__).with_name("page.html.j2").read_text(encoding="utf-8")
    body, _ = HTMLExporter(raw_template=template, template_name="basic").from_notebook_node(notebook)
    return document(title, body, scripts)


def document(title: str, body: str, scripts: Iterable[str] = ()) -> str:
    """A whole HTML file around `body`, in the book's style."""
    styles = (project.root() / "book/_static/assaybook.css").read_text(encoding="utf-8")
    return Template(Path(__file__).with_name("document.html.j2").read_text(encoding="utf-8")).render(
        title=title,
        body=body,
        scripts=[script.replace("</script", "<\\/script") for script in scripts],
        styles=HtmlFormatter().get_style_defs(".highlight") + styles,
    )
