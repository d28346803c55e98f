"""AASIST on the raw waveform (Jung et al., 2022): the architecture of the two published checkpoints."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from assaybook.antispoof.blocks import ResidualBlock
from assaybook.antispoof.clips import SAMPLE_RATE
from assaybook.antispoof.graph import GraphStage
from assaybook.antispoof.tiles import band_peaks, pooled_blocks, threads
from assaybook.base.errors import InputError, unknown

BANDS, TAPS = 70, 129

# The blocks' channels, the width of the attention layers, and the spectral, temporal and joint pool ratios.
VARIANTS = {
    "AASIST": ((32, 32, 64, 64, 64, 64), 64, (0.5, 0.7, 0.5)),
    "AASIST-L": ((32, 32, 24, 24, 24, 24), 24, (0.4, 0.5, 0.7)),
}


def sinc_filters() -> np.ndarray:
    """70 Hamming-windowed band-pass filters of 129 taps, equally spaced in mels from 0 to 8 kHz."""
    edges = 700 * (np.geomspace(1, 1 + SAMPLE_RATE / 2 / 700, BANDS + 1) - 1)
    cutoffs = 2 * edges[:, None] / SAMPLE_RATE
    low_passes = cutoffs * np.sinc(cutoffs * (np.arange(TAPS) - TAPS // 2))
    return np.hamming(TAPS) * np.diff(low_passes, axis=0)


class SincFrontEnd(nn.Module):
    """From waveforms (batch, samples) to the peak magnitudes of 3 bands by 3 samples, (batch, 23, frames)."""

    filters: Tensor

    def __init__(self) -> None:
        super().__init__()
        # The pool takes bands three at a time, so it never sees the seventieth.
        used = torch.tensor(sinc_filters()[: BANDS // 3 * 3], dtype=torch.float32)
        self.register_buffer("filters", used[:, None], persistent=False)

    def forward(self, waveforms: Tensor) -> Tensor:
        return functional.max_pool2d(functional.conv1d(waveforms[:, None], self.filters).abs(), 3)


class RawAasist(nn.Module):
    """AASIST on the raw waveform: the architecture of the two published checkpoints.

    It starts with random weights; `load` gives one with the published weights. Taught in
    :doc:`/notebooks/antispoof/detect`.

    Parameters
    ----------
    variant
        `AASIST`, or the smaller `AASIST-L`.
    """

    def __init__(self, variant: str = "AASIST") -> None:
        super().__init__()
        if variant not in VARIANTS:
            raise unknown("variant", variant, VARIANTS)
        channels, width, ratios = VARIANTS[variant]
        self.front_end = SincFrontEnd()
        self.norm = nn.BatchNorm2d(1)
        self.blocks = nn.ModuleList(ResidualBlock(*sizes) for sizes in pairwise((1, *channels)))
        self.graph = GraphStage(channels[-1], BANDS // 3, width, 32, ratios=ratios)
        self.head = nn.Linear(5 * 32, 2)

    def forward(self, waveforms: Tensor) -> Tensor:
        """Classify clips.

        Parameters
        ----------
        waveforms
            Clips at 16 kHz, (batch, samples), with 2,315 samples or more.

        Returns
        -------
        torch.Tensor
            Logits, (batch, 2), for spoof and for bona fide.
        """
        least = 3 ** (len(self.blocks) + 1) + TAPS - 1
        if waveforms.ndim != 2 or waveforms.shape[1] < least:
            raise InputError(
                f"waveforms must be (batch, {least} or more samples), not {tuple(waveforms.shape)}"
            )
        scoring = not (self.training or torch.is_grad_enabled() or torch.is_autocast_enabled("cpu"))
        if scoring and waveforms.device.type == "cpu" and waveforms.dtype == torch.float32:
            with threads() as share:
                peaks = torch.stack(
                    [band_peaks(self.front_end.filters[:, 0], clip, share) for clip in waveforms]
                )
                encoded = torch.stack(
                    [pooled_blocks(self.blocks, image, share) for image in self._image(peaks)]
                )
                return self._classify(encoded)
        encoded = self._image(self.front_end(waveforms))
        for block in self.blocks:
            encoded = functional.max_pool2d(block(encoded), (1, 3))
        return self._classify(encoded)

    def _classify(self, encoded: Tensor) -> Tensor:
        magnitudes = encoded.abs()
        return self.head(self.graph(magnitudes.amax(2).mT, magnitudes.amax(3).mT))

    def _image(self, peaks: Tensor) -> Tensor:
        return functional.selu(self.norm(peaks[:, None]))
