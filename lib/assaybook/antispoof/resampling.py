"""Intervals for the metrics of a DET curve: over its trials, and over its speakers where those are known."""

from dataclasses import astuple

import numpy as np
import pandas as pd

from assaybook.antispoof.metrics import MISS_WEIGHT, DetCurve, VerifierErrors
from assaybook.antispoof.rate_intervals import Speakers, rate_interval
from assaybook.base.checks import whole_number
from assaybook.base.errors import InputError
from assaybook.base.seeds import generator
from assaybook.base.stats import Estimate

RESAMPLED_CORNERS, EER_CORNERS = 4096, 256
MOST_RESAMPLES = 20_000


def checked_count(resamples: int) -> int:
    if whole_number(resamples, "resamples", at_least=2) > MOST_RESAMPLES:
        raise InputError(f"resamples must be at most {MOST_RESAMPLES:,}, not {resamples:,}")
    return resamples


def rank_metrics(curve: DetCurve, verifier: VerifierErrors | None, *, runs: bool = False) -> dict:
    """The metrics, other than the EER, that depend only on the order of the scores."""
    return {
        "auroc": curve.auroc(),
        "ap_bonafide": curve.average_precision("bonafide", runs=runs),
        "ap_spoof": curve.average_precision("spoof", runs=runs),
        "min_dcf": curve.min_dcf(),
        "min_tdcf_2019": curve.min_tdcf(verifier, year=2019) if verifier else None,
        "min_tdcf_2021": curve.min_tdcf(verifier, year=2021) if verifier else None,
    }


def speakers_of(bonafide: pd.DataFrame, spoof: pd.DataFrame) -> Speakers | None:
    """The speakers of two tables with `score` and a numbered `speaker`, if each class has two or more."""
    if "speaker" not in bonafide or any(np.ptp(rows.speaker.to_numpy()) == 0 for rows in (bonafide, spoof)):
        return None
    real, fake = (
        rows.speaker.to_numpy()[rows.score.to_numpy().argsort(kind="stable")] for rows in (bonafide, spoof)
    )
    return Speakers((real, fake))


def eer_interval(curve: DetCurve, speakers: Speakers | None, resamples: int, seed: int) -> Estimate:
    """The EER with the interval of its trials or, where that is wider, of its speakers."""
    found = curve.eer_interval(resamples=resamples, seed=seed)
    if speakers is None:
        return found
    draws = eer_draws(curve, speakers, resamples, generator(seed, "speakers"))
    by_speaker = rate_interval(found.value, draws, min(curve.trials), speakers=speakers.count)
    return speakers.widened(_hull(found, by_speaker), 0.5)


def eer_draws(curve: DetCurve, speakers: Speakers, resamples: int, rng: np.random.Generator) -> np.ndarray:
    """The EER under random weights on the speakers. Generators in the same state give the same weights."""
    real, fake = speakers.resampled(_counts(_thinned(curve.corners(), EER_CORNERS)), resamples, rng)
    frr, far = real / real[:, -1:], 1 - fake / fake[:, -1:]
    return np.array([np.interp(0, gap, rejected) for gap, rejected in zip(frr - far, frr, strict=True)])


def rank_intervals(
    curve: DetCurve, speakers: Speakers | None, verifier: VerifierErrors | None, resamples: int, seed: int
) -> dict[str, Estimate]:
    """Each of `rank_metrics`, with the wider of the intervals of its trials and of its speakers."""
    # Neighbours in rank from one class are interchangeable, so it is enough to resample their runs.
    coarse, rng = _thinned(curve.corners(), RESAMPLED_CORNERS), generator(seed, "intervals")
    schemes: dict[float | None, list] = {None: [_resampled(own, resamples, rng) for own in _counts(coarse)]}
    if speakers:
        schemes[speakers.count] = speakers.resampled(_counts(coarse), resamples, rng)
    costs = {"min_dcf": (0.0, MISS_WEIGHT, 1.0)}
    if verifier:
        costs |= {"min_tdcf_2019": verifier.costs(2019), "min_tdcf_2021": verifier.costs(2021)}
    values, centres = rank_metrics(curve, verifier), rank_metrics(coarse, verifier, runs=True)
    found: dict[str, Estimate] = {}
    for count, counts in schemes.items():
        curves = (
            DetCurve(real, fake, coarse.thresholds, curve.ties) for real, fake in zip(*counts, strict=True)
        )
        table = pd.DataFrame(rank_metrics(each, verifier, runs=True) for each in curves).dropna(axis=1)
        for name in table:
            # Each metric is an error rate in other units: a cost a weighted one, and the others 1 less one.
            zero, unit = (costs[name][0], sum(costs[name][1:])) if name in costs else (1.0, -1.0)
            rate = float(np.clip((values[name] - zero) / unit, 0, 1))
            draws = rate + (table[name].to_numpy() - centres[name]) / unit
            own = rate_interval(rate, draws, min(curve.trials), speakers=count, is_minimum=name in costs)
            if speakers and count and name in costs:
                own = speakers.widened(own, costs[name][1] / unit)
            ends = np.clip(sorted(zero + unit * end for end in astuple(own)[1:]), 0, 1).tolist()
            found[name] = _hull(Estimate(values[name], *ends), found.get(name))
    return found


def _hull(first: Estimate, second: Estimate | None) -> Estimate:
    ends = [*astuple(first), *astuple(second or first)]
    return Estimate(first.value, min(ends), max(ends))


def _counts(curve: DetCurve) -> tuple[np.ndarray, np.ndarray]:
    return curve.rejected_bonafide, curve.rejected_spoof


def _thinned(corners: DetCurve, most: int) -> DetCurve:
    """A long curve with about `most` of its corners: evenly many apart, and both ends of every long run.

    Its metrics move under resampling as the whole curve's do, to within the noise of a thousand resamples.
    """
    count = len(corners.thresholds)
    if count <= most:
        return corners
    even = np.linspace(0, count - 1, most // 2).astype(int)
    ends = np.searchsorted(corners.frr - corners.far, np.linspace(-1, 1, most // 4)[1:-1])
    keep = np.unique([*even, *ends, *(ends - 1)])
    return DetCurve(
        corners.rejected_bonafide[keep], corners.rejected_spoof[keep], corners.thresholds[keep], corners.ties
    )


def _resampled(rejected: np.ndarray, resamples: int, rng: np.random.Generator) -> np.ndarray:
    sizes = np.diff(rejected, prepend=0)
    filled, drawn = np.flatnonzero(sizes), np.zeros((resamples, len(sizes)), np.int32)
    drawn[:, filled] = rng.multinomial(rejected[-1], sizes[filled] / rejected[-1], resamples)
    return drawn.cumsum(1, np.int32)
