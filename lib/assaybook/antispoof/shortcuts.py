"""Nuisance features, which say nothing of how speech was made, and the chain that evens them out.

If one of them separates the classes of a corpus, a model can score well there without detecting anything.
The notebook `antispoof/corpus` runs the audit.
"""

import numpy as np
from scipy import signal

from assaybook.antispoof.clips import SAMPLE_RATE
from assaybook.base.checks import as_array
from assaybook.base.errors import InputError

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


def nuisance_features(clips: np.ndarray) -> dict[str, np.ndarray]:
    """Eight features of each 16 kHz clip in (clips, samples).

    Levels are rounded to 0.1 dB, so that clips of one level tie and rounding error cannot pass for a leak.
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
