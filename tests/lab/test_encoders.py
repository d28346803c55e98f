"""Encoders, on tiny random models saved to a folder, against each model's own forward pass."""

import json
from unittest.mock import Mock

import numpy as np
import pytest
import soundfile
import torch
from PIL import Image

from assaybook.base.errors import InputError
from assaybook.lab.encoders import AudioEncoder, ImageEncoder, cut_clips, embed_folder

transformers = pytest.importorskip("transformers")
RNG = np.random.default_rng(0)
PICTURES = RNG.integers(0, 256, (3, 32, 32, 3), dtype=np.uint8)
PIXELS = (torch.tensor(PICTURES).permute(0, 3, 1, 2) / 255 - 0.5) / 0.25
SOUND = RNG.normal(0, 0.1, 80_000).astype(np.float32)
SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
VISION = SMALL | {"image_size": 32, "patch_size": 8}


def saved(kind, folder, **settings):
    torch.manual_seed(0)
    model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **settings)).eval()
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.running_mean.normal_(0, 0.1)
            layer.running_var.uniform_(0.5, 2)
    model.save_pretrained(folder)
    preprocessor = {"size": {"shortest_edge": 32}, "image_mean": [0.5] * 3, "image_std": [0.25] * 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(preprocessor), encoding="utf-8")
    return model.requires_grad_(False)


def resnet(folder):
    return saved("resnet", folder, embedding_size=8, hidden_sizes=[8, 16], depths=[1, 1])


def whisper(folder):
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 16}
    halves = {f"{half}_{name}": size for half in ("encoder", "decoder") for name, size in sizes.items()}
    model = saved("whisper", folder, d_model=16, **halves)
    transformers.WhisperFeatureExtractor().save_pretrained(folder)
    return model


def test_folding_batch_norms_changes_nothing(tmp_path):
    expected = resnet(tmp_path)(PIXELS).pooler_output.flatten(1)
    np.testing.assert_allclose(ImageEncoder(tmp_path)(PICTURES), expected, atol=1e-4)


def test_a_vision_transformer_gives_its_class_token(tmp_path):
    expected = saved("vit", tmp_path, **VISION)(PIXELS).last_hidden_state[:, 0]
    np.testing.assert_allclose(ImageEncoder(tmp_path)(PICTURES), expected, atol=1e-4)


def test_clip_gives_its_projection(tmp_path):
    model = saved("clip", tmp_path, vision_config=VISION, text_config=SMALL, projection_dim=6)
    expected = model.visual_projection(model.vision_model(PIXELS).pooler_output)
    np.testing.assert_allclose(ImageEncoder(tmp_path)(PICTURES), expected, atol=1e-4)


def test_a_folder_of_images_in_any_mode(tmp_path):
    resnet(tmp_path / "model")
    (folder := tmp_path / "images").mkdir()
    grey = PICTURES[0, :, :, 0]
    Image.fromarray(grey).save(folder / "a.png")
    Image.fromarray(grey).convert("RGBA").save(folder / "b.PNG")
    Image.fromarray(grey.astype(np.uint16) * 257).save(folder / "c.png")
    Image.fromarray(PICTURES[1]).resize((50, 20)).save(folder / "d.jpg")
    found = embed_folder(folder, tmp_path / "model")
    assert (found.rows.shape, found.groups) == ((4, 16), None)
    np.testing.assert_allclose(found.rows[1:3], found.rows[[0, 0]], atol=1e-5)
    (folder / "e.png").write_bytes(b"not a picture")
    with pytest.raises(InputError, match=r"e\.png cannot be read"):
        embed_folder(folder, tmp_path / "model")


def test_each_image_is_opened_once_and_stacks_are_named(tmp_path, monkeypatch):
    resnet(tmp_path / "model")
    (folder := tmp_path / "images").mkdir()
    first, second = (Image.fromarray(picture[:, :, 0]) for picture in PICTURES[:2])
    first.save(folder / "a.png")
    for name in ("b.gif", "c.tif", "d.png"):
        first.save(folder / name, save_all=True, append_images=[second])
    monkeypatch.setattr(Image, "open", Mock(wraps=Image.open))
    found = embed_folder(folder, tmp_path / "model")
    assert Image.open.call_count == 4
    np.testing.assert_allclose(found.rows, found.rows[[0] * 4], atol=1e-5)
    assert found.notes[-1] == "Only the first picture was read of 3 file(s), such as b.gif."


def test_whisper_on_a_full_window_is_the_plain_model(tmp_path):
    model, clip = whisper(tmp_path), np.tile(SOUND, 6)
    features = transformers.WhisperFeatureExtractor()(clip, sampling_rate=16000, return_tensors="pt")
    encoder = AudioEncoder(tmp_path)
    assert encoder([clip[:16000]]).shape == (1, 16)
    expected = model.encoder(features.input_features).last_hidden_state.mean(1)
    np.testing.assert_allclose(encoder([clip]), expected, atol=1e-4)


def test_whisper_on_a_short_clip_is_its_layers_with_the_first_positions(tmp_path):
    parts, clip = whisper(tmp_path).encoder, SOUND[:16000]
    bands = transformers.WhisperFeatureExtractor()(
        clip, sampling_rate=16000, max_length=16000, return_tensors="pt"
    )
    gelu = torch.nn.functional.gelu
    states = gelu(parts.conv2(gelu(parts.conv1(bands.input_features)))).mT + parts.embed_positions.weight[:50]
    expected = parts.layer_norm(parts.layers[0](states, None)).mean(1)
    encoder = AudioEncoder(tmp_path)
    before = torch.get_rng_state()
    np.testing.assert_allclose(encoder([clip]), expected, atol=1e-5)
    assert torch.equal(torch.get_rng_state(), before)
    with pytest.raises(InputError, match="at most 30 seconds"):
        encoder([np.tile(SOUND, 7)])


@pytest.mark.parametrize("kind", ["whisper", "wav2vec2"])
def test_a_folder_of_audio_is_grouped_by_file(tmp_path, kind):
    if kind == "whisper":
        whisper(tmp_path / "model")
    else:
        saved(kind, tmp_path / "model", conv_dim=[8] * 7, **SMALL)
        transformers.Wav2Vec2FeatureExtractor().save_pretrained(tmp_path / "model")
    (folder := tmp_path / "album").mkdir()
    soundfile.write(folder / "a.wav", SOUND, 16000)
    soundfile.write(folder / "b.flac", SOUND[:50_000], 22050)
    Image.fromarray(PICTURES[0]).save(folder / "cover.jpg")
    found = embed_folder(folder, tmp_path / "model")
    assert (found.rows.shape, found.groups.tolist()) == ((3, 16), ["a.wav", "a.wav", "b.flac"])
    with pytest.raises(InputError, match=r"b\.flac is shorter"):
        embed_folder(folder, tmp_path / "model", clip_seconds=4)


def test_clips_never_overlap_and_span_the_track():
    clips = cut_clips(np.arange(105.0), 10, at_most=3)
    assert clips[:, 0].tolist() == [0, 30, 60]
    assert len(cut_clips(np.r_[np.zeros(20), np.arange(30.0)], 10, at_most=9, silent=False)) == 3


def test_a_model_with_its_own_code_or_pickled_weights_is_refused(tmp_path):
    model = resnet(tmp_path)
    (tmp_path / "model.safetensors").unlink()
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(InputError, match="safetensors"):
        ImageEncoder(tmp_path)
    (tmp_path / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')", encoding="utf-8")
    config = {"model_type": "custom", "auto_map": {"AutoConfig": "custom.C", "AutoModel": "custom.M"}}
    (tmp_path / "config.json").write_text(json.dumps(config), encoding="utf-8")
    with pytest.raises(InputError, match=r"custom code|requires you to execute"):
        ImageEncoder(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_the_wrong_kind_of_model_is_named(tmp_path):
    resnet(tmp_path)
    with pytest.raises(InputError, match="audio model"):
        AudioEncoder(tmp_path)


@pytest.mark.parametrize("kind", ["vit_mae", "ijepa"])
def test_transformers_that_mask_or_do_not_pool_see_the_whole_image(tmp_path, kind):
    saved(kind, tmp_path, **VISION)
    rows = ImageEncoder(tmp_path)(PICTURES[[0, 0, 1]])
    assert np.abs(rows[1] - rows[0]).max() < 1e-4 < np.abs(rows[2] - rows[0]).max()


def test_a_drawing_on_nothing_is_seen_on_white_and_32_bits_are_refused(tmp_path):
    resnet(tmp_path / "model")
    (folder := tmp_path / "images").mkdir()
    ink = (PICTURES[0, :, :, 0] > 127).astype(np.uint8) * 255
    Image.fromarray(np.dstack([0 * PICTURES[0], ink])).save(folder / "a.png")
    Image.fromarray(255 - ink).save(folder / "b.png")
    np.testing.assert_allclose(*embed_folder(folder, tmp_path / "model").rows, atol=1e-5)
    Image.fromarray(ink / np.float32(255)).save(folder / "c.tif")
    with pytest.raises(InputError, match="set white"):
        embed_folder(folder, tmp_path / "model")
