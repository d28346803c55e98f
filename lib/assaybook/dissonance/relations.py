"""The Dissonance Spectrum itself, and the references that it is taken against.

Taught in notebooks/dissonance/relation_kernel.ipynb.
"""

import operator
from dataclasses import dataclass
from typing import Any

import numpy as np

from assaybook.base.checks import whole_number
from assaybook.base.errors import InputError
from assaybook.dissonance.backend import (
    Array,
    finite,
    is_tensor,
    like,
    magnitude_map,
    namespace,
    pad,
    trailing,
)
from assaybook.dissonance.kernel import relation_kernel


def spectrum(
    magnitudes: Any, reference: Any = None, *, bins_per_octave: int = 72, kernel: Any = None
) -> Array:
    """d[k, t] = x[k, t] / K * sum_l kernel[|k - l| mod B] * reference[l, t], with no preprocessing.

    Parameters
    ----------
    magnitudes
        x, as (..., K, frames), or one frame of K bins. The result has the same shape. A tensor gives a
        differentiable tensor on its device.
    reference
        One fixed frame, or a frame for each of x's. By default x itself: the intrinsic form.
    kernel
        B values to use in place of `relation_kernel(bins_per_octave)`, as a control. A tensor gets a gradient.

    >>> spectrum([1, 1] + [0] * 11, bins_per_octave=12)[:3].round(4).tolist()
    [0.0769, 0.0769, 0.0]
    """
    values = relation_kernel(bins_per_octave) if kernel is None else finite(kernel, "kernel")
    if tuple(values.shape) != (bins_per_octave,):
        raise InputError(
            f"kernel has the shape {tuple(values.shape)}, but bins_per_octave is {bins_per_octave}"
        )
    x = magnitude_map(magnitudes, "magnitudes")
    other = x if reference is None else magnitude_map(reference, "reference")
    model = next(filter(is_tensor, (x, other, values)), x)
    x, other = like(x, model), like(other, model)
    sizes = zip(other.shape[::-1], x.shape[::-1], strict=False)
    if other.ndim > x.ndim or other.shape[-2] != x.shape[-2] or any(n not in (1, m) for n, m in sizes):
        raise InputError(
            f"reference has shape {tuple(other.shape)} and magnitudes {tuple(x.shape)}; "
            "they need the same bins, and the reference one frame or the same frames"
        )
    result = relate(x, other, values)
    return result[:, 0] if np.ndim(magnitudes) == 1 else result


def relate(x: Array, reference: Array, kernel: Array) -> Array:
    """`spectrum` of checked arrays.

    The kernel repeats every octave, so all the octaves below a bin act on it as their sum does, and so do
    all those above. Three B x B products an octave replace the K x K one, and no term is ever subtracted.
    """
    bins, width = x.shape[-2], len(kernel)
    octaves = -(-bins // width)
    lags = np.arange(width)[:, None] - np.arange(width)
    within, from_below = like(kernel[abs(lags)] / bins, x), like(kernel[lags % width] / bins, x)
    whole = pad(reference, 0, -bins % width, axis=-2) if bins % width else reference
    parts = [whole[..., i * width : (i + 1) * width, :] for i in range(octaves)]
    sums = [within @ part for part in parts]
    below, above = 0, 0
    for i in range(1, octaves):
        below, above = below + parts[i - 1], above + parts[-i]
        sums[i] += from_below @ below
        sums[-1 - i] += from_below.T @ above
    return x * namespace(x).concatenate(sums, axis=-2)[..., :bins, :]


def recent_mean(peaks: Any, frames: int) -> Array:
    """The temporal reference: the mean of each frame and the `frames - 1` before it, as far as they exist."""
    values, frames = magnitude_map(peaks, "peaks"), whole_number(frames, "frames")
    counts = np.minimum(np.arange(1, values.shape[-1] + 1), frames)
    return trailing(values, frames, operator.add) / like(counts, values)


@dataclass(frozen=True, eq=False)
class Reference:
    """What a recording's peaks are related to: the sum of any of themselves, their past, and other sound."""

    name: str
    own: bool
    past: int = 0  # frames
    other: np.ndarray | None = None  # bins by one frame, or by the recording's frames

    def frames(self, peaks: np.ndarray, start: int, stop: int) -> np.ndarray:
        """The reference for `peaks[:, start:stop]`."""
        terms = [peaks[:, start:stop]] if self.own else []
        if self.past:
            first = max(0, start - self.past + 1)
            terms.append(recent_mean(peaks[:, first:stop], self.past)[:, start - first :])
        if self.other is not None:
            terms.append(self.other if self.other.shape[1] == 1 else self.other[:, start:stop])
        return sum(terms[1:], terms[0])
