import numpy as np
import pandas as pd
import pytest

from assaybook.dissonance import Timbre, roughness
from assaybook.lab.inputs import Input
from assaybook.lab.records import Record
from assaybook.studies import dissonance_listeners as listeners

ROWS = [
    (f"C4 {60 + step}", rating) for step, rating in zip(range(1, 9), [9, 7, 4, 3, 2, 8, 1, 4], strict=True)
]


def saved(path, header, rows=ROWS, separator=","):
    path.write_text("\n".join(separator.join(map(str, row)) for row in [header, *rows]), encoding="utf-8-sig")
    return path


def test_partial_r_is_the_correlation_of_regression_residuals():
    rng = np.random.default_rng(0)
    sizes = rng.choice([2, 3, 6], 50)
    x, y = rng.normal(size=(2, 50)) + sizes
    design = pd.get_dummies(sizes).to_numpy(float)
    residuals = [v - design @ np.linalg.lstsq(design, v)[0] for v in (x, y)]
    assert listeners.partial_r(x, y, sizes) == pytest.approx(np.corrcoef(*residuals)[0, 1])


def test_a_column_name_sets_the_direction(tmp_path):
    files = [
        saved(tmp_path / "a.csv", ["notes", "dissonance"]),
        saved(tmp_path / "b.csv", ["Notes", "Consonance"], separator=";"),
    ]
    up, down = (listeners.agreement(sources=[file], timbre="sine", resamples=20, seed=0) for file in files)
    assert up["normalised"][0] == -down["normalised"][0] > 0.8


def test_rows_of_one_chord_are_averaged_however_it_is_written(tmp_path):
    again = [("[61, 60]", 1), ("['C4', 'Db4']", 2), ("C4,C#4", 4), ("(60.0, 62.0)", 5), ("67 60 64", 0)]
    chords, ratings = listeners.read_ratings(
        saved(tmp_path / "a.csv", ["notes", "dissonance"], ROWS + again, "\t")
    )
    assert chords == [[60, 60 + step] for step in range(1, 9)] + [[60, 64, 67]]
    assert ratings.tolist() == [4, 6, 4, 3, 2, 8, 1, 4, 0]


@pytest.mark.parametrize(
    ("header", "rows", "cause"),
    [
        (["notes", "rating"], ROWS, "which way"),
        (["notes", "consonance"], ROWS[:3] * 5, "has 3 chords"),
        (["notes", "consonance"], [(f"60 61.{i}", i) for i in range(20_001)], "has 20,001 chords"),
        (["notes", "consonance"], [*ROWS, ("0 4 7", 1)], "line 10: the note 0 is outside the map"),
        (["notes", "consonance"], [*ROWS, ("A C E", 1)], "line 10: 'A' needs its octave"),
        (["notes", "consonance"], [*ROWS, ("C4 H4", 1)], "line 10: 'H4' is not a note"),
        (["notes", "consonance"], [*ROWS, ("C4 E4", "")], "line 10: the rating is missing"),
        (["notes", "consonance"], [(notes, 1) for notes, _ in ROWS], "same rating"),
    ],
)
def test_a_bad_table_is_named(tmp_path, header, rows, cause):
    with pytest.raises(ValueError, match=cause):
        listeners.read_ratings(saved(tmp_path / "a.csv", header, rows))


def test_roughness_is_near_its_published_correlation(outside_data):
    """Harrison and Pearce (2020) report a partial r of 0.770 on these chords, with 11 harmonics."""
    outside_data("consonance")
    tables = [listeners.read_ratings(source) for source in listeners.SETS["Bowling 2018"]]
    chords, ratings = [c for own, _ in tables for c in own], np.concatenate([own for _, own in tables])
    scores = np.array([roughness(c, timbre=Timbre(tuple(1 / np.arange(1, 12)))) for c in chords])
    assert len(chords) == 298
    assert listeners.partial_r(scores, ratings, np.array([*map(len, chords)])) == pytest.approx(
        0.770, abs=0.04
    )


def test_the_lahdelma_recipe_averages_each_inversion(tmp_path, monkeypatch):
    names = ["Add6", "Dom7#11", "Dom9", "Hex.", "m7", "m9", "M9", "Neap.", "Pent."]
    rows = [(name, "NA", 1) for name in names]
    rows += [(kind, bass, 2) for kind in ("Major", "Minor") for bass in ("Root", "Third", "Fifth")]
    responses = saved(
        tmp_path / "a.tab", ["chord", "inversion", "consonance"], [*rows, ("Major", "Third", 5)], "\t"
    )
    monkeypatch.setattr(Input, "path", lambda self: responses)
    listeners.lahdelma2016(tmp_path / "means.csv")
    means = pd.read_csv(tmp_path / "means.csv", index_col="midi")["rating"]
    assert (len(means), means["67 70 75"], means["67 71 74"], means["67 71 74 76"]) == (15, 3.5, 2, 1)


def test_the_record_holds_no_value_for_a_single_chord():
    trials = Record("dissonance/listeners").trials.values()
    assert max(np.size(value) for trial in trials for value in trial.outputs.values()) == 3
