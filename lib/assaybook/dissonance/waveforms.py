"""What counts as audio: a file, or samples with their rate.

Floats have full scale 1. Arrays of 8-, 16- and 32-bit integers are PCM and are scaled to it.
"""

from collections.abc import Iterator
from os import PathLike
from typing import Any, Literal

import numpy as np

from assaybook.base.audio import audio_blocks, channel_blocks, mixed_down, resampled
from assaybook.base.checks import whole_number
from assaybook.base.errors import InputError, unknown
from assaybook.dissonance.backend import Array, finite, is_tensor

PCM = {"uint8": (128, 2**7), "int8": (0, 2**7), "int16": (0, 2**15), "int32": (0, 2**31)}  # zero, full scale
MAX_CHANNELS = 8
PIECE = 2**18
Channels = Literal["power", "waveform"]


def is_path(audio: Any) -> bool:
    return isinstance(audio, str | PathLike)


def clips(audio: Any, name: str = "audio") -> Array:
    """Checked samples along the last axis; any other axes are a batch."""
    samples = _samples(audio, name)
    if samples.ndim == 2 and samples.shape[1] <= MAX_CHANNELS < samples.shape[0]:
        raise InputError(
            f"{name} has shape {tuple(samples.shape)}, but samples go along the last axis; "
            "average its channels or transpose it"
        )
    return samples


def pieces(audio: Any, sample_rate: int | None, rate: int, name: str = "audio") -> Iterator[np.ndarray]:
    """One recording as a stream of mono samples at `rate`. An array's channels may be on either axis."""
    if is_path(audio):
        return audio_blocks(audio, rate)
    if sample_rate is None:
        raise InputError(f"{name} is not a path, so its sample_rate is needed")
    sample_rate = whole_number(sample_rate, "sample_rate", at_least=1000)
    samples = _samples(audio, name)
    samples = samples.detach().cpu().float().numpy() if is_tensor(samples) else samples
    if samples.ndim > 2 or (samples.ndim == 2 and min(samples.shape) > MAX_CHANNELS):
        raise InputError(
            f"{name} must be one recording of at most {MAX_CHANNELS} channels, not shape {samples.shape}; "
            "`features` takes batches"
        )
    columns = samples[:, None] if samples.ndim == 1 else max(samples, samples.T, key=len)
    parts = (columns[first : first + PIECE] for first in range(0, len(columns), PIECE))
    return resampled(mixed_down(parts, name), sample_rate, rate)


def checked_channels(channels: Channels) -> Channels:
    if channels not in ("power", "waveform"):
        raise unknown("way to combine channels", channels, ["power", "waveform"])
    return channels


def channel_pieces(
    audio: Any, sample_rate: int | None, rate: int, channels: Channels, name: str = "audio"
) -> Iterator[np.ndarray]:
    """`pieces`, as (channels, samples): the channels whose powers are to be averaged, or their mean waveform."""
    if checked_channels(channels) == "power" and is_path(audio):
        return channel_blocks(audio, rate)
    rows = [audio]
    if channels == "power":
        samples = _samples(audio, name)
        if samples.ndim == 2 and min(samples.shape) <= MAX_CHANNELS:
            rows = list(max(samples, samples.T, key=len).T)
    return map(np.stack, zip(*(pieces(row, sample_rate, rate, name) for row in rows), strict=True))


def _samples(audio: Any, name: str) -> Array:
    if is_path(audio):
        raise InputError(f"{name} must be samples here, not a path; `analyze` reads files")
    samples = finite(audio, name)
    if samples.ndim == 0 or 0 in samples.shape:
        raise InputError(f"{name} holds no samples")
    if (kind := str(getattr(audio, "dtype", "")).removeprefix("torch.")) in PCM:
        zero, full_scale = PCM[kind]
        samples = (samples - zero) / full_scale
    return samples if is_tensor(samples) else samples.astype(np.float32, copy=False)
