"""The paper's training recipe: AdamW, warm-up and cosine decay, and the checkpoint with the lowest dev EER."""

import math
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from assaybook.antispoof.clips import CLIP_SAMPLES
from assaybook.antispoof.countermeasure import Countermeasure
from assaybook.antispoof.detection import Detector, full_precision
from assaybook.antispoof.metrics import det_curve
from assaybook.base.checks import real_number, whole_number
from assaybook.base.errors import InputError
from assaybook.base.progress import progress
from assaybook.base.seeds import generator, seeded

WEIGHT_DECAY, WARM_UP, FINAL_RATE = 1e-4, 0.05, 0.05


@dataclass(frozen=True)
class Recipe:
    """How to train. The defaults are the paper's. The dev EER is measured every `check_every` epochs and last."""

    clip_samples: int = CLIP_SAMPLES
    epochs: int = 30
    batch_size: int = 16
    learning_rate: float = 1e-4
    check_every: int = 2

    def __post_init__(self) -> None:
        whole_number(self.clip_samples, "clip_samples", at_least=4000)
        whole_number(self.batch_size, "batch_size", at_least=2)
        whole_number(self.epochs, "epochs")
        whole_number(self.check_every, "check_every")
        real_number(self.learning_rate, "learning_rate", low=0, inclusive=False)


@dataclass(frozen=True, eq=False)
class Examples:
    """Labelled clips. `load(rows)` gives the front end's `frozen` output for them; `name` identifies the data."""

    name: str
    bonafide: np.ndarray
    load: Callable[[np.ndarray], Tensor]

    def batches(self, size: int) -> list[np.ndarray]:
        return np.split(np.arange(len(self.bonafide)), range(size, len(self.bonafide), size))


@dataclass(frozen=True, eq=False)
class Trained:
    """The chosen checkpoint, with its dev threshold, and the run's history.

    `history` has a row for the start and for each epoch: mean training `loss`, `dev_eer` where it was measured,
    and the attention layers' gates, temperatures and router entropy on a fixed batch of dev clips.
    """

    detector: Detector
    epoch: int
    dev_eer: float
    history: pd.DataFrame


def rate_factor(step: int, steps: int) -> float:
    """The learning rate's schedule: a linear warm-up over 5% of the run, then a cosine down to 5% of the peak.

    Taught in :doc:`/notebooks/antispoof/main_table`.

    Parameters
    ----------
    step
        The step, from 0.
    steps
        The steps in the whole run.

    Returns
    -------
    float
        The learning rate at that step, as a share of its peak.

    Examples
    --------
    >>> [round(rate_factor(step, 200), 2) for step in (0, 9, 199)]
    [0.1, 1.0, 0.05]
    """
    warm = math.ceil(WARM_UP * steps)
    if step < warm:
        return (step + 1) / warm
    return FINAL_RATE + (1 - FINAL_RATE) * (1 + math.cos(math.pi * (step + 1 - warm) / (steps - warm))) / 2


def train(
    model: Countermeasure,
    training: Examples,
    development: Examples,
    recipe: Recipe,
    *,
    seed: int = 0,
    resume: Callable[..., Iterable[int]] | None = None,
) -> Trained:
    """Train `model` in place, on its device, and leave in it the weights with the lowest dev EER.

    Of equal EERs the latest is kept. `seed` sets the order of the clips and the dropout. With `resume`, a run that
    was killed carries on as if it had never stopped: `resume(steps, parts, settings=...)` restores the run's parts,
    saves them from time to time, and yields the steps that remain, as `lab.training.resumable` does.
    """
    for examples in (training, development):
        if examples.bonafide.all() or not examples.bonafide.any():
            raise InputError("the training and development sets each need bona fide clips and spoofs")
    if not (per_epoch := len(training.bonafide) // recipe.batch_size):
        raise InputError(
            f"{len(training.bonafide)} training clips do not fill a batch of {recipe.batch_size}"
        )
    steps = recipe.epochs * per_epoch
    weights = [weight for weight in model.parameters() if weight.requires_grad]
    optimiser = torch.optim.AdamW(weights, weight_decay=WEIGHT_DECAY, foreach=True)
    labels = torch.tensor(training.bonafide, dtype=torch.long, device=weights[0].device)
    watched = generator(0, "watched").permutation(len(development.bonafide))[: recipe.batch_size]
    with seeded(seed, "dropout"), full_precision():
        start = {"epoch": 0, "loss": None, "dev_eer": None, **_readings(model, development, watched)}
        log: dict[str, Any] = {"history": [start], "loss": 0.0, "best": None}
        parts = {"model": _TrainedPart(model), "optimiser": optimiser, "log": log}
        settings = {"seed": seed, "training set": training.name, "development set": development.name}
        settings |= {**asdict(recipe), **model.design, "front_end": model.front_end.fingerprint}
        remaining = resume(steps, parts, settings=settings) if resume else range(steps)
        for step in progress(remaining, "training", total=steps):
            finished, place = divmod(step, per_epoch)
            order = generator(seed, "order", finished).permutation(len(labels))
            rows = order[place * recipe.batch_size :][: recipe.batch_size]
            optimiser.param_groups[0]["lr"] = recipe.learning_rate * rate_factor(step, steps)
            loss = model.back_end.head.loss(_cosines(model.train(), training, rows), labels[rows])
            if not math.isfinite(value := loss.item()):
                raise InputError(
                    f"training diverged: the loss is {value} at step {step}; lower learning_rate"
                )
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            log["loss"] += value / per_epoch
            if place + 1 == per_epoch:
                epoch = finished + 1
                due = epoch % recipe.check_every == 0 or epoch == recipe.epochs
                eer = _check(model, development, recipe, epoch, log) if due else None
                row = {"epoch": epoch, "loss": log["loss"], "dev_eer": eer}
                log["history"].append(row | _readings(model, development, watched))
                log["loss"] = 0.0
    best = log["best"]
    model.eval().load_trained_state(best["state"])
    detector = Detector(model, recipe.clip_samples, best["threshold"], "equal errors on the development set")
    return Trained(detector, best["epoch"], best["eer"], pd.DataFrame(log["history"], dtype=float))


@torch.no_grad()
def score(model: Countermeasure, examples: Examples, batch_size: int = 16) -> np.ndarray:
    """Each clip's bona fide cosine minus its spoof cosine."""
    model.eval()
    with full_precision():
        cosines = [
            _cosines(model, examples, rows) for rows in progress(examples.batches(batch_size), "scoring")
        ]
    return torch.cat(cosines).diff(dim=1)[:, 0].cpu().numpy()


def _check(
    model: Countermeasure, development: Examples, recipe: Recipe, epoch: int, log: dict[str, Any]
) -> float:
    """The dev EER; the model goes into `log` if none so far was lower."""
    scores = score(model, development, recipe.batch_size)
    equal = det_curve(scores[development.bonafide], scores[~development.bonafide]).eer()
    if log["best"] is None or equal.value <= log["best"]["eer"]:
        # Halfway to the next score rejects the same clips, and does not hug the top spoof if the classes part.
        next_score = float(np.min(scores[scores > equal.threshold], initial=scores.max()))
        threshold = (equal.threshold + next_score) / 2
        log["best"] = {
            "eer": equal.value,
            "threshold": threshold,
            "epoch": epoch,
            "state": model.trained_state(),
        }
    return equal.value


def _features(model: Countermeasure, examples: Examples, rows: np.ndarray) -> Tensor:
    return model.front_end.adapted(examples.load(rows).to(model.back_end.head.weight.device))


def _cosines(model: Countermeasure, examples: Examples, rows: np.ndarray) -> Tensor:
    return model.back_end(_features(model, examples, rows))


@torch.no_grad()
def _readings(model: Countermeasure, examples: Examples, rows: np.ndarray) -> dict[str, float]:
    back_end = model.eval().back_end
    return back_end.graph.readings(*back_end.nodes(_features(model, examples, rows)))


class _TrainedPart:
    """The model as a checkpoint holds it: without the frozen encoder, which is most of its weights."""

    def __init__(self, model: Countermeasure) -> None:
        self.state_dict, self.load_state_dict = model.trained_state, model.load_trained_state
