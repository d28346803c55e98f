"""The paper's whole system: an adapted encoder, the graph back end and the AM-softmax head."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from assaybook.antispoof.attention import ordered_branches
from assaybook.antispoof.back_end import BackEnd
from assaybook.antispoof.wav2vec import Wav2VecFrontEnd
from assaybook.base.errors import InputError


class Countermeasure(nn.Module):
    """From 16 kHz waveforms (batch, samples) to cosines for spoof and for bona fide, in that order.

    `front_end`, `layers`, `lora_rank` and `frozen_stem` are as in `Wav2VecFrontEnd`, the rest as in `BackEnd`.
    The defaults are the paper's baseline.
    """

    def __init__(
        self,
        front_end: str | Path = "facebook/wav2vec2-xls-r-300m",
        *,
        layers: int | None = None,
        lora_rank: int = 16,
        frozen_stem: bool = False,
        branches: Iterable[str] = (),
        size: str = "full",
        blocks: str = "res2net",
    ) -> None:
        super().__init__()
        branches = list(ordered_branches(branches))
        self.front_end = Wav2VecFrontEnd(
            front_end, layers=layers, lora_rank=lora_rank, frozen_stem=frozen_stem
        )
        self.back_end = BackEnd(self.front_end.width, branches=branches, size=size, blocks=blocks)
        self.design: dict[str, Any] = {
            "front_end": str(Path(front_end).resolve() if Path(front_end).is_dir() else front_end),
            "layers": layers,
            "lora_rank": lora_rank,
            "frozen_stem": frozen_stem,
            "branches": branches,
            "size": size,
            "blocks": blocks,
        }

    def forward(self, waveforms: Tensor) -> Tensor:
        return self.back_end(self.front_end(waveforms))

    def trained_state(self) -> dict[str, Tensor]:
        """A copy of all that training changes: the trained weights and the batch norms' statistics."""
        return {name: tensor.detach().cpu().clone() for name, tensor in self._trained().items()}

    def load_trained_state(self, state: dict[str, Tensor]) -> None:
        """The inverse of `trained_state`."""
        if {name: t.shape for name, t in state.items()} != {
            name: t.shape for name, t in self._trained().items()
        }:
            raise InputError("the stored weights belong to a model of another design")
        self.load_state_dict(state, strict=False)

    def _trained(self) -> dict[str, Tensor]:
        weights = {name: weight for name, weight in self.named_parameters() if weight.requires_grad}
        return {**weights, **dict(self.back_end.named_buffers("back_end"))}
