"""Training the small block models and their ARM, and the recipes of the shipped weights.

A network this small leaves a GPU idle between launches. So each run's step is captured as a CUDA graph on a
stream of its own, and `train_together` keeps several runs in flight. On a CPU the same step runs directly.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from assaybook.base.devices import choose_device
from assaybook.base.errors import InputError
from assaybook.base.progress import progress
from assaybook.base.seeds import derive_seed
from assaybook.lab import project, trials
from assaybook.lab.grid import fresh
from assaybook.lab.inputs import Input
from assaybook.lab.training import resumable, seeded
from assaybook.studies.tube_text import CONTEXT, split
from assaybook.tube.network import BlockTransformer, Shape
from assaybook.tube.sampling import sample
from assaybook.tube.text import letter_ids

SHIPPED_STEPS = 32_000
WARM_UP = 100
STEPS_BEFORE_CAPTURE = 3


@dataclass(frozen=True)
class Recipe:
    """One training run. The rate warms up, stays flat, and falls to zero over the second half."""

    block_size: int
    steps: int
    seed: int = 0
    batch: int = 64
    rate: float = 5e-3
    decay: float = 0.05

    def rate_at(self, step: int) -> float:
        rising = (step + 1) / min(WARM_UP, 1 + self.steps // 10)
        return self.rate * min(rising, 1.0, 2 * (1 - step / self.steps))


def masked_loss(model: BlockTransformer, clean: Tensor, noise: Tensor) -> Tensor:
    """An unbiased estimate of the any-order negative ELBO per token.

    Each block has k of its L positions masked, with k uniform on 1..L, and their losses weigh L/k.
    `noise` is uniform, (batch, blocks, L + 1): its last column picks the position whose value is the threshold.
    """
    size = model.block_size
    threshold = noise.gather(-1, (noise[..., size:] * size).long())
    masked = noise[..., :size] <= threshold
    weight = (masked * size / masked.sum(-1, keepdim=True)).flatten()
    logits = model.doubled(clean.masked_fill(masked.flatten(1), model.mask_id), clean)
    return -(
        functional.log_softmax(logits.float(), -1).gather(-1, clean[..., None]).flatten() * weight
    ).mean()


class Run:
    """A model in training on the windows `rows`. A step's batch follows from the seed and the step alone."""

    def __init__(self, recipe: Recipe, rows: Tensor, model: BlockTransformer | None = None) -> None:
        self.recipe, self.rows, device = recipe, rows, rows.device
        with seeded(recipe.seed, "initial weights"):
            self.model = (model or BlockTransformer(Shape(recipe.block_size))).to(device)
        self.stream = torch.cuda.Stream(device) if rows.is_cuda else None
        self.graph: torch.cuda.CUDAGraph | None = None
        self.rng = torch.Generator(device)
        self.rate = torch.zeros((), device=device)
        self.chosen = torch.zeros(recipe.batch, dtype=torch.long, device=device)
        self.noise = torch.zeros(
            recipe.batch, CONTEXT // recipe.block_size, recipe.block_size + 1, device=device
        )
        self.optimiser = torch.optim.AdamW(
            self.model.parameters(),
            betas=(0.9, 0.98),
            weight_decay=recipe.decay,
            fused=True,
            capturable=rows.is_cuda,
        )

    def steps(self, checkpoint: Path | None) -> Iterator[None]:
        """Launch one step each time this is advanced, which must happen on `self.stream`."""
        parts = {"model": self.model, "optimiser": self.optimiser}
        remaining = resumable(self.recipe.steps, parts, checkpoint=checkpoint, settings=asdict(self.recipe))
        for taken, step in enumerate(remaining):
            self.rng.manual_seed(derive_seed(self.recipe.seed, "batch", step))
            self.chosen.random_(len(self.rows), generator=self.rng)
            self.noise.uniform_(generator=self.rng)
            self.optimiser.param_groups[0]["lr"] = self.rate.fill_(self.recipe.rate_at(step))
            if self.stream is not None and taken == STEPS_BEFORE_CAPTURE:
                self.graph = torch.cuda.CUDAGraph()
                with torch.cuda.graph(self.graph, stream=self.stream):
                    self._step()
            (self.graph.replay if self.graph else self._step)()
            yield

    def _step(self) -> None:
        with (
            torch.autocast("cuda", torch.bfloat16, cache_enabled=False)
            if self.stream
            else torch.enable_grad()
        ):
            loss = masked_loss(self.model, self.rows[self.chosen], self.noise)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self.optimiser.step()
        self.optimiser.zero_grad()


def train_together(runs: Sequence[Run], checkpoints: Sequence[Path | None]) -> None:
    """Advance every run in turn until all are finished."""
    on_gpu = any(run.stream is not None for run in runs)
    if on_gpu:
        torch.cuda.synchronize()
    rounds = itertools.zip_longest(*map(_on_own_stream, runs, checkpoints, strict=True))
    for _ in progress(rounds, "training", total=max((run.recipe.steps for run in runs), default=0)):
        pass
    if on_gpu:
        torch.cuda.synchronize()


def _on_own_stream(run: Run, checkpoint: Path | None) -> Iterator[None]:
    steps, finished = run.steps(checkpoint), object()
    while True:
        with torch.cuda.stream(run.stream):
            if next(steps, finished) is finished:
                return
        yield


def weights_path(text: Input | Path, recipe: Recipe) -> Path:
    """Where the user's cache keeps a finished run, beside the checkpoint of an unfinished one."""
    run = {"text": trials.describe(text, {}), "library": project.library_hash(), **asdict(recipe)}
    return project.cache_folder() / "tube" / f"{trials.key('weights', 1, run)}.safetensors"


def trained(text: Input | Path | str, recipes: Sequence[Recipe]) -> list[BlockTransformer]:
    """The models of `recipes` on the training lines of `text`: from the cache, resumed, or trained anew."""
    text = text if isinstance(text, Input) else Path(text)
    device, paths = choose_device(), [weights_path(text, recipe) for recipe in recipes]
    missing = {
        path: recipe for path, recipe in zip(paths, recipes, strict=True) if fresh() or not path.exists()
    }
    if missing:
        if len(ids := letter_ids(split(text, "train"))) < CONTEXT:
            raise InputError(f"the training lines hold {len(ids)} characters, and one window needs {CONTEXT}")
        rows = torch.from_numpy(ids).to(device).unfold(0, CONTEXT, 1)
        runs = [Run(recipe, rows) for recipe in missing.values()]
        train_together(runs, [path.with_suffix(".checkpoint") for path in missing])
        for path, run in zip(missing, runs, strict=True):
            run.model.save(path)
            path.with_suffix(".checkpoint").unlink(missing_ok=True)
    return [BlockTransformer.load(path).to(device) for path in paths]


def fine_tuned(
    arm: BlockTransformer,
    target: BlockTransformer,
    *,
    samples: int = 32_768,
    steps: int = 1000,
    seed: int = 0,
) -> BlockTransformer:
    """A copy of `arm`, trained further on windows drawn from `target`."""
    device = choose_device()
    student = BlockTransformer(arm.shape, name=f"{arm.name}, fine-tuned")
    student.load_state_dict(arm.state_dict())
    rows = sample(target.to(device), samples, seed=seed).to(device)
    train_together([Run(Recipe(1, steps, seed, rate=1e-3), rows, student)], [None])
    return student.eval()


def _shipped(block_size: int, target: Path) -> None:
    trained(Input("kjv"), [Recipe(block_size, SHIPPED_STEPS)])[0].save(target)


def _shipped_fine_tuned(block_size: int, target: Path) -> None:
    arm, model = (BlockTransformer.load(Input(name).path()) for name in ("kjv-arm", f"kjv-block{block_size}"))
    fine_tuned(arm, model).save(target)


arm, block4, block8, block16 = (partial(_shipped, size) for size in (1, 4, 8, 16))
arm_tuned4, arm_tuned8, arm_tuned16 = (partial(_shipped_fine_tuned, size) for size in (4, 8, 16))
