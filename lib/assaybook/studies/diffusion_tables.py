"""The tables of `diffusion/fit`, and the rival that `diffusion.fit` is judged against."""

from collections.abc import Collection
from contextlib import suppress
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from assaybook.base.errors import InputError
from assaybook.base.progress import progress
from assaybook.base.tables import read_table
from assaybook.diffusion.columns import Condition

LEVELS = (np.arange(10) + 0.5) / 10  # 0.05 to 0.95, so that the outer two bound a 90% interval


def weather_table() -> Path:
    """Daily weather in Seattle, 2012 to 2015: NOAA's records, as the package vega-datasets ships them."""
    return Path(str(distribution("vega_datasets").locate_file("vega_datasets/_data/seattle-weather.csv")))


def read_columns(
    path: str | Path, names: Collection[str], *, header: bool | None = None, **options: Any
) -> pd.DataFrame:
    """A table that should have these columns, also where only they show that its first row is a header.

    `options` are those of `read_table`.
    """
    if header is None:
        with suppress(InputError):
            frame = read_table(path, **options)
            if set(names) <= set(map(str, frame)) or frame.columns.dtype.kind != "i":
                return frame.rename(columns=str)
    return read_table(path, header=header is not False, **options).rename(columns=str)


def boosted_quantiles(
    x: np.ndarray,
    y: pd.DataFrame,
    y_new: pd.DataFrame,
    *,
    conditions: list[Condition] | None = None,
    seed: int = 0,
) -> np.ndarray:
    """Quantile gradient boosting's prediction at each of `LEVELS`, shaped (levels, rows).

    It sees the same dates, seasons, categories and gaps as the diffusion model, whose `conditions` it may share.
    Each level's model stops early on its own validation rows, and crossing quantiles are sorted.
    """
    from sklearn.ensemble import HistGradientBoostingRegressor

    conditions = conditions or [Condition.learn(y[name]) for name in y]
    old, new = (
        np.hstack([np.ones((len(rows), 1)), *(c.plain(rows[c.name]) for c in conditions)])
        for rows in (y, y_new)
    )
    settings = {"loss": "quantile", "max_iter": 500, "max_leaf_nodes": 15, "early_stopping": True, "tol": 0}
    models = (
        HistGradientBoostingRegressor(quantile=level, random_state=seed, **settings) for level in LEVELS
    )
    return np.sort(
        [model.fit(old, x).predict(new) for model in progress(models, "boosting", total=len(LEVELS))], 0
    )
