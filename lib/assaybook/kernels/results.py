"""What scores and tests return. Each repr is a line fit for a report: it says how the number was made."""

from dataclasses import dataclass, field

import numpy as np

from assaybook.base.checks import real_number
from assaybook.base.numbers import Number


@dataclass(frozen=True, repr=False)
class Score(Number):
    """A distance between two sets.

    `float(score)` is its value, and `f"{score:.2f}"` formats that. Printed with no format, it says how it was made.
    Taught in :doc:`/notebooks/kernels/moment_expansions`.

    Attributes
    ----------
    name
        What was computed, such as "KAD".
    value
        The distance, on that score's usual scale. An unbiased one can be negative.
    method
        The estimator, kernel and sample sizes, in words.
    bandwidth
        The kernel's σ, in the embeddings' units, or None if it has none.
    """

    name: str
    value: float
    method: str
    bandwidth: float | None = None

    def __repr__(self) -> str:
        note = ""
        if self.value < 0:
            note = "; an unbiased estimate falls below 0 about half the time when the sets match"
        return f"{self.name} = {self.value:.6g} ({self.method}{note})"


@dataclass(frozen=True, repr=False)
class TestResult:
    """A test of whether two sets come from one distribution. It prints as a line for a report.

    Taught in :doc:`/notebooks/kernels/sensitivity_grid`.

    Attributes
    ----------
    name
        Which test it was.
    statistic
        The statistic of the sets as given. Larger means more different.
    p_value
        The share of labellings, the observed one included, whose statistic is at least as large.
    alpha
        The test's level.
    method
        The statistic, sample sizes, relabellings and seed, in words.
    null
        The statistic under each random relabelling, of shape (permutations,).
    bandwidth
        The kernel's σ, in the embeddings' units, if the test has a single one; else None.
    """

    __test__ = False  # not a test class, whatever pytest makes of the name

    name: str
    statistic: float
    p_value: float
    alpha: float
    method: str
    null: np.ndarray = field(compare=False)
    bandwidth: float | None = None

    @property
    def rejected(self) -> bool:
        """Whether a difference is detected: `p_value` is at most `alpha`."""
        return self.p_value <= self.alpha

    @property
    def can_reject(self) -> bool:
        """Whether the most extreme of these relabellings would be rejected; false if they, or the rows, are too few."""
        values = np.r_[self.statistic, self.null]
        least_p_value = np.isclose(values, values.max(), rtol=1e-6, atol=0).mean()
        return self.rejected or bool(least_p_value <= self.alpha)

    @property
    def null_mean(self) -> float:
        """The statistic's mean when nothing differs: about 0 for MMD², and the floor of a Fréchet distance."""
        return float(self.null.mean())

    @property
    def null_sd(self) -> float:
        """The noise floor: how far the statistic strays when nothing differs."""
        return float(self.null.std())

    def __repr__(self) -> str:
        verdict = "a difference is detected" if self.rejected else "no difference is detected"
        if not self.can_reject:
            verdict = "with so few permutations, or so few different rows, it cannot reject"
        return (
            f"{self.name}: statistic = {self.statistic:.4g}, p = {self.p_value:.3g}, {verdict} "
            f"at level {self.alpha:g} ({self.method})"
        )


def as_level(alpha: float) -> float:
    return real_number(alpha, "alpha", low=0, high=1, inclusive=False)


def p_value(values: np.ndarray, tie: float = 0.0) -> float:
    """The share of `values` that reach the first, counting the first itself and any within `tie` of it."""
    return float(np.mean(values >= values[0] - tie))
