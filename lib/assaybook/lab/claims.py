"""The papers' claims, stated once as data in `book/PAPER/claims*.toml`, and the rule that judges them."""

import math
import tomllib
from dataclasses import dataclass
from html import escape
from typing import Any

from assaybook.base.errors import InputError
from assaybook.lab import project

VERDICTS = ("consistent", "inconsistent", "inconclusive", "not applicable", "untested")
EVIDENCE = {"paper": "the paper's set-up", "stand-in": "a stand-in", "none": "none yet"}
READINGS = ("in the paper", "second-hand")


@dataclass(frozen=True)
class Claim:
    """A statement in our words, and either the criterion that decides it or what testing it `needs`.

    `sampled` is false when the claim is judged on a range, such as over timbres, and not a confidence interval.
    """

    statement: str
    reported: str
    read: str
    criterion: str = ""
    at_least: float = -math.inf
    at_most: float = math.inf
    notebook: str | None = None
    needs: str | None = None
    sampled: bool = True

    def __post_init__(self) -> None:
        bounded = math.isfinite(self.at_least) or math.isfinite(self.at_most)
        if self.read not in READINGS:
            raise InputError(f"claim {self.statement!r}: read must be one of {READINGS}")
        if bool(self.needs) == bool(self.notebook and self.criterion and bounded):
            raise InputError(f"claim {self.statement!r}: give a notebook, criterion and bound, or `needs`")

    def verdict(self, low: float, high: float) -> str:
        """Consistent if the whole interval meets the criterion, inconsistent if none of it does."""
        if self.at_least <= low and high <= self.at_most:
            return "consistent"
        return "inconsistent" if high < self.at_least or low > self.at_most else "inconclusive"


def claims(paper: str) -> dict[str, Claim]:
    """One paper's claims, by id."""
    files = sorted((project.root() / "book" / paper).glob("claims*.toml"))
    tables = [tomllib.loads(file.read_text(encoding="utf-8")) for file in files]
    return {name: Claim(**fields) for table in tables for name, fields in table.items()}


def evidence(finding: dict[str, Any] | None) -> str:
    """What a verdict rests on, as a key of `EVIDENCE`."""
    return "none" if not finding else "stand-in" if finding["stand_in"] else "paper"


def claim_row(claim: Claim, finding: dict[str, Any] | None, link: str | None = None) -> str:
    """A claim beside what a notebook found, as a row for `claim_table`."""
    verdict, ours, basis = "untested", f"<small>Needs: {escape(claim.needs or '')}</small>", ""
    if finding:
        verdict, stand_in = finding["verdict"], finding["stand_in"]
        ours = f"{escape(finding['text'])}<small>Criterion: {escape(claim.criterion)}</small>"
        basis = f"Stand-in: {stand_in}" if stand_in else "The paper's set-up"
    statement = f'<a href="{escape(link)}">{escape(claim.statement)}</a>' if link else escape(claim.statement)
    return (
        f'<tr data-verdict="{verdict}" data-evidence="{evidence(finding)}"><td>{statement}</td>'
        f'<td data-label="Paper">{escape(claim.reported)}<small>Read {claim.read}</small></td>'
        f'<td data-label="Ours">{ours}</td>'
        f'<td><b class="verdict">{verdict}</b><small>{escape(basis)}</small></td></tr>'
    )


def claim_table(rows: list[str]) -> str:
    """The one way claims are shown, on a page and in the ledger."""
    head = "".join(f"<th>{name}</th>" for name in ("Claim", "The paper", "Ours", "Verdict"))
    return f'<table class="claims"><thead><tr>{head}</tr></thead><tbody>{"".join(rows)}</tbody></table>'
