"""A Music2Emo-style host on frozen embeddings, trained and scored under one condition and seed."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.nn import functional

from assaybook.base.devices import choose_device
from assaybook.base.seeds import generator
from assaybook.datasets.dissonance.corpus import prepare
from assaybook.datasets.dissonance.encoders import BANDS
from assaybook.datasets.dissonance.excerpts import FARTHEST, Excerpts
from assaybook.datasets.dissonance.scoring import Split, heads_of, scores, splits
from assaybook.datasets.dissonance.stand_ins import CHORDS, control
from assaybook.lab.inputs import Input
from assaybook.lab.records import study
from assaybook.lab.training import seeded
from assaybook.studies.dissonance_fitting import Fitted, Recipe, checkpoint_of, conditioned, fit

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
        hidden = self.projection(
            self.dropout(((embeddings - self.centre) / self.scale).clip(-FARTHEST, FARTHEST))
        )
        return torch.cat([head(hidden) for head in self.heads], dim=1)

    def loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """Squared error, cross-entropy and prevalence-weighted binary cross-entropy, over the known targets."""
        known = ~targets.isnan()
        wanted = ((targets - self.target_centre) / self.target_scale).nan_to_num()
        terms = []
        for kind, _, own in self.columns:
            x, y, p = outputs[:, own], wanted[:, own], self.prevalence[own]
            if kind == "tag":
                weight = (y + (1 - y) * p) * 2 / (1 + p)
                each = functional.binary_cross_entropy_with_logits(x, y, weight, reduction="none").mean(1)
            elif kind == "class":
                each = functional.cross_entropy(x, y, reduction="none")
            else:
                each = (x - y)[:, 0] ** 2
            terms.append(each * known[:, own.start])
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
    seed: int,
    standardise: bool = True,
    width: int = 512,
    dropout: float = 0.0,
    checkpoint: Path | None = None,
    **recipe: Any,
) -> tuple[Host, Fitted, np.ndarray]:
    """A host and its branch after training on one split, and their predictions for its test clips.

    Beside the `CONDITIONS` there is "no_audio": the baseline with the same embedding for every clip.
    """
    device, plan = choose_device(), Recipe(**recipe)
    with seeded(seed, "host"):
        host = Host(excerpts, split.training, width=width, dropout=dropout).to(device)
    inputs, targets = (
        torch.tensor(x, device=device) for x in (excerpts.embeddings, excerpts.labels["targets"])
    )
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

    def tested() -> Iterator[Tensor]:
        for rows in np.array_split(split.test, -(-len(split.test) // plan.batch_size)):
            with torch.no_grad(), fitted.hearing(rows):
                yield host.predictions(host(inputs[rows]))

    fit(
        host,
        fitted,
        loss,
        plan,
        training=split.training,
        validation=split.validation,
        seed=seed,
        checkpoint=checkpoint,
    )
    return host, fitted, torch.cat(list(tested())).cpu().numpy()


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
    """Train on a file of `Excerpts`, with its own split or else in `folds` folds by group, and score the tests.

    `noise` blurs values, in units of their standard deviation, to make the positive control as faint as real
    labels. `options` go to `trained`. It runs on a CUDA GPU if there is one; a killed run resumes its fold.

    Returns
    -------
    The `scores` of all test predictions together; the numbers of `host_parameters` and `branch_parameters`;
    and, averaged over the folds, the chosen `epoch` and its mean `gate`.
    """
    checkpoint = checkpoint_of(locals())
    excerpts = Excerpts.load(data)
    if noise:
        exact, values = excerpts.labels["targets"], excerpts.labels["kind"] == "value"
        draws = generator(0, "noise").standard_normal(exact.shape, np.float32)
        blurred = exact + noise * np.nanstd(exact, axis=0) * draws * values
        excerpts = replace(excerpts, labels={**excerpts.labels, "targets": blurred})
    predictions, chosen = np.full_like(excerpts.labels["targets"], np.nan), []
    for fold, split in enumerate(splits(excerpts.labels, folds, seed)):
        own = checkpoint.with_stem(f"{checkpoint.stem}-{fold}")
        host, fitted, predictions[split.test] = trained(
            excerpts, split, condition, seed=seed, standardise=standardise, checkpoint=own, **options
        )
        chosen.append([fitted.epoch, fitted.history.gate[fitted.epoch]])
    return scores(excerpts.labels, predictions) | {
        "host_parameters": sum(weight.numel() for weight in host.parameters()),
        "branch_parameters": fitted.branch_parameters,
        **dict(zip(("epoch", "gate"), np.mean(chosen, axis=0).tolist(), strict=True)),
    }


@study(name="dissonance.rehearsal", version=1, rtol=1e-2, atol=1e-2)
def rehearsal(*, condition: str, clips: int, seed: int, options: Mapping[str, Any]) -> dict[str, Any]:
    """A short `emotion_run`, from notes to scores, on the positive control with the encoder that needs no download."""
    data = prepare(control(clips, "rehearsal"), seconds=CHORDS, encoder=BANDS)
    return emotion_run(data=data, condition=condition, seed=seed, options=options)


@study(name="dissonance.ridge_run", version=1, rtol=1e-3, atol=1e-3)
def ridge_run(*, data: Input | Path, seed: int, folds: int = 4) -> dict[str, Any]:
    """The `scores` of ridge regression on the host's embeddings and splits: a yardstick with no epochs to run out."""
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
            model = Ridge(PENALTIES.repeat(y.shape[1]), solver="svd").fit(
                x[rows], np.tile(y[rows], len(PENALTIES))
            )
            guesses = model.predict(x).reshape(len(x), len(PENALTIES), -1)
            best = np.nansum((guesses - y[:, None])[split.validation] ** 2, axis=(0, 2)).argmin()
            predictions[split.test, own] = guesses[split.test, best]
    return scores(excerpts.labels, predictions)
