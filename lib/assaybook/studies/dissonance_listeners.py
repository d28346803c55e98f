"""Models of dissonance against listeners' ratings. Trials return correlations only, so no record holds a rating."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from assaybook import dissonance
from assaybook.base.seeds import derive_seed
from assaybook.base.stats import bootstrap
from assaybook.datasets.dissonance.listeners import Source, pooled_ratings
from assaybook.datasets.dissonance.stimuli import RATE, play
from assaybook.dissonance.synth import Note
from assaybook.lab.records import study

__all__ = ["agreement", "own_agreement"]


@study(name="dissonance.agreement", version=1, rtol=0, atol=2e-3)
def agreement(*, sources: Sequence[Source], timbre: str, resamples: int, seed: int) -> dict[str, Any]:
    """How well four models follow one set of ratings.

    Taught in :doc:`/notebooks/dissonance/listeners`.

    Parameters
    ----------
    sources
        The set's tables, each as `read_ratings` takes it.
    timbre
        The timbre in which each chord is played.
    resamples, seed
        How many bootstrap draws of the chords to make, and what fixes them.

    Returns
    -------
    dict
        The number of `chords`. Under `dmax`, `constant`, `normalised` and `roughness`, that model's partial
        correlation as (value, low, high), and under `plain_dmax` and so on its plain one. Under
        `dmax_over_constant` and `normalised_over_roughness`, a paired difference with its 95% interval.
    """
    chords, ratings, sizes = pooled_ratings(sources)
    scores = pd.DataFrame([_model_scores(chord, timbre) for chord in chords])
    leads = [("dmax", "constant"), ("normalised", "roughness")]
    return _correlations(scores, leads, ratings, sizes, resamples, seed)


@study(name="dissonance.own_agreement", version=1, rtol=0, atol=2e-3)
def own_agreement(
    *, kernel: Callable[[float], Any], sources: Sequence[Source], timbre: str, resamples: int, seed: int
) -> dict[str, Any]:
    """`agreement` for a kernel of your own, beside the paper's.

    Taught in :doc:`/notebooks/dissonance/listeners`.

    Parameters
    ----------
    kernel
        A function from an interval in semitones to its dissonance.
    sources, timbre, resamples, seed
        As for `agreement`.

    Returns
    -------
    dict
        As there, for the models `dmax`, `normalised`, `own_dmax` and `own_normalised`. The differences are
        `own_dmax_over_dmax` and `own_normalised_over_normalised`.
    """
    values = dissonance.kernel_values(kernel)
    chords, ratings, sizes = pooled_ratings(sources)
    papers = pd.DataFrame([_model_scores(chord, timbre) for chord in chords])
    own = pd.DataFrame([_model_scores(chord, timbre, values) for chord in chords])
    scores = papers.join(own.add_prefix("own_"))[["dmax", "normalised", "own_dmax", "own_normalised"]]
    leads = [("own_dmax", "dmax"), ("own_normalised", "normalised")]
    return _correlations(scores, leads, ratings, sizes, resamples, seed)


def _model_scores(chord: Sequence[Note], timbre: str, kernel: np.ndarray | None = None) -> dict[str, float]:
    """One chord, held for a second, under each model. Higher is more dissonant."""
    sound = play([chord], timbre)
    paper = dissonance.analyze(sound, RATE, kernel=kernel, settings=dissonance.CONTROLLED)
    whole = dissonance.analyze(
        sound, RATE, kernel=kernel, settings=dissonance.CONTROLLED, normalise="excerpt"
    )
    return {
        "dmax": paper.dmax,
        "constant": float(paper.pair_weight.max()),
        "normalised": whole.normalised,
        "roughness": dissonance.roughness(chord, timbre=timbre),
    }


def _correlations(
    scores: pd.DataFrame,
    leads: list[tuple[str, str]],
    ratings: np.ndarray,
    sizes: np.ndarray,
    resamples: int,
    seed: int,
) -> dict[str, Any]:
    """A trial's outputs, for each column of `scores` and each pair of them in `leads`."""

    def interval(statistic: Callable[..., float], *models: str) -> np.ndarray:
        columns = [scores[model].to_numpy() for model in models]
        found = bootstrap(statistic, *columns, ratings, sizes, resamples=resamples, seed=derive_seed(seed))
        return np.round([found.value, found.low, found.high], 3)

    def lead(first: np.ndarray, second: np.ndarray, *rest: np.ndarray) -> float:
        return partial_r(first, *rest) - partial_r(second, *rest)

    outputs: dict[str, Any] = {"chords": len(ratings)}
    for model in scores:
        outputs[model] = interval(partial_r, model)
        outputs[f"plain_{model}"] = round(
            partial_r(scores[model].to_numpy(), ratings, np.zeros_like(sizes)), 3
        )
    for first, second in leads:
        outputs[f"{first}_over_{second}"] = interval(lead, first, second)
    return outputs


def partial_r(x: np.ndarray, y: np.ndarray, sizes: np.ndarray) -> float:
    """Pearson's r after the mean of each chord size is taken from both variables."""
    counts = np.maximum(np.bincount(sizes), 1)
    x, y = (values - (np.bincount(sizes, values) / counts)[sizes] for values in (x, y))
    return float(x @ y / (np.sqrt((x @ x) * (y @ y)) or np.nan))
