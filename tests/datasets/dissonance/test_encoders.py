"""The frozen encoders, on small random models saved here, against transformers' own hidden states."""

import json

import numpy as np
import pytest
import soxr
import torch

from assaybook.base.errors import InputError
from assaybook.datasets.dissonance.encoders import frozen_encoder

transformers = pytest.importorskip("transformers")
SOUND = np.random.default_rng(0).normal(0, 0.1, 24_000).astype(np.float32)


def mert(folder, **extra):
    """A checkpoint laid out as MERT's is: HuBERT's weights in a .bin file, and code that must not run."""
    sizes = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 16}
    model = transformers.HubertModel(transformers.HubertConfig(conv_dim=[8] * 7, **sizes)).eval()
    torch.save(model.state_dict(), folder / "pytorch_model.bin")
    config = model.config.to_dict() | {"model_type": "mert_model", "deepnorm": False} | extra
    config["auto_map"] = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")
    (folder / "own.py").write_text("raise ValueError('its own code ran')", encoding="utf-8")
    (extractor := transformers.Wav2Vec2FeatureExtractor(sampling_rate=24_000)).save_pretrained(folder)
    return model, extractor


def test_mert_loads_without_its_own_code(tmp_path):
    model, extractor = mert(tmp_path)
    states = model(**extractor(SOUND, sampling_rate=24_000, return_tensors="pt"), output_hidden_states=True)
    expected = torch.cat(states.hidden_states[1:3], -1).mean(1)[0].detach()
    np.testing.assert_allclose(frozen_encoder(tmp_path, [1, 2])(SOUND), expected, atol=1e-5)
    with pytest.raises(InputError, match="layers 1 to 3"):
        frozen_encoder(tmp_path, [5, 6])


def test_a_models_own_code_runs_only_when_trusted(tmp_path, monkeypatch):
    mert(tmp_path, deepnorm=True)
    with pytest.raises(InputError, match="set trust_remote_code"):
        frozen_encoder(tmp_path, [1])
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    with pytest.raises(InputError, match="its own code ran"):
        frozen_encoder(tmp_path, [1], trust_remote_code=True)


def whisper(folder):
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 16}
    halves = {f"{half}_{name}": size for half in ("encoder", "decoder") for name, size in sizes.items()}
    model = transformers.WhisperModel(transformers.WhisperConfig(d_model=16, **halves)).eval()
    model.save_pretrained(folder)
    (extractor := transformers.WhisperFeatureExtractor()).save_pretrained(folder)
    return model, extractor


def test_whisper_averages_its_layers_over_windows(tmp_path):
    model, extractor = whisper(tmp_path)
    clip = np.tile(SOUND, 60) * np.linspace(0, 1, 60 * 24_000, dtype=np.float32)
    windows = list(soxr.resample(clip, 24_000, 16_000).reshape(2, -1))
    states = model.encoder(
        **extractor(windows, sampling_rate=16_000, return_tensors="pt"), output_hidden_states=True
    )
    np.testing.assert_allclose(
        frozen_encoder(tmp_path, [1])(clip), states.hidden_states[1].mean((0, 1)).detach(), atol=1e-4
    )


def test_whisper_hears_each_length_as_if_it_were_the_first(tmp_path):
    whisper(tmp_path)
    encoder = frozen_encoder(tmp_path, [1, 2])
    for length in (24_000, 9_000, 24_000):
        np.testing.assert_array_equal(
            encoder(SOUND[:length]), frozen_encoder(tmp_path, [1, 2])(SOUND[:length])
        )
