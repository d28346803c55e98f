"""The Dissonance Spectrum as a layer of a torch model."""

from typing import Any

import torch
from torch import Tensor, nn

from assaybook.dissonance.kernel import relation_kernel
from assaybook.dissonance.model_inputs import features
from assaybook.dissonance.settings import DOWNSTREAM, Settings


class Transform(nn.Module):
    """A module that maps waveforms at any sample rate to their Dissonance Spectra, as `features` does.

    The audio is not resampled. The filters are built for its own rate, and the hop is the whole number of samples
    that comes nearest to the frame rate of `settings`. See :doc:`/book/manual/dissonance`.

    Parameters
    ----------
    sample_rate
        The waveforms' rate, in Hz.
    learn_kernel
        Whether the kernel is a parameter to train, which starts as the paper's. Nothing keeps it above zero.
    settings
        The frequency grid, the frame rate and the preprocessing.

    Attributes
    ----------
    kernel
        The weight of each interval within an octave, of shape (bins_per_octave,).
    settings
        Those in use, with the waveforms' rate and its hop.

    Examples
    --------
    >>> tuple(Transform(44100)(torch.zeros(2, 44100)).shape)
    (2, 576, 24)
    """

    kernel: Tensor

    def __init__(
        self, sample_rate: int, *, learn_kernel: bool = False, settings: Settings = DOWNSTREAM
    ) -> None:
        super().__init__()
        self.settings = settings.changed(rate=sample_rate, frames_per_second=settings.frames_per_second)
        kernel = torch.tensor(relation_kernel(settings.bins_per_octave), dtype=torch.float32)
        self.kernel = nn.Parameter(kernel) if learn_kernel else nn.Buffer(kernel)

    def forward(self, waveforms: Tensor, lengths: Any = None) -> Tensor:
        """Transform a batch.

        Parameters
        ----------
        waveforms
            Mono samples, of shape (batch, samples).
        lengths
            How many of each clip's samples are real, of shape (batch,); by default all.

        Returns
        -------
        torch.Tensor
            log(1 + the spectrum), of shape (batch, bins, 1 + samples // hop), and zero after a clip's end.
        """
        samples, rate = torch.as_tensor(waveforms), self.settings.rate
        with torch.autocast(
            samples.device.type, enabled=False
        ):  # half precision would lose the map's small values
            found = features(samples, rate, lengths=lengths, settings=self.settings, kernel=self.kernel)
        return found.spectrum
