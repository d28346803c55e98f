"""The front page's ledger: every claim beside what its notebook found. Links start at the front page."""

from collections.abc import Mapping
from html import escape

from assaybook.lab.claim_rows import claim_row, claim_table
from assaybook.lab.claims import EVIDENCE, VERDICTS
from assaybook.publishing.findings import Findings


def ledger(findings: Findings) -> str:
    """The three filters, and a table for each paper."""
    sections = ""
    for paper in findings.papers:
        rows = [claim_row(each.claim, each.found, each.anchor, each.link) for each in findings.select(paper)]
        title = f'<a href="{paper}/index.html">{escape(findings.title(paper))}</a>'
        sections += f'<section data-paper="{paper}"><h3>{title}</h3>{claim_table(rows)}</section>'
    filters = (
        _selector("paper", {paper: findings.title(paper) for paper in findings.papers})
        + _selector("verdict", {name: name for name in VERDICTS if findings.select(verdict=name)})
        + _selector(
            "evidence", {name: text for name, text in EVIDENCE.items() if findings.select(rests_on=name)}
        )
    )
    shown = f"<output>{len(findings.select())} claims</output>"
    return f'<div class="result"><form id="ledger-filters" autocomplete="off">{filters}{shown}</form>{sections}</div>'


def tally(findings: Findings, paper: str) -> str:
    """A bar of one paper's verdicts, whose parts lead to those rows of the ledger."""
    parts = "".join(
        f'<a href="#the-ledger" class="verdict-count" data-of="{paper}" data-verdict="{verdict}" '
        f'style="flex-grow: {count}" title="{count} {verdict}" aria-label="{count} {verdict}">'
        f'<b class="verdict">{count}</b></a>'
        for verdict in VERDICTS
        if (count := len(findings.select(paper, verdict)))
    )
    return f'<div class="tally">{parts}</div>'


def _selector(name: str, choices: Mapping[str, str]) -> str:
    options = "".join(f'<option value="{value}">{escape(label)}</option>' for value, label in choices.items())
    return (
        f'<label>{name.title()} <select name="{name}"><option value="">all</option>{options}</select></label>'
    )
