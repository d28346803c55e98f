"""Listeners' ratings of chords: the published sets, and tables of your own."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from assaybook import dissonance
from assaybook.base.errors import InputError
from assaybook.base.table_cells import locate, numbers
from assaybook.base.tables import read_table
from assaybook.dissonance.notes import midi
from assaybook.lab.inputs import Input

__all__ = ["SETS", "read_ratings"]

Source = Input | Path | Mapping[str, Any]
#: The published sets of ratings by name, each as the registered files that hold it. They are not shipped.
SETS = {
    "Bowling 2018": tuple(Input(f"bowling2018-{size}") for size in ("dyads", "triads", "tetrads")),
    "Johnson-Laird 2012, triads": (Input("johnson-laird2012-triads"),),
    "Johnson-Laird 2012, tetrads": (Input("johnson-laird2012-tetrads"),),
    "Lahdelma 2016": (Input("lahdelma2016"),),
    "Schwartz 2003": (Input("schwartz2003"),),
}
# The column of ratings, and the sign that makes higher mean more dissonant.
PUBLISHED_COLUMNS = {"rating_mean": -1, "mean_rating": 1, "rating": -1, "consonance_rank": 1}
OWN_COLUMNS = {"consonance": -1, "dissonance": 1}
FEWEST, MOST = 8, 20_000


def read_ratings(source: Source) -> tuple[list[list[float]], np.ndarray]:
    """Read one table of rated chords.

    Your own table has a column `notes`, such as `C4 E4 G4` or `60 63.86 67.02`, and either a column
    `consonance` or a column `dissonance`. Rows of the same chord, such as one a listener, are averaged.
    Taught in :doc:`/notebooks/dissonance/listeners`.

    Parameters
    ----------
    source
        One file of a set in `SETS`; or the `Path` of your own table; or a mapping that holds its `path` and
        other arguments of `read_table`.

    Returns
    -------
    tuple
        The chords, each a list of MIDI numbers, and an array of their ratings, signed so that higher is more
        dissonant.
    """
    if isinstance(source, Input):
        return _published(source.path())
    return _own(**source) if isinstance(source, Mapping) else _own(source)


def pooled_ratings(sources: Iterable[Source]) -> tuple[list[list[float]], np.ndarray, np.ndarray]:
    """The chords of several tables in sorted order, their ratings, and how many notes each has."""
    rows = sorted(row for source in sources for row in zip(*read_ratings(source), strict=True))
    chords = [chord for chord, _ in rows]
    return chords, np.array([rating for _, rating in rows]), np.array([len(chord) for chord in chords])


def _published(path: Path) -> tuple[list[list[float]], np.ndarray]:
    table = read_table(path, header=True)
    (rated,) = PUBLISHED_COLUMNS.keys() & set(table)
    ratings = PUBLISHED_COLUMNS[rated] * numbers(table[rated])
    if "f_1" in table:
        return midi(table.filter(regex=r"^f_\d$").to_numpy(float)).tolist(), ratings
    column, bass = ("midi", 0) if "midi" in table else ("interval", 60)
    return [[bass + float(word) for word in cell.split()] for cell in table[column]], ratings


def _own(path: Path, **layout: Any) -> tuple[list[list[float]], np.ndarray]:
    table = read_table(path, header=True, **layout).rename(columns=lambda name: str(name).strip().lower())
    rated = [name for name in table if name in OWN_COLUMNS]
    if len(rated) != 1 or list(table).count("notes") != 1:
        raise InputError(
            f"{path}: needs a column 'notes', and one named 'consonance' or 'dissonance' to say which way "
            f"the ratings run; it has {', '.join(table)}"
        )
    ratings = OWN_COLUMNS[rated[0]] * numbers(table[rated[0]])
    if not np.isfinite(ratings).all():
        raise InputError(f"{locate(table, int(np.isfinite(ratings).argmin()))}: the rating is missing")
    spelling, spellings = pd.factorize(table["notes"].map(str))
    _check_count(path, len(spellings))
    chords = []
    for index, text in enumerate(spellings):
        try:
            chords.append(_chord(text))
        except InputError as error:
            raise InputError(f"{locate(table, int((spelling == index).argmax()))}: {error}") from None
    same, distinct = pd.factorize(pd.Series(chords))
    _check_count(path, len(distinct))
    means = pd.Series(ratings).groupby(same[spelling]).mean()
    if means.groupby(np.array([len(chord) for chord in distinct])).nunique().max() < 2:
        raise InputError(
            f"{path}: chords of the same size all have the same rating, so nothing can correlate"
        )
    return [list(chord) for chord in distinct], means.to_numpy()


def _check_count(path: Path, chords: int) -> None:
    if not FEWEST <= chords <= MOST:
        raise InputError(f"{path}: has {chords:,} chords; a correlation here takes {FEWEST} to {MOST:,}")


def _chord(text: str) -> tuple[float, ...]:
    """Notes with spaces between them, or a list as Python writes it; lowest first."""
    words = re.sub(r"""[][()'"]|,(?=\s|[A-Ga-g])""", " ", text).split()
    if len(words) < 2:
        raise InputError("a chord needs two or more notes, with spaces between them")
    pitches = sorted(map(dissonance.CONTROLLED.pitch_on_grid, words))
    if bare := [word for word in words if word[0].isalpha() and not word[-1].isdecimal()]:
        raise InputError(f"{bare[0]!r} needs its octave, as in {bare[0]}4, since voicing changes the score")
    return tuple(pitches)


def theory_ranks(target: Path) -> None:
    """Recipe: fourteen chords on middle C, with the ranks that the paper expects of them. Nobody rated these."""
    ranks: dict[tuple[int, ...], int] = {
        (1,): 13,
        (2,): 11,
        (3,): 8,
        (4,): 5,
        (5,): 4,
        (6,): 9,
        (7,): 3,
        (12,): 2,
    }
    ranks |= {(2, 7): 6, (3, 6): 12, (3, 7): 2, (3, 8): 5, (4, 7): 1, (4, 8): 13}
    rows = [(" ".join(str(60 + step) for step in (0, *steps)), ranks[steps]) for steps in sorted(ranks)]
    pd.DataFrame(rows, columns=["midi", "consonance_rank"]).to_csv(target, index=False, lineterminator="\n")


def lahdelma2016(target: Path) -> None:
    """Recipe: each chord's mean consonance over listeners and registers, with G4 as its bass."""
    shapes = {
        "Add6": (0, 4, 7, 9),
        "Dom7#11": (0, 4, 7, 10, 14, 18),
        "Dom9": (0, 4, 7, 10, 14),
        "Hex.": (0, 2, 4, 5, 7, 9),
        "m7": (0, 3, 7, 10),
        "m9": (0, 3, 7, 10, 14),
        "M9": (0, 4, 7, 11, 14),
        "MajorFifth": (0, 5, 9),
        "MajorRoot": (0, 4, 7),
        "MajorThird": (0, 3, 8),
        "MinorFifth": (0, 5, 8),
        "MinorRoot": (0, 3, 7),
        "MinorThird": (0, 4, 9),
        "Neap.": (0, 1, 4, 6, 9),
        "Pent.": (0, 2, 4, 7, 9),
    }
    responses = pd.read_csv(Input("lahdelma2016-responses").path(), sep="\t")
    means = responses["consonance"].groupby(responses["chord"] + responses["inversion"].fillna("")).mean()
    rows = [(" ".join(str(67 + step) for step in shape), means[name]) for name, shape in shapes.items()]
    pd.DataFrame(rows, columns=["midi", "rating"]).to_csv(target, index=False, lineterminator="\n")
