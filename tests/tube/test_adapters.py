"""The published checkpoints are stood in for by small networks that enforce their calling conventions."""

import json
import math
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from tests.tube.toys import Mixer, brute_force, mixer, transformer
from torch import nn

from assaybook import tube
from assaybook.base.errors import InputError
from assaybook.tube import adapters
from assaybook.tube.sequences import Verbatim

TOKENS = [2, 0, 1, 1, 0, 2, 2, 1, 0, 1]
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", "cat", "sat", "[", "]", "mask", "cafe"]


class BD3(nn.Module):
    """Takes [noisy; clean] at exactly twice its length, float zero timesteps, and no attention mask."""

    def __init__(self, **config):
        super().__init__()
        self.inner = transformer(4, symbols=3, context=16)
        self.config = SimpleNamespace(block_size=4, model_length=16, vocab_size=4, **config)

    def forward(self, input_ids, timesteps, return_dict=None):
        assert input_ids.shape[1] == 32
        assert timesteps.is_floating_point() and timesteps.tolist() == [0] * len(input_ids)
        logits = nn.functional.pad(
            self.inner.doubled(*input_ids.chunk(2, 1)), (0, 1), value=9.0
        )  # a raw mask logit
        return SimpleNamespace(logits=logits) if return_dict else (logits, None)


class MDLM(Mixer):
    config = SimpleNamespace(model_length=16, vocab_size=4, time_conditioning=False)

    def forward(self, input_ids, timesteps, return_dict=None):
        assert timesteps.is_floating_point() and timesteps.tolist() == [0] * len(input_ids)
        return (
            SimpleNamespace(logits=super().forward(input_ids)) if return_dict else super().forward(input_ids)
        )


class LLaDA(Mixer):
    config = SimpleNamespace(vocab_size=126_464)

    def forward(self, input_ids):
        assert set(input_ids.unique().tolist()) <= {0, 1, 2, 126_336}
        logits = nn.functional.pad(
            super().forward(input_ids.clamp(max=3))[..., :3].float(), (0, 126_461), value=-99
        )
        logits[..., 126_336] = 9
        return SimpleNamespace(logits=logits)


class Dream(Mixer):
    config = SimpleNamespace(mask_token_id=3, bos_token_id=0)

    def forward(self, input_ids):
        assert (input_ids[:, 0] == 0).all()
        return SimpleNamespace(logits=nn.functional.pad(super().forward(input_ids[:, 1:]), (0, 0, 0, 1)))


@pytest.mark.parametrize("steps", [None, 2])
def test_bd3lm(steps):
    network = BD3()
    found = tube.exact(adapters.bd3lm(network), TOKENS, steps=steps, given=1)
    assert found == pytest.approx(tube.exact(network.inner, TOKENS, steps=steps, given=1), abs=1e-5)


@pytest.mark.parametrize(
    ("adapter", "network"), [(adapters.mdlm, MDLM), (adapters.llada, LLaDA), (adapters.dream, Dream)]
)
def test_bidirectional_checkpoints(adapter, network):
    assert tube.exact(adapter(network(), block_size=3), TOKENS[:6]) == pytest.approx(
        tube.exact(mixer(3), TOKENS[:6])
    )


def test_a_checkpoints_block_size_and_time_input_are_respected():
    with pytest.raises(InputError, match="blocks of 4, not 8"):
        adapters.bd3lm(BD3(), block_size=8)
    with pytest.raises(InputError, match="depends on the time"):
        adapters.bd3lm(BD3(time_conditioning=True))


@pytest.fixture
def bert(tmp_path):
    """A folder with a tiny BERT, as `save_pretrained` leaves it."""
    transformers = pytest.importorskip("transformers")
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    config = transformers.BertConfig(
        vocab_size=len(WORDS), max_position_embeddings=10, initializer_range=0.5, **sizes
    )
    torch.manual_seed(0)
    transformers.BertForMaskedLM(config).save_pretrained(tmp_path)
    (tmp_path / "vocab.txt").write_text("\n".join(WORDS), encoding="utf-8")
    transformers.BertTokenizer.from_pretrained(tmp_path).save_pretrained(tmp_path)
    return tmp_path


def test_a_masked_lm_equals_brute_force_between_its_special_tokens(bert):
    model, _ = tube.load(bert, block_size=3)
    network = model.module

    def framed(ids):  # brute force wants the mask last, so ids 4 and 11 trade places
        swap = torch.tensor([0, 1, 2, 3, 11, 5, 6, 7, 8, 9, 10, 4])
        full = torch.cat([torch.tensor([[2]]), swap[ids], torch.tensor([[3]])], 1)
        return network(full.to(network.device)).logits[:, 1:-1, swap].cpu()

    assert model.context == 8
    assert tube.exact(model, [5, 6, 7, 5, 6]) == pytest.approx(
        [brute_force(framed, 11, [5, 6, 7, 5, 6], 3, None)], abs=1e-4
    )


@pytest.mark.filterwarnings("ignore:the perplexity is near")
def test_bytes_are_the_texts_own_and_special_tokens_in_it_stay_text(bert):
    model, tokenizer = tube.load(bert)
    report = tube.evaluate(model, "café", tokenizer=tokenizer)
    assert (report.setup["bytes"], report.setup["tokens"], report.setup["lossless"]) == (5, 1, False)
    assert report.scores["exact"].bits_per_byte == pytest.approx(-report.bounds.lower[0] / 5 / math.log(2))
    assert tube.tokenize("the [MASK]", tokenizer).ids.tolist() == [5, 8, 10, 9]
    long = "the cat\n\nsat " * 12_000
    assert tube.tokenize(long, tokenizer).ids.tolist() == [5, 6, 7] * 12_000


def test_a_missing_weight_is_an_error(bert):
    weights = load_file(bert / "model.safetensors")
    kept = {name: value.clone() for name, value in weights.items() if "query.weight" not in name}
    del weights
    save_file(kept, bert / "model.safetensors", {"format": "pt"})
    with pytest.raises(InputError, match=r"lacks 1 .*query\.weight"):
        tube.load(bert)


def test_a_checkpoints_own_code_runs_only_on_request(bert, monkeypatch):
    import transformers

    monkeypatch.setattr(transformers.dynamic_module_utils, "HF_MODULES_CACHE", str(bert / "modules"))
    monkeypatch.syspath_prepend(bert / "modules")
    (bert / "own.py").write_text(
        "from pathlib import Path\nfrom transformers import BertConfig, BertForMaskedLM\n"
        f"Path({str(bert / 'ran')!r}).touch()\n"
        "class Config(BertConfig):\n    model_type = 'llada'\n"
        "class Model(BertForMaskedLM):\n    config_class = Config\n"
    )
    config = json.loads((bert / "config.json").read_text())
    config |= {
        "model_type": "llada",
        "mask_token_id": 4,
        "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"},
    }
    (bert / "config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="trust_remote_code"):
        tube.load(bert)
    assert not (bert / "ran").exists()
    model, _ = tube.load(bert, trust_remote_code=True)
    assert (bert / "ran").exists()
    assert model.mask_id == 4
    assert -50 < tube.exact(model, [5, 6, 7])[0] < 0


@pytest.mark.filterwarnings("ignore:the perplexity is near")
def test_a_bd3lm_folder_is_scored_as_the_paper_preset_asks(bert, monkeypatch):
    import transformers

    monkeypatch.setattr(transformers.dynamic_module_utils, "HF_MODULES_CACHE", str(bert / "modules"))
    monkeypatch.syspath_prepend(bert / "modules")
    (bert / "blocks.py").write_text(
        "from transformers import BertConfig, BertForMaskedLM\n"
        "class Config(BertConfig):\n    model_type = 'bd3lm'\n"
        "class Model(BertForMaskedLM):\n    config_class = Config\n"
        "    def forward(self, input_ids, timesteps, return_dict):\n"
        "        assert self.config.attn_backend == 'sdpa' and input_ids.shape[1] == 16\n"
        "        return 0 * super().forward(input_ids[:, :8]).logits\n"
    )
    config = json.loads((bert / "config.json").read_text())
    config |= {"model_type": "bd3lm", "block_size": 4, "model_length": 8, "attn_backend": "flex"}
    config["auto_map"] = {"AutoConfig": "blocks.Config", "AutoModelForMaskedLM": "blocks.Model"}
    (bert / "config.json").write_text(json.dumps(config))
    model, tokenizer = tube.load(bert, trust_remote_code=True)
    report = tube.evaluate(model, "the cat sat " * 7, tokenizer=tokenizer, given=1)
    assert (report.setup["window"], report.setup["tokens"]) == (8, 21 - 3)
    assert report.scores["exact"].perplexity == pytest.approx(len(WORDS) - 1)


def test_a_left_to_right_model_has_the_librarys_own_loss():
    transformers = pytest.importorskip("transformers")
    config = transformers.GPT2Config(
        vocab_size=4, n_embd=8, n_layer=1, n_head=2, bos_token_id=3, eos_token_id=3
    )
    network, ids = transformers.GPT2LMHeadModel(config).eval(), torch.tensor([[3, *TOKENS]])
    expected = -len(TOKENS) * network(ids, labels=ids).loss.item()
    assert tube.exact(adapters.causal_lm(network), TOKENS) == pytest.approx([expected], abs=1e-5)


@pytest.mark.parametrize("kind", ["xlm", "roberta"])
def test_other_bidirectional_models_give_a_distribution_in_their_longest_window(bert, kind):
    transformers = pytest.importorskip("transformers")
    sizes = {
        "hidden_size": 8,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "max_position_embeddings": 10,
    }
    config = transformers.AutoConfig.for_model(kind, vocab_size=len(WORDS), pad_token_id=0, **sizes)
    transformers.AutoModelForMaskedLM.from_config(config).save_pretrained(bert)
    model, _ = tube.load(bert, block_size=2, device="cpu")
    words = [word for word in range(len(WORDS)) if word != model.mask_id]
    assert isinstance(model, tube.MaskedModel)
    assert np.isfinite(tube.exact(model, [5] * model.context)).all()
    pairs = Verbatim([a, b] for a in words for b in words)
    assert np.exp(tube.exact(model, pairs)).sum() == pytest.approx(1, abs=1e-4)


def test_a_folder_with_no_model_is_named(tmp_path):
    pytest.importorskip("transformers")
    with pytest.raises(InputError, match=r"config\.json"):
        tube.load(tmp_path)


@pytest.mark.slow
def test_distilbert_prefers_english_and_is_bracketed():
    model, tokenizer = tube.load("distilbert/distilbert-base-uncased", block_size=4)
    ids = tube.tokenize("The capital of France is Paris, and it lies on the river Seine.", tokenizer).ids
    forwards, backwards = tube.exact(model, [ids, ids[::-1]])
    assert forwards > backwards + 10
    found = tube.bounds(model, ids, orders=20_000, exact=False)
    assert np.concatenate([found.lower, found.upper]) == pytest.approx([forwards] * 2, abs=0.15)


@pytest.mark.parametrize("framed", [True, False])
@pytest.mark.parametrize("side", ["left", "right"])
def test_padding_and_the_frame_are_not_scored(bert, framed, side):
    model, tokenizer = tube.load(bert)
    tokenizer.padding_side = side
    batch = tokenizer(["cat", "the cat sat"], padding=True, add_special_tokens=framed, return_tensors="pt")
    for tokens in (batch, batch["input_ids"]):
        assert tube.exact(model, tokens) == pytest.approx(tube.exact(model, [[6], [5, 6, 7]]))


@pytest.mark.filterwarnings("ignore:the perplexity is near")
def test_text_that_the_tokenizer_loses_is_refused(bert, case):
    model, tokenizer = tube.load(bert)
    with pytest.raises(InputError, match="loses 100% of the text's characters"):
        tube.evaluate(model, tube.read_text(case("thai.txt")), tokenizer=tokenizer)
    assert tube.evaluate(model, "the dog", tokenizer=tokenizer, max_lost=1).setup["lost"] == 0.5


@pytest.fixture
def gpt(bert):
    """A tiny left-to-right model in half precision, with an end token and no start token."""
    import transformers

    config = transformers.GPT2Config(
        vocab_size=len(WORDS),
        n_embd=8,
        n_layer=1,
        n_head=2,
        bos_token_id=None,
        eos_token_id=3,
        initializer_range=0.5,
    )
    network = transformers.GPT2LMHeadModel(config).eval().bfloat16()
    network.save_pretrained(bert)
    tokenizer = transformers.BertTokenizer.from_pretrained(bert, eos_token="[SEP]", pad_token="[SEP]")
    tokenizer.save_pretrained(bert)

    def loss(ids):
        ids = torch.tensor([[3, *ids]])
        return -(ids.shape[1] - 1) * network.float()(ids, labels=ids).loss.item()

    return bert, loss


@pytest.mark.filterwarnings("ignore:the perplexity is near")
def test_a_checkpoint_is_scored_in_float32_after_its_end_token(gpt):
    folder, expected = gpt
    for precision, is_exact in [("float32", True), ("bfloat16", False)]:
        model, tokenizer = tube.load(folder, **({} if is_exact else {"precision": precision}))
        report = tube.evaluate(model, "the cat[SEP]sat", tokenizer=tokenizer)
        assert (report.ids.tolist(), report.setup["precision"]) == ([5, 6, 3, 7], precision)
        assert (report.bounds.lower[0] == pytest.approx(expected([5, 6, 3, 7]), abs=1e-5)) == is_exact


@pytest.mark.filterwarnings("ignore:the perplexity is near")
def test_documents_are_scored_apart(gpt, tmp_path):
    folder, expected = gpt
    model, tokenizer = tube.load(folder)
    (tmp_path / "a.jsonl").write_text('{"id": 0, "text": "the cat"}\n\n{"id": 1, "text": "sat"}\n')
    (tmp_path / "a.json").write_text('["the cat", "sat"]')
    (tmp_path / "a.csv").write_text("id,body\n0,the cat\n1,sat\n")
    for name in ("a.jsonl", "a.json", "a.csv"):
        report = tube.evaluate(model, tube.read_text(tmp_path / name), tokenizer=tokenizer)
        assert report.bounds.lower == pytest.approx([expected([5, 6]), expected([7])], abs=1e-5)
    assert report.blocks().text.tolist() == ["the", "cat", "sat"]
    (tmp_path / "a.jsonl").write_text('{"title": "cat", "body": "sat"}')
    with pytest.raises(InputError, match="title, body; set field"):
        tube.read_text(tmp_path / "a.jsonl")


def test_an_end_token_that_pads_is_told_from_one_that_ends(gpt):
    folder, expected = gpt
    model, _ = tube.load(folder)
    assert tube.exact(model, [[5, 3, 3], [5, 6, 7]])[0] == pytest.approx(expected([5]), abs=1e-5)
    with pytest.raises(InputError, match="attention_mask"):
        tube.exact(model, [[5, 3, 3]])


def test_dream_needs_no_code_sees_both_ways_and_starts_as_its_tokenizer_says(bert):
    import transformers

    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2, "num_key_value_heads": 1}
    config = transformers.Qwen2Config(
        vocab_size=len(WORDS),
        num_hidden_layers=1,
        bos_token_id=1,
        mask_token_id=4,
        initializer_range=0.5,
        **sizes,
    )
    transformers.Qwen2ForCausalLM(config).save_pretrained(bert)
    transformers.BertTokenizer.from_pretrained(bert, bos_token="[CLS]").save_pretrained(bert)
    saved = json.loads((bert / "config.json").read_text())
    saved |= {
        "model_type": "Dream",
        "architectures": ["DreamModel"],
        "auto_map": {"AutoModel": "absent.Model"},
    }
    (bert / "config.json").write_text(json.dumps(saved))
    model, _ = tube.load(bert, block_size=2)
    assert model.prefix.tolist() == [[2]]
    first_given_second = tube.table(model, [[5, 6], [5, 7]])[:, 0b10, 0]
    assert abs(first_given_second[0] - first_given_second[1]) > 1e-3
    pairs = Verbatim([a, b] for a in range(len(WORDS)) for b in range(len(WORDS)) if 4 not in (a, b))
    assert np.exp(tube.exact(model, pairs)).sum() == pytest.approx(1, abs=1e-4)


@pytest.mark.slow
def test_published_models_on_the_cases_that_misled(case):
    model, tokenizer = tube.load("distilbert/distilgpt2")
    report = tube.evaluate(model, tube.read_text(case("documents-with-separators.txt")), tokenizer=tokenizer)
    assert (report.setup["tokens"], report.perplexity.value) == (39, pytest.approx(288.22, abs=0.01))
    assert (
        tube.evaluate(model, tube.read_text(case("documents.jsonl")), tokenizer=tokenizer).setup["tokens"]
        == 35
    )
    model, tokenizer = tube.load("distilbert/distilbert-base-uncased")
    padded = tokenizer(["Ok", "The ferry left before the fog had lifted."], padding=True)["input_ids"]
    assert tube.exact(model, padded)[0] == pytest.approx(-11.8, abs=0.05)
    with pytest.raises(InputError, match="loses 100%"):
        tube.evaluate(model, tube.read_text(case("thai.txt")), tokenizer=tokenizer)
    assert tube.report.precision(tube.load("HuggingFaceTB/SmolLM2-135M-Instruct")[0]) == "float32"
