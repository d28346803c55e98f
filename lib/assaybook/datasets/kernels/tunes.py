"""A generator beside its data: the folk tunes that it never saw, and its own samples."""

import numpy as np

from assaybook.base.errors import InputError
from assaybook.base.seeds import generator
from assaybook.lab.inputs import Input
from assaybook.lab.spaces import load_space

#: The temperatures at which the generator was sampled. At 1 it follows the law that it learned.
TEMPERATURES = (0.6, 0.8, 0.9, 1.0, 1.1, 1.3)


def training_split(count: int) -> np.ndarray:
    """Which of `count` tunes the generator is trained on: a fixed random half."""
    return generator(0, "training tunes").permutation(count) < count // 2


def held_out(data: Input) -> np.ndarray:
    """The embeddings of the tunes that the generator never saw.

    Taught in :doc:`/notebooks/kernels/model_pairs`.

    Parameters
    ----------
    data
        The space of all the real tunes, `Input("tunes-ngrams")`.

    Returns
    -------
    numpy.ndarray
        A fixed random half of the space's rows, of shape (tunes, features).
    """
    rows = load_space(data).rows
    return rows[~training_split(len(rows))]


def two_real_samples(data: Input, n: int, *, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Two disjoint random samples of the tunes that the generator never saw.

    Taught in :doc:`/notebooks/kernels/model_pairs`.

    Parameters
    ----------
    data
        The space of all the real tunes, `Input("tunes-ngrams")`.
    n
        Rows in each sample, at most half of those that `held_out` gives.
    seed
        The seed of the draw.

    Returns
    -------
    tuple of two numpy.ndarray
        The samples, each of shape (n, features).
    """
    pool = generator(seed, "rows").permutation(held_out(data))
    if 2 * n > len(pool):
        raise InputError(f"two samples of {n} need more than the {len(pool)} held-out rows")
    return pool[:n], pool[n : 2 * n]


def samples_at(model: Input, temperature: float) -> np.ndarray:
    """The embeddings of the tunes that the generator wrote at one temperature.

    Taught in :doc:`/notebooks/kernels/model_pairs`.

    Parameters
    ----------
    model
        The space of all the generator's samples, `Input("tunes-generated")`.
    temperature
        One of `TEMPERATURES`.

    Returns
    -------
    numpy.ndarray
        The samples, of shape (tunes, features).
    """
    if temperature not in TEMPERATURES:
        raise InputError(f"there are samples at temperatures {TEMPERATURES}, and none at {temperature}")
    space = load_space(model)
    return space.rows[space.groups == temperature]
