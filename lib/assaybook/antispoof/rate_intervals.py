"""The 95% interval of an error rate, from resamples of its trials or of its speakers.

Percentiles of resamples shrink to a point when there are no errors, and fall short when there are few. So their
variance is turned into the number of independent trials that would give it, and the interval is Clopper and
Pearson's for that many (Korn and Graubard 1998, Survey Methodology 24).
"""

from dataclasses import dataclass

import numpy as np

from assaybook.base.stats import Estimate

MOST_SPEAKERS = 500  # more are merged, which costs the interval next to nothing
# A minimum over thresholds is too low, and a resample's lower again. The upper end allows for this many such falls.
FALLS = 3


def rate_interval(
    rate: float, draws: np.ndarray, trials: float, *, speakers: float | None = None, is_minimum: bool = False
) -> Estimate:
    """`rate` with an interval from its resampled `draws`. Where they do not vary, it is that of so many `trials`.

    `speakers` is their number, if the draws reweight speakers. Their interval is Jeffreys', which is less cautious,
    since it is joined with that of the trials.
    """
    size = rate * (1 - rate) / draws.var() if 0 < rate < 1 and np.ptp(draws) > 1e-12 else trials
    if speakers:
        size *= _few_speakers(speakers) * (speakers - 1) / (speakers + 1)
    raised = min(rate + FALLS * max(rate - draws.mean(), 0), 1) if is_minimum else rate
    prior = 0.5 if speakers else 1.0
    return Estimate(rate, 1 - _upper_end(1 - rate, size, prior), _upper_end(raised, size, prior))


@dataclass(frozen=True)
class Speakers:
    """Who speaks in each class: for the bona fide trials and the spoofs, speaker numbers in order of score."""

    ranked: tuple[np.ndarray, np.ndarray]

    @property
    def count(self) -> float:
        """How many equally talkative speakers the poorer class amounts to."""
        return min(len(own) ** 2 / float(np.sum(np.bincount(own) ** 2)) for own in self.ranked)

    def resampled(
        self, rejected: tuple[np.ndarray, np.ndarray], resamples: int, rng: np.random.Generator
    ) -> list:
        """For each class, the counts in `rejected` under random weights on the speakers, (resamples, thresholds).

        A speaker has one weight in both classes. No weight is 0, so no class is ever empty (Rubin 1981).
        """
        merged = [own % MOST_SPEAKERS for own in self.ranked]
        weights, found = rng.exponential(size=(resamples, 1 + max(own.max() for own in merged))), []
        for own, counts in zip(merged, rejected, strict=True):
            steps = np.repeat(np.arange(len(counts)), np.diff(counts, prepend=0))
            table = np.bincount(own * len(counts) + steps, minlength=weights.shape[1] * len(counts))
            totals = (weights @ table.reshape(-1, len(counts))).cumsum(1)
            found.append(totals * (len(own) / totals[:, -1:]))
        return found

    def widened(self, found: Estimate, miss_share: float) -> Estimate:
        """`found`, with an upper end that allows for a hard speaker whom the sample lacks.

        A few speakers make most errors, so a small sample usually understates both the rate and its variance. But all
        the scores show how much speakers differ. Normal scores that differ so much have errors that come in clumps
        of a known size. The rate is `miss_share` times the FRR plus the rest times the FAR.
        """
        from scipy.special import ndtri, owens_t

        rate, inverse_size = min(found.high, 0.5), 0.0
        for own, share in zip(self.ranked, (miss_share, 1 - miss_share), strict=True):
            normal, sizes = ndtri((np.arange(len(own)) + 0.5) / len(own)), np.bincount(own)
            pairs = float(np.sum(sizes * (sizes - 1.0)))
            alike = np.clip((np.sum(np.bincount(own, normal) ** 2) - normal @ normal) / max(pairs, 1), 0, 1)
            apart = 2 * owens_t(ndtri(rate), np.sqrt((1 - alike) / (1 + alike))) / (rate * (1 - rate))
            inverse_size += share**2 * (len(own) + pairs * (1 - apart)) / len(own) ** 2
        high = _upper_end(found.value, _few_speakers(self.count) / inverse_size)
        return Estimate(found.value, found.low, max(found.high, high))


def _few_speakers(count: float) -> float:
    """The share of a sample that is left once its variance must be estimated from so few: Student's correction."""
    from scipy.special import ndtri, stdtrit

    return float(ndtri(0.975) / stdtrit(max(count - 1, 1), 0.975)) ** 2


def _upper_end(rate: float, size: float, prior: float = 1.0) -> float:
    from scipy.special import betaincinv

    return float(betaincinv(size * rate + prior, size * (1 - rate) + 1 - prior, 0.975)) if rate < 1 else 1.0
