"""Whether a difference from the book is beyond noise: against a published interval, and by simulation."""

import json
import math

import numpy as np
import pytest

from assaybook.base.errors import InputError
from assaybook.base.stats import Estimate, mean_interval, wilson
from assaybook.lab import project, results
from assaybook.lab.claims import Claim
from assaybook.publishing import comparison_tables
from assaybook.publishing.comparison import Comparison, Number, changes, numbers, with_the_book


def table(estimates):
    return {("t", str(row)): Number(each.value, (each.low, each.high)) for row, each in enumerate(estimates)}


def readings(run, book):
    return [change.reading for change in changes(run, book).values()]


def stored(**values):
    return {"claims": {}, "values": {name: {"value": results.plain(value)} for name, value in values.items()}}


def test_the_interval_of_two_rates_is_newcombes():
    # Newcombe (1998), Statistics in Medicine 17, the first example under method 10.
    (change,) = changes(table([wilson(56, 70)]), table([wilson(48, 80)])).values()
    assert f"{change.difference:.4f}" == "0.2000 [0.0524, 0.3339]"
    assert change.reading == "beyond noise"


def test_the_same_difference_is_only_borderline_among_many():
    run, book = [wilson(56, 70), *[wilson(11, 20)] * 30], [wilson(48, 80), *[wilson(10, 20)] * 30]
    assert readings(table(run), table(book)) == ["borderline", *["within noise"] * 30]


@pytest.mark.parametrize("cells", [1, 30])
@pytest.mark.parametrize("kind", ["rates", "means of five"])
def test_two_runs_of_one_experiment_seldom_differ_and_a_real_change_does(kind, cells):
    rng = np.random.default_rng(0)

    def run(effect=0.0):
        if kind == "rates":
            return table(wilson(int(count), 20) for count in rng.binomial(20, 0.2 + 0.75 * effect, cells))
        return table(map(mean_interval, rng.normal(6 * effect, size=(cells, 5))))

    repeats = 1000 if cells == 1 else 150
    alarms = sum("beyond noise" in readings(run(), run()) for _ in range(repeats))
    assert wilson(alarms, repeats).low <= 0.05
    assert np.mean([readings(run(effect=1), run()).count("beyond noise") for _ in range(20)]) > 0.8 * cells


@pytest.mark.parametrize(
    "other",
    [9.0, Estimate(9.0, 9.0, 9.0), Estimate(9.0, -math.inf, math.inf), Estimate(9.0, math.nan, math.nan)],
)
def test_a_number_with_no_interval_is_shown_and_not_judged(other):
    run, book = numbers(stored(x=other), {}), numbers(stored(x=Estimate(1.0, 0.9, 1.1)), {})
    for first, second, gap in [(run, book, 8), (book, run, -8)]:
        (change,) = changes(first, second).values()
        assert (change.reading, change.difference.value) == ("no interval", gap)


@pytest.mark.parametrize(("sampled", "reading"), [(True, "beyond noise"), (False, "no interval")])
def test_a_range_is_not_taken_for_an_interval(sampled, reading):
    words = {"statement": "s", "reported": "r", "read": "second-hand", "criterion": "c"}
    stated = {"c": Claim(**words, at_least=0, notebook="n", sampled=sampled)}
    run, book = (
        numbers({"values": {}, "claims": {"c": {"value": at, "interval": [at - 1, at + 1]}}}, stated)
        for at in (0, 9)
    )
    assert readings(run, book) == [reading]


def test_rows_are_matched_by_name_and_answers_stay_hidden():
    def rates(tests, counts):
        ends = {
            name: [vars(wilson(count, 20))[name] for count in counts] for name in ("value", "low", "high")
        }
        return numbers(stored(power={"rejections": counts, "test": tests, **ends}, **{"exercise.a": 3}), {})

    found = changes(rates(["c", "b", "a"], [5, 0, 19]), rates(["a", "b"], [19, 20]))
    assert {key: change.reading for key, change in found.items()} == {
        ("power", "c"): "not in the book",
        ("power", "b"): "beyond noise",
        ("power", "a"): "the same",
    }


@pytest.mark.parametrize("name", project.notebooks())
def test_every_page_has_numbers_to_compare_and_equals_itself(name):
    compared = with_the_book(results.load(project.notebook(name).with_suffix(".json")))
    assert {row["reading"] for row in compared.as_json()} == {"the same"}
    assert "<b>the same</b>" in comparison_tables.section(compared)


@pytest.mark.parametrize(
    ("content", "cause"), [(json.dumps({"format": 2}), "format 2"), ("[1", "does not hold")]
)
def test_other_files_are_not_taken_for_results(tmp_path, content, cause):
    (tmp_path / "results.json").write_text(content)
    with pytest.raises(InputError, match=cause):
        results.load(tmp_path / "results.json")


def test_a_table_with_nothing_to_compare_stays_folded():
    run = table([wilson(3, 20)])
    for book, opened in ((run, True), ({}, False)):
        compared = Comparison(run, book, changes(run, book), {})
        assert ("<details open>" in comparison_tables.section(compared)) == opened
