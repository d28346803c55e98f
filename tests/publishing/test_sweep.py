"""A sweep's figure for odd values and numbers. `test_commands.py` runs a whole sweep."""

import math
from xml.etree import ElementTree

import pytest

from assaybook.publishing.comparison import Comparison, Number, changes
from assaybook.publishing.sweep import _figure


def marks(values, numbers):
    book = {("", "x"): Number(1.0, (0.5, math.inf))}
    runs = [{("", "x"): number} if number else {} for number in numbers]
    compared = {
        value: Comparison(run, book, changes(run, book), {}) for value, run in zip(values, runs, strict=True)
    }
    figure = ElementTree.fromstring(_figure("k", compared))
    return [mark.get("aria-label") for mark in figure.iter() if mark.get("aria-roledescription") == "circle"]


@pytest.mark.parametrize(
    "values", [["b", "<a & $c$>"], ["none", "3"], ["0", "1000"], ["-1", "1"], ["1", "inf"]]
)
def test_any_values_can_be_swept(values):
    drawn = marks(values, [Number(2.0, (1.0, 3.0)), Number(4.0)])
    assert [mark.rpartition(" ")[2] for mark in drawn] == ["2", "4"]


@pytest.mark.parametrize("odd", [Number(math.nan), Number(math.inf), None])
def test_a_number_that_cannot_be_drawn_is_left_out(odd):
    assert marks(["1", "2"], [odd, Number(4.0, (-math.inf, 5.0))]) == ["k: 2; value: 4"]
    assert marks(["1", "2"], [odd, odd]) == []
