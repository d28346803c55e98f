"""What a trained detector must beat: nuisance features, a linear probe and the published checkpoints."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from assaybook.antispoof.attacks import ATTACKS
from assaybook.antispoof.clips import CLIP_SAMPLES, SAMPLE_RATE, read_clips
from assaybook.antispoof.shortcuts import nuisance_features
from assaybook.base.audio import audio_files, read_audio
from assaybook.base.errors import InputError
from assaybook.base.progress import progress
from assaybook.base.seeds import generator
from assaybook.lab.inputs import Input
from assaybook.lab.records import study
from assaybook.studies.antispoof_sets import balanced, held_out, labelled, open_sets


@study(name="antispoof.spliced_recording", version=1, rtol=1e-2, atol=0.05)
def spliced_recording(
    *, checkpoint: Input, speech: Input, speaker: int, attack: str | None
) -> dict[str, Any]:
    """Score six windows of the `speaker`-th LibriSpeech reader, with the fourth replaced by `attack`'s copy."""
    from assaybook.antispoof.checkpoints import load_detector

    folder = sorted({file.parent for file in audio_files(speech.path())})[speaker]
    samples = np.concatenate([read_audio(file, SAMPLE_RATE) for file in audio_files(folder)])[
        : 6 * CLIP_SAMPLES
    ]
    if attack:
        window = samples[3 * CLIP_SAMPLES : 4 * CLIP_SAMPLES]
        copy = ATTACKS[attack](window.astype(np.float64), generator(0, speaker, attack))
        window[:] = copy * window.std() / copy.std()
    found = load_detector(checkpoint.path()).detect(samples, SAMPLE_RATE)
    return {
        "reader": folder.name,
        "score": found.score,
        "starts": found.starts,
        "windows": found.window_scores,
    }


@study(name="antispoof.nuisances", version=1, rtol=1e-3, atol=0.11)
def nuisances(*, corpus: Input | Path, name: str, clips_per_set: int, clip_samples: int) -> dict[str, Any]:
    """The `nuisance_features` of the clips in one set, with their `bonafide` labels."""
    clips = balanced(open_sets([corpus])[name], clips_per_set)
    features = nuisance_features(read_clips(clips.path, clip_samples))
    labels = {"bonafide": clips.bonafide.to_numpy(bool)}
    return labels | {feature: values.astype(np.float32) for feature, values in features.items()}


@study(name="antispoof.published_scores", version=1, rtol=1e-2, atol=0.05)
def published_scores(*, corpus: Input | Path, checkpoint: Input, clips_per_set: int) -> dict[str, Any]:
    """A published checkpoint's `scores_<set>` on each test set, whose clips are cut or repeated to 4 s."""
    from assaybook.antispoof.checkpoints import load_detector

    detector = load_detector(checkpoint.path())
    outputs: dict[str, Any] = {}
    for name, clips in progress(held_out(open_sets([corpus])).items(), "scoring"):
        clips = balanced(clips, clips_per_set)
        scores = np.diff(detector.outputs(read_clips(clips.path, CLIP_SAMPLES)))[:, 0]
        outputs |= labelled(name, scores, clips)
    return outputs


@study(name="antispoof.probe_scores", version=1, rtol=1e-2, atol=0.05)
def probe_scores(
    *,
    corpus: Input | Path | list[Path],
    front_end: str | Path,
    layers: int | None,
    clip_samples: int,
    clips_per_set: int | None,
    training_clips: int | None,
) -> dict[str, Any]:
    """`scores_<set>` of a logistic regression on the mean and SD over time of a frozen encoder's features."""
    import torch
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    from assaybook.antispoof.wav2vec import Wav2VecFrontEnd
    from assaybook.base.devices import choose_device
    from assaybook.studies.antispoof_data import examples

    sets = open_sets(corpus if isinstance(corpus, list) else [corpus])
    sets = {name: balanced(clips, clips_per_set) for name, clips in sets.items()}
    if "train" not in sets:
        raise InputError(f"the probe needs a set called 'train'; the corpus has {', '.join(sets)}")
    tests, training = held_out(sets), balanced(sets["train"], training_clips)
    encoder = Wav2VecFrontEnd(front_end, layers=layers, lora_rank=0).to(choose_device())

    def pooled(clips: pd.DataFrame) -> Iterator[np.ndarray]:
        features = examples(clips, encoder, clip_samples)
        for rows in features.batches(16):
            yield torch.cat(torch.std_mean(features.load(rows), dim=1), dim=1).cpu().double().numpy()

    probe = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-8, max_iter=1000))
    probe.fit(np.concatenate(list(pooled(training))), training.bonafide)
    outputs: dict[str, Any] = {}
    for name, clips in tests.items():
        outputs |= labelled(name, np.concatenate(list(map(probe.decision_function, pooled(clips)))), clips)
    return outputs
