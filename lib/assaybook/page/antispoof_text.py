"""Wording that the anti-spoofing chapter's training pages share."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from assaybook.datasets.antispoof.scores import scores_by_set
from assaybook.page.text import counted

__all__ = ["side_by_side", "stand_in_of", "study_name"]

PAPER_SETS = {"19LA", "21LA", "21DF", "WaveFake", "In-the-Wild"}


def stand_in_of(runs: pd.DataFrame, *, paper_settings: bool) -> str | None:
    """What stood in for the paper's model and data, in the words that `Page.claim` shows.

    Taught in :doc:`/notebooks/antispoof/main_table`.

    Parameters
    ----------
    runs
        A grid of `training_run`, whose rows share a model and corpora.
    paper_settings
        Whether the model and its training were the paper's.

    Returns
    -------
    str or None
        The model and the corpora. None if the settings were the paper's, and the test sets its five.
    """
    run = runs.iloc[0]
    if paper_settings and set(scores_by_set(run)) == PAPER_SETS:
        return None
    corpora = " and ".join(corpus.name for corpus in run.corpora)
    if run.front_end == "spectrogram":
        return f"a back end on spectrograms, trained on {corpora}"
    details = "LoRA" if run.lora_rank else "frozen"
    if run.layers:
        details = f"{counted(run.layers, 'layer')}, {details}"
    return f"{Path(run.front_end).name} ({details}) trained on {corpora}"


def study_name(runs: pd.DataFrame) -> str:
    """What tells one study on a page from another, such as `20 seeds with a frozen encoder`.

    Taught in :doc:`/notebooks/antispoof/main_table`.

    Parameters
    ----------
    runs
        A grid of `training_run`, whose rows share a model.

    Returns
    -------
    str
        How many seeds it has, and whether its encoder was adapted.
    """
    encoder = "LoRA" if runs.lora_rank.iloc[0] else "a frozen encoder"
    return f"{counted(runs['seed'].nunique(), 'seed')} with {encoder}"


def side_by_side(results: Mapping[str, str]) -> str:
    """One result in each of a page's studies, as a claim's row gives it.

    Taught in :doc:`/notebooks/antispoof/main_table`.

    Parameters
    ----------
    results
        For each `study_name`, its result in words. The study that is judged comes first.

    Returns
    -------
    str
        The results, of which all but the first are marked as not judged.

    Examples
    --------
    >>> side_by_side({"20 seeds": "+0.1", "5 seeds": "-0.2"})
    '20 seeds: +0.1. Not judged, 5 seeds: -0.2'
    """
    return ". Not judged, ".join(f"{name}: {result}" for name, result in results.items())
