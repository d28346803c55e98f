"""Figures and wording that the controlled tests of the Dissonance Spectrum share, on their panel of timbres."""

from collections.abc import Mapping
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap

from assaybook import dissonance
from assaybook.base.own import own_name
from assaybook.base.stats import Estimate
from assaybook.page.theme import colour

__all__ = ["MARGIN", "RIGHT_HALF", "STAND_IN", "beside_paper", "maps", "own_label", "ranged"]

#: How far below the paper's a rank correlation may fall, if its claim is to hold.
MARGIN = 0.1
#: What stands in for the paper's instrument, as the ledger says it.
STAND_IN = "seven synthetic timbres, for the paper's sampled piano"
#: The caption of the right half of `beside_paper`.
RIGHT_HALF = (
    "Right: each timbre's rank correlation with that order. The dashed line is the paper's, and the claim holds "
    f"in the band, which starts {MARGIN} below it."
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
        Our scores: a row a stimulus, a column a timbre.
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
        figsize=(7, 1.7 + 0.22 * max(len(table), 8)),
        width_ratios=[1.7, 1],
        gridspec_kw={"wspace": 0.08},
    )

    def draw(scores: pd.DataFrame, rho: pd.Series, name: str, shade: str, marker: str, shift: float) -> None:
        relative, rows = scores / scores.mean(), np.arange(len(scores)) + shift
        left.hlines(rows, relative.min(axis=1), relative.max(axis=1), color=shade, alpha=0.4, linewidth=4)
        left.plot(relative.median(axis=1), rows, marker, color=shade, label=name)
        right.plot(rho, np.arange(len(rho)) + shift / 2, marker, color=shade)

    draw(table, found["Spearman"], "ours: median and range over timbres", colour("ds_ours"), "o", 0)
    theirs, lowest = colour("ds_paper"), found["Spearman"].min()
    left.plot(
        paper / paper.mean(), range(len(paper)), "x", color=theirs, markeredgewidth=1.6, label="the paper"
    )
    if own:
        kernel, own_table, own_found = own
        draw(own_table, own_found["Spearman"], own_label(kernel), colour("own"), "d", 0.35)
        lowest = min(lowest, own_found["Spearman"].min())
    left.set_yticks(range(len(table)), table.index)
    left.set(title="The scores", xlabel=f"{label}, relative to the timbre's mean")
    left.set_ylim(len(table) - (0.25 if own else 0.5), -0.5)
    right.axvspan(reported - MARGIN, 1, color=theirs, alpha=0.12, linewidth=0)
    right.axvline(reported, color=theirs, linestyle="--", zorder=1.5)
    right.set_yticks(range(len(found)), found.index)
    right.set(title="Is the order kept?", xlabel="Spearman's correlation")
    right.set(xlim=(min(0, lowest - 0.1), 1.05), ylim=(len(found) - 0.5, -0.5))
    figure.legend(loc="outside upper center", ncols=3)
    return figure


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
