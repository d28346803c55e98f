"""The question-answering host on tiny language models with random weights, against their own forward passes."""

import json

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch

from assaybook.base.errors import InputError
from assaybook.datasets.dissonance.questions import prepare_questions, with_audio
from assaybook.dissonance.language import LanguageModel
from assaybook.dissonance.musicqa import TEST, TRAINING, read_musicqa
from assaybook.dissonance.synth import synthesize
from assaybook.dissonance.text_metrics import bert_recall, meteor, overlaps
from assaybook.lab import trials
from assaybook.lab.inputs import Input
from assaybook.lab.records import Record
from assaybook.studies.dissonance_answering import answering

transformers = pytest.importorskip("transformers")
WORDS = ["<s>", "</s>", "<unk>", "Question", "Answer", ":", "?"]
WORDS += ["is", "it", "high", "or", "low", "how", "very", "sound"]
QUESTIONS = ["is it high or low ?", "how is it ?"] * 3
ANSWERS = ["high", "very low sound", "low", "very low sound", "high", "very low sound"]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    from tokenizers import Tokenizer, models, pre_tokenizers, processors

    ids = {"vocab_size": len(WORDS), "bos_token_id": 0, "eos_token_id": 1, "pad_token_id": 2}
    sizes = {
        "hidden_size": 32,
        "num_hidden_layers": 3,
        "num_attention_heads": 2,
        "intermediate_size": 32,
    } | ids
    t5 = {"d_model": 32, "d_kv": 8, "d_ff": 32, "num_layers": 3, "num_heads": 2, "decoder_start_token_id": 0}
    torch.manual_seed(0)
    made = {
        "t5": transformers.T5ForConditionalGeneration(transformers.T5Config(**t5, **ids)),
        "llama": transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes, initializer_range=0.3)),
        "gpt2": transformers.GPT2LMHeadModel(transformers.GPT2Config(n_embd=32, n_layer=3, n_head=2, **ids)),
        "bert": transformers.BertModel(transformers.BertConfig(**sizes)),
    }
    root = tmp_path_factory.mktemp("models")
    for name, model in made.items():
        words = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, "<unk>"))
        words.pre_tokenizer = pre_tokenizers.Whitespace()
        frame = {"t5": "$A </s>", "bert": "<s> $A </s>"}.get(name, "<s> $A")
        words.post_processor = processors.TemplateProcessing(frame, special_tokens=[("<s>", 0), ("</s>", 1)])
        special = {"eos_token": "</s>", "pad_token": "<unk>"}
        transformers.PreTrainedTokenizerFast(tokenizer_object=words, **special).save_pretrained(root / name)
        model.save_pretrained(root / name)
    return {name: (root / name, model.eval()) for name, model in made.items()}


def ids_of(text):
    return [WORDS.index(word) for word in text.split()]


def literal_logits(model, sound, question, shown):
    """One unpadded row through the whole model, with the sound added on the way into its top two layers."""

    def add(layer, inputs):
        return inputs[0] + inputs[0].norm(dim=-1, keepdim=True) / 32**0.5 * sound / 2, *inputs[1:]

    stack = {"t5": "decoder.block", "llama": "model.layers", "gpt2": "transformer.h"}[model.config.model_type]
    _, second, third = model.get_submodule(stack)
    with second.register_forward_pre_hook(add), third.register_forward_pre_hook(add):
        if model.config.is_encoder_decoder:
            asked = torch.tensor([ids_of(f"{question} </s>")])
            return model(asked, decoder_input_ids=torch.tensor([[0, *shown]])).logits[0]
        text = ids_of(f"<s> Question : {question} Answer :") + shown
        return model(torch.tensor([text])).logits[0, -len(shown) - 1 :]


@pytest.mark.parametrize("rows", [3, 6], ids=["distinct texts", "shared texts"])
@pytest.mark.parametrize("name", ["t5", "llama", "gpt2"])
def test_losses_and_gradients_are_the_whole_models(name, rows, folders):
    folder, model = folders[name]
    sounds = torch.randn(rows, 32, generator=torch.manual_seed(1), requires_grad=True)
    nats, tokens = LanguageModel(folder, layers=2, device="cpu").losses(
        sounds, QUESTIONS[:rows], ANSWERS[:rows]
    )
    expected = []
    for sound, question, answer in zip(sounds, QUESTIONS, ANSWERS, strict=False):
        logits = literal_logits(model, sound, question, ids_of(answer))
        expected.append(-logits.log_softmax(-1)[range(len(logits)), [*ids_of(answer), 1]].sum())
    assert tokens.tolist() == [len(answer.split()) + 1 for answer in ANSWERS[:rows]]
    torch.testing.assert_close(nats, torch.stack(expected))
    gradients = [torch.autograd.grad(total, sounds) for total in (nats.sum(), sum(expected))]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-3)


@pytest.mark.parametrize("closed", [False, True])
@pytest.mark.parametrize("name", ["t5", "llama", "gpt2"])
def test_answers_are_the_whole_models_greedy_ones(name, closed, folders, monkeypatch):
    monkeypatch.setattr("assaybook.dissonance.language.LONGEST_ANSWER", 4)
    folder, model = folders[name]
    speaker = LanguageModel(folder, layers=2, answers=ANSWERS if closed else None, device="cpu")
    sounds = 3 * torch.randn(6, 32, generator=torch.manual_seed(2))
    allowed, expected = ids_of("</s> high low very sound") if closed else range(len(WORDS)), []
    for sound, question in zip(sounds, QUESTIONS, strict=True):
        said = []
        while len(said) < 4 and 1 not in said:
            said.append(allowed[literal_logits(model, sound, question, said)[-1, allowed].argmax()])
        expected.append(" ".join(WORDS[token] for token in said if token not in (1, 2)))
    assert len(set(expected)) > 1
    assert speaker.answer(sounds, QUESTIONS) == expected


def test_a_closed_vocabulary_renormalises_the_loss(folders):
    folder, model = folders["t5"]
    speaker, sound = LanguageModel(folder, layers=2, answers=["high", "low"], device="cpu"), torch.ones(1, 32)
    logits = literal_logits(model, sound, QUESTIONS[0], ids_of("low"))[:, ids_of("low </s> high")]
    expected = -logits.log_softmax(-1).diagonal().sum()
    torch.testing.assert_close(speaker.losses(sound, QUESTIONS[:1], ["low"])[0][0], expected)
    with pytest.raises(InputError, match="'very' is in none"):
        speaker.losses(sound, QUESTIONS[:1], ["very"])
    with pytest.raises(InputError, match="has only 3"):
        LanguageModel(folder, layers=4)


def test_a_model_that_would_see_its_answer_is_refused(folders):
    with pytest.raises(InputError, match="both directions"):
        LanguageModel(folders["bert"][0])


def test_a_host_learns_a_musicqa_folder_from_its_audio_alone(folders, tmp_path, monkeypatch):
    monkeypatch.setattr("assaybook.dissonance.language.LONGEST_ANSWER", 4)
    (tmp_path / "audios").mkdir()
    for name, tracks in {TRAINING: range(30), TEST: range(30, 42)}.items():
        records = []
        for track in tracks:
            sound = synthesize(48 + 30 * (track % 2) + track * 0.618 % 2, seconds=0.3)
            soundfile.write(tmp_path / f"audios/{track}.wav", sound, 22_050)
            turns = [
                {"from": "human", "value": QUESTIONS[0]},
                {"from": "gpt", "value": ["low", "high"][track % 2]},
            ]
            records.append({"audio_name": f"{track}.wav", "conversation": turns})
        (tmp_path / name).write_text(json.dumps(records), encoding="utf-8")
    pairs = with_audio(read_musicqa(tmp_path), tmp_path)
    known = pairs.answer[pairs.split == "test"].to_numpy()
    branch = {"channels": [2], "time_strides": [2], "width": 4}
    case = {
        "questions": prepare_questions(pairs, tmp_path, seconds=0.3, encoder="bands"),
        "recipe": {"epochs": 12, "batch_size": 14, "learning_rate": 0.02, "branch": branch},
        "language_model": folders["llama"][0],
        "seed": 0,
    }
    heard = answering(condition="ds", closed=False, **case)
    rehearsed = answering(condition="pre_projection", rehearsal={"epochs": 8}, **case)
    deaf = answering(condition="no_audio", **case)
    # A model with random weights cannot be taught to stop, so only its first word counts.
    first, swapped = (np.char.partition(heard[name], " ")[:, 0] for name in ("given", "swapped_given"))
    assert first.tolist() == known.tolist()
    assert sorted(swapped) == sorted(known) and np.mean(swapped == known) < 0.8
    assert len(set(deaf["given"])) == 1
    assert deaf["loss"] == pytest.approx(deaf["swapped_loss"]) and rehearsed["loss"] < deaf["loss"]


def test_bert_recall_keeps_pairs_of_any_lengths_together(folders):
    folder, model = folders["bert"]
    given, known = (
        ["how very high is it", "low", "is it", "high"],
        ["low", "is it high or low", "very low it", "high"],
    )

    def states(text):
        found = model(torch.tensor([ids_of(f"<s> {text} </s>")]), output_hidden_states=True).hidden_states
        return torch.nn.functional.normalize(found[2][0, 1:-1])

    expected = [
        (states(b) @ states(a).T).amax(1).clamp(min=0).mean().item()
        for a, b in zip(given, known, strict=True)
    ]
    assert bert_recall([*given, ""], [*known, "low"], folder, 2) == pytest.approx([*expected, 0], abs=1e-5)


def test_bert_recall_is_torchmetrics_on_one_pair_at_a_time(folders):
    bert_score = pytest.importorskip("torchmetrics.functional.text").bert_score
    folder, model = folders["bert"]
    given, known = ["how very high is it", "low"], ["low sound", "is it high or low"]

    def tokens(text):
        ids = torch.tensor([ids_of(f"<s> {text} </s>")])
        return {"input_ids": ids, "attention_mask": torch.ones_like(ids)}

    expected = [
        bert_score(tokens(said), tokens(reference), model=model, num_layers=2)["recall"].item()
        for said, reference in zip(given, known, strict=True)
    ]
    assert bert_recall(given, known, folder, 2) == pytest.approx(expected, abs=1e-5)


def test_word_overlaps_follow_their_formulas():
    pytest.importorskip("nltk")
    found = overlaps(
        ["the chords sound very dark", "minor", ""], ["the chord sound very dark.", "minor", "minor"]
    )
    precisions = 4 / 5 * 2 / 4 * 1 / 3 * 0.1 / 2
    assert found["BLEU"] == pytest.approx([np.exp(1 - 6 / 5) * precisions**0.25, 0.1**0.75, 0])
    assert found["ROUGE-L"] == pytest.approx([1, 1, 0])


@pytest.mark.slow
def test_meteor_matches_synonyms():
    pytest.importorskip("nltk")
    try:
        found = meteor(["a fast tune", "bright", ""], ["a quick tune", "dark", "dark"])
    except InputError as error:
        pytest.skip(str(error))
    assert found == pytest.approx([1 - 0.5 / 3**3, 0, 0])


@pytest.mark.slow
def test_a_recorded_training_is_repeated_from_the_hubs_models():
    recorded = Record("dissonance/question_answering").trials.values()
    trial = next(trial for trial in recorded if trial.arguments.get("condition") == "baseline")
    fresh = trials.perform(answering, trial.arguments | {"questions": Input("chord-features")}, {}).outputs
    assert pd.Series(fresh["given"]).eq(trial.outputs["given"]).mean() > 0.98
    assert fresh["loss"] == pytest.approx(trial.outputs["loss"], rel=0.02)
