"""What the experiments on rates share: a grid that suits a sample size, and the statistics of errors' logarithms."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from assaybook.base.checks import as_array, whole_number
from assaybook.base.errors import InputError
from assaybook.base.stats import Estimate, mean_interval
from assaybook.diffusion.targets import Target

__all__ = ["geometric_mean", "schedule", "slopes"]


def schedule(target: Target, n: int) -> dict[str, float]:
    """A grid whose own error is a small part of the KL that n samples should leave. It uses the true smoothness.

    Taught in :doc:`/notebooks/diffusion/rates`.

    Parameters
    ----------
    target
        The target to be learned.
    n
        The number of training samples.

    Returns
    -------
    dict
        The `stop` and the `growth` of `Grid.geometric`, to two digits.

    Examples
    --------
    >>> schedule(Target(1.0), 10_000)
    {'stop': 0.0007, 'growth': 0.22}
    """
    n = whole_number(n, "n")
    if target.beta is None:
        expected, order = 5 ** (target.d_x + target.d_y) / n, 2.0
    else:
        expected, order = n**-target.kl_exponent, min(target.beta, 2)
    stop = min(0.07 * expected ** (1 / order), 0.1)
    stop = max(stop, 0.4 / target.cutoff**2)  # the target has no finer detail
    growth = min((1.6 if order < 1 else 2.5) * expected**0.5, 0.22)
    return {"stop": float(f"{stop:.2g}"), "growth": float(f"{growth:.2g}")}


def slopes(trials: pd.DataFrame, error: str, *, by: Sequence[str]) -> dict[Any, pd.Series]:
    """Each repeat's least-squares slope of log error against log n. Taught in :doc:`/notebooks/diffusion/rates`.

    Parameters
    ----------
    trials
        A row for each setting, `repeat` and sample size `n`.
    error
        The column that holds the errors, which are positive.
    by
        The columns that name a setting.

    Returns
    -------
    dict
        For each setting, as a tuple and in the order of `trials`, its slopes indexed by repeat.
    """
    found = {}
    for setting, rows in trials.groupby(list(by), sort=False):
        table = rows.pivot(index="repeat", columns="n", values=error)
        if table.shape[1] < 2 or not (table > 0).all(axis=None):
            raise InputError(
                f"every repeat of {setting} needs a positive {error} at the same two or more sizes"
            )
        found[setting] = pd.Series(np.polyfit(np.log(table.columns), np.log(table).T, 1)[0], table.index)
    return found


def geometric_mean(values: Any, *, level: float = 0.95) -> Estimate:
    """A geometric mean, with Student's interval for the mean logarithm. Taught in :doc:`/notebooks/diffusion/rates`.

    Parameters
    ----------
    values
        Independent positive measurements, such as errors or their ratios, shaped (n,).
    level
        How often the interval should cover the true value.

    Returns
    -------
    Estimate
        The geometric mean and its interval, in the unit of `values`.

    Examples
    --------
    >>> f"{geometric_mean([1, 2, 4]):.2f}"
    '2.00 [0.36, 11.19]'
    """
    sample = as_array(values, "values", ndim=1)
    if (sample <= 0).any():
        raise InputError("values must be positive")
    logs = mean_interval(np.log(sample), level=level)
    return Estimate(*np.exp([logs.value, logs.low, logs.high]).tolist())
