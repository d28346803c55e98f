"""From a page's parameters to the files of features that it trains on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from assaybook.base.errors import InputError
from assaybook.datasets.dissonance.corpus import prepare, require_audio
from assaybook.datasets.dissonance.labels import read_labels, read_music2emo
from assaybook.datasets.dissonance.stand_ins import TITLES, stand_in
from assaybook.lab.inputs import Input

#: The positive control's title among the `Tasks`.
CONTROL = TITLES["control"]
OWN, PAPER = "Your labels", "The paper's sets"


@dataclass(frozen=True)
class Tasks:
    """The data that a page trains on, with a separate model for each task.

    Taught in :doc:`/notebooks/dissonance/emotion`.

    Attributes
    ----------
    data
        Each task's file of `Excerpts`, by its title. The positive control is the last.
    missing
        The audio files that were skipped because they are not there.
    shared
        How many clips were left out because their group is also in a later split.
    own_clips
        How many of the user's clips are used; None with the stand-ins.
    """

    data: dict[str, Input | Path]
    missing: tuple[str, ...] = ()
    shared: int = 0
    own_clips: int | None = None

    @property
    def subjects(self) -> list[str]:
        """The tasks that a page is about: all but the control, unless it is alone."""
        return list(self.data)[:-1] or [CONTROL]


def choose_tasks(
    sets: Sequence[str],
    *,
    labels: str | None = None,
    targets: Sequence[str] = (),
    reading: Mapping[str, Any] | None = None,
    folder: str | None = None,
    skip_missing: bool = False,
    keep_shared: bool = False,
    seconds: float,
    clips: int,
    **encoding: Any,
) -> Tasks:
    """The features of the user's labelled clips, of the paper's sets, or of the stand-ins; and of the positive control.

    Stand-ins at their default settings are only named, so that a record opens without them. Missing audio is found
    before any work is done. Taught in :doc:`/notebooks/dissonance/emotion`.

    Parameters
    ----------
    sets
        Some of "emopia", "vgmidi" and "control". They are used if there is neither `labels` nor `folder`.
    labels, targets
        A table of files and their labels (see :doc:`/book/manual/adapter`), and its columns to predict: by default all.
    reading
        How to read that table: its `categories`, `separator`, `decimal` mark and marks of what is `missing`.
    folder
        A folder with any of the paper's sets: deam, emomusic, pmemo and jamendo.
    skip_missing
        Go on without the audio files that are not there.
    keep_shared
        Learn from songs that are also in a later split.
    seconds
        The length of each excerpt of music.
    clips
        The number of clips in the positive control.
    **encoding
        `encoder`, `layers` and `trust_remote_code`, as for `prepare`.

    Returns
    -------
    Tasks
        The files of features, and what was left out.
    """
    if labels is not None and folder is not None:
        raise InputError("give labels or folder, not both")
    if targets and labels is None:
        raise InputError("targets names columns of labels, so give labels too")
    if labels is not None:
        title, corpus = OWN, read_labels(labels, targets, **(reading or {}))
    elif folder is not None:
        title, corpus = PAPER, read_music2emo(folder)
    else:
        names = [*(name for name in sets if name != "control"), "control"]
        return Tasks(
            {TITLES[name]: stand_in(name, seconds=seconds, clips=clips, **encoding) for name in names}
        )
    if not skip_missing:
        require_audio(corpus)
    missing = corpus.missing
    shared = np.zeros(len(corpus), bool) if keep_shared else corpus.leaked
    kept = corpus.where(~missing & ~shared)
    own = prepare(kept, seconds=seconds, **encoding)
    data = {title: own, CONTROL: stand_in("control", clips=clips, **encoding)}
    return Tasks(data, tuple(map(str, corpus.clips.source[missing])), int(shared.sum()), len(kept))
