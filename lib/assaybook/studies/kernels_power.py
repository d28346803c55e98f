"""One repeat of the paper's protocol: draw two samples, change one, and test or score the pair."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from assaybook import kernels, probes
from assaybook.base.devices import choose_device
from assaybook.base.errors import InputError, unknown
from assaybook.base.seeds import derive_seed, generator
from assaybook.datasets.kernels.pools import Probe, apply_probe, draw, probe_name
from assaybook.kernels.floors import FRECHET_PERMUTATIONS, FRECHET_ROWS
from assaybook.lab.inputs import Input
from assaybook.lab.spaces import load_space
from assaybook.lab.trials import study

__all__ = ["on_features", "on_gaussians", "rejections", "rotation_parts", "scores", "transport"]

Tests = Sequence[str | Callable[..., Any]]
KERNELS: dict[str, Any] = {
    "cubic": "cubic",
    "median": "gaussian",
    "window": kernels.Gaussian(scale=0.05),
    "l1": "l1_exponential",
    "l2": "l2_exponential",
    "matern": "matern",
    "rational_quadratic": "rational_quadratic",
}


@study(name="kernels.rejections", version=1)
def rejections(
    *,
    space: Input,
    probe: Probe,
    strength: float,
    n: int,
    repeat: int,
    tests: Tests,
    permutations: int,
    alpha: float,
    seed: int,
    view: str | int = "native",
) -> dict[str, bool]:
    """Whether each test tells two samples apart, after a probe has changed the second. It runs on the CPU.

    Taught in :doc:`/notebooks/kernels/sensitivity_grid`.

    Parameters
    ----------
    space, probe, strength, n, repeat, seed
        The two samples, as :func:`assaybook.datasets.kernels.draw` makes them. The probe may be your own function.
    tests
        Single kernels: `"cubic"`, `"median"`, `"window"`, `"l1"`, `"l2"`, `"matern"`, `"rational_quadratic"`,
        `"c=0.2"` for a Gaussian at that multiple of the median squared distance, and at most one `function(a, b)`
        of your own. Tests with their published budgets: `"mmdagg"`, `"gaussian_agg"` (its Gaussians only), `"fuse"`
        and `"frechet"` (390 rows a side, 100 permutations). Also `"mmdagg_short"`, `"classifier"` and `"learned"`.
    permutations
        Deals of the labels, in each test that has no published budget.
    alpha
        The level: a test rejects when its p-value is at most this.
    view
        The axes along which both samples are described: the encoder's `"native"` ones, one `"random"` orthonormal
        basis, or that many principal axes of the whole pool.

    Returns
    -------
    dict of str to bool
        Whether each test rejects, under its name. Your own kernel stands under `"own"`.
    """
    x, y = draw(space, probe, strength, n=n, repeat=repeat, seed=seed)
    if view != "native":
        width = x.shape[1]
        basis = (
            _principal_axes(space, min(view, width)) if isinstance(view, int) else shared_basis(width, seed)
        )
        x, y = x @ basis, y @ basis
    deals = derive_seed(seed, space.name, probe_name(probe), repeat)
    return _rejected(tests, x, y, permutations, alpha=alpha, seed=deals, device="cpu")


@study(name="kernels.scores", version=1, rtol=1e-3, atol=1e-5)
def scores(
    *, space: Input, probe: Probe, strength: float, n: int, repeat: int, seed: int
) -> dict[str, float]:
    """KID and KAD of two samples, after a probe has changed the second.

    Taught in :doc:`/notebooks/kernels/sensitivity_grid`.

    Parameters
    ----------
    space, probe, strength, n, repeat, seed
        The two samples, as :func:`assaybook.datasets.kernels.draw` makes them.

    Returns
    -------
    dict of str to float
        `"KID"`, which is unscaled, and `"KAD"`, which is multiplied by 100.
    """
    x, y = draw(space, probe, strength, n=n, repeat=repeat, seed=seed)
    return {"KID": kernels.kid(x, y).value, "KAD": kernels.kad(x, y).value}


@study(name="kernels.transport", version=1, rtol=5e-3)
def transport(
    *, space: Input, probe: Probe, strength: float, n: int, repeat: int, seed: int
) -> dict[str, float]:
    """How far a probe moves a sample, beside a shift of the same strength.

    Taught in :doc:`/notebooks/kernels/sensitivity_grid`.

    Parameters
    ----------
    space, probe, strength, n, repeat, seed
        The sample and its probe, as for :func:`assaybook.datasets.kernels.draw`.

    Returns
    -------
    dict of str to float
        `"ratio"`, the probe's Wasserstein distance over the shift's, and `"matched"`, the strength that makes it 1.
    """
    _, y = draw(space, "none", strength, n=n, repeat=repeat, seed=seed)
    change = partial(apply_probe, probe, seed=derive_seed(seed, probe_name(probe), repeat), spare=y)
    distance = probes.wasserstein(y, probes.shift(y, strength))
    return {
        "ratio": probes.wasserstein(y, change(y, strength)) / distance,
        "matched": probes.match_strength(change, y, distance),
    }


@study(name="kernels.rotation_parts", version=1)
def rotation_parts(
    *, space: Input, strength: float, n: int, repeat: int, permutations: int, alpha: float, seed: int
) -> dict[str, bool]:
    """Whether the ℓ1 kernel detects a rotation, and each of three controls that keep only a part of it.

    A feature's *marginal* is the distribution of its values alone. Taught in
    :doc:`/notebooks/kernels/kernel_families`.

    Parameters
    ----------
    space, strength, n, repeat, permutations, alpha, seed
        As for `rejections`.

    Returns
    -------
    dict of str to bool
        Whether the test rejects when the second sample has the `"whole"` rotation; the rotated `"marginals_only"`;
        or the rotation with its `"marginals_restored"`. `"gaussian_rows"` is the whole rotation again, after both
        samples have given way to Gaussian rows with the mean and covariance of the two together.
    """
    x, y = draw(space, "none", strength, n=n, repeat=repeat, seed=seed)
    stream = derive_seed(seed, space.name, "rotation parts", repeat)
    rotation = probes.Rotation(x.shape[1], strength, seed=stream)
    rotated = rotation(y)
    gaussian_x, gaussian_y = np.split(_gaussian_like(np.vstack([x, y]), derive_seed(stream, "rows")), 2)
    pairs = {
        "whole": (x, rotated),
        "marginals_only": (x, _with_marginals(y, of=rotated)),
        "marginals_restored": (x, _with_marginals(rotated, of=y)),
        "gaussian_rows": (gaussian_x, rotation(gaussian_y)),
    }
    return {
        name: _rejected(["l1"], *pair, permutations, alpha=alpha, seed=stream, device="cpu")["l1"]
        for name, pair in pairs.items()
    }


@study(name="kernels.on_features", version=1)
def on_features(
    *,
    space: Input,
    probe: Probe,
    strength: float,
    n: int,
    repeat: int,
    tests: Tests,
    permutations: int,
    alpha: float,
    seed: int,
) -> dict[str, bool]:
    """The trial of `rejections` with independent draws at each sample size, and on a GPU if there is one.

    Taught in :doc:`/notebooks/kernels/sample_size`.

    Parameters
    ----------
    space, probe, strength, n, repeat, tests, permutations, alpha, seed
        As for `rejections`.

    Returns
    -------
    dict of str to bool
        Whether each test rejects, under its name.
    """
    stream = derive_seed(seed, "size", n)
    x, y = draw(space, probe, strength, n=n, repeat=repeat, seed=stream)
    deals = derive_seed(stream, probe_name(probe), repeat)
    return _rejected(tests, x, y, permutations, alpha=alpha, seed=deals, device=choose_device())


@study(name="kernels.on_gaussians", version=1)
def on_gaussians(
    *,
    width: int,
    decay: float,
    strength: float,
    n: int,
    repeat: int,
    tests: Tests,
    permutations: int,
    alpha: float,
    seed: int,
) -> dict[str, bool]:
    """Whether each test sees the rotation of a fresh Gaussian sample. It uses a GPU if there is one.

    Taught in :doc:`/notebooks/kernels/sample_size`.

    Parameters
    ----------
    width, decay
        The Gaussian has `width` axes, and the k-th has variance k to the power −`decay`.
    strength, n, repeat, tests, permutations, alpha, seed
        As for `rejections`.

    Returns
    -------
    dict of str to bool
        Whether each test rejects, under its name.
    """
    stream = derive_seed(seed, "gaussians", n, repeat)
    spreads = np.arange(1, width + 1, dtype=np.float32) ** (-decay / 2)
    x, y = generator(stream).standard_normal((2, n, width), np.float32) * spreads
    y = probes.rotate(y, strength, seed=stream)
    return _rejected(tests, x, y, permutations, alpha=alpha, seed=stream, device=choose_device())


@lru_cache(8)
def shared_basis(width: int, seed: int) -> np.ndarray:
    """`probes.random_basis`, drawn once for all the trials that use it."""
    return probes.random_basis(width, seed=seed)


@cache
def _principal_axes(space: Input, count: int) -> np.ndarray:
    return probes.principal_axes(load_space(space).rows, count)[1].T


def _with_marginals(rows: np.ndarray, *, of: np.ndarray) -> np.ndarray:
    """Each column of `of`, reordered to rise and fall with the same column of `rows`."""
    changed = np.empty_like(of)
    np.put_along_axis(changed, np.argsort(rows, axis=0, kind="stable"), np.sort(of, axis=0), axis=0)
    return changed


def _gaussian_like(rows: np.ndarray, seed: int) -> np.ndarray:
    """As many independent rows from the Gaussian with the mean and covariance of these."""
    mean = rows.mean(axis=0)
    weights = generator(seed).standard_normal((len(rows), len(rows)), np.float32) / len(rows) ** 0.5
    return mean + weights @ (rows - mean)


def _rejected(
    tests: Tests, x: np.ndarray, y: np.ndarray, permutations: int, *, alpha: float, seed: int, device: Any
) -> dict[str, bool]:
    """Whether each of the tests that `rejections` lists rejects. The single kernels share one pass."""
    if 1 / (permutations + 1) > alpha:  # every count would be 0, and would read as a test that misses
        raise InputError(f"with {permutations} permutation(s) no p-value can be as low as alpha = {alpha:g}")
    if sum(map(callable, tests)) > 1:
        raise InputError("tests can hold one kernel of your own; give each a case of its own")
    # Swaps are the authors' choice, which is valid here because drawn rows are in random order.
    resampling = "swap" if len(x) == len(y) else "permutation"
    mmdagg = partial(kernels.mmdagg, x, y, grid="published", resampling=resampling, device=device)
    few = x[:FRECHET_ROWS], y[: len(y) * min(FRECHET_ROWS, len(x)) // len(x)]  # in the sets' own proportion
    others: dict[str, Any] = {
        "mmdagg": mmdagg,
        "mmdagg_short": partial(mmdagg, permutations=permutations),
        "gaussian_agg": partial(mmdagg, families=["gaussian"]),
        "fuse": partial(kernels.mmd_fuse, x, y, device=device),
        "frechet": partial(kernels.frechet_test, *few, permutations=FRECHET_PERMUTATIONS),
        "classifier": partial(kernels.classifier_test, x, y, permutations=permutations),
        "learned": partial(kernels.learned_kernel_test, x, y, permutations=permutations),
    }
    single: dict[str, Any] = {}
    results = {}
    for test in tests:
        if callable(test):
            single["own"] = test
        elif test in KERNELS:
            single[test] = KERNELS[test]
        elif test.startswith("c="):
            single[test] = kernels.Gaussian(scale=float(test.removeprefix("c=")))
        elif test in others:
            results[test] = others[test](alpha=alpha, seed=seed)
        else:
            raise unknown("test", test, [*KERNELS, *others])
    if single:
        results |= kernels.mmd_tests(
            x, y, kernels=single, permutations=permutations, alpha=alpha, seed=seed, device=device
        )
    return {name: result.rejected for name, result in results.items()}
