"""A front end with nothing to download or to train, for small trials of the back end."""

import torch
from torch import Tensor, nn
from torch.nn import functional

SPECTROGRAM = "spectrogram"  # its name, where an encoder's would stand
WINDOW, HOP = 512, 320


class SpectrogramFrontEnd(nn.Module):
    """From 16 kHz waveforms (batch, samples) to log magnitudes (batch, frames, 257), 50 frames a second.

    It can stand wherever a `Wav2VecFrontEnd` does, as one whose work is all frozen.
    """

    window: Tensor
    width = WINDOW // 2 + 1
    frozen_stages = 1
    fingerprint = f"{SPECTROGRAM} {WINDOW} {HOP}"

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("window", torch.hann_window(WINDOW), persistent=False)

    def frozen(self, waveforms: Tensor) -> Tensor:
        scaled = functional.layer_norm(waveforms, waveforms.shape[1:], eps=1e-7)
        spectra = torch.stft(scaled, WINDOW, HOP, window=self.window, center=False, return_complex=True)
        return spectra.abs().log1p().mT

    def adapted(self, values: Tensor) -> Tensor:
        return values

    def forward(self, waveforms: Tensor) -> Tensor:
        return self.frozen(waveforms)
