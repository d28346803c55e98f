"""The one way a claim is shown, on its page and in the ledger: what was said, what we found, and why that decides."""

import math
from collections.abc import Sequence
from html import escape
from typing import Any

from assaybook.lab.claims import Claim, Condition, evidence, verdict_label
lazy from assaybook.base.stats import Estimate

LARGEST_GROWTH_NAMED = 100


def reasons(claim: Claim, found: Sequence[Estimate]) -> list[str]:
    """Each interval that was judged, beside the bound that it had to keep. A bare number has none to show."""
    return [
        _reason(condition, number, claim.sampled)
        for condition, number in zip(claim.conditions, found, strict=True)
        if number.low < number.high
    ]


def remedy(claim: Claim, found: Sequence[Estimate]) -> str:
    """What would decide an inconclusive claim."""
    if claim.needs:
        return f"Needs: {claim.needs}"
    if not claim.sampled:
        return "The cases disagree, and more of them would not change that."
    if not all(math.isfinite(number.high - number.low) for number in found):
        return f"Needs more {claim.sample}: these set no bound."
    growth = claim.growth_to_judge(found)
    if growth > LARGEST_GROWTH_NAMED:
        return (
            f"Needs over {LARGEST_GROWTH_NAMED} times the {claim.sample}: the estimate is almost on the bar."
        )
    times = math.ceil(growth) if growth < 10 else 10 * math.ceil(growth / 10)
    return f"Needs about {max(times, 2)} times the {claim.sample}, if the estimate holds."


def claim_row(claim: Claim, finding: dict[str, Any] | None, anchor: str, link: str | None = None) -> str:
    """A claim beside what a notebook found, as a row for `claim_table`. `anchor` is the id that links lead to."""
    statement = f'<a href="{escape(link)}">{escape(claim.statement)}</a>' if link else escape(claim.statement)
    if finding:
        verdict = finding["verdict"]
        standing = f"{claim.kind.capitalize()}; criterion fixed {claim.fixed} the result"
        ours = escape(finding["text"]) + _small(f"Criterion: {claim.criterion}", *finding.get("reasons", ()))
        remarks = _small(finding.get("remedy", ""), claim.caveat, _basis(finding))
    else:
        verdict, standing = "untested", claim.kind.capitalize()
        ours, remarks = _small(f"Needs: {claim.needs}"), _small(claim.caveat)
    return (
        f'<tr id="{escape(anchor)}" data-verdict="{verdict}" data-kind="{claim.kind}" '
        f'data-evidence="{evidence(finding)}"><td>{statement}{_small(standing)}</td>'
        f'<td data-label="Paper">{escape(claim.reported)}{_small(f"Read {claim.read}")}</td>'
        f'<td data-label="Ours">{ours}</td>'
        f'<td><b class="verdict">{verdict_label(verdict)}</b>{remarks}</td></tr>'
    )


def claim_table(rows: list[str]) -> str:
    """Rows of `claim_row` under their heading."""
    head = "".join(f"<th>{name}</th>" for name in ("Claim", "The paper", "Ours", "Verdict"))
    return f'<table class="claims"><thead><tr>{head}</tr></thead><tbody>{"".join(rows)}</tbody></table>'


def _basis(finding: dict[str, Any]) -> str:
    match evidence(finding):
        case "stand-in":
            return f"Stand-in: {finding['stand_in']}"
        case "data":
            return f"The paper's data: {finding['papers_data']}"
        case _:
            return "The paper's set-up"


def _small(*lines: str) -> str:
    return "".join(f"<small>{escape(line)}</small>" for line in lines if line)


def _reason(condition: Condition, found: Estimate, sampled: bool) -> str:
    spec = f"z,.{_decimals(condition, found)}f"
    interval = f"{found:{spec}}" if sampled else f"{found.low:{spec}} to {found.high:{spec}}"
    if math.isinf(condition.at_most):
        bar = f"at least {condition.at_least:g}"
    elif math.isinf(condition.at_least):
        bar = f"at most {condition.at_most:g}"
    else:
        bar = f"from {condition.at_least:g} to {condition.at_most:g}"
    papers = "" if condition.effect is None else f", and the paper has {condition.effect:g}"
    return f"{condition.measure or 'Judged on'}: {interval}. It must be {bar}{papers}."


def _decimals(condition: Condition, found: Estimate) -> int:
    """Enough for two digits of the interval's width, and to show on which side of a bar each end lies."""
    ends = [end for end in (found.low, found.high) if math.isfinite(end)]
    scale = found.high - found.low if len(ends) == 2 else abs(found.value)
    decimals = max(0, 1 - math.floor(math.log10(scale))) if 0 < scale < math.inf else 2
    bars = [bar for bar in (condition.at_least, condition.at_most, condition.effect) if bar is not None]
    while any(end != bar and round(end, decimals) == round(bar, decimals) for end in ends for bar in bars):
        decimals += 1
    return decimals
