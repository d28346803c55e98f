import shutil
import zipfile
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from scipy import signal
from tests.antispoof.fixtures import corpus

from assaybook.antispoof import read_clips, read_corpus
from assaybook.base.errors import InputError
from assaybook.datasets.antispoof import balanced, in_domain, open_sets, recipes, scores_by_set, toy_corpus
from assaybook.lab.inputs import Input

__all__ = ["corpus"]


def keys(archive):
    with zipfile.ZipFile(archive) as zipped:
        names = [name for name in zipped.namelist() if name.endswith("meta.csv")]
        return {name.partition("/")[0]: pd.read_csv(zipped.open(name), dtype=str) for name in names}


def test_the_bundled_corpus_is_paired_and_keeps_speakers_and_attacks_apart():
    sets = keys(Input("asterisk-spoofs").path())
    for table in sets.values():
        assert (table.groupby("source").label.agg(set) == {"bonafide", "spoof"}).all()
    speakers = [set(sets[name].speaker) for name in ("train", "dev", "seen-attacks")]
    assert len(set.union(*speakers)) == sum(map(len, speakers)) == 4
    assert set(sets["new-attacks"].attack) & set(sets["train"].attack) == {"-"}


@pytest.mark.slow
def test_the_librispeech_recipe_on_three_speakers(outside_data, tmp_path):
    outside_data("librispeech")
    if not all(map(find_spec, ["pyworld", "G722", "piper"])):
        pytest.skip("needs pyworld, G722 and piper-tts")
    if not (recipes.TRANSCRIPTS.exists() and shutil.which("flite") and shutil.which("espeak-ng")):
        pytest.skip("needs Debian's Asterisk prompts, flite and espeak-ng")
    recipes.librispeech_corpus(tmp_path / "corpus.zip", train_speakers=1, dev_speakers=1, test_speakers=1)
    shutil.unpack_archive(tmp_path / "corpus.zip", tmp_path / "corpus")
    sets, tables = read_corpus(tmp_path / "corpus"), keys(tmp_path / "corpus.zip")
    assert set(sets) == {"train", "dev", "in-domain", "telephone", "compressed", "tts", "new-corpus"}
    assert len({tables[name].speaker[0] for name in ("train", "dev", "in-domain", "compressed")}) == 4
    for name, clips in sets.items():
        assert clips.bonafide.mean() == 0.5
        assert (tables[name].groupby("source").channel.nunique() == 1).all()
        assert read_clips(clips.path, recipes.SAMPLES).std(axis=1) == pytest.approx(0.04, rel=0.01)


def test_a_sample_of_a_set_keeps_each_clip_with_its_copy():
    clips = pd.DataFrame({"bonafide": [True, False] * 50, "source": np.arange(100) // 2})
    kept = balanced(clips, 30)
    assert list(kept.groupby("source").bonafide.agg(list)) == [[True, False]] * 15


def test_a_file_that_is_trained_on_is_not_tested_and_none_lies_outside(corpus, tmp_path):
    root = shutil.copytree(corpus, tmp_path / "corpus")
    (root / "meta.csv").write_text("file,label\ntrain/0.wav,spoof\ntest/1.wav,bonafide\n")
    with pytest.raises(InputError, match="'corpus' and 'train' share 1 file"):
        open_sets([root])
    (root / "meta.csv").write_text(f"file,label\n{corpus / 'test/1.wav'},bonafide\n")
    with pytest.raises(InputError, match="is outside"):
        open_sets([root])


def test_scores_are_split_by_class_with_the_in_domain_set_first():
    labels = np.array([True, False, True])
    run = {
        "scores_21DF": np.arange(3),
        "bonafide_21DF": labels,
        "scores_19LA": -np.arange(3),
        "bonafide_19LA": ~labels,
    }
    split = scores_by_set(pd.Series(run | {"epoch": 3}))
    found = [(name, real.tolist(), fake.tolist()) for name, (real, fake) in split.items()]
    assert found == [("19LA", [-1], [0, -2]), ("21DF", [0, 2], [1])]
    assert (in_domain(["19LA"]), in_domain(["a", "b"])) == (None, None)


def test_the_toy_spoofs_lack_the_upper_harmonics():
    sets = open_sets([toy_corpus()])
    assert {name: clips.bonafide.sum() for name, clips in sets.items()} == {"dev": 8, "test": 16, "train": 16}
    clips = pd.concat(sets.values())
    hertz, power = signal.periodogram(read_clips(clips.path, 4000), 16_000, "hann")
    top = np.array([hertz[row > row.max() / 4].max() for row in power])
    assert top[~clips.bonafide].max() < 5000 < np.median(top[clips.bonafide])
    assert top[clips.bonafide].min() > 4000 - 250
