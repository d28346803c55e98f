"""Exact values from a table of scores, by recursion over the subsets of a block.

`table[block, S, i]` is the log-probability of the true token at position i when the set S is revealed, and zero
for i in S. S runs over all sets but the full one. The any-order recursion is DUEL's (Turok et al. 2026); the
one for T steps extends it to steps that reveal several tokens. Sums are in float64, and never underflow.

The same functions on `β * table` give log E[wᵝ], and so the limit of CUBO and the variance of the weights.
"""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from assaybook.tube.orders import as_flags, as_table, check_steps

__all__ = ["exact_elbo", "log_likelihood", "log_likelihoods"]


def log_likelihood(table: np.ndarray, *, steps: int | None = None) -> np.ndarray:
    """The exact log-likelihood of each block: the log of its mean weight over all orders.

    Taught in :doc:`/notebooks/tube/tangent_bound`.

    Parameters
    ----------
    table
        Scores from `tube.table`, (blocks, 2ᴸ − 1, L).
    steps
        Denoising steps for each block. None is the any-order model, which reveals one token a step.

    Returns
    -------
    numpy.ndarray
        Nats, (blocks,).
    """
    return log_likelihoods(table, [steps])[0]


def log_likelihoods(table: np.ndarray, regimes: Sequence[int | None]) -> np.ndarray:
    """`log_likelihood` for several numbers of steps T, at the cost of the largest.

    If g(m) sums over the ways to reveal a block in m non-empty groups, then p = T⁻ᴸ Σₘ C(T, m) g(m).
    Taught in :doc:`/notebooks/tube/tangent_bound`.

    Parameters
    ----------
    table
        Scores from `tube.table`, (blocks, 2ᴸ − 1, L).
    regimes
        Numbers of steps, with None for the any-order model.

    Returns
    -------
    numpy.ndarray
        Nats, (regimes, blocks).
    """
    size = (table := as_table(table)).shape[-1]
    finite = [steps for steps in map(check_steps, regimes) if steps is not None]
    if finite:
        from assaybook.tube.partitions import grouped_sums

        grouped = grouped_sums(table, min(size, max(finite)))
    values = []
    for steps in regimes:
        if steps is None:
            values.append(_any_order(table, size))
            continue
        ways = [math.log(math.comb(steps, groups)) for groups in range(1, min(size, steps) + 1)]
        values.append(np.logaddexp.reduce(grouped[:, : len(ways)] + ways, 1) - size * math.log(steps))
    return np.array(values)


def exact_elbo(table: np.ndarray, *, steps: int | None = None) -> np.ndarray:
    """The exact ELBO of each block: every score, weighted by the chance that an order uses it.

    Taught in :doc:`/notebooks/tube/tangent_bound`.

    Parameters
    ----------
    table
        Scores from `tube.table`, (blocks, 2ᴸ − 1, L).
    steps
        Denoising steps for each block. None is the any-order model, which reveals one token a step.

    Returns
    -------
    numpy.ndarray
        Nats, (blocks,).
    """
    size = (table := as_table(table)).shape[-1]
    if check_steps(steps) is None:
        chance = np.array([1 / (math.comb(size, shown) * (size - shown)) for shown in range(size)])
    else:
        past = np.linspace(0, 1, steps or 1, endpoint=False)
        chance = np.array([np.mean(past**shown * (1 - past) ** (size - 1 - shown)) for shown in range(size)])
    chance = chance[np.bitwise_count(np.arange(2**size - 1))]
    return table.sum(-1, dtype=np.float64)[:, chance > 0] @ chance[chance > 0]


def _any_order(table: np.ndarray, size: int) -> np.ndarray:
    """f(S) = Σᵢ f(S − i) p(xᵢ | S − i), for the sets of one size at a time; p = f(all) / L!."""
    reached = np.zeros((len(table), 2**size))
    for sets, before, last in _levels(size):
        reached[:, sets] = np.logaddexp.reduce(reached[:, before] + table[:, before, last], -1)
    return reached[:, -1] - math.lgamma(size + 1)


@cache
def _levels(size: int) -> list[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """For each count of revealed positions: the sets, each without one member, and that member."""
    every, levels = np.arange(2**size), []
    for count in range(1, size + 1):
        sets = every[np.bitwise_count(every) == count]
        last = as_flags(sets, size).nonzero()[1].reshape(len(sets), count)
        levels.append((sets, sets[:, None] ^ (1 << last), last))
    return levels
