"""Mistakes that people have reported while computing these likelihoods, and the reports built to prevent them."""

import json
import math

import numpy as np
import pytest
import torch
from safetensors import safe_open
from safetensors.torch import save_file
from tests.tube.toys import Mixer, hand_model, mixer, transformer, uniform

from assaybook import tube
from assaybook.base.errors import InputError
from assaybook.datasets.tube import checkpoint
from assaybook.studies.tube_likelihood import shipped

SENTENCE = (
    "And the king said unto the people, Go ye up into the city, and dwell therein all the days of your life."
)


def test_results_on_different_tokens_are_not_compared():
    arm, model = (tube.evaluate(shipped(name), SENTENCE) for name in ("kjv-arm", "kjv-block4"))
    assert model.gap(arm).value == pytest.approx(model.scores["exact"].loss - arm.scores["exact"].loss)
    assert model.gap(arm).low < model.gap(arm).value < model.gap(arm).high
    with pytest.raises(InputError, match="differ in given, tokens"):
        tube.evaluate(shipped("kjv-block4"), SENTENCE, given=1).gap(arm)
    with pytest.raises(InputError, match="tokens_sha256"):
        tube.evaluate(shipped("kjv-block4"), SENTENCE.replace("king", "kine")).gap(arm)


def test_the_same_tokens_are_compared_whatever_made_them():
    from_text = tube.evaluate(shipped("kjv-block4"), SENTENCE)
    from_ids = tube.evaluate(shipped("kjv-block4"), from_text.ids)
    assert from_text.setup["tokenizer"] != from_ids.setup["tokenizer"]
    assert from_text.gap(from_ids).value == 0


def test_one_changed_weight_changes_the_recorded_hash():
    model = shipped("kjv-arm")
    first, again = (tube.evaluate(each, "the lord").setup for each in (model, shipped("kjv-arm")))
    model.head.bias.data[0] += 1e-3
    assert first["model"] == "kjv-arm"
    assert (
        first["weights_sha256"]
        == again["weights_sha256"]
        != tube.evaluate(model, "the lord").setup["weights_sha256"]
    )


@pytest.mark.parametrize("length", [128, 131])
def test_each_token_of_a_corpus_counts_once_and_a_guessing_model_warns(length):
    with pytest.warns(UserWarning, match="as if the model guessed"):
        report = tube.evaluate(uniform(27), np.arange(length) % 27, window=64)
    assert report.setup["tokens"] == report.blocks().tokens.sum() == length
    assert report.scores["exact"].perplexity == pytest.approx(27)


def test_the_time_sampled_and_order_sampled_elbos_agree_with_the_exact_one():
    model, rng = hand_model(), np.random.default_rng(0)
    assert tube.bounds(model, [0, 0]).total("ELBO") == pytest.approx([-1.662118], abs=1e-6)
    assert tube.log_weights(model, [0, 0], orders=10**5).mean() == pytest.approx(-1.662118, abs=0.01)
    times = rng.random((4 * 10**5, 1))
    masked = rng.random((len(times), 2)) < times
    scores = model.denoiser(torch.from_numpy(2 * masked))[..., 0]
    assert (scores * masked / times).sum(1).mean() == pytest.approx(-1.662118, abs=0.04)


def test_every_figure_is_labelled_and_has_both_errors_in_both_units():
    table = tube.evaluate(shipped("kjv-block16"), SENTENCE, orders=8).table()
    assert table.kind.to_dict() == {
        **dict.fromkeys(["ELBO", "ELBO_K"], "lower bound"),
        "TUBE": "upper bound",
        **dict.fromkeys(["CUBO", "TVO", "IS-VG-B"], "biased"),
    }
    numbers = table.select_dtypes("number")
    assert numbers.shape == (6, 6)
    assert ((numbers > 0) & np.isfinite(numbers)).all(axis=None)
    assert table["bits per byte"].to_numpy() == pytest.approx(np.log2(table.perplexity))
    assert "generative" not in table.to_string().lower()


def test_the_texts_error_is_the_standard_error_of_its_stretches():
    totals = np.random.default_rng(0).normal(-50, 5, 64)
    stretches = totals.reshape(32, 2).sum(1) / 20
    assert tube.summarise("exact", totals, 10).text_error == pytest.approx(
        stretches.std(ddof=1) / math.sqrt(32)
    )
    assert tube.summarise("exact", totals[:1], 10).text_error == math.inf


def test_shifted_logits_score_the_same_with_the_option():
    plain, tokens = Mixer(), [1, 2, 0, 1, 1, 0, 2, 2]
    shifted = tube.MaskedModel(lambda ids: plain(ids).roll(-1, 1), mask_id=3, block_size=4, shifted=True)
    assert tube.exact(shifted, tokens, given=1) == pytest.approx(tube.exact(mixer(4), tokens, given=1))


def test_the_clean_copy_of_this_or_a_later_block_changes_no_logit():
    network, noisy, clean = transformer(4), torch.full((1, 12), 27), torch.arange(12)[None]
    changed = torch.cat([clean[:, :4], clean[:, 4:] + 9], 1)
    before, after = network.doubled(noisy, clean), network.doubled(noisy, changed)
    assert torch.equal(before[:, :8], after[:, :8])
    assert not torch.equal(before[:, 8:], after[:, 8:])


def test_weights_with_a_key_missing_are_refused(tmp_path):
    transformer(4).save(str(tmp_path / "whole.safetensors"))
    with safe_open(tmp_path / "whole.safetensors", "pt") as file:
        save_file(
            {key: file.get_tensor(key) for key in file.keys()[1:]},
            tmp_path / "part.safetensors",
            file.metadata(),
        )
    assert tube.load(checkpoint(str(tmp_path / "whole.safetensors")))[0].block_size == 4
    with pytest.raises(InputError, match="Missing key"):
        tube.load(checkpoint(str(tmp_path / "part.safetensors")))


def test_another_block_size_than_the_checkpoints_is_refused():
    with pytest.raises(InputError, match="blocks of 4, not 8"):
        tube.load(checkpoint("kjv-block4"), block_size=8)
    with pytest.raises(InputError, match="did you mean 'kjv-block8'"):
        tube.load(checkpoint("kjv-blok8"))


@pytest.mark.parametrize("saved", ["\ufeffcafé\nnoir", "café\r\nnoir", "café\rnoir"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "text.txt").write_bytes(saved.encode())
    assert tube.read_text(tmp_path / "text.txt") == "café\nnoir"


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16", "utf-16-le"])
def test_another_encoding_is_named(tmp_path, encoding):
    (tmp_path / "text.txt").write_bytes("un café noir".encode(encoding))
    with pytest.raises(InputError, match="not UTF-8"):
        tube.read_text(tmp_path / "text.txt")


def test_rich_text_is_not_scored_as_prose(tmp_path):
    (tmp_path / "text.txt").write_bytes(rb"{\rtf1\ansi The day}")
    with pytest.raises(InputError, match="save it as plain text"):
        tube.read_text(tmp_path / "text.txt")


def test_the_letter_models_read_simplified_text():
    assert tube.spell(tube.tokenize(" Café,\n Stra\u00adße 7!").ids) == "cafe strasse"
    with pytest.raises(InputError, match="none of the letters"):
        tube.evaluate(shipped("kjv-arm"), "1234")
    with pytest.raises(InputError, match="loses 60% of the text's characters"):
        tube.evaluate(shipped("kjv-arm"), "land Ελλάδα")
    with pytest.raises(InputError, match="pass its tokenizer"):
        tube.evaluate(mixer(4), "text")


@pytest.mark.slow
def test_distilbert_through_the_notebook_on_wikitext(command, outside_data, tmp_path):
    text = (outside_data("wikitext2") / "test.txt").read_text(encoding="utf-8")
    (tmp_path / "text.txt").write_text(text[2000:2600], encoding="utf-8")
    values = {"model": "distilbert/distilbert-base-uncased", "text": tmp_path / "text.txt", "window": 32}
    done = command(
        "run",
        "tube/evaluate",
        *(f"-p{key}={value}" for key, value in values.items()),
        "--out",
        tmp_path / "out",
    )
    assert done.returncode == 0, done.stderr
    found = json.loads((tmp_path / "out/results.json").read_bytes())["values"]["perplexity"]["value"]
    assert 1 < found[0] == found[1] < 30_522 / 4


def test_a_window_over_the_context_is_named():
    with pytest.raises(InputError, match="window is 65, but the model's context is 64"):
        tube.evaluate(shipped("kjv-arm"), SENTENCE, window=65)
