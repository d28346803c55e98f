"""Labelled clips in one form, whatever set they come from, and their features as one file."""

import hashlib
import json
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from assaybook.base.audio import audio_seconds, read_audio
from assaybook.base.errors import InputError
from assaybook.base.files import content_hash, write_text
from assaybook.base.pretrained import identity
from assaybook.datasets.dissonance.encoders import RATE
from assaybook.datasets.dissonance.excerpts import extract
from assaybook.dissonance.midi import read_midi, render
from assaybook.lab import project

SPLITS = ("train", "validation", "test")
MIDI = {".mid", ".midi"}


@dataclass(frozen=True, eq=False)
class Corpus:
    """Two tables with a row for each clip.

    Attributes
    ----------
    clips
        `source`, a file or an array of notes; the `set` that it is scored with; its `group`, such as a song,
        which is never on both sides of a split; and its `split`, or "" to cross-validate. For MIDI files,
        `position` places the excerpt: 0 starts at the first note, and 1 ends at the last.
    targets
        Numbers, NaN where unknown, under columns (kind, head, name). A head of kind "value" has one column, a
        "class" one for each class, and a "tag" head one for each tag.
    """

    clips: pd.DataFrame
    targets: pd.DataFrame

    @staticmethod
    def of(sources: Sequence[Any], targets: Mapping[tuple[str, str, str], Any], **columns: Any) -> Corpus:
        """`columns` are `set`, `group` and, if wanted, `split` and `position`."""
        plain = {"split": "", "position": 0.0} | {
            k: v if np.isscalar(v) else list(v) for k, v in columns.items()
        }
        clips = pd.DataFrame({"source": pd.Series(list(sources), dtype=object), **plain})
        return Corpus(clips, pd.DataFrame({key: np.asarray(v, np.float32) for key, v in targets.items()}))

    @staticmethod
    def joined(parts: Sequence[Corpus]) -> Corpus:
        return Corpus(
            *(pd.concat([getattr(p, n) for p in parts], ignore_index=True) for n in ("clips", "targets"))
        )

    def __len__(self) -> int:
        return len(self.clips)

    def where(self, keep: Any) -> Corpus:
        """Some of the clips, and the targets that any of them has."""
        if not (keep := np.asarray(keep, bool)).any():
            raise InputError(f"none of the {len(self):,} clips has both its audio and a target")
        return Corpus(self.clips[keep], self.targets[keep].dropna(axis=1, how="all"))

    @property
    def missing(self) -> np.ndarray:
        """Which clips' files are not there."""
        return np.array([isinstance(source, Path) and not source.is_file() for source in self.clips.source])

    @property
    def leaked(self) -> np.ndarray:
        """Which clips are learned from although their group is also in a later split, of any set."""
        stage = self.clips.split.map({name: number for number, name in enumerate(SPLITS)})
        return (stage < stage.groupby(self.clips.group).transform("max")).to_numpy()

    def labels(self) -> dict[str, np.ndarray]:
        """All but the sources, as arrays."""
        kinds, heads, _ = np.array(list(self.targets.columns)).T
        found = {name: self.clips[name].to_numpy(str) for name in ("set", "group", "split")}
        return found | {"kind": kinds, "head": heads, "targets": self.targets.to_numpy(np.float32)}

    def sounds(self, seconds: float) -> Iterator[np.ndarray]:
        """Each clip's excerpt at 24 kHz: the middle of a recording, or MIDI played on the synthetic piano."""
        notes_of = lru_cache(maxsize=1)(read_midi)
        for source, position in zip(self.clips.source, self.clips.position, strict=True):
            if isinstance(source, Path) and source.suffix.lower() not in MIDI:
                yield read_audio(
                    source, RATE, start=max(0, audio_seconds(source) - seconds) / 2, seconds=seconds
                )
            else:
                notes = notes_of(source) if isinstance(source, Path) else source
                yield render(notes, start=excerpt_start(notes, position, seconds), seconds=seconds)


def excerpt_start(notes: np.ndarray, position: float, seconds: float) -> float:
    first, last = notes[:, 0].min(), notes[:, 1].max()
    return float(first + position * max(0, last - first - seconds))


def require_audio(corpus: Corpus) -> None:
    """Refuse a corpus with missing files, listing all of them, or with a recording that cannot be opened."""
    if (missing := corpus.missing).any():
        paths = [str(source) for source in corpus.clips.source[missing]]
        text = "".join(f"{path}\n" for path in paths)
        listing = project.cache_folder() / "dissonance" / f"missing-{_digest(text)[:8]}.txt"
        write_text(listing, text)
        raise InputError(
            f"{len(paths):,} of {len(corpus):,} audio files are missing: {', '.join(paths[:3])}"
            f"{f' and others, all listed in {listing}' if len(paths) > 3 else ''}; "
            "add them, or set skip_missing to go on without them"
        )
    for source in corpus.clips.source:
        if isinstance(source, Path) and source.suffix.lower() not in MIDI:
            audio_seconds(source)


def prepare(corpus: Corpus, *, seconds: float, encoder: str | Path, **options: Any) -> Path:
    """A file in the cache with the corpus's `Excerpts`, made if it is new. `options` go to `extract`."""
    require_audio(corpus)
    labels = corpus.labels()
    sources = [content_hash(s) if isinstance(s, Path) else s.tolist() for s in corpus.clips.source]
    weights = identity(encoder) or str(encoder)
    known = [values.tolist() for values in (*labels.values(), corpus.clips.position)]
    key = _digest(json.dumps([project.library_hash(), sources, known, seconds, weights, options]))
    path = project.cache_folder() / "dissonance" / f"features-{key[:24]}.npz"
    if not zipfile.is_zipfile(path):
        sounds = corpus.sounds(seconds)
        extract(sounds, seconds=seconds, encoder=encoder, labels=labels, total=len(corpus), **options).save(
            path
        )
    return path


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
