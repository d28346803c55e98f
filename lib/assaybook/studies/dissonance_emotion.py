"""A Music2Emo-style host on frozen embeddings, trained and scored under one condition and seed."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

from assaybook.base.devices import choose_device
from assaybook.base.seeds import seeded
from assaybook.datasets.dissonance.corpus import prepare
from assaybook.datasets.dissonance.encoders import BANDS
from assaybook.datasets.dissonance.excerpts import FARTHEST, Excerpts
from assaybook.datasets.dissonance.scoring import scores
from assaybook.datasets.dissonance.splitting import Split, heads_of, splits
from assaybook.datasets.dissonance.stand_ins import CONTROL_SECONDS, control
from assaybook.dissonance.trainer import Fitted, Recipe, Trainer, conditioned
from assaybook.lab.inputs import Input
from assaybook.lab.records import study
from assaybook.studies.dissonance_fitting import checkpoint_of, fit

__all__ = ["SIZES", "emotion_run", "rehearsal", "ridge_run", "trained"]

#: Options of `trained` for two sizes of host and branch: "slim", for a CPU, and the "paper"'s.
SIZES: dict[str, dict[str, Any]] = {
    # Chosen on the positive control's "development" part, clean and with noise, before any run on real labels.
    "slim": {
        "width": 64,
        "dropout": 0.3,
        "batch_size": 32,
        "learning_rate": 3e-4,
        "branch_learning_rate": 3e-3,
        "pool": 12,
        "branch": {"channels": [8, 8, 16], "time_strides": [2, 1, 1], "width": 16, "gate_width": 16},
    },
    "paper": {"width": 512, "batch_size": 8, "learning_rate": 1e-4, "branch_learning_rate": 1e-4},
}
PENALTIES = np.logspace(0, 5, 6)


class Host(nn.Module):
    """Standardised embeddings, a `projection`, and one small network for values and classes and one for tags.

    Means, deviations and the tags' prevalence come from the training clips that it is made with.
    """

    centre: Tensor
    scale: Tensor
    target_centre: Tensor
    target_scale: Tensor
    prevalence: Tensor

    def __init__(
        self, excerpts: Excerpts, training: np.ndarray, *, width: int = 512, dropout: float = 0.0
    ) -> None:
        super().__init__()
        inputs, targets = excerpts.embeddings[training], pd.DataFrame(excerpts.labels["targets"][training])
        kinds = excerpts.labels["kind"]
        statistics = {
            "centre": inputs.mean(0),
            "scale": np.maximum(inputs.std(0), 1e-6),
            "target_centre": np.where(kinds == "value", targets.mean(), 0),
            "target_scale": np.where((kinds == "value") & (targets.std() > 0), targets.std(), 1),
            "prevalence": targets.mean().to_numpy(),
        }
        for name, values in statistics.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))
        self.columns = heads_of(excerpts.labels)
        self.dropout = nn.Dropout(dropout)
        self.projection = nn.Sequential(nn.Linear(inputs.shape[1], width), nn.ReLU())
        # Tags are the last columns.
        sizes = [int(size) for size in ((kinds != "tag").sum(), (kinds == "tag").sum()) if size]
        self.heads = nn.ModuleList(
            nn.Sequential(nn.Linear(width, width // 2), nn.ReLU(), nn.Linear(width // 2, size))
            for size in sizes
        )

    def forward(self, embeddings: Tensor) -> Tensor:
        standardised = ((embeddings - self.centre) / self.scale).clip(-FARTHEST, FARTHEST)
        hidden = self.projection(self.dropout(standardised))
        return torch.cat([head(hidden) for head in self.heads], dim=1)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Squared error, cross-entropy and prevalence-weighted binary cross-entropy, over the known targets."""
        known = ~targets.isnan()
        wanted = ((targets - self.target_centre) / self.target_scale).nan_to_num()
        terms = []
        for kind, _, columns in self.columns:
            guess, truth, share = outputs[:, columns], wanted[:, columns], self.prevalence[columns]
            if kind == "tag":
                weight = (truth + (1 - truth) * share) * 2 / (1 + share)
                each = functional.binary_cross_entropy_with_logits(
                    guess, truth, weight, reduction="none"
                ).mean(1)
            elif kind == "class":
                each = functional.cross_entropy(guess, truth, reduction="none")
            else:
                each = (guess - truth)[:, 0] ** 2
            terms.append(each * known[:, columns.start])
        return torch.stack(terms).mean()

    def predictions(self, outputs: Tensor) -> Tensor:
        """Values in their own units, and probabilities of classes and tags."""
        links = {"value": lambda x: x, "class": lambda x: x.softmax(1), "tag": torch.sigmoid}
        linked = torch.cat([links[kind](outputs[:, own]) for kind, _, own in self.columns], dim=1)
        return linked * self.target_scale + self.target_centre


def trained(
    excerpts: Excerpts,
    split: Split,
    condition: str,
    *,
    seed: int = 0,
    standardise: bool = True,
    width: int = 512,
    dropout: float = 0.0,
    checkpoint: Path | None = None,
    device: str | None = None,
    **recipe: Any,
) -> tuple[Host, Fitted, np.ndarray]:
    """Train a host, and a branch if the condition has one, on one split of some clips.

    Taught in :doc:`/notebooks/dissonance/emotion`.

    Parameters
    ----------
    excerpts, split
        The clips' features and labels, and which clips are for training, validation and the test.
    condition
        "baseline" (no branch), "no_audio" (the same, with one embedding for all clips), a branch's input
        ("gaussian", "cqt", "ds", "random_kernel"), or an ablation ("global", "shuffled", "early", "pre_projection").
    seed
        Fixes the first weights, the batches and dropout, alike in every condition.
    standardise
        Bring the maps to mean 0 and variance 1. False leaves them at the paper's scale.
    width, dropout
        The size of the host's hidden state, and the share of its inputs that is dropped in training.
    checkpoint, device
        A file from which a killed run resumes, and where to train: by default on a CUDA GPU if there is one.
    **recipe
        `epochs`, the most passes over the clips; `patience`, how many may bring no progress; and others as in `SIZES`.

    Returns
    -------
    host : torch.nn.Module
        The host, at the epoch with the lowest validation loss.
    fitted : Fitted
        That `epoch`, the `branch`, its number of `branch_parameters`, and a `history` of the "training" and
        "validation" losses and the adapter's "gate" and "change", with a row for each epoch from 0.
    predictions : numpy.ndarray
        (test clips, targets): values in their own units, and probabilities of classes and tags.
    """
    place, plan = choose_device(device), Recipe(**recipe)
    with seeded(seed, "host"):
        host = Host(excerpts, split.training, width=width, dropout=dropout).to(place)
    inputs = torch.tensor(excerpts.embeddings, device=place)
    targets = torch.tensor(excerpts.labels["targets"], device=place)
    if condition == "no_audio":
        inputs, condition = host.centre.expand_as(inputs), "baseline"
    after = {"early": "projection.0", "pre_projection": "dropout"}.get(condition, "projection")
    fitted = conditioned(
        host,
        condition,
        excerpts.maps,
        plan,
        after=after,
        host_width=inputs.shape[1] if after == "dropout" else width,
        standardise_on=split.training if standardise else None,
        seed=seed,
    )

    def loss(rows: np.ndarray) -> Tensor:
        return host.loss(host(inputs[rows]), targets[rows])

    trainer = Trainer(
        host, fitted, loss, plan, training=split.training, validation=split.validation, seed=seed
    )
    fit(trainer, checkpoint)
    predictions = []
    for rows in np.array_split(split.test, math.ceil(len(split.test) / plan.batch_size)):
        with torch.no_grad(), fitted.hearing(rows):
            predictions.append(host.predictions(host(inputs[rows])))
    return host, fitted, torch.cat(predictions).cpu().numpy()


@study(name="dissonance.emotion_run", version=1, rtol=1e-2, atol=2e-2)
def emotion_run(
    *,
    data: Input | Path,
    condition: str,
    seed: int,
    standardise: bool = True,
    folds: int = 4,
    noise: float = 0.0,
    options: Mapping[str, Any],
) -> dict[str, Any]:
    """One trial: train a host on each fold of some clips, and score all its predictions for the clips held out.

    Taught in :doc:`/notebooks/dissonance/emotion`.

    Parameters
    ----------
    data, folds
        A file of `Excerpts`, and the number of folds if its clips have no split of their own.
    condition, seed, standardise, options
        Arguments of `trained`, with its other options in a mapping. The seed also deals the folds.
    noise
        Noise added to targets that are values, in units of their standard deviation.

    Returns
    -------
    dict
        The `scores`; the numbers of `host_parameters` and `branch_parameters`; and, averaged over the folds, the
        chosen `epoch` and its mean `gate`.
    """
    checkpoint = checkpoint_of(locals())
    excerpts = Excerpts.load(data)
    if noise:
        excerpts = excerpts.blurred(noise)
    predictions = np.full_like(excerpts.labels["targets"], np.nan)
    epochs, gates = [], []
    for fold, split in enumerate(splits(excerpts.labels, folds, seed)):
        own = checkpoint.with_stem(f"{checkpoint.stem}-{fold}")
        host, fitted, predictions[split.test] = trained(
            excerpts, split, condition, seed=seed, standardise=standardise, checkpoint=own, **options
        )
        epochs.append(fitted.epoch)
        gates.append(fitted.history.gate[fitted.epoch])
    return scores(excerpts.labels, predictions) | {
        "host_parameters": sum(weight.numel() for weight in host.parameters()),
        "branch_parameters": fitted.branch_parameters,
        "epoch": float(np.mean(epochs)),
        "gate": float(np.mean(gates)),
    }


@study(name="dissonance.rehearsal", version=1, rtol=1e-2, atol=1e-2)
def rehearsal(*, condition: str, clips: int, seed: int, options: Mapping[str, Any]) -> dict[str, Any]:
    """A short `emotion_run` on synthetic chords, from notes to scores, that needs no download.

    Taught in :doc:`/notebooks/dissonance/emotion`.

    Parameters
    ----------
    condition, seed, options
        As in `emotion_run`.
    clips
        How many clips of the positive control to draw.

    Returns
    -------
    dict
        As from `emotion_run`.
    """
    data = prepare(control(clips, "rehearsal"), seconds=CONTROL_SECONDS, encoder=BANDS)
    return emotion_run(data=data, condition=condition, seed=seed, options=options)


@study(name="dissonance.ridge_run", version=1, rtol=1e-3, atol=1e-3)
def ridge_run(*, data: Input | Path, seed: int, folds: int = 4) -> dict[str, Any]:
    """Ridge regression on the host's embeddings and splits: a yardstick with no epochs to run out.

    The validation clips choose its penalty. Taught in :doc:`/notebooks/dissonance/emotion`.

    Parameters
    ----------
    data, seed, folds
        As in `emotion_run`.

    Returns
    -------
    dict
        The `scores` of its predictions for the clips held out.
    """
    from sklearn.linear_model import Ridge
    from sklearn.preprocessing import StandardScaler

    excerpts = Excerpts.load(data)
    targets = excerpts.labels["targets"]
    predictions = np.full_like(targets, np.nan)
    for split in splits(excerpts.labels, folds, seed):
        scaler = StandardScaler().fit(excerpts.embeddings[split.training])
        x = scaler.transform(excerpts.embeddings).astype(float).clip(-FARTHEST, FARTHEST)
        for *_, own in heads_of(excerpts.labels):
            y = targets[:, own]
            rows = split.training[np.isfinite(y[split.training, 0])]
            # One fit serves every penalty, with a copy of the targets for each.
            model = Ridge(PENALTIES.repeat(y.shape[1]), solver="svd")
            model.fit(x[rows], np.tile(y[rows], len(PENALTIES)))
            guesses = model.predict(x).reshape(len(x), len(PENALTIES), -1)
            errors = (guesses - y[:, None])[split.validation] ** 2
            best = np.nansum(errors, axis=(0, 2)).argmin()
            predictions[split.test, own] = guesses[split.test, best]
    return scores(excerpts.labels, predictions)
