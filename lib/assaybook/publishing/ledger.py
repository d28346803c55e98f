"""The front page's ledger: every claim beside what its notebook found. Links start at the front page."""

from collections.abc import Mapping
from html import escape
from urllib.parse import urlencode

from assaybook.lab.claim_rows import claim_row, claim_table
from assaybook.lab.claims import EVIDENCE, KINDS, VERDICTS, verdict_label
from assaybook.publishing.findings import Findings


def ledger(findings: Findings) -> str:
    """The filters, and for each paper a table with its experiments first."""
    sections = ""
    for paper in findings.papers:
        in_order = [each for kind in KINDS for each in findings.select(paper, kind=kind)]
        rows = [claim_row(each.claim, each.found, each.anchor, each.link) for each in in_order]
        title = f'<a href="{paper}/index.html">{escape(findings.title(paper))}</a>'
        sections += f'<section data-paper="{paper}"><h3>{title}</h3>{claim_table(rows)}</section>'
    choices = {
        "paper": {paper: findings.title(paper) for paper in findings.papers},
        "kind": {kind: kind for kind in KINDS if findings.select(kind=kind)},
        "verdict": {name: verdict_label(name) for name in VERDICTS if findings.select(verdict=name)},
        "evidence": {name: text for name, text in EVIDENCE.items() if findings.select(rests_on=name)},
    }
    filters = "".join(_selector(name, options) for name, options in choices.items())
    shown = f"<output>{len(findings.select())} claims</output>"
    return f'<div class="result"><form id="ledger-filters" autocomplete="off">{filters}{shown}</form>{sections}</div>'


def counts(findings: Findings, paper: str = "", kind: str = "experiment") -> str:
    """How many claims of one kind have each verdict, as badges that lead to those rows of the ledger."""
    return " ".join(
        f'<a href="{_filtered(paper=paper, kind=kind, verdict=verdict)}" data-verdict="{verdict}">'
        f'<b class="verdict">{count} {verdict_label(verdict)}</b></a>'
        for verdict in VERDICTS
        if (count := len(findings.select(paper, verdict, kind=kind)))
    )


def tally(findings: Findings, paper: str) -> str:
    """A bar of the verdicts on one paper's experiments, and under it how many claims it has of each kind."""
    parts = "".join(
        f'<a href="{_filtered(paper=paper, kind="experiment", verdict=verdict)}" data-verdict="{verdict}" '
        f'style="flex-grow: {count}" title="{count} {verdict_label(verdict)}" '
        f'aria-label="{count} {verdict_label(verdict)}"><b class="verdict">{count}</b></a>'
        for verdict in VERDICTS
        if (count := len(findings.select(paper, verdict, kind="experiment")))
    )
    kinds = ", ".join(
        f'<a href="{_filtered(paper=paper, kind=kind)}">{count}&nbsp;{kind if count == 1 else f"{kind}s"}</a>'
        for kind in KINDS
        if (count := len(findings.select(paper, kind=kind)))
    )
    return f'<div><div class="tally">{parts}</div><small class="kinds">{kinds}</small></div>'


def _filtered(**filters: str) -> str:
    """The address of the ledger with these filters, which `ledger.js` reads."""
    return escape(
        f"index.html?{urlencode({name: value for name, value in filters.items() if value})}#ledger-filters"
    )


def _selector(name: str, choices: Mapping[str, str]) -> str:
    options = "".join(f'<option value="{value}">{escape(label)}</option>' for value, label in choices.items())
    return (
        f'<label>{name.title()} <select name="{name}"><option value="">all</option>{options}</select></label>'
    )
