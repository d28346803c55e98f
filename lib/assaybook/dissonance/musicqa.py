"""MusicQA (Liu et al. 2023) as released: JSON lists of questions and answers beside a folder `audios`."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from assaybook.base.errors import InputError
from assaybook.base.seeds import generator

__all__ = ["count_questions", "read_musicqa"]

TRAINING, TEST = "FinetuneMusicQA.json", "EvalMusicQA.json"
# Every track is given these four prompts, and five questions of its own.
CAPTIONS = (
    "Describe the audio",
    "Describe the audio in detail",
    "What do you hear in the audio?",
    "What can be inferred from the audio?",
)


def read_questions(path: str | Path) -> pd.DataFrame:
    """One file's pairs, a row each: `audio` (a file name), `question`, `answer` and `kind`.

    The kind is "caption" for the four fixed prompts, and "question" otherwise.
    """
    try:
        records = json.loads(Path(path).read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(records, list) or not records:
        raise InputError(f"{path} must hold a list of records, each with an audio_name and a conversation")
    rows = [_pair(record, f"{path}, record {number}") for number, record in enumerate(records, 1)]
    pairs = pd.DataFrame(rows, columns=["audio", "question", "answer"])
    return pairs.assign(kind=np.where(pairs.question.isin(CAPTIONS), "caption", "question"))


def _pair(record: Any, where: str) -> tuple[str, str, str]:
    match record:
        case {
            "audio_name": str(audio),
            "conversation": [
                {"from": "human", "value": str(question)},
                {"from": "gpt", "value": str(answer)},
            ],
        } if audio.strip():
            return audio.strip(), question.strip(), answer.strip()
    raise InputError(
        f'{where} needs an audio_name, and a conversation of one text from "human" and then one from "gpt"'
    )


def read_musicqa(folder: str | Path) -> pd.DataFrame:
    """Read the fine-tuning and evaluation files of a MusicQA folder.

    A fixed tenth of the fine-tuning tracks is for validation, the rest for training, and the evaluation file is the
    test. A track that is in both files is only tested. Taught in :doc:`/notebooks/dissonance/question_answering`.

    Parameters
    ----------
    folder
        Holds FinetuneMusicQA.json, EvalMusicQA.json and the folder audios.

    Returns
    -------
    pandas.DataFrame
        A row for each pair of a `question` and its `answer`, with the `audio` file's name and whether it is `found`;
        the `kind`, "caption" for the four fixed prompts and else "question"; and the `split`: "training", "validation"
        or "test".
    """
    training, test = (read_questions(Path(folder) / name) for name in (TRAINING, TEST))
    training = training[~training.audio.isin(test.audio)]
    tracks = generator(0, "validation").permutation(sorted(set(training.audio)))
    held = training.audio.isin(tracks[: math.ceil(len(tracks) / 10)])
    parts = [training.assign(split=np.where(held, "validation", "training")), test.assign(split="test")]
    pairs = pd.concat(parts, ignore_index=True)
    found = {name: (Path(folder) / "audios" / name).is_file() for name in set(pairs.audio)}
    return pairs.assign(found=pairs.audio.map(found))


def count_questions(pairs: pd.DataFrame, by: str | list[str] = "kind") -> pd.DataFrame:
    """Count the tracks and questions in each part of a set.

    Taught in :doc:`/notebooks/dissonance/question_answering`.

    Parameters
    ----------
    pairs
        A table such as `read_musicqa` gives.
    by
        The column, or columns, to group by.

    Returns
    -------
    pandas.DataFrame
        For each group, the numbers of `tracks`, of `pairs` and of `distinct` questions.

    Examples
    --------
    >>> pairs = pd.DataFrame({"audio": ["a.wav", "b.wav"], "question": "Is it loud?", "kind": "question"})
    >>> count_questions(pairs).loc["question"].to_dict()
    {'tracks': 2, 'pairs': 2, 'distinct': 1}
    """
    counts = {"tracks": ("audio", "nunique"), "pairs": ("audio", "size"), "distinct": ("question", "nunique")}
    return pairs.groupby(by).agg(**counts)
