"""One repeat of the paper's protocol: draw two samples from a pool, change one, and test.

A repeat's draws follow from its space, probe, strength and number. They do not depend on the tests or the
view, so those are always compared on the same data.
"""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from assaybook import kernels, probes
from assaybook.base.errors import InputError
from assaybook.base.seeds import derive_seed, generator
from assaybook.lab.inputs import Input
from assaybook.lab.spaces import load_space
from assaybook.lab.trials import study

KERNELS: dict[str, Any] = {
    "cubic": "cubic",
    "median": "gaussian",
    "window": kernels.Gaussian(scale=0.05),
    "l1": "l1_exponential",
    "l2": "l2_exponential",
    "matern": "matern",
    "rational_quadratic": "rational_quadratic",
}
# The paper's smaller budget for the Fréchet test.
FRECHET_ROWS, FRECHET_PERMUTATIONS = 390, 100


def _probe(
    name: str, y: np.ndarray, strength: float, seed: int, reserve: Callable[[], np.ndarray]
) -> np.ndarray:
    if name.startswith("drop_"):
        construction: Any = name.removeprefix("drop_")
        spare = reserve() if construction == "refilled" else None
        return probes.drop_mode(y, strength, construction=construction, reserve=spare, seed=seed)
    changes: dict[str, Callable[[np.ndarray, float], np.ndarray]] = {
        "none": lambda rows, _: rows,
        "shift": partial(probes.shift, seed=seed),
        "shrink": probes.shrink,
        "rotation": partial(probes.rotate, seed=seed),
        "rank2": partial(probes.rotate_planes, planes=[(0, 9)]),
        "inflate": probes.inflate,
        "deflate": probes.deflate,
        "inflate_random": partial(probes.inflate, direction="random", seed=seed),
        "collapse": partial(probes.collapse, seed=seed),
    }
    return changes[name](y, strength)


def _rows(space: Input, n: int) -> np.ndarray:
    rows = load_space(space).rows
    if 2 * n > len(rows):
        raise InputError(f"{space.name} has {len(rows):,} rows, so n can be at most {len(rows) // 2:,}")
    return rows


def pools_for(names: Sequence[str], n: int) -> list[Input]:
    """The named spaces, once each. One too small for two samples of `n` is refused before any trial."""
    pools = [Input(name) for name in dict.fromkeys(names)]
    for pool in pools:
        _rows(pool, n)
    return pools


def draw(space: Input, probe: str, strength: float, n: int, repeat: int, seed: int) -> tuple[np.ndarray, ...]:
    """Two disjoint samples of `n` rows, the second changed by the probe."""
    rows = _rows(space, n)
    own = derive_seed(seed, space.name, probe, float(strength), repeat)
    first, second, rest = np.split(generator(own).permutation(len(rows)), [n, 2 * n])
    return rows[first], _probe(probe, rows[second], strength, own, lambda: rows[rest[:n]])


@lru_cache(8)
def shared_basis(width: int, seed: int) -> np.ndarray:
    """`probes.random_basis`, drawn once for all the trials that use it."""
    return probes.random_basis(width, seed=seed)


@cache
def _axes(space: Input, count: int) -> np.ndarray:
    return probes.principal_axes(load_space(space).rows, count)[1].T


def run(
    tests: Sequence[str],
    x: np.ndarray,
    y: np.ndarray,
    *,
    permutations: int = 500,
    alpha: float = 0.05,
    seed: int = 0,
    device: Any = "cpu",
) -> dict[str, kernels.TestResult]:
    """Each named test on the same samples.

    A test is a name in `KERNELS`, `c=0.2` for a Gaussian kernel at that multiple of the median squared distance,
    or one of the others below. Those that are not handed `permutations` keep their published budgets.
    """
    single = {name: KERNELS[name] for name in tests if name in KERNELS}
    single |= {name: kernels.Gaussian(scale=float(name[2:])) for name in tests if name.startswith("c=")}
    # The authors' choice, which is valid here because drawn rows are in random order.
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
    found = {name: others[name](alpha=alpha, seed=seed) for name in tests if name not in single}
    if single:
        found |= kernels.mmd_tests(
            x, y, kernels=single, permutations=permutations, alpha=alpha, seed=seed, device=device
        )
    return {name: found[name] for name in tests}


def check_can_reject(permutations: int, alpha: float) -> None:
    """Refuse a design in which every count would be 0, and would read as a test that misses."""
    if 1 / (permutations + 1) > alpha:
        raise InputError(f"with {permutations} permutation(s) no p-value can be as low as alpha = {alpha:g}")


def rejected(tests: Sequence[str], x: np.ndarray, y: np.ndarray, **options: Any) -> dict[str, bool]:
    """Whether each test of `run` rejects. The options must include `permutations` and `alpha`."""
    check_can_reject(options["permutations"], options["alpha"])
    return {name: result.rejected for name, result in run(tests, x, y, **options).items()}


@study(name="kernels.rejections", version=1)
def rejections(
    *,
    space: Input,
    probe: str,
    strength: float,
    n: int,
    repeat: int,
    tests: Sequence[str],
    permutations: int,
    alpha: float,
    seed: int,
    view: str | int = "native",
) -> dict[str, bool]:
    """Whether each test of `run` rejects.

    Both samples are seen in their `native` basis, in one `random` orthonormal basis, or on that many principal
    axes of the whole pool.
    """
    x, y = draw(space, probe, strength, n, repeat, seed)
    if view != "native":
        basis = (
            _axes(space, min(view, x.shape[1])) if isinstance(view, int) else shared_basis(x.shape[1], seed)
        )
        x, y = x @ basis, y @ basis
    own = derive_seed(seed, space.name, probe, repeat)
    return rejected(tests, x, y, permutations=permutations, alpha=alpha, seed=own)


@study(name="kernels.scores", version=1, rtol=1e-3, atol=1e-5)
def scores(*, space: Input, probe: str, strength: float, n: int, repeat: int, seed: int) -> dict[str, float]:
    """KID and KAD as they are reported."""
    x, y = draw(space, probe, strength, n, repeat, seed)
    return {"KID": kernels.kid(x, y).value, "KAD": kernels.kad(x, y).value}


@study(name="kernels.transport", version=1, rtol=5e-3)
def transport(
    *, space: Input, probe: str, strength: float, n: int, repeat: int, seed: int
) -> dict[str, float]:
    """A probe's Wasserstein distance over that of the shift, and the strength at which the two are equal."""
    _, y = draw(space, "none", strength, n, repeat, seed)
    change = partial(_probe, probe, seed=derive_seed(seed, probe, repeat), reserve=lambda: y)
    distance = probes.wasserstein(y, probes.shift(y, strength))
    return {
        "ratio": probes.wasserstein(y, change(y, strength)) / distance,
        "matched": probes.match_strength(change, y, distance),
    }
