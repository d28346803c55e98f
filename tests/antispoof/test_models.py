import math
from functools import partial

import numpy as np
import pytest
import torch
from scipy import signal
from torch.nn import functional
from torch.testing import assert_close

from assaybook.antispoof import AMSoftmax, BackEnd, RawAasist, Wav2VecFrontEnd, tiles
from assaybook.antispoof.blocks import Res2NetBlock, ResidualBlock
from assaybook.antispoof.raw import sinc_filters
from assaybook.base.errors import InputError

UNUSED_NORMS = 2 * (32 + 32 + 64 + 64 + 64)  # weights that the published models hold and never use


def count(module):
    return sum(weight.numel() for weight in module.parameters() if weight.requires_grad)


def test_sizes_are_the_published_ones():
    back_end = BackEnd(1024, blocks="residual").eval()
    assert count(back_end) == 447_242 - UNUSED_NORMS - 2  # the cosine head has no bias
    assert count(RawAasist()) == 297_866 - UNUSED_NORMS
    assert [tuple(nodes.shape) for nodes in back_end.nodes(torch.randn(1, 201, 1024))] == [
        (1, 67, 64),
        (1, 42, 64),
    ]


@pytest.mark.parametrize("blocks", ["residual", "res2net"])
def test_every_weight_of_the_back_end_gets_a_gradient(blocks):
    model = BackEnd(
        12, branches=["gatv2", "multi_temperature", "learned_temperature"], size="slim", blocks=blocks
    )
    model.head.loss(model(torch.randn(4, 30, 12)), torch.tensor([0, 1, 0, 1])).backward()
    assert [name for name, weight in model.named_parameters() if weight.grad is None] == []


def test_res2net_groups_widen_the_receptive_field_one_step_each():
    block = Res2NetBlock(2, 2, width=2, scale=4).eval()
    block.excite[2].weight.data.zero_()  # the gate reads the whole image
    image = torch.randn(1, 2, 11, 11, requires_grad=True)
    block(image)[0, 0, 5, 5].backward()
    assert image.grad[0, 0, 5].nonzero().flatten().tolist() == list(range(2, 9))


def test_am_softmax_by_hand():
    head = AMSoftmax(2)
    head.weight.data = torch.tensor([[2.0, 0.0], [0.0, 5.0]])
    cosines = head(torch.tensor([[3.0, 4.0]]))
    assert_close(cosines, torch.tensor([[0.6, 0.8]]))
    assert head.loss(cosines, torch.tensor([1])).item() == pytest.approx(
        math.log1p(math.exp(15 * (0.6 - 0.5)))
    )


def test_sinc_filters_equal_scipy_band_passes():
    edges = 700 * (10 ** (np.linspace(0, 2595 * np.log10(1 + 8000 / 700), 71) / 2595) - 1)
    expected = [
        signal.firwin(129, edges[k : k + 2], pass_zero=False, scale=False, fs=16_000) for k in range(1, 69)
    ]
    np.testing.assert_allclose(sinc_filters()[1:69], expected, atol=1e-12)


@pytest.mark.parametrize("frames", [27, 28, 29, 30, 239, 240, 241, 242, 243, 244, 725, 2170])
def test_winograd_blocks_equal_the_modules(frames):
    blocks = [ResidualBlock(1, 5).eval(), ResidualBlock(5, 5).eval(), ResidualBlock(5, 3).eval()]
    image = expected = 20 * torch.randn(1, 1, 4, frames)
    with torch.no_grad():
        for block in blocks:
            block.norm.running_mean.normal_()
            block.norm.weight.normal_()
            expected = functional.max_pool2d(block(expected), (1, 3))
        with tiles.threads() as share:
            assert_close(tiles.pooled_blocks(blocks, image[0], share), expected[0], atol=2e-4, rtol=1e-5)


def test_the_fast_selu_is_accurate_to_single_precision():
    values = torch.cat([-torch.logspace(-6, 6, 2000), torch.logspace(-6, 30, 200), torch.zeros(1)])
    fast = values.numpy().copy()
    tiles._selu(fast)
    np.testing.assert_allclose(fast, functional.selu(values.double()), rtol=5e-7)


@pytest.mark.parametrize("threads", [1, 3])
def test_scoring_and_training_paths_of_raw_aasist_agree(request, threads):
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(threads)
    model, waveforms = RawAasist("AASIST-L").eval(), 0.1 * torch.randn(2, 7001)
    with torch.no_grad():
        fast = model(waveforms)
    assert torch.get_num_threads() == threads
    assert_close(fast, model(waveforms).detach(), atol=1e-5, rtol=0)


@pytest.mark.parametrize("kind", ["base", "xls-r"])
@pytest.mark.parametrize("lora_rank", [0, 4])
def test_a_new_front_end_equals_the_transformers_model_even_in_training(encoders, kind, lora_rank):
    """Masking and LayerDrop are on in both encoders' configurations."""
    from transformers import Wav2Vec2FeatureExtractor, Wav2Vec2Model

    waveforms = 0.1 * torch.randn(2, 4000) + 0.05
    front_end = Wav2VecFrontEnd(encoders[kind], layers=2, lora_rank=lora_rank).train()
    inputs = Wav2Vec2FeatureExtractor()(waveforms.numpy(), sampling_rate=16_000, return_tensors="pt")
    expected = Wav2Vec2Model.from_pretrained(encoders[kind], num_hidden_layers=2).eval()(inputs.input_values)
    assert_close(front_end(waveforms), expected.last_hidden_state, atol=1e-4, rtol=0)
    assert torch.equal(front_end(waveforms), front_end(waveforms))


def test_lora_dropout_is_on_only_in_training(encoders):
    front_end, waveforms = Wav2VecFrontEnd(encoders["base"]), torch.randn(2, 4000)
    for name, weight in front_end.named_parameters():
        if "lora_B" in name:
            weight.data.normal_()
    assert not torch.equal(front_end.train()(waveforms), front_end(waveforms))
    assert torch.equal(front_end.eval()(waveforms), front_end(waveforms))


def test_xls_r_300m_would_train_the_weights_that_the_book_counts(encoders, monkeypatch):
    from transformers import Wav2Vec2Config, Wav2Vec2Model

    sizes = {
        "hidden_size": 1024,
        "num_hidden_layers": 24,
        "num_attention_heads": 16,
        "intermediate_size": 4096,
    }
    with torch.device("meta"):
        encoder = Wav2Vec2Model(Wav2Vec2Config(**sizes, feat_extract_norm="layer", do_stable_layer_norm=True))
        monkeypatch.setattr("assaybook.antispoof.wav2vec._pretrained", lambda source, layers: encoder)
        assert count(Wav2VecFrontEnd("XLS-R")) == 1_572_864 + 2 * (49 * 1024 + 8 * 512)


def test_bad_front_ends_are_refused(encoders, tmp_path):
    with pytest.raises(InputError, match="has 3 layers"):
        Wav2VecFrontEnd(encoders["base"], layers=4)
    with pytest.raises(InputError, match="no such folder"):
        Wav2VecFrontEnd(tmp_path / "absent")
    (tmp_path / "config.json").write_text('{"model_type": "bert"}', encoding="utf-8")
    with pytest.raises(InputError, match="it is a bert model"):
        Wav2VecFrontEnd(tmp_path)
