"""The constant-Q transform, on librosa's scale, by fast convolution.

Bin k correlates the audio with a Hann-windowed complex sinusoid of Q periods, N_k samples long. In the
frequency domain that filter is a narrow real bump, and keeping one output every `hop` samples wraps the
product around a short axis. So a block costs one long FFT, one sparse product and a short inverse FFT a bin.

Frame t is centred on sample t * hop, the audio is zero outside its ends, and n samples give 1 + n // hop
frames. Blocks lie on a fixed grid, so a frame's value does not depend on how the audio arrives. A clip of a
few seconds takes one shorter block, which moves its magnitudes by about 1e-5 of their size.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, sparse

from assaybook.base.audio import joined
from assaybook.base.errors import InputError
from assaybook.dissonance.backend import Array, is_tensor, namespace, pad
from assaybook.dissonance.settings import MAX_FRAMES, Settings
from assaybook.dissonance.waveforms import clips

MARGIN = 0.53  # the overlap on each side of a block, in lengths of the longest filter
BLOCKS = (3, 5, 9)  # lengths of a block, in margins
LARGEST_BLOCK = 2**25  # bins times frames
GROUP = 8  # blocks transformed together: enough to fill vector registers, few enough to stay in cache


@dataclass(frozen=True, eq=False)
class Plan:
    """The filters for blocks of `frames` hops, of which `margin` at each end are overlap."""

    hop: int
    bins: int
    frames: int
    margin: int
    filters: sparse.csr_array  # from a block's spectrum to each bin's wrapped spectrum

    @property
    def kept(self) -> int:
        return self.frames - 2 * self.margin

    def samples_for(self, blocks: int) -> int:
        return (blocks * self.kept + 2 * self.margin) * self.hop


def cqt(
    audio: Any,
    sample_rate: int,
    *,
    hop: int = 1024,
    bins_per_octave: int = 72,
    octaves: int = 8,
    tuning: float = 0.0,
) -> Array:
    r"""Constant-Q magnitudes: a spectrogram whose bins are equally spaced in pitch, from C1 upwards.

    The scale is librosa's: a sine of amplitude a reads :math:`a \sqrt{N} / 2` in its bin, whose filter is N
    samples long. Bins above half the sample rate read zero, as they would after resampling. Taught in
    :doc:`/notebooks/dissonance/relation_kernel`.

    Parameters
    ----------
    audio
        Samples, as (..., samples). Floats have full scale 1, and integers are PCM.
    sample_rate
        Their rate, in Hz.
    hop
        Samples from one frame to the next.
    bins_per_octave
        Bins in an octave, from 12 to 192.
    octaves
        How many octaves, at most 10.
    tuning
        Cents by which the grid is sharp of A4 = 440 Hz.

    Returns
    -------
    numpy.ndarray or torch.Tensor
        Shape (..., bins, 1 + samples // hop). A tensor gives a differentiable tensor on its device, and
        anything else float32.

    Examples
    --------
    >>> tone = np.sin(2 * np.pi * 440 * np.arange(24000) / 24000)
    >>> int(cqt(tone, 24000)[:, 12].argmax())
    270
    """
    grid = Settings(
        rate=sample_rate, hop=hop, bins_per_octave=bins_per_octave, octaves=octaves, tuning=tuning
    )
    samples = clips(audio)
    return transform(samples, grid, plan=plan_for(grid, 1 + samples.shape[-1] // grid.hop))


def transform(samples: Array, settings: Settings, *, plan: Plan | None = None) -> Array:
    """`cqt` of checked samples; by default in the longest blocks, so that padding changes nothing at all."""
    plan = plan or plan_for(settings)
    frames = 1 + samples.shape[-1] // plan.hop
    check_length(frames, "audio")
    rows = samples.reshape(-1, samples.shape[-1])
    blocks = -(-frames // plan.kept)
    lead = plan.margin * plan.hop
    padded = pad(rows, lead, plan.samples_for(blocks) - lead - rows.shape[-1])
    run = _tensor_blocks if is_tensor(samples) else _array_blocks
    return run(padded, plan)[..., :frames].reshape(*samples.shape[:-1], plan.bins, frames)


def stream(pieces: Iterable[np.ndarray], settings: Settings) -> Iterator[np.ndarray]:
    """`cqt` of one recording that arrives in pieces of any size, as consecutive runs of frames.

    A piece is (samples,) or (channels, samples). The channels' powers are averaged.
    """
    margin, sizes = _block_sizes(settings)
    lead = margin * settings.hop
    needed = GROUP * (sizes[-1] * settings.hop - 2 * lead) + 2 * lead
    waiting, count, short = [np.zeros((1, lead), np.float32)], lead, True
    for piece in pieces:
        waiting.append(np.atleast_2d(piece))
        count += piece.shape[-1]
        if count >= needed:
            held = joined(waiting)
            while held.shape[1] >= needed:
                yield root_mean_square(_array_blocks(held[:, :needed], plan_for(settings)))
                held = held[:, needed - 2 * lead :]
            waiting, count, short = [held], held.shape[1], False
    frames = 1 + (count - lead) // settings.hop
    plan = plan_for(settings, frames if short else MAX_FRAMES)
    waiting.append(np.zeros((1, plan.samples_for(-(-frames // plan.kept)) - count), np.float32))
    yield root_mean_square(_array_blocks(joined(waiting), plan)[..., :frames])


def root_mean_square(magnitudes: np.ndarray) -> np.ndarray:
    """One map from (channels, bins, frames). Phases are gone by now, so no channel can cancel another."""
    return magnitudes[0] if len(magnitudes) == 1 else np.sqrt(np.mean(magnitudes**2, axis=0))


def check_length(frames: float, name: str) -> None:
    if frames > MAX_FRAMES:
        raise InputError(f"{name}: over {MAX_FRAMES:,} frames; cut it up, or ask for fewer frames a second")


def plan_for(settings: Settings, frames: int = MAX_FRAMES) -> Plan:
    """The cached plan with the shortest block that holds all `frames`, or else with the longest."""
    margin, sizes = _block_sizes(settings)
    names = ("rate", "hop", "bins_per_octave", "octaves", "tuning")
    grid = Settings(**{name: getattr(settings, name) for name in names})
    return _plan(grid, next((size for size in sizes if size - 2 * margin >= frames), sizes[-1]), margin)


def _block_sizes(settings: Settings) -> tuple[int, list[int]]:
    """The margin and each of `BLOCKS`, in frames."""
    margin = math.ceil(MARGIN * (settings.cycles * settings.rate / settings.frequencies[0]) / settings.hop)
    sizes = [fft.next_fast_len(count * margin, real=True) for count in BLOCKS]
    if sizes[-1] * settings.bins > LARGEST_BLOCK:
        raise InputError(
            f"{settings.frames_per_second:,.0f} frames a second are too many for {settings.bins} bins; "
            "raise hop, or lower bins_per_octave"
        )
    return margin, sizes


@lru_cache(maxsize=8)
def _plan(grid: Settings, frames: int, margin: int) -> Plan:
    lengths = grid.cycles * grid.rate / grid.frequencies
    size = frames * grid.hop
    centres, widths = grid.frequencies * size / grid.rate, size / lengths  # in FFT bins
    # Each response is cut at one of its zeros. A cut rings in time, so long filters, which cost little and
    # nearly fill the margin, are cut later.
    reaches = widths * np.maximum(4, np.round(16 * np.sqrt(lengths / lengths[0])))
    rows, columns, weights = [], [], []
    for k, (centre, width, reach, length) in enumerate(zip(centres, widths, reaches, lengths, strict=True)):
        index = np.arange(
            math.ceil(centre - reach), min(math.floor(centre + reach) + 1, size // 2), dtype=np.int32
        )
        rows.append(k * frames + index % frames)
        columns.append(index)
        weights.append((_hann_response((index - centre) / width) * (length**0.5 / size)).astype(np.float32))
    column = np.concatenate(columns)
    entries = np.concatenate(weights), (np.concatenate(rows), column)
    filters = sparse.csr_array(entries, shape=(grid.bins * frames, column.max() + 1))
    return Plan(grid.hop, grid.bins, frames, margin, filters)


def _hann_response(offset: np.ndarray) -> np.ndarray:
    """The Fourier transform of a Hann window of length 1 and area 1: sinc(u) / (1 - u^2), without 0 / 0."""
    distance = np.abs(offset)
    inner = distance < 0.5
    return np.sinc(np.where(inner, distance, 1 - distance)) / (
        (1 + distance) * np.where(inner, 1 - distance, distance)
    )


def _array_blocks(padded: np.ndarray, plan: Plan) -> np.ndarray:
    windows = sliding_window_view(padded, plan.frames * plan.hop, axis=-1)[:, :: plan.kept * plan.hop]
    clip_count, blocks = windows.shape[:2]
    result = np.empty((clip_count, plan.bins, blocks, plan.kept), np.float32)
    for first in range(0, clip_count * blocks, GROUP):
        clip, block = np.divmod(np.arange(first, min(first + GROUP, clip_count * blocks)), blocks)
        spectra = fft.rfft(windows[clip, block])[:, : plan.filters.shape[1]]
        wrapped = plan.filters @ np.ascontiguousarray(spectra.T).view(np.float32)
        wrapped = wrapped.view(np.complex64).reshape(plan.bins, plan.frames, -1)
        outputs = fft.ifft(wrapped, axis=1, norm="forward", overwrite_x=True)
        result[clip, :, block] = np.abs(outputs[:, plan.margin : -plan.margin]).transpose(2, 0, 1)
    return result.reshape(clip_count, plan.bins, -1)


def _tensor_blocks(padded: Array, plan: Plan) -> Array:
    torch = namespace(padded)
    columns, starts, weights = _tensor_filters(plan, padded.device, padded.dtype)
    windows = padded.unfold(-1, plan.frames * plan.hop, plan.kept * plan.hop)
    parts = []
    for group in windows.flatten(0, 1).split(GROUP if padded.device.type == "cpu" else 8 * GROUP):
        spectra = torch.view_as_real(torch.fft.rfft(group)[:, : plan.filters.shape[1]].T).flatten(1)
        # A weighted bag of rows is a sparse product that has a gradient on every device.
        wrapped = torch.nn.functional.embedding_bag(
            columns, spectra.contiguous(), starts, mode="sum", per_sample_weights=weights
        )
        wrapped = torch.view_as_complex(wrapped.reshape(plan.bins, plan.frames, -1, 2)).permute(2, 0, 1)
        parts.append(torch.fft.ifft(wrapped, norm="forward")[..., plan.margin : -plan.margin].abs())
    return torch.cat(parts).unflatten(0, windows.shape[:2]).transpose(1, 2).flatten(2)


@lru_cache(maxsize=4)
def _tensor_filters(plan: Plan, device: Any, dtype: Any) -> tuple[Array, Array, Array]:
    import torch

    with torch.inference_mode(False):  # or a first call in inference mode would cache untrainable tensors
        return (
            torch.tensor(plan.filters.indices, device=device),
            torch.tensor(plan.filters.indptr[:-1], device=device),
            torch.tensor(plan.filters.data, device=device, dtype=dtype),
        )
