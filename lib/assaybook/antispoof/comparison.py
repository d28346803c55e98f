"""Paired differences between the equal error rates of systems that scored the same trials."""

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from assaybook.antispoof import resampling
from assaybook.antispoof.evaluation import Evaluation, evaluate
from assaybook.antispoof.matching import as_paths, positions
from assaybook.antispoof.metrics import Ties, det_curve
from assaybook.antispoof.rate_intervals import MOST_SPEAKERS, Speakers
from assaybook.base.errors import InputError, unknown
from assaybook.base.paired import holm
from assaybook.base.seeds import generator

MOST_SYSTEMS = 30


def compare(
    systems: Mapping[str, str | Path | Evaluation],
    key_file: str | Path | None = None,
    *,
    by_attack: bool = False,
    draw: Literal["speakers", "trials"] = "speakers",
    resamples: int = 1000,
    seed: int = 0,
    **options: Any,
) -> pd.DataFrame:
    """Which of several systems has the lower equal error rate, pair by pair.

    Each resample weighs the speakers anew, alike for every system, so the luck that they share cancels.
    Taught in :doc:`/notebooks/antispoof/compare`.

    Parameters
    ----------
    systems
        By name, each system's score file, or what `evaluate` made of it. There must be 2 to 30.
    key_file
        The labels, as for `evaluate`.
    by_attack
        Whether to compare them on each attack against all the bona fide trials, and not on all attacks pooled.
    draw
        What the intervals draw again. `speakers` falls back to trials unless the keys name two or more in each
        class. `trials` treats one speaker's trials as independent, and so finds differences too readily.
    resamples
        Resamples behind each interval, at most 20,000.
    seed
        Sets the resamples.
    **options
        Those of `evaluate`, such as `subset` and `higher`, for every score file.

    Returns
    -------
    pandas.DataFrame
        A row a pair, and with `by_attack` an `attack` too: `first`, `second`, and their `difference`, which is the
        first's EER less the second's, as a fraction. The intervals from `low` to `high` hold all rows' true
        differences at once, 95% of the time (Bonferroni). `p_holm` is the p-value, corrected for the number of rows.
    """
    if not isinstance(systems, Mapping) or not 2 <= len(systems) <= MOST_SYSTEMS:
        raise InputError(
            f"systems must name 2 to {MOST_SYSTEMS} score files, as in {{'a': 'a.txt', 'b': 'b.txt'}}"
        )
    if draw not in ("speakers", "trials"):
        raise unknown("choice of draw", draw, ["speakers", "trials"])
    resamples = resampling.checked_count(resamples)
    found = {name: _evaluated(name, system, key_file, options) for name, system in systems.items()}
    trials, scores = _aligned(found)
    if len(rules := {each.ties for each in found.values()}) > 1:
        raise InputError("the systems were evaluated with different rules for ties")
    (ties,), is_real = rules, trials.bonafide.to_numpy()
    speakers = trials.speaker.factorize()[0] if draw == "speakers" and "speaker" in trials else None

    spoofs = {"": np.flatnonzero(~is_real)}
    if by_attack:
        spoofs = {
            attack: rows.to_numpy() for attack, rows in trials[~is_real].groupby("attack").groups.items()
        }
    tables = []
    for attack, fake in spoofs.items():
        classes = np.flatnonzero(is_real), fake
        table = _differences(scores, classes, _units(classes, speakers, seed), ties, resamples, seed)
        tables.append(table.assign(attack=attack))
    return _judged(pd.concat(tables, ignore_index=True), ["attack"] if by_attack else [])


def _evaluated(
    name: str, system: str | Path | Evaluation, key_file: str | Path | None, options: dict[str, Any]
) -> Evaluation:
    if isinstance(system, Evaluation):
        if options or key_file is not None:
            raise InputError(f"{name} is evaluated already, so it takes no key file or options")
        return system
    if not isinstance(system, str | Path):
        raise InputError(f"{name} must be a score file or an Evaluation, not a {type(system).__name__}")
    try:
        return evaluate(system, key_file, **options)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _aligned(found: Mapping[str, Evaluation]) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """The first system's trials, and every system's scores in their order."""
    first = next(iter(found))
    trials, scores = found[first].trials, {}
    for name, each in found.items():
        own = each.trials
        if not own.trial.equals(trials.trial):
            rows = positions(as_paths(trials.trial), as_paths(own.trial))
            if len(own) != len(trials) or rows.min() < 0 or len(np.unique(rows)) < len(rows):
                raise InputError(
                    f"{first} and {name} did not score the same trials, so they cannot be paired"
                )
            own = own.iloc[rows]
        if (clashes := np.flatnonzero(own.bonafide.to_numpy() != trials.bonafide.to_numpy())).size:
            raise InputError(
                f"{first} and {name} give the trial {trials.trial[clashes[0]]!r} different labels"
            )
        scores[name] = own.score.to_numpy()
    return trials, scores


def _units(
    classes: tuple[np.ndarray, np.ndarray], speakers: np.ndarray | None, seed: int
) -> list[np.ndarray]:
    """For each trial of each class, the number of what is drawn: its speaker, or a random share of its class."""
    if speakers is not None and all(np.ptp(speakers[rows]) for rows in classes):
        return [speakers[rows] for rows in classes]
    rng, shares = generator(seed, "shares"), MOST_SPEAKERS // 2
    return [rng.permutation(len(rows)) % shares + place * shares for place, rows in enumerate(classes)]


def _differences(
    scores: Mapping[str, np.ndarray],
    classes: tuple[np.ndarray, np.ndarray],
    units: list[np.ndarray],
    ties: Ties,
    resamples: int,
    seed: int,
) -> pd.DataFrame:
    """Each pair's difference, with its standard error and the degrees of freedom of that."""
    rates, draws = {}, {}
    for name, own in scores.items():
        real, fake = (own[rows] for rows in classes)
        curve = det_curve(real, fake, ties=ties)
        ranked = Speakers((units[0][real.argsort(kind="stable")], units[1][fake.argsort(kind="stable")]))
        rates[name] = curve.eer().value
        draws[name] = resampling.eer_draws(curve, ranked, resamples, generator(seed, "pairs"))
    count = max(ranked.count, 2)
    # Random weights understate the variance of a few units. And errors that no resample holds could still
    # occur: half a trial each way in each class, as Agresti and Min (2005) add, keeps an interval from being a point.
    widening, unseen = (count + 1) / (count - 1), sum((0.5 / len(rows)) ** 2 for rows in classes)
    rows = [
        {
            "first": first,
            "second": second,
            "difference": rates[first] - rates[second],
            "error": np.sqrt(widening * np.var(draws[first] - draws[second], ddof=1) + unseen),
            "freedom": count - 1,
        }
        for first, second in itertools.combinations(scores, 2)
    ]
    return pd.DataFrame(rows)


def _judged(table: pd.DataFrame, labels: list[str]) -> pd.DataFrame:
    half = table.error * stdtrit(table.freedom, 1 - 0.025 / len(table))
    p_values = 2 * stdtr(table.freedom, -table.difference.abs() / table.error)
    return table[[*labels, "first", "second", "difference"]].assign(
        low=(table.difference - half).clip(lower=-1),
        high=(table.difference + half).clip(upper=1),
        p_holm=holm(p_values),
    )
