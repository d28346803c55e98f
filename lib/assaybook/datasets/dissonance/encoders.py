"""The frozen audio encoders under the hosts. Each maps one clip to one row, and is never trained."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from assaybook.base.audio import resampled
from assaybook.base.checks import whole_number
from assaybook.base.devices import choose_device
from assaybook.base.errors import InputError
from assaybook.base.pretrained import require_weights
from assaybook.dissonance.settings import DOWNSTREAM
from assaybook.lab.encoders import AudioEncoder

#: The sample rate of every clip, in Hz.
RATE = DOWNSTREAM.rate
BANDS = "bands"  # the name of the encoder that needs no download
WINDOW_SECONDS = 30
# Settings under which MERT's network is no longer HuBERT's.
MERT_ONLY = ("feature_extractor_cqt", "deepnorm")


def frozen_encoder(
    name: str | Path, layers: Sequence[int], *, trust_remote_code: bool = False
) -> Callable[[np.ndarray], np.ndarray]:
    """A function from mono samples at 24 kHz to a row: `band_energies`, or a model by hub name or folder."""
    return band_energies if name == BANDS else LayerMeans(name, layers, trust_remote_code).row


def band_energies(clip: np.ndarray) -> np.ndarray:
    """The mean and spread over time of the log energy in 32 bands, evenly spaced in pitch."""
    from scipy import fft

    frames = np.pad(clip, (0, -len(clip) % 2048)).reshape(-1, 2048)
    power = np.abs(fft.rfft(frames * np.hanning(2048).astype(np.float32))) ** 2
    edges = np.geomspace(8, 700, 33).round().astype(int)
    levels = np.log(np.add.reduceat(power, edges, axis=1)[:, :-1] + 1e-4)
    return np.concatenate([levels.mean(0), levels.std(0)])


class LayerMeans(AudioEncoder):
    """The time averages of some transformer layers, counted from 1, side by side. Later layers never run."""

    def __init__(self, name: str | Path, layers: Sequence[int], trust_remote_code: bool = False) -> None:
        self._trust_remote_code = trust_remote_code
        super().__init__(name, device=str(choose_device()))
        stack = self._stack(self._model)
        if not layers or max(whole_number(layer, "layers") for layer in layers) > len(stack.layers):
            raise InputError(f"encoder {str(name)!r} has layers 1 to {len(stack.layers)}, not {list(layers)}")
        stack.layers = stack.layers[: max(layers)]
        self._layers = sorted(set(layers))

    def _load(self, transformers: Any, name: str | Path) -> tuple[Any, Any]:
        config, _ = transformers.PretrainedConfig.get_config_dict(str(name))
        if config.get("model_type") != "mert_model":
            return super()._load(transformers, name)
        model = _mert(transformers, name, config, self._trust_remote_code)
        return model, transformers.Wav2Vec2FeatureExtractor.from_pretrained(name)

    def _stack(self, network: Any) -> Any:
        """The part of a network that holds its transformer `layers`."""
        return network if self._whisper else network.encoder

    def _embed(self, clips: list[np.ndarray]) -> Any:
        import torch

        network, inputs = self._network_and_inputs(clips)
        means = []

        def note_mean(layer: Any, arguments: Any, output: Any) -> None:
            states = output[0] if isinstance(output, tuple) else output
            means.append(states.mean(dim=1))

        with ExitStack() as hooks:
            for number in self._layers:
                hooks.enter_context(self._stack(network).layers[number - 1].register_forward_hook(note_mean))
            network(inputs)
        return torch.cat(means, dim=1)

    def row(self, clip: np.ndarray) -> np.ndarray:
        """The average over equal windows of at most 30 s."""
        samples = np.concatenate(list(resampled([clip], RATE, self.sample_rate)))
        shortest = self.sample_rate // 10
        samples = np.pad(samples, (0, max(0, shortest - len(samples))))
        windows = math.ceil(len(samples) / (WINDOW_SECONDS * self.sample_rate))
        length = len(samples) // windows
        return self(samples[: windows * length].reshape(windows, length)).mean(0)


def _mert(transformers: Any, name: str | Path, config: dict[str, Any], trust_remote_code: bool) -> Any:
    """MERT's weights in the library's own HuBERT, so that no downloaded code runs unless it is trusted."""
    options = {"weights_only": True, "output_loading_info": True}
    if trust_remote_code:
        model, report = transformers.AutoModel.from_pretrained(name, trust_remote_code=True, **options)
    elif changed := [key for key in MERT_ONLY if config.get(key)]:
        raise InputError(
            f"encoder {str(name)!r} sets {changed[0]}, which needs the code that comes with it; "
            "read that code, then set trust_remote_code"
        )
    else:
        sizes = {key: value for key, value in config.items() if key not in ("model_type", "auto_map")}
        model, report = transformers.HubertModel.from_pretrained(
            name, config=transformers.HubertConfig(**sizes), **options
        )
    require_weights(name, set(report["missing_keys"]) - {"masked_spec_embed"})
    return model.float().eval()
