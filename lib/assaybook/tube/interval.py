"""A 95% range for the true log-likelihood, from the log weights that ELBO_K and TUBE use.

The weights are heavy-tailed. A sample that lacks the few large ones is too low and looks precise, so its own variance
is no guide. But log weights are near normal, and their spread is easy to measure. For normal log weights the bias
and variance of ELBO_K are known at any number of orders. Real ones have a lighter tail, so that bias is an upper
limit. Over many blocks it is scaled to the data, by how far ELBO_K falls with half of the orders.

The constants were set on exact values of the letter models and DistilBERT. `tests/tube/test_interval.py` measures
the coverage on other texts.
"""

import math
from functools import cache

import numpy as np

from assaybook.tube import estimators

FEWEST_ORDERS = 8  # with fewer, only Markov's inequality and p ≤ 1 are claimed
LEAST_BIAS, MOST_BIAS = 0.35, 0.9  # the real bias, as shares of the normal one
SHORT_SAMPLE = 2.8  # how much a spread that is measured on n weights may fall short, times √n
_SPREADS = np.r_[0, np.geomspace(0.02, 32, 48)]


def block_errors(log_weights: np.ndarray) -> np.ndarray:
    """For each block: ELBO_K's bias and variance, and its predicted and real fall on half the orders, as four rows."""
    count, possible = log_weights.shape[-1], np.isfinite(log_weights)
    # An impossible order has no place in the normal fit, so there it counts as the worst possible one.
    worst = np.min(log_weights, axis=-1, where=possible, initial=0, keepdims=True)
    spread = _upper_spread(np.where(possible, log_weights, worst))
    weights = np.where(possible, log_weights, worst - 50)
    bias, variance = (np.interp(spread, _SPREADS, row) for row in _normal_errors(count))
    halved_bias = np.interp(spread, _SPREADS, _normal_errors(count // 2)[0])
    relative = np.exp(weights - weights.max(-1, keepdims=True))
    seen = relative.var(-1, ddof=1) / relative.mean(-1) ** 2 / count
    halves = estimators.elbo_k(weights[:, ::2]) + estimators.elbo_k(weights[:, 1::2])
    fall = estimators.elbo_k(weights) - halves / 2
    return np.array([bias, np.maximum(variance, seen), halved_bias - bias, fall])


def interval(
    values: np.ndarray, errors: np.ndarray, owners: np.ndarray, orders: int
) -> tuple[np.ndarray, np.ndarray]:
    """The low and the high end for each sequence, from its blocks' ELBO_K `values` and `block_errors`."""

    def total(terms: np.ndarray) -> np.ndarray:
        return np.bincount(owners, terms)

    def ratio(above: np.ndarray | float, below: np.ndarray) -> np.ndarray:
        return above / np.maximum(below, 1e-100)

    estimate, (bias, variance, predicted, fall) = total(values), errors
    if orders < FEWEST_ORDERS:
        return estimate - math.log(20), np.zeros_like(estimate)
    # The real fall over the predicted one, with a standard error that is large while the blocks are few.
    scale = ratio(total(fall), total(predicted))
    doubt = ratio(np.sqrt(total((fall - scale[owners] * predicted) ** 2)), total(predicted))
    doubt += 2 * ratio(total(predicted**2), total(predicted) ** 2)
    least, most = np.clip(scale - doubt, 0, 1), np.clip(scale + doubt, 0, 1)
    measured_on = orders * ratio(total(variance) ** 2, total(variance**2))
    noise = 1.96 * np.sqrt(most * total(variance)) * (1 + ratio(SHORT_SAMPLE, np.sqrt(measured_on)))
    low = estimate + np.maximum(least * total(predicted), LEAST_BIAS * most * total(bias)) - noise
    high = estimate + MOST_BIAS * most * total(bias) + noise
    return np.minimum(low, 0), np.where(np.isneginf(estimate), 0, np.minimum(high, 0))


def _upper_spread(weights: np.ndarray) -> np.ndarray:
    """The standard deviation of the normal law that fits the largest 3√K log weights of each block."""
    from scipy.special import ndtri

    count = weights.shape[-1]
    used = min(count, math.ceil(3 * math.sqrt(count)))
    scores = ndtri((np.arange(count - used, count) + 0.625) / (count + 0.25))
    scores -= scores.mean()
    return np.sort(weights)[:, count - used :] @ scores / (scores @ scores)


@cache
def _normal_errors(count: int) -> np.ndarray:
    """The bias and the variance of the log of the mean of `count` lognormal weights, for each of `_SPREADS`.

    That logarithm plus a Gumbel variable has the distribution function L(e⁻ˣ / count) ^ count, where L is the
    Laplace transform of one weight.
    """
    normal, found = np.linspace(-8, 8, 129), []
    chance = np.exp(-(normal**2) / 2) / np.exp(-(normal**2) / 2).sum()
    for spread in _SPREADS[1:]:
        step = max(0.4, spread / 8)
        edges = np.arange(-8 * spread - 6, 8 * spread + 26, step)
        less_one = np.expm1(-np.exp(np.minimum(spread * normal - edges[:, None], 700)) / count) @ chance
        masses = np.diff(np.exp(count * np.log1p(np.maximum(less_one, 1e-16 - 1))))
        mean = masses @ (middles := edges[1:] - step / 2)
        variance = masses @ (middles - mean) ** 2 - np.pi**2 / 6 - step**2 / 12
        found.append((spread**2 / 2 - mean + np.euler_gamma, variance))
    return np.maximum([(0, 0), *found], 0).T
