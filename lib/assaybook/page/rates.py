"""Rejection rates: counted from trials, summarised over cells, and drawn with their intervals.

A *cell* is one setting of an experiment, such as a space and a probe, whose trials differ only in their draws.
`rates` makes a table with a row for each cell and test, and every other function takes rows of that table.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from assaybook.base.stats import Estimate, extreme, wilson
from assaybook.page.theme import colour

__all__ = [
    "count_table",
    "highest",
    "lowest",
    "margin",
    "rate_curves",
    "rate_plot",
    "rates",
    "renewed",
    "span",
]

MARKERS = "osD^vPX"


def rates(trials: pd.DataFrame, by: Sequence[str], tests: Iterable[str]) -> pd.DataFrame:
    """How often each test rejects in each cell, with Wilson's 95% interval.

    Taught in :doc:`/notebooks/kernels/sensitivity_grid`.

    Parameters
    ----------
    trials
        A row for each trial, as `grid` returns them.
    by
        The columns that together name a cell.
    tests
        The columns that say whether each test rejected. A trial with no value in one is left out of its count.

    Returns
    -------
    pandas.DataFrame
        A row for each test and cell: the columns of `by`, `test`, `rejections`, `repeats`, the `rate` with the
        `low` and `high` ends of its interval (all from 0 to 1), and the `count` as text, such as `"4/20"`.

    Examples
    --------
    >>> trials = pd.DataFrame({"probe": "shift", "cubic": [True, True, False, True]})
    >>> rates(trials, ["probe"], ["cubic"]).round(2)
       probe   test  rejections  repeats  rate  low  high count
    0  shift  cubic           3        4  0.75  0.3  0.95   3/4
    """
    outcomes = trials.melt(list(by), list(tests), "test", "rejected").dropna(subset="rejected")
    cells = outcomes.astype({"rejected": int}).groupby([*by, "test"], sort=False)["rejected"]
    table = cells.agg(rejections="sum", repeats="size").reset_index()
    counts = list(zip(table["rejections"], table["repeats"], strict=True))
    intervals = [wilson(rejections, repeats) for rejections, repeats in counts]
    table[["rate", "low", "high"]] = [[each.value, each.low, each.high] for each in intervals]
    return table.assign(count=[f"{rejections}/{repeats}" for rejections, repeats in counts])


def renewed(cells: pd.DataFrame, trials: pd.DataFrame, by: Sequence[str]) -> pd.DataFrame:
    """A table of rates in which some cells are counted on fresh trials alone.

    A cell that gets more trials because its first count lay near a bar is judged without that count, which the
    choice has biased. Taught in :doc:`/notebooks/kernels/sensitivity_grid`.

    Parameters
    ----------
    cells
        Rows of a table from `rates`.
    trials
        The fresh trials, as `grid` returns them. There may be none.
    by
        The columns that, with the test, name one row of `cells`.

    Returns
    -------
    pandas.DataFrame
        `cells`, with new counts, rates and intervals for each cell and test that `trials` has.

    Examples
    --------
    >>> first = pd.DataFrame({"probe": ["shift", "shrink"], "cubic": True})
    >>> fresh = pd.DataFrame({"probe": "shrink", "cubic": [True, False, False]})
    >>> renewed(rates(first, ["probe"], ["cubic"]), fresh, ["probe"])["count"].tolist()
    ['1/1', '1/3']
    """
    tests = [test for test in cells["test"].unique() if test in trials]
    if not tests:
        return cells
    names = [*by, "test"]
    table = cells.set_index(names)
    table.update(rates(trials, by, tests).set_index(names))
    return table.reset_index()[cells.columns].set_axis(cells.index)


def lowest(cells: pd.DataFrame) -> Estimate:
    """The lowest rate of several cells, for a claim that every one of them reaches some bar.

    Taught in :doc:`/notebooks/kernels/sensitivity_grid`.

    Parameters
    ----------
    cells
        Rows of a table from `rates`.

    Returns
    -------
    Estimate
        The least rate, by the rule of `extreme`: its interval is above a bar if every cell's is, and below it if
        one cell's is even after allowing for the number of cells. All three are NaN if there are no cells.
    """
    return _extreme_rate(min, cells)


def highest(cells: pd.DataFrame) -> Estimate:
    """The highest rate of several cells, for a claim that none of them passes some bar.

    Taught in :doc:`/notebooks/kernels/sensitivity_grid`.

    Parameters
    ----------
    cells
        Rows of a table from `rates`.

    Returns
    -------
    Estimate
        The greatest rate, by the rule of `extreme`: its interval is below a bar if every cell's is, and above it if
        one cell's is even after allowing for the number of cells. All three are NaN if there are no cells.
    """
    return _extreme_rate(max, cells)


def _extreme_rate(pick: Callable[..., float], cells: pd.DataFrame) -> Estimate:
    if cells.empty:
        return Estimate(np.nan, np.nan, np.nan)
    counts = zip(cells["rejections"], cells["repeats"], strict=True)
    return extreme(pick, lambda count, level: wilson(*count, level=level), counts)


def margin(
    detected: pd.DataFrame, missed: pd.DataFrame, *, floor: float = 0.8, ceiling: float = 0.5
) -> Estimate:
    """The room to spare in a claim that some cells all detect a change, and others all miss it.

    This folds two numbers into one. A claim with a second condition under `also` shows both, from `lowest` and
    `highest`, as in :doc:`/notebooks/kernels/sensitivity_grid`.

    Parameters
    ----------
    detected, missed
        Rows of a table from `rates`: those that should be high, and those that should be low.
    floor
        The rate that every one of `detected` should reach.
    ceiling
        The rate that none of `missed` should pass.

    Returns
    -------
    Estimate
        The smaller of two differences in rate: the lowest of `detected` less `floor`, and `ceiling` less the highest
        of `missed`. It is at least 0 when both parts of the claim hold.
    """
    weakest, strongest = lowest(detected), highest(missed)
    return Estimate(
        min(weakest.value - floor, ceiling - strongest.value),
        min(weakest.low - floor, ceiling - strongest.high),
        min(weakest.high - floor, ceiling - strongest.low),
    )


def span(cells: pd.DataFrame) -> str:
    """The range of several cells' counts, in words.

    Taught in :doc:`/notebooks/kernels/sensitivity_grid`.

    Parameters
    ----------
    cells
        Rows of a table from `rates`.

    Returns
    -------
    str
        The counts of the lowest and the highest rate, as `"1/20 to 9/50"`; one count if they are the same; or
        `"not run"` if there are no cells.
    """
    if cells.empty:
        return "not run"
    counts = cells.sort_values(["rate", "repeats"])["count"]
    return " to ".join(dict.fromkeys([counts.iloc[0], counts.iloc[-1]]))


def count_table(cells: pd.DataFrame, rows: str | list[str], columns: str) -> pd.DataFrame:
    """The counts of several cells, laid out as a table to print.

    Taught in :doc:`/notebooks/kernels/sensitivity_grid`.

    Parameters
    ----------
    cells
        Rows of a table from `rates`.
    rows, columns
        The columns of `cells` whose values label the table's rows and its columns. Together they name one cell.

    Returns
    -------
    pandas.DataFrame
        Counts such as `"4/20"`, with the labels in the order in which they first appear.
    """
    return cells.pivot_table("count", rows, columns, aggfunc="first", sort=False)


def rate_plot(
    axes: Any,
    cells: pd.DataFrame,
    rows: str,
    labels: Mapping[str, str],
    alpha: float,
    *,
    series: str = "test",
) -> None:
    """Draw rates as dots with their intervals, on one line of the plot for each value of a column.

    Taught in :doc:`/notebooks/kernels/sensitivity_grid`.

    Parameters
    ----------
    axes
        The Matplotlib axes to draw on.
    cells
        Rows of a table from `rates`.
    rows
        The column whose values label the lines, from the top.
    labels
        The legend's text for each series to draw, by its name, which also chooses its `colour`. At most seven.
    alpha
        The tests' level, drawn as a dotted line.
    series
        The column that holds the names in `labels`.
    """
    order = list(cells[rows].unique())
    offsets = 0.62 * (np.arange(len(labels)) - (len(labels) - 1) / 2) / len(labels)
    for (name, label), offset, marker in zip(labels.items(), offsets, MARKERS, strict=False):
        shown = cells[cells[series] == name]
        heights = shown[rows].map(order.index).to_numpy(float) + offset
        axes.hlines(heights, shown["low"], shown["high"], color=colour(name), linewidth=1.3)
        axes.plot(shown["rate"], heights, marker, color=colour(name), markersize=4.5, label=label)
    axes.axvline(alpha, color="0.4", linestyle=":", linewidth=1)
    axes.set(
        xlim=(-0.05, 1.05), xticks=[0, 0.5, 1], xticklabels=["0", "0.5", "1"], ylim=(len(order) - 0.5, -0.5)
    )
    axes.set_yticks(range(len(order)), order)
    axes.grid(axis="y", visible=False)
    for line in range(0, len(order), 2):
        axes.axhspan(line - 0.5, line + 0.5, color="0.96", zorder=0)


def rate_curves(
    axes: Any, cells: pd.DataFrame, x: str, labels: Mapping[str, str], alpha: float, *, series: str = "test"
) -> None:
    """Draw rates against a number, as curves with their intervals in bands.

    Taught in :doc:`/notebooks/kernels/bandwidth_sweep`.

    Parameters
    ----------
    axes
        The Matplotlib axes to draw on.
    cells
        Rows of a table from `rates`, in rising order of `x` within each series.
    x
        The column on the horizontal axis.
    labels
        The legend's text for each series to draw, by its name, which also chooses its `colour`. At most seven.
    alpha
        The tests' level, drawn as a dotted line.
    series
        The column that holds the names in `labels`.
    """
    # Later marks are smaller, so that curves which coincide all stay in sight.
    sizes = np.linspace(6.5, 3.5, len(labels))
    for (name, label), marker, size in zip(labels.items(), MARKERS, sizes, strict=False):
        curve = cells[cells[series] == name]
        axes.fill_between(curve[x], curve["low"], curve["high"], color=colour(name), alpha=0.13, linewidth=0)
        axes.plot(curve[x], curve["rate"], marker=marker, markersize=size, color=colour(name), label=label)
    axes.axhline(alpha, color="0.4", linestyle=":", linewidth=1)
    axes.set_ylim(-0.04, 1.04)
