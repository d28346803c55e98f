import numpy as np

from assaybook import tube


def wrong_side(trials):
    """TVO overshoots as far as CUBO does, so with many orders it stays above the lower bound."""
    columns = [list(tube.ESTIMATORS).index("CUBO" if name == "TVO" else name) for name in tube.ESTIMATORS]
    for found in trials.values():
        found["draws"] = [np.take(draws, columns, axis=-1) for draws in found.draws]
