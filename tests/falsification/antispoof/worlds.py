"""Training runs whose detectors are worse than they were."""

import numpy as np


def worsen(runs, configuration, seeds=slice(None)):
    """In these runs of one configuration, one spoof in five on every test set now outscores all real speech."""
    rows = np.flatnonzero(runs.index.get_level_values("configuration") == configuration)[seeds]
    for name in [column.removeprefix("scores_") for column in runs if column.startswith("scores_")]:
        scores, labels = list(runs[f"scores_{name}"]), list(runs[f"bonafide_{name}"])
        for row in rows:
            scores[row] = scores[row].copy()
            scores[row][np.flatnonzero(~labels[row])[::5]] = scores[row].max() + 1
        runs[f"scores_{name}"] = scores
