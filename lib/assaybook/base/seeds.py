"""Seeds that follow from a trial's coordinates, so no result depends on the order of the work."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from operator import methodcaller

import numpy as np
lazy import torch

from assaybook.base.checks import whole_number

__all__ = ["derive_seed", "generator", "seeded"]


def derive_seed(seed: int, *coordinates: str | int | float) -> int:
    """A seed for one point of a design, the same on every platform.

    Taught in :doc:`/book/manual/contributing`.

    Parameters
    ----------
    seed
        The experiment's seed, a whole number from 0.
    *coordinates
        What sets this point apart from the others, such as a condition's name and a repeat's number.

    Returns
    -------
    int
        A 63-bit seed, unrelated to that of any other point.

    Examples
    --------
    >>> derive_seed(0, "rotation", 3) == derive_seed(0, "rotation", np.int64(3))
    True
    """
    point = [whole_number(seed, "seed", at_least=0), *coordinates]
    text = json.dumps(point, default=methodcaller("item"))
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8], "big") >> 1


def generator(seed: int, *coordinates: str | int | float) -> np.random.Generator:
    """The random stream of one point of a design.

    Taught in :doc:`/book/manual/contributing`.

    Parameters
    ----------
    seed
        The experiment's seed, a whole number from 0.
    *coordinates
        What sets this point apart from the others, such as a condition's name and a repeat's number.

    Returns
    -------
    numpy.random.Generator
        A new generator, seeded by `derive_seed`.
    """
    return np.random.default_rng(derive_seed(seed, *coordinates))


@contextmanager
def seeded(seed: int, *coordinates: str | int | float) -> Iterator[None]:
    """Seed torch's global generators inside a `with` block, and put their state back afterwards.

    Taught in :doc:`/notebooks/dissonance/adapter`.

    Parameters
    ----------
    seed
        The experiment's seed.
    *coordinates
        What sets this point of the design apart, as for `derive_seed`.

    Yields
    ------
    None
        The block has no value.
    """
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(derive_seed(seed, *coordinates))
        yield
