"""Nuisance features, which say nothing of how speech was made, and the chain that evens them out.

If one of them separates the classes of a corpus, a model can score well there without detecting anything.
The notebook `antispoof/corpus` runs the audit.
"""

from typing import Any

import numpy as np
from scipy import signal

from assaybook.antispoof.clips import SAMPLE_RATE
from assaybook.base.checks import as_array
from assaybook.base.errors import InputError
from assaybook.base.seeds import generator

EDGE = 2400  # samples cut from each end, where a vocoder starts and stops
FRAME = 400
LOW_HZ, HIGH_HZ = 70, 7000
LEVEL = 0.04
BLOCK = 32  # clips measured at a time, since their spectra take ten times their memory


def finish(clip: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """What both classes go through last: noise 30 to 40 dB down, a band-pass, the edges cut and one level."""
    noisy = clip + rng.normal(size=len(clip)) * clip.std() * 10 ** (-rng.uniform(30, 40) / 20)
    band = signal.butter(8, [LOW_HZ, HIGH_HZ], "bandpass", fs=SAMPLE_RATE, output="sos")
    kept = signal.sosfiltfilt(band, noisy)[EDGE:-EDGE]
    return np.clip(kept * LEVEL / kept.std(), -1, 1)


def finish_clips(clips: Any, *, seed: int = 0) -> np.ndarray:
    """Pass clips through the chain that evens out the classes of the stand-in corpora.

    It adds noise 30 to 40 dB down, keeps 70 Hz to 7 kHz, cuts 0.15 s from each end and sets one level. Taught in
    :doc:`/notebooks/antispoof/corpus`.

    Parameters
    ----------
    clips
        Waveforms at 16 kHz, (clips, samples), with 5,200 samples or more. None may be silent.
    seed
        Sets the noise.

    Returns
    -------
    numpy.ndarray
        (clips, samples − 4,800), each clip with a standard deviation of 0.04.
    """
    clips, rng = as_array(clips, "clips", ndim=2), generator(seed, "finish")
    if clips.shape[1] < (least := 2 * EDGE + FRAME):
        raise InputError(f"clips need at least {least:,} samples, not {clips.shape[1]}")
    if len(silent := np.flatnonzero(np.ptp(clips, axis=1) == 0)):
        raise InputError(f"clip {silent[0]} is silent, so it has no level to set")
    return np.array([finish(clip, rng) for clip in clips])


def nuisance_features(clips: np.ndarray) -> dict[str, np.ndarray]:
    """Eight features of each clip that say nothing of how its speech was made.

    Decibels are rounded to a tenth, so that clips of one level tie and rounding error cannot pass for a leak.
    Taught in :doc:`/notebooks/antispoof/corpus`.

    Parameters
    ----------
    clips
        Waveforms at 16 kHz, (clips, samples), with 800 samples or more.

    Returns
    -------
    dict
        An array with an entry a clip for each feature. `level` is in dB of full scale. `crest factor`, `noise
        floor`, `offset`, `below 70 Hz` and `above 7 kHz` are in dB of the clip's power. `silent share` is the
        fraction of 25 ms frames that lie 30 dB under the loudest, and `centroid` the spectrum's centre in hertz.

    Examples
    --------
    >>> nuisance_features(0.1 * np.sin(np.arange(8000))[None])["crest factor"]
    array([3.])
    """
    clips = as_array(clips, "clips", ndim=2)
    if clips.shape[1] < 2 * FRAME:
        raise InputError(f"clips need at least {2 * FRAME} samples, not {clips.shape[1]}")
    blocks = [
        _features(block.astype(np.float64)) for block in np.split(clips, range(BLOCK, len(clips), BLOCK))
    ]
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


def _features(clips: np.ndarray) -> dict[str, np.ndarray]:
    power = np.mean(clips**2, axis=1) + 1e-20
    frames = np.mean(clips[:, : clips.shape[1] // FRAME * FRAME].reshape(len(clips), -1, FRAME) ** 2, axis=2)
    hertz, spectrum = signal.periodogram(clips, SAMPLE_RATE, "hann", detrend=False)
    spectrum /= spectrum.sum(1, keepdims=True) + 1e-30
    return {
        "level": _decibels(power),
        "crest factor": _decibels(np.max(clips**2, axis=1) / power),
        "silent share": np.mean(frames < frames.max(1, keepdims=True) * 1e-3, axis=1),
        "noise floor": _decibels(np.quantile(frames, 0.05, axis=1) / power),
        "offset": _decibels(clips.mean(1) ** 2 / power),
        "below 70 Hz": _decibels(spectrum[:, hertz < LOW_HZ].sum(1)),
        "above 7 kHz": _decibels(spectrum[:, hertz > HIGH_HZ].sum(1)),
        "centroid": spectrum @ hertz,
    }


def _decibels(ratio: np.ndarray) -> np.ndarray:
    return np.round(10 * np.log10(ratio + 1e-20), 1)
