"""Every form in which people save embeddings reads as the clean matrix, or names what is wrong."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
import torch

from assaybook import kernels
from assaybook.base.embeddings import read_embeddings, read_groups
from assaybook.base.errors import InputError

# Multiples of 1/16 are exact in every format; the last feature is a dead ReLU unit.
ROWS = np.c_[np.random.default_rng(0).integers(-60, 60, (12, 4)) / 16, np.zeros(12)]
FRAME = pd.DataFrame(ROWS)
NAMED = FRAME.add_prefix("f")
FILES = [f"clips/take {i}.wav" for i in range(12)]
TRACKS = [f"song, part {i // 3}" for i in range(12)]
TENSOR = torch.tensor(ROWS, dtype=torch.float32)

SAVED = {
    "plain.npy": lambda p: np.save(p, ROWS),
    "pooled.npy": lambda p: np.save(p, ROWS.astype(">f2")[:, :, None, None]),
    "only.npz": lambda p: np.savez(p, ROWS),
    "labelled.npz": lambda p: np.savez(p, x=ROWS, y=np.arange(12), names=FILES),
    "several.npz": lambda p: np.savez(p, logits=ROWS[:, :2], features=ROWS),
    "tensor.pt": lambda p: torch.save(TENSOR.clone().requires_grad_(), p),
    "batches.pt": lambda p: torch.save(list(TENSOR.split(5)), p),
    "mapping.pth": lambda p: torch.save({"embeddings": TENSOR, "step": 3, "files": FILES}, p),
    "half.safetensors": lambda p: safetensors.torch.save_file({"x": TENSOR.bfloat16()}, p),
    "bare.csv": lambda p: np.savetxt(p, ROWS, delimiter=","),
    "spaces.txt": lambda p: np.savetxt(p, ROWS),
    "header.csv": lambda p: NAMED.to_csv(p, index=False),
    "counting-header.csv": lambda p: FRAME.to_csv(p, index=False),
    "index.csv": FRAME.to_csv,
    "bare-index.csv": lambda p: FRAME.to_csv(p, header=False),
    "shuffled-index.csv": lambda p: FRAME.set_axis(np.arange(12) * 7 % 12).to_csv(p, header=False),
    "file-first.csv": lambda p: NAMED.set_axis(pd.Index(FILES, name="filename")).to_csv(p),
    "file-last.csv": lambda p: NAMED.assign(source=FILES).to_csv(p),
    "bare-file.tsv": lambda p: FRAME.set_axis(FILES).to_csv(p, header=False, sep="\t"),
    "label.csv": lambda p: NAMED.assign(label=np.arange(12) % 3, genre="jig").to_csv(p, index=False),
    "german.csv": lambda p: NAMED.to_csv(p, sep=";", decimal=",", encoding="utf-8-sig"),
    "lists.csv": lambda p: pd.DataFrame({"file": FILES, "vector": ROWS.tolist()}).to_csv(p),
    "printed.csv": lambda p: pd.DataFrame({"file": FILES, "vector": list(ROWS[:, None])}).to_csv(p),
    "tensors.csv": lambda p: pd.DataFrame({"seconds": 1.5, "vector": map(str, TENSOR)}).to_csv(p),
    "sparse.pt": lambda p: torch.save(TENSOR.to_sparse(), p),
    "by-file.pt": lambda p: torch.save(dict(zip(FILES, TENSOR[:, None], strict=True)), p),
    "by-file.npz": lambda p: np.savez(p, *ROWS),
    "wide.parquet": lambda p: NAMED.set_axis(FILES).to_parquet(p),
    "lists.parquet": lambda p: pd.DataFrame({"seconds": 1.5, "embedding": list(ROWS)}).to_parquet(p),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_form_reads_as_the_clean_matrix(tmp_path, name):
    SAVED[name](tmp_path / name)
    found = read_embeddings(tmp_path / name)
    np.testing.assert_array_equal(found.rows, ROWS)
    assert found.groups is None


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.npz", lambda p: np.savez(p, embeddings=ROWS, groups=TRACKS)),
        ("a.csv", lambda p: NAMED.assign(track_id=np.arange(12) // 3).to_csv(p)),
        ("a.parquet", lambda p: NAMED.assign(file=TRACKS).to_parquet(p)),
    ],
)
def test_groups_travel_with_the_rows(tmp_path, name, save):
    save(tmp_path / name)
    found = read_embeddings(tmp_path / name)
    np.testing.assert_array_equal(found.rows, ROWS)
    np.testing.assert_array_equal(pd.factorize(found.groups)[0], np.arange(12) // 3)


def test_a_kadtk_folder_is_grouped_by_file(tmp_path):
    model = tmp_path / "embeddings/vggish"
    for folder in (model, tmp_path / "stats"):
        folder.mkdir(parents=True)
    np.save(tmp_path / "stats/mu.npy", np.zeros(3))
    (model / "._a.npy").write_bytes(b"resource fork")
    for name, part in zip("abc", np.split(ROWS, [5, 6]), strict=True):
        np.save(model / name, part)
    for folder in (tmp_path, model):
        found = read_embeddings(folder)
        np.testing.assert_array_equal(found.rows, ROWS)
        assert np.unique(found.groups, return_counts=True)[1].tolist() == [5, 1, 6]
    np.save(model / "d", np.ones((2, 7)))
    with pytest.raises(InputError, match=r"d\.npy has width 7"):
        read_embeddings(model)
    (tmp_path / "embeddings/panns").mkdir()
    np.save(tmp_path / "embeddings/panns/a", ROWS)
    with pytest.raises(InputError, match="panns, vggish"):
        read_embeddings(tmp_path)


def test_one_vector_a_file_has_no_groups(tmp_path):
    for i, row in enumerate(ROWS):
        np.save(tmp_path / f"{i:02}", row)
    np.testing.assert_array_equal(read_embeddings(tmp_path).rows, ROWS)
    assert read_embeddings(tmp_path).groups is None


def with_cell(value):
    frame = NAMED.astype(object)
    frame.iloc[4, 1] = value
    return frame


@pytest.mark.parametrize(
    ("name", "save", "message"),
    [
        ("a.npy", lambda p: np.save(p, with_cell(np.nan).astype(float)), "NaN .* first at index 4"),
        ("a.csv", lambda p: with_cell(np.nan).to_csv(p), "line 6: an empty, NaN"),
        ("a.csv", lambda p: with_cell("failed").to_csv(p), "line 6: 'failed' in column 'f1'"),
        ("a.csv", lambda p: NAMED.assign(digit=np.arange(12) % 3).to_csv(p), "'digit' is unlike"),
        ("a.csv", lambda p: pd.DataFrame({"e": ["[1.5 ... 2.5]"] * 3}).to_csv(p), "lists of numbers"),
        ("a.npy", lambda p: np.save(p, np.ones((4, 3, 2))), "average or flatten"),
        ("a.npy", lambda p: np.save(p, np.ones(9)), "one list of 9"),
        ("a.npy", lambda p: np.save(p, np.ones((0, 9))), "empty"),
        ("a.npy", lambda p: np.save(p, np.array([{}, {}])), "Python objects"),
        ("a.pt", lambda p: torch.save(Fraction(1, 3), p), "Python objects"),
        ("a.npz", lambda p: np.savez(p, real=ROWS, fake=ROWS), "'real', 'fake'"),
        ("a.npz", lambda p: np.savez(p, mu=ROWS[0], sigma=np.eye(5)), "only a mean and a covariance"),
        ("a.npz", lambda p: np.savez(p, x=ROWS, groups=[1, 2]), "one label to each"),
        ("a.pt", lambda p: torch.save((TENSOR[:5], torch.arange(5)), p), "such as labels"),
        ("a.csv", lambda p: pd.DataFrame({"e": ["[1.5, 2]", "[1.5]"] * 2}).to_csv(p), "equally long"),
        ("a.h5", lambda p: p.touch(), "are read from"),
        ("a.npy", lambda p: None, "no such file"),
        ("a", lambda p: p.mkdir(), "holds no arrays"),
        ("a", lambda p: (p.mkdir(), (p / "cat.JPG").touch()), "name an encoder"),
        *[
            (f"a.{kind}", lambda p, content=content: p.write_bytes(content), "damaged")
            for kind in ("npy", "npz", "pt", "safetensors")
            for content in (b"", b"PK\x03\x04 cut short", b"hello, world")
        ],
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, name, save, message):
    save(tmp_path / name)
    with pytest.raises(InputError, match=message):
        read_embeddings(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("g.npy", lambda p: np.save(p, TRACKS)),
        ("g.txt", lambda p: p.write_text("\n".join(TRACKS), encoding="utf-8")),
        ("g.txt", lambda p: np.savetxt(p, np.arange(12) // 3)),
        ("g.csv", lambda p: pd.Series(TRACKS, name="song").to_csv(p, index=False)),
        ("g.csv", lambda p: pd.Series(TRACKS).to_csv(p)),
        ("g.csv", lambda p: pd.DataFrame({"file": FILES, "group": TRACKS}).to_csv(p, index=False)),
        (
            "g.csv",
            lambda p: p.write_text(
                "Exported today\n\nid;group\n" + "".join(f"{i};{t}\n" for i, t in enumerate(TRACKS))
            ),
        ),
        ("g.txt", lambda p: p.write_text("\n".join(TRACKS).replace(" ", "\xa0", 1), encoding="utf-8")),
        ("g.parquet", lambda p: pd.DataFrame({"song": TRACKS}).to_parquet(p)),
    ],
)
def test_group_files(tmp_path, name, save):
    save(tmp_path / name)
    np.testing.assert_array_equal(pd.factorize(read_groups(tmp_path / name, 12))[0], np.arange(12) // 3)
    with pytest.raises(InputError, match="labels for 20 rows"):
        read_groups(tmp_path / name, 20)


def test_a_matrix_larger_than_memory_is_refused(tmp_path):
    with (tmp_path / "vast.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f4", "fortran_order": False, "shape": (2**45, 2048)}
        )
    with pytest.raises(InputError, match="does not fit in memory"):
        read_embeddings(tmp_path / "vast.npy")


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("files.pt", lambda p: torch.save({"embeddings": TENSOR, "file": TRACKS, "path": "a folder"}, p)),
        (
            "batches.pt",
            lambda p: torch.save({"x": TENSOR, "groups": list((torch.arange(12) // 3).split(5))}, p),
        ),
        ("bytes.npz", lambda p: np.savez(p, x=ROWS, filename=[f"é{track}".encode() for track in TRACKS])),
        (
            "tracks",
            lambda p: (
                p.mkdir() or [np.savez(p / f"{i}", x=ROWS[3 * i : 3 * i + 3], track=i) for i in range(4)]
            ),
        ),
        ("both.csv", lambda p: NAMED.assign(track=FILES, group=TRACKS).to_csv(p)),
        ("paths.csv", lambda p: NAMED.assign(path=FILES, file=TRACKS).to_csv(p)),
        ("folder", lambda p: p.mkdir() or np.savez(p / "only.npz", embeddings=ROWS, groups=TRACKS)),
    ],
)
def test_the_labels_that_repeat_are_the_groups(tmp_path, name, save):
    save(tmp_path / name)
    np.testing.assert_array_equal(
        pd.factorize(read_embeddings(tmp_path / name).groups)[0], np.arange(12) // 3
    )


@pytest.mark.parametrize("labels", [[*TRACKS[1:], None], torch.tensor([1.0] * 11 + [np.nan])])
def test_a_row_without_a_group_is_named(tmp_path, labels):
    torch.save({"embeddings": TENSOR, "groups": labels}, tmp_path / "x.pt")
    with pytest.raises(InputError, match="no group, first at index 11"):
        read_embeddings(tmp_path / "x.pt")


def test_several_columns_of_whole_numbers_beside_the_features_are_refused(tmp_path):
    NAMED.assign(fold=np.arange(12) % 3, year=2000 + np.arange(12) // 2).to_csv(tmp_path / "x.csv")
    with pytest.raises(InputError, match="'fold' is unlike"):
        read_embeddings(tmp_path / "x.csv")


def test_a_folder_of_column_vectors(tmp_path):
    for number, row in enumerate(ROWS):
        np.save(tmp_path / f"{number:02}.npy", row[:, None])
    np.testing.assert_array_equal(read_embeddings(tmp_path).rows, ROWS)


def test_the_header_that_pandas_writes_above_counts_is_no_row(case):
    real, generated = (read_embeddings(case(f"counts-{name}.csv")).rows for name in ("real", "generated"))
    assert len(real) == len(generated) == 120
    assert kernels.kid(real, generated).value == pytest.approx(182.17, abs=0.005)
    assert kernels.mmd_test(real, generated, kernel="cubic").p_value == pytest.approx(0.002, abs=1e-4)


@pytest.mark.parametrize("features", [["f*"], ["f0:f31"], [f"f{i}" for i in range(32)]])
def test_a_measurement_beside_numbered_features_must_be_settled(case, features):
    files = [case(f"duration-{name}.csv") for name in ("real", "generated")]
    with pytest.raises(InputError, match=r"'duration' is unlike the others.* set features"):
        read_embeddings(files[0])
    real, generated = (read_embeddings(file, features=features) for file in files)
    assert kernels.kad(real.rows, generated.rows).value == pytest.approx(1.43, abs=0.005)
    assert "Other columns: 'duration'" in real.notes[0]


def test_all_that_is_left_out_is_named(tmp_path):
    np.savez(tmp_path / "a.npz", features=ROWS, logits=ROWS[:, :2])
    (tmp_path / "more.h5").touch()
    notes = " ".join(read_embeddings(tmp_path).notes)
    assert "'logits'" in notes and "more.h5" in notes
