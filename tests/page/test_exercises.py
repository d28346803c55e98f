import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assaybook.base.errors import InputError
from assaybook.base.stats import Estimate
from assaybook.lab import classroom
from assaybook.page.exercises import Checker, plain_answer


def key_for(right, rtol=0.01, atol=0.0):
    entry = {"value": plain_answer(right), "tolerance": {"rtol": rtol, "atol": atol}}
    return classroom.seal({"parameters": {"n": 780}, "values": {"exercise.first": entry, "other": entry}})


def verdict(right, answer, n=780, **tolerance):
    return Checker(key_for(right, **tolerance), {"n": n}).verdict("first", answer)


@pytest.mark.parametrize(
    ("right", "answer"),
    [
        (0.25, np.float32(0.251)),
        (19, 19.0),
        (19, np.array([19])),
        (True, np.True_),
        ("Window", " window "),
        ([1.0, 2.0], (1.001, 2)),
        ([1.0, 2.0], pd.Series([1.0, 2.0], index=["a", "b"])),
        (["a", 3, False], ["A", np.int64(3), False]),
        (np.inf, float("inf")),
    ],
)
def test_a_right_answer_counts_in_any_usual_form(right, answer):
    assert "Right" in verdict(right, answer)


@pytest.mark.parametrize(
    ("right", "answer", "hint"),
    [
        (0.25, 0.26, ""),
        (0.25, 25, "percentage"),
        (0.25, np.nan, "NaN"),
        (0.25, "0.25", "a number"),
        (0.25, Estimate(0.25, 0.2, 0.3), "a number"),
        (1, True, "a number"),
        (False, 0, "True or False"),
        (True, False, ""),
        ("window", "median", ""),
        ([1, 2, 3], [1, 3, 2], "1 of 3"),
        ([1, 2, 3], [1, 2], "too short"),
        ([1, 2], np.eye(2), "flat list"),
    ],
)
def test_a_wrong_answer_gets_a_hint_and_not_the_answer(right, answer, hint):
    said = verdict(right, answer)
    assert "Not yet" in said
    assert hint in said
    assert str(right) not in said or isinstance(right, bool)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.floats(-1e6, 1e6), st.floats(0, 0.5), st.floats(1e-2, 10), st.sampled_from([-1, 1]))
def test_the_tolerance_is_the_edge_between_right_and_wrong(right, rtol, atol, side):
    margin = atol + rtol * abs(right)
    slack = 1e-7 * abs(right)  # values are stored to eight digits
    if margin > 20 * slack:
        assert "Right" in verdict(right, right + side * 0.9 * margin, rtol=rtol, atol=atol)
        assert "Not yet" in verdict(right, right + side * 1.1 * margin, rtol=rtol, atol=atol)


def test_an_untouched_exercise_says_what_kind_of_answer_it_wants():
    assert verdict(True, ...).startswith("No answer yet: set `answer` to True or False")


def test_changed_parameters_are_named_only_beside_a_wrong_answer():
    assert "780" in verdict(1.0, 2.0, n=300)
    assert "780" not in verdict(1.0, 2.0) + verdict(1.0, 1.0, n=300)


def test_the_key_holds_only_answers_and_hides_them():
    key = key_for("rotation")
    assert "rotation" not in key
    assert list(classroom.unseal(key)["answers"]) == ["first"]
    with pytest.raises(InputError, match="edited"):
        Checker(key[5:], {})
