"""The paper's whole system: an adapted encoder, the graph back end and the AM-softmax head."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from assaybook.antispoof.attention import ordered_branches
from assaybook.antispoof.back_end import BackEnd
from assaybook.antispoof.own_branches import Branch, branch_name
from assaybook.antispoof.spectrogram import SPECTROGRAM, SpectrogramFrontEnd
from assaybook.antispoof.wav2vec import Wav2VecFrontEnd
from assaybook.base.errors import InputError

FrontEnd = Wav2VecFrontEnd | SpectrogramFrontEnd


def make_front_end(source: str | Path, **options: Any) -> FrontEnd:
    """The plain spectrogram if `source` is its name, or else a `Wav2VecFrontEnd` with these options."""
    return SpectrogramFrontEnd() if source == SPECTROGRAM else Wav2VecFrontEnd(source, **options)


class Countermeasure(nn.Module):
    """The paper's whole model: a speech encoder, and the graph back end on top of it.

    The defaults are the paper's baseline. Taught in :doc:`/notebooks/antispoof/main_table`.

    Parameters
    ----------
    front_end
        The encoder's hub name or folder, as for `Wav2VecFrontEnd`. Or `spectrogram`: plain log magnitudes, which
        need no download and have no layers to keep, adapt or freeze.
    layers, lora_rank, frozen_stem
        How much of the encoder to keep and to train, as for `Wav2VecFrontEnd`.
    branches
        The branches of the spectral and temporal attention layers, as for `GraphAttention`.
    size
        `full` is the published back end. `slim` has two blocks and half the width, for training on a CPU.
    blocks
        `res2net` makes every block after the first AASIST2-style; `residual` keeps AASIST's.

    Attributes
    ----------
    back_end
        The `BackEnd`.
    design
        These arguments as plain values, which a saved detector keeps.

    Examples
    --------
    >>> import torch
    >>> tuple(Countermeasure("spectrogram", size="slim")(torch.randn(2, 8000)).shape)
    (2, 2)
    """

    def __init__(
        self,
        front_end: str | Path = "facebook/wav2vec2-xls-r-300m",
        *,
        layers: int | None = None,
        lora_rank: int = 16,
        frozen_stem: bool = False,
        branches: Iterable[Branch] = (),
        size: str = "full",
        blocks: str = "res2net",
    ) -> None:
        super().__init__()
        branches = list(ordered_branches(branches))
        self.front_end = make_front_end(
            front_end, layers=layers, lora_rank=lora_rank, frozen_stem=frozen_stem
        )
        self.back_end = BackEnd(self.front_end.width, branches=branches, size=size, blocks=blocks)
        is_folder = front_end != SPECTROGRAM and Path(front_end).is_dir()
        self.design: dict[str, Any] = {
            "front_end": str(Path(front_end).resolve() if is_folder else front_end),
            "layers": layers,
            "lora_rank": lora_rank,
            "frozen_stem": frozen_stem,
            "branches": [branch_name(branch) for branch in branches],
            "size": size,
            "blocks": blocks,
        }

    def forward(self, waveforms: Tensor) -> Tensor:
        """Classify clips.

        Parameters
        ----------
        waveforms
            Clips at 16 kHz, (batch, samples).

        Returns
        -------
        torch.Tensor
            Cosines, (batch, 2), for spoof and for bona fide.
        """
        return self.back_end(self.front_end(waveforms))

    def trained_state(self) -> dict[str, Tensor]:
        """A copy of all but the frozen encoder, which is most of the weights.

        Returns
        -------
        dict
            The encoder's trained weights, and the back end's weights and statistics, by name and on the CPU.
        """
        return {name: tensor.detach().cpu().clone() for name, tensor in self._trained().items()}

    def load_trained_state(self, state: dict[str, Tensor]) -> None:
        """Put such a copy back.

        Parameters
        ----------
        state
            The `trained_state` of a model of the same design.
        """
        given = {name: tensor.shape for name, tensor in state.items()}
        expected = {name: tensor.shape for name, tensor in self._trained().items()}
        if given != expected:
            raise InputError("the stored weights belong to a model of another design")
        self.load_state_dict(state, strict=False)

    def _trained(self) -> dict[str, Tensor]:
        adapters = {
            name: weight
            for name, weight in self.front_end.named_parameters("front_end")
            if weight.requires_grad
        }
        back_end = self.back_end.named_parameters("back_end"), self.back_end.named_buffers("back_end")
        return {**adapters, **dict(chain(*back_end))}
