"""A wav2vec 2.0 or XLS-R encoder as a front end, adapted with LoRA. It needs the `models` extra."""

import hashlib
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from assaybook.base.checks import whole_number
from assaybook.base.errors import InputError
from assaybook.base.pretrained import loading, require_weights

LORA_DROPOUT = 0.05


class Wav2VecFrontEnd(nn.Module):
    """A wav2vec 2.0 or XLS-R encoder, adapted with LoRA. It needs the `models` extra.

    Each clip is scaled to zero mean and unit variance. The encoder's own masking, LayerDrop and dropout
    are always off. `forward` is `adapted(frozen(waveforms))`, so training can compute `frozen` once a clip.
    Taught in :doc:`/notebooks/antispoof/main_table`.

    Parameters
    ----------
    source
        A hub name, such as `facebook/wav2vec2-xls-r-300m`, or a folder that holds such a model.
    layers
        How many transformer layers to keep, from the bottom; None keeps all.
    lora_rank
        The rank, and alpha, of the adapters on every query and value projection. These and all LayerNorms
        are trained. At 0 the whole encoder is frozen.
    frozen_stem
        Train no LayerNorm below the first transformer layer. All below it is then computed once a clip, which
        halves the cost of training two layers.

    Attributes
    ----------
    width
        Numbers in a frame of the output.
    """

    def __init__(
        self, source: str | Path, *, layers: int | None = None, lora_rank: int = 16, frozen_stem: bool = False
    ) -> None:
        super().__init__()
        self.lora_rank = whole_number(lora_rank, "lora_rank", at_least=0)
        self.encoder = _pretrained(source, layers).requires_grad_(False).eval()
        self.width: int = self.encoder.config.hidden_size
        if self.lora_rank:
            from peft import LoraConfig, inject_adapter_in_model

            lora = LoraConfig(
                r=lora_rank,
                lora_alpha=lora_rank,
                lora_dropout=LORA_DROPOUT,
                target_modules=["q_proj", "v_proj"],
            )
            inject_adapter_in_model(lora, self.encoder)
        stages = self._stages()
        for stage in stages[2 if frozen_stem else 0 :] if self.lora_rank else []:
            for module in nn.ModuleList(stage).modules():
                if isinstance(module, nn.LayerNorm):
                    module.requires_grad_(True)
        # wav2vec2-base's convolutions have a GroupNorm, which stays frozen; XLS-R's have LayerNorms.
        trained = [any(weight.requires_grad for weight in nn.ModuleList(s).parameters()) for s in stages]
        self.frozen_stages = [*trained, True].index(True)
        self.train()

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the weights that training leaves alone."""
        digest = hashlib.sha256()
        for weight in self.encoder.parameters():
            if not weight.requires_grad:
                digest.update(weight.cpu().contiguous().numpy().data)
        return digest.hexdigest()

    def train(self, mode: bool = True) -> Wav2VecFrontEnd:
        """Switch the adapters' dropout on or off. The encoder's own stays off.

        Parameters
        ----------
        mode
            True for training, and False for scoring.

        Returns
        -------
        Wav2VecFrontEnd
            This module.
        """
        super().train(False)
        self.training = mode
        for name, module in self.encoder.named_modules():
            if name.endswith("lora_dropout"):
                module.train(mode)
        return self

    @torch.no_grad()
    def frozen(self, waveforms: Tensor) -> Tensor:
        """The first part of the work, which no trained weight touches.

        Parameters
        ----------
        waveforms
            Clips at 16 kHz, (batch, samples).

        Returns
        -------
        torch.Tensor
            A row a clip, for `adapted`. The other axes depend on how much is frozen.
        """
        values = functional.layer_norm(waveforms, waveforms.shape[1:], eps=1e-7)
        return self._through(self._stages()[: self.frozen_stages], values)

    def adapted(self, values: Tensor) -> Tensor:
        """The rest of the work.

        Parameters
        ----------
        values
            The output of `frozen`.

        Returns
        -------
        torch.Tensor
            Features, (batch, frames, width), at 50 frames a second.
        """
        return self._through(self._stages()[self.frozen_stages :], values)

    def forward(self, waveforms: Tensor) -> Tensor:
        """Encode clips.

        Parameters
        ----------
        waveforms
            Clips at 16 kHz, (batch, samples).

        Returns
        -------
        torch.Tensor
            Features, (batch, frames, width), at 50 frames a second.
        """
        return self.adapted(self.frozen(waveforms))

    def _stages(self) -> list[list[nn.Module]]:
        """The convolutions, the embedding and the transformer layers, which XLS-R normalises last."""
        stack = self.encoder.encoder
        embedding, layers = [self.encoder.feature_projection, stack.pos_conv_embed], [*stack.layers]
        (layers if self.encoder.config.do_stable_layer_norm else embedding).append(stack.layer_norm)
        return [[self.encoder.feature_extractor], embedding, layers]

    def _through(self, stages: list[list[nn.Module]], values: Tensor) -> Tensor:
        for module in chain(*stages):
            if module is self.encoder.feature_projection:
                values = module(values.mT)[0]
            elif module is self.encoder.encoder.pos_conv_embed:
                values = values + module(values)
            else:
                values = module(values)
        return values


def _pretrained(source: str | Path, layers: int | None) -> Any:
    with loading(source) as transformers:
        import peft  # noqa: F401

        config = transformers.AutoConfig.from_pretrained(source, trust_remote_code=False)
        if config.model_type != "wav2vec2":
            raise ValueError(f"it is a {config.model_type} model, not wav2vec 2.0 or XLS-R")
        if layers is not None:
            if whole_number(layers, "layers") > config.num_hidden_layers:
                raise InputError(
                    f"{source} has {config.num_hidden_layers} layers, so {layers} cannot be kept"
                )
            config.num_hidden_layers = int(layers)
        config.mask_time_prob = config.mask_feature_prob = config.layerdrop = 0.0
        encoder, report = transformers.Wav2Vec2Model.from_pretrained(
            source, config=config, output_loading_info=True
        )
    require_weights(source, report["missing_keys"])
    return encoder.float()
