"""The results of a grid of training runs, as tables."""

from collections.abc import Callable

import pandas as pd

from assaybook.antispoof.metrics import DetCurve, det_curve
from assaybook.datasets.antispoof.scores import scores_by_set


def by_set(runs: pd.DataFrame, metric: Callable[[DetCurve], float] | None = None) -> pd.DataFrame:
    """A metric of each run on each test set, worked out from the scores of its clips.

    Taught in :doc:`/notebooks/antispoof/main_table`.

    Parameters
    ----------
    runs
        A grid of `training_run`.
    metric
        A function from a DET curve to a fraction. None is the equal error rate.

    Returns
    -------
    pandas.DataFrame
        The metric in percent, with the index of `runs` and a column for each test set.
    """
    rows = []
    for _, run in runs.iterrows():
        curves = {name: det_curve(*scores) for name, scores in scores_by_set(run).items()}
        rows.append({name: metric(curve) if metric else curve.eer().value for name, curve in curves.items()})
    return 100 * pd.DataFrame(rows, runs.index)


def by_seed(table: pd.DataFrame) -> pd.DataFrame:
    """Each run's mean over its test sets, laid out to compare configurations seed by seed.

    Taught in :doc:`/notebooks/antispoof/main_table`.

    Parameters
    ----------
    table
        A result of `by_set`, or some of its columns, indexed by `configuration` and `seed`.

    Returns
    -------
    pandas.DataFrame
        A row a seed, and a column a configuration, in the table's order.

    Examples
    --------
    >>> runs = pd.MultiIndex.from_product([["b", "a"], [0]], names=["configuration", "seed"])
    >>> by_seed(pd.DataFrame({"near": [1.0, 2.0], "far": [3.0, 6.0]}, runs)).loc[0].to_dict()
    {'b': 2.0, 'a': 4.0}
    """
    return table.mean(axis=1).unstack("configuration")[table.index.unique("configuration")]
