"""From a target's values to one well-scaled, continuous number, and back.

A network draws from a smooth density, and real columns are not smooth: they pile up at some values, lie on a grid,
stop at a bound, or hold a code such as 999999. Each such value gets a stretch of the line to itself.
"""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from assaybook.base.errors import InputError
from assaybook.base.table_cells import locate
from assaybook.diffusion.cells import finite_numbers, reach

MOST_LEVELS, DECIMALS = 1000, 8
MARGIN = 0.5  # standard deviations, at most, between the last ordinary value and a code beyond it


@dataclass(frozen=True)
class Outcome:
    """One column of x, mapped towards a standard normal by asinh((x - centre) / width), then standardised.

    Draws are reflected at `low` and `high`, and rounded to `origin` plus a multiple of `step`, if that is not 0.
    Each of `piles` is a value, its place under the asinh, and the length inserted there; those at the ends take all
    that lies beyond. With `levels`, all this applies to a value's rank among them.
    """

    name: str
    centre: float
    width: float
    mean: float
    sd: float
    low: float
    high: float
    step: float = 0.0
    origin: float = 0.0
    piles: list[list[float]] = field(default_factory=list)
    levels: list[float] = field(default_factory=list)
    note: str = ""

    @property
    def varies(self) -> bool:
        return self.low < self.high

    @classmethod
    def learn(cls, column: pd.Series, rng: np.random.Generator) -> tuple[Outcome, np.ndarray]:
        """The map, and the training values under it, with all ties spread out."""
        x, name = _complete(column), str(column.name)
        values, ranks, counts = np.unique(x, return_inverse=True, return_counts=True)
        if len(values) == 1:
            return cls(name, x[0], 1.0, 0.0, 1.0, x[0], x[0]), np.zeros(len(x))
        codes = _codes(values, counts)
        told = [
            f"has {counts[i]:,} row(s) at {values[i]:.10g}, far from all others (if that marks a gap, set missing)"
            for i in np.flatnonzero(codes)
        ]
        # The share of values seen once estimates the chance of a new one (Good 1953).
        levels = (
            (values + 0.0).tolist()
            if len(values) <= MOST_LEVELS and np.sum(counts == 1) <= 0.01 * len(x)
            else []
        )
        if levels:
            told.append(f"takes {len(levels):,} values, and draws take only those")
            x, values, codes = ranks.astype(float), np.arange(len(levels), dtype=float), np.zeros_like(codes)
        step, origin = _grid(values[~codes & (counts < 0.2 * len(x))] if not levels else values)
        piled = codes | _piles(values, counts, step)
        if not levels:
            told += [
                f"is exactly {values[i]:.10g} in {counts[i] / len(x):.0%} of rows"
                for i in np.flatnonzero(piled & ~codes)
            ]
        spread = x + rng.uniform(-0.5, 0.5, len(x)) * step
        free = ~piled[ranks] if np.sum(~piled[ranks]) > 10 else ~codes[ranks]
        centre, width = _best_map(spread[free], np.concatenate([values[piled & ~codes], x[free]]))
        low, high = (-0.5, len(levels) - 0.5) if levels else _bounds(x[free], step)
        outcome = cls(name, centre, width, 0.0, 1.0, low, high, step, origin, [], levels)
        z = outcome._bent(spread)
        outcome, z = outcome._with_piles(z, x, free, values[piled], rng)
        note = f"{name!r} {' and '.join(told)}" if told else ""
        return replace(outcome, mean=z.mean(), sd=z.std(), note=note), (z - z.mean()) / z.std()

    def decode(self, z: np.ndarray) -> np.ndarray:
        spot = self.mean + self.sd * z.astype(np.float64)
        values, places, lengths = np.reshape(self.piles, (-1, 3)).T
        inserted = np.r_[0, np.cumsum(np.nan_to_num(lengths, posinf=0, neginf=0))]
        starts = places + inserted[:-1]
        edges = np.sort(np.c_[starts, starts + lengths]).ravel()
        piles_below, is_in_pile = np.divmod(np.searchsorted(edges, spot), 2)
        x = self.centre + self.width * np.sinh(np.clip(spot - inserted[piles_below], -50, 50))
        x = np.where(x < self.low, 2 * self.low - x, np.where(x > self.high, 2 * self.high - x, x))
        x = x.clip(self.low, self.high)
        if self.step:
            x = self.origin + self.step * np.round((x - self.origin) / self.step)
        if self.step and np.round(self.step, DECIMALS) == self.step:
            x = np.round(x, DECIMALS)  # 0.3, and not 0.30000000000000004
        x = np.where(is_in_pile, np.r_[values, 0][piles_below], x)
        return np.array(self.levels).take(x.astype(int), mode="clip") if self.levels else x + 0.0

    def _bent(self, x: np.ndarray | float) -> np.ndarray:
        return np.arcsinh((x - self.centre) / self.width)

    def _with_piles(
        self, z: np.ndarray, x: np.ndarray, free: np.ndarray, values: np.ndarray, rng: np.random.Generator
    ) -> tuple[Outcome, np.ndarray]:
        """Make room for each pile, and spread its rows over that room."""
        sd, piles, inserted = z[free].std(), [], 0.0
        widest = z[free].min() - MARGIN * sd, z[free].max() + MARGIN * sd
        ends = np.clip(self._bent(np.array([self.low, self.high])), *widest)
        moved = z.copy()
        for value in values:
            rows, side = x == value, int(value == x.max()) - int(value == x.min())
            place = float(np.clip(self._bent(value - side * self.step / 2), *ends))
            if side:  # read as censoring: the rows move past the end
                length, depth = side * np.inf, side * np.abs(rng.normal(0, sd, rows.sum()))
                if np.abs(self._bent(value) - place) > MARGIN * sd:  # a code, which is no tail of the rest
                    depth = side * sd * rng.normal(2, 0.4, rows.sum())
            else:
                length = sd * float(np.clip(3 * rows.sum() / free.sum(), 0.1, 4))
                depth = length * rng.beta(2, 2, rows.sum())
            moved[rows] = place + inserted + depth
            piles.append([float(value), place, float(length)])
            if not side:
                moved[x > value] += length
                inserted += length
        return replace(self, piles=piles), moved


def _complete(column: pd.Series) -> np.ndarray:
    values = finite_numbers(column)
    if (gaps := np.isnan(values)).any():
        raise InputError(
            f"target {column.name!r} is missing in {gaps.sum():,} row(s), first at "
            f"{locate(column, int(gaps.argmax()))}; fill or drop those rows"
        )
    return values


def _codes(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Which of the few outermost values lie apart from the rest: by its whole range if they repeat, else by ten."""
    codes, outer = np.zeros(len(values), bool), min(3, (len(values) - 2) // 3)
    span = values[-1 - outer] - values[outer]
    for depth in range(1, outer + 1):
        if values[depth] - values[depth - 1] > span * (1 if counts[depth - 1] > 1 else 10):
            codes[:depth] = True
        if values[-depth] - values[-depth - 1] > span * (1 if counts[-depth] > 1 else 10):
            codes[-depth:] = True
    return codes


def _grid(values: np.ndarray) -> tuple[float, float]:
    """The step of the coarsest grid that holds these distinct values, or 0, and a point of it."""
    if len(values) < 2:
        return 0.0, 0.0
    for scale in 10.0 ** np.arange(DECIMALS + 1):
        units = np.round(values * scale)
        is_single = np.abs(units).max() < 1e6 and (np.float32(units / scale) == values).all()
        if is_single or (np.abs(units).max() < 1e14 and (units / scale == values).all()):
            return float(np.gcd.reduce(np.diff(units).astype(np.int64)) / scale), float(units[0] / scale)
    gaps = np.diff(values)  # not decimal: thirds, say
    step = np.ptp(values) / np.round(gaps / gaps.min()).sum()
    multiples = (values - values[0]) / step
    return (
        (float(step), float(values[0])) if np.abs(multiples - multiples.round()).max() < 0.01 else (0.0, 0.0)
    )


def _piles(values: np.ndarray, counts: np.ndarray, step: float) -> np.ndarray:
    """Which values are common, and either at an end or far commoner than a neighbour on the grid."""
    adjacent = np.diff(values) < 1.5 * step
    beside = np.maximum(np.r_[0, counts[:-1] * adjacent], np.r_[counts[1:] * adjacent, 0])
    beside[[0, -1]] = 0
    return (counts >= max(5, 0.01 * counts.sum())) & (counts > 3 * beside + 4)


def _bounds(x: np.ndarray, step: float) -> tuple[float, float]:
    """A little beyond the values, as far as their tails suggest, but not across 0, nor a share's 1 or 100."""
    (below, above), low, high = reach(x), float(x.min()), float(x.max())
    bottom, top = low - below - step / 2, high + above + step / 2
    for limit in (0, 1, 100) if low >= 0 else (0,):
        # On a grid, the limit itself is drawn only if it was seen.
        if high <= limit:
            top = min(top, limit + 0.499 * step * (1 if high == limit else -1))
    if low >= 0:
        bottom = max(bottom, 0.499 * step * (-1 if low == 0 else 1.01))
    return min(bottom, low), max(top, high)


def _best_map(x: np.ndarray, values: np.ndarray) -> tuple[float, float]:
    """The centre and width under which `x` is nearest to normal. Centred on 0 and narrow, the map is a logarithm."""
    low, high = float(values.min()), float(values.max())
    spread = float(np.subtract(*np.quantile(x, [0.9, 0.1]))) or float(x.std()) or 1.0
    maps = [(c, spread * w) for c in (low, float(np.median(x)), high) for w in (0.03, 0.1, 0.3, 1, 3, 30)]
    maps += [(0.0, float(x.min()) / 10)] if x.min() > 0 else []

    def misfit(centre: float, width: float) -> float:
        """Minus the log-likelihood, up to a constant."""
        return float(
            np.log(np.arcsinh((x - centre) / width).std()) + np.log(np.hypot(x - centre, width)).mean()
        )

    return min(maps, key=lambda pair: misfit(*pair))
