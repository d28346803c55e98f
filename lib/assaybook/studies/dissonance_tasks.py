"""From a page's parameters to the files of features that it trains on."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from assaybook.base.errors import InputError
from assaybook.lab.inputs import Input
from assaybook.studies.dissonance_corpus import prepare, require_audio
from assaybook.studies.dissonance_labels import read_labels, read_music2emo
from assaybook.studies.dissonance_sizes import SIZES
from assaybook.studies.dissonance_stand_ins import TITLES, stand_in

CONTROL = TITLES["control"]
ENOUGH = 500  # clips


@dataclass(frozen=True)
class Tasks:
    """Features by title, the control's last; the files skipped as `missing`; and how many clips were
    kept out of training because their group is `shared` with a later split."""

    data: dict[str, Input | Path]
    missing: tuple[str, ...] = ()
    shared: int = 0
    own_clips: int = ENOUGH

    def options(self, title: str, size: str, epochs: int) -> dict[str, Any]:
        """How to train on one task. A small set of the user's gets more epochs, for as many steps as a large one."""
        times = 1 if title == CONTROL else -(-ENOUGH // self.own_clips)
        return SIZES[size] | {"epochs": epochs * times} | ({"patience": 10 * times} if times > 1 else {})


def tasks(
    sets: Sequence[str],
    *,
    labels: str | None = None,
    targets: Sequence[str] = (),
    folder: str | None = None,
    skip_missing: bool = False,
    keep_shared: bool = False,
    seconds: float,
    clips: int,
    **encoding: Any,
) -> Tasks:
    """The user's `labels`, or the paper's sets in `folder`, or else the stand-in `sets`; and the control.

    `encoding` is `encoder`, `layers` and `trust_remote_code`. Missing audio is found before any work is done.
    """
    if labels is not None and folder is not None:
        raise InputError("give labels or folder, not both")
    if labels is not None:
        title, corpus = "Your labels", read_labels(labels, targets)
    elif folder is not None:
        title, corpus = "The paper's sets", read_music2emo(folder)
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
