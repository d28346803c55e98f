import json
import math

import numpy as np
import pandas as pd
import pytest

from assaybook.base.stats import Estimate
from assaybook.lab.results import differences, dumps, plain


def stored(value, tolerance=None):
    return {
        "values": {"v": {"value": plain(value), "tolerance": tolerance or {"rtol": 0.01, "atol": 0}}},
        "claims": {},
    }


def test_tables_arrays_and_estimates_become_strict_json():
    frame = pd.DataFrame({"a": [1, 2], "b": [np.nan, np.inf]}, index=pd.Index(["x", "y"], name="row"))
    found = plain({"frame": frame, "array": np.eye(2, dtype=np.float32), "estimate": Estimate(1.0, 0.5, 2.0)})
    assert json.loads(dumps(found)) == {
        "frame": {"row": ["x", "y"], "a": [1, 2], "b": [None, "inf"]},
        "array": [[1, 0], [0, 1]],
        "estimate": {"value": 1, "low": 0.5, "high": 2},
    }


@pytest.mark.parametrize("changed", [[100, 1.02], [100], [100, math.nan], [100, "1"], {"a": 1}])
def test_a_change_beyond_the_tolerance_is_found(changed):
    assert differences(stored([100, 1.0]), stored([100.9, 0.991])) == []
    assert len(differences(stored([100, 1.0]), stored(changed))) == 1


def test_a_run_cannot_drop_a_value_or_loosen_its_own_tolerance():
    assert differences(stored(1.0), {"values": {}, "claims": {}})
    assert differences(stored(1.0), stored(2.0, {"rtol": 10, "atol": 10}))
