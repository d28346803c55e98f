"""Error rates and detection costs of a spoofing countermeasure.

Conventions, shared by the whole package:

- A higher score means bona fide. A trial is accepted when its score is above the threshold.
- Rates are fractions. FRR is the share of bona fide trials rejected, FAR the share of spoofs accepted.
- The EER is the mean of FRR and FAR at the first point where they are closest, as trials are rejected one
  by one from the lowest score up. This is the ASVspoof convention.
- With `ties="shared"`, trials of equal score are rejected in proportion to their classes, which is what
  breaking ties at random gives on average. With `ties="official"` the bona fide ones go first, as in the
  ASVspoof scorers, so constant scores have an EER of 1. The two agree unless a bona fide trial ties with a
  spoof.

The notebook `antispoof/evaluate` teaches these.
"""

import warnings
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from assaybook.antispoof.rate_intervals import rate_interval
from assaybook.base.checks import as_array, real_number, whole_number
from assaybook.base.errors import InputError, unknown
from assaybook.base.numbers import Number
from assaybook.base.stats import Estimate

Ties = Literal["shared", "official"]

# The ASVspoof operating point: a miss costs 1 and a false acceptance 10.
SPOOF_PRIOR, TARGET_PRIOR, NONTARGET_PRIOR, FALSE_ACCEPT_COST = 0.05, 0.9405, 0.0095, 10
MISS_WEIGHT = (1 - SPOOF_PRIOR) / (FALSE_ACCEPT_COST * SPOOF_PRIOR)


class PolarityWarning(UserWarning):
    """Spoofs score higher than bona fide trials, so the scores' sign may be reversed.

    Taught in :doc:`/notebooks/antispoof/evaluate`.
    """


@dataclass(frozen=True)
class EqualErrorRate(Number):
    """An equal error rate, which formats as its value.

    Taught in :doc:`/notebooks/antispoof/evaluate`.

    Attributes
    ----------
    value
        The rate, as a fraction.
    threshold
        The threshold that comes nearest to it. No threshold can split tied scores.
    bonafide_trials, spoof_trials
        The trials of each class.
    ties
        The rule for tied scores, as for `det_curve`.
    """

    value: float
    threshold: float
    bonafide_trials: int
    spoof_trials: int
    ties: Ties


@dataclass(frozen=True)
class VerifierErrors:
    """Error rates of the speaker verifier that a detector guards, which the tandem cost (t-DCF) needs.

    Taught in :doc:`/notebooks/antispoof/evaluate`.

    Attributes
    ----------
    miss
        The fraction of true speakers that it rejects.
    false_accept
        The fraction of other real speakers that it accepts.
    spoof_accept
        The fraction of spoofs that it accepts.
    """

    miss: float
    false_accept: float
    spoof_accept: float

    def __post_init__(self) -> None:
        for name, rate in vars(self).items():
            real_number(rate, name, low=0, high=1)

    def costs(self, year: Literal[2019, 2021]) -> tuple[float, float, float]:
        """The terms of the normalised t-DCF, which is linear in the detector's two error rates.

        Parameters
        ----------
        year
            2019 or 2021: the challenge whose definition to use. The two are not comparable.

        Returns
        -------
        tuple of float
            The offset, the weight of the FRR, and the weight of the FAR.
        """
        if year not in (2019, 2021):
            raise unknown("t-DCF year", year, ["2019", "2021"])
        floor = TARGET_PRIOR * self.miss + NONTARGET_PRIOR * FALSE_ACCEPT_COST * self.false_accept
        miss, accept = TARGET_PRIOR - floor, SPOOF_PRIOR * FALSE_ACCEPT_COST * self.spoof_accept
        offset = floor if year == 2021 else 0.0
        if miss < 0 or (default := offset + min(miss, accept)) <= 0:
            raise InputError(f"the {year} t-DCF is undefined for a verifier with these errors: {self}")
        return offset / default, miss / default, accept / default


@dataclass(frozen=True, eq=False, repr=False)
class DetCurve:
    """The detection error trade-off: how many trials of each class each threshold rejects. `det_curve` makes one.

    Taught in :doc:`/notebooks/antispoof/evaluate`.

    Attributes
    ----------
    rejected_bonafide, rejected_spoof
        For each threshold, the trials of the class that are rejected: from none to all.
    thresholds
        The thresholds, rising. A trial is accepted if its score is above.
    ties
        The rule for tied scores, as for `det_curve`.
    """

    rejected_bonafide: np.ndarray
    rejected_spoof: np.ndarray
    thresholds: np.ndarray
    ties: Ties

    def __repr__(self) -> str:
        return "DetCurve({} bona fide, {} spoof, ties={!r})".format(*self.trials, self.ties)

    @property
    def trials(self) -> tuple[int, int]:
        """The numbers of bona fide and of spoof trials."""
        return int(self.rejected_bonafide[-1]), int(self.rejected_spoof[-1])

    @property
    def frr(self) -> np.ndarray:
        """The false rejection rate at each threshold: the fraction of bona fide trials rejected."""
        return self.rejected_bonafide / self.rejected_bonafide[-1]

    @property
    def far(self) -> np.ndarray:
        """The false acceptance rate at each threshold: the fraction of spoofs accepted."""
        return (self.rejected_spoof[-1] - self.rejected_spoof) / self.rejected_spoof[-1]

    def eer(self) -> EqualErrorRate:
        """The equal error rate, with no warning if the scores look reversed.

        Returns
        -------
        EqualErrorRate
            The mean of the FRR and the FAR where they are closest, and the threshold there.
        """
        counts = np.stack([self.rejected_bonafide, self.rejected_spoof])
        gaps = self.frr - self.far
        after = int(np.argmax(gaps >= 0))
        value = _crossing(counts[:, [after - 1]], counts[:, [after]], counts[:, -1:])
        threshold = self.thresholds[after if gaps[after] < -gaps[after - 1] else after - 1]
        return EqualErrorRate(float(value[0]), float(threshold), *self.trials, self.ties)

    def eer_interval(self, *, resamples: int = 1000, seed: int = 0) -> Estimate:
        """The EER with its 95% interval, resampling the trials of each class as if independent.

        No resample is ever built. Given how many resampled trials fall between two thresholds, the number below a
        threshold in the middle is binomial, so bisection finds each resample's crossing in log n draws.

        Parameters
        ----------
        resamples
            Resamples behind the interval.
        seed
            Sets the resamples.

        Returns
        -------
        Estimate
            `value`, `low` and `high`, as fractions.
        """
        rng = np.random.default_rng(whole_number(seed, "seed", at_least=0))
        counts = np.stack([self.rejected_bonafide, self.rejected_spoof])
        totals = counts[:, -1:]
        low = np.zeros(whole_number(resamples, "resamples"), dtype=np.intp)
        high = np.full_like(low, len(self.thresholds) - 1)
        below, above = counts[:, low], counts[:, high]
        while (high - low > 1).any():
            middle = (low + high) // 2
            share = (counts[:, middle] - counts[:, low]) / np.maximum(counts[:, high] - counts[:, low], 1)
            drawn = below + rng.binomial(above - below, share)
            frr, far = _rates(drawn, totals)
            crossed = frr >= far
            low, below = np.where(crossed, low, middle), np.where(crossed, below, drawn)
            high, above = np.where(crossed, middle, high), np.where(crossed, drawn, above)
        return rate_interval(self.eer().value, _crossing(below, above, totals), min(self.trials))

    def auroc(self) -> float:
        """The area under the ROC curve.

        Returns
        -------
        float
            The chance that a bona fide trial outscores a spoof.
        """
        return float(np.trapezoid(1 - self.far, self.frr))

    def average_precision(
        self, positive: Literal["bonafide", "spoof"] = "bonafide", *, runs: bool = False
    ) -> float:
        """How well the scores find one class.

        Parameters
        ----------
        positive
            The class to find: `bonafide` or `spoof`.
        runs
            True for a curve from `corners`, where a step within one class stands for trials of distinct scores and
            not for a tie.

        Returns
        -------
        float
            The precision, averaged over the trials of that class. 1 is best.
        """
        if positive not in ("bonafide", "spoof"):
            raise unknown("class", positive, ["bonafide", "spoof"])
        found, wrong = self.rejected_spoof, self.rejected_bonafide
        if positive == "bonafide":
            found, wrong = wrong[-1] - wrong[::-1], found[-1] - found[::-1]
        sums = np.diff(found) * (found / np.maximum(found + wrong, 1))[1:]
        if runs:
            from scipy.special import digamma

            harmonic = np.diff(digamma(found + wrong + 1))
            sums = np.where(np.diff(wrong), sums, np.diff(found) - wrong[1:] * harmonic)
        return float(sums.sum() / found[-1])

    def corners(self) -> DetCurve:
        """The same curve with fewer points, for plots and minima.

        Returns
        -------
        DetCurve
            The curve without the points inside its horizontal and vertical runs.
        """
        moves = (np.diff(self.rejected_bonafide) > 0) + 2 * (np.diff(self.rejected_spoof) > 0)
        keep = np.r_[True, (moves[1:] != moves[:-1]) | (moves[1:] == 3), True]
        return DetCurve(
            self.rejected_bonafide[keep], self.rejected_spoof[keep], self.thresholds[keep], self.ties
        )

    def min_dcf(self) -> float:
        """ASVspoof 5's minDCF.

        Returns
        -------
        float
            The least value of 1.9 FRR + FAR over the thresholds. 0 is best.
        """
        return float(np.min(MISS_WEIGHT * self.frr + self.far))

    def min_tdcf(self, verifier: VerifierErrors, *, year: Literal[2019, 2021]) -> float:
        """The least tandem detection cost, of this detector in front of a speaker verifier.

        Parameters
        ----------
        verifier
            The verifier's error rates.
        year
            2019 or 2021: the challenge whose definition to use. The two are not comparable.

        Returns
        -------
        float
            The normalised cost at the best threshold. Lower is better.
        """
        offset, miss, accept = verifier.costs(year)
        return float(offset + np.min(miss * self.frr + accept * self.far))


def det_curve(bonafide_scores: Any, spoof_scores: Any, *, ties: Ties = "shared") -> DetCurve:
    """The detection error trade-off of two lists of scores, from which every rank-based metric follows.

    Taught in :doc:`/notebooks/antispoof/evaluate`.

    Parameters
    ----------
    bonafide_scores, spoof_scores
        The scores of each class's trials, in one dimension. Higher means bona fide.
    ties
        `shared` rejects trials of equal score in proportion to their classes. `official` rejects the bona fide ones
        first, as the ASVspoof scorers do.

    Returns
    -------
    DetCurve
        The errors at every threshold.

    Examples
    --------
    >>> det_curve([0.9, 0.8, 0.3], [0.7, 0.4, 0.2, 0.1]).min_dcf()
    0.5
    """
    if ties not in ("shared", "official"):
        raise unknown("tie rule", ties, ["shared", "official"])
    bonafide, spoof = _scores(bonafide_scores, "bonafide_scores"), _scores(spoof_scores, "spoof_scores")
    pooled = np.concatenate([np.sort(bonafide), np.sort(spoof)])
    order = np.argsort(pooled, kind="stable")
    scores = pooled[order]
    last = np.flatnonzero(np.r_[(scores[1:] != scores[:-1]) | (ties == "official"), True])
    rejected = np.cumsum(order < len(bonafide))[last]
    return DetCurve(
        np.r_[0, rejected], np.r_[0, last + 1 - rejected], np.r_[scores[0] - 0.001, scores[last]], ties
    )


def eer(bonafide_scores: Any, spoof_scores: Any, *, ties: Ties = "shared") -> EqualErrorRate:
    """The equal error rate: the mean of the two error rates, at the threshold where they are closest.

    Scores that look reversed raise a `PolarityWarning`, and are used as they are. Taught in
    :doc:`/notebooks/antispoof/evaluate`.

    Parameters
    ----------
    bonafide_scores, spoof_scores
        The scores of each class's trials, in one dimension. Higher means bona fide.
    ties
        `shared` rejects trials of equal score in proportion to their classes. `official` rejects the bona fide ones
        first, as the ASVspoof scorers do.

    Returns
    -------
    EqualErrorRate
        The rate as a fraction, and its threshold.

    Examples
    --------
    >>> f"{eer([0.9, 0.8, 0.3], [0.7, 0.4, 0.2, 0.1]):.2%}"
    '29.17%'
    """
    result = det_curve(bonafide_scores, spoof_scores, ties=ties).eer()
    if result.value > 0.5 and det_curve(bonafide_scores, spoof_scores).auroc() < 0.5:
        message = f"the EER is {result.value:.1%}: spoofs score higher, but higher must mean bona fide"
        warnings.warn(message, PolarityWarning, stacklevel=2)
    return result


def actual_dcf(bonafide_scores: Any, spoof_scores: Any) -> float:
    """ASVspoof 5's actDCF: the cost of taking calibrated scores at their word.

    Taught in :doc:`/notebooks/antispoof/evaluate`.

    Parameters
    ----------
    bonafide_scores, spoof_scores
        The scores of each class's trials, as natural logarithms of the likelihood ratio of bona fide to spoof.

    Returns
    -------
    float
        1.9 FRR + FAR at the Bayes threshold, which is −ln 1.9.

    Examples
    --------
    >>> actual_dcf([2.0, 1.0], [-3.0, 0.0])
    0.5
    """
    bonafide, spoof = _scores(bonafide_scores, "bonafide_scores"), _scores(spoof_scores, "spoof_scores")
    threshold = -np.log(MISS_WEIGHT)
    return float(MISS_WEIGHT * np.mean(bonafide < threshold) + np.mean(spoof >= threshold))


def cllr(bonafide_scores: Any, spoof_scores: Any) -> float:
    """The cost of log-likelihood ratios: their log loss, with both classes weighted alike.

    Taught in :doc:`/notebooks/antispoof/evaluate`.

    Parameters
    ----------
    bonafide_scores, spoof_scores
        The scores of each class's trials, as natural logarithms of the likelihood ratio of bona fide to spoof.

    Returns
    -------
    float
        The cost in bits. 0 is best, and scores that are all 0 cost 1.

    Examples
    --------
    >>> cllr([0.0], [0.0])
    1.0
    """
    bonafide, spoof = _scores(bonafide_scores, "bonafide_scores"), _scores(spoof_scores, "spoof_scores")
    return float((np.logaddexp(0, -bonafide).mean() + np.logaddexp(0, spoof).mean()) / (2 * np.log(2)))


def verifier_errors(target_scores: Any, nontarget_scores: Any, spoof_scores: Any) -> VerifierErrors:
    """A speaker verifier's errors at its own EER threshold. As in ASVspoof, a score equal to it is accepted.

    Taught in :doc:`/notebooks/antispoof/evaluate`.

    Parameters
    ----------
    target_scores, nontarget_scores, spoof_scores
        The verifier's scores for the true speakers, for other real speakers, and for spoofs. Higher means the true
        speaker.

    Returns
    -------
    VerifierErrors
        Its three error rates, as fractions.
    """
    target, nontarget = _scores(target_scores, "target_scores"), _scores(nontarget_scores, "nontarget_scores")
    threshold = det_curve(target, nontarget, ties="official").eer().threshold
    return VerifierErrors(
        miss=float(np.mean(target < threshold)),
        false_accept=float(np.mean(nontarget >= threshold)),
        spoof_accept=float(np.mean(_scores(spoof_scores, "spoof_scores") >= threshold)),
    )


def _scores(values: Any, name: str) -> np.ndarray:
    scores = as_array(values, name, ndim=1).astype(np.float64, copy=False)
    if not len(scores):
        raise InputError(f"{name} is empty; an error rate needs trials of both classes")
    return scores


def _rates(rejected: np.ndarray, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return rejected[0] / totals[0], (totals[1] - rejected[1]) / totals[1]


def _crossing(before: np.ndarray, after: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """The EER on segments that cross FRR = FAR.

    Each argument has a row of bona fide counts and a row of spoof counts, and a column for each segment.
    """
    trials = (after - before).sum(0)
    start, end = np.subtract(*_rates(before, totals)), np.subtract(*_rates(after, totals))
    short = np.minimum(np.floor(trials * start / (start - end)), trials - 1)
    near, far = (_rates(before + steps * (after - before) / trials, totals) for steps in (short, short + 1))
    onward = np.abs(np.subtract(*far)) < np.abs(np.subtract(*near))
    return np.where(onward, np.add(*far), np.add(*near)) / 2
