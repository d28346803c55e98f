"""The built book, opened from disk in Chromium with no network."""

import inspect
import json
import os
import re
import shutil
from collections import Counter
from functools import cache
from html import unescape
from importlib import import_module
from pathlib import Path
from urllib.parse import unquote, urlparse
from urllib.request import url2pathname

import pytest
from playwright.sync_api import TimeoutError as TimedOut
from tests.book.test_api import MODULES

from assaybook.lab import project
from assaybook.lab.claims import claims, evidence, verdict_label
from assaybook.publishing import web

NOTEBOOKS = project.notebooks()
PAPERS = sorted({name.partition("/")[0] for name in NOTEBOOKS})
PAGES = [f"notebooks/{name}" for name in NOTEBOOKS] + [
    path.relative_to(project.root()).with_suffix("").as_posix()
    for path in sorted(project.root().glob("book/**/*.md"))
]
INSPECT = Path(__file__).with_name("inspect_page.js").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def site(command, tmp_path_factory):
    if built := os.environ.get("ASSAYBOOK_SITE"):
        return Path(built).resolve()
    copy = tmp_path_factory.mktemp("book")
    assert command("init", copy).returncode == 0
    built = command("build", "--no-execute", cwd=copy)
    assert built.returncode == 0, built.stderr
    return copy / "_build/html"


@cache
def anchors(page):
    return {"", *map(unescape, re.findall(r'\sid="([^"]*)"', page.read_text(encoding="utf-8")))}


def is_broken(link):
    """Whether a link within the book leads to no file, or to no place in it."""
    parts = urlparse(link)
    target = Path(url2pathname(parts.path))
    if parts.scheme != "file":
        return False
    return not target.is_file() or bool(parts.fragment and unquote(parts.fragment) not in anchors(target))


def faults(tab, page, patience=20_000):
    """Everything that is wrong with a page, each as `kind: detail`."""
    tab.goto(page.as_uri())
    found = tab.evaluate(INSPECT, patience)
    links = tab.evaluate("[...new Set([...document.querySelectorAll('a[href]')].map(link => link.href))]")
    found += [f"link: {link}" for link in links if is_broken(link)]
    tab.set_viewport_size({"width": 375, "height": 700})
    try:
        tab.wait_for_function("document.documentElement.scrollWidth <= 376", timeout=max(patience, 5000))
    except TimedOut:
        found.append("width: the page is wider than a phone")
    return found + tab.problems


@pytest.mark.parametrize("name", [*PAGES, "genindex"])
def test_a_page_works_offline(site, tab, name):
    assert faults(tab, site / f"{name}.html") == []


def test_no_page_is_left_out(site):
    built = {path.relative_to(site).with_suffix("").as_posix() for path in site.rglob("*.html")}
    assert {name for name in built if not name.startswith("_")} == {*PAGES, "index", "search", "genindex"}


def reference_entries(site, tab):
    """What the API reference says under each full name, on all its pages."""
    found = []
    for page in site.glob("book/manual/api/*.html"):
        tab.goto(page.as_uri())
        found += tab.eval_on_selector_all(
            "dt.sig[id]", "all => all.map(name => [name.id, name.nextElementSibling.textContent.trim()])"
        )
        found += tab.eval_on_selector_all(
            "[id^='module-']", "all => all.map(start => [start.id.slice(7), start.textContent.trim()])"
        )
    assert len(found) == len(dict(found))
    return dict(found)


def test_every_public_name_has_its_entry_and_none_is_empty(site, tab):
    entries = reference_entries(site, tab)
    public = {
        f"{module}.{name}": getattr(import_module(module), name)
        for module in MODULES
        for name in import_module(module).__all__
    }
    wanted = [item.__name__ if inspect.ismodule(item) else name for name, item in public.items()]
    assert "assaybook.kernels.kid" in wanted
    assert [name for name in [*MODULES, *wanted] if name not in entries] == []
    assert [name for name, text in entries.items() if not text] == []


def test_every_docstring_leads_to_a_page_of_the_book(site):
    pages = "".join(page.read_text(encoding="utf-8") for page in site.glob("book/manual/api/*.html"))
    assert 'href="../../../notebooks/kernels/sensitivity_grid.html"' in pages
    assert re.findall(r'class="missing-page">([^<]*)', pages) == []


def chart(**changes):
    """A chart as the book embeds it, whose slider sets the size of its one point."""
    spec = {
        "description": "One point.",
        "data": {"values": [{}]},
        "params": [{"name": "size", "value": 9, "bind": {"input": "range", "min": 9, "max": 99}}],
        "mark": {"type": "circle", "size": {"expr": "size"}},
    } | changes
    kept = {key: value for key, value in spec.items() if value}
    return '<script src="vega.js"></script>' + web._html({"application/vnd.vegalite.v5+json": kept}, {})


def formula(tex):
    return rf'<script src="tex-svg-full.js"></script><span class="math">\({tex}\)</span>'


PICTURE = "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg' width='9' height='9'/>"
SOUND_PAGE = f'{chart()}{formula("x^2")}<img alt="A dot." src="{PICTURE}"><a id="here" href="#here">Here</a>'
PLANTED = {
    "nothing": (SOUND_PAGE, None),
    "a script that throws": ("<script>missing()</script>", "script error"),
    "a missing script": ('<script src="gone.js"></script>', "failed"),
    "a missing page": ('<a href="gone.html">Gone</a>', "link"),
    "a missing anchor": ('<a href="page.html#gone">Gone</a>', "link"),
    "no MathJax": (r'<span class="math">\(x\)</span>', "formula"),
    "bad TeX": (formula("x^2^3"), "formula"),
    "an unknown macro": (formula(r"\gone x"), "formula"),
    "TeX in a sentence": ("<p>It grows as $n^2$.</p>", "formula"),
    "an unfilled template": ("<p>{{ claim }}</p>", "markup"),
    "no alt text": (f'<img src="{PICTURE}">', "alt text"),
    "a file name as alt text": (f'<img alt="_images/a.png" src="{PICTURE}">', "alt text"),
    "a damaged image": ('<img alt="A dot." src="data:image/png;base64,AAAA">', "image"),
    "a damaged sound": ('<audio aria-label="A note." src="data:audio/mpeg;base64,AAAA"></audio>', "sound"),
    "a chart with no description": (chart(description=None), "alt text"),
    "an empty chart": ('<div class="chart"></div>', "chart"),
    "a dead slider in a folded solution": (f"<details>{chart(mark='circle')}</details>", "control"),
    "a wide table": ('<table width="900"><tr><td>Wide</td></tr></table>', "width"),
}


@pytest.mark.parametrize("planted", PLANTED)
def test_a_planted_fault_is_found(site, tab, tmp_path, planted):
    html, kind = PLANTED[planted]
    for script in ("vega.js", "tex-svg-full.js"):
        shutil.copy(site / "_static" / script, tmp_path)
    (tmp_path / "page.html").write_text(f"<!DOCTYPE html><article>{html}</article>", encoding="utf-8")
    found = faults(tab, tmp_path / "page.html", patience=3000 if "<script src" in html else 300)
    assert {fault.partition(":")[0] for fault in found} - {"console"} == ({kind} if kind else set()), found


@pytest.mark.parametrize("paper", PAPERS)
def test_a_paper_has_two_figures_to_play_with(site, paper):
    pages = "\n".join(page.read_text(encoding="utf-8") for page in site.glob(f"notebooks/{paper}/*.html"))
    assert sum('"bind":{' in embedded for embedded in re.findall(r"vegaEmbed\(.*?</script>", pages)) >= 2


def test_every_page_offers_its_own_notebook(site, tab):
    for name, path in NOTEBOOKS.items():
        page = site / f"notebooks/{name}.html"
        (link,) = re.findall(
            r'href="([^"]+)"[^>]*btn-download-source-button', page.read_text(encoding="utf-8")
        )
        assert (page.parent / link).read_bytes() == path.read_bytes(), name
    tab.goto(page.as_uri())
    tab.click(".dropdown-download-buttons > button")
    with tab.expect_download() as started:
        tab.click(".btn-download-source-button")
    assert started.value.suggested_filename == path.name
    assert started.value.path().read_bytes() == path.read_bytes()


def test_a_page_prints_dark_on_white_with_its_figures_and_without_the_menus(site, tab):
    tab.emulate_media(color_scheme="dark")
    tab.goto((site / "notebooks/kernels/sensitivity_grid.html").as_uri())
    figures = tab.locator(".result-figure-output:visible").count()
    assert tab.get_attribute("html", "data-theme") == "dark"
    tab.emulate_media(media="print")
    tab.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert tab.get_attribute("html", "data-theme") == "light"
    assert tab.locator(".result-figure-output:visible").count() == figures > 0
    assert tab.locator(":is(.bd-sidebar-primary, .bd-header-article, article summary):visible").count() == 0


def test_on_a_phone_a_tap_enlarges_a_figure_or_a_chart(site, tab):
    tab.set_viewport_size({"width": 375, "height": 700})
    tab.goto((site / "notebooks/kernels/sensitivity_grid.html").as_uri())
    for kind in ("img", "svg.marks"):
        figure = tab.locator(f".result-figure-output {kind}").first
        assert figure.bounding_box()["width"] < 375
        figure.click()
        assert figure.bounding_box()["width"] > 500
    assert tab.evaluate("document.documentElement.scrollWidth") <= 376


def test_search_finds_a_page(site, tab):
    tab.goto((site / "search.html").as_uri() + "?q=Cayley")
    tab.wait_for_selector("#search-results a[href*=sensitivity_grid]")
    assert tab.problems == []


def every_claim():
    """Each claim's paper, kind, verdict and evidence, which are the ledger's filters; and its id."""
    for paper in PAPERS:
        for name, claim in claims(paper).items():
            found = None
            if claim.notebook:
                stored = NOTEBOOKS[f"{paper}/{claim.notebook}"].with_suffix(".json")
                found = json.loads(stored.read_bytes())["claims"][name]
            yield paper, claim.kind, found["verdict"] if found else "untested", evidence(found), name


def test_the_front_page_names_each_paper_and_counts_experiments_alone(site, tab):
    tab.goto((site / "index.html").as_uri())
    tab.wait_for_url(lambda url: unquote(url).endswith("book/index.html"))
    experiments = Counter(verdict for _, kind, verdict, *_ in every_claim() if kind == "experiment")
    headline = tab.locator(".headline a[data-verdict]").all_inner_texts()
    assert set(headline) == {f"{count} {verdict_label(verdict)}" for verdict, count in experiments.items()}

    assert tab.locator(".finding").count() == len(PAPERS)
    names = " ".join(tab.locator(".finding .paper-name").all_inner_texts())
    for paper in PAPERS:
        entry = (project.root() / "book" / paper / "references.bib").read_text(encoding="utf-8")
        author, title = re.search(r"author = \{(\w+).*\n +title = \{(.*)\},", entry).groups()
        assert author in names
        assert re.sub("[{}]", "", title) in names
    for answer in tab.locator(".finding .plain-answer").all_inner_texts():
        assert not re.search(r"\d", answer)
    drawn = tab.eval_on_selector_all(".effect > a", "links => links.map(link => link.href.split('/').at(-2))")
    assert set(drawn) == set(PAPERS)


def test_the_ledger_filters_and_back_keeps_the_filter(site, tab):
    every, rows = list(every_claim()), tab.locator(".claims tbody tr:visible")
    tab.goto((site / "book/index.html").as_uri())
    assert rows.count() == len(every)
    chosen = ("kernels", "experiment", "consistent", "stand-in")
    for used, name in enumerate(["paper", "kind", "verdict", "evidence"], start=1):
        tab.select_option(f"[name={name}]", chosen[used - 1])
        assert rows.count() == sum(row[:used] == chosen[:used] for row in every) > 0
    shown = rows.count()
    rows.first.locator("a").click()
    tab.wait_for_url(lambda url: "#claim-" in url)
    tab.go_back()
    tab.reload()
    assert (rows.count(), tab.input_value("[name=verdict]")) == (shown, "consistent")

    tab.click(".kinds a[href*='paper=tube&kind=check']")
    tab.wait_for_url(lambda url: "kind=check" in url)
    checks = sum(row[:2] == ("tube", "check") for row in every)
    assert (rows.count(), tab.inner_text("#ledger-filters output")) == (checks, f"{checks} claims")
    assert tab.problems == []


@pytest.mark.parametrize("paper", PAPERS)
def test_a_link_of_the_ledger_opens_at_its_own_claim(site, tab, paper):
    tab.goto((site / "book/index.html").as_uri())
    link = tab.locator(f"[data-paper={paper}] .claims a").first
    statement = link.inner_text()
    link.click()
    tab.wait_for_url(lambda url: "#claim-" in url)
    tab.evaluate(INSPECT, 20_000)  # waits for the charts and formulas above it
    row = tab.locator("tr:target")
    assert statement in row.inner_text()
    tab.wait_for_function(
        "row => Math.abs(row.getBoundingClientRect().top - 200) < 200", arg=row.element_handle()
    )
