"""Tests that learn what to look for on half of the data, then run a permutation test on the other half.

Whole groups go to one half or the other. Whatever the training does, the level holds.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any

import numpy as np

from assaybook.base.errors import InputError
from assaybook.base.seeds import generator
from assaybook.kernels.backend import Backend
from assaybook.kernels.families import Gaussian
from assaybook.kernels.permutation import run_tests
from assaybook.kernels.results import TestResult, as_level, p_value
from assaybook.kernels.samples import Samples, splits

HIDDEN, FEATURES, BATCH, LEARNING_RATE = 64, 16, 128, 2e-3


def _with_gradients[**Options](test: Callable[Options, TestResult]) -> Callable[Options, TestResult]:
    """Lets a test train inside an evaluation loop, where the caller has switched gradients off."""

    @wraps(test)
    def wrapped(*arguments: Options.args, **options: Options.kwargs) -> TestResult:
        import torch

        with torch.inference_mode(False), torch.enable_grad():
            return test(*arguments, **options)

    return wrapped


@_with_gradients
def classifier_test(
    x: Any,
    y: Any,
    *,
    steps: int = 200,
    permutations: int = 500,
    groups: Any = None,
    alpha: float = 0.05,
    seed: int = 0,
    device: Any = None,
) -> TestResult:
    """Train a network to tell `x` from `y` on half of the rows, and test it on the other half.

    The network has one hidden layer. The level holds whatever it learns. Taught in :doc:`/notebooks/kernels/cost`.

    Parameters
    ----------
    x, y
        The two sets, of shapes (n, d) and (m, d), each with at least 4 rows or groups.
    steps
        The number of training steps, each on at most 128 rows a side.
    permutations
        The number of random relabellings. No p-value is below 1/(permutations + 1).
    groups
        For rows that are not independent, a label for each: one list for each set, or one for all rows. Whole
        groups are relabelled. If one set's groups are larger, they are thinned to match.
    alpha
        The level: the test rejects when its p-value is at most this.
    seed
        Fixes the split, the training and the relabellings.
    device
        "cpu", a CUDA device, or "auto" for a GPU if there is one. None is the GPU that holds an input, or else the
        CPU.

    Returns
    -------
    TestResult
        Its `statistic` is the held-out AUROC, which is about 0.5 when nothing differs.

    References
    ----------
    Lopez-Paz and Oquab (2017), Revisiting classifier two-sample tests, ICLR.
    """
    import torch
    from scipy.stats import rankdata

    samples, alpha = Samples.checked(groups, x=x, y=y).evened(), as_level(alpha)
    trainer = _Trainer(samples, 1, seed, Backend.chosen(device, x, y))
    held = trainer.held
    first = held.by_row(splits(*held.group_counts, permutations=permutations, seed=seed))
    softplus = torch.nn.functional.softplus
    trainer.fit(
        lambda a, b: softplus(-trainer.network(a)).mean() + softplus(trainer.network(b)).mean(), steps
    )
    ranks = rankdata(trainer.on_held(trainer.network)[:, 0])
    n = first.sum(axis=1)
    values = (first @ ranks - n * (n + 1) / 2) / (n * (len(ranks) - n))
    method = f"held-out AUROC after {steps} steps; {held} held out; {permutations} permutations, seed {seed}"
    return TestResult("Classifier test", float(values[0]), p_value(values), alpha, method, values[1:])


@_with_gradients
def learned_kernel_test(
    x: Any,
    y: Any,
    *,
    steps: int = 200,
    permutations: int = 500,
    groups: Any = None,
    alpha: float = 0.05,
    seed: int = 0,
    device: Any = None,
) -> TestResult:
    """Train a kernel on half of the rows, and run `mmd_test` with it on the other half.

    The kernel is a Gaussian on a network's features times a Gaussian of learned width on the rows. Training
    maximises MMD² over its standard deviation. Taught in :doc:`/notebooks/kernels/cost`.

    Parameters
    ----------
    x, y
        The two sets, of shapes (n, d) and (m, d), each with at least 4 rows or groups.
    steps
        The number of training steps, each on at most 128 rows a side.
    permutations
        The number of random relabellings. No p-value is below 1/(permutations + 1).
    groups
        For rows that are not independent, a label for each: one list for each set, or one for all rows. Whole
        groups are relabelled. If one set's groups are larger, they are thinned to match.
    alpha
        The level: the test rejects when its p-value is at most this.
    seed
        Fixes the split, the training and the relabellings.
    device
        "cpu", a CUDA device, or "auto" for a GPU if there is one. None is the GPU that holds an input, or else the
        CPU.

    Returns
    -------
    TestResult
        Its `statistic` is the unbiased MMD² of the held-out rows.

    References
    ----------
    Liu et al. (2020), Learning deep kernels for non-parametric two-sample tests, ICML.
    """
    import torch

    samples, alpha = Samples.checked(groups, x=x, y=y).evened(), as_level(alpha)
    backend = Backend.chosen(device, x, y)
    trainer = _Trainer(samples, FEATURES, seed, backend)
    log_weight = trainer.parameter(np.zeros(1))

    def raw_weight() -> Any:
        # Starts at the median heuristic. The factor lets it move far within the few steps there are.
        return torch.exp(5 * log_weight) / (2 * samples.width) ** 0.5

    def minus_power(a: Any, b: Any) -> Any:
        rows, n = torch.cat([a, b]), len(a)
        features = trainer.network(rows)
        gram = features @ features.T + raw_weight() ** 2 * (rows @ rows.T)
        half = gram.diagonal() / 2
        k = torch.exp((gram - half - half[:, None]).clamp(-60, 0))
        h = (k[:n, :n] + k[n:, n:] - k[:n, n:] - k[n:, :n]) * (1 - torch.eye(n, device=k.device))
        return -h.mean() / torch.sqrt(4 * h.mean(1).var() + 1e-8)

    trainer.fit(minus_power, steps)
    embedded = trainer.on_held(lambda rows: torch.cat([trainer.network(rows), raw_weight() * rows], 1))
    held = replace(trainer.held, sets=tuple(np.split(embedded, trainer.held.sizes[:1])))
    (result,) = run_tests(held, [Gaussian(bandwidth=1)], permutations, alpha, seed, backend)
    method = f"MMD² after {steps} steps; {trainer.held} held out; {permutations} permutations, seed {seed}"
    return replace(result, name="Learned-kernel test", method=method, bandwidth=None)


class _Trainer:
    """The split, and a small network trained on one half of it. Torch's global seed plays no part."""

    def __init__(self, samples: Samples, outputs: int, seed: int, backend: Backend) -> None:
        import torch

        if min(samples.group_counts) < 4:
            raise InputError(
                f"splitting in half needs at least 4 rows or groups in each set; these are {samples}"
            )
        self.rng, self.backend = generator(seed, "training"), Backend(torch, backend.device)
        chosen = [self.rng.permutation(count) < count // 2 for count in samples.group_counts]
        self.training, self.held = _select(samples, chosen), _select(samples, [~part for part in chosen])
        pooled = np.concatenate(self.training.sets)
        self.centre = pooled.mean(axis=0, dtype=np.float64)
        self.spread = float(np.sqrt(np.mean((pooled - self.centre) ** 2))) or 1.0
        self.parameters: list[Any] = []
        self.inner = self.parameter(self.rng.normal(size=(samples.width, HIDDEN)) / samples.width**0.5)
        self.bias = self.parameter(np.zeros(HIDDEN))
        self.outer = self.parameter(self.rng.normal(size=(HIDDEN, outputs)) / (HIDDEN * outputs) ** 0.5)
        self.last_bias = self.parameter(np.zeros(outputs))

    def parameter(self, start: np.ndarray) -> Any:
        self.parameters.append(self.backend.array(start.astype(np.float32)).requires_grad_())
        return self.parameters[-1]

    def network(self, rows: Any) -> Any:
        return (rows @ self.inner + self.bias).relu() @ self.outer + self.last_bias

    def standard(self, rows: np.ndarray) -> Any:
        return self.backend.array(((rows - self.centre) / self.spread).astype(np.float32))

    def fit(self, loss: Callable[[Any, Any], Any], steps: int) -> None:
        from assaybook.base.descent import descend

        sets, size = [self.standard(rows) for rows in self.training.sets], min(BATCH, *self.training.sizes)

        def on_a_batch() -> Any:
            return loss(*(rows[self.rng.choice(len(rows), size, replace=False)] for rows in sets))

        for _ in descend(self.parameters, on_a_batch, steps=steps, rate=lambda _: LEARNING_RATE):
            pass

    def on_held(self, function: Callable[[Any], Any]) -> np.ndarray:
        with self.backend.xp.no_grad():
            return self.backend.numpy(function(self.standard(np.concatenate(self.held.sets))))


def _select(samples: Samples, chosen: list[np.ndarray]) -> Samples:
    """The groups that `chosen` marks in each set."""
    parts = list(zip(samples.sets, samples.groups, chosen, strict=True))
    sets = tuple(rows[np.repeat(keep, sizes)] for rows, sizes, keep in parts)
    return Samples(sets, tuple(sizes[keep] for _, sizes, keep in parts))
