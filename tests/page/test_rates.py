import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.stats import binomtest

from assaybook.page.rates import (
    count_table,
    highest,
    lowest,
    margin,
    rate_curves,
    rate_plot,
    rates,
    renewed,
    span,
)


def test_counts_leave_out_trials_that_did_not_run_a_test():
    trials = pd.DataFrame(
        {"cell": list("aaab"), "t": [True, False, True, False], "u": [True, None, None, None]}
    )
    table = rates(trials, ["cell"], ["t", "u"])
    assert table[["cell", "test", "count"]].to_numpy().tolist() == [
        ["a", "t", "2/3"],
        ["b", "t", "0/1"],
        ["a", "u", "1/1"],
    ]
    assert (span(table), lowest(table).value, highest(table).value) == ("0/1 to 1/1", 0, 1)


@pytest.mark.parametrize(
    ("detected", "missed", "signs"),
    [
        (50, 0, (True, True)),
        (40, 0, (False, True)),
        (50, 25, (False, True)),
        (20, 0, (False, False)),
        (50, 45, (False, False)),
    ],
)
def test_a_margin_is_surely_positive_only_if_both_sides_surely_hold(detected, missed, signs):
    trials = pd.DataFrame(
        {"cell": 0, "a": [i < detected for i in range(50)], "b": [i < missed for i in range(50)]}
    )
    found = margin(rates(trials, ["cell"], ["a"]), rates(trials, ["cell"], ["b"]))
    assert (found.low > 0, found.high > 0) == signs


def test_tables_and_plots_show_each_series_own_counts_and_intervals():
    trials = pd.DataFrame({"n": [20] * 4 + [10] * 4, "cubic": [True] * 5 + [False] * 3, "own": False})
    cells, labels = rates(trials, ["n"], ["cubic", "own"]), {"cubic": "KID", "own": "mine"}
    assert count_table(cells, "n", "test").to_numpy().tolist() == [["4/4", "0/4"], ["1/4", "0/4"]]
    dots, curves = Figure().subplots(1, 2)
    rate_plot(dots, cells, "n", labels, 0.05)
    rate_curves(curves, cells, "n", labels, 0.05)
    assert [list(line.get_xdata()) for line in dots.lines[:2]] == [[1, 0.25], [0, 0]]
    assert [list(line.get_ydata()) for line in curves.lines[:2]] == [[1, 0.25], [0, 0]]
    ends = dots.collections[0].get_segments()[1][:, 0]
    assert ends == pytest.approx(binomtest(1, 4).proportion_ci(method="wilson"))


def test_fresh_trials_replace_only_their_own_cell_and_test():
    first = rates(pd.DataFrame({"cell": list("aabb"), "t": True, "u": True}), ["cell"], ["t", "u"])
    fresh = pd.DataFrame({"cell": "b", "t": [True] * 3 + [False] * 7})
    table = renewed(first, fresh, ["cell"])
    assert table["count"].tolist() == ["2/2", "3/10", "2/2", "2/2"]
    exact = binomtest(3, 10).proportion_ci(method="wilson")
    assert table.loc[1, ["low", "high"]].tolist() == pytest.approx([exact.low, exact.high])
    assert table.dtypes.equals(first.dtypes)
    assert first["count"].tolist() == ["2/2"] * 4
    assert renewed(first, pd.DataFrame(), ["cell"]).equals(first)
