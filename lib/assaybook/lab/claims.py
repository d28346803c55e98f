"""The papers' claims, stated once as data in `book/PAPER/claims*.toml`, and the rule that judges them."""

import math
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from assaybook.base.errors import InputError, unknown
from assaybook.lab import project
lazy from assaybook.base.stats import Estimate

VERDICTS = ("consistent", "inconsistent", "smaller", "inconclusive", "not applicable", "untested")
KINDS = ("experiment", "simulation", "check")
EVIDENCE = {
    "paper": "the paper's set-up",
    "data": "the paper's data",
    "stand-in": "a stand-in",
    "none": "none yet",
}
CHOICES = {
    "kind": KINDS,
    "read": ("in the paper", "in the abstract", "second-hand"),
    "fixed": ("before", "after"),
}


@dataclass(frozen=True)
class Condition:
    """The bounds that one number must keep. `measure` names the number, and `effect` is the paper's value of it."""

    measure: str = ""
    at_least: float = -math.inf
    at_most: float = math.inf
    effect: float | None = None

    def __post_init__(self) -> None:
        if self.at_least > self.at_most:
            raise InputError("at_least is above at_most")
        if self.effect is None:
            return
        is_one_sided = math.isfinite(self.at_least) != math.isfinite(self.at_most)
        if not (is_one_sided and self.at_least < self.effect < self.at_most):
            raise InputError("an effect needs one bound, at_least or at_most, and must itself meet it")

    def verdict(self, found: Estimate) -> str:
        """Consistent if the whole interval meets the bounds, and inconsistent if none of it does.

        An interval that reaches across the bound is inconclusive, unless it stops short of the paper's effect.
        """
        if math.isnan(found.value):
            return "inconclusive"
        if self.at_least <= found.low and found.high <= self.at_most:
            return "consistent"
        if found.high < self.at_least or found.low > self.at_most:
            return "inconsistent"
        if self.effect is not None and (self.effect > found.high or self.effect < found.low):
            return "smaller"
        return "inconclusive"

    def is_met_by(self, value: float) -> bool:
        return self.at_least <= value <= self.at_most

    def growth_to_decide(self, found: Estimate) -> float:
        """How many times the sample would decide this, if the estimate held and its interval shrank as 1/√n."""

        def to_clear(point: float) -> float:
            end = found.low if point < found.value else found.high
            return ((end - found.value) / (point - found.value)) ** 2 if point != found.value else math.inf

        bounds = [bound for bound in (self.at_least, self.at_most) if found.low <= bound <= found.high]
        growth = max((to_clear(bound) for bound in bounds if math.isfinite(bound)), default=1.0)
        if self.effect is not None:
            is_short = (
                found.value < self.effect if math.isfinite(self.at_least) else found.value > self.effect
            )
            growth = min(growth, to_clear(self.effect)) if is_short else growth
        return growth


@dataclass(frozen=True)
class Claim(Condition):
    """A statement in our words, and either the criterion that decides it or what testing it `needs`.

    The criterion is the claim's own bounds, and `also` any further conditions. The manual's page on working on
    the book explains each field.
    """

    statement: str = ""
    reported: str = ""
    read: str = ""
    kind: str = "check"
    fixed: str = "after"
    criterion: str = ""
    papers_value: float | None = None
    also: tuple[Condition, ...] = ()
    caveat: str = ""
    sample: str = "trials"
    sampled: bool = True
    notebook: str | None = None
    needs: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        for field, choices in CHOICES.items():
            if getattr(self, field) not in choices:
                raise InputError(f"{field} must be one of {choices}")
        if not (self.statement and self.reported):
            raise InputError("give its statement, and what the paper reported")
        is_bounded = all(math.isfinite(min(-each.at_least, each.at_most)) for each in self.conditions)
        if not (self.criterion and is_bounded if self.notebook else self.needs):
            raise InputError("give a notebook, criterion and bound, or `needs`")

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return (self, *self.also)

    def estimates(self, measured: Estimate | float | Sequence[Estimate | float]) -> list[Estimate]:
        """What a notebook measured, as one estimate for each condition."""
        numbers = measured if isinstance(measured, Sequence) else [measured]
        if len(numbers) != len(self.conditions):
            raise InputError(
                f"{self.statement!r} is judged on {len(self.conditions)} number(s), not {len(numbers)}"
            )
        return [each if isinstance(each, Estimate) else Estimate(*[float(each)] * 3) for each in numbers]

    def judge(self, found: Sequence[Estimate]) -> str:
        """The verdict on one estimate for each condition. All must hold, so the gravest of their verdicts stands."""
        verdicts = {each.verdict(number) for each, number in zip(self.conditions, found, strict=True)}
        return min(verdicts, key=("inconsistent", "smaller", "inconclusive", "consistent").index)

    def growth_to_judge(self, found: Sequence[Estimate]) -> float:
        """As `growth_to_decide`, for all conditions: one that is missed decides the claim, or else it takes all."""
        pairs = list(zip(self.conditions, found, strict=True))
        missed = [each.growth_to_decide(number) for each, number in pairs if not each.is_met_by(number.value)]
        return min(missed) if missed else max(each.growth_to_decide(number) for each, number in pairs)


def claims(paper: str) -> dict[str, Claim]:
    """One paper's claims, by id."""
    stated = {}
    for file in sorted((project.root() / "book" / paper).glob("claims*.toml")):
        try:
            tables = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{paper}/{file.name}: {error}") from None
        for name, table in tables.items():
            try:
                also = tuple(_made(Condition, each) for each in table.pop("also", ()))
                stated[name] = _made(Claim, table | {"also": also})
            except InputError as error:
                raise InputError(f"{paper}/{file.name}, claim {name}: {error}") from None
    return stated


def _made[Made: Condition](kind: type[Made], table: dict[str, Any]) -> Made:
    if not isinstance(table, dict):
        raise InputError("also must be a list of tables, such as [{ measure = ..., at_most = ... }]")
    known = [field.name for field in fields(kind)]
    for name in sorted(table.keys() - known):
        raise unknown("field", name, known)
    return kind(**table)


def evidence(finding: dict[str, Any] | None) -> str:
    """What a verdict rests on, as a key of `EVIDENCE`."""
    if not finding:
        return "none"
    if finding["stand_in"]:
        return "stand-in"
    return "data" if finding.get("papers_data") else "paper"


def verdict_label(verdict: str) -> str:
    """A verdict as a reader sees it.

    Taught in :doc:`/book/manual/contributing`.

    Parameters
    ----------
    verdict
        What `Page.claim` returns.

    Returns
    -------
    str
        Its words in the ledger.

    Examples
    --------
    >>> verdict_label("smaller"), verdict_label("consistent")
    ('smaller than reported', 'consistent')
    """
    return "smaller than reported" if verdict == "smaller" else verdict
