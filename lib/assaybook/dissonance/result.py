"""What `analyze` returns: the map, its summaries, and the moments that stand out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
lazy from scipy.ndimage import median_filter

from assaybook.base.checks import real_number, whole_number
from assaybook.base.errors import unknown
from assaybook.dissonance.kernel import relation_kernel
from assaybook.dissonance.notes import interval_name, note_name
from assaybook.dissonance.relations import Reference
from assaybook.dissonance.settings import Settings

FAINT = 0.05  # a frame whose strongest peak is below this share of the loudest is no moment


@dataclass(frozen=True)
class Pair:
    """Two notes, and how much of a frame's dissonance lies between them.

    A note here is any partial, at its nearest piano key. `str(pair)` names both and their interval. Taught in
    :doc:`/notebooks/dissonance/analyze`.

    Attributes
    ----------
    pitch
        The recording's note, as a MIDI number.
    against
        The note that it is related to, as a MIDI number.
    share
        Their part of the frame's total, from 0 to 1.
    mistuned
        Whether they are a unison or octaves, which score only because they are out of tune.
    """

    pitch: int
    against: int
    share: float
    mistuned: bool = False

    def __str__(self) -> str:
        interval = interval_name(self.pitch - self.against)
        if self.mistuned:
            interval = f"mistuned {interval}"
        return f"{note_name(self.pitch)} and {note_name(self.against)} ({interval}, {self.share:.0%})"


@dataclass(frozen=True)
class Moment:
    """One of a recording's most dissonant frames, as `Analysis.moments` finds them.

    Taught in :doc:`/notebooks/dissonance/analyze`.

    Attributes
    ----------
    frame
        Its column in the map.
    time
        Its centre, in seconds.
    total
        The sum of that column.
    pairs
        The pairs of notes that add most to the total, largest share first.
    normalised
        The mean kernel value over its pairs of peaks; from 0 to 1 with the paper's kernel.
    """

    frame: int
    time: float
    total: float
    pairs: tuple[Pair, ...]
    normalised: float


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """One recording's Dissonance Spectrum, as `analyze` returns it. Its arrays are read-only.

    Taught in :doc:`/notebooks/dissonance/analyze`.

    Attributes
    ----------
    spectrum
        The map, as (bins, frames), lowest bin first.
    peaks
        The preprocessed magnitudes that it was made from, from 0 to 1, in the same shape.
    pair_weight
        For each frame, the total that a kernel of ones would give; shape (frames,).
    reference
        What the peaks were related to. `reference.name` says it in words.
    settings
        The grid, frame rate and preprocessing that were used.
    kernel
        The kernel that was used. Bins k and l are related by `kernel[abs(k - l) % len(kernel)]`.
    """

    spectrum: np.ndarray
    peaks: np.ndarray
    pair_weight: np.ndarray
    reference: Reference
    settings: Settings
    kernel: np.ndarray

    @property
    def times(self) -> np.ndarray:
        """The centre of each frame, in seconds; shape (frames,)."""
        return np.arange(self.spectrum.shape[1]) / self.settings.frames_per_second

    @cached_property
    def curve(self) -> np.ndarray:
        """Each frame's total: the map summed over its bins; shape (frames,)."""
        return self.spectrum.sum(0, dtype=np.float64)

    @property
    def dmax(self) -> float:
        """The largest total of any frame: the paper's score for an interval or a chord.

        It has no unit, and grows as the square of the number of peaks. The paper prints it times 1000.
        """
        return float(self.curve.max())

    @property
    def dsum(self) -> float:
        """The sum of the whole map: the paper's score for a scale. It grows with the recording's length."""
        return float(self.curve.sum())

    @property
    def normalised(self) -> float:
        """The mean kernel value over all pairs of peaks, weighted by their magnitudes.

        With the paper's kernel it runs from 0 to 1. Unlike `dmax` and `dsum`, it does not grow with the
        number of peaks. It is not in the paper.
        """
        return self.dsum / (float(self.pair_weight.sum()) or 1)

    @property
    def normalised_curve(self) -> np.ndarray:
        """`normalised` for each frame alone, and 0 in silence; shape (frames,)."""
        return self.curve / np.where(self.pair_weight > 0, self.pair_weight, 1)

    def moments(
        self,
        count: int = 3,
        *,
        by: Literal["normalised", "total"] = "normalised",
        apart: float = 1.0,
        lasting: float = 0.5,
        pairs: int = 3,
    ) -> list[Moment]:
        """The most dissonant frames, and the notes behind them.

        Parameters
        ----------
        count
            How many to find, at most.
        by
            "normalised" ranks by the normalised value, which is nearer to listeners' ratings, among the
            frames within 26 dB of the loudest. The paper's "total" also rises with loudness and the number of
            notes.
        apart
            The least time between two moments, in seconds.
        lasting
            The start of any note splits its peaks for an instant, which can outscore a real clash. So a frame
            counts for no more than the median of this many seconds around it, or of a shorter recording's
            whole length. 0 ranks the frames as they are.
        pairs
            How many pairs of notes to name for each moment, at most.

        Returns
        -------
        list of Moment
            The highest first. Silence has none.
        """
        if by not in ("normalised", "total"):
            raise unknown("ranking", by, ["normalised", "total"])
        apart = real_number(apart, "apart", low=0, inclusive=False)
        reach = self.settings.frames_in(real_number(lasting, "lasting", low=0, high=60)) // 2
        levels, normalised = self.peaks.max(0), self.normalised_curve
        curve = self.curve if by == "total" else np.where(levels >= FAINT * levels.max(), normalised, 0)
        held = median_filter(curve, 2 * min(reach, (len(curve) - 1) // 2) + 1, mode="constant")
        # Of frames with one median, prefer the frame that is that median, whose pairs are typical.
        merit = np.minimum(held, curve) - 1e-6 * abs(curve - held)
        times, found = self.times, []
        for _ in range(whole_number(count, "count")):
            frame = int(merit.argmax())
            if merit[frame] <= 0:
                break
            causes = tuple(self.pairs(frame)[: whole_number(pairs, "pairs")])
            values = float(times[frame]), float(self.curve[frame]), causes, float(normalised[frame])
            found.append(Moment(frame, *values))
            merit[np.abs(times - times[frame]) < apart] = 0
        return found

    def pairs(self, frame: int) -> list[Pair]:
        """Every pair of notes that adds to a frame's total.

        Within one sound a pair is listed once, lower partial first. Otherwise the recording's note comes
        first.

        Parameters
        ----------
        frame
            A column of the map. Negative numbers count from the end.

        Returns
        -------
        list of Pair
            The largest share first. The shares add up to 1.
        """
        frame = range(len(self.curve))[frame]
        x, other = self.peaks[:, frame], self.reference.frames(self.peaks, frame, frame + 1)[:, 0]
        own, theirs = np.flatnonzero(x), np.flatnonzero(other)
        distances = abs(own[:, None] - theirs)
        parts = np.outer(x[own], other[theirs]) * self.kernel[distances % len(self.kernel)]
        if np.array_equal(x, other):  # two peaks meet in both orders, but a peak meets itself once
            parts = 2 * np.triu(parts, 1) + np.diag(parts.diagonal())

        notes = np.floor(self.settings.pitches + 0.5).astype(int)
        table = np.zeros((notes[-1] + 1,) * 2)
        np.add.at(table, (notes[own, None], notes[theirs]), parts)
        true_octaves_score = self.kernel[:: self.settings.bins_per_octave].any()
        found = []
        for pitch, against in np.argwhere(table).tolist():
            mistuned = (pitch - against) % 12 == 0 and not true_octaves_score
            found.append(Pair(pitch, against, float(table[pitch, against] / table.sum()), mistuned))
        return sorted(found, key=lambda pair: -pair.share)

    def __repr__(self) -> str:
        bins, frames = self.spectrum.shape
        against = self.reference.name
        if not np.array_equal(self.kernel, relation_kernel(self.settings.bins_per_octave)):
            against += ", with your own kernel"
        return (
            f"Analysis(dmax={self.dmax:.4g}, dsum={self.dsum:.4g}, normalised={self.normalised:.3f}; "
            f"against {against}; {bins} bins by {frames} frames at "
            f"{self.settings.frames_per_second:.4f} a second; normalised by {self.settings.normalise})"
        )
