"""The readers of labelled audio, on the published label files and on small copies of their layouts."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile

from assaybook.base.errors import InputError
from assaybook.datasets.dissonance.corpus import require_audio
from assaybook.datasets.dissonance.excerpts import Excerpts
from assaybook.datasets.dissonance.labels import read_labels, read_music2emo
from assaybook.datasets.dissonance.stand_ins import emopia, vgmidi
from assaybook.datasets.dissonance.tasks import choose_tasks
from assaybook.dissonance import synthesize
from assaybook.studies.dissonance_emotion import SIZES, emotion_run, ridge_run

QUICK = {"seconds": 1.0, "clips": 1000, "encoder": "bands", "layers": [1]}


@pytest.fixture(autouse=True)
def no_control(monkeypatch):
    monkeypatch.setattr("assaybook.datasets.dissonance.tasks.stand_in", lambda *names, **options: None)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def tone(path, number):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, synthesize([50 + number, 80], seconds=0.5 + number % 3 / 2), 22_050)


def test_the_papers_splits_and_their_shared_songs(outside_data):
    corpus = read_music2emo(outside_data("music2emo"))
    clips = corpus.clips
    sizes = clips.groupby(["set", "split"]).size().unstack()[["train", "validation", "test"]]
    assert sizes.T.to_dict("list") == {
        "DEAM": [1261, 271, 270],
        "EmoMusic": [495, 124, 125],
        "PMEmo": [536, 116, 115],
        "MTG-Jamendo": [9949, 3802, 4231],
    }
    assert (corpus.targets["value"].shape[1], corpus.targets["tag"].shape[1]) == (2, 56)
    assert corpus.targets["value"].iloc[0].tolist() == pytest.approx([3.1, 3.0])

    def songs(table, split, *sets):
        return {path.stem for path in table.source[(table.split == split) & table.set.isin(sets)]}

    assert len(songs(clips, "train", "DEAM") & songs(clips, "test", "EmoMusic")) == 82
    kept = corpus.where(~corpus.leaked).clips
    train, validation, test = (
        songs(kept, name, "DEAM", "EmoMusic") for name in ("train", "validation", "test")
    )
    assert not (train & test or train & validation or validation & test)
    assert test == songs(clips, "test", "DEAM", "EmoMusic")
    assert songs(kept, "train", "PMEmo") == songs(clips, "train", "PMEmo")

    with pytest.raises(InputError, match="21,295 of 21,295 audio files are missing") as error:
        require_audio(corpus)
    listing = str(error.value).partition("listed in ")[2].partition(";")[0]
    assert len(Path(listing).read_text(encoding="utf-8").splitlines()) == 21_295


def test_emopia_is_grouped_by_song(outside_data):
    outside_data("emopia")
    corpus = emopia()
    assert corpus.targets.sum().tolist() == [250, 265, 253, 310]
    assert (corpus.clips.group.nunique(), corpus.missing.any()) == (387, False)


@pytest.mark.slow
def test_vgmidi_is_grouped_by_game(outside_data):
    outside_data("vgmidi")
    corpus = vgmidi()
    assert (len(corpus), corpus.clips.group.nunique()) == (552, 30)
    assert corpus.targets.abs().max().max() <= 1


def test_the_makers_own_layouts(tmp_path):
    level = tmp_path / "DEAM/annotations/annotations averaged per song/song_level"
    head = "song_id, valence_mean, valence_std, arousal_mean, arousal_std"
    write(level / "static_annotations_averaged_songs_1_2000.csv", f"{head}\n2,3.1,1,4,1\n")
    write(level / "static_annotations_averaged_songs_2000_2058.csv", f"{head}, more\n2001, 5, 1, 6, 1, 9\n")
    write(
        tmp_path / "emomusic/annotations/static_annotations.csv",
        "song_id,mean_arousal,std_arousal,mean_valence,std_valence\n2,4.5,1,3,1\n",
    )
    write(
        tmp_path / "PMEmo/annotations/static_annotations.csv",
        "musicId,Arousal(mean),Valence(mean)\n2,0.25,1\n",
    )
    tone(tmp_path / "DEAM/MEMD_audio/2.mp3", 0)
    tone(tmp_path / "PMEmo/chorus/2.mp3", 1)
    corpus = read_music2emo(tmp_path)
    np.testing.assert_allclose(corpus.targets, [[3.1, 4], [5, 6], [3, 4.5], [9, 3]])
    assert corpus.missing.tolist() == [False, True, True, False]
    assert corpus.clips.group[0] == corpus.clips.group[2] != corpus.clips.group[3]
    assert not corpus.leaked.any()


def test_the_papers_layout_trains_and_scores_each_set(tmp_path):
    for name, first in [("deam", 0), ("emomusic", 2)]:
        songs, folder = range(first, first + 8), tmp_path / "dataset" / name
        rows = "".join(f"{song},{song % 5 + 1},{song % 3 + 1}\n" for song in songs)
        write(folder / "meta/static_annotations.csv", f"song_id,valence_mean,arousal_mean\n{rows}")
        for split, own in {"test": songs[:2], "validation": songs[2:3], "train": songs[3:]}.items():
            write(folder / f"meta/split/{split}.txt", "\n".join(map(str, own)))
        for song in songs:
            tone(folder / f"mp3/{song}.mp3", song)
    for number, split in enumerate(["train", "validation", "test"]):
        lines = ["TRACK_ID\tARTIST_ID\tALBUM_ID\tPATH\tDURATION\tTAGS"]
        for track, tags in enumerate(["calm", "calm\tdark"], 20 + 2 * number):
            lines.append(f"track_{track}\ta\tb\t{track}/{track}.mp3\t1.0\t{tags}")
            tone(tmp_path / f"dataset/jamendo/{track}/{track}.low.mp3", track)
        write(
            tmp_path / f"dataset/jamendo/splits/split-0/autotagging_moodtheme-{split}.tsv", "\r\n".join(lines)
        )
    (gone := tmp_path / "dataset/deam/mp3/7.mp3").unlink()

    with pytest.raises(InputError, match=r"1 of 22 audio files are missing: .*7\.mp3"):
        choose_tasks([], folder=str(tmp_path), **QUICK)
    chosen = choose_tasks([], folder=str(tmp_path), skip_missing=True, **QUICK)
    assert (chosen.missing, chosen.shared) == ((str(gone),), 3)  # DEAM's 2, 3 and 4
    assert choose_tasks([], folder=str(tmp_path), skip_missing=True, keep_shared=True, **QUICK).shared == 0
    data = chosen.data["The paper's sets"]
    assert len(Excerpts.load(data).maps) == 18
    found = emotion_run(data=data, condition="ds", seed=0, options=SIZES["paper"] | {"epochs": 1})
    values = [
        f"score/{name}/{target}/R²" for name in ("DEAM", "EmoMusic") for target in ("valence", "arousal")
    ]
    assert found["r2"] == pytest.approx(np.mean([found[name] for name in values]))
    assert 0 <= found["score/MTG-Jamendo/mood/PR-AUC"] <= 1
    assert np.isfinite(ridge_run(data=data, seed=0)["r2"])


def test_a_table_of_ones_own_is_learned_from(tmp_path):
    rows = [f"audio/{n}.wav,{n},{'low' if n < 12 else 'high'}" for n in range(24)]
    for number in range(24):
        tone(tmp_path / f"audio/{number}.wav", number)
    table = write(tmp_path / "mine.csv", "\n".join(["path,pitch,half", *rows]))
    chosen = choose_tasks([], labels=str(table), **QUICK)
    assert (chosen.subjects, chosen.own_clips) == (["Your labels"], 24)
    options = SIZES["slim"] | {"epochs": 160, "patience": 160}
    found = emotion_run(
        data=chosen.data["Your labels"], condition="baseline", seed=0, folds=3, options=options
    )
    assert min(found["score/mine/pitch/R²"], found["score/mine/half/accuracy"]) > 0.5


@pytest.mark.slow
def test_the_emotion_page_runs_on_a_table_of_ones_own(tmp_path, command):
    rows = [f"{n}.wav,{n},title {n}" for n in range(24)]
    for number in range(24):
        tone(tmp_path / f"{number}.wav", number)
    table = write(tmp_path / "mine.csv", "\n".join(["path,pitch,title", *rows, "0.wav,,unrated"]))
    given = [
        f"labels={table}",
        "targets=pitch",
        "encoder=bands",
        "seconds=1",
        "clips=30",
        "folds=2",
        "seeds=0",
    ]
    options = [part for each in [*given, "epochs=2"] for part in ("-p", each)]
    done = command("run", "dissonance/emotion", *options, "--out", tmp_path / "run")
    assert done.returncode == 0, done.stderr
    results = json.loads((tmp_path / "run/results.json").read_bytes())
    # 24 clips are one batch of 32, so the page trains 16 times as long, for the steps that 500 would take.
    data = choose_tasks([], labels=str(table), targets=["pitch"], **QUICK).data["Your labels"]
    case = {"data": data, "seed": 0, "folds": 2, "options": SIZES["slim"] | {"epochs": 32, "patience": 160}}
    hearing, deaf = (emotion_run(condition=name, **case)["r2"] for name in ("baseline", "no_audio"))
    assert results["values"]["heard"]["value"]["Your labels"]["value"] == pytest.approx(
        hearing - deaf, abs=0.01
    )
    (notebook,) = (tmp_path / "run").glob("*.ipynb")
    assert "Rows with no target: 1." in notebook.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffPath,joy,mood\r\na\\1.wav,0.5,Sad\r\nb.wav,,sad \r\nc.wav,1.5,glad\r\nd.wav,2,glad\r\n\r\n",
        "path;joy;mood\na/1.wav;0,5;sad\nb.wav;;sad\nc.wav;1,5;glad\nd.wav;2;glad\n",
        ',path,joy,mood\n0,"a/1.wav",.5,sad\n1,b.wav,NA,sad\n2,c.wav,1.5,glad\n3,d.wav,2,glad\n4,e.wav,,',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    corpus = read_labels(write(tmp_path / "labels.csv", text))
    assert corpus.clips.source[0] == tmp_path / "a/1.wav"
    np.testing.assert_array_equal(corpus.targets, [[0.5, 0, 1], [np.nan, 0, 1], [1.5, 1, 0], [2, 1, 0]])


def test_copies_of_a_file_are_one_group_and_leave_training(tmp_path):
    for name, content in zip("abcd", "xyxz", strict=True):
        write(tmp_path / f"{name}.wav", content)
    text = "path,joy,group,split\na.wav,1,s,train\nb.wav,2,s,Val\nc.wav,3,t,test\nd.wav,4,u,train"
    assert read_labels(write(tmp_path / "labels.csv", text)).leaked.tolist() == [True, True, False, False]


def test_a_group_is_the_same_however_typed_and_an_id_is_a_target_only_by_name(tmp_path):
    table = write(
        tmp_path / "labels.csv",
        "path,ID,valid,group\na,1,5,Caf\u00e9 Bleu\nb,2,6,cafe\u0301\u00a0bleu \nc,3,7,Help",
    )
    assert read_labels(table, ["valid"]).clips.group.factorize()[0].tolist() == [0, 0, 1]
    assert read_labels(table, ["ID"]).targets.shape == (3, 1)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,joy\na,1\nb,2", "named path"),
        ("path\na\nb", "no column of targets"),
        ("path,joy\na,1\n,2", "line 3: path is empty"),
        ("path,joy\na,1\nb,2\nc,high", "line 4"),
        ("path,joy\na,1\nb,1", "never varies"),
        ("path,mood\na,Calm\nb,calm\nc,Calm\nd,calm", "never varies"),
        ("path,joy,title\na,1,x\nb,2,y", "'title' has 2 different words"),
        ("path,valid,song_id\na,1,1\nb,2,2", "'song_id' seems to name the rows"),
        ("path,mood\na,sad\nb,sad\nc,sad\nd,sda", "line 5: only this clip has the mood 'sda'"),
        ("path,joy,split\na,1,train\nb,2,tset", "line 3: unknown split 'tset'"),
    ],
)
def test_a_bad_table_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_labels(write(tmp_path / "labels.csv", text))


def test_percentages_are_values(tmp_path):
    corpus = read_labels(write(tmp_path / "labels.csv", "path,joy\na,10%\nb,20%\nc,10%\nd,20%"))
    assert corpus.targets.to_numpy().tolist() == [[10], [20], [10], [20]]
