"""One training run of the anti-spoofing study, and the configurations that it compares."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from assaybook.antispoof.clips import CLIP_SAMPLES, check_clips
from assaybook.antispoof.metrics import det_curve
from assaybook.base.errors import InputError
from assaybook.lab import project
from assaybook.lab.inputs import Input
from assaybook.lab.records import study
from assaybook.studies.antispoof_sets import balanced, labelled, open_sets

# The paper's seven configurations.
CONFIGURATIONS = {
    "baseline": [],
    "GATv2": ["gatv2"],
    "LearnT": ["learned_temperature"],
    "MT": ["multi_temperature"],
    "fixed-T control": ["fixed_temperature"],
    "GATv2+MT": ["gatv2", "multi_temperature"],
    "GATv2+LearnT": ["gatv2", "learned_temperature"],
}
# Arguments of `training_run` for a CPU. Its own defaults are the paper's.
MINIATURE = {
    "front_end": "facebook/wav2vec2-base-960h",
    "layers": 2,
    "frozen_stem": True,
    "size": "slim",
    "blocks": "residual",
    "clip_samples": 32_400,
    "epochs": 8,
    "learning_rate": 2e-3,
    "clips_per_set": 400,
    "training_clips": 280,
}


@study(name="antispoof.training_run", version=1, rtol=1e-2, atol=1e-2, jumpy=("*eer*",))
def training_run(
    *,
    corpora: Sequence[Input | Path],
    branches: Sequence[str] = (),
    seed: int = 0,
    front_end: str | Path = "facebook/wav2vec2-xls-r-300m",
    layers: int | None = None,
    lora_rank: int = 16,
    frozen_stem: bool = False,
    size: str = "full",
    blocks: str = "res2net",
    clip_samples: int = CLIP_SAMPLES,
    epochs: int = 30,
    batch_size: int = 16,
    learning_rate: float = 1e-4,
    check_every: int = 2,
    clips_per_set: int | None = None,
    training_clips: int | None = None,
    save_to: str | None = None,
) -> dict[str, Any]:
    """Train on the set `train`, choose the checkpoint on `dev`, and score every other set.

    It runs on a CUDA GPU if there is one. A run that was killed resumes from the cache. `clips_per_set`
    shortens every set, and `training_clips` the set `train`.
    `save_to` is a new `.safetensors` file for the trained detector.

    Returns
    -------
    `epoch` and `dev_eer` of the chosen checkpoint, its `threshold`, and `trained_parameters`. For each test
    set, `eer_<set>`, and `scores_<set>` with `bonafide_<set>` in the order of its key file. For each column
    of `Trained.history`, `path_<column>`.
    """
    # These load torch, which a page that only reads recorded runs can do without.
    from assaybook.antispoof.checkpoints import save_detector
    from assaybook.antispoof.countermeasure import Countermeasure
    from assaybook.base.devices import choose_device
    from assaybook.lab.training import seeded
    from assaybook.studies.antispoof_data import examples
    from assaybook.studies.antispoof_training import Recipe, digest, score, train

    recipe = Recipe(clip_samples, epochs, batch_size, learning_rate, check_every)
    if save_to is not None and (Path(save_to).exists() or Path(save_to).suffix != ".safetensors"):
        raise InputError(f"save_to must be a new file that ends in .safetensors, not {save_to}")
    sets = {name: balanced(clips, clips_per_set) for name, clips in open_sets(corpora).items()}
    _check_sets(sets)
    sets["train"] = balanced(sets["train"], training_clips)
    check_clips([path for clips in sets.values() for path in clips.path], clip_samples)
    with seeded(seed, "weights"):
        model = Countermeasure(
            front_end,
            layers=layers,
            lora_rank=lora_rank,
            frozen_stem=frozen_stem,
            branches=branches,
            size=size,
            blocks=blocks,
        )
    model.to(choose_device())
    training, development = (
        examples(sets.pop(name), model.front_end, clip_samples) for name in ("train", "dev")
    )
    run = digest(model.design, recipe, seed, training.name, development.name, project.library_hash())
    checkpoint = project.cache_folder() / "antispoof" / f"run-{run}.safetensors"
    trained = train(model, training, development, recipe, seed=seed, checkpoint=checkpoint)
    if save_to is not None:
        save_detector(trained.detector, save_to)
    outputs: dict[str, Any] = {
        "epoch": trained.epoch,
        "dev_eer": trained.dev_eer,
        "threshold": trained.detector.threshold,
        "trained_parameters": sum(weight.numel() for weight in model.parameters() if weight.requires_grad),
    }
    for name, clips in sets.items():
        test = examples(clips, model.front_end, clip_samples)
        scores = score(model, test, batch_size)
        outputs[f"eer_{name}"] = det_curve(scores[test.bonafide], scores[~test.bonafide]).eer().value
        outputs |= labelled(name, scores, clips)
    checkpoint.unlink(missing_ok=True)
    return outputs | {f"path_{name}": column.to_numpy(np.float32) for name, column in trained.history.items()}


def _check_sets(sets: dict[str, pd.DataFrame]) -> None:
    if not {"train", "dev"} <= set(sets):
        raise InputError(f"training needs sets called 'train' and 'dev'; the corpora have {', '.join(sets)}")
    for name, clips in sets.items():
        if clips.bonafide.nunique() < 2:
            raise InputError(f"set {name!r} needs both bona fide clips and spoofs")
