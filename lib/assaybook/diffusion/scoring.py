"""Judging conditional samples against what was observed. Draws lie along the first axis."""

from typing import Any

import numpy as np

from assaybook.base.checks import as_array, whole_number
from assaybook.base.errors import InputError


def _pair(draws: Any, observed: Any) -> tuple[np.ndarray, np.ndarray]:
    draws, observed = as_array(draws, "draws"), as_array(observed, "observed")
    if draws.shape[1:] != observed.shape or draws.ndim == 0 or len(draws) < 2:
        raise InputError(f"draws must be at least 2 arrays of shape {observed.shape}, not {draws.shape}")
    return draws, observed


def crps(draws: Any, observed: Any) -> np.ndarray:
    """The continuous ranked probability score, :math:`E|X - x| - E|X - X'|/2`, estimated without bias.

    X and X' are independent draws and x is the observation. Lower is better, and the true distribution has the
    lowest score on average. Taught in :doc:`/notebooks/diffusion/fit`.

    Parameters
    ----------
    draws
        At least two draws for each observation, along the first axis, as `Model.sample` gives them.
    observed
        What was observed, shaped like `draws[0]`.

    Returns
    -------
    numpy.ndarray
        Each observation's score in the target's units, shaped like `observed`.

    Examples
    --------
    >>> crps([[0.0], [2.0]], [3.0]).tolist()
    [1.0]
    """
    draws, observed = _pair(draws, observed)
    count, gaps = len(draws), np.sort(draws - observed, axis=0)
    return np.abs(gaps).mean(0) - np.tensordot(2 * np.arange(count) - count + 1, gaps, 1) / (
        count * (count - 1)
    )


def quantile_crps(quantiles: Any, observed: Any) -> np.ndarray:
    """The CRPS of a forecast that is given as quantiles: twice their mean pinball loss.

    Taught in :doc:`/notebooks/diffusion/fit`.

    Parameters
    ----------
    quantiles
        Along the first axis, m quantiles at the levels (i + ½)/m for i from 0 to m - 1. m is at least 2.
    observed
        What was observed, shaped like `quantiles[0]`.

    Returns
    -------
    numpy.ndarray
        Each observation's score in the target's units, shaped like `observed`. Lower is better.

    Examples
    --------
    >>> quantile_crps([[0.0], [2.0]], [3.0]).tolist()
    [1.5]
    """
    quantiles, observed = _pair(quantiles, observed)
    gaps = observed - quantiles
    levels = ((np.arange(len(gaps)) + 0.5) / len(gaps)).reshape(-1, *(1,) * observed.ndim)
    return 2 * (gaps * (levels - (gaps < 0))).mean(0)


def ranks(draws: Any, observed: Any, *, seed: int = 0) -> np.ndarray:
    """Where each observation falls among its draws, to check that a model is calibrated.

    If it is, the ranks are uniform, and a 90% interval covers those between 0.05 and 0.95.
    Taught in :doc:`/notebooks/diffusion/fit`.

    Parameters
    ----------
    draws
        At least two draws for each observation, along the first axis.
    observed
        What was observed, shaped like `draws[0]`.
    seed
        Breaks ties, and places each rank at random between those of its neighbours.

    Returns
    -------
    numpy.ndarray
        Ranks from 0 to 1, shaped like `observed`.
    """
    draws, observed = _pair(draws, observed)
    chance = np.random.default_rng(whole_number(seed, "seed", at_least=0)).random(observed.shape)
    return ((draws < observed).sum(0) + chance * (1 + (draws == observed).sum(0))) / (len(draws) + 1)


def quantile_ranks(quantiles: Any, observed: Any, *, seed: int = 0) -> np.ndarray:
    """How many of a forecast's quantiles lie below each observation.

    Taught in :doc:`/notebooks/diffusion/fit`.

    Parameters
    ----------
    quantiles
        Along the first axis, m quantiles at the levels (i + ½)/m for i from 0 to m - 1. m is at least 2.
    observed
        What was observed, shaped like `quantiles[0]`.
    seed
        Breaks ties. An observation that equals some quantiles takes a level at random from the stretch that they
        stand for.

    Returns
    -------
    numpy.ndarray
        Whole numbers from 0 to m, shaped like `observed`. 0 and m lie outside the outermost quantiles.

    Examples
    --------
    >>> quantile_ranks([[0.0], [2.0]], [1.0]).tolist()
    [1]
    """
    quantiles, observed = _pair(quantiles, observed)
    chance = np.random.default_rng(whole_number(seed, "seed", at_least=0)).random(observed.shape)
    return (quantiles < observed).sum(0) + np.round(chance * (quantiles == observed).sum(0)).astype(int)
