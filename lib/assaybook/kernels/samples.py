"""Sets of embeddings, checked once for every score and test, and their random relabellings.

A set has one row per sample. Rows that are not independent, such as the clips of one track, form a group;
without `groups`, each row is its own.
"""

import warnings
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from assaybook.base.checks import as_array, whole_number
from assaybook.base.errors import InputError
from assaybook.base.seeds import generator

MOST_LABELS = 2**29  # permutations × rows; each takes up to 9 bytes
KEYS_AT_ONCE = 2**16
LARGEST = 1e140
UNEVEN = 2.5  # standard errors between two sets' mean log group sizes, beyond which chance is no excuse


class SharedRowsWarning(UserWarning):
    """Some rows occur in two sets, which pulls an unbiased estimate down and can make it negative.

    Taught in :doc:`/notebooks/kernels/audit`.
    """


@dataclass(frozen=True)
class Samples:
    """Finite sets of one width. A group's rows are adjacent; `groups` holds each set's group sizes."""

    sets: tuple[np.ndarray, ...]
    groups: tuple[np.ndarray, ...]
    left_out: int = 0  # rows that `evened` has removed

    @classmethod
    def checked(cls, groups: Any = None, *, disjoint: bool = True, **named: Any) -> Samples:
        """The `named` sets, checked and sorted by group. If they should be `disjoint`, shared rows give a warning."""
        order = _columns(next(iter(named.values())))
        sets = {name: as_rows(_by_name(values, order), name) for name, values in named.items()}
        if len({rows.shape[1] for rows in sets.values()}) > 1:
            widths = " and ".join(f"{name} has {rows.shape[1]}" for name, rows in sets.items())
            raise InputError(f"the sets differ in width: {widths} columns; use one encoder for all of them")
        if disjoint:
            _check_repeats(sets)
        if groups is None:
            return cls.independent(*sets.values())
        numbers = _group_numbers(groups, sets)
        ordered = [
            rows if (np.diff(number) >= 0).all() else rows[np.argsort(number, kind="stable")]
            for rows, number in zip(sets.values(), numbers, strict=True)
        ]
        return cls(tuple(ordered), tuple(np.bincount(number) for number in numbers))

    @classmethod
    def independent(cls, *sets: np.ndarray) -> Samples:
        """Sets that are already checked, with each row a group of its own."""
        return cls(sets, tuple(np.ones(len(rows), np.int64) for rows in sets))

    def evened(self) -> Samples:
        """Two sets whose groups can change places, as a permutation test assumes.

        If one set's groups are larger, every relabelling has other row counts than the observed one, and so
        other noise and bias. Each group is then thinned to the size of its like in rank in the other set.
        The rows that stay are random, because a track's first clip, say, is not a typical one.
        """
        sizes = self.group_sizes
        if sizes.min() == sizes.max():
            return self
        (n, m), logs = self.group_counts, np.log(sizes)
        if abs(logs[:n].mean() - logs[n:].mean()) <= UNEVEN * logs.std() * np.sqrt(1 / n + 1 / m):
            return self
        sets, groups, rng = [], [], generator(0, "evened")
        for rows, own, other in zip(self.sets, self.groups, self.groups[::-1], strict=True):
            ranks = own.argsort(kind="stable").argsort()
            like_ranks = (2 * ranks + 1) * len(other) // (2 * len(own))  # the same quantile in the other set
            kept = np.minimum(own, np.sort(other)[like_ranks])
            starts = np.repeat(np.cumsum(own) - own, own)  # for each row, where its group begins
            shuffled = np.lexsort((rng.random(len(rows)), starts))  # within each group
            place_in_group = np.arange(len(rows)) - starts
            sets.append(rows[shuffled[place_in_group < np.repeat(kept, own)]])
            groups.append(kept)
        return Samples(tuple(sets), tuple(groups), sum(self.sizes) - sum(map(len, sets)))

    @property
    def sizes(self) -> tuple[int, ...]:
        return tuple(len(rows) for rows in self.sets)

    @property
    def group_counts(self) -> tuple[int, ...]:
        return tuple(len(sizes) for sizes in self.groups)

    @property
    def group_sizes(self) -> np.ndarray:
        return np.concatenate(self.groups)

    @property
    def width(self) -> int:
        return self.sets[0].shape[1]

    def by_row(self, by_group: np.ndarray) -> np.ndarray:
        """Repeat each entry of the last axis for every row of its group."""
        if self.sizes == self.group_counts:
            return by_group
        return np.repeat(by_group, self.group_sizes, axis=-1)

    def take(self, positions: np.ndarray) -> np.ndarray:
        """The rows at ascending `positions` of the sets laid end to end."""
        starts = np.cumsum([0, *self.sizes])
        parts = np.split(positions, np.searchsorted(positions, starts[1:-1]))
        return np.concatenate([rows[parts[i] - starts[i]] for i, rows in enumerate(self.sets)])

    def __str__(self) -> str:
        rows, groups = (" and ".join(map(str, counts)) for counts in (self.sizes, self.group_counts))
        grouping = f" in {groups} groups" if rows != groups else ""
        thinning = f", after leaving out {self.left_out} to even the groups' sizes" if self.left_out else ""
        return f"{rows} rows of width {self.width}{grouping}{thinning}"


def splits(n: int, m: int, *, permutations: int = 500, seed: int = 0) -> np.ndarray:
    """The relabellings that the permutation tests use, the same on every platform.

    Taught in :doc:`/notebooks/kernels/sensitivity_grid`.

    Parameters
    ----------
    n, m
        The numbers of rows, or of groups, in the two sets. Groups are numbered in order of first appearance.
    permutations
        The number of random relabellings.
    seed
        Fixes the relabellings.

    Returns
    -------
    numpy.ndarray
        Booleans of shape (1 + permutations, n + m). Entry [p, i] says whether relabelling p puts item i in the
        first set. Relabelling 0 is the observed one.

    Examples
    --------
    >>> splits(2, 3, permutations=4).sum(axis=1)
    array([2, 2, 2, 2, 2])
    """
    total = whole_number(n, "n") + whole_number(m, "m")
    first = np.empty((check_relabellings(permutations, total) + 1, total), bool)
    first[0] = np.arange(total) < n
    bits, step = generator(seed, "permutations").bit_generator, max(1, KEYS_AT_ONCE // total)
    for start in range(1, len(first), step):
        block = first[start : start + step]
        keys = bits.random_raw(block.shape)
        cut = np.partition(keys, n, axis=1)[:, n, None]
        np.less(keys, cut, out=block)  # the n items with the smallest random keys
    return first


def check_relabellings(permutations: int, rows: int) -> int:
    """`permutations`, if so many labellings of `rows` rows are within the limit."""
    most = MOST_LABELS // max(rows, 2048)
    if (count := whole_number(permutations, "permutations")) > most:
        raise InputError(f"{count:,} permutations are too many; the limit for {rows:,} rows is {most:,}")
    return count


def as_rows(values: Any, name: str = "x") -> np.ndarray:
    """`values` as a finite matrix of at least two rows. A flat list is one feature."""
    rows = as_array(values, name, ndim=(1, 2))
    if len(rows) < 2:
        raise InputError(f"{name} has {len(rows)} row(s); at least 2 are needed, one row per sample")
    if not rows.size:
        raise InputError(f"{name} has no columns")
    if rows.dtype == np.float64 and max(rows.max(), -rows.min()) > LARGEST:
        raise InputError(f"{name} has values so large that their squares overflow; rescale the embeddings")
    return np.ascontiguousarray(rows.reshape(len(rows), -1))


def _columns(values: Any) -> list[Any]:
    return list(getattr(values, "columns", [])) if hasattr(values, "iloc") else []


def _by_name(values: Any, order: list[Any]) -> Any:
    """A data frame that has these columns in another order, rearranged. Anything else stays as it is."""
    own = _columns(values)
    is_reordered = own != order and set(own) == set(order)
    has_repeats = len(set(own)) < len(own)
    return values[order] if is_reordered and not has_repeats else values


def _check_repeats(sets: dict[str, np.ndarray]) -> None:
    """Refuse data that is one point, and warn of rows that two sets share."""
    dtype = np.result_type(*sets.values())
    words = {name: rows.astype(dtype, copy=False).view(np.uint32) for name, rows in sets.items()}
    checksums = {name: rows.sum(axis=1, dtype=np.uint32) for name, rows in words.items()}
    for a, b in combinations(sets, 2):
        common = np.intersect1d(checksums[a], checksums[b])
        if not len(common):
            continue
        if all((rows == sets[a][0]).all() for rows in sets.values()):
            raise InputError(
                f"every row of {' and '.join(sets)} is the same point; there is nothing to compare"
            )
        seen = {hash(words[a][i].tobytes()) for i in np.flatnonzero(np.isin(checksums[a], common))}
        shared = sum(
            hash(words[b][i].tobytes()) in seen for i in np.flatnonzero(np.isin(checksums[b], common))
        )
        if shared:
            message = (
                f"{shared} of the {len(sets[b])} rows of {b} also occur in {a}. Shared rows make the sets "
                "look closer than their sources are, and can make an unbiased score negative."
            )
            warnings.warn(message, SharedRowsWarning, stacklevel=4)


def _is_missing(label: Any) -> bool:
    """None, or what does not equal itself: NaN, and pandas' NA, which has no truth value either."""
    return label is None or str(label == label) != "True"


def _group_numbers(groups: Any, sets: dict[str, np.ndarray]) -> list[np.ndarray]:
    """For each set, the number of each row's group, in order of first appearance."""
    sizes = [len(rows) for rows in sets.values()]
    try:
        parts = list(groups) if len(groups) == len(sets) else [groups]
        parts = [part.tolist() if hasattr(part, "tolist") else list(part) for part in parts]
        fits = [len(part) for part in parts] in (sizes, [sum(sizes)])
        labels = [label.item() if hasattr(label, "item") else label for part in parts for label in part]
        missing = any(map(_is_missing, set(labels)))
    except TypeError:
        fits = False
    if not fits:
        raise InputError(
            f"groups must give one label to each row: a list for each of {', '.join(sets)} "
            f"({', '.join(map(str, sizes))} labels), or one list of {sum(sizes)}"
        )
    if missing:
        raise InputError("groups has missing labels")
    owner: dict[Any, str] = {}
    numbers = []
    for name, size, stop in zip(sets, sizes, np.cumsum(sizes), strict=True):
        number: dict[Any, int] = {}
        numbers.append(
            np.array([number.setdefault(label, len(number)) for label in labels[stop - size : stop]])
        )
        for label in number:
            if owner.setdefault(label, name) != name:
                raise InputError(
                    f"group {label!r} has rows in both {owner[label]} and {name}. Keep each group in one "
                    "set, or use different labels if these are different sources"
                )
        if len(number) < 2:
            raise InputError(f"all rows of {name} are in one group; at least 2 groups are needed")
    return numbers
