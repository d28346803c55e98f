"""Copy-synthesis: vocoders that take a 16 kHz clip apart and rebuild it, at the same length.

The copy has the original's speaker, words and room, so the vocoder is all that tells the two apart.
"""

import importlib.machinery
import importlib.util
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import linalg, signal

from assaybook.antispoof.clips import SAMPLE_RATE
from assaybook.base.checks import as_array
from assaybook.base.errors import InputError, unknown
from assaybook.base.seeds import generator

FRAME, HOP = 1024, 256


def griffin_lim(clip: np.ndarray, rng: np.random.Generator, *, mels: int | None = None) -> np.ndarray:
    """Keep the spectrogram's magnitudes, through `mels` bands if given, and guess the phases in 16 rounds."""
    frames = {"nperseg": FRAME, "noverlap": FRAME - HOP}
    magnitudes = np.abs(signal.stft(clip, **frames)[2])
    if mels:
        bands, inverse = _mel_bands(mels)
        magnitudes = np.maximum(inverse @ (bands @ magnitudes), 0)
    spectrum = np.exp(2j * np.pi * rng.random(magnitudes.shape))
    for _ in range(16 + 1):
        rebuilt = signal.istft(magnitudes * spectrum / (np.abs(spectrum) + 1e-12), **frames)[1][: len(clip)]
        spectrum = signal.stft(rebuilt, **frames)[2]
    return rebuilt


def world(clip: np.ndarray, rng: np.random.Generator, *, semitones: float = 0.0) -> np.ndarray:
    """The WORLD vocoder (Morise et al., 2016), with the pitch moved up or down by `semitones`."""
    vocoder = _pyworld()
    pitch, envelope, aperiodicity = vocoder.wav2world(clip.astype(np.float64), SAMPLE_RATE)
    pitch *= 2 ** (rng.choice([-1, 1]) * semitones / 12)
    return vocoder.synthesize(pitch, envelope, aperiodicity, SAMPLE_RATE)[: len(clip)]


def mcadams(clip: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Voice disguise (Patino et al., 2021): raise the angles of each frame's LPC poles to a power near 0.8."""
    size, order, power = 320, 20, rng.uniform(0.75, 0.9)
    window = np.sqrt(signal.get_window("hann", size))
    padded = np.pad(clip, size)
    rebuilt = np.zeros(len(padded))
    for start in range(0, len(padded) - size + 1, size // 2):
        frame = padded[start : start + size] * window
        lags = np.correlate(frame, frame, "full")[size - 1 : size + order]
        lags[0] += 1e-6 * lags[0] + 1e-12
        predictor = np.r_[1, -linalg.solve_toeplitz(lags[:-1], lags[1:])]
        poles = np.roots(predictor)
        angles = np.angle(poles)
        moved = np.where(
            poles.imag == 0, poles, np.abs(poles) * np.exp(1j * np.sign(angles) * np.abs(angles) ** power)
        )
        output = signal.lfilter(predictor, np.poly(moved).real, frame)
        rebuilt[start : start + size] += window * output * frame.std() / (output.std() + 1e-12)
    return rebuilt[size:-size]


ATTACKS: dict[str, Callable[[np.ndarray, np.random.Generator], np.ndarray]] = {
    "world": world,
    "mel-griffin-lim": partial(griffin_lim, mels=80),
    "shifted-world": partial(world, semitones=3.0),
    "griffin-lim": griffin_lim,
    "mcadams": mcadams,
}


def vocode(clips: Any, attack: str, *, seed: int = 0) -> np.ndarray:
    """Spoofs made from real speech: each clip taken apart and rebuilt by a vocoder.

    Taught in :doc:`/notebooks/antispoof/corpus`.

    Parameters
    ----------
    clips
        Waveforms at 16 kHz, (clips, samples), with 1,024 samples or more.
    attack
        `griffin-lim` guesses the phases of a spectrogram, and `mel-griffin-lim` those of one with 80 mel bands.
        `mcadams` moves the resonances. `world` is the WORLD vocoder, and `shifted-world` also moves the pitch by
        three semitones; these two need pyworld.
    seed
        Sets the vocoder's random choices.

    Returns
    -------
    numpy.ndarray
        The copies, (clips, samples).
    """
    if attack not in ATTACKS:
        raise unknown("attack", attack, ATTACKS)
    clips, rng = as_array(clips, "clips", ndim=2).astype(np.float64), generator(seed, attack)
    if clips.shape[1] < FRAME:
        raise InputError(f"clips need at least {FRAME:,} samples, not {clips.shape[1]}")
    return np.array([ATTACKS[attack](clip, rng) for clip in clips])


@cache
def _mel_bands(count: int) -> tuple[np.ndarray, np.ndarray]:
    mel = np.log1p(np.fft.rfftfreq(FRAME, 1 / SAMPLE_RATE) / 700)
    position = mel / mel[-1] * (count + 1)
    bands = np.maximum(1 - np.abs(position - np.arange(1, count + 1)[:, None]), 0)
    return bands, np.linalg.pinv(bands)


@cache
def _pyworld() -> Any:
    """pyworld's compiled module by itself: the package around it imports pkg_resources, which is gone."""
    package = importlib.util.find_spec("pyworld")
    if package is None:
        raise InputError("the WORLD vocoder needs `pip install pyworld`")
    spec: Any = importlib.machinery.PathFinder.find_spec(
        "pyworld.pyworld", package.submodule_search_locations
    )
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
