"""Figures, and parts of them, that the anti-spoofing chapter draws more than once."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import FuncFormatter
lazy import altair as alt

__all__ = ["attention_maps", "audit_map", "menus"]


def attention_maps(
    attentions: Mapping[str, Any], *, scores: Any = None
) -> tuple[Figure, dict[str, np.ndarray]]:
    """Draw who attends to whom, as multiples of an even share on one logarithmic scale.

    Taught in :doc:`/notebooks/antispoof/branches`.

    Parameters
    ----------
    attentions
        For each panel's title, a (nodes, nodes) matrix whose rows sum to 1. The first three set the scale, so that a
        user's branch after them cannot wash them out.
    scores
        The (nodes, nodes) scores before the softmax, for a first panel in grey.

    Returns
    -------
    tuple
        The figure, and by title every eighth row and column of what it draws, for `Page.figure` to store.
    """
    shown = {}
    for title, attention in attentions.items():
        multiples = np.asarray(attention) * len(attention)
        shown[title] = np.log2(np.maximum(multiples, np.finfo(multiples.dtype).tiny))
    reach = float(np.quantile(np.abs(list(shown.values())[:3]), 0.95))
    if scores is not None:
        shown = {"score e": np.asarray(scores)} | shown

    height = 2.9 if len(shown) < 4 else 2.1
    figure, (panels,) = plt.subplots(1, len(shown), figsize=(7, height), sharey=True, squeeze=False)
    for panel, (title, values) in zip(panels, shown.items(), strict=True):
        if title in attentions:
            image = panel.imshow(values, interpolation="none", cmap="RdBu_r", vmin=-reach, vmax=reach)
        else:
            figure.colorbar(panel.imshow(values, interpolation="none", cmap="Greys"), ax=panel, shrink=0.8)
        panel.set_title(title.replace(" (yours)", "\n(yours)"), parse_math=False)
        panel.set_xlabel("node j")
        panel.grid(False)
    digits = max(2, int(2.4 - np.log10(reach + 1e-9)))
    ticks = FuncFormatter(lambda power, _: f"{2**power:.{digits}g}")
    figure.colorbar(
        image, ax=panels[-1], shrink=0.8, label="times an even share", extend="both", format=ticks
    )
    panels[0].set_ylabel("node i")
    return figure, {title: values[::8, ::8] for title, values in shown.items()}


def audit_map(eers: pd.Series) -> Figure:
    """Draw a corpus's audit as a shaded table, with a frame around each EER outside 40% to 60%.

    Taught in :doc:`/notebooks/antispoof/corpus`.

    Parameters
    ----------
    eers
        Equal error rates as fractions, indexed by `set` and `feature`.

    Returns
    -------
    matplotlib.figure.Figure
        A row a feature, and a column a set.
    """
    wide = 100 * eers.unstack("set", sort=False)
    figure, axes = plt.subplots(figsize=(7, 3.8))
    sns.heatmap(
        wide, ax=axes, annot=True, fmt=".0f", cmap="RdBu", vmin=0, vmax=100, cbar_kws={"label": "EER (%)"}
    )
    for name, feature in eers.index[~eers.between(0.4, 0.6)]:
        corner = wide.columns.get_loc(name), wide.index.get_loc(feature)
        axes.add_patch(Rectangle(corner, 1, 1, fill=False, edgecolor="black", linewidth=1.5))
    labels = [name[:16] for name in wide.columns]
    slant: dict[str, Any] = {"rotation": 0}
    if len(labels) > 4:
        slant = {"rotation": 25, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(axes.get_xticks(), labels, parse_math=False, **slant)
    axes.set(xlabel="", ylabel="")
    return figure


def menus(choices: Mapping[str, Sequence[str]]) -> list[Any]:
    """Menus that choose which rows an Altair chart shows.

    Taught in :doc:`/notebooks/antispoof/main_table`.

    Parameters
    ----------
    choices
        For each column of the chart's data, the values to choose from. The first is chosen at the start.

    Returns
    -------
    list
        A selection for each column, to pass to the chart's `add_params` and `transform_filter`.
    """
    return [
        alt.selection_point(
            fields=[column],
            value=options[0],
            bind=alt.binding_select(options=list(options), name=f"{column} "),
        )
        for column, options in choices.items()
    ]
