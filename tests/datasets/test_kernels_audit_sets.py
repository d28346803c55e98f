"""The sets that the audit opens, and its messages for those that it cannot use."""

import numpy as np
import pandas as pd
import pytest
from tests.studies.test_kernels_audit import relu_features

from assaybook.base.errors import InputError
from assaybook.datasets.kernels.audit_sets import open_sets
from assaybook.lab.inputs import Input
from assaybook.lab.spaces import load_space


def opened(folder, *sets, **options):
    paths = [folder / f"set{i}.npy" for i in range(len(sets))]
    for path, rows in zip(paths, sets, strict=True):
        np.save(path, rows)
    return open_sets(str(paths[0]), [str(path) for path in paths[1:]], **options)


REAL = relu_features(100, 0)


@pytest.mark.parametrize(
    ("sets", "message"),
    [
        ([np.r_[REAL, np.full((1, 48), np.nan)]], r"set0\.npy has NaN .* index 100"),
        ([REAL, relu_features(50, 1)[:, :40]], "'set0.npy' has 48 and 'set1.npy' has 40"),
        ([REAL[:12]], "12 row.* at least 50"),
        ([REAL, REAL[:1]], r"set1\.npy has 1 row"),
        ([np.eye(50, 16_385, dtype="f4")], "16,385 features.* at most 16,384"),
        ([np.zeros((80, 4))], "degenerate: 80 of its 80"),
    ],
)
def test_unusable_sets_are_named(tmp_path, sets, message):
    with pytest.raises(InputError, match=message):
        opened(tmp_path, *sets)


def test_shared_and_repeated_rows_are_reported(tmp_path):
    other = relu_features(50, 1)
    _, (leaky, repeating) = opened(tmp_path, REAL, np.r_[other[:20], REAL[:7]], other[20:].repeat(2, axis=0))
    assert "7 of the 27 rows of 'set1.npy' also occur in 'set0.npy'" in leaky.notes[0]
    assert "30 rows repeat" in repeating.notes[0]


def test_tables_are_matched_by_column_name(tmp_path):
    other = relu_features(30, 1)
    pd.DataFrame(REAL).add_prefix("f").to_parquet(tmp_path / "real.parquet")
    pd.DataFrame(other).add_prefix("f").sort_index(axis=1).to_csv(tmp_path / "sorted.csv")
    _, (found,) = open_sets(str(tmp_path / "real.parquet"), [str(tmp_path / "sorted.csv")])
    np.testing.assert_array_equal(found.rows, other)
    pd.read_csv(tmp_path / "sorted.csv").rename(columns={"f7": "loudness"}).to_csv(
        tmp_path / "odd.csv", index=False
    )
    with pytest.raises(InputError, match="only some of their columns: 'loudness'"):
        open_sets(str(tmp_path / "real.parquet"), [str(tmp_path / "odd.csv")], features=["[a-z]*"])


def test_an_encoder_with_nothing_to_encode_is_refused(tmp_path):
    with pytest.raises(InputError, match="none of the sets"):
        opened(tmp_path, REAL, encoder="some/model")


def test_groups_are_counted(tmp_path):
    np.save(tmp_path / "tracks.npy", np.arange(100) // 4 + 50)
    assert opened(tmp_path, REAL, groups=tmp_path / "tracks.npy")[0].groups.tolist() == list(
        np.arange(100) // 4
    )
    np.save(tmp_path / "tracks.npy", np.arange(100) // 20)
    with pytest.raises(InputError, match="5 group"):
        opened(tmp_path, REAL, groups=tmp_path / "tracks.npy")


def test_a_shipped_space_opens_as_its_rows():
    source = Input("music-logmel")
    reference, _ = open_sets(str(source.path()))
    np.testing.assert_array_equal(reference.rows, load_space(source).rows)
    assert reference.groups.max() == 56


def test_a_grouped_reference_needs_to_know_how_generated_rows_belong_together(tmp_path):
    np.save(tracks := tmp_path / "tracks.npy", np.arange(100) // 4)
    sets = REAL, relu_features(60, 1)
    with pytest.raises(InputError, match="Set group_size"):
        opened(tmp_path, *sets, groups=tracks)
    with pytest.raises(InputError, match="no multiple"):
        opened(tmp_path, *sets, groups=tracks, group_size=7)
    assert opened(tmp_path, *sets, groups=tracks, group_size=1)[1][0].groups is None
    np.savez(own := tmp_path / "own.npz", embeddings=sets[1], groups=np.arange(60))
    assert open_sets(str(tmp_path / "set0.npy"), [str(own)], groups=tracks)[1][0].groups is None
    assert np.bincount(opened(tmp_path, *sets, groups=tracks, group_size=5)[1][0].groups).tolist() == [5] * 12


def test_heavy_tails_are_named(tmp_path):
    rng = np.random.default_rng(0)
    normal = rng.normal(size=(3000, 32))
    assert opened(tmp_path, normal)[0].notes == ()
    assert "a few far rows" in opened(tmp_path, normal / np.sqrt(rng.chisquare(4, (3000, 1))))[0].notes[0]


def test_clips_of_one_track_in_a_row_are_noticed(tmp_path):
    rng = np.random.default_rng(0)
    clips = rng.normal(size=(60, 16)).repeat(5, axis=0) + rng.normal(size=(300, 16))
    for rows, is_noticed in [(clips, True), (rng.permutation(clips), False)]:
        np.save(tmp_path / "real.npy", rows)
        notes = " ".join(open_sets(str(tmp_path / "real.npy"))[0].notes)
        assert ("neighbouring rows are alike" in notes and "pass groups" in notes) == is_noticed
