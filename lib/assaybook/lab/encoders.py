"""Images and audio through a pretrained encoder, named by its place on the model hub or by a folder.

Only safetensors weights are loaded, and code that comes with a model never runs. Images are resized whole to
a square and normalised as the model's preprocessor file says. Audio is cut into clips, one row each.
"""

from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from assaybook.base.audio import SOUNDS, read_audio, within_full_scale
from assaybook.base.checks import real_number, whole_number
from assaybook.base.devices import choose_device
from assaybook.base.embeddings import Embeddings
from assaybook.base.errors import InputError
from assaybook.base.files import files_in, left_out
from assaybook.base.images import IMAGES, WHITE, check_range, has_more_frames, read_image
from assaybook.base.pretrained import loading, require_weights
from assaybook.base.progress import progress

CLIPS_PER_FILE = 20
SILENCE_RMS = 1e-3
# Parts of a model that its checkpoint may lack, because no embedding passes through them.
_UNUSED_WEIGHTS = ("pooler.", "masked_spec_embed", "mask_token", "num_batches_tracked")


class ImageEncoder:
    """Maps images to rows: a convolutional network's pooled output, or a transformer's class or mean token.

    `size` is the side in pixels that images are resized to; the default is the model's own.
    """

    def __init__(self, name: str | Path, *, size: int | None = None, device: str = "cpu") -> None:
        import torch

        with loading(name) as transformers:
            model = _load_model(name)
            if not hasattr(model, "get_image_features") and model.main_input_name != "pixel_values":
                raise InputError(f"encoder {str(name)!r} does not take images")
            settings, _ = transformers.ImageProcessingMixin.get_image_processor_dict(str(name))
        sides = settings.get("crop_size") or settings.get("size") or 224
        own_size = min(filter(None, sides.values())) if isinstance(sides, dict) else sides
        self.size = whole_number(own_size if size is None else size, "size")
        self._mean, self._deviation = (
            torch.tensor(settings.get(key, default), device=device).reshape(-1, 1, 1)
            for key, default in (("image_mean", 0.0), ("image_std", 1.0))
        )
        _fold_batch_norms(model)
        model.config.mask_ratio = 0.0  # a masked autoencoder would hide random patches, even in evaluation
        self._model = model.to(device, memory_format=torch.channels_last)

    def __call__(self, images: Iterable[np.ndarray]) -> np.ndarray:
        """One float32 row for each 8-bit image, grey (height, width) or RGB (height, width, 3)."""
        return _in_batches(self._embed, map(self._resize, images), max(4, 2**19 // self.size**2))

    def _resize(self, image: np.ndarray) -> Any:
        import torch

        pixels = torch.from_numpy(np.atleast_3d(image) / np.float32(255)).permute(2, 0, 1)[None]
        square = torch.nn.functional.interpolate(pixels, self.size, mode="bilinear", antialias=True)
        return square[0].expand(3, -1, -1)

    def _embed(self, images: list[Any]) -> Any:
        import torch

        pixels = (torch.stack(images).to(self._model.device) - self._mean) / self._deviation
        pixels = pixels.contiguous(memory_format=torch.channels_last)
        if hasattr(self._model, "get_image_features"):
            features = self._model.get_image_features(pixel_values=pixels)
            return getattr(features, "pooler_output", features)
        output = self._model(pixel_values=pixels)
        has_class_token = hasattr(getattr(self._model, "embeddings", None), "cls_token")
        if has_class_token:
            return output.last_hidden_state[:, 0]
        pooled = getattr(output, "pooler_output", None)
        return output.last_hidden_state.mean(1) if pooled is None else pooled.flatten(1)


class AudioEncoder:
    """Maps clips of equal length to rows: the time average of a Whisper or wav2vec-style encoder's output.

    Whisper is made for 30 s, and its average over a shorter clip would be mostly one of padding. So its encoder is
    built for the length of the clips, with the pretrained weights.
    """

    def __init__(self, name: str | Path, *, device: str = "cpu") -> None:
        with loading(name) as transformers:
            model, self._features = self._load(transformers, name)
        self.sample_rate: int = self._features.sampling_rate
        self._whisper = model.config.model_type == "whisper"
        self._model = (model.encoder if self._whisper else model).to(device)
        self._shortened: Any = None

    def _load(self, transformers: Any, name: str | Path) -> tuple[Any, Any]:
        """The pretrained model, and what turns samples into its input."""
        model = _load_model(name)
        if model.config.model_type != "whisper" and model.main_input_name != "input_values":
            raise InputError(f"encoder {str(name)!r} is not a Whisper or wav2vec-style audio model")
        return model, transformers.AutoFeatureExtractor.from_pretrained(name, trust_remote_code=False)

    def __call__(self, clips: Iterable[np.ndarray]) -> np.ndarray:
        """One float32 row for each mono clip at `sample_rate`."""
        return _in_batches(self._embed, clips, 32)

    def spectrograms(self, clips: Iterable[np.ndarray]) -> np.ndarray:
        """What the network is given for each clip; for Whisper, log-mel bands by frames."""
        return _in_batches(self._inputs, clips, 32)

    def _inputs(self, clips: list[np.ndarray]) -> Any:
        options = {"max_length": len(clips[0])} if self._whisper else {}
        batch = self._features(clips, sampling_rate=self.sample_rate, return_tensors="pt", **options)
        return batch[self._model.main_input_name].to(self._model.device)

    def _embed(self, clips: list[np.ndarray]) -> Any:
        network, inputs = self._network_and_inputs(clips)
        return network(inputs).last_hidden_state.mean(dim=1)

    def _network_and_inputs(self, clips: list[np.ndarray]) -> tuple[Any, Any]:
        inputs = self._inputs(clips)
        if not self._whisper:
            return self._model, inputs
        positions = inputs.shape[-1] // 2  # Whisper has one for every two frames
        if self._shortened is None or self._shortened.config.max_source_positions != positions:
            self._shortened = _whisper_encoder(self._model, positions)
        return self._shortened, inputs[..., : 2 * positions]


def _whisper_encoder(pretrained: Any, positions: int) -> Any:
    """A Whisper encoder for clips of this many positions, which shares the weights of `pretrained`."""
    import torch

    if positions > pretrained.config.max_source_positions:
        raise InputError("Whisper takes clips of at most 30 seconds")
    config = deepcopy(pretrained.config)
    config.max_source_positions, config.encoder_layers = positions, len(pretrained.layers)
    with torch.device("meta"):  # so that no first weights are drawn
        encoder = type(pretrained)(config)
    weights = pretrained.state_dict()
    weights["embed_positions.weight"] = weights["embed_positions.weight"][:positions]
    encoder.load_state_dict(weights, assign=True)
    return encoder.eval().requires_grad_(False)


def cut_clips(audio: np.ndarray, length: int, *, at_most: int, silent: bool = True) -> np.ndarray:
    """Clips of `length` samples that do not overlap, spread evenly over `audio`, or over its audible part."""
    clips = audio[: len(audio) // length * length].reshape(-1, length)
    clips = clips if silent else clips[clips.std(axis=1) > SILENCE_RMS]
    return clips[np.arange(at_most) * len(clips) // at_most] if len(clips) > at_most else clips


def embed_folder(
    folder: str | Path,
    encoder: str | Path,
    *,
    clip_seconds: float = 2.0,
    white: float | None = None,
    device: str | None = None,
) -> Embeddings:
    """A row for each image in `folder` and below, or for each clip of its audio, grouped by file.

    `white` is the pixel value that is white in images of over 8 bits. The notes name every file that was not used.
    """
    root, place = Path(folder), str(choose_device(device))
    images, sounds = files_in(root, IMAGES), files_in(root, SOUNDS)
    if not images and not sounds:
        raise InputError(f"{root} is not a folder of images or audio, so it needs no encoder")
    with loading(encoder) as transformers:
        config = transformers.AutoConfig.from_pretrained(encoder, trust_remote_code=False)
    # Albums come with cover art, so in a mixed folder the encoder decides.
    if not sounds or (images and config.model_type != "whisper" and not hasattr(config, "conv_stride")):
        check_range(images, None if white is None else real_number(white, "white", low=0, inclusive=False))
        pixels = (read_image(path, white or WHITE) for path in progress(images, "images"))
        notes = [f"Each image went through {encoder}.", *left_out(root, images)]
        if stacks := [path.name for path in images if has_more_frames(path)]:
            notes.append(f"Only the first picture was read of {len(stacks):,} file(s), such as {stacks[0]}.")
        return Embeddings(root.name, ImageEncoder(encoder, device=place)(pixels), None, tuple(notes))
    model, owners = AudioEncoder(encoder, device=place), []
    length = round(real_number(clip_seconds, "clip_seconds", low=0.1) * model.sample_rate)

    def clips() -> Iterator[np.ndarray]:
        for path in progress(sounds, "audio"):
            cut = cut_clips(read_audio(path, model.sample_rate), length, at_most=CLIPS_PER_FILE)
            if not len(cut):
                raise InputError(f"{path} is shorter than one clip of {clip_seconds:g} s; lower clip_seconds")
            owners.extend([path.relative_to(root).as_posix()] * len(cut))
            yield from within_full_scale(cut, path)

    rows = model(clips())
    note = f"Up to {CLIPS_PER_FILE} clips of {clip_seconds:g} s from each file went through {encoder}."
    groups = np.array(owners) if len(owners) > len(sounds) else None
    return Embeddings(root.name, rows, groups, (note, *left_out(root, sounds)))


def _load_model(name: str | Path) -> Any:
    from transformers import AutoModel

    model, report = AutoModel.from_pretrained(
        name, trust_remote_code=False, use_safetensors=True, output_loading_info=True
    )
    require_weights(name, (key for key in report["missing_keys"] if not any(map(key.count, _UNUSED_WEIGHTS))))
    return model.float().eval()


def _fold_batch_norms(model: Any) -> None:
    """Merge each of a ResNet's batch norms into the convolution before it."""
    import torch

    if model.config.model_type == "resnet":
        for layer in list(model.modules()):
            if isinstance(getattr(layer, "normalization", None), torch.nn.BatchNorm2d):
                layer.convolution = torch.nn.utils.fuse_conv_bn_eval(layer.convolution, layer.normalization)
                layer.normalization = torch.nn.Identity()


def _in_batches(embed: Callable[[list[Any]], Any], items: Iterable[Any], size: int) -> np.ndarray:
    import torch

    remaining, rows = iter(items), []
    with torch.inference_mode():
        while batch := list(islice(remaining, size)):
            rows.append(embed(batch).cpu().numpy().copy())
    if not rows:
        raise InputError("there is nothing to embed")
    return np.concatenate(rows)
