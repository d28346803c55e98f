"""The gains, tables and figure that compare the conditions of the Dissonance Spectrum's training pages."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from assaybook.base.paired import compare, paired
from assaybook.base.stats import Estimate, bootstrap
from assaybook.datasets.dissonance.tasks import CONTROL, OWN, PAPER

__all__ = [
    "NAMES",
    "draw_gains",
    "gain",
    "gain_in_words",
    "gains",
    "in_sentence",
    "in_words",
    "scaling",
    "score_table",
]

#: What a page calls each condition.
NAMES = {
    "no_audio": "no audio",
    "ridge": "ridge regression",
    "baseline": "no branch",
    "gaussian": "noise",
    "cqt": "CQT",
    "ds": "DS",
    "random_kernel": "random kernel",
    "global": "global",
    "shuffled": "shuffled",
    "early": "early fusion",
    "pre_projection": "pre-projection",
}


def gain(runs: pd.DataFrame, ours: str, theirs: str, level: float = 0.95) -> Estimate:
    """One condition's mean R² minus another's, with an interval that covers other seeds and other songs.

    Taught in :doc:`/notebooks/dissonance/emotion`.

    Parameters
    ----------
    runs
        A row for each trial of `emotion_run` or `ridge_run`, with its `task`, `condition` and `seed`. Each task
        counts equally.
    ours, theirs
        The two conditions.
    level
        How often each of the two intervals should cover the true gain.

    Returns
    -------
    Estimate
        The gain, with the outer ends of the paired t interval over seeds and of the bootstrap interval over songs.
    """
    by_seed = runs.pivot_table("r2", "seed", "condition")
    seeds = paired(by_seed[ours], by_seed[theirs], level=level).difference
    songs = _over_songs(runs, ours, theirs, level)
    return Estimate(seeds.value, min(seeds.low, songs.low), max(seeds.high, songs.high))


def gains(runs: pd.DataFrame, ours: str, rivals: Sequence[str]) -> pd.DataFrame:
    """One condition against several, with the two intervals of `gain` kept apart, and the paper's tests over seeds.

    Used in :doc:`/notebooks/dissonance/emotion`.

    Parameters
    ----------
    runs, ours
        As for `gain`.
    rivals
        The conditions to compare with.

    Returns
    -------
    pandas.DataFrame
        What `assaybook.base.paired.compare` gives, with the 95% interval over songs in `song_low` and `song_high`.
    """
    table = compare(runs.pivot_table("r2", "seed", "condition"), ours, rivals)
    songs = [_over_songs(runs, ours, theirs, 0.95) for theirs in rivals]
    return table.assign(song_low=[each.low for each in songs], song_high=[each.high for each in songs])


def _over_songs(runs: pd.DataFrame, ours: str, theirs: str, level: float) -> Estimate:
    """The error that `ours` saves, with the songs of each task drawn again."""

    def mean_gain(*tasks: np.ndarray) -> float:
        return float(np.mean([songs[:, 0].sum() / songs[:, 1].sum() for songs in tasks]))

    tasks = []
    for _, task in runs.groupby("task"):
        our_errors, their_errors = (
            np.stack(task.errors[task.condition == name].tolist()).mean(0) for name in (ours, theirs)
        )
        tasks.append(np.column_stack([their_errors - our_errors, task.shares.iloc[0]]))
    return bootstrap(mean_gain, *tasks, paired=False, level=level)


def gain_in_words(found: Estimate, by_task: Mapping[str, Estimate], *, standardised: bool) -> str:
    """A gain as the ledger prints it: with the scaling of the maps, and each task's own if there are several.

    Used in :doc:`/notebooks/dissonance/emotion`.

    Parameters
    ----------
    found
        The gain in mean R² on all the tasks together.
    by_task
        The same on each task, by its title.
    standardised
        Whether the maps were standardised, or left at the paper's scaling.

    Returns
    -------
    str
        The values, without their intervals.

    Examples
    --------
    >>> gain_in_words(Estimate(0.01, 0, 0.02), {}, standardised=True)
    'mean R² +0.0100 with standardised maps'
    """
    text = f"mean R² {found.value:+z.4f} {scaling(standardised)}"
    if len(by_task) < 2:
        return text
    return f"{text} ({', '.join(f'{task} {own.value:+z.4f}' for task, own in by_task.items())})"


def scaling(standardised: bool) -> str:
    """How a result says which scaling its maps had.

    Used in :doc:`/notebooks/dissonance/emotion`.

    Parameters
    ----------
    standardised
        Whether they were standardised.

    Returns
    -------
    str
        Words that can follow a number.

    Examples
    --------
    >>> scaling(False)
    "at the paper's scaling"
    """
    return "with standardised maps" if standardised else "at the paper's scaling"


def in_sentence(title: str) -> str:
    """A task's title as it stands inside a sentence.

    Used in :doc:`/notebooks/dissonance/emotion`.

    Parameters
    ----------
    title
        A key of `Tasks.data`.

    Returns
    -------
    str
        The title, in lower case unless it is a name.

    Examples
    --------
    >>> in_sentence("Positive control"), in_sentence("EMOPIA")
    ('the positive control', 'EMOPIA')
    """
    if title == CONTROL:
        return "the positive control"
    return title.lower() if title in (OWN, PAPER) else title


def in_words(table: pd.DataFrame) -> pd.DataFrame:
    """A table of gains as a page shows it.

    Used in :doc:`/notebooks/dissonance/emotion`.

    Parameters
    ----------
    table
        What `gains` gives.

    Returns
    -------
    pandas.DataFrame
        A row of rounded text for each condition that was compared against.
    """

    def span(low: str, high: str) -> list[str]:
        ends = zip(table[low], table[high], strict=True)
        return [f"{a:+z.3f} to {b:+z.3f}" if math.isfinite(a) else "no interval" for a, b in ends]

    shown = {
        "gain": table.difference.map("{:+z.3f}".format),
        "over seeds": span("low", "high"),
        "over songs": span("song_low", "song_high"),
        "seeds won": [f"{wins}/{pairs}" for wins, pairs in zip(table.wins, table.pairs, strict=True)],
        "t test": table.t_holm.map("{:.3f}".format),
        "sign test": table.sign_holm.map("{:.3f}".format),
        "detectable": table.detectable.map("{:.3f}".format),
    }
    return pd.DataFrame(shown).rename(index=NAMES).rename_axis(index={"control": "against"})


def score_table(runs: pd.DataFrame) -> pd.DataFrame:
    """Lay out every score of some trials, averaged over their seeds.

    Used in :doc:`/notebooks/dissonance/emotion`.

    Parameters
    ----------
    runs
        A row for each trial of `emotion_run` or `ridge_run`, with its `condition`.

    Returns
    -------
    pandas.DataFrame
        A row for each set, target and score, and a column for each condition.
    """
    means = runs.filter(like="score/").groupby(runs.condition, sort=False).mean().T
    parts = (name.removeprefix("score/").partition("/") for name in means.index)
    rows = [(name, *rest.rsplit("/", 1)) for name, _, rest in parts]
    return means.set_axis(pd.MultiIndex.from_tuples(rows, names=["set", "target", "score"]))


def draw_gains(
    tables: Mapping[str, pd.DataFrame], colours: Mapping[str, str], reported: Mapping[str, float], label: str
) -> Any:
    """Draw gains with their intervals over seeds and over songs, in a panel for each task.

    Used in :doc:`/notebooks/dissonance/emotion`.

    Parameters
    ----------
    tables
        For each task's title, a table such as `in_words` takes. All have the same rows.
    colours
        Each row's colour.
    reported
        The paper's gain for some of the rows. It is marked in every panel but the last, the positive control's.
    label
        The name of the horizontal axis.

    Returns
    -------
    matplotlib.figure.Figure
        The figure, for `Page.figure`.
    """
    import matplotlib.pyplot as plt

    names = list(next(iter(tables.values())).index)
    figure, panels = plt.subplots(
        1,
        len(tables),
        figsize=(7.2, 1.5 + 0.4 * len(names)),
        sharey=True,
        squeeze=False,
        gridspec_kw={"wspace": 0.08},
    )
    heights, own = np.arange(len(names)), [colours[name] for name in names]
    for panel, (title, table) in zip(panels[0], tables.items(), strict=True):
        panel.axvline(0, color="0.4", linewidth=1)
        panel.hlines(heights - 0.08, table.low, table.high, own, linewidth=5, label="over seeds")
        panel.hlines(heights + 0.14, table.song_low, table.song_high, own, linewidth=1.5, label="over songs")
        panel.plot(table.difference, heights - 0.08, "o", color="white", markeredgecolor="0.15", markersize=6)
        if reported and panel is not panels[0, -1]:
            marks = [reported.get(name, math.nan) for name in names]
            panel.plot(marks, heights - 0.33, "v", color="0.15", markersize=5, label="the paper")
        panel.locator_params(axis="x", nbins=3)
        panel.spines.left.set_visible(False)  # it would pass for the zero line
        panel.set(title=title, ylim=(len(names) - 0.5, -0.6))
    panels[0, 0].set_yticks(heights, [NAMES.get(name, name).replace(", ", ",\n") for name in names])
    figure.supxlabel(label, fontsize="medium")
    legend = figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    for handle in filter(None, legend.legend_handles):
        handle.set(color="0.3")
    return figure
