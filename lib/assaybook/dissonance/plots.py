"""The map on a note axis. Importing this module imports no plotting library: it draws on axes it is given."""

from typing import Any

import numpy as np
lazy from matplotlib.colors import PowerNorm

from assaybook.dissonance.notes import note_name
from assaybook.dissonance.settings import Settings

COLUMNS = 1200


def draw_map(
    axes: Any,
    values: np.ndarray,
    settings: Settings,
    *,
    notes: tuple[float, float] | None = None,
    top: float | None = None,
) -> Any:
    """Draw a map with time across and note names up the side.

    Peaks are one bin thin, so each is drawn half a semitone tall, and a long recording shows the largest
    value of each run of frames: nothing falls between pixels. Colour follows the square root. Taught in
    :doc:`/notebooks/dissonance/analyze`.

    Parameters
    ----------
    axes
        The matplotlib axes to draw on.
    values
        Shape (bins, frames), such as an analysis's `spectrum` or `peaks`. Zeros are left blank.
    settings
        Those that the map was made with.
    notes
        The lowest and highest pitch to show, as MIDI numbers; by default all.
    top
        The value that gets the darkest colour; by default the largest.

    Returns
    -------
    matplotlib.image.AxesImage
        The image, to give to `colorbar`.
    """
    step = -(-values.shape[1] // COLUMNS)
    shown = np.maximum.reduceat(values, np.arange(0, values.shape[1], step), axis=1)
    reach = settings.bins_per_octave // 48
    padded = np.pad(shown, [(reach, reach), (0, 0)])
    shown = np.max([padded[shift : shift + len(shown)] for shift in range(2 * reach + 1)], axis=0)
    pitches, half = settings.pitches, 6 / settings.bins_per_octave
    edges = (np.array([0, shown.shape[1] * step]) - 0.5) / settings.frames_per_second
    image = axes.imshow(
        np.ma.masked_equal(shown, 0),
        origin="lower",
        aspect="auto",
        interpolation="nearest",
        cmap="magma_r",
        norm=PowerNorm(0.5, 0, top or float(shown.max()) or 1),
        extent=(*edges, pitches[0] - half, pitches[-1] + half),
    )
    octaves = pitches[:: settings.bins_per_octave]
    axes.set_yticks(octaves, [note_name(pitch) for pitch in octaves])
    axes.set(xlabel="Time (s)", ylabel="Pitch", ylim=notes or (pitches[0], pitches[-1]))
    axes.grid(visible=False)
    return image
