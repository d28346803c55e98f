"""Scoring recordings of any length with a trained model.

A model sees clips of one length. A shorter recording is repeated to fill a clip. A longer one is read as a
stream and cut into windows, the last of which ends where the recording does; its score is their mean.
The notebook `antispoof/detect` shows what such a score can and cannot tell.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from os import PathLike
from typing import Any

import numpy as np
import torch
from torch import nn

from assaybook.antispoof.back_end import CLASSES
from assaybook.antispoof.checkpoints import save_detector
from assaybook.antispoof.clips import CLIP_SAMPLES, SAMPLE_RATE, windows
from assaybook.base.audio import audio_blocks, resampled, within_full_scale
from assaybook.base.checks import as_array, real_number, whole_number
from assaybook.base.errors import InputError
from assaybook.base.numbers import Number

BATCH = 16
SILENCE = 1e-4  # a clip with a lower standard deviation, 80 dB under full scale, holds nothing to judge


@dataclass(frozen=True, eq=False)
class Detection(Number):
    """One recording's result, which formats as its score.

    The arrays have an entry for each window that is not silent. Taught in :doc:`/notebooks/antispoof/detect`.

    Attributes
    ----------
    label
        `bonafide` if the score is above the threshold, or else `spoof`. None without a threshold.
    score
        The mean of the windows' scores. Higher is more real.
    threshold
        The threshold used, or None.
    threshold_source
        Where that threshold came from, in words.
    starts
        When each window starts, in seconds.
    spoof_outputs, bonafide_outputs
        The model's two outputs for each window.
    """

    label: str | None
    score: float
    threshold: float | None
    threshold_source: str
    starts: np.ndarray = field(repr=False)
    spoof_outputs: np.ndarray = field(repr=False)
    bonafide_outputs: np.ndarray = field(repr=False)

    @property
    def value(self) -> float:
        """The `score`, which is also what `float(detection)` gives."""
        return self.score

    @property
    def window_scores(self) -> np.ndarray:
        """Each window's bona fide output minus its spoof output."""
        return self.bonafide_outputs - self.spoof_outputs


@dataclass(frozen=True, eq=False)
class Detector:
    """A model that is ready to score recordings. `load` gives one from a file.

    Taught in :doc:`/notebooks/antispoof/detect`.

    Attributes
    ----------
    model
        A torch module from 16 kHz waveforms (batch, samples) to outputs (batch, 2), for spoof and for bona fide.
    clip_samples
        Samples in a window: the length of the clips that it was trained on.
    threshold
        The score above which a recording is labelled bona fide. With None there are no labels.
    threshold_source
        Where that threshold came from, in words.
    """

    model: nn.Module = field(repr=False)
    clip_samples: int = CLIP_SAMPLES
    threshold: float | None = None
    threshold_source: str = "given"

    save = save_detector

    def outputs(self, clips: Any) -> np.ndarray:
        """Run the model on clips of one length, on its own device.

        Parameters
        ----------
        clips
            Waveforms at 16 kHz, (clips, samples).

        Returns
        -------
        numpy.ndarray
            (clips, 2): the outputs for spoof and for bona fide.
        """
        waveforms = torch.tensor(as_array(clips, "clips", ndim=2), dtype=torch.float32)
        device = next(self.model.parameters()).device
        self.model.eval()
        with torch.inference_mode(), full_precision():
            values = torch.cat([self.model(batch.to(device)) for batch in waveforms.split(BATCH)])
        return as_array(values, "the model's output").astype(np.float64)

    def detect(
        self,
        recording: Any,
        sample_rate: float | None = None,
        *,
        threshold: float | None = None,
        max_windows: int | None = None,
    ) -> Detection:
        """Score a recording of any length from 0.25 s up, window by window.

        Parameters
        ----------
        recording
            An audio file, or mono samples between −1 and 1.
        sample_rate
            The rate of those samples, in hertz. A file states its own.
        threshold
            Replaces the detector's own threshold.
        max_windows
            The most windows to score. 1 scores only the start, as published evaluations do.

        Returns
        -------
        Detection
            The score, any label, and each window's outputs.
        """
        if threshold is not None:
            threshold, source = real_number(threshold, "threshold"), "given"
        else:
            threshold, source = self.threshold, "none" if self.threshold is None else self.threshold_source
        limit = None if max_windows is None else whole_number(max_windows, "max_windows")
        name = str(recording) if isinstance(recording, str | PathLike) else "the recording"
        blocks = (within_full_scale(block, name) for block in _blocks(recording, sample_rate))
        cut = windows(blocks, self.clip_samples, name)
        audible = islice(((start, clip) for start, clip in cut if clip.std() >= SILENCE), limit)
        starts: list[int] = []
        outputs = []
        while batch := list(islice(audible, BATCH)):
            starts += [start for start, _ in batch]
            outputs.append(self.outputs(np.stack([clip for _, clip in batch])))
        if not starts:
            raise InputError(f"{name}: is silent")
        spoof, bonafide = np.concatenate(outputs).T
        score = float(np.mean(bonafide - spoof))
        label = None if threshold is None else CLASSES[score > threshold]
        return Detection(label, score, threshold, source, np.array(starts) / SAMPLE_RATE, spoof, bonafide)


@contextmanager
def full_precision() -> Iterator[None]:
    """Make CUDA convolutions repeatable and single-precision; by default they keep ten bits of each number."""
    cudnn: Any = torch.backends.cudnn
    wanted: list[tuple[Any, str, Any]] = [(cudnn, "benchmark", False), (cudnn, "deterministic", True)]
    wanted.append((cudnn.conv, "fp32_precision", "ieee"))
    before = [(part, name, getattr(part, name)) for part, name, _ in wanted]
    try:
        for setting in wanted:
            setattr(*setting)
        yield
    finally:
        for setting in before:
            setattr(*setting)


def _blocks(recording: Any, sample_rate: float | None) -> Iterator[np.ndarray]:
    if isinstance(recording, str | PathLike):
        if sample_rate is not None:
            raise InputError("sample_rate is for samples; a file states its own")
        return audio_blocks(recording, SAMPLE_RATE)
    rate = real_number(sample_rate, "sample_rate", low=1000)
    samples = as_array(recording, "recording", ndim=1).astype(np.float32, copy=False)
    return resampled([samples], rate, SAMPLE_RATE)
