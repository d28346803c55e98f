"""The trials of `kernels/sample_size` and `kernels/cost`. Kernel tests use a GPU if there is one."""

import time
from collections.abc import Sequence

import numpy as np
from threadpoolctl import threadpool_limits

from assaybook import probes
from assaybook.base.devices import choose_device
from assaybook.base.seeds import derive_seed, generator
from assaybook.lab.inputs import Input
from assaybook.lab.trials import study
from assaybook.studies.kernels_power import draw, rejected, run

SHORTEST_TIMING = 0.05  # seconds; the processor's clock may tick only every 0.016


def cpu_seconds(test: str, x: np.ndarray, y: np.ndarray, *, permutations: int, seed: int) -> float:
    """The processor time of one test on one thread, which other programs hardly disturb."""
    with threadpool_limits(1):
        start, runs = time.process_time(), 0
        while (spent := time.process_time() - start) < SHORTEST_TIMING:
            run([test], x, y, permutations=permutations, seed=seed)
            runs += 1
        return spent / runs


@study(name="kernels.on_features", version=1)
def on_features(
    *,
    space: Input,
    probe: str,
    strength: float,
    n: int,
    repeat: int,
    tests: Sequence[str],
    permutations: int,
    alpha: float,
    seed: int,
) -> dict[str, bool]:
    """Whether each test rejects, on two samples from a pool with the probe applied to the second."""
    own = derive_seed(seed, "size", n)
    x, y = draw(space, probe, strength, n, repeat, own)
    own = derive_seed(own, probe, repeat)
    return rejected(tests, x, y, permutations=permutations, alpha=alpha, seed=own, device=choose_device())


@study(name="kernels.on_gaussians", version=1)
def on_gaussians(
    *,
    width: int,
    decay: float,
    strength: float,
    n: int,
    repeat: int,
    tests: Sequence[str],
    permutations: int,
    alpha: float,
    seed: int,
) -> dict[str, bool]:
    """The same for the rotation of fresh Gaussian samples, whose k-th axis has variance k^(−`decay`)."""
    own = derive_seed(seed, "gaussians", n, repeat)
    spreads = np.arange(1, width + 1, dtype=np.float32) ** (-decay / 2)
    x, y = generator(own).standard_normal((2, n, width), np.float32) * spreads
    y = probes.rotate(y, strength, seed=own)
    return rejected(tests, x, y, permutations=permutations, alpha=alpha, seed=own, device=choose_device())
