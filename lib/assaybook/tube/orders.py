"""Generation orders within a block, and the sets of revealed positions that they pass through.

An order gives each position a reveal time. With `steps=None` (the any-order model) the times are distinct and
every permutation is equally likely. With T steps they are independent and uniform on 0..T − 1, as under the
linear schedule, so a step may reveal several tokens or none. A set of positions is a word whose bit i is set
when position i is revealed.
"""

from typing import Any

import numpy as np

from assaybook.base.checks import as_floats, whole_number
from assaybook.base.errors import InputError

MOST_STEPS = 10**6
MOST_DRAWN = 2**29  # blocks × orders × block size
DRAWN_AT_ONCE = 2**16


def check_steps(steps: int | None) -> int | None:
    """`steps` as None or a usable whole number."""
    if steps is not None and (steps := whole_number(steps, "steps")) > MOST_STEPS:
        raise InputError(f"steps must be at most {MOST_STEPS:,}; steps=None is the limit of many steps")
    return steps


def check_draws(blocks: int, size: int, orders: int) -> None:
    """Refuse more orders than one call of `weights_from_table` may draw."""
    if orders > (most := MOST_DRAWN // (size * max(blocks, 16))):
        raise InputError(f"{blocks:,} blocks of {size} allow at most {most:,} orders in all, not {orders:,}")


def as_table(values: Any) -> np.ndarray:
    """`values` as an array with the shape of `tube.table`."""
    table = as_floats(values, "table")
    if table.ndim != 3 or table.shape[1] != 2 ** table.shape[2] - 1:
        raise InputError(f"a table has the shape (blocks, 2^L − 1, L), not {table.shape}")
    return table


def draw_times(rng: np.random.Generator, shape: tuple[int, ...], steps: int | None) -> np.ndarray:
    """Independent orders. The last axis of `shape` is the block."""
    uniform = rng.random(shape)
    return uniform if steps is None else np.floor(uniform * steps)


def bits(size: int) -> np.ndarray:
    """The set that holds only position i, for each i."""
    return np.uint64(1) << np.arange(size, dtype=np.uint64)


def revealed_before(times: np.ndarray) -> np.ndarray:
    """For each position, the set of positions with an earlier time."""
    sets = np.zeros(times.shape, np.uint64)
    for position, bit in enumerate(bits(times.shape[-1])):
        sets |= (times[..., position, None] < times) * bit
    return sets


def as_flags(sets: np.ndarray, size: int) -> np.ndarray:
    """Sets as booleans, along a new last axis."""
    octets = sets.astype("<u8")[..., None].view(np.uint8)
    return np.unpackbits(octets, axis=-1, count=size, bitorder="little").view(bool)


def distinct(sets: np.ndarray, filler: np.uint64) -> tuple[np.ndarray, np.ndarray]:
    """Each row's different sets, padded with `filler`, and where in them each entry of `sets` is found."""
    order = sets.argsort(axis=1)
    ascending = np.take_along_axis(sets, order, 1)
    rank = np.zeros(sets.shape, np.intp)
    np.cumsum(ascending[:, 1:] != ascending[:, :-1], axis=1, out=rank[:, 1:])
    unique, where = np.full((len(sets), rank.max() + 1), filler), np.empty_like(rank)
    np.put_along_axis(unique, rank, ascending, 1)
    np.put_along_axis(where, order, rank, 1)
    return unique, where


def look_up(scores: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Log weights (blocks, orders): the sum over positions i of `scores[block, rows[block, order, i], i]`."""
    block, position = np.arange(len(scores))[:, None, None], np.arange(scores.shape[-1])
    return scores[block, rows.astype(np.intp), position].sum(-1, dtype=np.float64)


def weights_from_table(
    table: Any, *, orders: int = 64, steps: int | None = None, seed: int = 0
) -> np.ndarray:
    """The log weights of random orders, read from a table with no further pass of the model.

    Taught in :doc:`/notebooks/tube/tangent_bound`.

    Parameters
    ----------
    table
        Scores from `tube.table`, (blocks, 2ᴸ − 1, L).
    orders
        Independent orders for each block.
    steps
        Denoising steps for each block. None is the any-order model, which reveals one token a step.
    seed
        Fixes the orders.

    Returns
    -------
    numpy.ndarray
        log p(block | order) in nats, (blocks, orders).
    """
    table, orders, steps = as_table(table), whole_number(orders, "orders"), check_steps(steps)
    check_draws(len(table), table.shape[-1], orders)
    rng = np.random.default_rng(whole_number(seed, "seed", at_least=0))
    return draw_weights(table, orders, steps, rng)


def draw_weights(table: np.ndarray, orders: int, steps: int | None, rng: np.random.Generator) -> np.ndarray:
    """Log weights (blocks, orders), drawn for a few blocks at a time to bound the memory."""
    size = table.shape[-1]
    weights, run = np.empty((len(table), orders)), max(1, DRAWN_AT_ONCE // (orders * size))
    for first in range(0, len(table), run):
        part = table[first : first + run]
        times = draw_times(rng, (len(part), orders, size), steps)
        weights[first : first + run] = look_up(part, revealed_before(times))
    return weights
