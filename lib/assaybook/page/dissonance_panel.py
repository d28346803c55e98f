"""Figures and wording that the controlled tests of the Dissonance Spectrum share, on pianos and timbres."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap

from assaybook import dissonance
from assaybook.base.own import own_name
from assaybook.base.stats import Estimate
from assaybook.datasets.dissonance.stimuli import PANEL, PIANOS, RATE
from assaybook.page.page import Page
from assaybook.page.text import listed
from assaybook.page.theme import colour

__all__ = [
    "MARGIN",
    "PIANO_STAND_IN",
    "RIGHT_HALF",
    "STAND_IN",
    "beside_paper",
    "by_instrument",
    "listen",
    "maps",
    "own_label",
    "ranged",
]

#: How far below the paper's a rank correlation may fall, if its claim is to hold.
MARGIN = 0.1
#: What stands in for the paper's instrument in the claims about orders, as the ledger says it.
PIANO_STAND_IN = "three free sampled pianos, for the paper's unnamed one"
#: The same for a claim that is judged on the synthetic timbres.
STAND_IN = "seven synthetic timbres, for the paper's sampled piano"
#: The caption of the right half of `beside_paper`.
RIGHT_HALF = (
    "Right: each instrument's rank correlation with that order. The dashed line is the paper's, and the bar is "
    f"the start of the band, {MARGIN} below it."
)


def maps(results: Mapping[str, dissonance.Analysis], *, summary: str = "dmax") -> tuple[Any, pd.DataFrame]:
    """Draw maps side by side, on one colour scale.

    A peak that scores nothing is grey, so that a consonant sound does not look like silence. Taught in
    :doc:`/notebooks/dissonance/intervals`.

    Parameters
    ----------
    results
        Each panel's title, and its analysis.
    summary
        The score to print under each title: "dmax" or "dsum".

    Returns
    -------
    tuple
        The matplotlib figure, and a table of frame totals × 1000 with a column for each panel.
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
    table: pd.DataFrame,
    paper: pd.Series,
    found: pd.DataFrame,
    reported: float,
    *,
    label: str,
    own: tuple[Any, pd.DataFrame, pd.DataFrame] | None = None,
) -> Any:
    """Draw each stimulus's scores on the left, and each timbre's rank correlation on the right.

    Taught in :doc:`/notebooks/dissonance/intervals`.

    Parameters
    ----------
    table
        Our scores: a row a stimulus, a column a timbre. Sampled pianos are drawn apart from the rest.
    paper
        The paper's score for each stimulus, in the same order.
    found
        A row a timbre, with its correlation in the column `Spearman`.
    reported
        The paper's correlation.
    label
        The name of the score, such as "Dmax".
    own
        A user's kernel, and its `table` and `found`, to draw as well.

    Returns
    -------
    matplotlib.figure.Figure
        For `Page.figure`, with a caption that ends in `RIGHT_HALF`.
    """
    figure, (left, right) = plt.subplots(
        1,
        2,
        figsize=(7, 1.7 + 0.24 * max(len(table), len(found), 8)),
        width_ratios=[1.7, 1],
        gridspec_kw={"wspace": 0.08},
    )

    def draw(scores: pd.DataFrame, name: str, shade: str, marker: str, shift: float) -> None:
        relative, rows = scores / scores.mean(), np.arange(len(scores)) + shift
        left.hlines(rows, relative.min(axis=1), relative.max(axis=1), color=shade, alpha=0.4, linewidth=4)
        left.plot(relative.median(axis=1), rows, marker, color=shade, label=name)

    pianos = [name for name in table if name in PIANOS]
    groups = [(list(table), "synthetic timbres", colour("ds_ours"), "o", 0.0)]
    if pianos:
        timbres = list(table.columns.drop(pianos))
        groups = [
            (pianos, "sampled pianos", colour("ds_ours"), "o", -0.17),
            (timbres, "synthetic timbres", colour("ds_constant"), ".", 0.17),
        ]
    for names, group, shade, marker, shift in groups:
        draw(table[names], group, shade, marker, shift)
        right.plot(found["Spearman"][names], found.index.get_indexer(names), marker, color=shade)
    theirs, lowest = colour("ds_paper"), found["Spearman"].min()
    left.plot(
        paper / paper.mean(), range(len(paper)), "x", color=theirs, markeredgewidth=1.6, label="the paper"
    )
    if own:
        kernel, own_table, own_found = own
        draw(own_table[pianos or list(table)], own_label(kernel), colour("own"), "d", 0.45)
        right.plot(own_found["Spearman"], np.arange(len(own_found)) + 0.2, "d", color=colour("own"))
        lowest = min(lowest, own_found["Spearman"].min())
    left.set_yticks(range(len(table)), table.index)
    left.set(title="The scores: median and range", xlabel=f"{label}, relative to the instrument's mean")
    left.set_ylim(len(table) - (0.25 if own else 0.5), -0.5)
    right.axvspan(reported - MARGIN, 1, color=theirs, alpha=0.12, linewidth=0)
    right.axvline(reported, color=theirs, linestyle="--", zorder=1.5)
    right.set_yticks(range(len(found)), found.index)
    right.set(title="Is the order kept?", xlabel="Spearman's correlation")
    right.set(xlim=(min(0, lowest - 0.1), 1.05), ylim=(len(found) - 0.5, -0.5))
    figure.legend(loc="outside upper center", ncols=2 if own else 3)
    return figure


def by_instrument(values: pd.Series) -> str:
    """A number for each sampled piano, and then its median and range over the synthetic timbres.

    Taught in :doc:`/notebooks/dissonance/intervals`.

    Parameters
    ----------
    values
        A number for each name in `PANEL`, and for any in `PIANOS`.

    Returns
    -------
    str
        The text.

    Examples
    --------
    >>> by_instrument(pd.Series(0.9, PANEL))
    '0.90 (0.90 to 0.90) over seven synthetic timbres'
    """
    timbres = values[PANEL]
    synthetic = (
        f"{ranged(Estimate(timbres.median(), timbres.min(), timbres.max()))} over seven synthetic timbres"
    )
    pianos = [f"{values[name]:z.2f}".replace("-", "−") for name in PIANOS if name in values]
    return f"{listed(pianos)} on three sampled pianos, and {synthetic}" if pianos else synthetic


def listen(page: Page, sound: np.ndarray, label: str) -> None:
    """Show a player for a stimulus. Of a stereo piano it plays the left channel, and says so.

    Taught in :doc:`/notebooks/dissonance/intervals`.

    Parameters
    ----------
    page
        The notebook's page.
    sound
        What `play` returned.
    label
        What the reader will hear.
    """
    if sound.ndim == 2:
        sound, label = sound[0], f"{label} (left channel)"
    page.audio(sound, RATE, label)


def own_label(kernel: Any) -> str:
    """What a user's kernel is called in tables and legends.

    Taught in :doc:`/notebooks/dissonance/intervals`.

    Parameters
    ----------
    kernel
        The function.

    Returns
    -------
    str
        "yours: " and its name, which no built-in row can be mistaken for.
    """
    return f"yours: {own_name(kernel)}"


def ranged(estimate: Estimate, spec: str = ".2f") -> str:
    """A median over timbres with their range, in round brackets since it is no confidence interval.

    Taught in :doc:`/notebooks/dissonance/intervals`.

    Parameters
    ----------
    estimate
        The median, the lowest and the highest.
    spec
        The format of each number.

    Returns
    -------
    str
        The text.

    Examples
    --------
    >>> ranged(Estimate(0.93, 0.91, 0.94))
    '0.93 (0.91 to 0.94)'
    """
    text = f"{estimate.value:z{spec}} ({estimate.low:z{spec}} to {estimate.high:z{spec}})"
    return text.replace("-", "−")
