"""Figures that several pages of controlled tests draw alike."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap

from assaybook import dissonance
from assaybook.studies.dissonance_controlled import MARGIN

RIGHT_HALF = (
    "Right: each timbre's rank correlation with that order. The dashed line is the paper's, and the claim holds "
    f"in the band, which starts {MARGIN} below it."
)


def maps(results: Mapping[str, dissonance.Analysis], *, summary: str = "dmax") -> tuple[Any, pd.DataFrame]:
    """Maps side by side on one colour scale, each with its `summary`, and their frame totals.

    A peak that scores nothing is drawn in grey, so that a consonant sound does not look like silence.
    """
    figure, panels = plt.subplots(1, len(results), figsize=(7, 3.3), sharey=True, squeeze=False)
    top = 1000 * max(float(result.spectrum.max()) for result in results.values())
    heard = np.concatenate(
        [result.settings.pitches[result.peaks.max(1) > 0.05] for result in results.values()]
    )
    notes = (heard.min() - 3, max(heard.max(), heard.min() + 12) + 3)
    for panel, (title, result) in zip(panels[0], results.items(), strict=True):
        dissonance.draw_map(panel, result.peaks, result.settings).set_cmap(ListedColormap(["0.75"]))
        image = dissonance.draw_map(panel, 1000 * result.spectrum, result.settings, notes=notes, top=top)
        panel.set_title(f"{title}\n{summary.capitalize()} {1000 * getattr(result, summary):.2f}")
        panel.set_xlim(right=result.times[result.peaks.any(0)][-1] + 0.25)
        panel.label_outer()
    figure.colorbar(image, ax=panels, label=f"Dissonance and {summary.capitalize()}, × 1000")
    return figure, pd.DataFrame({title: pd.Series(1000 * result.curve) for title, result in results.items()})


def beside_paper(
    table: pd.DataFrame, paper: pd.Series, found: pd.DataFrame, reported: float, *, label: str, colours: Any
) -> Any:
    """Left, each stimulus's score in every timbre; right, each timbre's correlation. Both beside the paper's."""
    ours, theirs = colours
    figure, (left, right) = plt.subplots(
        1,
        2,
        figsize=(7, 1.7 + 0.22 * max(len(table), 8)),
        width_ratios=[1.7, 1],
        gridspec_kw={"wspace": 0.08},
    )
    relative, rows = table / table.mean(), np.arange(len(table))
    left.hlines(rows, relative.min(axis=1), relative.max(axis=1), color=ours, alpha=0.4, linewidth=4)
    left.plot(relative.median(axis=1), rows, "o", color=ours, label="ours: median and range over timbres")
    left.plot(paper / paper.mean(), rows, "x", color=theirs, markeredgewidth=1.6, label="the paper")
    left.set_yticks(rows, table.index)
    left.set(xlabel=f"{label}, relative to the timbre's mean", ylim=(len(table) - 0.5, -0.5))
    left.set_title("The scores")
    right.set_title("Is the order kept?")
    right.axvspan(reported - MARGIN, 1, color=theirs, alpha=0.12, linewidth=0)
    right.axvline(reported, color=theirs, linestyle="--")
    right.plot(found["Spearman"], found.index, "o", color=ours)
    right.set(xlabel="Spearman's correlation", xlim=(min(0, found["Spearman"].min() - 0.1), 1.05))
    right.set_ylim(len(found) - 0.5, -0.5)
    figure.legend(loc="outside upper center", ncols=2)
    return figure
