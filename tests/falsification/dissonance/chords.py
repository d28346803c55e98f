import numpy as np


def chord_classes(table):
    """On every instrument, the minor triad is a little calmer than the major."""
    table.loc["minor 1"] = 0.98 * table.loc["major 1"]


def voicing_order(table):
    """The scores have nothing to do with the voicings: they are dealt out at random."""
    table.loc[:] = np.random.default_rng(0).permutation(table.to_numpy())
