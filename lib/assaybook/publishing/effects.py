"""The front page's figure: for a few claims, the paper's number beside ours, each on a scale of its own."""

import math
from collections.abc import Mapping
from html import escape

from assaybook.base.errors import InputError
from assaybook.publishing.findings import Finding, Findings

MARGIN = 8  # percent of a scale's width, left free at each end


def effects(findings: Findings, labels: Mapping[str, str]) -> str:
    """A row for each claim that `labels` names as `PAPER/ID`: its label, its scale and its verdict."""
    rows = "".join(_row(findings.claim(name), label) for name, label in labels.items())
    return f'<div class="effects">{rows}</div>'


def _row(finding: Finding, label: str) -> str:
    claim = finding.claim
    papers = claim.papers_value if claim.effect is None else claim.effect
    if papers is None or not finding.found:
        raise InputError(
            f"the claim {finding.name} needs a result, and an `effect` or `papers_value`, to be drawn"
        )
    ours, (low, high) = finding.value, (float(end or 0) for end in finding.found["interval"])
    points = [point for point in (0.0, papers, ours, low, high) if math.isfinite(point)]
    least, span = min(points), max(points) - min(points) or 1.0

    def at(point: float) -> str:
        share = min(max((point - least) / span, 0), 1)
        return f"{MARGIN + (100 - 2 * MARGIN) * share:.1f}%"

    decimals = max(0, 2 - math.floor(math.log10(2 * span)))
    spec = f"z.{decimals}f"
    spoken = f"The paper: {papers:{spec}}. Ours: {ours:{spec}}, from {low:{spec}} to {high:{spec}}."
    scale = (
        f'<svg width="100%" height="54" role="img" aria-label="{spoken}"><title>{spoken}</title>'
        f'<line class="zero" x1="{at(0)}" x2="{at(0)}" y1="15" y2="39"/>'
        f'<line class="axis" x1="0" x2="100%" y1="27" y2="27"/>'
        f'<g class="papers"><svg x="{at(papers)}" y="21" overflow="visible"><path d="M0 6L-5 -3H5Z"/></svg>'
        f'<text x="{at(papers)}" y="13">paper {papers:{spec}}</text></g>'
        f'<g class="ours"><line x1="{at(low)}" x2="{at(high)}" y1="32" y2="32"/>'
        f'<circle cx="{at(ours)}" cy="32" r="4"/><text x="{at(ours)}" y="50">ours {ours:{spec}}</text></g></svg>'
    )
    return f'<div class="effect"><span>{escape(label)}</span>{scale}{finding}</div>'
