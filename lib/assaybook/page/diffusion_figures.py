"""The parts that several figures on conditional diffusion share: curves, logarithmic axes and controls."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

__all__ = ["colour_by", "density_curves", "error_curve", "label_log_axis", "log_axis", "menu", "slider"]


def error_curve(panel: Any, curve: pd.DataFrame, *, color: Any, **style: Any) -> None:
    """Draw an error on logarithmic axes, inside a band for its interval.

    Used in :doc:`/notebooks/diffusion/steps`.

    Parameters
    ----------
    panel
        The matplotlib axes to draw on.
    curve
        The columns `value`, `low` and `high`, indexed by the horizontal position.
    color
        The colour of the line and the band.
    **style
        matplotlib's other options for the line, such as `marker` and `label`.
    """
    panel.fill_between(curve.index, curve["low"], curve["high"], color=color, alpha=0.2, lw=0)
    panel.loglog(curve.index, curve["value"], markersize=4, color=color, **style)


def label_log_axis(panel: Any) -> None:
    """Write plain numbers on every tick of a vertical logarithmic axis, if it spans less than a decade.

    Used in :doc:`/notebooks/diffusion/early_stopping`.

    Parameters
    ----------
    panel
        The matplotlib axes, once everything is drawn on them.
    """
    bottom, top = panel.get_ylim()
    if top < 10 * bottom:
        panel.yaxis.set_minor_formatter("{x:g}")
        panel.yaxis.set_major_formatter("{x:g}")


def density_curves(
    x: np.ndarray, curves: Iterable[Mapping[str, Any]], *, where: str, domain: Sequence[float]
) -> alt.Chart:
    """A chart of densities, of which the reader's controls pick some.

    Each curve is stored as one string, which keeps the page small. Used in :doc:`/notebooks/diffusion/sampler`.

    Parameters
    ----------
    x
        Evenly spaced points, shaped (points,).
    curves
        For each curve its `density` at `x`, which is kept to three decimals, and any fields to pick it by.
    where
        A Vega expression that is true of the curves to show, such as `"datum.frame == moment"`.
    domain
        The bottom and the top of the vertical axis.

    Returns
    -------
    altair.Chart
        A chart with its axes and no mark. The field `i` counts each curve's points from 1.
    """
    rows = []
    for number, curve in enumerate(curves):
        thousandths = np.round(1000 * np.asarray(curve["density"])).astype(int)
        rows.append({**curve, "number": number, "density": " ".join(map(str, thousandths))})
    return (
        alt.Chart(alt.Data(values=rows))
        .transform_filter(where)
        .transform_calculate(p="split(datum.density, ' ')")
        .transform_flatten(["p"])
        .transform_window(i="row_number()", groupby=["number"])
        .transform_calculate(x=f"{x[0]:.9g} + (datum.i - 1) * {x[1] - x[0]:.9g}", height="datum.p / 1000")
        .encode(
            alt.X("x:Q", title="x", scale=alt.Scale(nice=False)),
            alt.Y("height:Q", title="Density", scale=alt.Scale(domain=list(domain))),
        )
    )


def log_axis(title: str, ticks: Iterable[float], **scale: Any) -> dict[str, Any]:
    """The options of a chart's logarithmic axis. Used in :doc:`/notebooks/diffusion/rates`.

    Parameters
    ----------
    title
        The axis' name, with its unit.
    ticks
        The values to label.
    **scale
        Options of `altair.Scale`, such as `domain` or `padding`.

    Returns
    -------
    dict
        Keyword arguments for `altair.X` or `altair.Y`.
    """
    return {
        "title": title,
        "scale": alt.Scale(type="log", nice=False, **scale),
        "axis": alt.Axis(format=",~g", values=list(ticks)),
    }


def colour_by(field: str, shades: Mapping[str, str]) -> alt.Color:
    """Colour a chart's marks, with a legend above it. Used in :doc:`/notebooks/diffusion/rates`.

    Parameters
    ----------
    field
        The field that names each mark's group.
    shades
        Each group's colour, in the legend's order.

    Returns
    -------
    altair.Color
        A channel for the chart's `encode`.
    """
    scale = alt.Scale(domain=list(shades), range=list(shades.values()))
    return alt.Color(f"{field}:N", scale=scale, legend=alt.Legend(orient="top", title=None))


def menu(name: str, label: str, options: Mapping[Any, str], *, value: Any) -> alt.Parameter:
    """A menu under a chart. Used in :doc:`/notebooks/diffusion/steps`.

    Parameters
    ----------
    name
        What the chart's expressions call the choice.
    label
        The words before the menu.
    options
        Each choice, and the text that stands for it.
    value
        The choice at the start.

    Returns
    -------
    altair.Parameter
        A control for the chart's `add_params`.
    """
    choices = alt.binding_select(options=list(options), labels=list(options.values()), name=f"{label} ")
    return alt.param(name, value=value, bind=choices)


def slider(name: str, label: str, low: float, high: float, *, step: float = 1, value: float) -> alt.Parameter:
    """A slider under a chart. Used in :doc:`/notebooks/diffusion/sampler`.

    Parameters
    ----------
    name
        What the chart's expressions call its position.
    label
        The words before the slider.
    low, high, step
        Its ends, and the distance between its positions.
    value
        Its position at the start.

    Returns
    -------
    altair.Parameter
        A control for the chart's `add_params`.
    """
    return alt.param(
        name, value=value, bind=alt.binding_range(min=low, max=high, step=step, name=f"{label} ")
    )
