"""The rival that `fit` is judged against: gradient-boosted trees that predict quantiles."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

from assaybook.base.checks import as_array, whole_number
from assaybook.base.errors import InputError
from assaybook.base.progress import progress
from assaybook.diffusion.columns import Condition, as_frame


def boosted_quantiles(
    x: Any, y: Any, y_new: Any, levels: Any, *, day_first: bool | None = None, seed: int = 0
) -> np.ndarray:
    """Predict quantiles of one target by gradient boosting, a strong baseline for `fit`.

    The trees see the same dates, seasons, categories and gaps as the diffusion model. Each level has its own
    model, which stops early on a tenth of the training rows. Taught in :doc:`/notebooks/diffusion/fit`.

    Parameters
    ----------
    x
        The target of the training rows, shaped (rows,).
    y
        Their conditions, as for `fit`. A column of codes must have pandas' `category` type.
    y_new
        The conditions to predict for, with the columns of `y`.
    levels
        The quantiles' levels, increasing, and between 0 and 1.
    day_first
        Whether 01/02/2026 is in February, where a column's dates could be read both ways.
    seed
        Picks the rows on which training stops.

    Returns
    -------
    numpy.ndarray
        The quantiles in the target's units, shaped (levels, new rows). Any that cross are sorted.
    """
    x, levels = as_array(x, "x", ndim=1), as_array(levels, "levels", ndim=1)
    old, new = as_frame(y, "y"), as_frame(y_new, "y_new")
    if len(x) != len(old):
        raise InputError(f"x has {len(x):,} rows and y has {len(old):,}")
    if absent := [name for name in old if name not in new]:
        raise InputError(f"y_new lacks the column(s) {', '.join(map(repr, absent))}")
    if not len(levels) or (np.diff(levels, prepend=0, append=1) <= 0).any():
        raise InputError("levels must increase, and lie between 0 and 1")
    seed = whole_number(seed, "seed", at_least=0) % 2**32  # scikit-learn takes none larger

    conditions = [Condition.learn(old[name], day_first) for name in old]
    features, new_features = _features(old, conditions), _features(new, conditions)
    settings = {"loss": "quantile", "max_iter": 500, "max_leaf_nodes": 15, "early_stopping": True, "tol": 0}
    quantiles = []
    for level in progress(levels.tolist(), "boosting"):
        trees = HistGradientBoostingRegressor(quantile=level, random_state=seed, **settings)
        quantiles.append(trees.fit(features, x).predict(new_features))
    return np.sort(quantiles, axis=0)


def _features(rows: pd.DataFrame, conditions: Iterable[Condition]) -> np.ndarray:
    """The conditions as numbers, after a column of ones, so that there is a column even if all are constant."""
    columns = [condition.plain(rows[condition.name]) for condition in conditions]
    return np.hstack([np.ones((len(rows), 1)), *columns])
