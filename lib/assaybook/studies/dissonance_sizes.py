"""The two sizes of the emotion host and its branch, as options of `dissonance_emotion.trained`."""

from typing import Any

SIZES: dict[str, dict[str, Any]] = {
    # Chosen on the positive control's "development" part, clean and with noise, before any run on real labels.
    "slim": {
        "width": 64,
        "dropout": 0.3,
        "batch_size": 32,
        "learning_rate": 3e-4,
        "branch_learning_rate": 3e-3,
        "pool": 12,
        "branch": {"channels": [8, 8, 16], "time_strides": [2, 1, 1], "width": 16, "gate_width": 16},
    },
    "paper": {"width": 512, "batch_size": 8, "learning_rate": 1e-4, "branch_learning_rate": 1e-4},
}
