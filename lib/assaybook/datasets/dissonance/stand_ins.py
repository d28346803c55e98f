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
from assaybook.datasets.dissonance.excerpts import WHISPER, extract
from assaybook.dissonance.kernel import relation_kernel
from assaybook.dissonance.midi import read_midi
from assaybook.lab.inputs import Input

TITLES = {"emopia": "EMOPIA", "vgmidi": "VGMIDI", "control": "Positive control"}
SECONDS, LAYERS, CONTROL_CLIPS = 8.0, (1, 2), 1000
CHORDS, CANDIDATES = 4, 24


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
            if (
                len(rating["valence"])
                == len(rating["arousal"])
                == stored["pieces"].get(piece, {}).get("measures")
            ):
                curves[piece].append([rating["valence"], rating["arousal"]])
        for piece, ratings in curves.items():
            name, bars = stored["pieces"][piece]["midi"], np.mean(ratings, axis=0)
            notes = read_midi(folder / name)
            length = notes[:, 1].max()
            count = int(np.clip(length // (2 * seconds), 1, 3))
            for position in (np.arange(count) + 0.5) / count:
                times = excerpt_start(notes, position, seconds) + np.linspace(0, seconds, 64)
                heard = np.minimum(times / length * bars.shape[1], bars.shape[1] - 1).astype(int)
                rows.append((notes, position, name.split("_")[2], *bars[:, heard].mean(1)))
    sources, positions, games, valence, arousal = zip(*rows, strict=True)
    targets = {("value", "valence", "valence"): valence, ("value", "arousal", "arousal"): arousal}
    return Corpus.of(sources, targets, set=TITLES["vgmidi"], group=games, position=positions)


def complexity(chords: np.ndarray) -> np.ndarray:
    """The mean kernel value over the pairs of written notes in (..., notes) chords. No audio is involved."""
    low, high = np.array(list(combinations(range(chords.shape[-1]), 2))).T
    return relation_kernel()[6 * abs(chords[..., high] - chords[..., low]) % 72].mean(-1)


def control(clips: int = CONTROL_CLIPS, part: str = "reported") -> Corpus:
    """Four random triads a clip, one a second. Each `part` is a separate draw; 60% train and 30% test.

    The targets are the chords' mean `complexity` ("tension"), which the kernel must help with; its rise from
    the first half to the second ("trend"), which also needs the order; and the mean pitch ("register"), which
    any host can hear.
    """
    sources, values = [], []
    for number in range(clips):
        rng = generator(0, "control", part, number)
        keys = rng.integers(48, 61) + rng.random((CHORDS, CANDIDATES, 25)).argsort(-1)[..., :3]
        ranks = rng.integers(CANDIDATES, size=2).repeat(CHORDS // 2)  # one level of tension for each half
        steps = np.arange(CHORDS)
        chords = keys[steps, complexity(keys).round(9).argsort(-1, kind="stable")[steps, ranks]]
        sources.append(np.array([(t, t + 0.9, key, 100) for t in steps for key in chords[t]]))
        early, late = complexity(chords).reshape(2, -1).mean(1)
        values.append([(early + late) / 2, late - early, chords.mean()])
    targets = {
        ("value", n, n): v
        for n, v in zip(("tension", "trend", "register"), np.transpose(values), strict=True)
    }
    split = np.repeat(["train", "validation", "test"], [6, 1, 3])[np.arange(clips) % 10]
    return Corpus.of(sources, targets, set=TITLES["control"], group=map(str, range(clips)), split=split)


def _corpus(name: str, seconds: float, clips: int) -> tuple[Corpus, float]:
    if name == "control":
        return control(clips), float(CHORDS)
    return (emopia() if name == "emopia" else vgmidi(seconds)), seconds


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
    size = clips == CONTROL_CLIPS if name == "control" else seconds == SECONDS
    if (encoder, tuple(layers), size) == (WHISPER, LAYERS, True):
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
