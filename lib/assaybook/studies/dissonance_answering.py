"""A host in the style of MU-LLaMA, trained and tested under one condition and seed, and its answers' scores."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from assaybook.base.seeds import generator, seeded
from assaybook.datasets.dissonance.excerpts import FARTHEST, Excerpts
from assaybook.datasets.dissonance.questions import closed_answers, pairs_of
from assaybook.dissonance.language import LanguageModel
from assaybook.dissonance.text_metrics import text_metrics
from assaybook.dissonance.trainer import Recipe, Trainer, conditioned
from assaybook.lab.inputs import Input
from assaybook.lab.records import study
from assaybook.studies.dissonance_fitting import checkpoint_of, fit

__all__ = ["FLAN", "FULL", "SMALL", "Listener", "answering", "text_scores"]

#: The default language model.
FLAN = "google/flan-t5-small"
#: Options of `answering` for the synthetic chords, settled on their validation clips.
SMALL: dict[str, Any] = {
    "recipe": {
        "epochs": 1,
        "batch_size": 16,
        "learning_rate": 2e-3,
        "branch_learning_rate": 3e-4,
        "pool": 6,
        "branch": {"channels": [16, 32, 32], "time_strides": [2, 1, 1], "width": 32, "gate_width": 16},
    },
    "rehearsal": {"epochs": 12, "learning_rate": 5e-4, "branch_learning_rate": 2e-3},
    "blanked": 0.5,
}
#: Options of `answering` with the paper's schedule. Four tracks of MusicQA hold 36 pairs, for its batch of 32.
FULL: dict[str, Any] = {
    "recipe": {"epochs": 4, "batch_size": 4, "accumulate": 4, "patience": 2},
    "width": 1024,
    "closed": False,
}
# The mean loss of the host's outputs for some pairs, by number.
Judge = Callable[[Tensor, np.ndarray], Tensor]


class Listener(nn.Module):
    """All that the host learns: from the frozen encoder's row to the vector that the language model hears.

    A branch attaches after `projection`, or after `entry` in the ablation that fuses before it.
    Taught in :doc:`/notebooks/dissonance/question_answering`.

    Parameters
    ----------
    inputs, outputs, width
        The sizes of the encoder's row, of the language model's states, and of the hidden state between them.
    blanked
        The share of rows that `entry` sets to zero in training, so that the projection cannot do all the work.
    """

    def __init__(self, inputs: int, outputs: int, *, width: int = 128, blanked: float = 0.0) -> None:
        super().__init__()
        self.entry = nn.Dropout1d(blanked)
        self.projection = nn.Linear(inputs, width)
        self.bridge = nn.Linear(width, outputs)
        nn.init.normal_(self.bridge.weight, std=0.1 / width**0.5)
        nn.init.zeros_(self.bridge.bias)

    def forward(self, rows: Tensor) -> Tensor:
        """Project, apply gelu, and bridge.

        Parameters
        ----------
        rows
            (clips, inputs), from the audio encoder.

        Returns
        -------
        torch.Tensor
            (clips, outputs).
        """
        return self.bridge(nn.functional.gelu(self.projection(self.entry(rows))))


@lru_cache(maxsize=1)
def _language(name: str | Path, layers: int, answers: frozenset[str] | None) -> LanguageModel:
    return LanguageModel(name, layers=layers, answers=answers)


@study(name="dissonance.answering", version=1, rtol=0.05, atol=0.02)
def answering(
    *,
    questions: Input | Path,
    condition: str,
    seed: int,
    recipe: Mapping[str, Any],
    rehearsal: Mapping[str, Any] | None = None,
    language_model: str | Path = FLAN,
    layers: int = 1,
    width: int = 128,
    blanked: float = 0.0,
    closed: bool = True,
    standardise: bool = True,
    split: str = "test",
) -> dict[str, Any]:
    """One trial: train a `Listener` and its branch through a frozen language model, and answer held-out questions.

    Taught in :doc:`/notebooks/dissonance/question_answering`.

    Parameters
    ----------
    questions, split
        A file from `prepare_questions`, and the part of it to answer: "test" or "validation".
    condition, seed, standardise
        As in `dissonance_emotion.trained`. With "no_audio" every clip's row is zero.
    recipe
        Training options, as in `SMALL`. A batch counts clips, each with all its questions.
    rehearsal
        Changes to the recipe for a first stage, in which a linear classifier of answers takes the language
        model's place. The projection is frozen after it. None leaves that stage out.
    language_model, layers
        The model's hub name or folder, and how many of its top layers hear the sound.
    width, blanked
        Options of `Listener`.
    closed
        Limit the language model to the tokens of the training answers.

    Returns
    -------
    dict
        The answer `given` to each question and the `loss` in nats a token; `swapped_given` and `swapped_loss`, the
        same with another clip's sound; each stage's `history` and `rehearsal_history`, (epochs + 1, 4); and the
        numbers of `host_parameters` and `branch_parameters`.
    """
    checkpoint = checkpoint_of(locals())
    excerpts, plan = Excerpts.load(questions), Recipe(**recipe)
    pairs = pairs_of(excerpts)
    pairs_about = pairs.groupby("clip").indices
    asked, known = pairs.question.to_numpy(), pairs.answer.to_numpy()
    training, validation = (
        np.unique(pairs["clip"][pairs.split == name]) for name in ("training", "validation")
    )
    allowed = closed_answers(pairs) if closed or rehearsal else None
    speaker = _language(language_model, layers, allowed if closed else None)

    seen = excerpts.embeddings[training]
    scaled = (excerpts.embeddings - seen.mean(0)) / (seen.std(0) + 1e-6)
    if condition == "no_audio":
        scaled, condition = np.zeros_like(scaled), "baseline"
    rows = torch.tensor(scaled.clip(-FARTHEST, FARTHEST), dtype=torch.float32, device=speaker.device)
    with seeded(seed, "listener"):
        host = Listener(rows.shape[1], speaker.width, width=width, blanked=blanked).to(rows.device)
    after, host_width = ("entry", rows.shape[1]) if condition == "pre_projection" else ("projection", width)
    fitted = conditioned(
        host,
        condition,
        excerpts.maps,
        plan,
        after=after,
        host_width=host_width,
        standardise_on=training if standardise else None,
        seed=seed,
    )

    def train(judge: Judge, plan: Recipe, checkpoint: Path | None = None) -> np.ndarray:
        def loss(batch: np.ndarray) -> Tensor:
            chosen = [pairs_about[clip] for clip in batch]
            clip_of_pair = np.repeat(np.arange(len(batch)), list(map(len, chosen)))
            return judge(host(rows[batch])[clip_of_pair], np.concatenate(chosen))

        trainer = Trainer(host, fitted, loss, plan, training=training, validation=validation, seed=seed)
        return fit(trainer, checkpoint).history.to_numpy()

    def spoken(sounds: Tensor, chosen: np.ndarray) -> Tensor:
        nats, tokens = speaker.losses(sounds, asked[chosen], known[chosen])
        return nats.sum() / tokens.sum()

    found: dict[str, Any] = {"rehearsal_history": np.zeros((0, 4))}
    if rehearsal:
        judge, answers = _multiple_choice(pairs, rows.device)
        bridge = host.bridge
        with seeded(seed, "classifier"):
            host.bridge = nn.Linear(width, answers).to(rows.device)
        found["rehearsal_history"] = train(judge, replace(plan, **rehearsal))
        host.bridge = bridge
        host.projection.requires_grad_(False)
    found["history"] = train(spoken, plan, checkpoint)

    tested, sounds = pairs[pairs.split == split], []
    places, clips = pd.factorize(tested["clip"].to_numpy())
    with torch.no_grad():
        for start in range(0, len(clips), plan.batch_size):
            batch = clips[start : start + plan.batch_size]
            with fitted.hearing(batch):
                sounds.append(host(rows[batch]))
        found |= _respond(speaker, torch.cat(sounds), tested.assign(clip=places), size=256 if closed else 16)
    host_parameters = sum(weight.numel() for weight in host.parameters())
    return found | {"host_parameters": host_parameters, "branch_parameters": fitted.branch_parameters}


def _multiple_choice(pairs: pd.DataFrame, device: torch.device) -> tuple[Judge, int]:
    """The cross-entropy of a score for each distinct answer, among those to a pair's question, and their number."""
    questions, answers = (torch.tensor(pd.factorize(pairs[name])[0]) for name in ("question", "answer"))
    barred = torch.full((int(questions.max()) + 1, int(answers.max()) + 1), -torch.inf, device=device)
    barred[questions, answers] = 0

    def judge(scores: Tensor, chosen: np.ndarray) -> Tensor:
        return nn.functional.cross_entropy(scores + barred[questions[chosen]], answers[chosen].to(device))

    return judge, barred.shape[1]


def _respond(speaker: LanguageModel, sounds: Tensor, pairs: pd.DataFrame, *, size: int) -> dict[str, Any]:
    """The answers `given` to some pairs and the `loss` a token, `size` pairs at a time.

    `swapped_given` and `swapped_loss` are the same with every `clip`'s sound replaced by another clip's.
    """

    def batches(table: pd.DataFrame) -> list[pd.DataFrame]:
        return [table.iloc[start : start + size] for start in range(0, len(table), size)]

    ring = generator(0, "swap").permutation(len(sounds))
    other_clip = np.empty(len(sounds), int)
    other_clip[ring] = np.roll(ring, 1)
    versions = {"": pairs, "swapped_": pairs.assign(clip=other_clip[pairs["clip"]])}

    said: dict[tuple[int, str], str] = {}
    for batch in batches(pd.concat(versions.values())[["clip", "question"]].drop_duplicates()):
        answers = speaker.answer(sounds[batch["clip"].tolist()], batch.question.tolist())
        said |= dict(zip(batch.itertuples(index=False), answers, strict=True))

    found: dict[str, Any] = {}
    for prefix, version in versions.items():
        nats = tokens = 0.0
        for batch in batches(version):
            heard = sounds[batch["clip"].tolist()]
            each, counts = speaker.losses(heard, batch.question.tolist(), batch.answer.tolist())
            nats += each.sum().item()
            tokens += counts.sum().item()
        requests = zip(version["clip"], version.question, strict=True)
        found[f"{prefix}given"] = np.array([said[request] for request in requests])
        found[f"{prefix}loss"] = nats / tokens
    return found


@study(name="dissonance.text_scores", version=1, atol=1e-4)
def text_scores(
    *,
    given: np.ndarray | Sequence[str],
    answer: np.ndarray | Sequence[str],
    scorer: str | Path = "FacebookAI/roberta-base",
    layer: int = 10,
) -> dict[str, np.ndarray]:
    """How like its reference each answer is, on the paper's four measures.

    Taught in :doc:`/notebooks/dissonance/question_answering`.

    Parameters
    ----------
    given, answer
        The answers that were given and their references, as arrays or lists of texts of one length.
    scorer, layer
        BERTScore's model, by hub name or folder, and the layer whose states it compares, from 1.

    Returns
    -------
    dict
        Arrays "BLEU", "METEOR", "ROUGE-L" and "BERTScore" (the recall), each with a value from 0 to 1 for each pair.
    """
    return text_metrics(list(map(str, given)), list(map(str, answer)), scorer, layer)
