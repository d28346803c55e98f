"""The training loop of the emotion and question-answering trials, which resumes after a kill."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from assaybook.base.seeds import seeded
from assaybook.dissonance.trainer import Fitted, Trainer
from assaybook.lab import project, trials
from assaybook.lab.training import resumable


def checkpoint_of(arguments: Mapping[str, Any]) -> Path:
    """Where the run of a study with these arguments keeps its checkpoint."""
    name = trials.key(project.library_hash(), 1, trials.describe(arguments, {}))
    return project.cache_folder() / "checkpoints" / f"{name}.safetensors"


def fit(trainer: Trainer, checkpoint: Path | None = None) -> Fitted:
    """Train a host and its branch, and leave both at their best epoch, in evaluation mode.

    Dropout follows the trainer's seed. A killed run resumes from `checkpoint`, which is deleted at the end.
    """
    recipe = trainer.recipe
    with seeded(trainer.seed, "dropout"):
        trainer.validate()
        for epoch in resumable(
            recipe.epochs, trainer.parts(), checkpoint=checkpoint, settings=asdict(recipe)
        ):
            if trainer.is_stalled(epoch):
                break
            training_loss = trainer.train(epoch)
            trainer.validate(training_loss)
    if checkpoint is not None:
        checkpoint.unlink(missing_ok=True)
    return trainer.finish()
