"""The grid of configurations and seeds that four notebooks share, at three scales, and its error rates."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd

from assaybook.antispoof.metrics import DetCurve, det_curve
from assaybook.base.errors import InputError, unknown
from assaybook.lab.grid import grid, recording
from assaybook.lab.inputs import Input
from assaybook.lab.trials import with_defaults
from assaybook.studies.antispoof_baselines import probe_scores
from assaybook.studies.antispoof_runs import CONFIGURATIONS, MINIATURE, training_run
from assaybook.studies.antispoof_sets import held_out, open_sets

# The combinations that the paper leaves out.
LEFT_OUT = {
    "LearnT+MT": ["learned_temperature", "multi_temperature"],
    "all three": ["gatv2", "learned_temperature", "multi_temperature"],
}
BRANCHES = CONFIGURATIONS | LEFT_OUT
BUNDLED = MINIATURE | {"corpora": [Input("asterisk-spoofs")], "layers": 1, "clip_samples": 16_000}
# Arguments of `training_run`.
SCALES: dict[str, dict[str, Any]] = {
    "book": MINIATURE | {"corpora": [Input("librispeech-spoofs")]},
    "classroom": BUNDLED | {"clip_samples": 8000, "clips_per_set": 64, "epochs": 10, "batch_size": 8},
    "paper": {"corpora": []},
}
# A run of two steps is stored beside the long ones, so that the tests can repeat it.
SHORTENED = BUNDLED | {"branches": BRANCHES["all three"], "clips_per_set": 8, "epochs": 1, "batch_size": 4}
PAPER_SETS = {"19LA", "21LA", "21DF", "WaveFake", "In-the-Wild"}
IN_DOMAIN = ("in-domain", "seen-attacks", "19LA", "ASVspoof5")
# The paper's mean EERs in percent, read second-hand.
REPORTED = pd.Series([10.72, 9.62, 8.99, 10.71, 10.23, 9.23, 13.46], list(CONFIGURATIONS))


@dataclass(frozen=True, eq=False)
class Runs:
    """Finished runs. `table` has `training_run`'s arguments and outputs, by configuration and seed.

    `design` holds the arguments that they share. `stand_in` names what replaced the paper's model and data, and
    is None if nothing did.
    """

    table: pd.DataFrame
    design: dict[str, Any]
    stand_in: str | None

    def by_set(self, metric: Callable[[DetCurve], float] = lambda curve: curve.eer().value) -> pd.DataFrame:
        """A metric, by default the EER, in percent and from the clips' scores: a row a run, a column a test set."""
        rows = [
            {name: 100 * metric(curve) for name, curve in curves(run)} for _, run in self.table.iterrows()
        ]
        found, home = pd.DataFrame(rows, self.table.index), self.in_domain
        return found[sorted(found, key=lambda name: name != home)]

    @property
    def in_domain(self) -> str | None:
        """The test set that is like the training set, if its name says so and there are others beside it."""
        names = [name for name, _ in curves(self.table.iloc[0])]
        return next((name for name in IN_DOMAIN if name in names and len(names) > 1), None)

    def probe(self) -> pd.Series:
        """Each test set's EER, in percent, for a linear probe that has the runs' clips and their encoder, frozen."""
        given, corpora = with_defaults(training_run, self.design), self.design["corpora"]
        shared = ("front_end", "layers", "clip_samples", "clips_per_set", "training_clips")
        case = {"corpus": corpora if len(corpora) > 1 else corpora[0]} | {
            name: given[name] for name in shared
        }
        run = grid(probe_scores, [case], record="antispoof/corpus", parallel=False).iloc[0]
        return pd.Series({name: 100 * curve.eer().value for name, curve in curves(run)})

    def paths(self, reading: str) -> pd.DataFrame:
        """A reading of both attention layers, such as `temperature`, at each epoch of the runs that have it."""
        rows = [
            (*run, layer, epoch, float(value))
            for layer in ("spectral", "temporal")
            for run, path in self.table[f"path_{layer}_{reading}"].dropna().items()
            for epoch, value in enumerate(path)
        ]
        return pd.DataFrame(rows, columns=["configuration", "seed", "layer", "epoch", "value"])


def curves(run: Mapping[str, Any] | pd.Series) -> Iterator[tuple[str, DetCurve]]:
    """Each test set of one run's outputs, with its DET curve."""
    for key in list(run.keys()):
        if (name := key.removeprefix("scores_")) != key:
            real = run[f"bonafide_{name}"]
            yield name, det_curve(run[key][real], run[key][~real])


def by_seed(values: pd.Series) -> pd.DataFrame:
    """One value a run, as a row for each seed and a column for each configuration."""
    return values.unstack("configuration")[values.index.unique("configuration")]


def train_grid(
    configurations: Iterable[str],
    seeds: int,
    *,
    scale: str,
    corpora: Sequence[str | Path] = (),
    lora_rank: int = 16,
    **changes: Any,
) -> Runs:
    """Train each of the named `BRANCHES` with seeds 0 to `seeds` - 1, unless the book's records hold the run.

    `corpora` are folders to use in place of the scale's own corpus. `changes` are other arguments of
    `training_run`; one that is None keeps the scale's value. More `training_clips` than the scale takes from
    a set raise that limit, for the test sets too.
    """
    if scale not in SCALES:
        raise unknown("scale", scale, SCALES)
    changes = {name: value for name, value in changes.items() if value is not None}
    if "front_end" in changes and Path(changes["front_end"]).is_dir():
        changes["front_end"] = Path(changes["front_end"])
    design: dict[str, Any] = SCALES[scale] | changes | {"lora_rank": lora_rank}
    if design.get("clips_per_set") and "training_clips" in changes:
        design["clips_per_set"] = max(design["clips_per_set"], changes["training_clips"])
    if corpora:
        design["corpora"] = [Path(folder) for folder in corpora]
        held_out(open_sets(design["corpora"]))  # refuse before any training
    if not design["corpora"]:
        raise InputError("the paper's scale needs `corpora`: the folders of its five data sets")
    tables = []
    for page, names in groupby(configurations, lambda name: _recorded_by(name, lora_rank)):
        record = f"antispoof/{page}"
        if recording():
            grid(training_run, [SHORTENED | {"lora_rank": lora_rank}], record=record)
        index = pd.MultiIndex.from_product([list(names), range(seeds)], names=["configuration", "seed"])
        trials = [design | {"branches": BRANCHES[name], "seed": seed} for name, seed in index]
        tables.append(grid(training_run, trials, record=record, parallel=scale != "paper").set_axis(index))
    table = pd.concat(tables)
    run = table.iloc[0]
    tested = {name for name, _ in curves(run)}
    faithful = scale == "paper" and lora_rank == 16 and not changes and tested == PAPER_SETS
    return Runs(table, design, None if faithful else _described(run))


def _recorded_by(configuration: str, lora_rank: int) -> str:
    return "interactions" if configuration in LEFT_OUT else "main_table" if lora_rank else "seed_noise"


def _described(run: pd.Series) -> str:
    kept = [f"{run.layers} layer{'' if run.layers == 1 else 's'}"] if run.layers else []
    model = f"{Path(run.front_end).name} ({', '.join([*kept, 'LoRA' if run.lora_rank else 'frozen'])})"
    return f"{model} trained on {' and '.join(corpus.name for corpus in run.corpora)}"
