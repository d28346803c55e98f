"""Drawing whole units from a set. A unit is a group of rows or, in a set without groups, one row.

Here a set's `groups` is None, or an array that gives each row the number of its group, counted from 0.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

Groups = np.ndarray | None


@dataclass(frozen=True)
class Units:
    """`members[u]` holds the row numbers of unit u."""

    members: list[np.ndarray]

    @classmethod
    def of(cls, rows: int, groups: Groups, *, at_most: int) -> Self:
        """The units of a set of so many `rows`. A larger group is thinned evenly to `at_most` rows."""
        if groups is None:
            return cls(list(np.arange(rows)[:, None]))
        members = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
        for unit, own in enumerate(members):
            if len(own) > at_most:
                members[unit] = own[np.arange(at_most) * len(own) // at_most]
        return cls(members)

    def __len__(self) -> int:
        return len(self.members)

    def holding(self, rows: int) -> int:
        """How many units of average size hold so many `rows`."""
        return rows * len(self) // sum(map(len, self.members))

    def gather(self, units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The row numbers of some `units`, and the unit of each of those rows."""
        chosen = [self.members[unit] for unit in units]
        return np.concatenate(chosen), np.repeat(units, [len(rows) for rows in chosen])

    def draw(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """`gather` for `count` random units, or for all of them if they are fewer."""
        return self.gather(rng.permutation(len(self))[:count])

    def subset(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, Self]:
        """The row numbers of `count` random units, and the units of the smaller set that those rows make."""
        rows, owners = self.draw(count, rng)
        starts = np.flatnonzero(np.diff(owners)) + 1
        return rows, type(self)(np.split(np.arange(len(rows)), starts))


def distinct_labels(sets: Sequence[np.ndarray], groups: Sequence[Groups]) -> list[np.ndarray] | None:
    """Labels of units that no two sets share, as a test's `groups`; None if no set has groups."""
    if all(own is None for own in groups):
        return None
    numbers = [np.arange(len(rows)) if own is None else own for rows, own in zip(sets, groups, strict=True)]
    return [len(sets) * own + index for index, own in enumerate(numbers)]


def even_subsamples(
    sets: Sequence[np.ndarray], groups: Sequence[Groups], size: int, rng: np.random.Generator
) -> tuple[list[np.ndarray], list[np.ndarray] | None]:
    """At most `size` rows of each set, and their labels. One rule serves all, so units stay exchangeable."""
    all_units = [Units.of(len(rows), own, at_most=len(rows)) for rows, own in zip(sets, groups, strict=True)]
    count = min(size, *map(len, all_units))
    subsamples, labels = [], []
    for rows, own, units in zip(sets, groups, all_units, strict=True):
        if own is not None:  # random rows, since a track's first clip is not a typical one
            units = Units([rng.permutation(unit)[: size // count] for unit in units.members])
        chosen, owners = units.draw(count, rng)
        subsamples.append(rows[chosen])
        labels.append(owners)
    return subsamples, distinct_labels(subsamples, labels)
