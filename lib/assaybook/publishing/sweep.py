"""`assaybook run --sweep`: a run for each value of one parameter, then one table and one figure across them."""

import base64
import math
from collections.abc import Mapping
from html import escape
from pathlib import Path
from textwrap import wrap
from typing import Any
from urllib.parse import quote

from assaybook.base.errors import InputError
from assaybook.lab import project, results
from assaybook.publishing.folders import deliver, replaceable
from assaybook.publishing.parameters import Interface, split_assignment
from assaybook.publishing.run import run
lazy from assaybook.publishing.comparison import Comparison, Key, Number, quantity, same

OWN_FILES = PAGE, TABLE, FIGURE, HASHES = "index.html", "sweep.csv", "sweep.svg", "sweep.json"
MOST_PANELS = 12
OURS, BOOK, CRITERION = "#0173b2", "#777777", "#029e73"


def sweep(
    name: str, out: Path, preset: str | None, assignments: list[str], axis: str, settings: Mapping[str, str]
) -> str:
    """Run each value of `KEY=A,B,C` into a numbered folder of `out`, and return the table as text.

    If a run fails, the page, table and figure cover those before it.
    """
    key, listed = split_assignment(axis)
    interface = Interface.of(project.notebook(name))
    folders = {value: out / f"{key}-{number}" for number, value in enumerate(listed.split(","), start=1)}
    if len(folders) <= listed.count(","):
        raise InputError(f"--sweep {axis} names a value twice")
    for value, folder in folders.items():
        interface.overrides(preset, [*assignments, f"{key}={value}"])
        replaceable(folder)
    replaceable(out, HASHES, OWN_FILES)

    from assaybook.publishing import comparison_tables

    runs: dict[str, Comparison] = {}
    try:
        for value, folder in folders.items():
            _, runs[value] = run(name, folder, preset, [*assignments, f"{key}={value}"], settings)
    finally:
        if runs:
            figure = _figure(key, runs)
            page, table = _page(interface.title, key, runs, folders, figure), _csv(key, runs, folders)
            files = {PAGE: page.encode(), TABLE: table.encode(), FIGURE: figure.encode()}
            deliver(files, out, {"format": results.FORMAT}, HASHES, OWN_FILES)
    return comparison_tables.text({f"{key}={value}": compared for value, compared in runs.items()})


def _csv(key: str, runs: Mapping[str, Comparison], folders: Mapping[str, Path]) -> str:
    import pandas as pd

    from assaybook.base.csv_text import as_csv

    beside_book = ["book", "difference", "difference_low", "difference_high", "reading"]
    names, rows = ["folder", key, "quantity", "value", "low", "high", "verdict", *beside_book], []
    for value, compared in runs.items():
        for number, row in zip(compared.run.values(), compared.as_json(), strict=True):
            found = number.finding or {"interval": number.interval or (None, None), "verdict": None}
            own = results.plain([row["quantity"], number.value, *found["interval"], found["verdict"]])
            rows.append([folders[value].name, value, *own, *(row[name] for name in beside_book)])
    return as_csv(pd.DataFrame(rows, columns=names, dtype=object))


def _page(title: str, key: str, runs: Mapping[str, Comparison], folders: Mapping[str, Path], svg: str) -> str:
    from assaybook.publishing import comparison_tables, web

    columns = {
        f'<a href="{quote(folders[value].name)}/{PAGE}">{escape(f"{key} = {value}")}</a>': compared
        for value, compared in runs.items()
    }
    others = {name: new for name, (_, new) in next(iter(runs.values())).changed.items() if name != key}
    fixed = ", ".join(f"<code>{escape(f'{name}={value}')}</code>" for name, value in others.items())
    source = f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
    body = (
        f'<div class="result sweep"><h1>{escape(title)}</h1><p>One run for each value of <code>{escape(key)}</code>'
        f"{f', all with {fixed}' if fixed else ''}. The heading of a column leads to its run's page.</p>"
        f'<div class="result-figure-output"><img src="{source}" '
        f'alt="One panel for each number of the page, plotted against {escape(key)}."></div>'
        f'<p class="result-caption">Up to {MOST_PANELS} numbers that change over the sweep, in blue, with their '
        "intervals. The grey line and band are the book's value and interval. A claim's panel shows the value "
        "that its criterion judges, and a dashed green line is that criterion's bound.</p>"
        f"{comparison_tables.tables(columns)}</div>"
    )
    return web.document(title, body)


def _plotted(runs: Mapping[str, Comparison]) -> list[Key]:
    """The numbers that change: claims and single numbers if a claim does, and otherwise cells of tables too."""

    numbers = {key: number for compared in runs.values() for key, number in compared.run.items()}
    moving = [
        key
        for key, last in numbers.items()
        if not all(same(r.run[key].value, last.value) for r in runs.values() if key in r.run)
    ]
    keys = moving or list(numbers)
    if any(numbers[key].claim for key in keys):
        keys = [key for key in keys if not key[0]]
    return sorted(keys, key=lambda key: (bool(key[0]), bool(key[0] and not numbers[key].interval)))[
        :MOST_PANELS
    ]


def _figure(key: str, runs: Mapping[str, Comparison]) -> str:
    import vl_convert

    panels = [_panel(number, key, runs) for number in _plotted(runs)]
    config = {
        "view": {"stroke": None},
        "axis": {"labelFontSize": 11, "gridColor": "#eee"},
        "font": "sans-serif",
    }
    return vl_convert.vegalite_to_svg({"concat": panels, "columns": 3, "config": config})


def _axis(key: str, values: list[str]) -> tuple[dict[str, Any], list[Any]]:
    """The encoding of the swept values, and the place of each: numbers to scale, and others in their order."""
    try:
        places = [float(value) for value in values]
    except ValueError:
        places = [math.nan]
    if not all(map(math.isfinite, places)) or len(set(places)) < 2:
        return {
            "field": "x",
            "type": "ordinal",
            "sort": None,
            "title": key,
            "axis": {"labelAngle": -25},
        }, values
    logarithmic = max(places) >= 8 * min(places) > 0
    scale = {"type": "log" if logarithmic else "linear", "zero": False, "nice": False, "padding": 12}
    axis = {"values": places, "format": ",.7~g", "grid": False}
    return {"field": "x", "type": "quantitative", "title": key, "scale": scale, "axis": axis}, places


def _panel(number: Key, key: str, runs: Mapping[str, Comparison]) -> dict[str, Any]:
    """A Vega-Lite layer for one number. An end that is not finite is left out."""

    def point(each: Number, **more: Any) -> dict[str, Any]:
        ends = zip(("value", "low", "high"), (each.value, *(each.interval or ())), strict=False)
        return {
            "value": None,
            "low": None,
            "high": None,
            **{n: v for n, v in ends if math.isfinite(v)},
            **more,
        }

    def layer(rows: list[dict], mark: dict[str, Any], y: str, **more: Any) -> dict[str, Any]:
        scale = {"zero": False, "padding": 6}
        upright = {
            "field": y,
            "type": "quantitative",
            "title": None,
            "scale": scale,
            "axis": {"format": ",.6~g"},
        }
        return {"data": {"values": rows}, "mark": mark, "encoding": {"y": upright, **more}}

    x, places = _axis(key, list(runs))
    ours = [(place, r.run[number]) for place, r in zip(places, runs.values(), strict=True) if number in r.run]
    points = [point(each, x=place) for place, each in ours]
    stored, claim = next(iter(runs.values())).book.get(number), ours[0][1].claim
    book = [point(stored)] if stored else []
    bounds = [point(Number(bound)) for bound in (claim.at_least, claim.at_most)] if claim else []
    joined = x["type"] == "quantitative"
    drawn: list[tuple[list[dict], dict[str, Any], str]] = [
        (book, {"type": "rect", "color": BOOK, "opacity": 0.15}, "low"),
        (book, {"type": "rule", "color": BOOK}, "value"),
        (bounds, {"type": "rule", "color": CRITERION, "strokeDash": [5, 3], "strokeWidth": 1.5}, "value"),
        (points, {"type": "rule", "color": OURS, "strokeWidth": 1.5}, "low"),
        (points if joined else [], {"type": "line", "color": OURS, "strokeWidth": 1}, "value"),
        (points, {"type": "circle", "color": OURS, "opacity": 1, "size": 45}, "value"),
    ]
    layers = []
    for rows, mark, y in drawn:
        more = ({"x": x} if rows is points else {}) | ({"y2": {"field": "high"}} if y == "low" else {})
        if whole := [row for row in rows if row[y] is not None and (y == "value" or row["high"] is not None)]:
            layers.append(layer(whole, mark, y, **more))
    title = {"text": wrap(quantity(number).replace("_", " "), 32), "fontSize": 12}
    return {"title": title, "width": 190, "height": 130, "layer": layers}
