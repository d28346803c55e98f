"""Training the small block models and their left-to-right model, and the recipes of the shipped weights."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import torch

from assaybook.base.devices import choose_device
from assaybook.base.errors import InputError
from assaybook.base.progress import progress
from assaybook.base.seeds import seeded
from assaybook.datasets.tube import CONTEXT, split
from assaybook.lab import project, trials
from assaybook.lab.grid import fresh
from assaybook.lab.inputs import Input
from assaybook.lab.training import resumable
from assaybook.tube import BlockTransformer, Shape, sample
from assaybook.tube.text import letter_ids
from assaybook.tube.training import Trainer

__all__ = ["Recipe", "trained"]

SHIPPED_STEPS = 32_000
WARM_UP = 100


@dataclass(frozen=True)
class Recipe:
    """The settings of one training run. Taught in :doc:`/notebooks/tube/likelihood_gap`.

    Attributes
    ----------
    block_size
        Tokens in a block: a divisor of 64. With 1 the model is a left-to-right one.
    steps, batch
        Updates of the weights, and the windows of 64 characters in each.
    seed
        Fixes the initial weights, the batches and their masks.
    rate, decay
        AdamW's highest learning rate, and its weight decay.
    """

    block_size: int
    steps: int
    seed: int = 0
    batch: int = 64
    rate: float = 5e-3
    decay: float = 0.05

    def rate_at(self, step: int) -> float:
        """The schedule, which warms up, stays flat, and falls to zero over the second half.

        Parameters
        ----------
        step
            The number of an update, from 0.

        Returns
        -------
        float
            Its learning rate.
        """
        rising = (step + 1) / min(WARM_UP, 1 + self.steps // 10)
        return self.rate * min(rising, 1.0, 2 * (1 - step / self.steps))


def training_run(
    model: BlockTransformer, recipe: Recipe, rows: torch.Tensor, checkpoint: Path | None = None
) -> Iterator[None]:
    """Launch one update of `model` on the windows `rows` each time this is advanced, resuming from `checkpoint`."""
    trainer = Trainer(model.to(rows.device), rows, batch=recipe.batch, decay=recipe.decay, seed=recipe.seed)
    parts = {"model": model, "optimiser": trainer.optimiser}
    remaining = resumable(recipe.steps, parts, checkpoint=checkpoint, settings=asdict(recipe))
    while True:
        with torch.cuda.stream(trainer.stream):  # checkpoints, too, are read and written on it
            if (step := next(remaining, None)) is None:
                break
            trainer.launch(step, recipe.rate_at(step))
        yield
    trainer.wait()


def train_together(runs: Sequence[Iterator[None]], steps: int) -> None:
    """Advance every run in turn, which keeps a GPU busy, until the longest has taken its `steps`."""
    with seeded(0):  # a checkpoint restores torch's global generators, and this puts them back
        for _ in progress(itertools.zip_longest(*runs), "training", total=steps):
            pass


def weights_path(text: Input | Path, recipe: Recipe) -> Path:
    """Where the user's cache keeps a finished run, beside the checkpoint of an unfinished one."""
    run = {"text": trials.describe(text, {}), "library": project.library_hash(), **asdict(recipe)}
    return project.cache_folder() / "tube" / f"{trials.key('weights', 1, run)}.safetensors"


def trained(
    text: Input | Path | str, recipes: Sequence[Recipe], *, device: str | torch.device | None = None
) -> list[BlockTransformer]:
    """Train letter models, or take them from the cache. Taught in :doc:`/notebooks/tube/likelihood_gap`.

    Parameters
    ----------
    text
        A UTF-8 file of many lines, of which 18 in every 20 are trained on.
    recipes
        One `Recipe` a model. A run that was killed resumes from its last checkpoint.
    device
        Where to train, such as "cpu". None or "auto" is a CUDA GPU if there is one.

    Returns
    -------
    list of BlockTransformer
        The models, on that device, in the order of `recipes`.
    """
    text = text if isinstance(text, Input) else Path(text)
    device, paths = choose_device(device), [weights_path(text, recipe) for recipe in recipes]
    wanted = dict(zip(paths, recipes, strict=True))
    if missing := {path: recipe for path, recipe in wanted.items() if fresh() or not path.exists()}:
        if len(ids := letter_ids(split(text, "train"))) < CONTEXT:
            raise InputError(f"the training lines hold {len(ids)} characters, and one window needs {CONTEXT}")
        rows = torch.from_numpy(ids).to(device).unfold(0, CONTEXT, 1)
        models, runs = {}, []
        for path, recipe in missing.items():
            models[path] = BlockTransformer(Shape(recipe.block_size), seed=recipe.seed)
            runs.append(training_run(models[path], recipe, rows, path.with_suffix(".checkpoint")))
        train_together(runs, max(recipe.steps for recipe in missing.values()))
        for path, model in models.items():
            model.save(path)
            path.with_suffix(".checkpoint").unlink(missing_ok=True)
    return [BlockTransformer.load(path, device=device) for path in paths]


def fine_tuned(
    arm: BlockTransformer, target: BlockTransformer, *, samples: int = 32_768, steps: int = 1000
) -> BlockTransformer:
    """A copy of `arm`, trained further on windows drawn from `target`, on the device of `target`."""
    student = BlockTransformer(arm.shape, name=f"{arm.name}, fine-tuned")
    student.load_state_dict(arm.state_dict())
    rows = sample(target, samples).to(target.embedding.device)
    train_together([training_run(student, Recipe(1, steps, rate=1e-3), rows)], steps)
    return student.eval()


def _shipped(block_size: int, target: Path) -> None:
    trained(Input("kjv"), [Recipe(block_size, SHIPPED_STEPS)])[0].save(target)


def _shipped_fine_tuned(block_size: int, target: Path) -> None:
    arm, model = (BlockTransformer.load(Input(name).path()) for name in ("kjv-arm", f"kjv-block{block_size}"))
    fine_tuned(arm, model).save(target)


# The recipes that data/registry/tube.toml names.
arm, block4, block8, block16 = (partial(_shipped, size) for size in (1, 4, 8, 16))
arm_tuned4, arm_tuned8, arm_tuned16 = (partial(_shipped_fine_tuned, size) for size in (4, 8, 16))
