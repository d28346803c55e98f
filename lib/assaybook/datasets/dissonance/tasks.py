"""From a page's parameters to the files of features that it trains on, and to its runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from assaybook.base.errors import InputError
from assaybook.datasets.dissonance.corpus import prepare, require_audio
from assaybook.datasets.dissonance.labels import read_labels, read_music2emo
from assaybook.datasets.dissonance.stand_ins import TITLES, stand_in
from assaybook.lab.inputs import Input

CONTROL = TITLES["control"]
OWN, PAPER = "Your labels", "The paper's sets"
ENOUGH = 500  # clips


def named(title: str) -> str:
    """A task's title as it stands inside a sentence."""
    return {CONTROL: "the positive control", OWN: OWN.lower(), PAPER: PAPER.lower()}.get(title, title)


@dataclass(frozen=True)
class Tasks:
    """Features by title, the control's last; the files skipped as `missing`; and how many clips were
    kept out of training because their group is `shared` with a later split."""

    data: dict[str, Input | Path]
    missing: tuple[str, ...] = ()
    shared: int = 0
    own_clips: int = ENOUGH

    @property
    def subjects(self) -> list[str]:
        """The tasks that a page is about: all but the control, unless it is alone."""
        return list(self.data)[:-1] or [CONTROL]


def tasks(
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
    """The user's `labels`, or the paper's sets in `folder`, or else the stand-in `sets`; and the control.

    `encoding` is `encoder`, `layers` and `trust_remote_code`, and `reading` holds options of `read_labels`.
    Missing audio is found before any work is done.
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
    missing, shared = corpus.missing, corpus.leaked & (not keep_shared)
    kept = corpus.where(~missing & ~shared)
    own = prepare(kept, seconds=seconds, **encoding)
    data = {title: own, CONTROL: stand_in("control", clips=clips, **encoding)}
    return Tasks(data, tuple(map(str, corpus.clips.source[missing])), int(shared.sum()), len(kept))
