"""Opening the corpora of the anti-spoofing studies, and taking fixed samples of their sets."""

import os
import tempfile
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd
from filelock import FileLock

from assaybook.antispoof.corpora import read_corpus
from assaybook.base.errors import InputError
from assaybook.base.files import content_hash
from assaybook.base.seeds import generator
from assaybook.lab import project
from assaybook.lab.inputs import Input


def open_sets(corpora: Sequence[Input | Path]) -> dict[str, pd.DataFrame]:
    """The sets of several corpora, checked for use in one study.

    All audio must lie in its corpus's folder, and no other set may share a file with `train` or `dev`. Taught in
    :doc:`/notebooks/antispoof/corpus`.

    Parameters
    ----------
    corpora
        Folders that `read_corpus` reads, or registered inputs, which are unpacked into the cache.

    Returns
    -------
    dict
        For each set's name, a table with a row a clip and the columns `trial`, `bonafide`, `attack` and `path`.
        `train` and `dev` come from the first corpus that has them.
    """
    sets: dict[str, pd.DataFrame] = {}
    for corpus in corpora:
        root = Path(_unpacked(corpus) if isinstance(corpus, Input) else corpus)
        for name, clips in read_corpus(root).items():
            _require_inside(root, clips)
            if name in sets and name not in ("train", "dev"):
                raise InputError(f"two corpora have a set called {name!r}; rename one's folder")
            sets.setdefault(name, clips)
    _require_apart(sets)
    return sets


def _require_inside(root: Path, clips: pd.DataFrame) -> None:
    """A trial is keyed by the hash of `root`, which must therefore cover all its audio."""
    inside = tuple(os.path.normpath(path) + os.sep for path in (root.absolute(), root.resolve()))
    for path in clips.path:
        if not os.path.normpath(path).startswith(inside):
            raise InputError(f"{path} is outside {root}; move its folder in, or put a link to it there")


def _require_apart(sets: dict[str, pd.DataFrame]) -> None:
    for seen in sorted({"train", "dev"} & set(sets)):
        files = set(map(os.path.normpath, sets[seen].path))
        for name, clips in sets.items():
            if name != seen and (shared := files.intersection(map(os.path.normpath, clips.path))):
                raise InputError(
                    f"the sets {name!r} and {seen!r} share {len(shared):,} file(s), such as {min(shared)}; "
                    "list each file in one set only"
                )


def held_out(sets: dict[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """The sets to test on, of which there must be one."""
    if not (tests := {name: clips for name, clips in sets.items() if name not in ("train", "dev")}):
        raise InputError("there is no set to test on, only 'train' or 'dev'")
    return tests


def require_trainable(sets: dict[str, pd.DataFrame]) -> None:
    """Refuse sets that lack `train` or `dev`, or of which one has a single class."""
    if not {"train", "dev"} <= set(sets):
        raise InputError(f"training needs sets called 'train' and 'dev'; the corpora have {', '.join(sets)}")
    for name, clips in sets.items():
        if clips.bonafide.nunique() < 2:
            raise InputError(f"set {name!r} needs both bona fide clips and spoofs")


def balanced(clips: pd.DataFrame, count: int | None) -> pd.DataFrame:
    """A fixed sample of a set, half from each class.

    If the classes are of one size, both give up the same places, so a clip stays with its copy. Taught in
    :doc:`/notebooks/antispoof/corpus`.

    Parameters
    ----------
    clips
        A table with a row a clip, and the column `bonafide`.
    count
        The most rows to keep. None keeps all.

    Returns
    -------
    pandas.DataFrame
        The rows kept, in their order. They are the same at every call.

    Examples
    --------
    >>> int(balanced(pd.DataFrame({"bonafide": [True] * 10 + [False] * 90}), 8).bonafide.sum())
    4
    """
    if count is None:
        return clips
    kept = [
        rows.iloc[generator(0, "subsample").permutation(len(rows))[: count // 2]]
        for _, rows in clips.groupby("bonafide")
    ]
    return pd.concat(kept).sort_index()


def cached_folder(name: str, fill: Callable[[Path], object]) -> Path:
    """A folder in the user's cache. If it is not there, `fill` writes it under another name first."""
    folder = project.cache_folder() / "antispoof" / name
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                fill(Path(scratch, "corpus"))
                Path(scratch, "corpus").replace(folder)
    return folder


def _unpacked(corpus: Input) -> Path:
    archive = corpus.path()
    with zipfile.ZipFile(archive) as zipped:
        return cached_folder(f"corpus-{content_hash(archive)[:16]}", zipped.extractall)
