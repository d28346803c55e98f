"""The Dissonance Spectrum itself, and the references that it is taken against."""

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
from assaybook.dissonance.kernel import kernel_values, relation_kernel


def spectrum(
    magnitudes: Any, reference: Any = None, *, bins_per_octave: int = 72, kernel: Any = None
) -> Array:
    r"""The Dissonance Spectrum of given magnitudes: the formula alone, with no preprocessing.

    With magnitudes x on K bins, a reference y and a kernel D,
    :math:`d_{kt} = \frac{x_{kt}}{K} \sum_l D(|k - l|)\, y_{lt}`. Taught in
    :doc:`/notebooks/dissonance/relation_kernel`.

    Parameters
    ----------
    magnitudes
        x, linear and not negative, as (..., K, frames), or one frame of K bins.
    reference
        y: one fixed frame, or a frame for each of x's. By default x itself, which is the intrinsic form.
    bins_per_octave
        How many bins make an octave.
    kernel
        D, in place of `relation_kernel`. Either a function of the interval in semitones (see
        `kernel_values`), or `bins_per_octave` values that repeat in each octave, or K values, one for each
        distance. A tensor gets a gradient.

    Returns
    -------
    numpy.ndarray or torch.Tensor
        The map d, in the shape of `magnitudes`. If any argument is a tensor, a differentiable tensor on its
        device.

    Examples
    --------
    >>> spectrum([1, 1] + [0] * 11, bins_per_octave=12)[:3].round(4).tolist()
    [0.0769, 0.0769, 0.0]
    >>> spectrum([1, 0, 0, 1], bins_per_octave=12, kernel=lambda semitones: semitones).tolist()
    [0.75, 0.0, 0.0, 0.75]
    """
    x = magnitude_map(magnitudes, "magnitudes")
    values = checked_kernel(kernel, x.shape[-2], bins_per_octave)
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


def checked_kernel(kernel: Any, bins: int, bins_per_octave: int) -> Array:
    """The `kernel` option as values: those of one octave, which repeat, or one for each distance in `bins`."""
    if kernel is None:
        return relation_kernel(bins_per_octave)
    if callable(kernel):
        return kernel_values(kernel, bins=bins, bins_per_octave=bins_per_octave)
    if isinstance(kernel, str):
        raise InputError(f"kernel must be a function or an array of values, not the text {kernel!r}")
    values = finite(kernel, "kernel")
    if tuple(values.shape) not in ((bins_per_octave,), (bins,)):
        raise InputError(
            f"kernel has the shape {tuple(values.shape)}, but bins_per_octave is {bins_per_octave} "
            f"and the map has {bins} bins; its length must be one of these"
        )
    return values


def relate(x: Array, reference: Array, kernel: Array) -> Array:
    """`spectrum` of checked arrays.

    The kernel repeats every octave, so all the octaves below a bin act on it as their sum does, and so do
    all those above. Three B x B products an octave replace the K x K one, and no term is ever subtracted.
    A kernel with a value for every distance counts as one wide octave.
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
    """A reference for `spectrum` that stands for the recent past: each frame's mean with those before it.

    See :doc:`/book/manual/dissonance`.

    Parameters
    ----------
    peaks
        Magnitudes, as (..., bins, frames).
    frames
        How many frames each mean covers, the present one included. The first few cover as many as there are.

    Returns
    -------
    numpy.ndarray or torch.Tensor
        The means, in the shape of `peaks`.

    Examples
    --------
    >>> recent_mean([[2.0, 4.0, 0.0]], 2).tolist()
    [[2.0, 3.0, 2.0]]
    """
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
