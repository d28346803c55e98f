"""What the whole book found: each claim with its notebook's result, for the pages that quote them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from assaybook.base.errors import InputError, unknown
from assaybook.lab import project
from assaybook.lab.claims import Claim, claims, evidence, verdict_label


@dataclass(frozen=True)
class Finding:
    """A claim and what its notebook `found`, which is None for an untested one."""

    paper: str
    name: str
    claim: Claim
    found: dict[str, Any] | None

    @property
    def verdict(self) -> str:
        return self.found["verdict"] if self.found else "untested"

    @property
    def link(self) -> str | None:
        """Its row on its page, from the front page."""
        return (
            f"../notebooks/{self.paper}/{self.claim.notebook}.html#claim-{self.name}" if self.found else None
        )

    @property
    def anchor(self) -> str:
        """The id of its row in the ledger."""
        return f"claim-{self.paper}-{self.name}"

    @property
    def text(self) -> str:
        return self.found["text"] if self.found else "not measured"

    @property
    def value(self) -> float:
        return float(self.found["value"]) if self.found and self.found["value"] is not None else math.nan

    def __str__(self) -> str:
        """The verdict as a badge that leads to its evidence."""
        link = self.link or f"index.html#{self.anchor}"
        label = verdict_label(self.verdict)
        return f'<a href="{link}" data-verdict="{self.verdict}"><b class="verdict">{label}</b></a>'


class Findings:
    """The claims of `papers`, in that order, and the results of every notebook by its name."""

    def __init__(self, papers: list[str], results: Mapping[str, Mapping[str, Any]]) -> None:
        self.papers, self._results = papers, results
        self._findings: dict[str, Finding] = {}
        for paper in papers:
            for name, claim in claims(paper).items():
                notebook = f"{paper}/{claim.notebook}"
                found = results.get(notebook, {}).get("claims", {}).get(name)
                if claim.notebook and not found:
                    raise InputError(f"{notebook} does not judge its claim {name!r}")
                self._findings[f"{paper}/{name}"] = Finding(paper, name, claim, found)

    def claim(self, name: str) -> Finding:
        """One claim, named as `PAPER/ID`."""
        return _named("claim", name, self._findings)

    def run(self, notebook: str) -> Mapping[str, Any]:
        """A notebook's results, with its `answer` and `parameters`."""
        return _named("notebook", notebook, self._results)

    def stored(self, notebook: str, name: str) -> Any:
        """A value that a notebook keeps."""
        return _named(f"value of {notebook}", name, self.run(notebook)["values"])["value"]

    def cell(self, notebook: str, table: str, row: Any, column: str) -> Any:
        """An entry of a stored table, whose first column names its rows."""
        columns = self.stored(notebook, table)
        entries = zip(map(str, next(iter(columns.values()))), _named("column", column, columns), strict=True)
        return _named(f"row of {table}", str(row), dict(entries))

    def select(self, paper: str = "", verdict: str = "", rests_on: str = "", kind: str = "") -> list[Finding]:
        """The claims that the ledger's filters leave. An empty filter leaves all."""
        return [
            each
            for each in self._findings.values()
            if paper in ("", each.paper)
            and verdict in ("", each.verdict)
            and rests_on in ("", evidence(each.found))
            and kind in ("", each.claim.kind)
        ]

    def title(self, paper: str) -> str:
        """The question that heads a paper's opening page."""
        opening = (project.root() / "book" / paper / "index.md").read_text(encoding="utf-8")
        return opening.partition("\n")[0].lstrip("# ").strip()


def _named(kind: str, name: str, known: Mapping[str, Any]) -> Any:
    if name not in known:
        raise unknown(kind, name, known)
    return known[name]
