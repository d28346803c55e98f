"""Slides made from a notebook's stored outputs or from a walkthrough, as HTML that needs no network."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from html import escape
from pathlib import Path

from jinja2 import Template
from nbformat import NotebookNode

from assaybook.base.errors import unknown
from assaybook.base.files import write_text
from assaybook.publishing import web
from assaybook.publishing.editions import Source, link_target
from assaybook.publishing.web import PROSE, RELATIVE_LINK, folded, prose, tags

CHARACTERS_ON_A_SLIDE = 600
WALKTHROUGHS = "book/classroom"
SEGMENT = re.compile(r"Minutes (\d+) to (\d+): (.+)")


@dataclass
class Slide:
    heading: str  # Markdown
    body: str  # HTML


def write_scripts(folder: Path) -> None:
    """Leave in `folder` what all slides share."""
    write_text(folder / "mathjax.js", web.mathjax())
    write_text(folder / "vega.js", web.vega())
    write_text(folder / "book.css", web.styles())


def page_slides(source: Source, scripts: str) -> str:
    """A whole page without its code: the question first, and the answer last."""
    slides: list[Slide] = []
    heading, ending = source.interface.title, []
    for cell in web.for_the_web(source.notebook).cells:
        if cell.cell_type == "markdown":
            room = _room(slides[-1], heading) if slides else 0
            for block in _blocks(cell.source):
                if block.startswith("#"):
                    heading, room = block.lstrip("# "), 0
                    continue
                if len(block) > room and not block.startswith("$$"):
                    slides.append(Slide(heading, ""))
                    room = CHARACTERS_ON_A_SLIDE
                slides[-1].body += prose(block)
                room -= len(block)
        elif "solution" in tags(cell):
            shown = "".join(html for _, _, html in _exhibits(cell))
            slides[-1].body += folded("Answer", f"<pre>{escape(source.answer(cell))}</pre>{shown}")
        else:
            for role, _, html in _exhibits(cell):
                if role == "answer":
                    ending = [Slide(source.interface.title, html)]
                elif role == "audio" or (role == "sentence" and _room(slides[-1], heading) > 0):
                    slides[-1].body += html
                elif role not in ("footer", "download", "parameters"):
                    slides.append(Slide(heading, html))
    kept = [slide for slide in slides if slide.heading != "References"]
    return _document(source.interface.title, scripts, slides=kept + ending)


def lesson_slides(walkthrough: str, sources: Mapping[str, Source], scripts: str) -> str:
    """The goals, then a slide for each paragraph of a timed segment that opens with a bold word.

    A formula after it joins its slide, and a quotation is folded under it. A link to a notebook whose title
    is the name of one of its figures or tables stands for that figure.
    """
    title, *blocks = _blocks(walkthrough)
    title, heading = title.lstrip("# "), ""
    slides, current = [], None
    for block in blocks:
        if block.startswith("#"):
            heading, current = block.lstrip("# "), None
        elif heading == "Goals":
            slides.append(Slide(title, prose(block)))
        elif not (segment := SEGMENT.fullmatch(heading)):
            continue
        elif figures := _figures(sources, block):
            slides += [Slide(segment[3], html) for html in figures]
            current = None
        elif block.startswith("**"):
            slides.append(current := Slide(segment[3], prose(block.removeprefix("**Ask:**"))))
        elif current and block.startswith("$$"):
            current.body += prose(block)
        elif current and block.startswith(">"):
            current.body += folded("Answer", prose(block))
        else:
            current = None
    return _document(title, scripts, slides=slides)


def handout(walkthrough: str, sources: Mapping[str, Source], scripts: str) -> str:
    """A walkthrough as one page to read or print, with each figure folded under the paragraph that names it."""
    text = ""
    for block in _blocks(walkthrough):
        text += prose(block) + "".join(folded("The figure", html) for html in _figures(sources, block))
    return _document(walkthrough.partition("\n")[0].lstrip("# "), scripts, text=text)


def _room(slide: Slide, heading: str) -> int:
    """How many more characters fit on a slide. None do after a figure, a table or a folded answer."""
    if slide.heading != heading or re.search("<(img|script|table|details)", slide.body):
        return 0
    return CHARACTERS_ON_A_SLIDE - len(re.sub(r"<[^>]*>", "", slide.body))


def _figures(sources: Mapping[str, Source], block: str) -> list[str]:
    return [_figure(sources, link) for link in RELATIVE_LINK.finditer(block) if link[3]]


def _figure(sources: Mapping[str, Source], link: re.Match[str]) -> str:
    name = link_target(link, WALKTHROUGHS)
    cells = web.for_the_web((sources.get(name) or Source.of(name)).notebook).cells
    named = {key: html for cell in cells for _, key, html in _exhibits(cell) if key}
    if link[3] not in named:
        raise unknown(f"figure of {name}", link[3], named)
    return named[link[3]]


def _exhibits(cell: NotebookNode) -> list[tuple[str, str | None, str]]:
    """The role, name and HTML of what a cell shows, with each caption joined to its figure."""
    found: list[tuple[str, str | None, str]] = []
    for output in cell.get("outputs", []):
        if html := output.get("data", {}).get("text/html"):
            role, name = output.metadata.get("role", "table"), output.metadata.get("name")
            if role == "caption":
                role, name, figure = found.pop()
                html = figure + html
            found.append((role, name, html))
    return found


def _blocks(markdown: str) -> Iterator[str]:
    """The source of each heading, paragraph, list, table, quotation and formula."""
    lines = markdown.split("\n")
    for token in PROSE.parse(markdown):
        if token.level == 0 and token.map:
            yield "\n".join(lines[slice(*token.map)]).strip()


def _document(title: str, scripts: str, *, slides: list[Slide] | None = None, text: str = "") -> str:
    pairs = [(PROSE.renderInline(slide.heading), slide.body) for slide in slides or []]
    charts = "vegaEmbed(" in text + "".join(body for _, body in pairs)
    return _template().render(title=title, scripts=scripts, slides=pairs, text=text, charts=charts)


@cache
def _template() -> Template:
    return Template(Path(__file__).with_name("slides.html.j2").read_text(encoding="utf-8"))
