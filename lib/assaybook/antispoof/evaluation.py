"""Every metric of one score file, pooled and attack by attack. Conventions are those of `metrics`."""

import warnings
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from assaybook.antispoof import metrics
from assaybook.antispoof.metrics import DetCurve, PolarityWarning, Ties, VerifierErrors, det_curve
from assaybook.antispoof.trials import choose_subset, read_keys, read_scores, read_verifier, scores_for
from assaybook.base.checks import whole_number
from assaybook.base.errors import InputError, unknown
from assaybook.base.seeds import generator

RESAMPLED_CORNERS = 4096


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The metrics of one set of trials, as fractions.

    `left_out` counts scores that were not used, because their trials are in another subset or have no key.
    `reversed` says that spoofs tend to score higher. `trials` has the columns trial, bonafide, attack and score.
    """

    eer: float
    threshold: float
    auroc: float
    ap_bonafide: float
    ap_spoof: float
    min_dcf: float
    min_tdcf_2019: float | None
    min_tdcf_2021: float | None
    actual_dcf: float
    cllr: float
    bonafide_trials: int
    spoof_trials: int
    subset: str
    left_out: int
    ties: Ties
    reversed: bool
    verifier: VerifierErrors | None = field(repr=False)
    curve: DetCurve = field(repr=False)
    trials: pd.DataFrame = field(repr=False)

    def intervals(self, *, resamples: int = 1000, seed: int = 0) -> pd.DataFrame:
        """Each metric's `value`, `low` and `high`: 95% percentile intervals, resampling each class's trials.

        A minimum over thresholds is too low, and a resample's lower again, so its upper end rises by twice that fall.
        """
        resamples, rng = whole_number(resamples, "resamples"), generator(seed, "intervals")
        # Neighbours in rank from one class are interchangeable, so it is enough to resample their runs.
        coarse = _thinned(self.curve.corners())
        draws = []
        for _ in range(resamples):
            bonafide, spoof = (
                _resampled(rejected, rng) for rejected in (coarse.rejected_bonafide, coarse.rejected_spoof)
            )
            draws.append(
                _rank_metrics(
                    DetCurve(bonafide, spoof, coarse.thresholds, self.ties), self.verifier, runs=True
                )
            )
        centres = _rank_metrics(coarse, self.verifier, runs=True)
        estimates = {"eer": self.curve.eer_interval(resamples=resamples, seed=seed)}
        for name, column in pd.DataFrame(draws).dropna(axis=1).items():
            value = getattr(self, str(name))
            found = metrics.percentile_interval(value, moved := (column + value - centres[name]).clip(0, 1))
            fall = max(value - moved.mean(), 0) if str(name).startswith("min_") else 0
            estimates[str(name)] = replace(found, high=min(found.high + 2 * fall, 1.0))
        return pd.DataFrame([{"metric": name, **vars(estimate)} for name, estimate in estimates.items()])

    def by_attack(self, *, resamples: int = 1000, seed: int = 0) -> pd.DataFrame:
        """Each attack against all bona fide trials: its `trials`, `eer`, interval (`low`, `high`) and `auroc`."""
        bonafide = self.trials.score[self.trials.bonafide].to_numpy()
        rows = []
        for attack, spoofs in self.trials[~self.trials.bonafide].groupby("attack").score:
            curve = det_curve(bonafide, spoofs, ties=self.ties)
            eer = curve.eer_interval(resamples=resamples, seed=seed)
            rows.append((attack, len(spoofs), eer.value, eer.low, eer.high, curve.auroc()))
        return pd.DataFrame(rows, columns=["attack", "trials", "eer", "low", "high", "auroc"])


def evaluate(
    score_file: str | Path,
    key_file: str | Path | None = None,
    *,
    subset: str | None = None,
    verifier: str | Path | VerifierErrors | None = None,
    ties: Ties = "shared",
    higher: Literal["bonafide", "spoof"] = "bonafide",
) -> Evaluation:
    """Score a system's output against the keys. Every keyed trial of the subset must have a score.

    Parameters
    ----------
    key_file
        May be left out if the score file holds the labels too, as ASVspoof 2019's do.
    subset
        For keys with subsets, as in ASVspoof 2021: `eval` by default; `all` takes every trial.
    verifier
        The speaker verifier's score file or its error rates, for the two t-DCFs.
    ties
        `official` counts tied scores against the system, as the ASVspoof scorers do.
    higher
        The class that high scores stand for. `spoof` negates the scores, and so the threshold too.
    """
    if higher not in ("bonafide", "spoof"):
        raise unknown("class", higher, ["bonafide", "spoof"])
    scores = read_scores(score_file)
    try:
        keys = read_keys(score_file if key_file is None else key_file)
    except InputError as error:
        if key_file is None:
            raise InputError(
                f"a key file is needed, since the score file gives no labels ({error})"
            ) from None
        raise
    keys, subset = choose_subset(keys, subset)
    trials = keys.assign(score=scores_for(keys, scores) * (1 if higher == "bonafide" else -1))
    if trials.bonafide.all() or not trials.bonafide.any():
        absent = "spoof" if trials.bonafide.all() else "bona fide"
        raise InputError(
            f"the keys have no {absent} trials in subset {subset!r}; an error rate needs both classes"
        )
    bonafide, spoof = (trials.score.to_numpy()[trials.bonafide == label] for label in (True, False))
    errors = read_verifier(verifier) if isinstance(verifier, str | Path) else verifier
    curve = det_curve(bonafide, spoof, ties=ties)
    is_reversed = (curve if ties == "shared" else det_curve(bonafide, spoof)).auroc() < 0.5 - 1e-9
    if is_reversed:
        other = "spoof" if higher == "bonafide" else "bonafide"
        message = f"the scores look reversed; if high scores stand for {other} trials, pass higher={other!r}"
        warnings.warn(message, PolarityWarning, stacklevel=2)
    equal = curve.eer()
    return Evaluation(
        eer=equal.value,
        threshold=equal.threshold,
        **_rank_metrics(curve, errors),
        actual_dcf=metrics.actual_dcf(bonafide, spoof),
        cllr=metrics.cllr(bonafide, spoof),
        bonafide_trials=len(bonafide),
        spoof_trials=len(spoof),
        subset=subset,
        left_out=len(scores) - len(trials),
        ties=ties,
        reversed=is_reversed,
        verifier=errors,
        curve=curve,
        trials=trials[["trial", "bonafide", "attack", "score"]].reset_index(drop=True),
    )


def _rank_metrics(curve: DetCurve, verifier: VerifierErrors | None, *, runs: bool = False) -> dict:
    return {
        "auroc": curve.auroc(),
        "ap_bonafide": curve.average_precision("bonafide", runs=runs),
        "ap_spoof": curve.average_precision("spoof", runs=runs),
        "min_dcf": curve.min_dcf(),
        "min_tdcf_2019": curve.min_tdcf(verifier, year=2019) if verifier else None,
        "min_tdcf_2021": curve.min_tdcf(verifier, year=2021) if verifier else None,
    }


def _thinned(corners: DetCurve) -> DetCurve:
    """A long curve with only some thousands of its corners: evenly many apart, and both ends of every long run.

    Its metrics move under resampling as the whole curve's do, to within the noise of a thousand resamples.
    """
    count = len(corners.thresholds)
    if count <= RESAMPLED_CORNERS:
        return corners
    even = np.linspace(0, count - 1, RESAMPLED_CORNERS // 2).astype(int)
    ends = np.searchsorted(corners.frr - corners.far, np.linspace(-1, 1, RESAMPLED_CORNERS // 4)[1:-1])
    keep = np.unique([*even, *ends, *(ends - 1)])
    return DetCurve(
        corners.rejected_bonafide[keep], corners.rejected_spoof[keep], corners.thresholds[keep], corners.ties
    )


def _resampled(rejected: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    sizes = np.diff(rejected, prepend=0)
    filled = np.flatnonzero(sizes)
    sizes[filled] = rng.multinomial(rejected[-1], sizes[filled] / rejected[-1])
    return sizes.cumsum()
