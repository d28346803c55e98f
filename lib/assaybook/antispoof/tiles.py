"""Raw AASIST's filters and residual blocks for scoring on a CPU, where they are nearly all of the work.

The result is that of the modules in evaluation mode. Batch norms are folded into the convolutions, which use
`winograd`. The clip passes in tiles that stay in the cache, and each of torch's threads takes its own tiles.

An image here is (frames, rows, channels) in single precision, with a last row of zeros. That row pads the frame
above it and the frame below, so a step along rows is a shift of one long matrix of channels.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from assaybook.antispoof.winograd import Convolution, compiled, single, winograd
from assaybook.base.threads import one_thread_each

TILE = 240  # frames; a multiple of Winograd's 4 and of the pool's 3
BEFORE, AFTER = 2, 8  # frames of zeros around an image, for the first and last tiles to read
SELU_SCALE, SELU_ALPHA = 1.0507009873554805, 1.6732632423543772

Share = Callable[[Callable[[range], None], range], None]


@contextmanager
def threads() -> Iterator[Share]:
    """`share(work, starts)` deals `starts` to as many threads as torch has. Meanwhile torch itself uses one."""
    count = torch.get_num_threads()

    def share(work: Callable[[range], None], starts: range) -> None:
        list(each(work, (starts[first::count] for first in range(min(count, len(starts))))))

    with one_thread_each() as each:
        yield share


def band_peaks(filters: Tensor, waveform: Tensor, share: Share) -> Tensor:
    """The peak magnitude of each 3 bands by 3 samples, as (rows, frames), for symmetric filters (bands, taps)."""
    taps, samples = filters.shape[1], waveform.contiguous().numpy()
    # A symmetric filter needs half the products once the samples that share a tap are added.
    halves = torch.cat([filters[:, : taps // 2], filters[:, [taps // 2]] / 2], dim=1)
    peaks = np.empty((len(filters) // 3, (len(samples) - taps + 1) // 3), single)

    def work(starts: range) -> None:
        for start in starts:
            folded = _fold(samples[3 * start : 3 * min(start + TILE, peaks.shape[1]) + taps - 1], taps)
            _band_peaks((halves @ torch.from_numpy(folded)).numpy(), peaks, start)

    share(work, range(0, peaks.shape[1], TILE))
    return torch.from_numpy(peaks)


def pooled_blocks(blocks: Iterable[Any], image: Tensor, share: Share) -> Tensor:
    """`ResidualBlock`s, each max-pooled over three frames, on an image of (channels, rows, frames)."""
    padded = nn.functional.pad(image.permute(2, 1, 0), (0, 0, 0, 1, BEFORE, AFTER)).contiguous().numpy()
    for block in blocks:
        frames = (len(padded) - BEFORE - AFTER) // 3
        pooled = np.zeros((BEFORE + frames + AFTER, padded.shape[1], block.first.out_channels), single)
        share(partial(_pool_tiles, block, padded, pooled), range(0, 3 * frames, TILE))
        padded = pooled
    return torch.from_numpy(padded[BEFORE:-AFTER, :-1]).permute(2, 1, 0)


@torch.inference_mode()
def _pool_tiles(block: Any, padded: np.ndarray, pooled: np.ndarray, starts: range) -> None:
    frames, (_, rows, channels) = len(padded) - BEFORE - AFTER, pooled.shape
    image, target = padded.reshape(len(padded), -1), pooled.reshape(len(pooled), -1)[BEFORE:-AFTER]
    norm, products = block.norm, torch.empty(6, (TILE // 4 + 1) * rows, channels)
    folded = nn.utils.fuse_conv_bn_weights(
        block.first.weight,
        block.first.bias,
        norm.running_mean,
        norm.running_var,
        norm.eps,
        norm.weight,
        norm.bias,
    )
    # With one input channel there is nothing to sum over, and Winograd's transforms cost more than they save.
    convolution = _thin if padded.shape[2] == 1 else partial(winograd, products=products, rows=rows)
    first = convolution(*folded, top=-1)
    second = winograd(block.second.weight, block.second.bias, products=products, rows=rows, top=0)
    projected = isinstance(block.shortcut, nn.Conv2d)
    shortcut = convolution(block.shortcut.weight, block.shortcut.bias, top=0) if projected else None
    tile, skipped = np.empty((2, TILE + 4, rows * channels), single)
    for start in starts:
        count = min(TILE, -(-(frames - start) // 4) * 4)
        first(image[start : start + count + 6], tile)
        _selu(tile[: count + 2].reshape(-1))
        # The tile begins at frame start - 1. Beyond the clip's ends the second convolution must see zeros.
        tile[: int(start == 0)] = tile[frames - start + 1 :] = 0
        second(tile[: count + 2], tile)
        if shortcut:
            shortcut(image[start + 1 : start + count + 3], skipped)
        added = skipped if shortcut else image[start + BEFORE :]
        _add_and_pool(tile, added, target[start // 3 : (start + TILE) // 3], (rows - 1) * channels)


def _thin(weight: Tensor, bias: Tensor, *, top: int) -> Convolution:
    """The convolution of a one-channel image, as one small matrix product."""
    matrix = torch.cat([weight.flatten(1).T, bias[None]])

    def convolve(image: np.ndarray, output: np.ndarray) -> None:
        patches = torch.from_numpy(_patches(image, weight.shape[2], top))
        torch.mm(patches.T, matrix, out=torch.from_numpy(output).view(-1, len(bias))[: patches.shape[1]])

    return convolve


@compiled
def _fold(samples: np.ndarray, taps: int) -> np.ndarray:
    folded = np.empty((taps // 2 + 1, len(samples) - taps + 1), single)
    for tap in range(len(folded)):
        early, late = samples[tap:], samples[taps - 1 - tap :]
        for time in range(folded.shape[1]):
            folded[tap, time] = early[time] + late[time]
    return folded


@compiled
def _band_peaks(bands: np.ndarray, peaks: np.ndarray, start: int) -> None:
    for row in range(len(peaks)):
        a, b, c, peak = bands[3 * row], bands[3 * row + 1], bands[3 * row + 2], peaks[row, start:]
        for time in range(len(a)):
            a[time] = max(abs(a[time]), abs(b[time]), abs(c[time]))
        for frame in range(len(a) // 3):
            peak[frame] = max(a[3 * frame], a[3 * frame + 1], a[3 * frame + 2])


@compiled
def _patches(image: np.ndarray, height: int, top: int) -> np.ndarray:
    """A row for each tap, holding what it meets at every point, and a row of ones for the bias."""
    rows, points = image.shape[1], np.concatenate((np.zeros(1, single), image.reshape(-1)))
    patches = np.ones((3 * height + 1, (len(image) - 2) * rows), single)
    for tap in range(3 * height):
        met = points[1 + tap % 3 * rows + top + tap // 3 :]
        for point in range(patches.shape[1]):
            patches[tap, point] = met[point]
    return patches


@compiled
def _selu(values: np.ndarray) -> None:
    """In place. expm1 is a series at x / 32 doubled five times, which vectorises where a library call does not."""
    for k in range(len(values)):
        value = values[k]
        x = (value if value > single(-20) else single(-20)) * single(1 / 32)
        below = x + x * x * (single(1 / 2) + x * (single(1 / 6) + x * (single(1 / 24) + x * single(1 / 120))))
        for _ in range(5):
            below *= below + single(2)
        values[k] = single(SELU_SCALE) * (single(SELU_ALPHA) * below if value < single(0) else value)


@compiled
def _add_and_pool(image: np.ndarray, added: np.ndarray, pooled: np.ndarray, width: int) -> None:
    for frame in range(len(pooled)):
        a, b, c, peak = image[3 * frame], image[3 * frame + 1], image[3 * frame + 2], pooled[frame]
        x, y, z = added[3 * frame], added[3 * frame + 1], added[3 * frame + 2]
        for k in range(width):
            peak[k] = max(a[k] + x[k], b[k] + y[k], c[k] + z[k])
