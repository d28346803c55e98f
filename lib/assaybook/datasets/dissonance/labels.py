"""Readers for recordings with emotion labels: the paper's four sets, and a table of the user's own."""

import csv
import re
import unicodedata
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from assaybook.base.audio import SOUNDS
from assaybook.base.errors import InputError, unknown
from assaybook.base.files import content_hash, files_in
from assaybook.base.seeds import generator
from assaybook.base.table_cells import MISSING, locate, numbers, without_unit
from assaybook.base.table_layout import is_number
from assaybook.base.tables import read_table
from assaybook.datasets.dissonance.corpus import SPLITS, Corpus

TITLES = {"deam": "DEAM", "emomusic": "EmoMusic", "pmemo": "PMEmo", "jamendo": "MTG-Jamendo"}
# EmoMusic is a part of DEAM, under the same song numbers.
CATALOGUE = {"deam": "DEAM", "emomusic": "DEAM", "pmemo": "PMEmo"}
# The id, valence and arousal columns: Music2Emo's and DEAM's, EmoMusic's, and PMEmo's, which run from 0 to 1.
COLUMNS = [
    ("song_id", "valence_mean", "arousal_mean"),
    ("song_id", "mean_valence", "mean_arousal"),
    ("musicId", "Valence(mean)", "Arousal(mean)"),
]
SPLIT_NAMES = dict(zip(SPLITS, SPLITS, strict=True)) | {
    "val": "validation",
    "valid": "validation",
    "dev": "validation",
}
MOST_CLASSES = 50
IDENTIFIER = re.compile(r"(?i:(.*[ _-])?id|index|#)|.*[a-z]I[dD]")


def read_music2emo(folder: str | Path) -> Corpus:
    """Those of the subfolders deam, emomusic, pmemo and jamendo that `folder` or its `dataset` has.

    Each is laid out as Music2Emo or its own makers publish it. Audio is found anywhere below it by its number.
    """
    root = Path(folder) / "dataset" if (Path(folder) / "dataset").is_dir() else Path(folder)
    found = {child.name.lower(): child for child in root.glob("*") if child.is_dir()}
    parts = [_jamendo(found[n]) if n == "jamendo" else _rated(found[n], n) for n in TITLES if n in found]
    if not parts:
        raise InputError(f"{folder} has none of the folders {', '.join(TITLES)}")
    return Corpus.joined(parts)


def _rated(folder: Path, name: str) -> Corpus:
    """One of the three sets whose songs are rated for valence and arousal."""
    patterns = [
        "meta/static_annotations.csv",
        "**/static_annotations_averaged_songs_*.csv",
        "**/static_annotations.csv",
    ]
    for pattern in patterns:
        if files := sorted(folder.glob(pattern)):
            break
    else:
        raise InputError(f"{folder} has no static_annotations table")
    songs = pd.concat(map(_ratings, files))
    if songs.index.has_duplicates:
        raise InputError(f"{folder}: song {songs.index[songs.index.duplicated()][0]} is rated twice")
    groups = f"{CATALOGUE[name]} " + songs.index
    if (folder / "meta/split").is_dir():
        listed = {
            split: read_table(folder / f"meta/split/{split}.txt", header=False, as_text=True)[0]
            for split in SPLITS
        }
        split_of = {song: split for split, ids in listed.items() for song in ids}
        if unrated := sorted(split_of.keys() - set(songs.index)):
            raise InputError(f"{folder / 'meta/split'} lists song {unrated[0]}, which has no rating")
        splits = [split_of.get(song, "") for song in songs.index]
    else:  # drawn from the song alone, so a shared song has one split in both sets
        splits = [str(generator(0, "split", group).choice(SPLITS, p=[0.7, 0.15, 0.15])) for group in groups]
    audio = _finder(folder)
    targets = {("value", column, column): songs[column] for column in songs}
    sources = [audio(f"{song}.mp3") for song in songs.index]
    corpus = Corpus.of(sources, targets, set=TITLES[name], group=groups, split=splits)
    return corpus.where(np.array(splits) != "")


def _ratings(path: Path) -> pd.DataFrame:
    """Each song's valence and arousal, on a scale from 1 to 9."""
    table = read_table(path, header=True, as_text=True).rename(columns=str.strip)
    for song, valence, arousal in COLUMNS:
        if {song, valence, arousal} <= set(table.columns):
            values = {"valence": numbers(table[valence]), "arousal": numbers(table[arousal])}
            ratings = pd.DataFrame(values, index=pd.Index(table[song]))
            return 1 + 8 * ratings if song == "musicId" else ratings
    raise InputError(f"{path} needs the columns {', '.join(COLUMNS[0])}; it has {', '.join(table.columns)}")


def _jamendo(folder: Path) -> Corpus:
    """MTG-Jamendo's tracks with their tags of mood and theme, in its first split."""
    rows = []
    for split in SPLITS:
        name = f"splits/split-0/autotagging_moodtheme-{split}.tsv"
        if not (path := next(folder.glob(f"**/{name}"), None)):
            raise InputError(f"{folder} has no {name}")
        # Every tag is a field of its own, so this is no rectangular table.
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = [cells for cells in csv.reader(file, delimiter="\t") if cells]
        if not lines or lines[0][0] != "TRACK_ID" or min(map(len, lines)) < 6:
            raise InputError(f"{path} needs a header and six or more tab-separated fields in every line")
        rows += [(cells[0], cells[3], split, set(filter(None, cells[5:]))) for cells in lines[1:]]
    tracks, paths, splits, tagged = zip(*rows, strict=True)
    targets = {("tag", "mood", tag): [tag in own for own in tagged] for tag in sorted(set().union(*tagged))}
    return Corpus.of(
        list(map(_finder(folder), paths)), targets, set=TITLES["jamendo"], group=tracks, split=splits
    )


def _finder(folder: Path) -> Callable[[str], Path]:
    """From a name like 24/3524.mp3 to the audio file with that number, or to where it is expected."""
    present = {path.name.partition(".")[0]: path for path in files_in(folder, SOUNDS)}
    return lambda name: present.get(Path(name).stem, folder / "mp3" / name)


def read_labels(
    path: str | Path, targets: Sequence[str] = (), *, categories: Sequence[str] = (), **layout: Any
) -> Corpus:
    """A table with a `path` column of audio or MIDI files, relative to the table, and columns of targets.

    `targets` defaults to all columns but `path`, `group` and `split`. Numbers are values to regress on, and
    words are classes; an empty cell is unknown. Files with the same content are always one group. `categories`
    names columns of numbers that are classes, and `layout` holds other options of `read_table`.
    """
    path = Path(path)
    table = read_table(path, header=True, as_text=True, **layout)
    table = table.rename(
        columns={c: c.lower() for c in table.columns if c.lower() in ("path", "group", "split")}
    )
    if table.columns.has_duplicates or "path" not in table or table.empty:
        raise InputError(f"{path} needs one column named path, and rows; it has {', '.join(table.columns)}")
    for name in {"path", "group", "split"} & set(table.columns):
        if (empty := np.flatnonzero(table[name] == "")).size:
            raise InputError(f"{locate(table, empty[0])}: {name} is empty")
    others = [
        c for c in table.columns if c not in ("path", "group", "split") and not c.startswith("Unnamed: ")
    ]
    typed = read_table(path, header=True, categories=categories, **layout)
    columns: dict[tuple[str, str, str], Any] = {}
    for name in targets or others:
        if not targets and IDENTIFIER.fullmatch(name):
            raise InputError(
                f"{path}: column {name!r} seems to name the rows; name the columns to predict in targets"
            )
        if name not in others:
            raise unknown(f"target column of {path}", name, others)
        columns |= _target(typed[name], table[name], name, path)
    if not columns:
        raise InputError(f"{path} has no column of targets beside {', '.join(table.columns)}")
    files = [path.parent / name.replace("\\", "/") for name in table.path]
    splits: list[Any] = (
        [SPLIT_NAMES.get(name.lower()) for name in table.split] if "split" in table else [""] * len(table)
    )
    if None in splits:
        row = splits.index(None)
        raise InputError(f"{locate(table, row)}: {unknown('split', table.split.iloc[row], SPLITS)}")
    contents = [content_hash(file) if file.is_file() else str(file) for file in files]
    groups = _linked(contents, list(_as_read(table.group)) if "group" in table else contents)
    corpus = Corpus.of(files, columns, set=path.stem, group=groups, split=splits)
    return corpus.where(corpus.targets.notna().any(axis=1))


def _target(
    typed: pd.Series, text: pd.Series, name: str, path: Path
) -> dict[tuple[str, str, str], np.ndarray]:
    """The targets in one column of a table, which was read both with types and as text: a value, or its classes."""
    known = typed.notna().to_numpy() & (text != "").to_numpy()
    words, is_coded = _as_read(text), isinstance(typed.dtype, pd.CategoricalDtype)
    if words[known].nunique() < 2:
        raise InputError(f"{path}: column {name!r} never varies; name the columns to predict in targets")
    # One stray word among numbers is a mistake to point out, and no reason to make classes of them all.
    if not is_coded and (typed.dtype.kind in "iuf" or without_unit(text[known]).map(is_number).mean() > 0.5):
        if np.isinf(values := numbers(without_unit(typed))).any():
            raise InputError(f"{locate(typed, int(np.isinf(values).argmax()))}: {name} is infinite")
        return {("value", name, name): values}
    if typed.attrs.get("missing") == MISSING and (marked := np.flatnonzero(text == "NA")).size:
        raise InputError(
            f"{locate(text, marked[0])}: 'NA' may be a class or a gap; set missing to the marks of a gap"
        )
    classes = sorted(set(words[known]))
    if len(classes) > min(MOST_CLASSES, known.sum() / 2):
        raise InputError(
            f"{path}: column {name!r} has {len(classes)} different words, too many for classes; "
            "name the columns to predict in targets"
        )
    if (alone := np.flatnonzero(known & ~words.duplicated(keep=False))).size:
        raise InputError(
            f"{locate(text, alone[0])}: only this clip has the {name} {text.iloc[alone[0]]!r}, so it cannot be "
            "both learned and tested; check its spelling, or leave the cell empty"
        )
    return {("class", name, word): np.where(known, words == word, np.nan) for word in classes}


def _as_read(text: pd.Series) -> pd.Series:
    """Words that differ only in case, spacing or the encoding of their accents become the same."""
    return text.map(lambda cell: " ".join(unicodedata.normalize("NFKC", cell).casefold().split()))


def _linked(first: Sequence[str], second: Sequence[str]) -> list[str]:
    """Group numbers such that rows which agree in either list are in one group."""
    a, b = (np.unique(np.array(list(names)), return_inverse=True)[1] for names in (first, second))
    links = sparse.coo_array((np.ones(len(a)), (a, b + len(a))), shape=(2 * len(a),) * 2)
    return [str(number) for number in connected_components(links, directed=False)[1][a]]
