"""What the branch is fed in each condition of the comparison, from features that are computed once.

Only spectral peaks are not zero, so a data set's maps are held sparse, and made dense a batch at a time.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from assaybook.base.checks import whole_number
from assaybook.base.errors import InputError, unknown
from assaybook.base.seeds import generator
from assaybook.dissonance.kernel import relation_kernel
from assaybook.dissonance.model_inputs import Features
from assaybook.dissonance.relations import relate

KINDS = ("gaussian", "cqt", "ds", "random_kernel")


def random_kernel(seed: int = 0, bins_per_octave: int = 72) -> np.ndarray:
    """A control for the kernel: its values, dealt out to other intervals. Unison and octave stay at zero.

    Taught in :doc:`/notebooks/dissonance/ablations`.

    Parameters
    ----------
    seed
        Fixes the deal.
    bins_per_octave
        Steps in an octave.

    Returns
    -------
    numpy.ndarray
        Shape (bins_per_octave,), for the `kernel` option of `spectrum` or `analyze`.

    Examples
    --------
    >>> sorted(random_kernel(seed=1)) == sorted(relation_kernel())
    True
    """
    values = relation_kernel(bins_per_octave)
    return np.concatenate([values[:1], generator(seed, "kernel").permutation(values[1:])])


@dataclass(frozen=True, eq=False)
class Maps:
    """The `Features` of a whole data set, held sparse so that they fit in memory. `Maps.of` makes one.

    See :doc:`/book/manual/adapter`.

    Attributes
    ----------
    spectrum
        log(1 + the Dissonance Spectrum), as (clips, bins × frames): a row is one clip's map, flattened.
    peaks
        The peaks that it was made from, in the same shape.
    lengths
        How many of each clip's frames are real; shape (clips,).
    bins
        How many rows one map has.
    bins_per_octave
        How many of them make an octave.
    """

    spectrum: sparse.csr_array
    peaks: sparse.csr_array
    lengths: np.ndarray
    bins: int = 576
    bins_per_octave: int = 72
    _pooled: dict[Any, sparse.csr_array] = field(default_factory=dict, repr=False)

    @staticmethod
    def of(clips: Iterable[Features], *, bins_per_octave: int = 72) -> Maps:
        """Collect the features of single clips.

        Parameters
        ----------
        clips
            Each with maps of shape (bins, frames), all padded to one length. They are read one at a time.
        bins_per_octave
            That of the settings which made them.

        Returns
        -------
        Maps
            The clips, numbered in the order given.
        """
        places, spectra, peaks, lengths, shapes = [], [], [], [], set()
        for clip in clips:
            places.append(np.flatnonzero(clip.peaks > 0).astype(np.int32))
            spectra.append(clip.spectrum.ravel()[places[-1]])
            peaks.append(clip.peaks.ravel()[places[-1]])
            lengths.append(clip.mask.sum())
            shapes.add(clip.peaks.shape)
        if len(shapes) != 1 or len(shape := shapes.pop()) != 2:
            raise InputError(
                "give the features of at least one clip, each (bins, frames) and all of one shape"
            )
        pattern = np.concatenate(places), np.cumsum([0, *map(len, places)])
        size = len(places), shape[0] * shape[1]
        first, second = (
            sparse.csr_array((np.concatenate(v), *pattern), shape=size) for v in (spectra, peaks)
        )
        return Maps(first, second, np.array(lengths), shape[0], bins_per_octave)

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def frames(self) -> int:
        """How many frames each map has, padding included."""
        return self.peaks.shape[1] // self.bins

    def pooled(self, kind: str, bands: int, pool: int, seed: int = 0) -> sparse.csr_array:
        """One kind of map at a lower resolution. The result is remembered.

        Parameters
        ----------
        kind
            "ds", "cqt" or "random_kernel"; see `BranchInput`.
        bands
            The bins are averaged down to this many, which must divide them.
        pool
            Each run of this many frames is averaged into one.
        seed
            Picks the random kernel, for that kind.

        Returns
        -------
        scipy.sparse.csr_array
            Shape (clips, bands × pooled frames).
        """
        key = kind, bands, pool, seed if kind == "random_kernel" else None
        if key not in self._pooled:
            if kind == "random_kernel":
                self._pooled.clear()  # there is one for every seed
                values = self._related(random_kernel(seed, self.bins_per_octave))
            else:
                values = self.spectrum if kind == "ds" else self.peaks
            means = sparse.kron(_averaging(self.bins, self.bins // bands), _averaging(self.frames, pool))
            self._pooled[key] = values @ means.tocsr()
        return self._pooled[key]

    def _related(self, kernel: np.ndarray) -> sparse.csr_array:
        result = self.peaks.copy()
        for row in range(len(self)):
            own = slice(*result.indptr[row : row + 2])
            peaks = self.peaks[[row]].toarray().reshape(self.bins, -1)
            result.data[own] = np.log1p(relate(peaks, peaks, kernel).ravel()[result.indices[own]])
        return result


def _averaging(count: int, size: int) -> sparse.coo_array:
    index = np.arange(count)
    return sparse.coo_array((np.full(count, 1 / size, np.float32), (index, index // size)))


class BranchInput:
    """What a branch is fed in one condition of a comparison: the map, or one of its controls.

    Call it with clip numbers to get a batch for `Branch.given`. Taught in
    :doc:`/notebooks/dissonance/emotion`.

    Parameters
    ----------
    maps
        The features of every clip.
    kind
        "ds" is log(1 + the Dissonance Spectrum), and "random_kernel" the same under `random_kernel`. "cqt" is
        the peaks that both are made from. "gaussian" is standard normal noise, fixed for each clip.
    standardise_on
        The clips of the training set. Each map x then becomes log(1 + x / m), where m is their mean value
        that is not zero, and is brought to their mean 0 and variance 1: one scale and compression for all
        kinds. None leaves the maps as the paper has them.
    bands
        The bins are averaged down to this many.
    pool
        Each run of this many frames is averaged into one.
    shuffle
        Put each clip's real frames, once pooled, in a random order that is fixed for the clip.
    seed
        Fixes the noise, the random kernel and that order.
    """

    def __init__(
        self,
        maps: Maps,
        kind: str,
        *,
        standardise_on: Any = None,
        bands: int = 144,
        pool: int = 1,
        shuffle: bool = False,
        seed: int = 0,
    ) -> None:
        if kind not in KINDS:
            raise unknown("kind of input", kind, KINDS)
        if maps.bins % whole_number(bands, "bands"):
            raise InputError(f"bands must divide the {maps.bins} bins, which {bands} does not")
        self.kind, self.seed = kind, whole_number(seed, "seed", at_least=0)
        self._shape = bands, -(-maps.frames // whole_number(pool, "pool"))
        self._mask = np.arange(self._shape[1]) * pool < maps.lengths[:, None]
        self._clips, self._shift, self._order = np.arange(len(maps)), np.float32(0), None
        if shuffle:
            lots = generator(seed, "frames").random(self._mask.shape)
            self._order = np.where(self._mask, lots, 2).argsort(1)
        if kind == "gaussian":
            return
        self._values = maps.pooled(kind, bands, pool, seed)
        if standardise_on is not None:
            self._standardise(np.unique(self._numbers(standardise_on)))

    def _numbers(self, clips: Any) -> np.ndarray:
        try:
            return self._clips[np.asarray(clips)].reshape(-1)
        except IndexError:
            raise InputError(
                f"name clips by their numbers, from 0 to {len(self._clips) - 1}, or by a truth value for each"
            ) from None

    def _standardise(self, rows: np.ndarray) -> None:
        cells, seen = self._mask[rows].sum() * self._shape[0], self._values[rows].data.astype(np.float64)
        if not seen.any():
            raise InputError(f"the {self.kind} maps of the training clips are all zero; is the audio silent?")
        level = seen[seen > 0].mean()
        seen = np.log1p(seen / level)
        mean = seen.sum() / cells
        deviation = np.sqrt(seen @ seen / cells - mean**2)
        self._values = (self._values / np.float32(level)).log1p() / np.float32(deviation)
        self._shift = np.float32(mean / deviation)

    def __call__(self, rows: Any) -> tuple[np.ndarray, np.ndarray]:
        """One batch.

        Parameters
        ----------
        rows
            The clips, by their numbers or by a truth value for each.

        Returns
        -------
        tuple of numpy.ndarray
            The maps, as float32 (clips, bands, frames), and the mask, (clips, frames), which is True on real
            frames.
        """
        rows = self._numbers(rows)
        mask = self._mask[rows]
        if self.kind == "gaussian":
            streams = (generator(self.seed, "gaussian", row) for row in rows)
            maps = np.stack([stream.standard_normal(self._shape, np.float32) for stream in streams])
        else:
            maps = self._values[rows].toarray().reshape(-1, *self._shape) - self._shift
        if self._order is not None:
            maps = np.take_along_axis(maps, self._order[rows][:, None], 2)
        return (maps * mask[:, None]).astype(np.float32, copy=False), mask
