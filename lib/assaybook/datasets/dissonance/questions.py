"""Sets of questions about audio, and the one file that holds a set's features and texts for training.

A set is a table with a row for each pair: `audio` (the clip's name), `question`, `answer`, `kind` and `split`.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from assaybook.base.audio import audio_seconds, read_audio
from assaybook.base.errors import InputError
from assaybook.base.files import content_hash
from assaybook.base.seeds import generator
from assaybook.datasets.dissonance.encoders import BANDS
from assaybook.datasets.dissonance.excerpts import Excerpts, extract
from assaybook.dissonance.settings import DOWNSTREAM
from assaybook.dissonance.synth import Timbre, synthesize
from assaybook.lab import project

SPLITS = {"training": 1200, "validation": 160, "test": 400}  # clips
SECONDS = 1.0
# Each kind's question and its two answers.
QUESTIONS = {
    "tone": ("Is the tone bright or dark?", "bright", "dark"),
    "motion": ("Does the bass go up or down?", "up", "down"),
    "mode": ("Is the opening major or minor?", "major", "minor"),
    "ending": ("Is the ending smooth or harsh?", "smooth", "harsh"),
}
# Semitones above the bass. The smooth chords are the major and minor triads in each inversion; every harsh one
# has a semitone in it, and they span as much. Each upper note is then raised by an octave half the time.
CHORDS = {
    "major": [(0, 4, 7)],
    "minor": [(0, 3, 7)],
    "smooth": [(0, 4, 7), (0, 3, 7), (0, 3, 8), (0, 5, 8), (0, 4, 9), (0, 5, 9)],
    "harsh": [(0, 1, 7), (0, 6, 7), (0, 1, 8), (0, 7, 8), (0, 1, 9), (0, 8, 9)],
}


def chord_answers(clip: int) -> dict[str, str]:
    """The truth about one synthetic clip. Any 16 clips in a row hold every combination of answers once.

    Taught in :doc:`/notebooks/dissonance/question_answering`.

    Parameters
    ----------
    clip
        The clip's number, from 0.

    Returns
    -------
    dict
        The answer to each kind of question.

    Examples
    --------
    >>> chord_answers(5)
    {'tone': 'dark', 'motion': 'up', 'mode': 'minor', 'ending': 'smooth'}
    """
    truth = {}
    for place, (kind, (_, *answers)) in enumerate(QUESTIONS.items()):
        binary_digit = clip // 2**place % 2
        truth[kind] = answers[binary_digit]
    return truth


def chord_clip(clip: int) -> np.ndarray:
    """Two chords of half a second each, with a key, tuning, voicing, timbre and noise of their own.

    Taught in :doc:`/notebooks/dissonance/question_answering`.

    Parameters
    ----------
    clip
        The clip's number, from 0. The same number always gives the same sound.

    Returns
    -------
    numpy.ndarray
        24,000 mono samples, which is one second.
    """
    truth, rng = chord_answers(clip), generator(0, "chord questions", clip)
    lower = rng.uniform(50, 74)
    higher = lower + rng.integers(1, 5)
    basses = [lower, higher] if truth["motion"] == "up" else [higher, lower]
    chords = [
        bass + rng.choice(CHORDS[truth[kind]]) + 12 * rng.integers([1, 2, 2])
        for bass, kind in zip(basses, ("mode", "ending"), strict=True)
    ]
    tilt = rng.uniform(0.7, 1.4)  # how fast the partials fall off
    if truth["tone"] == "dark":
        tilt += 0.7
    timbre = Timbre(tuple(np.arange(1, 9) ** -tilt * rng.uniform(0.7, 1.3, 8)), decay=rng.uniform(0, 3))
    sound = synthesize(*chords, timbre=timbre, seconds=SECONDS / 2, sample_rate=DOWNSTREAM.rate)
    decibels_below = rng.uniform(20, 40)
    noise = rng.normal(0, sound.std() * 10 ** (-decibels_below / 20), len(sound))
    return ((sound + noise) * rng.uniform(0.5, 1.5)).astype(np.float32)


def chord_questions() -> pd.DataFrame:
    """Four questions about each of 1,760 synthetic clips.

    Taught in :doc:`/notebooks/dissonance/question_answering`.

    Returns
    -------
    pandas.DataFrame
        A row for each pair of a `question` and its `answer`, with the `audio` (a number for `chord_clip`), the `kind`
        of question, and the `split`: "training", "validation" or "test".
    """
    rows = [
        (clip, QUESTIONS[kind][0], answer, kind, str(split))
        for clip, split in enumerate(np.repeat(list(SPLITS), list(SPLITS.values())))
        for kind, answer in chord_answers(clip).items()
    ]
    return pd.DataFrame(rows, columns=["audio", "question", "answer", "kind", "split"])


def closed_answers(pairs: pd.DataFrame) -> frozenset[str]:
    """The answers of a set that can be treated as a multiple choice. Any other set is refused.

    Taught in :doc:`/notebooks/dissonance/question_answering`.

    Parameters
    ----------
    pairs
        A table with an `answer` and a `split` in each row. Every answer must occur in the training split.

    Returns
    -------
    frozenset of str
        The distinct answers.
    """
    answers = frozenset(pairs.answer[pairs.split == "training"])
    if new := set(pairs.answer) - answers:
        raise InputError(
            f"{len(new):,} answer(s) never occur in training, so they cannot be rehearsed as a multiple choice; "
            "set rehearsal_epochs=0"
        )
    return answers


def with_audio(pairs: pd.DataFrame, folder: Path, *, skip_missing: bool = False) -> pd.DataFrame:
    """The pairs of a MusicQA folder that can be used. Missing or unreadable audio is an error that names it.

    Taught in :doc:`/notebooks/dissonance/question_answering`.

    Parameters
    ----------
    pairs
        The table from `read_musicqa`.
    folder
        The folder that it was read from.
    skip_missing
        Leave out the tracks that have no audio, and do not stop.

    Returns
    -------
    pandas.DataFrame
        The rows that are kept. Copies of one track under several names stay only in the last split that has one.
    """
    missing = sorted(set(pairs.audio[~pairs.found]))
    if missing and not skip_missing:
        named = ", ".join(missing[:20])
        if len(missing) > 20:
            named += ", ..."
        raise InputError(
            f"{len(missing):,} of {pairs.audio.nunique():,} tracks are not in {folder / 'audios'}: "
            f"{named}; add them, or set skip_missing"
        )
    kept = pairs[pairs.found]
    contents = kept.audio.map({name: content_hash(folder / "audios" / name) for name in kept.audio.unique()})
    stage = kept.split.map(list(SPLITS).index)
    in_last_split = stage == stage.groupby(contents).transform("max")  # of all the copies of a track
    kept = kept[in_last_split].reset_index(drop=True)
    for split in SPLITS:
        needed = 2 if split == "test" else 1  # the test also swaps the tracks' sounds
        if kept.audio[kept.split == split].nunique() < needed:
            raise InputError(f"{folder} needs at least {needed} {split} track(s) with audio")
    for name in kept.audio.unique():
        audio_seconds(folder / "audios" / name)
    return kept


def prepare_questions(
    pairs: pd.DataFrame,
    folder: Path | None = None,
    *,
    seconds: float = SECONDS,
    target: Path | None = None,
    **encoder: Any,
) -> Path:
    """Write the one file that `answering` trains on: the features of a set's clips, and its questions and answers.

    Taught in :doc:`/notebooks/dissonance/question_answering`.

    Parameters
    ----------
    pairs
        The table from `chord_questions` or `with_audio`.
    folder
        The MusicQA folder that has the audio; None for the synthetic chords.
    seconds
        How much of the start of each clip is heard.
    target
        The file to write; by default, one in the cache.
    **encoder
        `encoder`, `layers` and `trust_remote_code`, as for `prepare`.

    Returns
    -------
    pathlib.Path
        The file.
    """

    def samples(name: Any) -> np.ndarray:
        if folder is None:
            return chord_clip(int(name))
        return read_audio(folder / "audios" / name, DOWNSTREAM.rate, seconds=seconds)

    clips, names = pd.factorize(pairs.audio)
    # Arrays pad every text to the longest, so the table goes in as one.
    labels = {"pairs": np.frombuffer(pairs.assign(clip=clips).to_json(orient="records").encode(), np.uint8)}
    excerpts = extract(map(samples, names), seconds=seconds, labels=labels, total=len(names), **encoder)
    if target is None:
        name = hashlib.sha256(labels["pairs"].tobytes() + excerpts.embeddings.tobytes()).hexdigest()[:16]
        target = project.cache_folder() / "dissonance" / f"questions-{name}-{seconds:g}.npz"
    excerpts.save(target)
    return target


def pairs_of(excerpts: Excerpts) -> pd.DataFrame:
    """The table in a file from `prepare_questions`, with each pair's `clip`: its row among the features."""
    return pd.DataFrame(json.loads(excerpts.labels["pairs"].tobytes()))


def chord_features(target: Path) -> None:
    """The recipe of the input `chord-features`."""
    prepare_questions(chord_questions(), target=target)


def chord_sample(target: Path) -> None:
    """The recipe of the input `chord-sample`: the first sixteen clips of each split, with no pretrained encoder."""
    pairs = chord_questions().groupby("split").head(16 * len(QUESTIONS))
    prepare_questions(pairs, target=target, encoder=BANDS)
