"""Four models of dissonance against listeners' ratings of chords.

A trial returns correlations and their intervals only, so that no record holds the ratings.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from assaybook import dissonance
from assaybook.base.errors import InputError
from assaybook.base.seeds import derive_seed
from assaybook.base.stats import bootstrap
from assaybook.base.table_cells import locate, numbers
from assaybook.base.tables import read_table
from assaybook.dissonance.notes import midi
from assaybook.dissonance.synth import Note
from assaybook.lab.inputs import Input
from assaybook.lab.records import study
from assaybook.studies.dissonance_controlled import RATE, play

MODELS = ("dmax", "constant", "normalised", "roughness")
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


def model_scores(chord: Sequence[Note], timbre: str) -> dict[str, float]:
    """One chord, held for a second, under each of `MODELS`. Higher is more dissonant."""
    sound = play([chord], timbre)
    paper = dissonance.analyze(sound, RATE, settings=dissonance.CONTROLLED)
    whole = dissonance.analyze(sound, RATE, settings=dissonance.CONTROLLED, normalise="excerpt")
    return {
        "dmax": paper.dmax,
        "constant": float(paper.pair_weight.max()),
        "normalised": whole.normalised,
        "roughness": dissonance.roughness(chord, timbre=timbre),
    }


def partial_r(x: np.ndarray, y: np.ndarray, sizes: np.ndarray) -> float:
    """Pearson's r after the mean of each chord size is taken from both variables."""
    counts = np.maximum(np.bincount(sizes), 1)
    x, y = (values - (np.bincount(sizes, values) / counts)[sizes] for values in (x, y))
    return float(x @ y / (np.sqrt((x @ x) * (y @ y)) or np.nan))


@study(name="dissonance.agreement", version=1, rtol=0, atol=2e-3)
def agreement(
    *, sources: Sequence[Input | Path | Mapping[str, Any]], timbre: str, resamples: int, seed: int
) -> dict[str, Any]:
    """Each model's plain and partial correlation with the ratings, and the normalised summary's leads.

    A partial correlation or a lead is (value, low, high), from resampling chords.
    """
    rows = sorted(row for source in sources for row in zip(*read_ratings(source), strict=True))
    chords = [chord for chord, _ in rows]
    ratings, sizes = np.array([rating for _, rating in rows]), np.array([len(chord) for chord in chords])
    scores = pd.DataFrame([model_scores(chord, timbre) for chord in chords])

    def interval(statistic: Any, *models: str) -> np.ndarray:
        columns = [scores[model].to_numpy() for model in models]
        found = bootstrap(statistic, *columns, ratings, sizes, resamples=resamples, seed=derive_seed(seed))
        return np.round([found.value, found.low, found.high], 3)

    def lead(first: np.ndarray, second: np.ndarray, *rest: np.ndarray) -> float:
        return partial_r(first, *rest) - partial_r(second, *rest)

    outputs: dict[str, Any] = {"chords": len(chords)}
    for model in MODELS:
        outputs[model] = interval(partial_r, model)
        outputs[f"plain_{model}"] = round(partial_r(scores[model].to_numpy(), ratings, 0 * sizes), 3)
    outputs["dmax_over_constant"] = interval(lead, "dmax", "constant")
    outputs["normalised_over_roughness"] = interval(lead, "normalised", "roughness")
    return outputs


def read_ratings(source: Input | Path | Mapping[str, Any]) -> tuple[list[list[float]], np.ndarray]:
    """Chords as MIDI numbers, and their ratings, signed so that higher is more dissonant.

    A user's table has a column `notes`, such as `C4 E4 G4` or `60 63.86 67.02`, and either a column
    `consonance` or a column `dissonance`. Rows of the same chord, such as one a listener, are averaged. A mapping
    holds its `path` and other arguments of `read_table`.
    """
    if isinstance(source, Input):
        return _published(source.path())
    return _own(**source) if isinstance(source, Mapping) else _own(source)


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
