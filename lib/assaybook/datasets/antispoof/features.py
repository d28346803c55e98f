"""A set of clips as the training loop reads it, with each clip's frozen features computed once."""

import hashlib
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from filelock import FileLock
from torch import Tensor

from assaybook.antispoof.clips import read_clips
from assaybook.antispoof.countermeasure import FrontEnd
from assaybook.antispoof.detection import full_precision
from assaybook.antispoof.training import Examples
from assaybook.base.files import content_hash, replacing
from assaybook.base.progress import progress
from assaybook.lab import project

LARGEST_CACHE_BYTES = 2**31  # for one set; a larger one is encoded again in every epoch


def examples(clips: pd.DataFrame, front_end: FrontEnd, clip_samples: int) -> Examples:
    """A set as the training loop reads it, with the front end's frozen output kept in the cache if it fits."""
    paths, bonafide = clips.path.to_numpy(), clips.bonafide.to_numpy(bool)
    name = digest([content_hash(Path(path)) for path in paths], bonafide.tobytes())
    device = next(chain(front_end.parameters(), front_end.buffers())).device

    def encode(rows: np.ndarray) -> Tensor:
        with full_precision():
            return front_end.frozen(torch.from_numpy(read_clips(paths[rows], clip_samples)).to(device))

    direct = Examples(name, bonafide, encode)
    if not front_end.frozen_stages:
        return direct
    key = digest(
        name,
        clip_samples,
        front_end.fingerprint,
        front_end.frozen_stages,
        project.library_hash(),
    )
    file = project.cache_folder() / "antispoof" / f"features-{key}.npy"
    file.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(file.with_suffix(".lock")):
        if not _is_whole(file):
            first = encode(np.arange(1))[0]
            if first.nbytes * len(paths) > LARGEST_CACHE_BYTES:
                return direct
            with replacing(file) as scratch:
                _write_features(scratch, direct, tuple(first.shape))
    stored = np.load(file, mmap_mode="r")
    return Examples(name, bonafide, lambda rows: torch.from_numpy(stored[rows]))


def digest(*parts: object) -> str:
    """A short name for whatever `parts` print as."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def _is_whole(file: Path) -> bool:
    try:
        np.load(file, mmap_mode="r")
    except OSError, ValueError, EOFError:
        return False
    return True


def _write_features(file: Path, source: Examples, shape: tuple[int, ...]) -> None:
    header = {"descr": "<f4", "fortran_order": False, "shape": (len(source.bonafide), *shape)}
    # A memory map would outlive an error, and Windows could then not delete its file.
    with file.open("wb") as stream:
        np.lib.format.write_array_header_1_0(stream, header)
        # Two clips at a time keep the convolutions' activations small, which is faster on a CPU.
        for rows in progress(source.batches(2), "encoding"):
            stream.write(source.load(rows).cpu().numpy().astype("<f4").tobytes())
