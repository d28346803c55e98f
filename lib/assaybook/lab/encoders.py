"""Images and audio through a pretrained encoder, named by its place on the model hub or by a folder.

Images are resized whole to a square and normalised as the model's settings say. Audio is cut into clips, one row
each.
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
from assaybook.base.images import IMAGES, read_images
from assaybook.base.pretrained import loading
from assaybook.base.progress import progress
from assaybook.lab.networks import load_image_network, load_model, takes_audio

CLIPS_PER_FILE = 20
SILENCE_RMS = 1e-3


class ImageEncoder:
    """Maps images to rows: a convolutional network's pooled output, or a transformer's class or mean token.

    `size` is the side in pixels that images are resized to; the default is the model's own.
    """

    def __init__(self, name: str | Path, *, size: int | None = None, device: str = "cpu") -> None:
        import torch

        self._network, self._device = load_image_network(name, device), device
        side = self._network.side if size is None else size
        self.size = whole_number(side, "size", at_least=self._network.smallest_side)
        self._mean, self._deviation = (
            torch.tensor(values, device=device).reshape(-1, 1, 1)
            for values in (self._network.mean, self._network.deviation)
        )

    def __call__(self, images: Iterable[np.ndarray]) -> np.ndarray:
        """One float32 row for each 8-bit image, grey (height, width) or RGB (height, width, 3)."""
        return _in_batches(self._embed, map(self._resize, images), max(4, 2**19 // self.size**2))

    def _resize(self, image: np.ndarray) -> Any:
        import torch

        pixels = torch.from_numpy(np.atleast_3d(image) / np.float32(255)).permute(2, 0, 1)[None]
        square = torch.nn.functional.interpolate(
            pixels, self.size, mode="bilinear", antialias=self._network.antialias
        )
        return square[0].expand(3, -1, -1)

    def _embed(self, images: list[Any]) -> Any:
        import torch

        pixels = (torch.stack(images).to(self._device) - self._mean) / self._deviation
        return self._network.features(pixels.contiguous(memory_format=torch.channels_last))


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
        model = load_model(name)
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
    # Albums come with cover art, so in a mixed folder the encoder decides.
    if not sounds or (images and not takes_audio(encoder)):
        white = None if white is None else real_number(white, "white", low=0, inclusive=False)
        return _embed_images(root, images, encoder, white, place)
    return _embed_sounds(root, sounds, encoder, clip_seconds, place)


def _embed_images(
    root: Path, images: list[Path], encoder: str | Path, white: float | None, device: str
) -> Embeddings:
    stacks = []

    def pictures() -> Iterator[np.ndarray]:
        read = read_images(images, white)
        for path, (pixels, has_more_frames) in zip(progress(images, "images"), read, strict=True):
            if has_more_frames:
                stacks.append(path.name)
            yield pixels

    rows = ImageEncoder(encoder, device=device)(pictures())
    notes = [f"Each image went through {encoder}.", *left_out(root, images)]
    if stacks:
        notes.append(f"Only the first picture was read of {len(stacks):,} file(s), such as {stacks[0]}.")
    return Embeddings(root.name, rows, None, tuple(notes))


def _embed_sounds(
    root: Path, sounds: list[Path], encoder: str | Path, clip_seconds: float, device: str
) -> Embeddings:
    model, owners = AudioEncoder(encoder, device=device), []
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


def _in_batches(embed: Callable[[list[Any]], Any], items: Iterable[Any], size: int) -> np.ndarray:
    import torch

    remaining, rows = iter(items), []
    with torch.inference_mode():
        while batch := list(islice(remaining, size)):
            rows.append(embed(batch).cpu().numpy().copy())
    if not rows:
        raise InputError("there is nothing to embed")
    return np.concatenate(rows)
