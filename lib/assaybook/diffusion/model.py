"""A conditional diffusion model for a table: `fit`, then `sample`, `save` and `load`.

The notebook `diffusion/fit` explains the model and checks it on held-out rows.
"""

import itertools
import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
import safetensors
import safetensors.torch
import torch
from torch import Tensor

from assaybook.base.checks import whole_number
from assaybook.base.errors import InputError, unknown
from assaybook.base.files import replacing
from assaybook.base.progress import progress
from assaybook.base.seeds import derive_seed, generator
from assaybook.base.threads import one_thread_each
from assaybook.diffusion import layers, linear, samplers, training
from assaybook.diffusion.columns import Condition, as_frame
from assaybook.diffusion.outcomes import Outcome
from assaybook.diffusion.process import Grid, scales

FORMAT = 2
#: The fewest rows that `fit` accepts.
MIN_ROWS = 30
MAX_TARGETS, MAX_CONDITIONS, MAX_VALUES = 32, 500, 200_000_000
MAX_CATEGORIES = 10_000  # over all text columns
MAX_INPUTS = 250_000_000  # rows × inputs, where a number is 9 inputs and a category one
_BLOCK = 4096  # particles moved together, few enough to stay in the cache
_WIDE = 256  # inputs from which a training step gains from several cores
_BLOCKS = 16  # blocks that share one pass of the mixture network over their rows


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A fitted distribution of the targets x given the conditions y. `fit` and `load` make one.

    Taught in :doc:`/notebooks/diffusion/fit`.

    Attributes
    ----------
    outcomes
        For each target, the map between its own units and a well-scaled number.
    conditions
        For each condition, how its cells become the networks' inputs.
    grid
        The sampler's times, chosen on held-out rows. Sampling ends at `grid.stop`.
    rows
        The number of training rows.
    gain
        The nats by which the correction lowered the held-out loss. At 0 the correction is not used.
    flat
        Whether x was given with one axis, so that draws have no axis for the targets.
    named
        Whether y was given with column names, by which a new table's columns are then found.
    trend
        Linear coefficients that are taken out of the scaled targets, shaped (inputs, targets that vary).
    rotation
        The square matrix that takes the networks' coordinates back to the scaled targets.
    mixtures
        Five networks, each of which maps the conditions to a mixture of Gaussians.
    correction
        The network that adds a free-form term to a mixture's score.
    """

    outcomes: list[Outcome]
    conditions: list[Condition]
    grid: Grid
    rows: int
    gain: float
    flat: bool
    named: bool
    trend: np.ndarray
    rotation: np.ndarray
    mixtures: layers.Mixtures
    correction: layers.Correction

    @property
    def notes(self) -> list[str]:
        """A sentence for each column that needed a decision, such as text, a date, gaps or a pile of equal values."""
        told = [
            o.note if o.varies else f"{o.name!r} is constant, so every draw repeats it" for o in self.outcomes
        ]
        return list(filter(None, [*told, *(condition.note for condition in self.conditions)]))

    def unseen(self, y: Any) -> pd.DataFrame:
        """Mark the cells that the model cannot speak for.

        Parameters
        ----------
        y
            Conditions, with the columns of the training y.

        Returns
        -------
        pandas.DataFrame
            For each cell, whether training never met its category, a gap in its column, or a value so far out.
        """
        frame = self._columns(y)
        return pd.DataFrame({c.name: c.unseen(frame[c.name]) for c in self.conditions}, index=frame.index)

    def sample(
        self,
        y: Any,
        *,
        draws: int | None = None,
        seed: int = 0,
        unseen: Literal["error", "average"] = "error",
    ) -> np.ndarray:
        """Draw targets for each row of conditions.

        Parameters
        ----------
        y
            Conditions, with the columns of the training y. A DataFrame may have them in any order, among others.
        draws
            If given, that many draws for each row, along a new first axis. Otherwise one.
        seed
            Fixes the draws.
        unseen
            What to do with the cells that `Model.unseen` marks. "error" refuses them. "average" takes a new
            category or gap as no information, and a value out of range as about the nearest in range. Such draws
            are no prediction.

        Returns
        -------
        numpy.ndarray
            Draws in the targets' own units, shaped (rows, targets), or (rows,) if the training x had one axis.
            With `draws`, (draws, rows, targets) or (draws, rows).
        """
        if unseen not in ("error", "average"):
            raise unknown("choice of unseen", unseen, ["error", "average"])
        frame, count = self._columns(y), 1 if draws is None else whole_number(draws, "draws")
        if (total := count * len(frame)) * len(self.outcomes) > MAX_VALUES:
            raise InputError(f"{total:,} draws are too many for one call; the limit is {MAX_VALUES:,} values")
        for condition in self.conditions if unseen == "error" else []:
            condition.refuse_unseen(frame[condition.name])
        features = _encode(self.conditions, frame)
        members = generator(seed, "members").integers(training.MEMBERS, size=total, dtype=np.int8)
        z, trend = np.empty((total, self.mixtures.d_x)), linear.product(features.numpy(), self.trend)
        seeds = (derive_seed(seed, number) for number in itertools.count())
        for member, blocks in progress(_batches(members), "sampling"):
            chosen = np.concatenate(blocks)
            rows, places = np.unique(chosen % len(frame), return_inverse=True)
            parts = torch.from_numpy(places).split([len(block) for block in blocks])
            drawn = self._draw(features[rows], member, parts, seeds)
            z[chosen] = trend[rows[places]] + drawn @ self.rotation.T
        varying = iter(z.T)
        x = np.stack([o.decode(next(varying) if o.varies else np.zeros(total)) for o in self.outcomes], 1)
        shape = (len(frame),) if self.flat else (len(frame), len(self.outcomes))
        return x.reshape(shape if draws is None else (count, *shape))

    def save(self, path: str | Path) -> None:
        """Write the model as one safetensors file, which `load` reads.

        Parameters
        ----------
        path
            The file. One that exists is replaced, but only once the new one is whole.
        """
        description = {name: getattr(self, name) for name in ("rows", "gain", "flat", "named")} | {
            "format": FORMAT,
            "outcomes": [asdict(outcome) for outcome in self.outcomes],
            "conditions": [asdict(condition) for condition in self.conditions],
            "grid": self.grid.times.tolist(),
            "trend": self.trend.tolist(),
            "rotation": self.rotation.tolist(),
        }
        weights = torch.nn.ModuleList([self.mixtures, self.correction]).state_dict()
        with replacing(Path(path)) as scratch:
            scratch.write_bytes(safetensors.torch.save(weights, {"diffusion": json.dumps(description)}))

    def __repr__(self) -> str:
        return (
            f"Model({len(self.outcomes)} target(s) given {len(self.conditions)} condition(s), fitted on "
            f"{self.rows:,} rows; DDPM on {self.grid}, stopped early; correction {'on' if self.gain else 'off'})"
        )

    def _columns(self, y: Any) -> pd.DataFrame:
        frame, names = as_frame(y, "y"), [condition.name for condition in self.conditions]
        if self.named and isinstance(y, pd.DataFrame):
            if absent := [name for name in names if name not in frame]:
                raise InputError(f"y lacks the column(s) {', '.join(map(repr, absent))}")
            return frame[names]
        if frame.shape[1] != len(names):
            raise InputError(f"y has {frame.shape[1]} column(s), but the model was fitted on {len(names)}")
        return frame.set_axis(names, axis=1)

    def _draw(
        self, features: Tensor, member: int, blocks: Iterable[Tensor], seeds: Iterator[int]
    ) -> np.ndarray:
        """One member's draw for each of the row numbers in `blocks`."""
        mean, sd, mixture = layers.standardise(*(part[0] for part in self.mixtures(features[None], member)))
        summary = self.correction.summarise(_context(features, mean, sd))

        def draw(rows: Tensor, seed: int) -> Tensor:
            return mean[rows] + sd[rows] * self._denoise(layers.select(mixture, rows), summary[rows], seed)

        with one_thread_each() as each:
            return torch.cat(list(each(draw, blocks, seeds))).numpy()

    def _denoise(self, mixture: list[Tensor], summary: Tensor, seed: int) -> Tensor:
        def score(z: np.ndarray, _: np.ndarray, t: float) -> np.ndarray:
            x, (a, sigma) = torch.from_numpy(z), map(float, scales(t))
            gradient = layers.mixture_score(x.T.contiguous(), a, *mixture).T
            if self.gain:
                state = self.correction.state(x, -sigma * gradient, torch.full((len(x), 1), sigma))
                gradient -= self.correction(state, a / sigma, summary)
            return gradient.numpy()

        rows = np.empty((len(summary), 0), np.float32)
        return torch.from_numpy(
            samplers.sample(score, self.grid, rows, d_x=self.mixtures.d_x, early=True, seed=seed)
        )


def fit(
    x: Any, y: Any, *, categories: Collection[str] = (), day_first: bool | None = None, seed: int = 0
) -> Model:
    """Learn the distribution of `x` given `y`, choosing the stopping time and the grid on held-out rows.

    It runs on the CPU. Taught in :doc:`/notebooks/diffusion/fit`.

    Parameters
    ----------
    x
        The targets: numbers, shaped (rows,) or (rows, targets), with no missing cells. Any units will do. There
        must be at least 30 rows, and at most 32 targets.
    y
        The conditions, shaped (rows,) or (rows, conditions). A DataFrame may hold text, dates and missing cells;
        `Model.notes` says how they were used.
    categories
        Columns of `y` whose numbers are codes, such as postcodes, and not amounts.
    day_first
        Whether 01/02/2026 is in February. It is needed only where a column's dates could be read both ways.
    seed
        Fixes the held-out rows, the starting weights and the batches.

    Returns
    -------
    Model
        The fitted model, to `sample` from or to `save`.

    Examples
    --------
    >>> y = np.linspace(0, 1, 200)
    >>> model = fit(10 * y + np.random.default_rng(0).normal(size=200), y)
    >>> model.sample([0.1, 0.9], draws=500).mean(axis=0).round().tolist()
    [1.0, 9.0]
    """
    targets, given = as_frame(x, "x"), as_frame(y, "y")
    if len(targets) != len(given):
        raise InputError(f"x has {len(targets):,} rows and y has {len(given):,}")
    if len(targets) < MIN_ROWS:
        raise InputError(f"{len(targets)} rows are too few; fitting needs at least {MIN_ROWS}")
    if targets.shape[1] > MAX_TARGETS or given.shape[1] > MAX_CONDITIONS:
        raise InputError(
            f"there are {targets.shape[1]:,} target(s) and {given.shape[1]:,} condition(s); "
            f"the limits are {MAX_TARGETS} and {MAX_CONDITIONS}"
        )
    jitter = generator(seed, "ties")
    learned = [Outcome.learn(targets[name], jitter) for name in targets]
    if not (varying := [z for outcome, z in learned if outcome.varies]):
        raise InputError(f"every target ({', '.join(targets)}) is constant, so there is nothing to learn")
    for name in map(str, [categories] if isinstance(categories, str) else categories):
        if name not in given:
            raise unknown("column of y", name, given.columns)
        given[name] = given[name].astype("category")
    conditions = [Condition.learn(given[name], day_first) for name in given]
    if (levels := sum(len(condition.levels) for condition in conditions)) > MAX_CATEGORIES:
        raise InputError(
            f"the text columns have {levels:,} categories in all, and the limit is {MAX_CATEGORIES:,}"
        )
    features = _encode(conditions, given)
    trend, rotation = linear.trend_and_axes(scaled := np.stack(varying, 1), features.numpy())
    scaled -= linear.product(features.numpy(), trend)
    z = torch.tensor(scaled @ np.linalg.inv(rotation).T, dtype=torch.float32)

    rng = torch.Generator().manual_seed(derive_seed(seed, "networks"))
    mixtures, correction = _networks(features.shape[1], z.shape[1], rng)
    with torch.no_grad(), one_thread_each() if features.shape[1] < _WIDE else nullcontext():
        folds = training.train_mixtures(mixtures, z, features, rng)[:, :10_000]
        # From here on each row is described by the member that never saw it.
        parts = (part.movedim(0, -1).flatten(-2) for part in mixtures(features[folds]))
        mean, sd, mixture = layers.standardise(*parts)
        rows = folds.T.flatten()
        residuals = (z[rows] - mean) / sd
        grid = training.choose_grid(residuals, *mixture, n=len(z))
        context = _context(features[rows], mean, sd)
        gain = training.train_correction(correction, residuals.clamp(-8, 8), context, mixture, grid, rng)
    return Model(
        outcomes=[outcome for outcome, _ in learned],
        conditions=conditions,
        grid=grid,
        rows=len(z),
        gain=gain,
        flat=np.ndim(x) == 1,
        named=isinstance(y, pd.DataFrame | pd.Series),
        trend=trend,
        rotation=rotation,
        mixtures=mixtures,
        correction=correction,
    )


def load(path: str | Path) -> Model:
    """Read a saved model. The file holds numbers and JSON, and nothing that runs.

    Taught in :doc:`/notebooks/diffusion/fit`.

    Parameters
    ----------
    path
        A file that `Model.save` wrote, in this release or an earlier one.

    Returns
    -------
    Model
        The model, on the CPU. With the same seed it draws what the saved one did.
    """
    try:
        with safetensors.safe_open(path, "pt") as file:
            fields = json.loads(file.metadata()["diffusion"])
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if (version := fields.pop("format")) == 1:
            _from_format_1(fields)
        elif version != FORMAT:
            raise ValueError(f"it has format {version}, and this assaybook reads 1 to {FORMAT}")
        networks = _networks(
            weights["0.stack.weights.0"].shape[1], len(fields["rotation"]), torch.Generator()
        )
        torch.nn.ModuleList(networks).requires_grad_(False).load_state_dict(weights)
        fields["outcomes"] = [Outcome(**outcome) for outcome in fields["outcomes"]]
        fields["conditions"] = [Condition(**condition) for condition in fields["conditions"]]
        fields |= {"grid": Grid(fields["grid"]), **{k: np.array(fields[k]) for k in ("trend", "rotation")}}
        return Model(**fields, mixtures=networks[0], correction=networks[1])
    except (OSError, KeyError, TypeError, ValueError, RuntimeError, safetensors.SafetensorError) as error:
        raise InputError(f"cannot load {path} as a diffusion model: {error}") from None


def _from_format_1(fields: dict[str, Any]) -> None:
    """Format 1 clipped its draws, as piles at both ends do, and kept no more of a condition's range than its knots."""
    for outcome in fields["outcomes"]:
        outcome["step"] = float(outcome.pop("whole"))
        ends = [(outcome["low"], -np.inf), (outcome["high"], np.inf)]
        bent = [np.arcsinh((end - outcome["centre"]) / outcome["width"]) for end, _ in ends]
        outcome["piles"] = [[end, place, side] for (end, side), place in zip(ends, bent, strict=True)]
    for condition in fields["conditions"]:
        if knots := condition["knots"]:
            margin = 0.1 * (knots[-1] - knots[0])
            condition["spans"] = [[knots[0] - margin, knots[-1] + margin]]


def _networks(features: int, d_x: int, rng: torch.Generator) -> tuple[layers.Mixtures, layers.Correction]:
    return layers.Mixtures(training.MEMBERS, features, d_x, rng), layers.Correction(
        features + 2 * d_x, d_x, rng
    )


def _encode(conditions: list[Condition], frame: pd.DataFrame) -> Tensor:
    ends = np.cumsum([1, *(condition.inputs for condition in conditions)])
    if len(frame) * ends[-1] > MAX_INPUTS:
        raise InputError(
            f"{len(frame):,} rows of {ends[-1]:,} inputs are too many; the limit for these columns is "
            f"{MAX_INPUTS // ends[-1]:,} rows. Use fewer rows, columns or categories"
        )
    features = np.ones((len(frame), ends[-1]), np.float32)
    for condition, (start, stop) in zip(conditions, itertools.pairwise(ends), strict=True):
        features[:, start:stop] = condition.encode(frame[condition.name])
    return torch.from_numpy(features)


def _batches(members: np.ndarray) -> list[tuple[int, list[np.ndarray]]]:
    """The places of each member's draws, in blocks, and those a few at a time."""
    batches = []
    for member in range(training.MEMBERS):
        if len(chosen := np.flatnonzero(members == member)):
            blocks = np.array_split(chosen, 1 + len(chosen) // _BLOCK)
            batches += [(member, blocks[start : start + _BLOCKS]) for start in range(0, len(blocks), _BLOCKS)]
    return batches


def _context(features: Tensor, mean: Tensor, sd: Tensor) -> Tensor:
    return torch.cat([features, mean, sd.log() / 2], 1)
