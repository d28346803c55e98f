"""Studies for testing grids. Each call leaves a mark in the folder that MARKS names."""

import os
import time
import uuid
from pathlib import Path

import numpy as np

from assaybook.base.seeds import generator
from assaybook.lab.records import study


@study(version=1)
def noisy(*, repeat, data=None, pause=0.0, seed=0):
    time.sleep(pause)
    draws = generator(seed, repeat).normal(size=3)
    (Path(os.environ["MARKS"]) / f"{repeat} {os.getpid()} {uuid.uuid4().hex}").touch()
    extra = float(data.sum()) if isinstance(data, np.ndarray) else 0.0
    return {"mean": draws.mean() + extra, "draws": draws, "label": "é", "missing": float("nan")}


@study(version=1)
def applied(*, method, x):
    return {"y": method(x)}
