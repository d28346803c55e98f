"""The conditions of the comparison, and the one loop that trains a host under any of them.

Within a seed every condition has the same host weights, batches, dropout masks, optimiser and rule for
stopping, and every branch the same first weights.
"""

import math
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from assaybook.base.errors import InputError, unknown
from assaybook.base.seeds import generator
from assaybook.dissonance.branch import Branch, attach
from assaybook.dissonance.conditions import BranchInput, Maps
from assaybook.lab import project, trials
from assaybook.lab.training import resumable, seeded

# Each condition's input, and how its branch differs. "early" and "pre_projection" also attach elsewhere.
CONDITIONS: dict[str, tuple[str | None, dict[str, str]]] = {
    "baseline": (None, {}),
    "gaussian": ("gaussian", {}),
    "cqt": ("cqt", {}),
    "ds": ("ds", {}),
    "random_kernel": ("random_kernel", {}),
    "global": ("ds", {"order": "global"}),
    "shuffled": ("ds", {"order": "shuffled"}),
    "early": ("ds", {"order": "global", "fusion": "concatenation"}),
    "pre_projection": ("ds", {}),
}


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """AdamW with a linear warm-up and decay, and the size of the branch.

    Training stops after `patience` epochs with no lower validation loss, and keeps the best epoch. `pool`
    frames are averaged before the branch sees them. `branch` holds options of `attach`.

    A token made of pooled frames can span most of a short clip, and so keep the order that an ablation is meant to
    remove. `shuffle_frames` removes it before the convolutions.
    """

    epochs: int
    batch_size: int = 32
    accumulate: int = 1  # each batch goes through the model in this many parts
    learning_rate: float = 1e-4
    branch_learning_rate: float = 1e-4
    weight_decay: float = 0.01
    warm_up: float = 0.1
    patience: int = 10
    pool: int = 1
    shuffle_frames: bool = False
    branch: Mapping[str, Any] = field(default_factory=dict)


@dataclass
class Fitted:
    """A host's branch, if its condition has one, and after `fit` each epoch's `history` and the best `epoch`."""

    branch: Branch | None = None
    inputs: BranchInput | None = None
    history: pd.DataFrame = field(default_factory=pd.DataFrame)
    epoch: int = 0

    def hearing(self, clips: np.ndarray) -> AbstractContextManager[None]:
        """The block in which to call the host on a batch of these clips."""
        return self.branch.given(*self.inputs(clips)) if self.branch and self.inputs else nullcontext()

    @property
    def branch_parameters(self) -> int:
        return sum(weight.numel() for weight in self.branch.parameters()) if self.branch else 0


def conditioned(
    host: nn.Module,
    condition: str,
    maps: Maps,
    recipe: Recipe,
    *,
    after: str,
    host_width: int | None = None,
    standardise_on: np.ndarray | None,
    seed: int,
) -> Fitted:
    """Attach the condition's branch. `standardise_on` is the training clips, or None for the paper's scale."""
    if condition not in CONDITIONS:
        raise unknown("condition", condition, CONDITIONS)
    kind, changes = CONDITIONS[condition]
    if kind is None:
        return Fitted()
    branch = attach(host, after, host_width=host_width, seed=seed, **{**recipe.branch, **changes})
    bands = branch.encoder.bands
    inputs = BranchInput(
        maps,
        kind,
        standardise_on=standardise_on,
        bands=bands,
        pool=recipe.pool,
        shuffle=recipe.shuffle_frames,
        seed=seed,
    )
    return Fitted(branch, inputs)


def checkpoint_of(arguments: Mapping[str, Any]) -> Path:
    """Where the run of a study with these arguments keeps its checkpoint."""
    name = trials.key(project.library_hash(), 1, trials.describe(arguments, {}))
    return project.cache_folder() / "checkpoints" / f"{name}.safetensors"


def fit(
    host: nn.Module,
    fitted: Fitted,
    loss: Callable[[np.ndarray], Tensor],
    recipe: Recipe,
    *,
    training: np.ndarray,
    validation: np.ndarray,
    clip_of: np.ndarray | None = None,
    seed: int,
    checkpoint: Path | None = None,
) -> Fitted:
    """Train the host's unfrozen weights and its branch, and leave both at their best epoch, in evaluation mode.

    `loss(rows)` calls the host on some examples and gives their mean loss. `training` and `validation` are
    example numbers, and `clip_of` gives each example's clip, if they differ. A killed run resumes from
    `checkpoint`, which is deleted at the end.
    """
    own = {name: weight for name, weight in host.named_parameters() if weight.requires_grad}
    added = dict(fitted.branch.named_parameters("branch")) if fitted.branch else {}
    groups = [(own, recipe.learning_rate), (added, recipe.branch_learning_rate)]
    optimiser = torch.optim.AdamW(
        [{"params": list(weights.values()), "lr": rate} for weights, rate in groups if weights],
        weight_decay=recipe.weight_decay,
        fused=True,
    )
    batches = math.ceil(len(training) / recipe.batch_size)
    steps, part_size = recipe.epochs * batches, math.ceil(recipe.batch_size / recipe.accumulate)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / max(1, recipe.warm_up * steps), 1, 2 * (1 - step / steps))
    )

    def over(rows: np.ndarray) -> np.ndarray:
        """The mean loss, gate and change on these examples. While training, the gradients are added up."""
        total = np.zeros(3)
        for part in np.array_split(rows, math.ceil(len(rows) / part_size)):
            with fitted.hearing(part if clip_of is None else clip_of[part]):
                value = loss(part)
                if torch.is_grad_enabled():
                    (value * (len(part) / len(rows))).backward()
            total[0] += value.item() * len(part)
            if fitted.branch and not torch.is_grad_enabled():
                adapter = fitted.branch.adapter
                total[1:] += adapter.gate.mean().item() * len(part), adapter.change.item() * len(part)
        return total / len(rows)

    def check(epoch: int, training_loss: float) -> None:
        host.eval()
        with torch.no_grad():
            found = over(validation).tolist()
        if not math.isfinite(found[0]):
            raise InputError(
                f"the validation loss is {found[0]} after epoch {epoch}; lower the learning rates"
            )
        if not log["history"] or found[0] < log["history"][log["best"]][1]:
            log["best"] = epoch
            log["weights"] = {name: weight.detach().clone() for name, weight in (own | added).items()}
        log["history"].append([training_loss, *found])

    log: dict[str, Any] = {"history": []}
    parts = {
        "weights": nn.ParameterList(own.values()),
        "optimiser": optimiser,
        "schedule": schedule,
        "log": log,
    }
    parts |= {"branch": fitted.branch} if fitted.branch else {}
    with seeded(seed, "dropout"):
        check(0, math.nan)
        for epoch in resumable(recipe.epochs, parts, checkpoint=checkpoint, settings=asdict(recipe)):
            if epoch - log["best"] >= recipe.patience:
                break
            host.train()
            losses = []
            for rows in np.array_split(generator(seed, "batches", epoch).permutation(training), batches):
                optimiser.zero_grad()
                losses.append(over(rows)[0])
                nn.utils.clip_grad_norm_([*own.values(), *added.values()], 1.0, foreach=True)
                optimiser.step()
                schedule.step()
            check(epoch + 1, float(np.mean(losses)))
    with torch.no_grad():
        for name, weight in (own | added).items():
            weight.copy_(log["weights"][name])
    if checkpoint is not None:
        checkpoint.unlink(missing_ok=True)
    fitted.history = pd.DataFrame(log["history"], columns=["training", "validation", "gate", "change"])
    fitted.epoch = log["best"]
    return fitted
