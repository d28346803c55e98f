"""A user's own probe changes the second sample of a trial, or is refused with the reason."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from assaybook.base.errors import InputError
from assaybook.datasets.kernels import draw
from assaybook.lab.inputs import Input

POOL = Input("music-logmel")


def test_own_probes_meet_the_same_rows_and_leave_the_pool_alone():
    def in_place(rows, strength, *, seed):
        assert 0 <= seed < 2**32
        rows += strength
        return rows.tolist()

    def untouched(rows, strength, *, seed):
        return rows

    x, moved = draw(POOL, in_place, 0.5, n=40, repeat=0)
    same_x, y = draw(POOL, untouched, 0.5, n=40, repeat=0)
    np.testing.assert_array_equal(x, same_x)
    np.testing.assert_allclose(moved, y + 0.5, atol=1e-6)
    assert cdist(x, y).min() > 0


@pytest.mark.parametrize(
    ("probe", "message"),
    [
        (lambda rows, strength: rows, r"function\(rows, strength, \*, seed\)"),
        (lambda rows, strength, seed: None, "returned nothing"),
        (lambda rows, strength, seed: rows[:, :3], "rows of 160 features"),
        (lambda rows, strength, seed: rows[:1], "at least 2 rows"),
        (lambda rows, strength, seed: rows[0], "2 axes"),
        (lambda rows, strength, seed: rows * np.nan, "NaN"),
        (lambda rows, strength, seed: "rows", "real numbers"),
    ],
)
def test_a_faulty_probe_is_refused_by_name(probe, message):
    with pytest.raises(InputError, match=f"probe <lambda>.*{message}"):
        draw(POOL, probe, 0.1, n=40, repeat=0)
