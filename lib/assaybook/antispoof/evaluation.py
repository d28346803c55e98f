"""Every metric of one score file, pooled and attack by attack. Conventions are those of `metrics`."""

import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import pandas as pd

from assaybook.antispoof import metrics, resampling
from assaybook.antispoof.matching import choose_subset, rows_for
from assaybook.antispoof.metrics import DetCurve, PolarityWarning, Ties, VerifierErrors, det_curve
from assaybook.antispoof.trials import read_keys, read_scores, read_verifier
from assaybook.base.errors import InputError, unknown


@dataclass(frozen=True, eq=False)
class Evaluation:
    """The metrics of one score file, as `evaluate` gives them. Rates are fractions.

    Taught in :doc:`/notebooks/antispoof/evaluate`.

    Attributes
    ----------
    eer
        The equal error rate.
    threshold
        The threshold that comes nearest to equal errors.
    auroc
        The chance that a bona fide trial outscores a spoof.
    ap_bonafide, ap_spoof
        The average precision in finding each class.
    min_dcf
        The least value of 1.9 FRR + FAR over the thresholds.
    min_tdcf_2019, min_tdcf_2021
        The least tandem cost by each year's definition; None without a verifier.
    actual_dcf, cllr
        The cost at the Bayes threshold, and the log loss in bits, if the scores are log-likelihood ratios.
    bonafide_trials, spoof_trials
        The trials of each class.
    subset
        The subset of the keys that was scored, or `all`.
    left_out
        How many scores were not used, because their trials are in another subset or have no key.
    ties
        The rule for tied scores.
    reversed
        Whether spoofs tend to score higher.
    verifier
        The speaker verifier's `VerifierErrors`, or None.
    curve
        The `DetCurve` of all the trials.
    trials
        A table with the columns `trial`, `bonafide`, `attack` and `score`, and `speaker` if the keys name them.
    notes
        Sentences on how the score file and the key file were read.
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
    notes: tuple[str, ...] = field(repr=False)

    @property
    def speakers(self) -> int:
        """How many speakers the intervals draw: 0 unless the keys name two or more in each class."""
        return self.trials.speaker.nunique() if resampling.speakers_of(*self._classes()) else 0

    def intervals(self, *, resamples: int = 1000, seed: int = 0) -> pd.DataFrame:
        """The pooled metrics with 95% intervals, over trials and, if the keys name them, over speakers.

        Parameters
        ----------
        resamples
            Resamples behind each interval, at most 20,000.
        seed
            Sets the resamples.

        Returns
        -------
        pandas.DataFrame
            A row a metric, with the columns `metric`, `value`, `low` and `high`.
        """
        speakers, resamples = resampling.speakers_of(*self._classes()), resampling.checked_count(resamples)
        found = {"eer": resampling.eer_interval(self.curve, speakers, resamples, seed)}
        found |= resampling.rank_intervals(self.curve, speakers, self.verifier, resamples, seed)
        return pd.DataFrame([{"metric": name, **vars(estimate)} for name, estimate in found.items()])

    def by_attack(self, *, resamples: int = 1000, seed: int = 0) -> pd.DataFrame:
        """Each attack against all the bona fide trials.

        Parameters
        ----------
        resamples
            Resamples behind each interval, at most 20,000.
        seed
            Sets the resamples.

        Returns
        -------
        pandas.DataFrame
            A row an attack: `attack`, its `trials`, its `eer` with the 95% interval `low` to `high`, and its
            `auroc`.
        """
        real, fake = self._classes()
        real, rows = real.sort_values("score"), []
        for attack, spoofs in fake.groupby("attack"):
            curve = det_curve(real.score, spoofs.score, ties=self.ties)
            speakers = resampling.speakers_of(real, spoofs)
            eer = resampling.eer_interval(curve, speakers, resampling.checked_count(resamples), seed)
            rows.append((attack, len(spoofs), eer.value, eer.low, eer.high, curve.auroc()))
        return pd.DataFrame(rows, columns=["attack", "trials", "eer", "low", "high", "auroc"])

    def _classes(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        rows = self.trials[["score", "attack"]]
        if "speaker" in self.trials:
            rows = rows.assign(speaker=self.trials.speaker.factorize()[0])
        return rows[self.trials.bonafide], rows[~self.trials.bonafide]


def evaluate(
    score_file: str | Path,
    key_file: str | Path | None = None,
    *,
    subset: str | None = None,
    verifier: str | Path | VerifierErrors | None = None,
    ties: Ties = "shared",
    higher: Literal["bonafide", "spoof"] | None = None,
    unkeyed: Literal["error", "ignore"] = "error",
    **layout: Any,
) -> Evaluation:
    """Score a system's output against the keys. Every keyed trial of the subset must have a score.

    Taught in :doc:`/notebooks/antispoof/evaluate`.

    Parameters
    ----------
    score_file
        A table of trials and their scores, as for `read_scores`.
    key_file
        The labels, as for `read_keys`. May be left out if the score file holds the labels too, as ASVspoof 2019's do.
    subset
        For keys with subsets, as in ASVspoof 2021: `eval` by default; `all` takes every trial.
    verifier
        The speaker verifier's score file or its error rates, for the two t-DCFs.
    ties
        `official` counts tied scores against the system, as the ASVspoof scorers do.
    higher
        The class that high scores stand for. `spoof` negates the scores, and so the threshold too. By default it
        is `bonafide`, and scores that run the other way are refused.
    unkeyed
        What to do with scores that have no key in any subset, as when the key file was cut short.
    **layout
        `header`, `separator` and `decimal` of the score file, as for `read_scores`.

    Returns
    -------
    Evaluation
        The pooled metrics as fractions, with methods for their intervals and for each attack.
    """
    if higher not in (None, "bonafide", "spoof"):
        raise unknown("class", higher, ["bonafide", "spoof"])
    if unkeyed not in ("error", "ignore"):
        raise unknown("choice of unkeyed", unkeyed, ["error", "ignore"])
    scores = read_scores(score_file, **layout)
    try:
        every = read_keys(score_file, **layout) if key_file is None else read_keys(key_file)
    except InputError as error:
        if key_file is None:
            raise InputError(
                f"a key file is needed, since the score file gives no labels ({error})"
            ) from None
        raise
    keys, subset = choose_subset(every, subset)
    rows = rows_for(every.trial, scores.trial, needed=keys.index, ignore_others=unkeyed == "ignore")
    trials = keys.assign(score=scores.score.to_numpy()[rows] * (-1 if higher == "spoof" else 1))
    if trials.bonafide.all() or not trials.bonafide.any():
        absent = "spoof" if trials.bonafide.all() else "bona fide"
        raise InputError(
            f"the keys have no {absent} trials in subset {subset!r}; an error rate needs both classes"
        )
    bonafide, spoof = (trials.score.to_numpy()[trials.bonafide == label] for label in (True, False))
    errors = read_verifier(verifier, subset) if isinstance(verifier, str | Path) else verifier
    curve = det_curve(bonafide, spoof, ties=ties)
    area = (curve if ties == "shared" else det_curve(bonafide, spoof)).auroc()
    if is_reversed := area < 0.5 - 1e-9:
        if higher is None:
            raise InputError(
                f"the scores look reversed: a spoof outscores a bona fide trial {1 - area:.0%} of the time. Set higher "
                "to 'spoof' if high scores stand for spoofs, or to 'bonafide' to take them as they are"
            )
        warnings.warn(f"with higher={higher!r}, the scores look reversed", PolarityWarning, stacklevel=2)
    equal = curve.eer()
    return Evaluation(
        eer=equal.value,
        threshold=equal.threshold,
        **resampling.rank_metrics(curve, errors),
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
        trials=trials.filter(["trial", "bonafide", "attack", "score", "speaker"]).reset_index(drop=True),
        notes=(scores.attrs["read"], every.attrs["read"]),
    )
