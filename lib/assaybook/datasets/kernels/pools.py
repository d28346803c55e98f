"""The data of one trial: two disjoint samples from a pool of embeddings, the second changed by a probe."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from assaybook import probes
from assaybook.base.checks import as_array, whole_number
from assaybook.base.errors import InputError, unknown
from assaybook.base.own import own_name
from assaybook.base.seeds import derive_seed, generator
from assaybook.lab.inputs import Input
from assaybook.lab.spaces import load_space

Probe = str | Callable[..., Any]


def pools_for(names: Sequence[str], n: int) -> list[Input]:
    """The named pools, once each. One that is too small for two samples is refused before any trial runs.

    Taught in :doc:`/notebooks/kernels/sensitivity_grid`.

    Parameters
    ----------
    names
        Embedding spaces of the registry, such as `"music-whisper"`.
    n
        The number of rows that each of a trial's two samples will have.

    Returns
    -------
    list of Input
        The pools, in the order given.
    """
    pools = [Input(name) for name in dict.fromkeys(names)]
    for pool in pools:
        _rows(pool, n)
    return pools


def draw(
    space: Input, probe: Probe, strength: float, *, n: int, repeat: int, seed: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Two disjoint samples from a pool, the second changed by a probe.

    The rows follow from the space, the probe's name, the strength, the repeat and the seed. So every test that is
    run on one case meets the same data. All the probes that are given as functions meet the same rows.
    Taught in :doc:`/notebooks/kernels/sensitivity_grid`.

    Parameters
    ----------
    space
        The pool, such as `Input("music-whisper")`.
    probe
        `"none"`, `"shift"`, `"shrink"` or `"rotation"`; `"rank2"`, which turns the first principal axis towards the
        tenth; `"inflate"`, `"deflate"`, `"inflate_random"` or `"collapse"`; or `"drop_"` and a construction of
        `probes.drop_mode`, such as `"drop_raw"`. Or a function of your own, `function(rows, strength, *, seed)`,
        which returns at least two rows of the same width. Its seed is below 2³².
    strength
        The strength of the probe. For a dropped mode, the share of the cluster that is removed.
    n
        Rows in each sample before the probe, at most half the pool.
    repeat
        The number of this pair of samples. Each number gives another.
    seed
        The seed of the whole experiment.

    Returns
    -------
    tuple of two numpy.ndarray
        The untouched sample, of shape (n, features), and the changed one, which a probe may have thinned.

    Examples
    --------
    >>> x, y = draw(Input("music-logmel"), "shrink", 0.5, n=200, repeat=0)
    >>> x.shape, y.shape
    ((200, 160), (200, 160))
    """
    rows = _rows(space, n)
    stream = derive_seed(seed, space.name, probe_name(probe), float(strength), repeat)
    first, second, rest = np.split(generator(stream).permutation(len(rows)), [n, 2 * n])
    spare = rows[rest[:n]] if probe == "drop_refilled" else None
    return rows[first], apply_probe(probe, rows[second], strength, seed=stream, spare=spare)


def probe_name(probe: Probe) -> str:
    """The name from which a probe's seeds follow. Renaming a user's function changes none of them."""
    return probe if isinstance(probe, str) else "own"


def apply_probe(
    probe: Probe, rows: np.ndarray, strength: float, *, seed: int, spare: np.ndarray | None = None
) -> np.ndarray:
    """The rows after a probe of `draw`. Only the refilling of a dropped mode needs `spare` rows."""
    if not isinstance(probe, str):
        return _apply_own(probe, rows, strength, seed)
    if probe.startswith("drop_"):
        construction: Any = probe.removeprefix("drop_")
        return probes.drop_mode(rows, strength, construction=construction, reserve=spare, seed=seed)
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
    if probe not in changes:
        raise unknown("probe", probe, changes)
    return changes[probe](rows, strength)


def _apply_own(probe: Callable[..., Any], rows: np.ndarray, strength: float, seed: int) -> np.ndarray:
    name = f"the probe {own_name(probe)}"
    try:
        inspect.signature(probe).bind(rows, strength, seed=seed)
    except TypeError as error:
        raise InputError(f"{name} must be a function(rows, strength, *, seed): {error}") from None
    # scikit-learn and NumPy's older generator take seeds of 32 bits only.
    returned = probe(rows.copy(), strength, seed=seed % 2**32)
    if returned is None:
        raise InputError(f"{name} returned nothing; it must return the changed rows")
    changed = as_array(returned, f"the result of {name}", ndim=2)
    if len(changed) < 2 or changed.shape[1] != rows.shape[1]:
        raise InputError(
            f"{name} must return at least 2 rows of {rows.shape[1]} features; their shape is {changed.shape}"
        )
    return changed


def _rows(space: Input, n: int) -> np.ndarray:
    rows = load_space(space).rows
    if 2 * whole_number(n, "n") > len(rows):
        raise InputError(f"{space.name} has {len(rows):,} rows, so n can be at most {len(rows) // 2:,}")
    return rows
