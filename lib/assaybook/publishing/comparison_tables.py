"""Comparisons with the book, as HTML for a page and as text for the terminal."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from html import escape

from assaybook.lab.claims import verdict_label
from assaybook.publishing.comparison import (
    BEYOND,
    BORDERLINE,
    NEW,
    NO_INTERVAL,
    SAME,
    WITHIN,
    Change,
    Comparison,
    Key,
    Number,
)

MEANINGS = {
    BEYOND: "the 95% interval of the difference leaves out zero, even after Holm's correction for the other "
    "numbers of its table. Noise means only what the page's intervals cover",
    BORDERLINE: "it leaves out zero only before that correction",
    WITHIN: "it holds zero, which does not show that nothing changed",
    NO_INTERVAL: "one of the two numbers has no confidence interval, so the difference is not judged",
    SAME: "equal to six digits",
    NEW: "the book stores no number of that name",
}


def section(comparison: Comparison) -> str:
    """What a run's page shows under its answer."""
    changed = "; ".join(
        f"<code>{escape(name)}</code> is {escape(str(ours))} (the book: {escape(str(theirs))})"
        for name, (theirs, ours) in comparison.changed.items()
    )
    opening = f"In this run, {changed}." if changed else "This run has the book's parameters."
    if not comparison.book:
        opening = "The book stores no numbers for this page yet."
    return f"<h2>Beside the book</h2><p>{opening}</p>{tables({'This run': comparison})}"


def tables(runs: Mapping[str, Comparison]) -> str:
    """A column for each run, under its key, which is HTML. The cells of stored tables follow, folded."""
    keys = list(dict.fromkeys(key for run in runs.values() for key in run.run))
    html = ""
    for name in sorted(dict.fromkeys(table for table, _ in keys), key=bool):
        own = [key for key in keys if key[0] == name]
        table = _table(own, runs)
        if name:
            found = [run.changes[key] for run in runs.values() for key in own if key in run.changes]
            compares = len(runs) > 1 or any(change.reading != NEW for change in found)
            summary = f"<summary>The table <code>{escape(name)}</code>: {tally(found)}</summary>"
            table = f"<details{' open' if compares and not html else ''}>{summary}{table}</details>"
        html += table
    seen = {change.reading for run in runs.values() for change in run.changes.values()}
    legend = " ".join(
        f"<b>{name.capitalize()}</b>: {text}." for name, text in MEANINGS.items() if name in seen
    )
    return f'{html}<p class="result-caption">{legend}</p>'


def tally(changes: Iterable[Change]) -> str:
    """`2 beyond noise, 5 within noise`."""
    counts = Counter(change.reading for change in changes)
    words = {NO_INTERVAL: "changed with no interval"}
    return ", ".join(f"{counts[name]} {words.get(name, name)}" for name in MEANINGS if counts[name])


def text(runs: Mapping[str, Comparison]) -> str:
    """The claims and single numbers in columns, and a count for the cells of tables."""
    keys = list(dict.fromkeys(key for run in runs.values() for key in run.run if not key[0]))
    book = next(iter(runs.values())).book
    rows = [["", "the book", *runs]]
    for key in keys:
        cells = [
            f"{r.run[key].value:.4g} ({r.changes[key].reading})" if key in r.run else "-"
            for r in runs.values()
        ]
        rows.append([key[1], f"{book[key].value:.4g}" if key in book else "-", *cells])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows] if keys else []
    for name, run in runs.items():
        if counts := tally(change for (table, _), change in run.changes.items() if table):
            lines.append(f"In the tables of {name}, beside the book's: {counts}.")
    return "\n".join(lines)


def _table(keys: Sequence[Key], runs: Mapping[str, Comparison]) -> str:
    book = next(iter(runs.values())).book
    rows = ""
    for key in keys:
        claim = next(run.run[key] for run in runs.values() if key in run.run).claim
        name = f"{escape(claim.statement)}<small>{escape(key[1])}</small>" if claim else escape(key[1])
        cells = [
            _cell(book.get(key)),
            *(_cell(run.run.get(key), run.changes.get(key)) for run in runs.values()),
        ]
        rows += f"<tr><td>{name}</td>{''.join(cells)}</tr>"
    head = "".join(f"<th>{name}</th>" for name in ("Number", "The book", *runs))
    return (
        f'<div class="result-table"><table class="beside"><thead><tr>{head}</tr></thead>'
        f"<tbody>{rows}</tbody></table></div>"
    )


def _cell(number: Number | None, change: Change | None = None) -> str:
    if number is None:
        return "<td>–</td>"
    html = _figure(number.value, *(number.interval or ()))
    if found := number.finding:
        label = verdict_label(found["verdict"])
        verdict = f'<span data-verdict="{found["verdict"]}"><b class="verdict">{label}</b></span>'
        html = f"{verdict} {escape(found['text'])}<small>Judged on {html}</small>"
    if change:
        gap = change.difference
        size = (
            ""
            if change.reading in (SAME, NEW)
            else f"Difference {_figure(gap.value, gap.low, gap.high, sign='+')}: "
        )
        html += f'<small data-reading="{change.reading}">{size}<b>{change.reading}</b></small>'
    return f"<td>{html}</td>"


def _figure(value: float, low: float = math.nan, high: float = math.nan, *, sign: str = "") -> str:
    def digits(number: float) -> str:
        return format(number, f"{sign},.0f" if 999.5 <= abs(number) < 1e9 else f"{sign}.3g")

    if math.isnan(value):
        return "no value"
    return digits(value) + ("" if math.isnan(low) else f" [{digits(low)},&nbsp;{digits(high)}]")
