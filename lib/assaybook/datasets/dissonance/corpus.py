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
    """Labelled clips of music, as two tables with a row for each clip.

    Taught in :doc:`/notebooks/dissonance/emotion`.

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
        """Make a corpus from its columns.

        Parameters
        ----------
        sources
            Each clip's file, or its notes as `read_midi` gives them.
        targets
            A number for each clip, under each (kind, head, name).
        **columns
            `set`, `group` and, if wanted, `split` and `position`: one value for each clip, or one for all.

        Returns
        -------
        Corpus
            The clips, in the order given.
        """
        given = {name: value if np.isscalar(value) else list(value) for name, value in columns.items()}
        clips = {"source": pd.Series(list(sources), dtype=object), "split": "", "position": 0.0, **given}
        numbers = {key: np.asarray(values, np.float32) for key, values in targets.items()}
        return Corpus(pd.DataFrame(clips), pd.DataFrame(numbers))

    @staticmethod
    def joined(parts: Sequence[Corpus]) -> Corpus:
        """Put several corpora end to end.

        Parameters
        ----------
        parts
            The corpora.

        Returns
        -------
        Corpus
            All their clips. A target that only some parts have is unknown in the others.
        """
        clips = pd.concat([part.clips for part in parts], ignore_index=True)
        return Corpus(clips, pd.concat([part.targets for part in parts], ignore_index=True))

    def __len__(self) -> int:
        return len(self.clips)

    def where(self, keep: Any) -> Corpus:
        """Select some clips.

        Parameters
        ----------
        keep
            A truth value for each clip.

        Returns
        -------
        Corpus
            Those clips, and the targets that any of them has.
        """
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
        """All but the sources, as arrays.

        Returns
        -------
        dict
            Each clip's "set", "group" and "split"; each target's "kind" and "head"; and "targets", (clips, targets).
        """
        kinds, heads, _ = np.array(list(self.targets.columns)).T
        found = {name: self.clips[name].to_numpy(str) for name in ("set", "group", "split")}
        return found | {"kind": kinds, "head": heads, "targets": self.targets.to_numpy(np.float32)}

    def sounds(self, seconds: float) -> Iterator[np.ndarray]:
        """Each clip's excerpt: the middle of a recording, or MIDI played on the synthetic piano.

        Parameters
        ----------
        seconds
            The excerpt's length. A shorter recording is given whole.

        Yields
        ------
        numpy.ndarray
            Mono samples at 24 kHz.
        """
        notes_of = lru_cache(maxsize=1)(read_midi)
        for source, position in zip(self.clips.source, self.clips.position, strict=True):
            if isinstance(source, Path) and source.suffix.lower() not in MIDI:
                start = max(0, audio_seconds(source) - seconds) / 2
                yield read_audio(source, RATE, start=start, seconds=seconds)
            else:
                notes = notes_of(source) if isinstance(source, Path) else source
                yield render(notes, start=excerpt_start(notes, position, seconds), seconds=seconds)


def excerpt_start(notes: np.ndarray, position: float, seconds: float) -> float:
    """Where an excerpt starts, in seconds: at the first note for `position` 0, and so as to end at the last for 1."""
    first, last = notes[:, 0].min(), notes[:, 1].max()
    return float(first + position * max(0, last - first - seconds))


def require_audio(corpus: Corpus) -> None:
    """Refuse a corpus with missing files, listing all of them, or with a recording that cannot be opened."""
    if (missing := corpus.missing).any():
        paths = [str(source) for source in corpus.clips.source[missing]]
        text = "".join(f"{path}\n" for path in paths)
        listing = project.cache_folder() / "dissonance" / f"missing-{_digest(text)[:8]}.txt"
        write_text(listing, text)
        named = ", ".join(paths[:3])
        if len(paths) > 3:
            named += f" and others, all listed in {listing}"
        raise InputError(
            f"{len(paths):,} of {len(corpus):,} audio files are missing: {named}; "
            "add them, or set skip_missing to go on without them"
        )
    for source in corpus.clips.source:
        if isinstance(source, Path) and source.suffix.lower() not in MIDI:
            audio_seconds(source)


def prepare(corpus: Corpus, *, seconds: float, encoder: str | Path, **options: Any) -> Path:
    """Compute the features of a corpus's clips, unless the cache has them already.

    Taught in :doc:`/notebooks/dissonance/emotion`.

    Parameters
    ----------
    corpus
        The labelled clips. Missing or unreadable audio is refused before any work is done.
    seconds
        The length of each clip's excerpt.
    encoder
        The frozen audio encoder: a hub name, a folder, or "bands", which needs no download.
    **options
        `layers`, the encoder's layers to average over time, from 1; and `trust_remote_code`, for MERT's own code.

    Returns
    -------
    pathlib.Path
        A file in the cache, which `Excerpts.load` opens.
    """
    require_audio(corpus)
    labels = corpus.labels()
    sources = [content_hash(s) if isinstance(s, Path) else s.tolist() for s in corpus.clips.source]
    weights = identity(encoder) or str(encoder)
    known = [values.tolist() for values in (*labels.values(), corpus.clips.position)]
    key = _digest(json.dumps([project.library_hash(), sources, known, seconds, weights, options]))
    path = project.cache_folder() / "dissonance" / f"features-{key[:24]}.npz"
    if not zipfile.is_zipfile(path):
        sounds = corpus.sounds(seconds)
        excerpts = extract(
            sounds, seconds=seconds, encoder=encoder, labels=labels, total=len(corpus), **options
        )
        excerpts.save(path)
    return path


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
