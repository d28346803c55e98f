import json

import numpy as np
import pytest
import soundfile

from assaybook.base.errors import InputError
from assaybook.datasets.dissonance.questions import (
    with_audio,
)
from assaybook.dissonance.musicqa import TEST, TRAINING, count_questions, read_musicqa, read_questions


def record(audio, question="Is it loud?", answer="Très."):
    turns = [{"from": "human", "value": question}, {"from": "gpt", "value": answer}]
    return {"audio_name": audio, "conversation": turns}


def test_the_released_evaluation_file_mixes_captions_and_questions(outside_data):
    counts = count_questions(read_questions(outside_data("musicqa") / TEST))
    assert counts.tracks.tolist() == [560, 560]
    assert counts.pairs.to_dict() == {"caption": 4 * 560, "question": 5 * 560}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_the_same_however_it_was_saved(encoding, tmp_path):
    records = [record("007.wav"), record("007.wav", "Describe the audio ", "NA")]
    (tmp_path / TEST).write_text(json.dumps(records, ensure_ascii=False, indent=1), encoding, newline="\r\n")
    assert read_questions(tmp_path / TEST).to_numpy().tolist() == [
        ["007.wav", "Is it loud?", "Très.", "question"],
        ["007.wav", "Describe the audio", "NA", "caption"],
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[{"audio_name": ', "not valid JSON"),
        ("[]", "list of records"),
        (json.dumps([record("a.wav"), record(7)]), "record 2 needs"),
        (json.dumps([record("a.wav", answer=None)]), "record 1 needs"),
    ],
)
def test_a_broken_file_is_named(text, message, tmp_path):
    (tmp_path / TEST).write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        read_questions(tmp_path / TEST)


def test_splits_share_no_track_and_missing_audio_is_listed(tmp_path):
    (tmp_path / "audios").mkdir()
    for name, tracks in {TRAINING: range(21), TEST: range(20, 24)}.items():
        (tmp_path / name).write_text(json.dumps([record(f"{n}.wav") for n in tracks] * 2), encoding="utf-8")
    for track in range(23):
        soundfile.write(tmp_path / f"audios/{track}.wav", np.zeros(800 + track), 8000)
    pairs = read_musicqa(tmp_path)
    assert count_questions(pairs, "split").tracks.to_dict() == {"training": 18, "validation": 2, "test": 4}
    assert pairs.groupby("audio").split.nunique().max() == 1
    with pytest.raises(InputError, match=r"1 of 24 tracks .*: 23\.wav;"):
        with_audio(pairs, tmp_path)
    assert len(with_audio(pairs, tmp_path, skip_missing=True)) == 46
    (tmp_path / "audios/3.wav").write_bytes((tmp_path / "audios/21.wav").read_bytes())
    assert set(pairs.audio) - set(with_audio(pairs, tmp_path, skip_missing=True).audio) == {"3.wav", "23.wav"}
    (tmp_path / "audios/3.wav").write_bytes(b"not sound")
    with pytest.raises(InputError, match=r"3\.wav"):
        with_audio(pairs, tmp_path, skip_missing=True)
