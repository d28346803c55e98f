"""Opening the sets of the audit, and refusing those on which it would mean nothing."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from assaybook import kernels, probes
from assaybook.base.audio import SOUNDS
from assaybook.base.embeddings import ARRAYS, Embeddings, read_embeddings, read_groups
from assaybook.base.errors import InputError
from assaybook.base.files import files_in
from assaybook.base.images import IMAGES
from assaybook.base.seeds import generator
from assaybook.base.stats import wilson
from assaybook.datasets.kernels.tunes import samples_at
from assaybook.kernels.relative import FEWEST_GROUPS
from assaybook.kernels.samples import Samples
from assaybook.lab.encoders import embed_folder
from assaybook.lab.inputs import Input
from assaybook.lab.spaces import is_space, load_space, read_space
from assaybook.probes.geometry import centred
from assaybook.probes.power import FEWEST_UNITS

__all__ = ["EXAMPLE", "open_sets"]

FEWEST_ROWS = 50
WIDEST = 16_384  # a rotation is a square matrix of this side, 1 GB
NEIGHBOURS_TRIED = 10_000
#: The reference of the book's example: folk tunes, as counts of short note patterns.
EXAMPLE = Input("tunes-ngrams")


def open_sets(
    embeddings: str | None,
    generated: Sequence[str] = (),
    *,
    groups: str | None = None,
    group_size: int | None = None,
    encoder: str | None = None,
    clip_seconds: float = 2.0,
    white: float | None = None,
    **reading: Any,
) -> tuple[Embeddings, list[Embeddings]]:
    """Read and check the audit's reference and generated sets.

    A set that is too small, too wide or degenerate is refused. Repeated rows, shared rows, heavy tails and signs
    of missing groups are added to its `notes`. Taught in :doc:`/notebooks/kernels/audit`; :doc:`/book/manual/audit`
    lists the formats.

    Parameters
    ----------
    embeddings
        The path of the reference: an array file, a table, or a folder of arrays, images or audio. None gives the
        book's example, with two generated sets.
    generated
        The paths of the generated sets, in any form that the reference may take.
    groups
        The path of a file with a label for each row of the reference.
    group_size
        For generated sets that carry no groups, how many consecutive rows are cut from one output.
    encoder
        For folders of images or audio, a model's hub name or folder.
    clip_seconds
        For folders of audio, the length of the clips that each file is cut into.
    white
        For images of over 8 bits, the pixel value that is white.
    **reading
        Options for tables, passed to `read_embeddings`: `features`, `header`, `separator` and `decimal`.

    Returns
    -------
    tuple of Embeddings and list of Embeddings
        The reference, and the generated sets. Each has a `name` of its own, `rows` of one width, and `groups`
        that are numbered from 0, or None.
    """
    if embeddings is None:
        if generated or groups or group_size or encoder:
            raise InputError(
                "generated, groups, group_size and encoder need a reference: give `embeddings` too"
            )
        model = Input("tunes-generated")
        samples = [Embeddings(f"GRU at temperature {t:g}", samples_at(model, t)[:780]) for t in (0.8, 1.0)]
        return Embeddings("folk tunes", load_space(EXAMPLE).rows), samples
    paths = [Path(path) for path in (embeddings, *generated)]
    names = _distinct_names(paths)
    if encoder and not any(map(_holds_media, paths)):
        raise InputError("encoder is for folders of images or audio, and none of the sets is one")
    sets = [
        embed_folder(path, encoder, clip_seconds=clip_seconds, white=white)
        if encoder and _holds_media(path)
        else _open(path, reading)
        for path in paths
    ]
    sets = [_aligned(found, sets[0]) for found in sets]
    if groups:
        sets[0] = replace(sets[0], groups=read_groups(groups, len(sets[0].rows)))
    if group_size and all(found.groups is not None for found in sets[1:]):
        raise InputError("group_size is for generated sets that carry no groups, and there is none")
    sets[1:] = [_grouped(found, group_size) for found in sets[1:]]
    reference, *others = map(_tidy, sets, names, strict=True)
    for found, path in zip(sets[1:], paths[1:], strict=True):
        one_array = path.is_file() or len(files_in(path, ARRAYS)) == 1
        if reference.groups is not None and found.groups is None and one_array:
            raise InputError(
                f"the reference's rows come in groups, and those of {path} have none. Set group_size to the number "
                "of consecutive rows that are cut from one output, or to 1 if each is independent"
            )
    _check_size(reference, FEWEST_ROWS, FEWEST_UNITS)
    if reference.rows.shape[1] > WIDEST:
        raise InputError(
            f"{reference.name} has {len(reference.rows):,} rows of {reference.rows.shape[1]:,} features, and the "
            f"audit takes at most {WIDEST:,} features. Pool them first, or transpose it if its columns are samples"
        )
    reference = _with_repeats(reference, is_reference=True)
    reference = _with_neighbours(_with_outliers(reference), "groups")
    others = [_with_neighbours(_with_repeats(other, is_reference=False), "group_size") for other in others]
    for other in others:
        _check_size(other, FEWEST_GROUPS, FEWEST_GROUPS)
    return reference, [_with_overlap(other, [reference, *others[:i]]) for i, other in enumerate(others)]


def _holds_media(path: Path) -> bool:
    return path.is_dir() and bool(files_in(path, IMAGES | SOUNDS))


def _open(path: Path, reading: dict[str, Any]) -> Embeddings:
    if not is_space(path):
        return read_embeddings(path, **reading)
    space = read_space(path)
    return Embeddings(path.name, space.rows, space.groups)


def _aligned(found: Embeddings, reference: Embeddings) -> Embeddings:
    """A table's columns in the reference's order. Two tables that share no name are matched by position."""
    own, wanted = ({str(name): i for i, name in enumerate(table.columns)} for table in (found, reference))
    if own == wanted or own.keys().isdisjoint(wanted):
        return found
    if odd := [name for name in own | wanted if name not in own or name not in wanted]:
        raise InputError(
            f"{found.name} and {reference.name} share only some of their columns: {odd[0]!r} is in one and not "
            "the other. Give both tables the same features, under the same names"
        )
    return replace(found, rows=found.rows[:, [own[name] for name in wanted]], columns=reference.columns)


def _grouped(found: Embeddings, size: int | None) -> Embeddings:
    if size is None or found.groups is not None:
        return found
    if len(found.rows) % size:
        raise InputError(
            f"{found.name} has {len(found.rows):,} rows, which is no multiple of group_size, {size}"
        )
    return replace(found, groups=np.arange(len(found.rows)) // size)


def _distinct_names(paths: list[Path]) -> list[str]:
    """The shortest tails of the paths that tell them apart."""
    parts = [path.absolute().parts for path in paths]
    for depth in range(1, max(map(len, parts)) + 1):
        if len(set(names := ["/".join(own[-depth:]) for own in parts])) == len(paths):
            return names
    raise InputError("the same path is given twice; a set cannot be compared with itself")


def _tidy(found: Embeddings, name: str) -> Embeddings:
    """Number the groups, and use float32 wherever it keeps the differences between rows."""
    rows, groups = found.rows, found.groups
    spread = probes.spread(rows) if len(rows) > 1 else 0.0
    if 1e-10 < spread < 1e10 and np.abs(rows).max() < 100 * spread:
        rows = rows.astype(np.float32, copy=False)
    if groups is not None:
        labels, groups = np.unique(groups, return_inverse=True)
        groups = groups if len(labels) < len(rows) else None
    return replace(found, name=name, rows=rows, groups=groups)


def _check_size(found: Embeddings, rows: int, groups: int) -> None:
    if len(found.rows) < rows:
        raise InputError(
            f"{found.name} has {len(found.rows)} row(s) of width {found.rows.shape[1]}, and the audit needs at "
            f"least {rows}. Each row must be one sample"
        )
    if found.groups is not None and (count := found.groups.max() + 1) < groups:
        raise InputError(
            f"{found.name} has {count} group(s), and the audit needs at least {groups}. If its rows are "
            "independent, save them as one array with no groups"
        )


def _with_repeats(found: Embeddings, *, is_reference: bool) -> Embeddings:
    """Note repeated rows. A collapsed generator is a finding, but a collapsed reference gives no bandwidth."""
    _, counts = np.unique([hash(row.tobytes()) for row in found.rows], return_counts=True)
    size = len(found.rows)
    if is_reference and np.sum(counts * (counts - 1.0)) > 0.25 * size * (size - 1):
        raise InputError(
            f"{found.name} is degenerate: {counts.max():,} of its {size:,} rows are one and the same point, "
            "which leaves no usable bandwidth. Check the encoder, or remove the copies"
        )
    note = (
        f"Warning: {size - len(counts):,} rows repeat another row. If they are copies, not independent draws, "
        "the tests reject too often; remove them or give them one group."
    )
    return replace(found, notes=(*found.notes, note)) if len(counts) < size else found


def _with_neighbours(found: Embeddings, remedy: str) -> Embeddings:
    """Note ungrouped rows that are nearer to the next row than to a random one, far too often for chance."""
    if found.groups is not None or len(found.rows) < FEWEST_GROUPS:
        return found
    rows = found.rows[:NEIGHBOURS_TRIED]
    pairs = len(rows) // 2
    first, following = rows[0 : 2 * pairs : 2], rows[1 : 2 * pairs : 2]
    stranger = following[generator(0, "neighbours").permutation(pairs)]
    near, far = (np.linalg.norm(first - other, axis=1) for other in (following, stranger))
    nearer, decided = int(np.sum(near < far)), int(np.sum(near != far))
    if not decided or wilson(nearer, decided, level=0.999).low <= 0.5:
        return found
    note = (
        f"Warning: neighbouring rows are alike: {nearer / decided:.0%} are nearer to the next row than to a random "
        f"one. If they are cut from the same tracks or videos, the p-values here are too small; pass {remedy}."
    )
    return replace(found, notes=(*found.notes, note))


def _with_outliers(found: Embeddings) -> Embeddings:
    """Note tails so heavy that another reference from the same source would give KID other curves."""
    deviations = centred(found.rows)
    squares = np.sort(np.vecdot(deviations, deviations))
    weights = (squares / squares[-1]) ** 2
    farthest = weights[-max(1, len(weights) // 100) :]  # one row in a hundred
    if farthest.sum() <= weights.sum() / 2:
        return found
    note = (
        "Warning: a few far rows outweigh all the others in KID's cubic kernel, so its power and sample sizes may "
        "be wrong several times over."
    )
    return replace(found, notes=(*found.notes, note))


def _with_overlap(found: Embeddings, earlier: list[Embeddings]) -> Embeddings:
    """Refuse another width, and note the rows that also occur in an earlier set."""
    with warnings.catch_warnings(record=True, action="always", category=kernels.SharedRowsWarning) as caught:
        for other in earlier:
            Samples.checked(disjoint=True, **{repr(other.name): other.rows, repr(found.name): found.rows})
    return replace(found, notes=(*found.notes, *(f"Warning: {note.message}" for note in caught or [])))
