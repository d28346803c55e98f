"""A user's function, named as `file.py:name`, runs in a grid, and no edit of it meets an earlier result."""

import cmath
import importlib
import math
import sys

import pytest
from tests.lab.toy_studies import applied

from assaybook.base.errors import InputError
from assaybook.base.own import own_method
from assaybook.lab.grid import cases, grid, usage
from assaybook.lab.own_code import running_code


@pytest.fixture
def file(tmp_path, marks, monkeypatch):
    """A file of the user's, named like a standard module."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", [*sys.path])
    (tmp_path / "code").mkdir()
    (path := tmp_path / "code/json.py").write_text("FACTOR = 2\n\ndef times(x):\n    return FACTOR * x + 1\n")
    return path


def results(method):
    return grid(applied, cases(method=method, x=[1, 10]))["y"].tolist()


def test_a_row_names_the_method_and_a_second_run_is_cached(file):
    assert grid(applied, cases(method=own_method("code/json.py:times"), x=1)).to_dict("records") == [
        {"method": "times", "x": 1, "y": 3}
    ]
    usage.clear()
    assert grid(applied, cases(method=own_method("code/json.py:times"), x=1))["y"][0] == 3
    assert (len(usage.live), len(usage.cached)) == (0, 1)


@pytest.mark.parametrize(("old", "new", "expected"), [("= 2", "= 3", [4, 31]), ("+ 1", "- 1", [1, 19])])
def test_an_edit_is_new_work_even_if_the_old_function_ran_after_it(file, old, new, expected):
    loaded = own_method("code/json.py:times")
    file.write_text(file.read_text().replace(old, new))
    assert results(loaded) == [3, 21]
    assert results(own_method("code/json.py:times")) == expected


def test_an_installed_function_is_not_known_by_its_name_alone(tmp_path, marks, monkeypatch):
    (folder := tmp_path / "site-packages").mkdir()
    monkeypatch.syspath_prepend(folder)
    (folder / "scalers.py").write_text("def by(factor):\n    return lambda x: factor * x\n")
    scalers = importlib.import_module("scalers")
    assert (results(scalers.by(2)), results(scalers.by(3))) == ([2, 20], [3, 30])
    (folder / "scalers.py").write_text("def by(factor):\n    return lambda x: factor * x + 1\n")
    assert results(importlib.reload(scalers).by(2)) == [3, 21]
    assert running_code(math.sqrt) != running_code(cmath.sqrt)


def test_workers_get_the_method_and_the_files_beside_it(file, monkeypatch):
    monkeypatch.setenv("ASSAYBOOK_JOBS", "2")
    file.with_name("my_helpers.py").write_text("def square(x):\n    return x * x\n")
    file.write_text("from my_helpers import square\n\ndef times(x):\n    return square(x) + 1\n")
    assert results(own_method("code/json.py:times")) == [2, 101]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("json.py", "not of the form file.py:name"),
        ("gone.py:times", "no file 'gone.py'"),
        ("code/json.py:time", "did you mean 'times'"),
        ("code/json.py:FACTOR", "not a function or class"),
        ("code/broken.py:times", "broken.py, line 2"),
    ],
)
def test_a_bad_name_says_why(file, text, message):
    file.with_name("broken.py").write_text("def times(x):\nreturn x\n")
    with pytest.raises(InputError, match=message):
        own_method(text)
