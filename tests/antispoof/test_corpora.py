import numpy as np
import pytest
import soundfile

from assaybook.antispoof import read_corpus
from assaybook.antispoof.clips import read_clips
from assaybook.base.errors import InputError


@pytest.fixture
def lay_out(write, tmp_path):
    """Writes key files, and an empty file for each recording; returns each set as (path, bona fide, attack)."""

    def sets(keys, audio):
        for name, text in (keys | dict.fromkeys(audio, "")).items():
            write(name, text)
        return {
            name: [
                (row.path[len(str(tmp_path)) + 1 :].replace("\\", "/"), row.bonafide, row.attack)
                for row in clips.itertuples()
            ]
            for name, clips in read_corpus(tmp_path).items()
        }

    return sets


def test_asvspoof_2019(lay_out):
    parts = {"train": "train.trn", "dev": "dev.trl", "eval": "eval.trl"}
    rows = "S {0}1 - - bonafide\nS {0}2 - A01 spoof\n"
    keys = {
        f"LA/ASVspoof2019_LA_cm_protocols/ASVspoof2019.LA.cm.{file}.txt": rows.format(part)
        for part, file in parts.items()
    }
    sets = lay_out(
        keys, [f"LA/ASVspoof2019_LA_{part}/flac/{part}{n}.flac" for part in parts for n in (1, 2, 3)]
    )
    assert set(sets) == {"train", "dev", "19LA"}
    assert sets["19LA"] == [
        ("LA/ASVspoof2019_LA_eval/flac/eval1.flac", True, "-"),
        ("LA/ASVspoof2019_LA_eval/flac/eval2.flac", False, "A01"),
    ]


def test_asvspoof_2021_keeps_the_eval_subsets_and_passes_over_keys_without_audio(lay_out):
    rows = "S {0}_E_1 x y bonafide bonafide notrim eval{1}\nS {0}_E_2 x y A07 spoof notrim eval{1}\n"
    rows += "S {0}_E_3 x y A07 spoof notrim progress{1}\n"
    keys = {
        "keys/LA/CM/trial_metadata.txt": rows.format("LA", ""),
        "keys/LA/ASV/trial_metadata.txt": "S LA_E_1 x y bonafide target notrim eval\n",
        "keys/DF/CM/trial_metadata.txt": rows.format("DF", " unknown - - - -"),
    }
    audio = [f"ASVspoof2021_DF_eval_part0{n}/flac/DF_E_{n}.flac" for n in (1, 2, 3)]
    assert lay_out(keys, audio) == {"21DF": [(audio[0], True, "-"), (audio[1], False, "A07")]}
    assert set(lay_out({}, [f"ASVspoof2021_LA_eval/flac/LA_E_{n}.flac" for n in (1, 2)])) == {"21DF", "21LA"}


def test_asvspoof_5(lay_out):
    parts = {"T": "train", "D": "dev.track_1", "E": "eval.track_1"}
    rows = "S {0}_1 F - - - - bonafide bonafide -\nS {0}_2 M C01 1 - AC1 A20 spoof -\n"
    keys = {f"ASVspoof5.{file}.tsv": rows.format(part) for part, file in parts.items()}
    sets = lay_out(keys, [f"flac_{part}/{part}_{n}.flac" for part in parts for n in (1, 2)])
    assert set(sets) == {"train", "dev", "ASVspoof5"}
    assert sets["dev"] == [("flac_D/D_1.flac", True, "-"), ("flac_D/D_2.flac", False, "A20")]


def test_in_the_wild(lay_out):
    keys = {
        "release_in_the_wild/meta.csv": "file,speaker,label\n0.wav,Jane Doe,spoof\n1.wav,Jane Doe,bona-fide\n"
    }
    audio = [f"release_in_the_wild/{n}.wav" for n in (0, 1)]
    assert lay_out(keys, audio) == {"In-the-Wild": [(audio[0], False, "-"), (audio[1], True, "-")]}


def test_wavefake_needs_ljspeech(lay_out):
    fakes = ["ljspeech_hifiGAN/LJ001-0001_generated.wav", "ljspeech_melgan/LJ001-0001_gen.wav"]
    with pytest.raises(InputError, match="put LJSpeech"):
        lay_out({}, [*fakes, "jsut_multi_band_melgan/BASIC5000_0001_gen.wav"])
    real = "LJSpeech-1.1/wavs/LJ001-0001.wav"
    assert lay_out({}, [real]) == {
        "WaveFake": [(real, True, "-"), (fakes[0], False, "hifiGAN"), (fakes[1], False, "melgan")]
    }


def test_a_folder_of_ones_own_may_repeat_names_across_subfolders(lay_out):
    keys = {"calls/meta.csv": "file,label\nreal/1.wav,real\nfake\\1.wav,fake\n"}
    audio = ["calls/real/1.wav", "calls/fake/1.wav"]
    assert lay_out(keys, audio) == {"calls": [(audio[0], True, "-"), (audio[1], False, "-")]}


def test_missing_audio_is_an_error(lay_out):
    with pytest.raises(InputError, match="holds no ASVspoof key file"):
        lay_out({}, ["calls/a.wav"])
    with pytest.raises(InputError, match=r"1 trial\(s\) have no audio, such as 'b.wav'"):
        lay_out({"calls/meta.csv": "file,label\na.wav,real\nb.wav,fake\n"}, ["elsewhere/b.wav"])


@pytest.mark.parametrize("length", [3000, 5000, 9000])
def test_clips_are_cut_from_the_start_or_repeated(tmp_path, length):
    samples = np.linspace(-0.5, 0.5, length, dtype=np.float32)
    soundfile.write(tmp_path / "a.wav", samples, 16_000, "FLOAT")
    np.testing.assert_array_equal(read_clips([tmp_path / "a.wav"], 5000)[0], np.tile(samples, 2)[:5000])


def test_a_missing_fake_is_not_replaced_by_the_real_file_of_its_name(lay_out):
    with pytest.raises(InputError, match=r"1 trial\(s\) have no audio, such as 'fake/0\.wav'"):
        lay_out({"mine/meta.csv": "file,label\nreal/0.wav,real\nfake/0.wav,fake\n"}, ["mine/real/0.wav"])


def test_no_subset_of_a_users_table_is_dropped(lay_out):
    table = "file,label,subset\na.wav,real,eval\nb.wav,fake,train\n"
    with pytest.raises(InputError, match="several subsets"):
        lay_out({"mine/meta.csv": table}, ["mine/a.wav", "mine/b.wav"])
