"""Inception-v3 in both forms, against timm and pytorch-fid.

Both need torchvision, so the slow tests run only if they are on the path. inception_values.json holds the shapes of
the network's convolutions, and every 32nd feature that each peer returned for `PICTURES` with the `weights` below.
"""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from assaybook.base.errors import InputError
from assaybook.lab.encoders import ImageEncoder, embed_folder
from assaybook.lab.inputs import Input

pytest.importorskip("transformers")
save_file = pytest.importorskip("safetensors.torch").save_file
STORED = json.loads(Path(__file__).with_name("inception_values.json").read_text(encoding="utf-8"))
# One is enlarged, and one is shrunk, where smoothing would show.
PICTURES = [
    np.random.RandomState(0).randint(0, 256, (*shape, 3), np.uint8) for shape in [(32, 32), (700, 420)]
]
MEAN, DEVIATION = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def random_weights():
    rng, weights = np.random.RandomState(0), {}  # NumPy never changes this stream
    for name, shape in STORED["shapes"].items():
        weights[f"{name}.conv.weight"] = rng.uniform(-1, 1, shape) * np.sqrt(6 / np.prod(shape[1:]))
        for part, centre in {"weight": 1, "bias": 0, "running_mean": 0, "running_var": 1}.items():
            weights[f"{name}.bn.{part}"] = centre + rng.uniform(-0.1, 0.1, shape[0])
    return {key: torch.tensor(value, dtype=torch.float32) for key, value in weights.items()}


@pytest.fixture(scope="module")
def weights():
    return random_weights()


def as_timm_saves(weights, folder):
    config = {"architecture": "inception_v3", "pretrained_cfg": {"mean": MEAN, "std": DEVIATION}}
    folder.mkdir(exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")
    save_file(weights, folder / "model.safetensors")
    return folder


@pytest.fixture
def published(weights, tmp_path, monkeypatch):
    """The random weights in place of the published file, in PyTorch's older format."""
    torch.save(weights, file := tmp_path / "fid.pth", _use_new_zipfile_serialization=False)
    monkeypatch.setattr(Input, "path", lambda self: {"inception-fid": file}[self.name])


def as_tensor(picture):
    return torch.tensor(picture).permute(2, 0, 1)[None] / 255


@torch.inference_mode()
def from_timm(model, mean, deviation):
    options = {"size": 299, "mode": "bilinear", "antialias": True}
    pixels = torch.cat([torch.nn.functional.interpolate(as_tensor(each), **options) for each in PICTURES])
    return model.eval()((pixels - torch.tensor(mean)[:, None, None]) / torch.tensor(deviation)[:, None, None])


def from_timm_with(weights):
    model = pytest.importorskip("timm").create_model("inception_v3", num_classes=0)
    model.load_state_dict(weights)
    return from_timm(model, MEAN, DEVIATION)


def from_pytorch_fid(weights, monkeypatch):
    peer = pytest.importorskip("pytorch_fid.inception")
    classifier = {"fc.weight": torch.zeros(1008, 2048), "fc.bias": torch.zeros(1008)}
    monkeypatch.setattr(peer, "load_state_dict_from_url", lambda *_, **__: weights | classifier)
    model = peer.InceptionV3().eval()
    return torch.cat([model(as_tensor(each))[0].flatten(1) for each in PICTURES])


def assert_equal(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-4)


def test_the_hubs_form_gives_timms_stored_values(weights, tmp_path):
    rows = ImageEncoder(as_timm_saves(weights, tmp_path))(PICTURES)
    assert_equal(rows[:, ::32], STORED["timm 1.1.0"])


def test_the_published_form_gives_pytorch_fids_stored_values_for_a_folder(published, tmp_path):
    (folder := tmp_path / "images").mkdir()
    for number, picture in enumerate(PICTURES):
        Image.fromarray(picture).save(folder / f"{number}.png")
    (folder / "jingle.wav").touch()
    assert_equal(embed_folder(folder, "inception-fid").rows[:, ::32], STORED["pytorch-fid 0.3.0"])


def test_missing_or_damaged_weights_are_named(weights, tmp_path):
    as_timm_saves({key: value for key, value in weights.items() if key.startswith("Conv2d")}, tmp_path)
    with pytest.raises(InputError, match="lacks weights of Inception-v3, such as Mixed_5b"):
        ImageEncoder(tmp_path)
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match="is damaged"):
        ImageEncoder(tmp_path)
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(InputError, match=r"model\.safetensors"):
        ImageEncoder(tmp_path)


@pytest.mark.slow
def test_the_hubs_weights_give_timms_features():
    model = pytest.importorskip("timm").create_model("inception_v3.tv_in1k", pretrained=True, num_classes=0)
    theirs = from_timm(model, model.pretrained_cfg["mean"], model.pretrained_cfg["std"])
    assert_equal(ImageEncoder("timm/inception_v3.tv_in1k")(PICTURES), theirs)


@pytest.mark.slow
def test_timm_still_gives_the_stored_values(weights):
    assert_equal(from_timm_with(weights)[:, ::32], STORED["timm 1.1.0"])


@pytest.mark.slow
def test_shared_weights_give_pytorch_fids_features(weights, published, monkeypatch):
    theirs = from_pytorch_fid(weights, monkeypatch)
    assert_equal(ImageEncoder("inception-fid")(PICTURES), theirs)
    assert_equal(theirs[:, ::32], STORED["pytorch-fid 0.3.0"])
