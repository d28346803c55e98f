"""What scores and tests return. Each repr is a line fit for a report: it says how the number was made."""

from dataclasses import dataclass, field

import numpy as np

from assaybook.base.checks import real_number
from assaybook.base.numbers import Number


@dataclass(frozen=True, repr=False)
class Score(Number):
    """A distance between two sets. `bandwidth` is the kernel's σ, if it has one."""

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
    """A test of whether two sets come from one distribution. `null` holds the relabelled statistics."""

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
        return self.p_value <= self.alpha

    @property
    def can_reject(self) -> bool:
        """Whether even the most extreme of these relabellings would be rejected. Too few, or too few rows, cannot."""
        values = np.r_[self.statistic, self.null]
        least_p_value = np.isclose(values, values.max(), rtol=1e-6, atol=0).mean()
        return self.rejected or bool(least_p_value <= self.alpha)

    @property
    def null_mean(self) -> float:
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
