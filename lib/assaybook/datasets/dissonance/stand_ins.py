"""What stands in for the paper's recordings: two sets of MIDI with people's labels, and a positive control."""

import json
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np

from assaybook.base.seeds import generator
from assaybook.base.tables import read_table
from assaybook.datasets.dissonance.corpus import Corpus, excerpt_start, prepare
from assaybook.datasets.dissonance.encoders import BANDS
from assaybook.datasets.dissonance.excerpts import WHISPER, extract
from assaybook.dissonance.kernel import relation_kernel
from assaybook.dissonance.midi import read_midi
from assaybook.lab.inputs import Input

TITLES = {"emopia": "EMOPIA", "vgmidi": "VGMIDI", "control": "Positive control"}
# The settings of the registered features.
SECONDS, LAYERS, CONTROL_CLIPS = 8.0, (1, 2), 1000
# A clip of the positive control has this many chords, one a second, each picked from this many random ones.
CHORDS, CANDIDATES = 4, 24
CONTROL_SECONDS = CHORDS


def emopia() -> Corpus:
    """The opening of 1,078 piano clips, each in one quadrant of valence and arousal, grouped by song."""
    table, folder = read_table(Input("emopia-labels").path(), as_text=True), Input("emopia-midi").path()
    targets = {("class", "quadrant", f"Q{number}"): table["4Q"] == number for number in "1234"}
    songs = [name[3:].rpartition("_")[0] for name in table.ID]
    return Corpus.of(
        [folder / f"{name}.mid" for name in table.ID], targets, set=TITLES["emopia"], group=songs
    )


def vgmidi(seconds: float = SECONDS) -> Corpus:
    """Up to three excerpts of each of 200 pieces, grouped by game, with the listeners' mean ratings.

    Listeners rated every bar. The bars are taken to share the piece's length equally.
    """
    folder, rows = Input("vgmidi-midi").path(), []
    for file in sorted(Input("vgmidi-ratings").path().glob("[!.]*.json")):
        stored, curves = json.loads(file.read_bytes()), defaultdict(list)
        for name, rating in stored["annotations"].items():
            piece = name.partition("_")[0]
            measures = stored["pieces"].get(piece, {}).get("measures")
            if len(rating["valence"]) == len(rating["arousal"]) == measures:
                curves[piece].append([rating["valence"], rating["arousal"]])
        for piece, ratings in curves.items():
            name, bars = stored["pieces"][piece]["midi"], np.mean(ratings, axis=0)
            notes = read_midi(folder / name)
            length = notes[:, 1].max()
            count = int(np.clip(length // (2 * seconds), 1, 3))
            for position in (np.arange(count) + 0.5) / count:
                times = excerpt_start(notes, position, seconds) + np.linspace(0, seconds, 64)
                heard = np.minimum(times / length * bars.shape[1], bars.shape[1] - 1).astype(int)
                game = name.split("_")[2]
                rows.append((notes, position, game, *bars[:, heard].mean(1)))
    sources, positions, games, valence, arousal = zip(*rows, strict=True)
    targets = {("value", "valence", "valence"): valence, ("value", "arousal", "arousal"): arousal}
    return Corpus.of(sources, targets, set=TITLES["vgmidi"], group=games, position=positions)


def complexity(chords: np.ndarray) -> np.ndarray:
    """The mean kernel value over the pairs of written notes in (..., notes) chords. No audio is involved."""
    low, high = np.array(list(combinations(range(chords.shape[-1]), 2))).T
    semitones = abs(chords[..., high] - chords[..., low]) % 12
    return relation_kernel(72)[6 * semitones].mean(-1)


def control(clips: int = CONTROL_CLIPS, part: str = "reported") -> Corpus:
    """The positive control: clips of four random triads, one a second, with targets that are built from the kernel.

    "tension" is the mean of the relation kernel over the written intervals, so the kernel must help with it. "trend" is
    its rise from the first half to the second, which also needs the order. "register" is the mean pitch, which any
    host can hear. Taught in :doc:`/notebooks/dissonance/emotion`.

    Parameters
    ----------
    clips
        How many. Of every ten, six are for training, one for validation and three for the test.
    part
        Names the draw: each text gives other clips, and the same text the same.

    Returns
    -------
    Corpus
        The clips as notes, with their three targets.

    Examples
    --------
    >>> control(10).labels()["head"].tolist()
    ['tension', 'trend', 'register']
    """
    sources, values = [], []
    for number in range(clips):
        rng = generator(0, "control", part, number)
        lowest = rng.integers(48, 61)
        # Three different keys from the two octaves above it.
        candidates = lowest + rng.random((CHORDS, CANDIDATES, 25)).argsort(-1)[..., :3]
        simplest_first = complexity(candidates).round(9).argsort(-1, kind="stable")
        ranks = rng.integers(CANDIDATES, size=2).repeat(CHORDS // 2)  # one level of tension for each half
        starts = np.arange(CHORDS)
        chords = candidates[starts, simplest_first[starts, ranks]]
        sources.append(
            np.array([(start, start + 0.9, key, 100) for start in starts for key in chords[start]])
        )
        early, late = complexity(chords).reshape(2, -1).mean(1)
        values.append([(early + late) / 2, late - early, chords.mean()])
    columns = zip(("tension", "trend", "register"), np.transpose(values), strict=True)
    targets = {("value", name, name): column for name, column in columns}
    split = np.repeat(["train", "validation", "test"], [6, 1, 3])[np.arange(clips) % 10]
    return Corpus.of(sources, targets, set=TITLES["control"], group=map(str, range(clips)), split=split)


def _corpus(name: str, seconds: float, clips: int) -> tuple[Corpus, float]:
    """One of `TITLES`, and the length of its excerpts."""
    if name == "control":
        return control(clips), float(CONTROL_SECONDS)
    corpus = emopia() if name == "emopia" else vgmidi(seconds)
    return corpus, seconds


def stand_in(
    name: str,
    *,
    encoder: str = WHISPER,
    layers: Sequence[int] = LAYERS,
    seconds: float = SECONDS,
    clips: int = CONTROL_CLIPS,
    trust_remote_code: bool = False,
) -> Input | Path:
    """The features of one of `TITLES`: the registered ones, which records refer to, or else a new file."""
    has_usual_size = clips == CONTROL_CLIPS if name == "control" else seconds == SECONDS
    if has_usual_size and encoder == WHISPER and tuple(layers) == LAYERS:
        return Input(f"{name}-features")
    corpus, seconds = _corpus(name, seconds, clips)
    return prepare(
        corpus, seconds=seconds, encoder=encoder, layers=layers, trust_remote_code=trust_remote_code
    )


def _features(name: str, target: Path) -> None:
    corpus, seconds = _corpus(name, SECONDS, CONTROL_CLIPS)
    sounds, labels = corpus.sounds(seconds), corpus.labels()
    extract(sounds, seconds=seconds, layers=LAYERS, labels=labels, total=len(corpus)).save(target)


emopia_features, vgmidi_features, control_features = (partial(_features, name) for name in TITLES)


def control_sample(target: Path) -> None:
    """The recipe of the input `control-sample`: forty clips with values, a class and no split, as music has them."""
    drawn = control(40, "sample")
    register = drawn.targets["value", "register", "register"]
    is_high = register > register.median()
    targets = {**drawn.targets, ("class", "half", "low"): ~is_high, ("class", "half", "high"): is_high}
    corpus = Corpus.of(drawn.clips.source, targets, set=TITLES["control"], group=drawn.clips.group)
    sounds = corpus.sounds(CONTROL_SECONDS)
    extract(sounds, seconds=CONTROL_SECONDS, encoder=BANDS, labels=corpus.labels()).save(target)
