"""The trials of `kernels/audit`: power from a model, power from real tests, and the scores of a generated set.

A *unit* is a row or, where rows come in groups, a whole group. Groups are numbered from 0.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from assaybook import kernels, probes
from assaybook.base.seeds import derive_seed, generator
from assaybook.kernels.backend import Backend
from assaybook.kernels.relative import compare
from assaybook.kernels.samples import Samples
from assaybook.kernels.scores import ReferenceGaussian
from assaybook.lab.inputs import Input
from assaybook.lab.spaces import load_space
from assaybook.lab.trials import study
from assaybook.probes.geometry import random_direction
from assaybook.studies.kernels_power import FRECHET_PERMUTATIONS, FRECHET_ROWS, shared_basis

KERNELS: dict[str, kernels.Kernel] = {
    "cubic": kernels.Cubic(),
    "median": kernels.Gaussian(),
    "middle": kernels.Gaussian(scale=0.2),
    "window": kernels.Gaussian(scale=0.05),
    "l1": kernels.L1Exponential(),
}
TURNED = "l1_turned"  # the ℓ1 kernel, once both samples are in one random basis
TESTS = (*KERNELS, TURNED)
CHANGES = ("shift", "shrink", "rotation")

MODEL_UNITS, MODEL_ROWS = 1000, 2000  # the most that one draw of the model uses
MEASURED_ROWS = 10_000  # the most that the real tests draw from
GROUP_ROWS = 40  # larger groups are thinned to this many rows
DRAWS_PER_ROTATION = 20
FLOOR_PERMUTATIONS = 4


@study(name="kernels.modelled", version=2, rtol=0.02, atol=1e-6)
def modelled(
    *, pool: Input | np.ndarray, groups: np.ndarray | None, change: str, strength: float, draw: int, seed: int
) -> dict[str, np.ndarray]:
    """The moments of each test's `PowerCurve`, for one random subsample and one random draw of the change."""
    rows, stream = _rows(pool), derive_seed(seed, "model", draw)
    members = _members(len(rows), groups, GROUP_ROWS)
    count = min(MODEL_UNITS, MODEL_ROWS * len(members) // sum(map(len, members)))
    chosen, labels = _gather(members, generator(stream, "units").permutation(len(members))[:count])
    before = rows[chosen]
    after = _probe(change, strength, before.mean(axis=0, dtype=np.float64), _spread(rows), stream)(before)
    curves = probes.power_curves(before, after, kernels=KERNELS, groups=labels)
    basis, centre = shared_basis(rows.shape[1], seed), before.mean(axis=0)
    turned = ((sample - centre) @ basis for sample in (before, after))
    curves |= probes.power_curves(*turned, kernels={TURNED: KERNELS["l1"]}, groups=labels)
    return {name: curve.moments for name, curve in curves.items()}


@study(name="kernels.measured", version=2, rtol=0, atol=2)
def measured(
    *,
    pool: Input | np.ndarray,
    groups: np.ndarray | None,
    test: str,
    change: str,
    strength: float,
    units: int,
    repeats: int,
    permutations: int,
    alpha: float,
    seed: int,
) -> dict[str, int]:
    """Rejections by the real test, over `repeats` disjoint pairs of samples with `units` a side."""
    rows, rejections = _rows(pool), 0
    members, spread = _members(len(rows), groups, GROUP_ROWS), _spread(rows)
    if (count := MEASURED_ROWS * len(members) // sum(map(len, members))) < len(members):
        chosen, owners = _gather(members, generator(seed, "pool").permutation(len(members))[:count])
        rows, members = rows[chosen], np.split(np.arange(len(chosen)), np.flatnonzero(np.diff(owners)) + 1)
    if test == TURNED:
        # Each change has the same law in every basis, so the pool can be turned first, and once.
        rows = (rows - rows.mean(axis=0)) @ shared_basis(rows.shape[1], seed)
    run = partial(
        kernels.mmd_test, kernel=KERNELS.get(test, KERNELS["l1"]), permutations=permutations, alpha=alpha
    )
    centre = rows.mean(axis=0, dtype=np.float64)
    for repeat in range(repeats):
        stream = derive_seed(seed, "measure", test, change, repeat)
        # Only a wide rotation is costly to draw, and wide rotations are much alike.
        if change != "rotation" or rows.shape[1] <= 256 or repeat % DRAWS_PER_ROTATION == 0:
            probe = _probe(change, strength, centre, spread, stream)
        order = generator(stream, "units").permutation(len(members))
        (x, in_x), (y, in_y) = _gather(members, order[:units]), _gather(members, order[units : 2 * units])
        labels = None if groups is None else (in_x, in_y)
        rejections += run(rows[x], probe(rows[y]), groups=labels, seed=stream).rejected
    return {"rejections": rejections}


@study(name="kernels.scored", version=2, rtol=1e-3)
def scored(
    *, sets: tuple[np.ndarray, np.ndarray], groups: tuple[Any, Any], test: str, permutations: int, seed: int
) -> dict[str, Any]:
    """KID, KAD and the Fréchet distance, each as [value, floor, noise, p], and the p-value of one more test.

    The values are from all rows. The rest is not, if the tests had to leave rows out to even the groups.
    """
    labels = _labels(sets, groups)
    left_out = Samples.checked(labels, disjoint=False, x=sets[0], y=sets[1]).evened().left_out
    chosen = {name: KERNELS[name] for name in ("cubic", "median", test)} | {"kad": ReferenceGaussian()}
    with warnings.catch_warnings(action="ignore", category=kernels.SharedRowsWarning):
        tests = kernels.mmd_tests(*sets, kernels=chosen, permutations=permutations, groups=labels, seed=seed)
        kid, kad, bandwidth = tests["cubic"].statistic, 100 * tests["kad"].statistic, tests["kad"].bandwidth
        frechet = partial(kernels.frechet_test, permutations=FRECHET_PERMUTATIONS, seed=seed)
        subsampled = min(sets[0].shape[1], *map(len, sets)) > FRECHET_ROWS
        few, few_labels = _few(sets, groups, seed) if subsampled else (sets, labels)
        decisive = frechet(*few, groups=few_labels)
        if left_out:
            score = kernels.kad(*sets, groups=labels)
            kid, kad, bandwidth = kernels.kid(*sets, groups=labels).value, score.value, score.bandwidth
            # A floor belongs to its row counts, and no relabelling has these.
            distance = [kernels.frechet_distance(*sets).value, np.nan, np.nan]
        else:
            whole = frechet(*sets, groups=labels, permutations=FLOOR_PERMUTATIONS) if subsampled else decisive
            distance = [whole.statistic, whole.null_mean, whole.null.std(ddof=1)]

    # Over all relabellings an unbiased MMD² averages exactly 0. KAD's own bandwidth depends on the labels,
    # so its p-value comes from the pooled median, which keeps the test exact.
    return {
        "KID": [kid, 0, tests["cubic"].null_sd, tests["cubic"].p_value],
        "KAD": [kad, 0, 100 * tests["kad"].null_sd, tests["median"].p_value],
        "Fréchet": [*distance, decisive.p_value],
        "subsampled": subsampled,
        "left_out": left_out,
        "kad_bandwidth": bandwidth,
        "p_value": tests[test].p_value,
    }


@study(name="kernels.ranked", version=2, rtol=1e-3)
def ranked(
    *, sets: tuple[np.ndarray, ...], groups: tuple[Any, ...], kad_bandwidth: float, alpha: float
) -> dict[str, list[float]]:
    """The KID and the KAD of the second set less those of the third, each as [value, low, high, p]."""
    samples = Samples.checked(_labels(sets, groups), disjoint=False, reference=sets[0], a=sets[1], b=sets[2])
    chosen = [KERNELS["cubic"], kernels.Gaussian(bandwidth=kad_bandwidth)]
    found = compare(samples, chosen, alpha, Backend(), distances=False)
    return {
        score: [*(scale * value for value in vars(result.interval).values()), result.p_value]
        for score, scale, result in zip(("KID", "KAD"), (1, 100), found, strict=True)
    }


def _rows(pool: Input | np.ndarray) -> np.ndarray:
    return load_space(pool).rows if isinstance(pool, Input) else np.asarray(pool)


def _spread(rows: np.ndarray) -> float:
    return probes.spread(rows[:: -(-len(rows) // MEASURED_ROWS)])


def _probe(
    change: str, strength: float, centre: np.ndarray, spread: float, seed: int
) -> Callable[[np.ndarray], np.ndarray]:
    """The change for any sample. A shift's length comes from the pool, since a few rows may miss its outliers."""
    if change == "rotation":
        return probes.Rotation(len(centre), strength, seed=seed)
    if change == "shrink":
        return partial(probes.shrink, strength=strength, centre=centre)
    step = strength * spread * random_direction(len(centre), seed, "shift")
    return lambda rows: rows + step.astype(rows.dtype)


def _members(count: int, groups: np.ndarray | None, at_most: int) -> list[np.ndarray]:
    """Each unit's row numbers, evenly thinned to `at_most`."""
    if groups is None:
        return list(np.arange(count)[:, None])
    units = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
    return [
        rows[np.arange(at_most) * len(rows) // at_most] if len(rows) > at_most else rows for rows in units
    ]


def _gather(members: list[np.ndarray], units: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The row numbers of some units, and each row's unit."""
    chosen = [members[unit] for unit in units]
    return np.concatenate(chosen), np.repeat(units, [len(rows) for rows in chosen])


def _labels(sets: tuple[np.ndarray, ...], groups: tuple[Any, ...]) -> list[np.ndarray] | None:
    """Group labels that no two sets share. In a set without groups, each row is its own."""
    if all(own is None for own in groups):
        return None
    numbers = [np.arange(len(rows)) if own is None else own for rows, own in zip(sets, groups, strict=True)]
    return [len(sets) * own + i for i, own in enumerate(numbers)]


def _few(sets: tuple[np.ndarray, ...], groups: tuple[Any, ...], seed: int) -> tuple[Any, Any]:
    """About `FRECHET_ROWS` rows of each set, by one rule for both, so that their units stay exchangeable."""
    units = [len(rows) if own is None else own.max() + 1 for rows, own in zip(sets, groups, strict=True)]
    count, rng = min(FRECHET_ROWS, *units), generator(seed, "few")
    picks = []
    for rows, own, total in zip(sets, groups, units, strict=True):
        members = _members(len(rows), own, len(rows))
        if own is not None:  # a track's first clip is not a typical one
            members = [rng.permutation(unit)[: FRECHET_ROWS // count] for unit in members]
        picks.append(_gather(members, rng.permutation(total)[:count]))
    few = tuple(rows[chosen] for rows, (chosen, _) in zip(sets, picks, strict=True))
    return few, _labels(few, tuple(labels for _, labels in picks))
