"""Wording that the anti-spoofing chapter's training pages share."""

from pathlib import Path

import pandas as pd

from assaybook.datasets.antispoof.scores import scores_by_set
from assaybook.page.text import counted

__all__ = ["stand_in_of"]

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
