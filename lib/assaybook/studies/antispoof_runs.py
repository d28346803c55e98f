"""One training run of the anti-spoofing study, and the models that it trains."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from assaybook.antispoof.clips import CLIP_SAMPLES, check_clips
from assaybook.antispoof.metrics import det_curve
from assaybook.base.errors import InputError, unknown
from assaybook.datasets.antispoof.scores import labelled
from assaybook.datasets.antispoof.sets import balanced, held_out, open_sets, require_trainable
from assaybook.lab import project
from assaybook.lab.inputs import Input
from assaybook.lab.records import study
from assaybook.lab.training import resumable
from assaybook.lab.trials import describe
lazy from assaybook.antispoof.countermeasure import Countermeasure
lazy from assaybook.antispoof.own_branches import Branch
lazy from assaybook.antispoof.training import Recipe, score, train
lazy from assaybook.base.devices import choose_device
lazy from assaybook.base.seeds import seeded
lazy from assaybook.datasets.antispoof.features import digest, examples

__all__ = ["CONFIGURATIONS", "MINIATURE", "SHORTENED", "TOY", "run_settings", "training_run"]

#: The paper's seven configurations: for each name, the `branches` of both attention layers.
CONFIGURATIONS = {
    "baseline": [],
    "GATv2": ["gatv2"],
    "LearnT": ["learned_temperature"],
    "MT": ["multi_temperature"],
    "fixed-T control": ["fixed_temperature"],
    "GATv2+MT": ["gatv2", "multi_temperature"],
    "GATv2+LearnT": ["gatv2", "learned_temperature"],
}
#: Arguments of `training_run` for a model that trains on a CPU. Its own defaults are the paper's.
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
#: Arguments of `training_run` for a run of a second or two on `toy_corpus`, with a spectrogram for an encoder.
TOY = {
    "front_end": "spectrogram",
    "size": "slim",
    "blocks": "residual",
    "clip_samples": 4000,
    "epochs": 4,
    "batch_size": 8,
    "learning_rate": 1e-2,
    "check_every": 4,
}
BUNDLED = MINIATURE | {"corpora": (Input("asterisk-spoofs"),), "layers": 1}
#: Arguments of a run of two steps. Each record holds one beside its long runs, so that the tests can repeat it.
SHORTENED = BUNDLED | {
    "branches": ["gatv2", "learned_temperature", "multi_temperature"],
    "clip_samples": 16_000,
    "clips_per_set": 8,
    "epochs": 1,
    "batch_size": 4,
}
SCALES: dict[str, dict[str, Any]] = {
    "book": MINIATURE | {"corpora": (Input("librispeech-spoofs"),)},
    "classroom": BUNDLED | {"clip_samples": 8000, "clips_per_set": 64, "epochs": 10, "batch_size": 8},
    "paper": {},
}


def run_settings(scale: str, corpora: Sequence[str | Path] = (), **changes: Any) -> dict[str, Any]:
    """The model and data of one scale, as arguments of `training_run`.

    Taught in :doc:`/notebooks/antispoof/main_table`.

    Parameters
    ----------
    scale
        `paper` is XLS-R-300M, and needs `corpora`. `book` is `MINIATURE` on the LibriSpeech stand-in. `classroom`
        is one layer of that encoder, on 64 half-second clips from each set of the bundled corpus.
    corpora
        Folders of labelled speech, in place of the scale's own corpus. They must hold a set to test on.
    **changes
        Other arguments of `training_run`; None keeps the scale's value. More `training_clips` than the scale
        takes from a set raise that limit, for the test sets too.

    Returns
    -------
    dict
        The arguments. `corpora` is a tuple, which `cases` holds fixed.

    Examples
    --------
    >>> run_settings("classroom", training_clips=100)["clips_per_set"]
    100
    """
    if scale not in SCALES:
        raise unknown("scale", scale, SCALES)
    changes = {name: value for name, value in changes.items() if value is not None}
    settings = SCALES[scale] | changes
    if changes.get("front_end", "spectrogram") != "spectrogram" and Path(changes["front_end"]).is_dir():
        settings["front_end"] = Path(changes["front_end"])
    if settings.get("clips_per_set") and "training_clips" in changes:
        settings["clips_per_set"] = max(settings["clips_per_set"], changes["training_clips"])
    if corpora:
        settings["corpora"] = tuple(Path(folder) for folder in corpora)
        held_out(open_sets(settings["corpora"]))  # refuse before any training
    if "corpora" not in settings:
        raise InputError("the paper's scale needs `corpora`: the folders of its five data sets")
    return settings


@study(name="antispoof.training_run", version=1, rtol=1e-2, atol=1e-2, jumpy=("*eer*",))
def training_run(
    *,
    corpora: Sequence[Input | Path],
    branches: Sequence[Branch] = (),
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

    The defaults are the paper's. It runs on a CUDA GPU if there is one, and a run that was killed resumes from the
    cache. Taught in :doc:`/notebooks/antispoof/main_table`.

    Parameters
    ----------
    corpora
        Registered inputs or folders, as for `open_sets`.
    branches
        The branches of both attention layers, the paper's or your own, as for `GraphAttention`.
    seed
        Sets the first weights, the order of the clips and the dropout.
    front_end, layers, lora_rank, frozen_stem, size, blocks
        The model, as for `Countermeasure`.
    clip_samples
        Samples of each clip, at 16 kHz. A recording is cut, or repeated, to this length.
    epochs
        Passes over the training set.
    batch_size
        Clips in a step of AdamW.
    learning_rate
        The peak learning rate, which `rate_factor` scales at each step.
    check_every
        Epochs between measurements of the development EER. The last epoch is measured too.
    clips_per_set, training_clips
        The most clips to take from every set, and from `train`, half from each class. None takes all.
    save_to
        A new `.safetensors` file for the trained detector.

    Returns
    -------
    dict
        `epoch`, `dev_eer` and `threshold` of the chosen checkpoint, and the count of `trained_parameters`. For each
        test set, `eer_<set>` as a fraction, and `scores_<set>` with `bonafide_<set>` in the order of its key file.
        With a value for the start and for each epoch, NaN where none was measured: `path_epoch`, `path_loss`,
        `path_dev_eer`, and `path_spectral_<reading>` and `path_temporal_<reading>` for `GraphAttention.readings`.
    """
    recipe = Recipe(clip_samples, epochs, batch_size, learning_rate, check_every)
    if save_to is not None and (Path(save_to).exists() or Path(save_to).suffix != ".safetensors"):
        raise InputError(f"save_to must be a new file that ends in .safetensors, not {save_to}")
    sets = {name: balanced(clips, clips_per_set) for name, clips in open_sets(corpora).items()}
    require_trainable(sets)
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
    training = examples(sets.pop("train"), model.front_end, clip_samples)
    development = examples(sets.pop("dev"), model.front_end, clip_samples)
    code = project.library_hash(), describe(branches, {})  # a user's branch by the hash of its code
    run = digest(model.design, recipe, seed, training.name, development.name, code)
    checkpoint = project.cache_folder() / "antispoof" / f"run-{run}.safetensors"
    resume = partial(resumable, checkpoint=checkpoint)
    trained = train(model, training, development, recipe, seed=seed, resume=resume)
    if save_to is not None:
        trained.detector.save(save_to)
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
