"""Everything that the hosts and their branches take from audio, computed once for all conditions and seeds."""

import hashlib
import json
import zipfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from filelock import FileLock
from scipy import sparse

from assaybook.base.errors import InputError
from assaybook.base.files import replacing
from assaybook.base.pretrained import identity
from assaybook.base.progress import progress
from assaybook.base.seeds import generator
from assaybook.datasets.dissonance.encoders import RATE, frozen_encoder
from assaybook.dissonance.conditions import Maps
from assaybook.dissonance.model_inputs import FeatureCache, Features
from assaybook.lab import project
from assaybook.lab.inputs import Input
from assaybook.lab.records import DAMAGE

FORMAT = 1
#: The default audio encoder.
WHISPER = "openai/whisper-tiny"

FARTHEST = 10  # standard deviations at which hosts cut their inputs off, lest one odd clip decide a score


@dataclass(frozen=True, eq=False)
class Excerpts:
    """What a host and its branch are given of some clips, and what they are to predict.

    Taught in :doc:`/notebooks/dissonance/emotion`.

    Attributes
    ----------
    embeddings
        (clips, width): the frozen audio encoder's row for each clip.
    maps
        Each clip's Dissonance Spectrum and constant-Q peaks.
    labels
        Arrays by name. For a `Corpus` they are those of `Corpus.labels`.
    """

    embeddings: np.ndarray
    maps: Maps
    labels: Mapping[str, np.ndarray] = field(default_factory=dict)

    def blurred(self, noise: float) -> Excerpts:
        """Add normal noise, always the same draw, to the targets that are values.

        Parameters
        ----------
        noise
            Its standard deviation, as a multiple of each target's own.

        Returns
        -------
        Excerpts
            The same clips with noisy labels, such as people would give.
        """
        exact, is_value = self.labels["targets"], self.labels["kind"] == "value"
        draws = generator(0, "noise").standard_normal(exact.shape, np.float32)
        noisy = exact + noise * np.nanstd(exact, axis=0) * draws
        return replace(self, labels={**self.labels, "targets": np.where(is_value, noisy, exact)})

    def save(self, path: str | Path) -> None:
        """Write an npz file, atomically.

        Parameters
        ----------
        path
            The file to write.
        """
        maps, peaks = self.maps, self.maps.peaks
        arrays = {"embeddings": self.embeddings, "lengths": maps.lengths, "shape": peaks.shape}
        arrays |= {"spectrum": maps.spectrum.data, "peaks": peaks.data, "where": peaks.indices}
        arrays |= {f"label.{name}": values for name, values in self.labels.items()}
        with replacing(Path(path)) as scratch:
            np.savez(scratch, format=FORMAT, starts=peaks.indptr, allow_pickle=False, **arrays)

    @staticmethod
    def load(source: Input | str | Path) -> Excerpts:
        """Open a file of features. The last two stay in memory, so that trials share them.

        Parameters
        ----------
        source
            A file from `save` or `prepare`, or a registered input, which is made by its recipe if need be.

        Returns
        -------
        Excerpts
            The file's clips.
        """
        path = _made(source) if isinstance(source, Input) else Path(source)
        return _load(path, path.stat().st_mtime_ns)


def _made(wanted: Input) -> Path:
    project.cache_folder().mkdir(parents=True, exist_ok=True)
    with FileLock(project.cache_folder() / f"{wanted.name}.lock"):  # one worker makes it, and the others wait
        if wanted.available and zipfile.is_zipfile(wanted.path()):
            return wanted.path()
        return wanted.rebuild()


@lru_cache(maxsize=2)
def _load(path: Path, modified: int) -> Excerpts:
    try:
        with path.open("rb") as stream, np.load(stream) as archive:
            file = dict(archive)
        version, pattern, shape = file["format"], (file["where"], file["starts"]), tuple(file["shape"])
    except DAMAGE:
        raise InputError(f"{path} is damaged or holds no features; delete it and make it again") from None
    if version != FORMAT:
        raise InputError(f"{path} has format {version}; this assaybook reads {FORMAT}")
    spectrum, peaks = (
        sparse.csr_array((file[name], *pattern), shape=shape) for name in ("spectrum", "peaks")
    )
    labels = {name.removeprefix("label."): file[name] for name in file if name.startswith("label.")}
    return Excerpts(file["embeddings"], Maps(spectrum, peaks, file["lengths"]), labels)


def extract(
    clips: Iterable[np.ndarray],
    *,
    seconds: float = 45.0,
    encoder: str | Path = WHISPER,
    layers: Sequence[int] = (1, 2),
    trust_remote_code: bool = False,
    labels: Mapping[str, np.ndarray] | None = None,
    total: int | None = None,
) -> Excerpts:
    """The features of the first `seconds` of mono clips at 24 kHz.

    Each clip's are cached by its content, so a run that was killed resumes, and the encoder is loaded only if
    a clip is new. `total` is the number of clips, for the progress bar.
    """
    folder = project.cache_folder() / "dissonance"
    features, rows = FeatureCache(folder / "maps", seconds=seconds), []
    weights = identity(encoder) or str(encoder)
    made_by = json.dumps([project.library_hash(), weights, list(layers), trust_remote_code]).encode()
    model = cache(lambda: frozen_encoder(encoder, layers, trust_remote_code=trust_remote_code))

    def embedding(clip: np.ndarray) -> np.ndarray:
        entry = folder / "embeddings" / f"{hashlib.sha256(made_by + clip.tobytes()).hexdigest()}.npz"
        with suppress(*DAMAGE), entry.open("rb") as stream, np.load(stream) as stored:
            return stored["row"]
        row = model()(clip).astype(np.float32)
        with replacing(entry) as scratch:
            np.savez(scratch, row=row)
        return row

    def both(clip: np.ndarray) -> Features:
        clip = np.ascontiguousarray(clip[: round(seconds * RATE)], np.float32)
        found = features.get(clip, RATE)
        rows.append(embedding(clip))
        return found

    maps = Maps.of(map(both, progress(clips, "features", total=total)))
    return Excerpts(np.stack(rows), maps, dict(labels or {}))
