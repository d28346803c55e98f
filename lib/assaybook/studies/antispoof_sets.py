"""Opening the corpora of the anti-spoofing studies, and taking fixed samples of their sets."""

import os
import tempfile
import zipfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from filelock import FileLock

from assaybook.antispoof.corpora import read_corpus
from assaybook.base.errors import InputError
from assaybook.base.files import content_hash
from assaybook.base.seeds import generator
from assaybook.lab import project
from assaybook.lab.inputs import Input


def open_sets(corpora: Sequence[Input | Path]) -> dict[str, pd.DataFrame]:
    """The sets of several corpora, by name. `train` and `dev` come from the first corpus that has them."""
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


def balanced(clips: pd.DataFrame, count: int | None) -> pd.DataFrame:
    """At most `count` rows of a set, half from each class, always the same ones and in their order.

    Classes of one size give up the same places, so a clip stays with its copy.
    """
    if count is None:
        return clips
    kept = [
        rows.iloc[generator(0, "subsample").permutation(len(rows))[: count // 2]]
        for _, rows in clips.groupby("bonafide")
    ]
    return pd.concat(kept).sort_index()


def labelled(name: str, scores: np.ndarray, clips: pd.DataFrame) -> dict[str, np.ndarray]:
    """A study's outputs for one test set: `scores_<name>`, and `bonafide_<name>` in the same order."""
    return {f"scores_{name}": scores.astype(np.float32), f"bonafide_{name}": clips.bonafide.to_numpy(bool)}


def _unpacked(corpus: Input) -> Path:
    archive = corpus.path()
    folder = project.cache_folder() / "antispoof" / f"corpus-{content_hash(archive)[:16]}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            with (
                tempfile.TemporaryDirectory(dir=folder.parent) as scratch,
                zipfile.ZipFile(archive) as zipped,
            ):
                zipped.extractall(Path(scratch, "corpus"))
                Path(scratch, "corpus").replace(folder)
    return folder
