"""From constant-Q magnitudes to the normalised spectral peaks that the kernel relates."""

from typing import Any

from assaybook.dissonance.backend import Array, magnitude_map, namespace, pad, running_minimum, trailing
from assaybook.dissonance.settings import DOWNSTREAM, Settings

TINY = 1e-12


def preprocess(magnitudes: Any, *, settings: Settings = DOWNSTREAM, **options: Any) -> Array:
    """Turn constant-Q magnitudes into the peaks that the kernel relates.

    1. Subtract `gate` times each frame's largest magnitude, stopping at zero.
    2. Divide by the largest value of the excerpt, the recent context or the frame.
    3. Keep each interior bin that is above its lower neighbour, not below its upper one, and `prominence`
       above some bin on each side. A frame with no such bin keeps its largest, unless it is under the floor.

    The floor is compared with what step 2 divides by, so a fade-out in audible music is not cut short. Taught
    in :doc:`/notebooks/dissonance/timbre_and_loudness`.

    Parameters
    ----------
    magnitudes
        Linear magnitudes on the scale of `cqt`, as (..., bins, frames), or one frame.
    settings
        Holds `gate`, `normalise`, `prominence` and `floor`.
    **options
        Changes to `settings`, such as `gate=0.02`.

    Returns
    -------
    numpy.ndarray or torch.Tensor
        Shape (..., bins, frames), from 0 to 1, and zero except at peaks. A tensor gives a tensor.

    Examples
    --------
    >>> preprocess([0.05, 1, 0.3, 0.5, 0.5, 0.11, 0.105, 0.9]).ravel().round(3).tolist()
    [0.0, 1.0, 0.0, 0.444, 0.0, 0.0, 0.0, 0.0]
    """
    settings = settings.changed(**options)
    values = magnitude_map(magnitudes, "magnitudes")
    levels = frame_levels(values)
    return pick(values, levels, gains(levels, settings), settings)


def frame_levels(magnitudes: Array) -> Array:
    """Each frame's largest magnitude, as (..., 1, frames)."""
    return namespace(magnitudes).amax(magnitudes, axis=-2, keepdims=True)


def gains(levels: Array, settings: Settings) -> Array:
    """What multiplies each gated frame: one over its normaliser, or zero under the floor."""
    xp = namespace(levels)
    if settings.normalise == "excerpt":
        levels = xp.broadcast_to(xp.amax(levels, axis=-1, keepdims=True), levels.shape)
    elif settings.normalise == "context":
        levels = trailing(levels, settings.frames_in(settings.context), xp.maximum)
    return (levels > settings.floor_magnitude) / (levels * (1 - settings.gate)).clip(min=TINY)


def pick(magnitudes: Array, levels: Array, gain: Array, settings: Settings) -> Array:
    """`preprocess` for any run of frames, given their levels and gains."""
    xp = namespace(magnitudes)
    x = (magnitudes - settings.gate * levels).clip(min=0) * gain
    inner = x[..., 1:-1, :]
    # No bin is lower than 0, and each side holds an end bin: that settles nearly every peak's prominence.
    keep = (inner > x[..., :-2, :]) & (inner >= x[..., 2:, :]) & (inner >= settings.prominence)
    keep = pad(keep, 1, 1, axis=-2)[..., : x.shape[-2], :]
    ends = xp.maximum(x[..., :1, :], x[..., -1:, :])
    doubtful = (keep & (x < ends + settings.prominence)).any(-2)
    frames, kept = x.swapaxes(-1, -2), keep.swapaxes(-1, -2)
    rows = frames[doubtful]
    from_above = xp.flip(running_minimum(xp.flip(rows, (-1,))), (-1,))
    kept[doubtful] &= rows - xp.maximum(running_minimum(rows), from_above) >= settings.prominence

    bare = ~keep.any(-2) & (levels[..., 0, :] > settings.floor_magnitude)
    kept[(*xp.where(bare), frames[bare].argmax(-1))] = True
    return x * keep
