"""The trials of the audit: power from a model, power from real tests, and the scores of generated sets."""

import warnings
from dataclasses import astuple
from functools import lru_cache, partial
from typing import Any

import numpy as np

from assaybook import kernels, probes
from assaybook.base.seeds import derive_seed, generator
from assaybook.kernels.backend import Backend
from assaybook.kernels.floors import FRECHET_PERMUTATIONS, FRECHET_ROWS, frechet_with_floor
from assaybook.kernels.relative import compare
from assaybook.kernels.samples import Samples
from assaybook.kernels.scores import ReferenceGaussian
from assaybook.kernels.units import Groups, Units, distinct_labels
from assaybook.lab.inputs import Input
from assaybook.lab.spaces import load_space
from assaybook.lab.trials import study
from assaybook.probes.fixed import fixed_probe, pool_spread

__all__ = ["GROUP_ROWS", "KERNELS", "measured", "modelled", "ranked", "scored"]

#: The audit's kernels. A sixth test, "l1_turned", uses "l1" once both samples are in one random basis.
KERNELS: dict[str, kernels.Kernel] = {
    "cubic": kernels.Cubic(),
    "median": kernels.Gaussian(),
    "middle": kernels.Gaussian(scale=0.2),
    "window": kernels.Gaussian(scale=0.05),
    "l1": kernels.L1Exponential(),
}
#: For finding power, larger groups are thinned to this many rows.
GROUP_ROWS = 40
MODEL_UNITS, MODEL_ROWS = 1000, 2000  # the most that one draw of the model uses
MEASURED_ROWS = 10_000  # the most that the real tests draw from
DRAWS_PER_ROTATION = 20  # pairs of samples that share one wide rotation
_basis = lru_cache(8)(probes.random_basis)


@study(name="kernels.modelled", version=2, rtol=0.02, atol=1e-6)
def modelled(
    *, pool: Input | np.ndarray, groups: Groups, change: str, strength: float, draw: int, seed: int
) -> dict[str, np.ndarray]:
    """Model each test's power from one subsample and its changed copy. Taught in :doc:`/notebooks/kernels/audit`.

    Parameters
    ----------
    pool, groups
        The reference, as a shipped space or a matrix; and each row's group, numbered from 0, or None.
    change, strength
        "shift", "shrink" or "rotation", and its size as a share of the pool's spread.
    draw, seed
        Together they fix the subsample and the change's direction.

    Returns
    -------
    dict
        For each of the six tests, the four `moments` of its `PowerCurve`.
    """
    rows, stream = _rows(pool), derive_seed(seed, "model", draw)
    units = Units.of(len(rows), groups, at_most=GROUP_ROWS)
    chosen, labels = units.draw(min(MODEL_UNITS, units.holding(MODEL_ROWS)), generator(stream, "units"))
    before = rows[chosen]
    centre = before.mean(axis=0, dtype=np.float64)
    after = fixed_probe(change, strength, centre=centre, spread=pool_spread(rows), seed=stream)(before)
    curves = probes.power_curves(before, after, kernels=KERNELS, groups=labels)
    turned = [(sample - before.mean(axis=0)) @ _basis(len(centre), seed=seed) for sample in (before, after)]
    curves |= probes.power_curves(*turned, kernels={"l1_turned": KERNELS["l1"]}, groups=labels)
    return {name: curve.moments for name, curve in curves.items()}


@study(name="kernels.measured", version=2, rtol=0, atol=2)
def measured(
    *,
    pool: Input | np.ndarray,
    groups: Groups,
    test: str,
    change: str,
    strength: float,
    units: int,
    repeats: int,
    permutations: int,
    alpha: float,
    seed: int,
) -> dict[str, int]:
    """Run a real test on many disjoint pairs of samples, one changed. Taught in :doc:`/notebooks/kernels/audit`.

    Parameters
    ----------
    pool, groups, change, strength, seed
        As in `modelled`.
    test, permutations, alpha
        A name from `KERNELS` or "l1_turned", the test's relabellings, and its level.
    units, repeats
        The rows, or whole groups, in each sample; and the number of pairs of samples.

    Returns
    -------
    dict
        The number of `rejections`.
    """
    rows, rejections = _rows(pool), 0
    available, spread = Units.of(len(rows), groups, at_most=GROUP_ROWS), pool_spread(rows)
    if (count := available.holding(MEASURED_ROWS)) < len(available):
        chosen, available = available.subset(count, generator(seed, "pool"))
        rows = rows[chosen]
    if test == "l1_turned":  # each change has one law in every basis, so the pool is turned first, and once
        rows = (rows - rows.mean(axis=0)) @ _basis(rows.shape[1], seed=seed)
    kernel, centre = KERNELS[test.removesuffix("_turned")], rows.mean(axis=0, dtype=np.float64)
    run = partial(kernels.mmd_test, kernel=kernel, permutations=permutations, alpha=alpha)
    for repeat in range(repeats):
        stream = derive_seed(seed, "measure", test, change, repeat)
        # Only a wide rotation is costly to draw, and wide rotations are much alike.
        if change != "rotation" or rows.shape[1] <= 256 or repeat % DRAWS_PER_ROTATION == 0:
            probe = fixed_probe(change, strength, centre=centre, spread=spread, seed=stream)
        order = generator(stream, "units").permutation(len(available))
        (x, in_x), (y, in_y) = available.gather(order[:units]), available.gather(order[units : 2 * units])
        labels = None if groups is None else (in_x, in_y)
        rejections += run(rows[x], probe(rows[y]), groups=labels, seed=stream).rejected
    return {"rejections": rejections}


@study(name="kernels.scored", version=2, rtol=1e-3)
def scored(
    *, sets: tuple[np.ndarray, np.ndarray], groups: tuple[Any, Any], test: str, permutations: int, seed: int
) -> dict[str, Any]:
    """Score and test one generated set against the reference. Taught in :doc:`/notebooks/kernels/audit`.

    Parameters
    ----------
    sets, groups
        The rows of the reference and of the generated set; and the groups of each, as in `modelled`.
    test, permutations, seed
        A name from `KERNELS`, and the number and seed of the kernel tests' relabellings.

    Returns
    -------
    dict
        "KID", "KAD" and "Fréchet", each as [value, floor, noise s.d., p]; the `p_value` of `test`; `kad_bandwidth`;
        the rows `left_out` of the tests to even the groups; and the Fréchet test's `frechet_permutations` and
        `frechet_rows` a side, which is 0 if it took them all.
    """
    labels = distinct_labels(sets, groups)
    left_out = Samples.checked(labels, disjoint=False, x=sets[0], y=sets[1]).evened().left_out
    chosen = {name: KERNELS[name] for name in ("cubic", "median", test)} | {"kad": ReferenceGaussian()}
    with warnings.catch_warnings(action="ignore", category=kernels.SharedRowsWarning):
        tests = kernels.mmd_tests(*sets, kernels=chosen, permutations=permutations, groups=labels, seed=seed)
        kid, kad, bandwidth = tests["cubic"].statistic, 100 * tests["kad"].statistic, tests["kad"].bandwidth
        if left_out:  # the scores still use every row
            score = kernels.kad(*sets, groups=labels)
            kid, kad, bandwidth = kernels.kid(*sets, groups=labels).value, score.value, score.bandwidth
        frechet, subsampled = frechet_with_floor(sets, groups, are_even=not left_out, seed=seed)
    # Over all relabellings an unbiased MMD² averages exactly 0. KAD's own bandwidth depends on the labels,
    # so its p-value comes from the pooled median, which keeps the test exact.
    return {
        "KID": [kid, 0, tests["cubic"].null_sd, tests["cubic"].p_value],
        "KAD": [kad, 0, 100 * tests["kad"].null_sd, tests["median"].p_value],
        "Fréchet": frechet,
        "frechet_rows": FRECHET_ROWS if subsampled else 0,
        "frechet_permutations": FRECHET_PERMUTATIONS,
        "left_out": left_out,
        "kad_bandwidth": bandwidth,
        "p_value": tests[test].p_value,
    }


@study(name="kernels.ranked", version=2, rtol=1e-3)
def ranked(
    *, sets: tuple[np.ndarray, ...], groups: tuple[Any, ...], kad_bandwidth: float, alpha: float
) -> dict[str, list[float]]:
    """Run `closer_test` for KID and KAD in one pass. Taught in :doc:`/notebooks/kernels/audit`.

    Parameters
    ----------
    sets, groups
        The rows of the reference and of two generated sets; and the groups of each, as in `modelled`.
    kad_bandwidth, alpha
        KAD's σ, and one less the coverage of the intervals.

    Returns
    -------
    dict
        "KID" and "KAD": the second set's score less the third's, as [value, low, high, p].
    """
    labels = distinct_labels(sets, groups)
    samples = Samples.checked(labels, disjoint=False, reference=sets[0], a=sets[1], b=sets[2])
    chosen = [KERNELS["cubic"], kernels.Gaussian(bandwidth=kad_bandwidth)]
    kid, kad = compare(samples, chosen, alpha, Backend(), distances=False)
    return {
        "KID": [*astuple(kid.interval), kid.p_value],
        "KAD": [*(100 * value for value in astuple(kad.interval)), kad.p_value],
    }


def _rows(pool: Input | np.ndarray) -> np.ndarray:
    return load_space(pool).rows if isinstance(pool, Input) else np.asarray(pool)
