"""A run's numbers beside the book's, and whether each difference is beyond sampling noise.

The interval of a difference joins the two 95% intervals in quadrature, side by side, as Newcombe's does for two
rates. That treats the runs as independent. Runs that share a seed or data tend to err together, which makes it
cautious. A number with no confidence interval is never judged.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from assaybook.base.paired import holm
from assaybook.base.stats import Estimate
from assaybook.lab import project, results
from assaybook.lab.claims import Claim, claims

SAME, WITHIN, BORDERLINE, BEYOND = "the same", "within noise", "borderline", "beyond noise"
NO_INTERVAL, NEW = "no interval", "not in the book"
ALPHA = 0.05
# Holm's correction looks far into the tails, where an interval says nothing. We take them to be as heavy as
# those of two means of five seeds, which leaves the 95% point where it is.
TAIL_DEGREES = 8
MOST_PLAIN_CELLS = 200  # a larger table with no intervals is a plotted series
COUNTS = ("rejections", "repeats", "count")  # what a rate was computed from, and so no part of its name

Key = tuple[str, str]  # the stored table, or "" for a claim or a single number; then the name within it


@dataclass(frozen=True)
class Number:
    """One number of a run. `interval` is a confidence interval, and `finding` what a claim's page stored."""

    value: float
    interval: tuple[float, float] | None = None
    claim: Claim | None = None
    finding: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Change:
    """A run's number less the book's. With no interval, the ends of `difference` are NaN."""

    reading: str
    difference: Estimate = Estimate(math.nan, math.nan, math.nan)  # noqa: RUF009  # it is frozen


@dataclass(frozen=True)
class Comparison:
    """One run beside the book. `changed` maps each parameter that differs to the book's value and the run's."""

    run: dict[Key, Number]
    book: dict[Key, Number]
    changes: dict[Key, Change]
    changed: dict[str, tuple[Any, Any]]
    is_report: bool = False  # on the user's own data, of which the book has nothing to say

    def as_json(self) -> list[dict[str, Any]]:
        """A row for each number of the run."""
        rows = [
            {
                "quantity": quantity(key),
                "book": self.book[key].value if key in self.book else None,
                "difference": change.difference.value,
                "difference_low": change.difference.low,
                "difference_high": change.difference.high,
                "reading": change.reading,
            }
            for key, change in self.changes.items()
        ]
        return results.plain(rows)


def quantity(key: Key) -> str:
    return ": ".join(filter(None, key))


def with_the_book(found: Mapping[str, Any], *, is_report: bool = False) -> Comparison:
    """Compare a run's results with those stored beside its notebook, if there are any and it is no report."""
    path = project.notebook(found["notebook"]).with_suffix(".json")
    stored = (
        results.load(path)
        if path.exists() and not is_report
        else {"parameters": {}, "claims": {}, "values": {}}
    )
    stated = claims(found["notebook"].partition("/")[0])
    run, book = numbers(found, stated), numbers(stored, stated)
    changed = {
        name: (default, found["parameters"][name])
        for name, default in stored["parameters"].items()
        if found["parameters"].get(name, default) != default
    }
    return Comparison(run, book, changes(run, book), changed, is_report)


def changes(run: Mapping[Key, Number], book: Mapping[Key, Number]) -> dict[Key, Change]:
    """How each number of `run` differs. Holm's correction covers each table, and the single numbers as one."""
    found = {key: _change(number, book[key]) if key in book else Change(NEW) for key, number in run.items()}
    for table in {table for table, _ in found}:
        family = [key for key in found if key[0] == table and found[key].reading in (WITHIN, BORDERLINE)]
        if family:
            for key, p_value in zip(
                family, holm([_p_value(found[k].difference) for k in family]), strict=True
            ):
                if p_value < ALPHA:
                    found[key] = replace(found[key], reading=BEYOND)
    return found


def same(a: float, b: float) -> bool:
    """Whether two numbers differ only by rounding, or are both missing."""
    return (math.isnan(a) and math.isnan(b)) or math.isclose(a, b, rel_tol=1e-6, abs_tol=1e-12)


def _change(new: Number, old: Number) -> Change:
    gap = new.value - old.value
    if same(new.value, old.value):
        return Change(SAME, Estimate(0.0, math.nan, math.nan))
    if not (new.interval and old.interval):
        return Change(NO_INTERVAL, Estimate(gap, math.nan, math.nan))
    low = gap - math.hypot(new.value - new.interval[0], old.interval[1] - old.value)
    high = gap + math.hypot(new.interval[1] - new.value, old.value - old.interval[0])
    return Change(WITHIN if low <= 0 <= high else BORDERLINE, Estimate(gap, low, high))


def _p_value(difference: Estimate) -> float:
    """Under 0.05 exactly when the interval leaves out zero."""
    from scipy.special import stdtr, stdtrit

    reach = abs(difference.value - (difference.low if difference.value > 0 else difference.high))
    ratio = abs(difference.value) / reach if reach else math.inf
    return float(2 * stdtr(TAIL_DEGREES, -ratio * stdtrit(TAIL_DEGREES, 1 - ALPHA / 2)))


def numbers(found: Mapping[str, Any], stated: Mapping[str, Claim]) -> dict[Key, Number]:
    """The claims, single numbers and cells of tables in a run's results."""
    kept: dict[Key, Number] = {}
    for name, finding in found["claims"].items():
        if claim := stated.get(name):
            number = _number(finding["value"], *(finding["interval"] if claim.sampled else ()))
            kept["", name] = replace(number, claim=claim, finding=finding)
    for name, entry in found["values"].items():
        if not name.startswith("exercise."):
            for (table, label), number in _within(name, entry["value"]):
                taken = (table, label) in kept  # a value may have the name of a claim
                if not math.isnan(number.value):
                    kept[table, f"{label} (value)" if taken else label] = number
    return kept


def _within(name: str, value: Any) -> Iterator[tuple[Key, Number]]:
    if _is_number(value):
        yield ("", name), _number(value)
    elif not isinstance(value, dict):
        return
    elif value.keys() == {"value", "low", "high"} and all(map(_is_number, value.values())):
        yield ("", name), _number(value["value"], value["low"], value["high"])
    elif all(isinstance(column, list) for column in value.values()):
        yield from (((name, label), number) for label, number in _cells(value))
    else:
        for part, item in value.items():
            yield from _within(f"{name}.{part}", item)


def _cells(table: Mapping[str, list]) -> Iterator[tuple[str, Number]]:
    """A table's estimates, where `low` and `high` follow one; or else every number of a small table."""
    if len({len(column) for column in table.values()}) != 1:
        return
    names = list(table)
    if "low" in names[1:] and "high" in names:
        estimate = [names[names.index("low") - 1], "low", "high"]
        _, rows = _row_names(table, [name for name in names if name not in (*estimate, *COUNTS)])
        for row, *cells in zip(rows, *(table[name] for name in estimate), strict=False):
            if all(map(_is_number, cells)):
                yield row, _number(*cells)
        return
    used, rows = _row_names(table, names)
    measured = [name for name in names if name not in used and all(map(_is_number, table[name]))]
    labelled = all(isinstance(cell, str | int) for name in used for cell in table[name])
    if labelled and len(rows) * len(measured) <= MOST_PLAIN_CELLS:
        for index, row in enumerate(rows):
            yield from ((f"{row}, {name}", _number(table[name][index])) for name in measured)


def _row_names(table: Mapping[str, list], columns: list[str]) -> tuple[list[str], list[str]]:
    """The fewest leading `columns` that tell the rows apart, and each row's name. None may."""
    for count in range(1, len(columns) + 1):
        parts = [
            [c if isinstance(c, str) else f"{name} {c}" for c in table[name]] for name in columns[:count]
        ]
        rows = [", ".join(row) for row in zip(*parts, strict=True)]
        if len(set(rows)) == len(rows):
            return columns[:count], rows
    return [], []


def _is_number(value: Any) -> bool:
    return value in (None, "inf", "-inf") or (isinstance(value, int | float) and not isinstance(value, bool))


def _number(*stored: Any) -> Number:
    """A value, with the two ends after it if they are an interval that holds it and has a width and a bound."""
    value, *ends = (math.nan if each is None else float(each) for each in stored)
    if ends and math.isfinite(value) and any(map(math.isfinite, ends)):
        low, high = ends
        if low <= value <= high and low < high:
            return Number(value, (low, high))
    return Number(value)
