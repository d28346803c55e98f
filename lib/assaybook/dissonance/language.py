"""A frozen language model that answers questions about a sound, which it is given as one vector.

As in MU-LLaMA (Liu et al. 2023), the sound enters only the top layers of the decoder. Here it is added to every
token's state on the way into each of them, in units of that state's root mean square, so one learning rate suits
models of any scale. No gradient passes below those layers, and rows with the same text share the work there.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from assaybook.base.checks import whole_number
from assaybook.base.devices import choose_device
from assaybook.base.errors import InputError
from assaybook.base.pretrained import loading, require_weights

__all__ = ["LanguageModel"]

Tokens = tuple[int, ...]
Text = tuple[Tokens, Tokens]  # a question, and the part of its answer that the model has been shown
LONGEST_QUESTION = LONGEST_ANSWER = 128  # tokens; the rest is cut


class LanguageModel:
    """A frozen language model that hears a sound as one vector. It is not a torch module: it never trains.

    Questions and answers are cut at 128 tokens. Taught in :doc:`/notebooks/dissonance/question_answering`.

    Parameters
    ----------
    name
        A causal or encoder-decoder model with safetensors weights: its hub name or folder.
    layers
        How many of the decoder's top layers hear the sound.
    answers
        If given, the model chooses only among the tokens of these answers, in its loss and when it speaks.
        That spares nearly all the cost of the output layer.
    device
        Where it runs: by default on a CUDA GPU, in bfloat16, if there is one.

    Attributes
    ----------
    width
        The length of a sound's vector, which is that of the model's states.
    """

    def __init__(
        self,
        name: str | Path,
        *,
        layers: int = 1,
        answers: Iterable[str] | None = None,
        device: str | None = None,
    ) -> None:
        self.device = choose_device(device)
        model, self._tokenizer = _load(name, self.device)
        self._model, self._head = model, model.get_output_embeddings()
        self._encodes = model.config.is_encoder_decoder
        decoder = model.get_decoder() if self._encodes else model.base_model
        stacks = (part for part in decoder.modules() if isinstance(part, nn.ModuleList))
        stack = list(max(stacks, key=lambda part: sum(weight.numel() for weight in part.parameters())))
        if whole_number(layers, "layers") > len(stack):
            raise InputError(f"layers is {layers}, but the decoder of {str(name)!r} has only {len(stack)}")
        self._lower, self._upper = stack[:-layers], stack[-layers:]
        self._end: int = self._tokenizer.eos_token_id
        self.width: int = model.config.hidden_size
        self._tokens = lru_cache(maxsize=4096)(self._tokenize)
        self._below = lru_cache(maxsize=256)(self._run_lower)
        self._words: list[int] | None = None
        if answers is not None:
            spelt = [self._answer(answer) for answer in set(answers)]
            self._words, self._longest = sorted(set().union(*spelt)), max(map(len, spelt))

    def losses(
        self, sounds: Tensor, questions: Sequence[str], answers: Sequence[str]
    ) -> tuple[Tensor, Tensor]:
        """How unlikely the model finds each answer. The result is differentiable in `sounds`.

        Parameters
        ----------
        sounds
            (rows, width), on the model's device.
        questions, answers
            A text of each for every row.

        Returns
        -------
        nats : torch.Tensor
            (rows,): each answer's cross-entropy, summed over its tokens and its end mark.
        tokens : torch.Tensor
            (rows,): how many tokens that is.
        """
        spelt = [self._answer(answer) for answer in answers]
        texts = [(self._question(asked), said[:-1]) for asked, said in zip(questions, spelt, strict=True)]
        targets = [token for tokens in spelt for token in tokens]
        if self._words is not None:
            places = {token: place for place, token in enumerate(self._words)}
            if strange := sorted(set(targets) - places.keys()):
                raise InputError(f"{self._tokenizer.decode(strange[:1])!r} is in none of the allowed answers")
            targets = [places[token] for token in targets]
        logits = self._logits(sounds, texts).float()
        each = nn.functional.cross_entropy(
            logits, torch.tensor(targets, device=self.device), reduction="none"
        )
        counts = torch.tensor([len(tokens) for tokens in spelt], device=self.device)
        return each.new_zeros(len(spelt)).index_add(0, torch.repeat_interleave(counts), each), counts

    @torch.no_grad()
    def answer(self, sounds: Tensor, questions: Sequence[str]) -> list[str]:
        """Answer questions greedily, taking the likeliest token at each step.

        Parameters
        ----------
        sounds
            (rows, width), on the model's device.
        questions
            A text for every row.

        Returns
        -------
        list of str
            The answers.
        """
        asked = [self._question(question) for question in questions]
        said = self._speak(sounds, asked) if self._words is None else self._choose(sounds, asked, self._words)
        return [self._tokenizer.decode(tokens, skip_special_tokens=True).strip() for tokens in said]

    def _speak(self, sounds: Tensor, asked: list[Tokens]) -> list[Any]:
        """The tokens of each answer, from the whole vocabulary."""
        ids, mask = self._padded(asked, "right" if self._encodes else "left")
        with self._hearing(sounds):
            output = self._model.generate(input_ids=ids, attention_mask=mask)
        return output[:, 1 if self._encodes else ids.shape[1] :].tolist()

    def _choose(self, sounds: Tensor, asked: list[Tokens], words: list[int]) -> list[Any]:
        """The tokens of each answer, from among `words`."""
        said: list[Tokens] = [()] * len(asked)
        for step in range(self._longest):
            if not (rows := [row for row, tokens in enumerate(said) if self._end not in tokens]):
                break
            logits = self._logits(sounds[rows], [(asked[row], said[row]) for row in rows])
            newest = logits[step :: step + 1]  # each row has step + 1 of them, and its last is wanted
            for row, best in zip(rows, newest.argmax(-1).tolist(), strict=True):
                said[row] += (words[best],)
        return said

    def _logits(self, sounds: Tensor, texts: list[Text]) -> Tensor:
        """Scores for the token after each question and after each shown token of its answer, row after row."""
        inputs, wanted = self._inputs(texts)
        states = []

        def only_answers(head: nn.Module, arguments: tuple[Tensor]) -> Tensor:
            states.append(arguments[0][wanted])
            if self._words is not None:
                return states[0][None, :0]  # the allowed words are scored below, so the head gets no work
            return states[0][None]

        with ExitStack() as undo:
            distinct = {text: place for place, text in enumerate(sorted(set(texts)))}
            if self._lower and 2 * len(distinct) <= len(texts):
                # The layers that hear nothing have run once on each distinct text, and hand that result on.
                rows = torch.tensor([distinct[text] for text in texts], device=self.device)
                output, encoded = _spread(self._below(tuple(distinct)), len(distinct), rows)
                if self._encodes:
                    inputs["encoder_outputs"] = (encoded,)
                for layer in self._lower:
                    layer.forward = lambda *arguments, **options: output
                    undo.callback(delattr, layer, "forward")
            undo.enter_context(self._hearing(sounds))
            undo.enter_context(self._head.register_forward_pre_hook(only_answers))
            logits = self._model(**inputs, use_cache=False).logits
        if self._words is None:
            return logits[0]
        bias = None if self._head.bias is None else self._head.bias[self._words]
        return nn.functional.linear(states[0], self._head.weight[self._words], bias)

    @torch.no_grad()
    def _run_lower(self, texts: tuple[Text, ...]) -> tuple[Any, Tensor | None]:
        """What the last layer that hears nothing returns for these texts, and what the encoder does."""
        outputs = []
        with (
            self._lower[-1].register_forward_hook(lambda layer, arguments, output: outputs.append(output)),
            self._head.register_forward_pre_hook(lambda head, arguments: arguments[0][:, :0]),
        ):
            result = self._model(**self._inputs(texts)[0], use_cache=False)
        return outputs[0], result.get("encoder_last_hidden_state")

    @contextmanager
    def _hearing(self, sounds: Tensor) -> Iterator[None]:
        share = sounds[:, None] / len(self._upper)

        def add(layer: nn.Module, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
            state, *others = arguments
            size = state.float().square().mean(-1, keepdim=True).sqrt()
            return state + (size * share).to(state.dtype), *others

        with ExitStack() as undo:
            for layer in self._upper:
                undo.enter_context(layer.register_forward_pre_hook(add))
            yield

    def _inputs(self, texts: Sequence[Text]) -> tuple[dict[str, Any], Tensor]:
        """The model's arguments, and which of the decoder's positions predict a token of the answer."""
        if self._encodes:
            ids, mask = self._padded([question for question, _ in texts])
            start = self._model.generation_config.decoder_start_token_id
            shown, wanted = self._padded([(start, *answer) for _, answer in texts])
            return {"input_ids": ids, "attention_mask": mask, "decoder_input_ids": shown}, wanted > 0
        ids, mask = self._padded([question + answer for question, answer in texts])
        first = torch.tensor([[len(question) - 1] for question, _ in texts], device=self.device)
        return {"input_ids": ids, "attention_mask": mask}, (mask > 0) & (mask.cumsum(1) > first)

    def _padded(self, rows: Sequence[Tokens], side: str = "right") -> tuple[Tensor, Tensor]:
        """Rows of tokens filled to one length on that `side`, and a mask that is 1 on the real ones."""
        longest = max(map(len, rows))
        gaps = [(-1,) * (longest - len(row)) for row in rows]
        filled = [row + gap if side == "right" else gap + row for row, gap in zip(rows, gaps, strict=True)]
        ids = torch.tensor(filled, device=self.device)
        return ids.where(ids >= 0, self._end), (ids >= 0).long()

    def _question(self, text: str) -> Tokens:
        return self._tokens(text if self._encodes else f"Question: {text}\nAnswer:", True, LONGEST_QUESTION)

    def _answer(self, text: str) -> Tokens:
        return *self._tokens(text if self._encodes else f" {text}", False, LONGEST_ANSWER - 1), self._end

    def _tokenize(self, text: str, marks: bool, longest: int) -> Tokens:
        return tuple(
            self._tokenizer.encode(text, add_special_tokens=marks, truncation=True, max_length=longest)
        )


def _spread(value: Any, count: int, rows: Tensor) -> Any:
    """`value` with each of its tensors that has `count` rows indexed by `rows`."""
    if isinstance(value, tuple | list):
        return tuple(_spread(item, count, rows) for item in value)
    return value[rows] if isinstance(value, Tensor) and len(value) == count else value


def _load(name: str | Path, device: torch.device) -> tuple[Any, Any]:
    with loading(name) as transformers:
        config = transformers.AutoConfig.from_pretrained(name, trust_remote_code=False)
        encodes, causal = config.is_encoder_decoder, getattr(config, "is_decoder", False)
        if type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING and not (encodes or causal):
            raise InputError(
                f"{str(name)!r} reads in both directions, so it would see each answer before giving it; "
                "use a causal or encoder-decoder model"
            )
        kind = transformers.AutoModelForSeq2SeqLM if encodes else transformers.AutoModelForCausalLM
        model, report = kind.from_pretrained(
            name, trust_remote_code=False, use_safetensors=True, output_loading_info=True
        )
        require_weights(name, report["missing_keys"])
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
    if (end := tokenizer.eos_token_id) is None:
        raise InputError(f"{str(name)!r} has no end-of-text token, so it could never finish an answer")
    # A checkpoint's own settings may sample, search with beams or force tokens that the loss never saw.
    model.generation_config = transformers.GenerationConfig(
        max_new_tokens=LONGEST_ANSWER,
        decoder_start_token_id=model.generation_config.decoder_start_token_id,
        eos_token_id=end,
        pad_token_id=end,
    )
    precision = torch.bfloat16 if device.type == "cuda" else torch.float32
    return model.to(device, precision).eval().requires_grad_(False), tokenizer
