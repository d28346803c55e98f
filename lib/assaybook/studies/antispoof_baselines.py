"""What a trained detector must beat: nuisance features, a linear probe and the published checkpoints."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
lazy import torch
lazy from sklearn.linear_model import LogisticRegression
lazy from sklearn.pipeline import make_pipeline
lazy from sklearn.preprocessing import StandardScaler

from assaybook.antispoof.attacks import ATTACKS
from assaybook.antispoof.clips import CLIP_SAMPLES, SAMPLE_RATE, read_clips
from assaybook.antispoof.shortcuts import nuisance_features
from assaybook.base.audio import audio_files, read_audio
from assaybook.base.devices import choose_device
from assaybook.base.errors import InputError
from assaybook.base.progress import progress
from assaybook.base.seeds import generator, seeded
from assaybook.datasets.antispoof.scores import labelled
from assaybook.datasets.antispoof.sets import balanced, held_out, open_sets
from assaybook.lab.inputs import Input
from assaybook.lab.records import study
lazy from assaybook.antispoof.checkpoints import load
lazy from assaybook.antispoof.countermeasure import make_front_end
lazy from assaybook.antispoof.detection import Detector
lazy from assaybook.antispoof.raw import RawAasist
lazy from assaybook.datasets.antispoof.features import examples

__all__ = ["nuisances", "probe_scores", "published_scores", "spliced_recording"]

SHORT_CLIP_SAMPLES = 8000  # for the untrained detector


@study(name="antispoof.spliced_recording", version=1, rtol=1e-2, atol=0.05)
def spliced_recording(
    *, checkpoint: Input | None, speech: Input, speaker: int, attack: str | None
) -> dict[str, Any]:
    """Score 24 s of one reader's speech, in six windows, with the fourth replaced by a vocoder's copy.

    Taught in :doc:`/notebooks/antispoof/detect`.

    Parameters
    ----------
    checkpoint
        The detector's weights. None is an untrained AASIST-L on clips of 0.5 s, which needs no download.
    speech
        Recordings in a folder for each reader, as LibriSpeech has them. Of a zipped corpus, the real clips are read,
        and each set counts as a reader.
    speaker
        The reader's place among the sorted folders, from 0.
    attack
        The vocoder, as for `vocode`. None leaves the recording untouched.

    Returns
    -------
    dict
        The `reader`'s name, the recording's `score`, and the `starts` in seconds and scores (`windows`) of its
        windows.
    """
    files = _real_speech(speech)
    folder = sorted({file.parent for file in files})[speaker]
    recordings = [read_audio(file, SAMPLE_RATE) for file in files if file.is_relative_to(folder)]
    detector, length = _detector(checkpoint)
    samples = np.concatenate(recordings)[: 6 * length]
    if attack:
        window = samples[3 * length : 4 * length]
        copy = ATTACKS[attack](window.astype(np.float64), generator(0, speaker, attack))
        window[:] = copy * window.std() / copy.std()
    found = detector.detect(samples, SAMPLE_RATE)
    return {
        "reader": folder.name,
        "score": found.score,
        "starts": found.starts,
        "windows": found.window_scores,
    }


@study(name="antispoof.nuisances", version=1, rtol=1e-3, atol=0.11)
def nuisances(*, corpus: Input | Path, name: str, clips_per_set: int, clip_samples: int) -> dict[str, Any]:
    """Measure the nuisance features of the clips in one set of a corpus.

    Taught in :doc:`/notebooks/antispoof/corpus`.

    Parameters
    ----------
    corpus
        A registered input or a folder.
    name
        The set's name.
    clips_per_set
        The most clips to take, half from each class.
    clip_samples
        Samples of each clip, at 16 kHz.

    Returns
    -------
    dict
        Arrays with an entry a clip: the labels `bonafide`, and each of the eight `nuisance_features`.
    """
    clips = balanced(open_sets([corpus])[name], clips_per_set)
    features = nuisance_features(read_clips(clips.path, clip_samples))
    labels = {"bonafide": clips.bonafide.to_numpy(bool)}
    return labels | {feature: values.astype(np.float32) for feature, values in features.items()}


@study(name="antispoof.published_scores", version=1, rtol=1e-2, atol=0.05)
def published_scores(*, corpus: Input | Path, checkpoint: Input | None, clips_per_set: int) -> dict[str, Any]:
    """Score each test set of a corpus with published weights. Clips are cut or repeated to 4 s.

    Taught in :doc:`/notebooks/antispoof/corpus`.

    Parameters
    ----------
    corpus
        A registered input or a folder.
    checkpoint
        The weights, such as `Input("AASIST")`. None is an untrained AASIST-L on clips of 0.5 s, which needs no
        download.
    clips_per_set
        The most clips to take from each set, half from each class.

    Returns
    -------
    dict
        `scores_<set>` and `bonafide_<set>` for each test set, which `scores_by_set` reads.
    """
    detector, length = _detector(checkpoint)
    outputs: dict[str, Any] = {}
    for name, clips in progress(held_out(open_sets([corpus])).items(), "scoring"):
        clips = balanced(clips, clips_per_set)
        scores = np.diff(detector.outputs(read_clips(clips.path, length)))[:, 0]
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
    """Fit a linear probe on the set `train`, and score each test set with it.

    The probe is a logistic regression on the mean and standard deviation over time of a frozen encoder's features.
    Taught in :doc:`/notebooks/antispoof/main_table`.

    Parameters
    ----------
    corpus
        A registered input, a folder, or a list of folders.
    front_end, layers
        The encoder and how many of its layers to keep, as for `Countermeasure`.
    clip_samples
        Samples of each clip, at 16 kHz.
    clips_per_set, training_clips
        The most clips to take from every set, and from `train`, half from each class. None takes all.

    Returns
    -------
    dict
        `scores_<set>` and `bonafide_<set>` for each test set, which `scores_by_set` reads.
    """
    sets = open_sets(corpus if isinstance(corpus, list) else [corpus])
    sets = {name: balanced(clips, clips_per_set) for name, clips in sets.items()}
    if "train" not in sets:
        raise InputError(f"the probe needs a set called 'train'; the corpus has {', '.join(sets)}")
    tests, training = held_out(sets), balanced(sets["train"], training_clips)
    encoder = make_front_end(front_end, layers=layers, lora_rank=0).to(choose_device())

    def pooled(clips: pd.DataFrame) -> Iterator[np.ndarray]:
        features = examples(clips, encoder, clip_samples)
        for rows in features.batches(16):
            yield torch.cat(torch.std_mean(features.load(rows), dim=1), dim=1).cpu().double().numpy()

    probe = make_pipeline(StandardScaler(), LogisticRegression(tol=1e-8, max_iter=1000))
    probe.fit(np.concatenate(list(pooled(training))), training.bonafide)
    outputs: dict[str, Any] = {}
    for name, clips in tests.items():
        scores = np.concatenate([probe.decision_function(batch) for batch in pooled(clips)])
        outputs |= labelled(name, scores, clips)
    return outputs


def _real_speech(speech: Input) -> list[Path]:
    if speech.path().is_dir():
        return audio_files(speech.path())
    return [Path(file) for clips in open_sets([speech]).values() for file in clips.path[clips.bonafide]]


def _detector(checkpoint: Input | None) -> tuple[Detector, int]:
    """The detector, and how many samples to give it at a time."""
    if checkpoint:
        return load(checkpoint.path()), CLIP_SAMPLES
    with seeded(0, "untrained"):
        model = RawAasist("AASIST-L").eval()
    # With their first statistics, the batch norms would give every clip almost the same score.
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm1d | torch.nn.BatchNorm2d):
            layer.train().momentum = 1.0
    noise = generator(0, "untrained").normal(scale=0.05, size=(2, SHORT_CLIP_SAMPLES))
    with torch.enable_grad():  # without gradients the model takes a fast path, which gathers no statistics
        model(torch.tensor(noise, dtype=torch.float32))
    return Detector(model.eval(), SHORT_CLIP_SAMPLES), SHORT_CLIP_SAMPLES
