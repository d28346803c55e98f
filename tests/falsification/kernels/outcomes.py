"""What the kernel pages' false worlds share: trials that reject as often as a test says."""

import numpy as np


def set_rate(trials, cells, tests, rate):
    """Make `tests` reject in about this share of the trials that the query `cells` picks."""
    chosen = trials.eval(cells).to_numpy()
    assert chosen.any(), cells
    repeat = trials.loc[chosen, "repeat"].to_numpy()
    for test in tests.split():
        trials.loc[chosen, test] = np.floor((repeat + 1) * rate) > np.floor(repeat * rate)
