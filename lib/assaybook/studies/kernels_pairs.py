"""One repeat of the experiments on a real generator: its samples against its data, and copied rows."""

import warnings
from typing import Literal

import numpy as np

from assaybook import kernels, probes
from assaybook.base.seeds import derive_seed, generator
from assaybook.datasets.kernels import samples_at, two_real_samples
from assaybook.lab.inputs import Input
from assaybook.lab.trials import study
from assaybook.studies.kernels_power import KERNELS

__all__ = ["copies_trial", "pair_trial"]


@study(name="kernels.pair_trial", version=1, atol=5e-3)
def pair_trial(
    *, data: Input, model: Input, temperature: float, n: int, permutations: int, repeat: int, seed: int
) -> dict[str, float]:
    """p-values for a generator's samples against held-out rows: as they are, and each less its own mean.

    Taught in :doc:`/notebooks/kernels/model_pairs`.

    Parameters
    ----------
    data, model
        The spaces of the real tunes and of the generator's samples.
    temperature
        One of the generator's `TEMPERATURES`, or 0 for more real rows in its place.
    n, permutations, repeat, seed
        Rows in each sample, deals of the labels, the number of this trial, and the seed of the experiment.

    Returns
    -------
    dict of str to float
        `"raw_cubic"`, `"raw_median"` and `"raw_window"`, and the same three with `centred` for `raw`.
    """
    stream = derive_seed(seed, "pair", n, repeat)
    x, y = two_real_samples(data, n, seed=stream)
    if temperature:
        y = generator(stream, temperature).permutation(samples_at(model, temperature))[:n]
    raw = _p_values(x, y, "raw", permutations, stream)
    return raw | _p_values(x - x.mean(axis=0), y - y.mean(axis=0), "centred", permutations, stream)


@study(name="kernels.copies_trial", version=1, atol=5e-3)
def copies_trial(
    *,
    data: Input,
    source: Literal["itself", "reference"],
    fraction: float,
    n: int,
    permutations: int,
    repeat: int,
    seed: int,
) -> dict[str, float]:
    """p-values for two real samples, after part of the second is overwritten by copies.

    Taught in :doc:`/notebooks/kernels/model_pairs`.

    Parameters
    ----------
    source, fraction
        Whether the copies are of the second sample itself or of the first, and the share of rows that they replace.
    data, n, permutations, repeat, seed
        As for `pair_trial`.

    Returns
    -------
    dict of str to float
        `"raw_cubic"`, `"raw_median"` and `"raw_window"`.
    """
    stream = derive_seed(seed, "copies", n, repeat)
    x, y = two_real_samples(data, n, seed=stream)
    y = probes.inject_copies(y, fraction, source=x if source == "reference" else None, seed=stream)
    with warnings.catch_warnings(action="ignore", category=kernels.SharedRowsWarning):
        return _p_values(x, y, "raw", permutations, stream)


def _p_values(x: np.ndarray, y: np.ndarray, prefix: str, permutations: int, seed: int) -> dict[str, float]:
    chosen = {f"{prefix}_{name}": KERNELS[name] for name in ("cubic", "median", "window")}
    tests = kernels.mmd_tests(x, y, kernels=chosen, permutations=permutations, seed=seed, device="cpu")
    return {name: test.p_value for name, test in tests.items()}
