"""The recipe for a real generator's samples: a character-level GRU, trained on half of the folk tunes."""

from pathlib import Path

import numpy as np
import torch
from torch import nn

from assaybook.base.progress import progress
from assaybook.base.seeds import derive_seed, generator, seeded
from assaybook.datasets.kernels.embeddings import ngram_counts, tune_bodies
from assaybook.datasets.kernels.tunes import TEMPERATURES, training_split
from assaybook.lab.spaces import count_codes, write_space

BOUNDARY = "\n"  # stands before and after each tune
HIDDEN, EPOCHS, STREAMS, WINDOW = 192, 16, 48, 96
SAMPLES, LONGEST = 1560, 1000


class TuneModel(nn.Module):
    """Gives the logits of the next character, and the state to carry on from."""

    def __init__(self, characters: int) -> None:
        super().__init__()
        self.embed = nn.Embedding(characters, 32)
        self.recur = nn.GRU(32, HIDDEN)
        self.predict = nn.Linear(HIDDEN, characters)

    def forward(self, tokens: torch.Tensor, state: torch.Tensor | None) -> tuple[torch.Tensor, torch.Tensor]:
        outputs, last = self.recur(self.embed(tokens), state)
        return self.predict(outputs), last


def tunes_generated(target: Path) -> None:
    """Samples at each temperature, in the space of `tunes-ngrams`. A row's group is its temperature."""
    bodies = tune_bodies()
    training = [bodies[i] for i in np.flatnonzero(training_split(len(bodies)))]
    alphabet = [BOUNDARY, *sorted(set("".join(training)))]
    model = train(
        [[alphabet.index(letter) for letter in tune + BOUNDARY] for tune in training], len(alphabet)
    )
    tunes = [
        "".join(alphabet[token] for token in tokens)
        for temperature in progress(TEMPERATURES, "sampling")
        for tokens in sample(model, temperature, SAMPLES)
    ]
    codes = count_codes(ngram_counts(tunes))
    write_space(target, "GRU samples, n-grams", codes, np.repeat(TEMPERATURES, SAMPLES))


def train(tunes: list[list[int]], characters: int, *, epochs: int = EPOCHS) -> TuneModel:
    """Truncated backpropagation over parallel streams of tunes, shuffled anew in each epoch."""
    with seeded(0, "tune model"):
        model = TuneModel(characters)
    length = sum(map(len, tunes)) // STREAMS
    starts = range(0, length - 1, WINDOW)
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 8e-3, epochs * len(starts), pct_start=0.1)
    for epoch in progress(range(epochs), "training"):
        order = generator(0, "tune order", epoch).permutation(len(tunes))
        text = torch.from_numpy(np.concatenate([tunes[i] for i in order]))
        streams, state = text[: STREAMS * length].reshape(STREAMS, length).T, None
        for start in starts:
            window = streams[start : start + WINDOW + 1]
            logits, state = model(window[:-1], state)
            state = state.detach()
            optimiser.zero_grad()
            nn.functional.cross_entropy(logits.flatten(0, 1), window[1:].flatten()).backward()
            nn.utils.clip_grad_norm_(model.parameters(), 1.0)
            optimiser.step()
            schedule.step()
    return model


@torch.inference_mode()
def sample(model: TuneModel, temperature: float, count: int) -> list[list[int]]:
    """Independent tunes. In training a tune follows another, so each here follows one that is thrown away."""
    rng = torch.Generator().manual_seed(derive_seed(0, "tune samples", temperature))
    states = torch.zeros(1, count, HIDDEN)
    _write(model, states, temperature, rng)
    return _write(model, states, temperature, rng)


def _write(
    model: TuneModel, states: torch.Tensor, temperature: float, rng: torch.Generator
) -> list[list[int]]:
    """Advance each state through one tune: up to the boundary token 0 or `LONGEST` characters, never empty."""
    tokens = torch.zeros(LONGEST + 1, states.shape[1], dtype=torch.long)
    unfinished = torch.arange(states.shape[1])
    for step in range(LONGEST):
        logits, states[:, unfinished] = model(tokens[step, unfinished][None], states[:, unfinished])
        if step == 0:
            logits[..., 0] = -torch.inf
        drawn = torch.multinomial((logits[0] / temperature).softmax(-1), 1, generator=rng)[:, 0]
        tokens[step + 1, unfinished] = drawn
        if not len(unfinished := unfinished[drawn > 0]):
            break
    return [tune[tune > 0].tolist() for tune in tokens.T]
