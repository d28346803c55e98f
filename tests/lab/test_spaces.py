"""The shipped embedding spaces, their compact format, and their recipes."""

import numpy as np
import pytest

from assaybook.datasets.kernels import embeddings as recipes
from assaybook.lab import spaces
from assaybook.lab.inputs import Input


@pytest.mark.parametrize("name", sorted({*spaces.SPACES, "cifar10-inception"}))
def test_each_pool_is_large_distinct_and_read_only(name):
    space = spaces.load_space(Input(name))
    assert len({row.tobytes() for row in space.rows}) == len(space.rows) >= 3000
    assert space.rows.dtype == np.float32 and np.isfinite(space.rows).all()
    assert not space.rows.flags.writeable
    assert (space.groups is not None) == name.startswith("music")
    assert space.groups is None or {track.split("/")[0] for track in space.groups} == set(recipes.ALBUMS)


def stored(path, coded):
    spaces.write_space(path, "title", coded)
    return spaces.read_space(path).rows


def test_codes_keep_what_they_promise(tmp_path):
    rows = np.random.default_rng(0).normal(size=(200, 30))
    dense = stored(tmp_path / "dense.npz", spaces.dense_codes(rows + 100)) - 100
    assert (abs(dense - rows) <= np.ptp(rows, axis=0) / 500).all()
    sparse = stored(tmp_path / "sparse.npz", spaces.sparse_codes(rows.clip(0)))
    assert not sparse[rows <= 0].any()
    np.testing.assert_allclose(sparse, rows.clip(0), atol=rows.max() / 60)
    counts = np.rint(abs(rows) * 200)
    unit = stored(tmp_path / "counts.npz", spaces.count_codes(counts))
    np.testing.assert_allclose(unit, counts / np.linalg.norm(counts, axis=1, keepdims=True), rtol=1e-6)


def test_the_tunes_recipe_rebuilds_the_shipped_pool(tmp_path):
    pytest.importorskip("music21")
    rebuilt = spaces.read_space(Input("tunes-ngrams").rebuild(tmp_path / "tunes.npz"))
    np.testing.assert_array_equal(rebuilt.rows, spaces.load_space(Input("tunes-ngrams")).rows)


@pytest.mark.slow
@pytest.mark.skipif(not recipes.FASHION.exists(), reason="needs the Debian package dataset-fashion-mnist")
def test_the_resnet_recipe_rebuilds_the_first_rows(tmp_path):
    recipes.fashion_resnet50(tmp_path / "first.npz", count=20)
    shipped = spaces.load_space(Input("fashion-resnet50")).rows[:20]
    assert np.linalg.norm(spaces.read_space(tmp_path / "first.npz").rows - shipped) < 0.01 * np.linalg.norm(
        shipped
    )


def test_any_whole_number_of_rounds_has_equal_classes(tmp_path):
    for label in "abc":
        (tmp_path / label).mkdir()
        for number in range(8):
            (tmp_path / label / f"{number}.jpg").touch()
    files = recipes.in_equal_classes(tmp_path, seed=0)
    assert sorted(files) == sorted(tmp_path.glob("*/*"))
    assert sorted(file.parent.name for file in files[:6]) == list("aabbcc")
    assert files == recipes.in_equal_classes(tmp_path, seed=0) != recipes.in_equal_classes(tmp_path, seed=1)


@pytest.mark.slow
def test_the_inception_recipe_rebuilds_the_first_rows(tmp_path, outside_data):
    outside_data("cifar10/test")
    recipes.cifar10_inception(tmp_path / "first.npz", count=10)
    shipped = spaces.load_space(Input("cifar10-inception")).rows[:10]
    assert np.linalg.norm(spaces.read_space(tmp_path / "first.npz").rows - shipped) < 0.01 * np.linalg.norm(
        shipped
    )
