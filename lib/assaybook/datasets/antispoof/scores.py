"""A detector's scores on the test sets of a corpus, as trials store them, and the results that the paper reports."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

IN_DOMAIN = ("in-domain", "seen-attacks", "19LA", "ASVspoof5")
#: The paper's EERs in percent, by configuration: means over its five test sets and five seeds, read second-hand.
REPORTED = pd.Series(
    {
        "baseline": 10.72,
        "GATv2": 9.62,
        "LearnT": 8.99,
        "MT": 10.71,
        "fixed-T control": 10.23,
        "GATv2+MT": 9.23,
        "GATv2+LearnT": 13.46,
    }
)


def labelled(name: str, scores: np.ndarray, clips: pd.DataFrame) -> dict[str, np.ndarray]:
    """A study's outputs for one test set: `scores_<name>`, and `bonafide_<name>` in the same order."""
    return {f"scores_{name}": scores.astype(np.float32), f"bonafide_{name}": clips.bonafide.to_numpy(bool)}


def scores_by_set(run: Mapping[str, Any] | pd.Series) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """One trial's scores on each test set, split by class as `det_curve` takes them.

    Taught in :doc:`/notebooks/antispoof/main_table`.

    Parameters
    ----------
    run
        A trial's outputs or its row of a grid, with `scores_<set>` and `bonafide_<set>` for each set.

    Returns
    -------
    dict
        For each set's name, the scores of its bona fide clips and those of its spoofs. The `in_domain` set is first.

    Examples
    --------
    >>> scores_by_set({"scores_tts": np.array([0.9, 0.1]), "bonafide_tts": np.array([True, False])})
    {'tts': (array([0.9]), array([0.1]))}
    """
    names = [key.removeprefix("scores_") for key in dict(run) if key.startswith("scores_")]
    home, split = in_domain(names), {}
    for name in sorted(names, key=lambda name: name != home):
        scores, is_bonafide = run[f"scores_{name}"], run[f"bonafide_{name}"]
        split[name] = scores[is_bonafide], scores[~is_bonafide]
    return split


def in_domain(names: Iterable[str]) -> str | None:
    """The test set that is like the training set, as far as its name tells.

    Taught in :doc:`/notebooks/antispoof/main_table`.

    Parameters
    ----------
    names
        The names of all the test sets.

    Returns
    -------
    str or None
        The first of `in-domain`, `seen-attacks`, `19LA` and `ASVspoof5` that is among them. None if there is none,
        or no other set to compare it with.

    Examples
    --------
    >>> in_domain(["21DF", "19LA"])
    '19LA'
    """
    tested = list(names)
    if len(tested) < 2:
        return None
    return next((name for name in IN_DOMAIN if name in tested), None)
