"""Probes of lost diversity: a thinned mode, collapse towards cluster centres, and copied rows.

None is matched in transport distance.
"""

from typing import Any, Literal

import numpy as np

from assaybook.base.checks import real_number, whole_number
from assaybook.base.errors import InputError, unknown
from assaybook.base.seeds import derive_seed, generator
from assaybook.kernels.samples import as_rows
from assaybook.probes.geometry import centred

Construction = Literal["raw", "centred", "refilled", "quietest"]
#: The ways in which `drop_mode` can thin a cluster.
CONSTRUCTIONS: tuple[Construction, ...] = ("raw", "centred", "refilled", "quietest")


def cluster(x: Any, clusters: int = 10, *, seed: int = 0) -> np.ndarray:
    """Each row's k-means cluster.

    Pass the result as `clusters` to use one clustering for several probes. Taught in
    :doc:`/notebooks/kernels/structured_probes`.

    Parameters
    ----------
    x
        The sample, of shape (n, d): one row per point.
    clusters
        The number of clusters, at most that of the distinct rows.
    seed
        Fixes the starting centres.

    Returns
    -------
    numpy.ndarray
        Labels from 0 up, of shape (n,).
    """
    from sklearn.cluster import KMeans

    rows = as_rows(x)
    distinct = len({row.tobytes() for row in rows})
    if whole_number(clusters, "clusters") > distinct:
        raise InputError(f"x has {distinct} distinct rows, too few for {clusters} clusters")
    return KMeans(clusters, n_init=1, random_state=derive_seed(seed, "cluster") % 2**32).fit_predict(rows)


def drop_mode(
    x: Any,
    fraction: float = 0.5,
    *,
    construction: Construction = "raw",
    reserve: Any = None,
    clusters: Any = 10,
    seed: int = 0,
) -> np.ndarray:
    """Remove a random part of one cluster, as a generator that neglects a mode would.

    Taught in :doc:`/notebooks/kernels/structured_probes`.

    Parameters
    ----------
    x
        The sample, of shape (n, d): one row per point.
    fraction
        The share of the cluster's rows to remove, from 0 to 1; the count is rounded up.
    construction
        "raw" thins the largest cluster, which moves the mean. "centred" then moves the rows back to the mean of
        `x`. "refilled" replaces the removed rows by rows of `reserve` that lie outside that cluster. "quietest" is
        as "raw", but thins the cluster whose loss is expected to move the mean least.
    reserve
        For "refilled": more rows of the same kind and width, none of them in `x`.
    clusters
        The number of k-means clusters to find, or a label for each row, such as `cluster` gives.
    seed
        Fixes the clustering and the choice of rows.

    Returns
    -------
    numpy.ndarray
        The rows that are left, in the precision of `x`. They are fewer than n unless "refilled".
    """
    rows = as_rows(x)
    fraction = real_number(fraction, "fraction", low=0, high=1)
    if construction not in CONSTRUCTIONS:
        raise unknown("construction", construction, CONSTRUCTIONS)
    if construction == "refilled" and reserve is None:
        raise InputError("the refilled construction needs a reserve: more rows of the same kind, none in x")
    labels, centres = _clustering(rows, clusters, seed)
    sizes = np.bincount(labels)
    losses = np.ceil(np.round(fraction * sizes, 9)).astype(int)
    if construction == "quietest":
        offsets = np.linalg.norm(centres - rows.mean(axis=0), axis=1)
        chosen = int(np.argmin(offsets * losses / np.maximum(len(rows) - losses, 1)))
    else:
        chosen = int(np.argmax(sizes))
    if len(rows) - losses[chosen] < 2:
        raise InputError(f"removing {losses[chosen]} of {len(rows)} rows leaves fewer than 2")
    rng = generator(seed, "drop mode")
    dropped = rng.permutation(np.flatnonzero(labels == chosen))[: losses[chosen]]
    if construction == "refilled":
        refilled = rows.copy()
        refilled[dropped] = _outside(
            _same_width(reserve, "reserve", rows), centres, chosen, len(dropped), rng
        )
        return refilled
    kept = np.delete(rows, dropped, axis=0)
    if construction == "centred":
        return centred(kept) + rows.mean(axis=0, dtype=np.float64).astype(rows.dtype)
    return kept


def collapse(x: Any, strength: float, *, clusters: Any = 10, seed: int = 0) -> np.ndarray:
    """Pull each row towards its own cluster's centre c, to c + (1 − s)(x − c).

    The mean stays where it was. Taught in :doc:`/notebooks/kernels/structured_probes`.

    Parameters
    ----------
    x
        The sample, of shape (n, d): one row per point.
    strength
        s, from 0 to 1: the share of the way that each row moves.
    clusters
        The number of k-means clusters to find, or a label for each row, such as `cluster` gives.
    seed
        Fixes the clustering.

    Returns
    -------
    numpy.ndarray
        The changed rows, of shape (n, d), in the precision of `x`.

    Examples
    --------
    >>> collapse([[0.0], [2.0], [10.0], [12.0]], 0.5, clusters=2).ravel().tolist()
    [0.5, 1.5, 10.5, 11.5]
    """
    rows = as_rows(x)
    strength = real_number(strength, "strength", low=0, high=1)
    labels, centres = _clustering(rows, clusters, seed)
    return rows - strength * (rows - centres[labels])


def inject_copies(
    x: Any, fraction: float, *, source: Any = None, originals: int | None = None, seed: int = 0
) -> np.ndarray:
    """Overwrite some of the rows with exact copies of others.

    Taught in :doc:`/notebooks/kernels/model_pairs`.

    Parameters
    ----------
    x
        The sample, of shape (n, d): one row per point.
    fraction
        The share of the rows to overwrite, from 0 to 1.
    source
        Rows of width d to copy from, as a generator does that has memorised its data. By default the rows of `x`
        that stay, as one does that repeats itself.
    originals
        The most different rows to copy; by default there is no limit. Each is used equally often.
    seed
        Fixes which rows are overwritten, and by which.

    Returns
    -------
    numpy.ndarray
        The changed rows, of shape (n, d), in the precision of `x`.
    """
    rows = as_rows(x)
    count = round(real_number(fraction, "fraction", low=0, high=1) * len(rows))
    rng = generator(seed, "copies")
    order = rng.permutation(len(rows))
    pool = rows[order[count:]] if source is None else _same_width(source, "source", rows)
    if not len(pool):
        raise InputError(f"fraction {fraction:g} leaves no row of x to copy")
    limit = None if originals is None else whole_number(originals, "originals")
    result = rows.copy()
    result[order[:count]] = pool[np.resize(rng.permutation(len(pool))[:limit], count)]
    return result


def _clustering(rows: np.ndarray, clusters: Any, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Labels from 0 up, and the mean of each cluster."""
    whole_number(seed, "seed", at_least=0)
    labels = cluster(rows, clusters, seed=seed) if np.ndim(clusters) == 0 else np.asarray(clusters)
    if labels.shape != (len(rows),):
        raise InputError(f"clusters must be a number, or one label for each of the {len(rows)} rows")
    names, labels = np.unique(labels, return_inverse=True)
    centres = [rows[labels == label].mean(axis=0, dtype=np.float64) for label in range(len(names))]
    return labels, np.array(centres, rows.dtype)


def _same_width(values: Any, name: str, rows: np.ndarray) -> np.ndarray:
    other = as_rows(values, name)
    if other.shape[1] != rows.shape[1]:
        raise InputError(f"{name} has {other.shape[1]} features and x has {rows.shape[1]}")
    return other


def _outside(
    reserve: np.ndarray, centres: np.ndarray, chosen: int, count: int, rng: np.random.Generator
) -> np.ndarray:
    """`count` random rows of the reserve whose nearest centre is not the chosen one."""
    from scipy.spatial.distance import cdist

    eligible = np.flatnonzero(cdist(reserve, centres, "sqeuclidean").argmin(axis=1) != chosen)
    if len(eligible) < count:
        raise InputError(
            f"reserve has {len(eligible)} rows outside the thinned cluster, and {count} are needed"
        )
    return reserve[rng.permutation(eligible)[:count]]
