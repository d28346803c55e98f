"""What `analyze` returns: the map, its summaries, and the moments that stand out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from assaybook.base.checks import real_number, whole_number
from assaybook.base.errors import unknown
from assaybook.dissonance.kernel import relation_kernel
from assaybook.dissonance.notes import interval_name, note_name
from assaybook.dissonance.relations import Reference
from assaybook.dissonance.settings import Settings

FAINT = 0.05  # a frame whose strongest peak is below this share of the loudest is no moment


@dataclass(frozen=True)
class Pair:
    """Two notes, as MIDI numbers, and the share of a frame's total that the partials nearest them make."""

    pitch: int
    against: int
    share: float

    def __str__(self) -> str:
        steps = self.pitch - self.against
        interval = ("" if steps % 12 else "mistuned ") + interval_name(steps)
        return f"{note_name(self.pitch)} and {note_name(self.against)} ({interval}, {self.share:.0%})"


@dataclass(frozen=True)
class Moment:
    """A frame, its time in seconds, its total, the pairs that add most to it, and its normalised value."""

    frame: int
    time: float
    total: float
    pairs: tuple[Pair, ...]
    normalised: float


@dataclass(frozen=True, eq=False, repr=False)
class Analysis:
    """One recording's Dissonance Spectrum.

    Attributes
    ----------
    spectrum, peaks
        The map, and the preprocessed magnitudes it was made from, as bins by frames.
    pair_weight
        For each frame, the total that a kernel of ones would give.
    """

    spectrum: np.ndarray
    peaks: np.ndarray
    pair_weight: np.ndarray
    reference: Reference
    settings: Settings

    @property
    def times(self) -> np.ndarray:
        """The centre of each frame, in seconds."""
        return np.arange(self.spectrum.shape[1]) / self.settings.frames_per_second

    @cached_property
    def curve(self) -> np.ndarray:
        """Each frame's total."""
        return self.spectrum.sum(0, dtype=np.float64)

    @property
    def dmax(self) -> float:
        return float(self.curve.max())

    @property
    def dsum(self) -> float:
        return float(self.curve.sum())

    @property
    def normalised(self) -> float:
        """The mean kernel value over all pairs of peaks, weighted by their magnitudes: from 0 to 1.

        Unlike `dmax` and `dsum`, it does not grow with the number of peaks. It is not in the paper.
        """
        return self.dsum / (float(self.pair_weight.sum()) or 1)

    @property
    def normalised_curve(self) -> np.ndarray:
        """`normalised`, frame by frame."""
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
        """The most dissonant frames, at least `apart` seconds from each other. Silence has none.

        They are ranked `by` the normalised value, which is nearer to listeners' ratings, among the frames within
        26 dB of the loudest. The paper's "total" also rises with loudness and the number of notes.

        The start of any note splits its peaks for an instant, which can outscore a real clash. So a frame
        counts for no more than the median of the `lasting` seconds around it; 0 ranks the frames as they are.
        In a shorter recording it need only last as long as the recording does.
        """
        from scipy.ndimage import median_filter

        if by not in ("normalised", "total"):
            raise unknown("ranking", by, ["normalised", "total"])
        apart = real_number(apart, "apart", low=0, inclusive=False)
        reach = self.settings.frames_in(real_number(lasting, "lasting", low=0, high=60)) // 2
        levels, normalised = self.peaks.max(0), self.normalised_curve
        curve = self.curve if by == "total" else np.where(levels >= FAINT * levels.max(), normalised, 0)
        held = median_filter(curve, 2 * min(reach, (len(curve) - 1) // 2) + 1, mode="constant")
        # Of frames with one median, prefer the frame that is that median, whose pairs are typical.
        left, times, found = np.minimum(held, curve) - 1e-6 * abs(curve - held), self.times, []
        for _ in range(whole_number(count, "count")):
            if left[frame := int(left.argmax())] <= 0:
                break
            causes = tuple(self.pairs(frame)[: whole_number(pairs, "pairs")])
            values = float(times[frame]), float(self.curve[frame]), causes, float(normalised[frame])
            found.append(Moment(frame, *values))
            left[np.abs(times - times[frame]) < apart] = 0
        return found

    def pairs(self, frame: int) -> list[Pair]:
        """Every pair of notes that adds to a frame's total, largest share first.

        Within one sound a pair is listed once, lower partial first. Otherwise the recording's comes first.
        """
        frame = range(len(self.curve))[frame]
        x, other = self.peaks[:, frame], self.reference.frames(self.peaks, frame, frame + 1)[:, 0]
        own, theirs, width = np.flatnonzero(x), np.flatnonzero(other), self.settings.bins_per_octave
        parts = np.outer(x[own], other[theirs]) * relation_kernel(width)[abs(own[:, None] - theirs) % width]
        notes = np.floor(self.settings.pitches + 0.5).astype(int)
        table = np.zeros((notes[-1] + 1,) * 2)
        parts = np.triu(parts) if np.array_equal(x, other) else parts
        np.add.at(table, (notes[own, None], notes[theirs]), parts)
        found = [Pair(int(i), int(j), float(table[i, j] / table.sum())) for i, j in np.argwhere(table)]
        return sorted(found, key=lambda pair: -pair.share)

    def __repr__(self) -> str:
        bins, frames = self.spectrum.shape
        return (
            f"Analysis(dmax={self.dmax:.4g}, dsum={self.dsum:.4g}, normalised={self.normalised:.3f}; "
            f"against {self.reference.name}; {bins} bins by {frames} frames at "
            f"{self.settings.frames_per_second:.4f} a second; normalised by {self.settings.normalise})"
        )
