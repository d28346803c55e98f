"""Estimates of log p from log weights l = log p(x | order), of independent orders along the last axis.

Each function gives one value for each block; apply them block by block, then sum. A "bound" holds in
expectation over the orders, and one draw may fall on either side. `notebooks/tube/estimators.ipynb` compares
them all with the exact value.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np

from assaybook.base.checks import as_floats, real_number, whole_number
from assaybook.base.errors import InputError, unknown
from assaybook.base.own import own_name

Estimator = Callable[[np.ndarray], np.ndarray]
Split = Literal["leave-one-out", "half", "swapped"]
#: The ways in which `upper_bound` can take its surrogate from the sampled orders themselves.
SPLITS = ("leave-one-out", "half", "swapped")
JACKKNIFE_GROUPS = 8


def elbo(log_weights: Any) -> np.ndarray:
    """The mean log weight, which is unbiased for the evidence lower bound (ELBO).

    Taught in :doc:`/notebooks/tube/tangent_bound`.

    Parameters
    ----------
    log_weights
        log p(block | order) in nats, with independent orders along the last axis, such as (blocks, orders).

    Returns
    -------
    numpy.ndarray
        Nats, in the shape of `log_weights` without its last axis.
    """
    return _checked(log_weights).mean(-1)


def elbo_k(log_weights: Any) -> np.ndarray:
    """The log of the mean weight: a lower bound that rises to log p with more orders (Burda et al. 2016).

    Taught in :doc:`/notebooks/tube/tangent_bound`.

    Parameters
    ----------
    log_weights
        log p(block | order) in nats, with independent orders along the last axis, such as (blocks, orders).

    Returns
    -------
    numpy.ndarray
        Nats, in the shape of `log_weights` without its last axis.

    Examples
    --------
    >>> float(np.exp(elbo_k(np.log([0.1, 0.3]))).round(6))
    0.2
    """
    return _log_mean(_checked(log_weights))


def tangent(log_estimate: Any, log_surrogate: Any) -> np.ndarray:
    """log ψ + p̂/ψ − 1: the tangent to the logarithm at the surrogate ψ, read at the estimate p̂.

    Taught in :doc:`/notebooks/tube/tangent_bound`.

    Parameters
    ----------
    log_estimate
        log p̂, in nats: a number or an array.
    log_surrogate
        log ψ, in a shape that broadcasts against `log_estimate`.

    Returns
    -------
    numpy.ndarray
        Nats. Past the range of float64 a value is +inf, with a warning.

    Examples
    --------
    >>> float(tangent(np.log(0.5), np.log(0.5)).round(4))
    -0.6931
    """
    estimate, surrogate = np.asarray(log_estimate, np.float64), np.asarray(log_surrogate, np.float64)
    with np.errstate(over="ignore", invalid="ignore"):
        value = np.where(np.isneginf(surrogate), np.inf, surrogate + np.expm1(estimate - surrogate))
    if np.isposinf(value).any():
        warnings.warn("TUBE is infinite: a surrogate is far too small", RuntimeWarning, stacklevel=2)
    return value


def upper_bound(log_weights: Any, surrogate: Split | Any = "leave-one-out") -> np.ndarray:
    """TUBE (Ivanov et al. 2026): unbiased for log ψ + p/ψ − 1, which is at least log p.

    Taught in :doc:`/notebooks/tube/surrogates`.

    Parameters
    ----------
    log_weights
        log p(block | order) in nats, with independent orders along the last axis, such as (blocks, orders).
    surrogate
        The guess ψ, which must not depend on the orders that estimate p. Give an array of log ψ, one for each block,
        or take it from other orders. "half" takes ψ from the first half and p from the second, and "swapped"
        averages that with its mirror image. "leave-one-out" averages over each order against all the others, and
        has half the slack of those two.

    Returns
    -------
    numpy.ndarray
        Nats, in the shape of `log_weights` without its last axis.

    Examples
    --------
    >>> float(upper_bound(np.log([0.1, 0.2, 0.3, 0.6])).round(6))
    -1.010649
    """
    if not isinstance(surrogate, str):
        weights, fixed = _checked(log_weights), as_floats(surrogate, "surrogate")
        if np.isnan(fixed).any() or fixed.shape not in (weights.shape[:-1], weights.shape[-2:-1], ()):
            raise InputError(f"surrogate must hold one log-probability a block, {weights.shape[:-1]} in all")
        return tangent(_log_mean(weights), fixed)
    if surrogate not in SPLITS:
        raise unknown("surrogate", surrogate, SPLITS)
    weights = _checked(log_weights, at_least=2)
    count = weights.shape[-1]
    if surrogate == "leave-one-out":
        # Sums from both ends: taking one weight from the total fails when that weight is nearly all of it.
        others = np.full(weights.shape, -np.inf)
        others[..., 1:] = np.logaddexp.accumulate(weights[..., :-1], -1)
        after = np.logaddexp.accumulate(weights[..., :0:-1], -1)[..., ::-1]
        others[..., :-1] = np.logaddexp(others[..., :-1], after)
        return tangent(weights, others - np.log(count - 1)).mean(-1)
    first, second = _log_mean(weights[..., : count // 2]), _log_mean(weights[..., count // 2 :])
    value = tangent(second, first)
    return value if surrogate == "half" else (value + tangent(first, second)) / 2


def cubo(log_weights: Any, *, power: float = 2.0) -> np.ndarray:
    """The χ upper bound (1/β) log mean wᵝ (Dieng et al. 2017).

    Its limit bounds log p from above, but the estimate is biased down.
    Taught in :doc:`/notebooks/tube/estimators`.

    Parameters
    ----------
    log_weights
        log p(block | order) in nats, with independent orders along the last axis, such as (blocks, orders).
    power
        The exponent β, at least 1.

    Returns
    -------
    numpy.ndarray
        Nats, in the shape of `log_weights` without its last axis.
    """
    power = real_number(power, "power", low=1)
    return _log_mean(power * _checked(log_weights)) / power


def tvo(log_weights: Any, *, partitions: int = 50) -> np.ndarray:
    """The thermodynamic variational objective, as a right Riemann sum (Masrani et al. 2019).

    Its limit bounds log p from above, but the weights are normalised by their own sum, so the estimate is biased.
    Taught in :doc:`/notebooks/tube/estimators`.

    Parameters
    ----------
    log_weights
        log p(block | order) in nats, with independent orders along the last axis, such as (blocks, orders).
    partitions
        Terms of the sum. Fewer overshoot the integral by more.

    Returns
    -------
    numpy.ndarray
        Nats, in the shape of `log_weights` without its last axis.
    """
    weights = _checked(log_weights)
    top, total = weights.max(-1), np.zeros(weights.shape[:-1])
    with np.errstate(invalid="ignore"):
        below = np.nan_to_num(weights - top[..., None], nan=0.0, neginf=-1e300)
    factor, tilt = np.exp(below / whole_number(partitions, "partitions")), np.ones_like(below)
    for _ in range(partitions):
        tilt *= factor
        total += np.einsum("...k,...k", tilt, below) / np.einsum("...k->...", tilt)
    return top + total / partitions


def is_vg_b(log_weights: Any, *, pairs: int = 2) -> np.ndarray:
    """mean log X + log mean(Y/X), over pairs of groups of orders with mean weights X and Y (Struski et al. 2023).

    Its limit bounds log p from above, but the estimate is biased down.
    Taught in :doc:`/notebooks/tube/estimators`.

    Parameters
    ----------
    log_weights
        log p(block | order) in nats, with independent orders along the last axis, such as (blocks, orders).
    pairs
        The orders are dealt into 2 × `pairs` groups, as evenly as their number allows.

    Returns
    -------
    numpy.ndarray
        Nats, in the shape of `log_weights` without its last axis.
    """
    weights = _checked(log_weights, at_least=2 * whole_number(pairs, "pairs"))
    means = np.stack([_log_mean(group) for group in np.array_split(weights, 2 * pairs, axis=-1)], -1)
    x, y = means[..., :pairs], means[..., pairs:]
    with np.errstate(invalid="ignore"):
        return np.where(np.isneginf(x).any(-1), np.inf, x.mean(-1) + _log_mean(y - x))


#: Every estimator by its name in tables, as a function of log weights. "TUBE" is the paper's split into halves.
ESTIMATORS: dict[str, Estimator] = {
    "CUBO": cubo,
    "TVO": tvo,
    "IS-VG-B": is_vg_b,
    "TUBE": partial(upper_bound, surrogate="half"),
    "TUBE, leave-one-out": upper_bound,
    "ELBO_K": elbo_k,
    "ELBO": elbo,
}


def apply_own(estimator: Estimator, log_weights: np.ndarray) -> np.ndarray:
    """A user's estimator on log weights (..., orders), with its answer checked.

    It gets a copy with the two axes (blocks, orders), so that it need not handle more, and may overwrite it.
    """
    name = f"the estimator {own_name(estimator)!r}"
    rows = log_weights.reshape(-1, log_weights.shape[-1]).copy()
    try:
        returned = estimator(rows)
    except Exception as error:
        raise InputError(
            f"{name} failed on log weights of shape {rows.shape}: {type(error).__name__}: {error}"
        ) from error
    if returned is None:
        raise InputError(f"{name} returned None, and must return one value for each block")
    values = as_floats(returned, f"the result of {name}")
    if values.shape != (len(rows),):
        raise InputError(
            f"for log weights of shape {rows.shape}, which is (blocks, orders), {name} must return one value for "
            f"each block, in the shape {(len(rows),)}, not {values.shape}; reduce along axis=-1"
        )
    if np.isnan(values).any():
        raise InputError(f"{name} returned NaN for {np.isnan(values).sum():,} of {len(values):,} blocks")
    return values.astype(np.float64).reshape(log_weights.shape[:-1])


def order_variance(estimator: Estimator, log_weights: np.ndarray) -> np.ndarray:
    """The variance of an estimator over draws of orders, by a grouped jackknife; inf if there are too few."""
    groups = min(JACKKNIFE_GROUPS, log_weights.shape[-1])
    group = np.arange(log_weights.shape[-1]) % groups
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        try:
            spread = np.var([estimator(log_weights[..., group != left]) for left in range(groups)], axis=0)
        except InputError:
            return np.full(log_weights.shape[:-1], np.inf)
        return np.where(np.isnan(spread), np.inf, (groups - 1) * spread)


def _checked(log_weights: Any, *, at_least: int = 1) -> np.ndarray:
    weights = np.atleast_1d(as_floats(log_weights, "log_weights")).astype(np.float64, copy=False)
    if weights.shape[-1] < at_least:
        raise InputError(f"this estimator needs at least {at_least} order(s), not {weights.shape[-1]}")
    if not (weights < np.inf).all():
        raise InputError("log_weights has NaN or +inf")
    return weights


def _log_mean(values: np.ndarray) -> np.ndarray:
    top = np.nan_to_num(values.max(-1, keepdims=True), neginf=0.0)
    with np.errstate(divide="ignore"):
        return np.log(np.exp(values - top).mean(-1)) + top[..., 0]
