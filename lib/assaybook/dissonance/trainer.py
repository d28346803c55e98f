"""Training any host model under one condition of the paper's comparison: no branch, a control, or an ablation.

Within a seed every condition has the same batches, optimiser and rule for stopping, and every branch the same
first weights.
"""

import math
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from assaybook.base.errors import InputError, unknown
from assaybook.base.seeds import generator
from assaybook.dissonance.branch import Branch, attach
from assaybook.dissonance.conditions import BranchInput, Maps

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
    """How a host and its branch are trained: by AdamW, with a linear warm-up and a linear decay over the second half.

    Attributes
    ----------
    epochs, patience
        The most passes over the training clips, and how many in a row may fail to lower the validation loss.
    batch_size, accumulate
        The clips in a batch, and in how many parts they go through the model, to spare memory.
    learning_rate, branch_learning_rate, weight_decay
        AdamW's settings. The first rate is the host's.
    warm_up
        The share of the steps over which the rates rise.
    pool
        How many frames of a map are averaged before the branch sees them.
    shuffle_frames
        Put those pooled frames in random order. The ablations of order act on the branch's tokens, after its
        convolutions. Where one token spans most of a clip, the order survives inside it unless this is set.
    branch
        Options of `attach`.
    """

    epochs: int
    batch_size: int = 32
    accumulate: int = 1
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
    """A host's branch, if its condition has one, and after training each epoch's `history` and the best `epoch`."""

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


class Trainer:
    """The steps that train a host's unfrozen weights together with its branch.

    Call `validate` once, then `train` and `validate` for each epoch until it `is_stalled`, and last `finish`.
    `loss(clips)` calls the host on some clips, given by number, and returns their mean loss. `training` and
    `validation` are clip numbers too.
    """

    def __init__(
        self,
        host: nn.Module,
        fitted: Fitted,
        loss: Callable[[np.ndarray], Tensor],
        recipe: Recipe,
        *,
        training: np.ndarray,
        validation: np.ndarray,
        seed: int = 0,
    ) -> None:
        self.host, self.fitted, self.loss, self.recipe = host, fitted, loss, recipe
        self.training, self.validation, self.seed = training, validation, seed
        self.batches = math.ceil(len(training) / recipe.batch_size)
        unfrozen = {name: weight for name, weight in host.named_parameters() if weight.requires_grad}
        added = dict(fitted.branch.named_parameters("branch")) if fitted.branch else {}
        self.weights = unfrozen | added
        groups = [(unfrozen, recipe.learning_rate), (added, recipe.branch_learning_rate)]
        self.optimiser = torch.optim.AdamW(
            [{"params": list(weights.values()), "lr": rate} for weights, rate in groups if weights],
            weight_decay=recipe.weight_decay,
            fused=True,
        )
        steps = recipe.epochs * self.batches

        def share_of_full_rate(step: int) -> float:
            rising = (step + 1) / max(1, recipe.warm_up * steps)
            falling = 2 * (1 - step / steps)
            return min(rising, 1, falling)

        self.schedule = torch.optim.lr_scheduler.LambdaLR(self.optimiser, share_of_full_rate)
        # A row of `history` for each epoch so far, the `best` epoch, and its `weights`.
        self.log: dict[str, Any] = {"history": []}

    def parts(self) -> dict[str, Any]:
        """Everything that training changes, and so that a checkpoint must hold."""
        weights = nn.ParameterList(self.weights.values())
        parts = {"weights": weights, "optimiser": self.optimiser, "schedule": self.schedule, "log": self.log}
        if self.fitted.branch:
            parts["branch"] = self.fitted.branch  # which has random numbers of its own
        return parts

    def train(self, epoch: int) -> float:
        """Pass once over the training clips, in that epoch's order, and return the mean loss."""
        self.host.train()
        order = generator(self.seed, "batches", epoch).permutation(self.training)
        losses = []
        for batch in np.array_split(order, self.batches):
            self.optimiser.zero_grad()
            total = 0.0
            for part in self._in_parts(batch):
                with self.fitted.hearing(part):
                    loss = self.loss(part)
                    (loss * (len(part) / len(batch))).backward()
                total += loss.item() * len(part)
            losses.append(total / len(batch))
            nn.utils.clip_grad_norm_(self.weights.values(), 1.0, foreach=True)
            self.optimiser.step()
            self.schedule.step()
        return float(np.mean(losses))

    @torch.no_grad()
    def validate(self, training_loss: float = math.nan) -> None:
        """Add an epoch to the history, and copy its weights if its validation loss is the lowest so far."""
        self.host.eval()
        totals = np.zeros(3)
        for part in self._in_parts(self.validation):
            with self.fitted.hearing(part):
                totals[0] += self.loss(part).item() * len(part)
            if self.fitted.branch:
                adapter = self.fitted.branch.adapter
                totals[1] += adapter.gate.mean().item() * len(part)
                totals[2] += adapter.change.item() * len(part)
        loss, gate, change = (totals / len(self.validation)).tolist()
        history = self.log["history"]
        epoch = len(history)
        if not math.isfinite(loss):
            raise InputError(f"the validation loss is {loss} after epoch {epoch}; lower the learning rates")
        if all(loss < earlier["validation"] for earlier in history):
            self.log["best"] = epoch
            self.log["weights"] = {name: weight.detach().clone() for name, weight in self.weights.items()}
        history.append({"training": training_loss, "validation": loss, "gate": gate, "change": change})

    def is_stalled(self, epoch: int) -> bool:
        """Whether, after this many epochs, the recipe's patience has run out."""
        return epoch - self.log["best"] >= self.recipe.patience

    @torch.no_grad()
    def finish(self) -> Fitted:
        """Go back to the best epoch's weights, and note that epoch and the history in `fitted`."""
        for name, weight in self.weights.items():
            weight.copy_(self.log["weights"][name])
        self.fitted.history = pd.DataFrame(self.log["history"])
        self.fitted.epoch = self.log["best"]
        return self.fitted

    def _in_parts(self, clips: np.ndarray) -> list[np.ndarray]:
        """As many clips at a time as go through the model together."""
        size = math.ceil(self.recipe.batch_size / self.recipe.accumulate)
        return np.array_split(clips, math.ceil(len(clips) / size))
