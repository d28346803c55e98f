"""One theme and one colour-blind-safe palette for every figure."""

import io
import tomllib
from functools import cache
from typing import Any

import matplotlib.pyplot as plt
import seaborn as sns
from PIL import Image

from assaybook.base.errors import unknown
from assaybook.lab import project

PALETTE = sns.color_palette("colorblind").as_hex()
OWN_COLOUR = "#555555"  # of a user's method: no slot of the palette is free on every page
DPI = 200


@cache
def _slots() -> dict[str, int]:
    files = sorted((project.root() / "book").glob("*/colours.toml"))
    tables = [tomllib.loads(file.read_text(encoding="utf-8")) for file in files]
    return {name: slot for table in tables for name, slot in table.items()}


def colour(name: str) -> str:
    """The colour that a kernel, estimator or condition keeps on every page.

    Taught in :doc:`/book/manual/contributing`.

    Parameters
    ----------
    name
        A name in `book/PAPER/colours.toml`, or `"own"` for the user's own method.

    Returns
    -------
    str
        The colour as `#rrggbb`.
    """
    if name == "own":
        return OWN_COLOUR
    if name not in _slots():
        raise unknown("colour", name, _slots())
    return PALETTE[_slots()[name]]


def apply_theme() -> None:
    """Replace all of the user's own matplotlib settings with the book's."""
    plt.rcdefaults()
    settings = {
        "figure.figsize": (7, 3.6),
        "figure.constrained_layout.use": True,
        "font.family": "DejaVu Sans",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.edgecolor": "0.4",
        "grid.color": "0.92",
        "legend.frameon": False,
    }
    sns.set_theme(context="notebook", style="whitegrid", palette=PALETTE, font_scale=0.88, rc=settings)


def png(figure: Any) -> tuple[bytes, int]:
    """Close a figure, and return it as a 256-colour PNG with its width on screen in pixels."""
    full, small = io.BytesIO(), io.BytesIO()
    figure.savefig(full, format="png", dpi=DPI, bbox_inches="tight", pil_kwargs={"compress_level": 0})
    plt.close(figure)
    image = Image.open(full).convert("RGB")
    # Median cut would spend the palette on the background and shift the colours of thin lines.
    image.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(
        small, "png", optimize=True
    )
    return small.getvalue(), image.width * 105 // DPI
