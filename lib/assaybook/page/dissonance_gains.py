"""What one condition gains over another in mean R², with both kinds of chance: the seeds, and the songs.

`runs` has a row of `emotion_run` for each `task`, `condition` and `seed`. Several tasks count equally.
"""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from assaybook.base.paired import compare, paired
from assaybook.base.stats import Estimate, bootstrap, extreme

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


def gains(runs: pd.DataFrame, treatment: str, controls: Sequence[str]) -> pd.DataFrame:
    """`compare` over seeds, and in `song_low` and `song_high` a bootstrap interval over the tested groups."""
    songs = [_over_songs(runs, treatment, control, 0.95) for control in controls]
    table = compare(runs.pivot_table("r2", "seed", "condition"), treatment, controls)
    return table.assign(song_low=[each.low for each in songs], song_high=[each.high for each in songs])


def gain(runs: pd.DataFrame, treatment: str, control: str, *, level: float = 0.95) -> Estimate:
    """The gain over one control, with an interval that covers both that over seeds and that over songs."""
    by_seed = runs.pivot_table("r2", "seed", "condition")
    seeds = paired(by_seed[treatment], by_seed[control], level=level).difference
    songs = _over_songs(runs, treatment, control, level)
    return Estimate(seeds.value, min(seeds.low, songs.low), max(seeds.high, songs.high))


def least_gain(runs: pd.DataFrame, treatment: str, controls: Sequence[str]) -> Estimate:
    """The `gain` over the best of several controls."""
    return extreme(min, partial(gain, runs, treatment), controls)


def trusted(found: Estimate, sound: bool) -> Estimate:
    """An experiment that is not `sound`, because its host or its positive control failed, bounds nothing."""
    return found if sound else Estimate(found.value, -math.inf, math.inf)


def _over_songs(runs: pd.DataFrame, treatment: str, control: str, level: float) -> Estimate:
    def mean_gain(*tasks: np.ndarray) -> float:
        return sum(task[:, 0].sum() / task[:, 1].sum() for task in tasks) / len(tasks)

    samples = []
    for _, own in runs.groupby("task"):
        ours, theirs = (np.mean(list(own.errors[own.condition == n]), axis=0) for n in (treatment, control))
        samples.append(np.column_stack([theirs - ours, own.shares.iloc[0]]))
    return bootstrap(mean_gain, *samples, paired=False, level=level)


def in_words(table: pd.DataFrame) -> pd.DataFrame:
    """A table of `gains` as a page shows it."""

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
    """Each score's mean over the seeds: a row for each set, target and metric, and a column for each condition."""
    means = runs.filter(like="score/").groupby(runs.condition, sort=False).mean().T
    parts = (name.removeprefix("score/").partition("/") for name in means.index)
    rows = [(name, *rest.rsplit("/", 1)) for name, _, rest in parts]
    return means.set_axis(pd.MultiIndex.from_tuples(rows, names=["set", "target", "score"]))


def draw_gains(
    tables: Mapping[str, pd.DataFrame], colours: Mapping[str, str], reported: Mapping[str, float], label: str
) -> Any:
    """A panel for each table of `gains`. The paper's `reported` gains are marked in all panels but the last."""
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
