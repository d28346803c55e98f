"""Worlds in which the claims of dissonance/ablations are false."""

from tests.falsification.dissonance.emotion import shift


def emotion_improves_unscaled(both):
    """The unscaled map only disturbs the host, and R² is 0.02 lower."""
    shift(both, "raw_ds", -0.02)


def emotion_order_matters(runs):
    """Shuffling regularises the branch, and its R² is 0.02 higher."""
    shift(runs, "shuffled", 0.02)
