"""The pretrained network that an encoder's name stands for.

Only tensors are loaded, and code that comes with a model never runs.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from assaybook.base.errors import InputError
from assaybook.base.pretrained import loading, require_weights
from assaybook.lab.inputs import Input

#: The name, as an encoder and in the registry, of the Inception-v3 behind published FID and KID scores.
FID_INCEPTION = "inception-fid"
# Parts of a model that its checkpoint may lack, because no embedding passes through them.
_UNUSED_WEIGHTS = ("pooler.", "masked_spec_embed", "mask_token", "num_batches_tracked")


@dataclass(frozen=True)
class ImageNetwork:
    """A function from a batch of pixels to rows, and how to resize and normalise pixels between 0 and 1 for it."""

    features: Callable[[Any], Any]
    side: int
    mean: float | Sequence[float]
    deviation: float | Sequence[float]
    smallest_side: int = 1
    antialias: bool = True


def load_image_network(name: str | Path, device: str) -> ImageNetwork:
    """Inception-v3 in either form, or any image model that transformers knows."""
    if name == FID_INCEPTION:
        return _fid_inception(device)
    if settings := _timm_inception_settings(name):
        return _timm_inception(name, settings, device)
    return _transformers_network(name, device)


def takes_audio(name: str | Path) -> bool:
    """Whether the encoder is Whisper or a wav2vec-style model."""
    if name == FID_INCEPTION or _timm_inception_settings(name):
        return False
    with loading(name) as transformers:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
    return config.model_type == "whisper" or hasattr(config, "conv_stride")


def load_model(name: str | Path) -> Any:
    """A transformers model in float32, with every weight that an embedding passes through. Call it in `loading`."""
    from transformers import AutoModel

    model, report = AutoModel.from_pretrained(
        name, trust_remote_code=False, use_safetensors=True, output_loading_info=True
    )
    require_weights(name, (key for key in report["missing_keys"] if not any(map(key.count, _UNUSED_WEIGHTS))))
    return model.float().eval()


def _fid_inception(device: str) -> ImageNetwork:
    """As in pytorch-fid: pixels run from -1 to 1, and large images are not smoothed before they are shrunk."""
    from assaybook.lab.inception import SIDE, SMALLEST_SIDE, Inception
    from assaybook.lab.state_dicts import read_state_dict

    network = Inception(read_state_dict(Input(FID_INCEPTION).path()), fid=True, device=device)
    return ImageNetwork(network, SIDE, 0.5, 0.5, SMALLEST_SIDE, antialias=False)


def _timm_inception_settings(name: str | Path) -> dict[str, Any] | None:
    """The preprocessing of an Inception-v3 that is saved in timm's layout, and None for any other model."""
    with loading(name) as transformers:
        config, _ = transformers.PreTrainedConfig.get_config_dict(str(name))
        return config["pretrained_cfg"] if config.get("architecture") == "inception_v3" else None


def _timm_inception(name: str | Path, settings: dict[str, Any], device: str) -> ImageNetwork:
    import torch
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    from assaybook.lab.inception import SIDE, SMALLEST_SIDE, Inception

    with loading(name) as transformers:
        file = transformers.utils.cached_file(str(name), "model.safetensors")
        try:
            network = Inception(load_file(file), device=device)
            network(torch.zeros(1, 3, SMALLEST_SIDE, SMALLEST_SIDE, device=device))  # reaches every layer
        except SafetensorError:
            raise InputError(f"{file} is damaged, or is not a safetensors file") from None
        except KeyError as error:
            raise InputError(
                f"{str(name)!r} lacks weights of Inception-v3, such as {error.args[0]}"
            ) from None
        return ImageNetwork(network, SIDE, settings["mean"], settings["std"], SMALLEST_SIDE)


def _transformers_network(name: str | Path, device: str) -> ImageNetwork:
    import torch

    with loading(name) as transformers:
        model = load_model(name)
        if not hasattr(model, "get_image_features") and model.main_input_name != "pixel_values":
            raise InputError(f"encoder {str(name)!r} does not take images")
        settings, _ = transformers.ImageProcessingMixin.get_image_processor_dict(str(name))
    sides = settings.get("crop_size") or settings.get("size") or 224
    side = min(filter(None, sides.values())) if isinstance(sides, dict) else sides
    _fold_batch_norms(model)
    model.config.mask_ratio = 0.0  # a masked autoencoder would hide random patches, even in evaluation
    features = partial(_pooled_output, model.to(device, memory_format=torch.channels_last))
    return ImageNetwork(features, side, settings.get("image_mean", 0.0), settings.get("image_std", 1.0))


def _pooled_output(model: Any, pixels: Any) -> Any:
    if hasattr(model, "get_image_features"):
        features = model.get_image_features(pixel_values=pixels)
        return getattr(features, "pooler_output", features)
    output = model(pixel_values=pixels)
    has_class_token = hasattr(getattr(model, "embeddings", None), "cls_token")
    if has_class_token:
        return output.last_hidden_state[:, 0]
    pooled = getattr(output, "pooler_output", None)
    return output.last_hidden_state.mean(1) if pooled is None else pooled.flatten(1)


def _fold_batch_norms(model: Any) -> None:
    """Merge each of a ResNet's batch norms into the convolution before it."""
    import torch

    if model.config.model_type == "resnet":
        for layer in list(model.modules()):
            if isinstance(getattr(layer, "normalization", None), torch.nn.BatchNorm2d):
                layer.convolution = torch.nn.utils.fuse_conv_bn_eval(layer.convolution, layer.normalization)
                layer.normalization = torch.nn.Identity()
