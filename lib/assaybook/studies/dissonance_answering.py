"""A host in the style of MU-LLaMA, trained and tested under one condition and one seed."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from assaybook.base.seeds import generator
from assaybook.datasets.dissonance.excerpts import FARTHEST, Excerpts
from assaybook.datasets.dissonance.questions import closed_answers
from assaybook.dissonance.language import LanguageModel
from assaybook.lab.inputs import Input
from assaybook.lab.records import study
from assaybook.lab.training import seeded
from assaybook.studies.dissonance_fitting import Recipe, checkpoint_of, conditioned, fit

FLAN = "google/flan-t5-small"
# Options of `answering`. These were settled on the chords' validation clips.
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
# The paper's schedule. Four tracks of MusicQA hold 36 pairs, for its batch of 32.
FULL: dict[str, Any] = {
    "recipe": {"epochs": 4, "batch_size": 4, "accumulate": 4, "patience": 2},
    "width": 1024,
    "closed": False,
}
# The mean loss of the host's outputs for some pairs, by number.
Judge = Callable[[Tensor, np.ndarray], Tensor]


class Listener(nn.Module):
    """All that the host learns: from the frozen encoder's row to the vector that the language model hears.

    The branch attaches after `projection`, or after `entry` in the ablation that fuses before it. In training,
    `entry` blanks a share `blanked` of the rows, so that the projection cannot do all the work.
    """

    def __init__(self, inputs: int, outputs: int, *, width: int = 128, blanked: float = 0.0) -> None:
        super().__init__()
        self.entry = nn.Dropout1d(blanked)
        self.projection = nn.Linear(inputs, width)
        self.bridge = nn.Linear(width, outputs)
        nn.init.normal_(self.bridge.weight, std=0.1 / width**0.5)
        nn.init.zeros_(self.bridge.bias)

    def forward(self, rows: Tensor) -> Tensor:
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
    """Train on a file from `prepare`, then answer the pairs of `split`, as `respond` describes.

    Parameters
    ----------
    condition
        One of `CONDITIONS`, or "no_audio": the baseline with zeros for every clip's row.
    recipe
        A `Recipe`. Its batches count clips, each with all its questions.
    rehearsal
        Changes to the recipe for a first stage, in which a linear classifier of answers takes the language
        model's place. The projection is frozen after it.
    closed
        Limit the language model to the tokens of the training answers.
    """
    checkpoint = checkpoint_of(locals())
    excerpts, plan = Excerpts.load(questions), Recipe(**recipe)
    pairs = pd.DataFrame(json.loads(excerpts.labels["pairs"].tobytes()))
    own, asked, known = pairs.groupby("clip").indices, pairs.question.to_numpy(), pairs.answer.to_numpy()
    clips = {name: np.unique(pairs["clip"][pairs.split == name]) for name in ("training", "validation")}
    allowed = closed_answers(pairs) if closed or rehearsal else None
    speaker = _language(language_model, layers, allowed if closed else None)

    seen = excerpts.embeddings[clips["training"]]
    scaled = (excerpts.embeddings - seen.mean(0)) / (seen.std(0) + 1e-6) * (condition != "no_audio")
    rows = torch.tensor(scaled.clip(-FARTHEST, FARTHEST), dtype=torch.float32, device=speaker.device)
    with seeded(seed, "listener"):
        host = Listener(rows.shape[1], speaker.width, width=width, blanked=blanked).to(rows.device)
    after, host_width = ("entry", rows.shape[1]) if condition == "pre_projection" else ("projection", width)
    fitted = conditioned(
        host,
        "baseline" if condition == "no_audio" else condition,
        excerpts.maps,
        plan,
        after=after,
        host_width=host_width,
        standardise_on=clips["training"] if standardise else None,
        seed=seed,
    )

    def train(judge: Judge, plan: Recipe, checkpoint: Path | None = None) -> np.ndarray:
        def loss(batch: np.ndarray) -> Tensor:
            whose = np.repeat(np.arange(len(batch)), [len(own[clip]) for clip in batch])
            return judge(host(rows[batch])[whose], np.concatenate([own[clip] for clip in batch]))

        return fit(host, fitted, loss, plan, seed=seed, checkpoint=checkpoint, **clips).history.to_numpy()

    def spoken(sounds: Tensor, chosen: np.ndarray) -> Tensor:
        nats, tokens = speaker.losses(sounds, asked[chosen], known[chosen])
        return nats.sum() / tokens.sum()

    found: dict[str, Any] = {"rehearsal_history": np.zeros((0, 4))}
    if rehearsal:
        (judge, answers), bridge = _multiple_choice(pairs, rows.device), host.bridge
        with seeded(seed, "classifier"):
            host.bridge = nn.Linear(width, answers).to(rows.device)
        found["rehearsal_history"] = train(judge, replace(plan, **rehearsal))
        host.bridge = bridge
        host.projection.requires_grad_(False)
    found["history"] = train(spoken, plan, checkpoint)

    tested, sounds = pairs[pairs.split == split], []
    places, names = pd.factorize(tested["clip"].to_numpy())
    with torch.no_grad():
        for batch in np.split(names, range(plan.batch_size, len(names), plan.batch_size)):
            with fitted.hearing(batch):
                sounds.append(host(rows[batch]))
        found |= respond(speaker, torch.cat(sounds), tested.assign(clip=places), size=256 if closed else 16)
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


def respond(speaker: LanguageModel, sounds: Tensor, pairs: pd.DataFrame, *, size: int) -> dict[str, Any]:
    """The answers `given` to some pairs and the `loss` a token, `size` pairs at a time.

    `swapped_given` and `swapped_loss` are the same with every `clip`'s sound replaced by another clip's.
    """
    order, other = generator(0, "swap").permutation(len(sounds)), np.empty(len(sounds), int)
    other[order] = np.roll(order, 1)
    heard = {"": pairs, "swapped_": pairs.assign(clip=other[pairs["clip"]])}
    requests = pd.concat(heard.values())[["clip", "question"]].drop_duplicates()
    said: dict[tuple[int, str], str] = {}
    for _, part in requests.groupby(np.arange(len(requests)) // size):
        answers = speaker.answer(sounds[part["clip"].tolist()], part.question.tolist())
        said |= dict(zip(part.itertuples(index=False), answers, strict=True))
    found: dict[str, Any] = {}
    for name, own in heard.items():
        nats = tokens = 0.0
        for _, part in own.groupby(np.arange(len(own)) // size):
            each, counts = speaker.losses(
                sounds[part["clip"].tolist()], part.question.tolist(), part.answer.tolist()
            )
            nats, tokens = nats + each.sum().item(), tokens + counts.sum().item()
        found[f"{name}given"] = np.array([said[key] for key in zip(own["clip"], own.question, strict=True)])
        found[f"{name}loss"] = nats / tokens
    return found
