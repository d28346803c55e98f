import pandas as pd
import pytest

from assaybook.datasets.dissonance import listeners
from assaybook.lab.inputs import Input

ROWS = [
    (f"C4 {60 + step}", rating) for step, rating in zip(range(1, 9), [9, 7, 4, 3, 2, 8, 1, 4], strict=True)
]


def saved(path, header, rows=ROWS, separator=","):
    path.write_text("\n".join(separator.join(map(str, row)) for row in [header, *rows]), encoding="utf-8-sig")
    return path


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
