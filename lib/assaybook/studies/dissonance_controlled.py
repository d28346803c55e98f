"""What the pages of controlled tests share: how a stimulus is scored, and how a panel of timbres is judged."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from assaybook import dissonance
from assaybook.base.stats import Estimate
from assaybook.dissonance.synth import Note

RATE = dissonance.CONTROLLED.rate
PANEL = list(dissonance.TIMBRES)
STAND_IN = "seven synthetic timbres, for the paper's sampled piano"
MARGIN = 0.1  # how far below the paper's a rank correlation may fall
Stimulus = Sequence[Note | Iterable[Note]]  # notes or chords, in turn


def play(stimulus: Stimulus, timbre: str, seconds: float = 1.0) -> np.ndarray:
    """The stimulus and then a second of silence, at the rate of the paper's controlled tests."""
    return dissonance.synthesize(*stimulus, timbre=timbre, seconds=seconds, silence=1, sample_rate=RATE)


def analyses(
    stimuli: Mapping[Any, Stimulus],
    reference: Stimulus,
    timbre: str,
    *,
    seconds: float = 1.0,
    reference_frame: int = 0,
    intrinsic: bool = False,
) -> dict[Any, dissonance.Analysis]:
    """Each stimulus against one frame of the `reference`, played in the same timbre."""

    def analysis(stimulus: Stimulus, **options: Any) -> dissonance.Analysis:
        sound = play(stimulus, timbre, seconds)
        return dissonance.analyze(sound, RATE, settings=dissonance.CONTROLLED, **options)

    against = analysis(reference)
    return {
        name: analysis(stimulus, reference=against, reference_frame=reference_frame, intrinsic=intrinsic)
        for name, stimulus in stimuli.items()
    }


def scores(
    stimuli: Mapping[Any, Stimulus],
    reference: Stimulus,
    timbres: Iterable[str],
    *,
    summary: str = "dmax",
    **options: Any,
) -> pd.DataFrame:
    """A summary of `analyses`, times 1000 as the paper prints it: a row a stimulus, a column a timbre."""
    found = {timbre: analyses(stimuli, reference, timbre, **options) for timbre in timbres}
    return pd.DataFrame(
        {
            timbre: {name: 1000 * getattr(result, summary) for name, result in results.items()}
            for timbre, results in found.items()
        }
    )


def agreement(table: pd.DataFrame, ranks: Any) -> pd.DataFrame:
    """How well each column follows `ranks`: Spearman's correlation and Kendall's tau-b."""
    rows = {
        name: (stats.spearmanr(column, ranks).statistic, stats.kendalltau(column, ranks).statistic)
        for name, column in table.items()
    }
    return pd.DataFrame(rows, index=["Spearman", "Kendall"]).T.rename_axis("timbre")


def over_panel(values: pd.Series) -> Estimate:
    """The median over timbres, with their whole range as its interval."""
    return Estimate(float(values.median()), float(values.min()), float(values.max()))


def ranged(estimate: Estimate, spec: str = ".2f") -> str:
    """`0.93 (0.91 to 0.94)`."""
    text = f"{estimate.value:z{spec}} ({estimate.low:z{spec}} to {estimate.high:z{spec}})"
    return text.replace("-", "−")


def in_words(found: pd.DataFrame) -> str:
    """Both correlations of `agreement`, over the panel."""
    return ", ".join(f"{name} {ranged(over_panel(column))}" for name, column in found.items())
