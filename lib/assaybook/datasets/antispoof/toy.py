"""A made-up corpus on which a detector trains in a second or two."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.io import wavfile

from assaybook.antispoof.clips import SAMPLE_RATE
from assaybook.base.seeds import generator
from assaybook.datasets.antispoof.sets import cached_folder
from assaybook.lab import project

SAMPLES = 4000
CLIPS = {"train": 32, "dev": 16, "test": 32}
# The range in which a clip's harmonics end, in hertz.
TOP_HZ = {"bonafide": (4000, 8000), "spoof": (1000, 5000)}


def toy_corpus() -> Path:
    """A corpus of hums, whose spoofs tend to lack the upper harmonics. It is always the same.

    A real hum's harmonics end between 4 and 8 kHz, and a spoof's between 1 and 5 kHz. So on many such clips, no
    detector has an EER much below one in eight. Taught in :doc:`/notebooks/antispoof/main_table`.

    Returns
    -------
    pathlib.Path
        A folder in the cache, with the sets `train`, `dev` and `test`. They have 32, 16 and 32 clips of 0.25 s.

    Examples
    --------
    >>> sorted(folder.name for folder in toy_corpus().iterdir())
    ['dev', 'test', 'train']
    """
    return cached_folder(f"toy-{project.library_hash()[:16]}", _write_sets)


def _write_sets(root: Path) -> None:
    for name, count in CLIPS.items():
        (root / name).mkdir(parents=True)
        files = [f"{index}.wav" for index in range(count)]
        labels = list(TOP_HZ) * (count // 2)
        for file, label in zip(files, labels, strict=True):
            wavfile.write(root / name / file, SAMPLE_RATE, _hum(label, generator(0, "toy", name, file)))
        pd.DataFrame({"file": files, "label": labels}).to_csv(root / name / "meta.csv", index=False)


def _hum(label: str, rng: np.random.Generator) -> np.ndarray:
    pitch, top = rng.uniform(100, 250), rng.uniform(*TOP_HZ[label])
    harmonics, times = np.arange(pitch, top, pitch), np.arange(SAMPLES) / SAMPLE_RATE
    phases = 2 * np.pi * (np.outer(times, harmonics) + rng.random(len(harmonics)))
    hum = np.sin(phases).sum(axis=1)
    return (0.04 * hum / hum.std() + 0.004 * rng.normal(size=SAMPLES)).astype(np.float32)
