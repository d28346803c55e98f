"""One repeat of each experiment in `kernels/model_pairs`: a generator against its data, and copied rows."""

import warnings
from typing import Literal

import numpy as np

from assaybook import kernels, probes
from assaybook.base.errors import InputError
from assaybook.base.seeds import derive_seed, generator
from assaybook.datasets.kernels import held_out, samples_at
from assaybook.lab.inputs import Input
from assaybook.lab.trials import study
from assaybook.studies.kernels_power import run

TESTS = ("cubic", "median", "window")


@study(name="kernels.pair_trial", version=1, atol=5e-3)
def pair_trial(
    *, data: Input, model: Input, temperature: float, n: int, permutations: int, repeat: int, seed: int
) -> dict[str, float]:
    """p-values for `n` samples against `n` held-out rows, raw and centred. Temperature 0 means real rows."""
    stream = derive_seed(seed, "pair", n, repeat)
    x, y = _two_real_samples(data, n, stream)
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
    """p-values for two real samples, after a `fraction` of the second is overwritten by copies."""
    stream = derive_seed(seed, "copies", n, repeat)
    x, y = _two_real_samples(data, n, stream)
    y = probes.inject_copies(y, fraction, source=x if source == "reference" else None, seed=stream)
    with warnings.catch_warnings(action="ignore", category=kernels.SharedRowsWarning):
        return _p_values(x, y, "raw", permutations, stream)


def _two_real_samples(data: Input, n: int, stream: int) -> tuple[np.ndarray, np.ndarray]:
    pool = generator(stream, "rows").permutation(held_out(data))
    if 2 * n > len(pool):
        raise InputError(f"two samples of {n} need more than the {len(pool)} held-out rows")
    return pool[:n], pool[n : 2 * n]


def _p_values(x: np.ndarray, y: np.ndarray, prefix: str, permutations: int, seed: int) -> dict[str, float]:
    tests = run(TESTS, x, y, permutations=permutations, seed=seed)
    return {f"{prefix}_{name}": test.p_value for name, test in tests.items()}
