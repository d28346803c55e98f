"""Tiny encoders and a tiny corpus, for the tests of the models and of the studies that train them."""

import numpy as np
import pytest
import soundfile
import torch


@pytest.fixture(scope="session")
def encoders(tmp_path_factory):
    """Folders of two tiny random encoders: one built as wav2vec2-base is, and one as XLS-R is."""
    transformers = pytest.importorskip("transformers")
    pytest.importorskip("peft")
    shared = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 32}
    shared |= {"conv_dim": [8, 8, 8], "conv_stride": [8, 8, 5], "conv_kernel": [10, 8, 5]}
    shared |= {"num_conv_pos_embeddings": 8, "num_conv_pos_embedding_groups": 2}
    shared |= {"mask_time_prob": 0.5, "mask_time_length": 2, "layerdrop": 0.5}
    kinds = {
        "base": {},
        "xls-r": {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "conv_bias": True},
    }
    root = tmp_path_factory.mktemp("encoders")
    for name, own in kinds.items():
        torch.manual_seed(0)
        transformers.Wav2Vec2ForCTC(transformers.Wav2Vec2Config(**shared, **own)).save_pretrained(root / name)
    return {name: root / name for name in kinds}


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """Three sets of quarter-second clips, in which bona fide is a tone in noise and a spoof is noise."""
    root, rng = tmp_path_factory.mktemp("corpus"), np.random.default_rng(0)
    for name in ("train", "dev", "test"):
        (root / name).mkdir()
        for index in range(16):
            clip = 0.02 * rng.normal(size=4000) + 0.2 * (index % 2) * np.sin(np.arange(4000) * 0.2)
            soundfile.write(root / name / f"{index}.wav", clip, 16_000)
        rows = [f"{index}.wav,{'bonafide' if index % 2 else 'spoof'}\n" for index in range(16)]
        (root / name / "meta.csv").write_text("file,label\n" + "".join(rows), encoding="utf-8")
    return root
