"""The trial that measures a trained network's rate, with every choice made on held-out samples."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from assaybook import diffusion
from assaybook.base.seeds import derive_seed
from assaybook.diffusion import Counts, Grid
from assaybook.diffusion.bumps import Bumps
from assaybook.diffusion.stopping import stop_on_held_out
from assaybook.diffusion.widths import Checkpoint, train_widths
from assaybook.lab.records import study

__all__ = ["held_out_errors"]


@study(name="diffusion.held_out_errors", version=1, rtol=0.1, atol=1e-7, jumpy=("chosen_*",))
def held_out_errors(
    *,
    degree: int,
    beta: float,
    repeat: int,
    sizes: Sequence[int],
    widths: Sequence[int],
    updates: int,
    seed: int = 0,
) -> dict[str, Any]:
    """The errors of a network and of the sieve on one target, at several sample sizes.

    One grid serves every target and size. Taught in :doc:`/notebooks/diffusion/network_rates`.

    Parameters
    ----------
    degree, beta, repeat
        The `Bumps` target: its splines' degree, its smoothness and its seed.
    sizes
        The numbers of samples. Each has its own data, of which a quarter is held out.
    widths, updates
        As in `train_widths`.
    seed
        Draws the data and the weights, together with the target.

    Returns
    -------
    dict
        Arrays shaped like `sizes`: the early-stopped sampler's KL in nats with the chosen `network`, with the
        network that half the updates would give (`half_trained`), and with the `sieve`; the network's
        `chosen_width`, `chosen_updates` and `chosen_stop`; and the sieve's `chosen_size`. The number `floor` is
        the KL with the true score, at the grid's smallest time.
    """
    target = Bumps(beta, degree=degree, seed=repeat)
    grid = Grid.geometric(stop=5e-4, growth=0.1, horizon=4)
    seed = derive_seed(seed, degree, repeat)
    training = [target.draw(n - n // 4, seed=derive_seed(seed, n, "training")) for n in sizes]
    held_out = [target.draw(n // 4, seed=derive_seed(seed, n, "held out")) for n in sizes]
    trained = train_widths(training, held_out, grid, widths=widths, updates=updates, seed=seed)
    rows = [_errors(target, grid, *each, seed=seed) for each in zip(trained, training, held_out, strict=True)]
    exact = diffusion.propagate(target.score(), grid, target.conditions(), early=True)
    floor = diffusion.divergence(target, exact).kl
    return {name: np.array([row[name] for row in rows]) for name in rows[0]} | {"floor": floor}


def _errors(
    target: Bumps, grid: Grid, checkpoints: list[Checkpoint], training: Counts, held_out: Counts, *, seed: int
) -> dict[str, float]:
    halfway = round(max(each.updates for each in checkpoints) / 2)
    network = min(checkpoints, key=attrgetter("held_out"))
    earlier = min((each for each in checkpoints if each.updates <= halfway), key=attrgetter("held_out"))
    sieve = diffusion.fit_sieve(training, grid, seed=seed)
    outputs = {score: stop_on_held_out(score, grid, held_out) for score in {network, earlier, sieve}}
    scores = {"network": network, "half_trained": earlier, "sieve": sieve}
    return {name: diffusion.divergence(target, outputs[score]).kl for name, score in scores.items()} | {
        "chosen_width": network.width,
        "chosen_updates": network.updates,
        "chosen_stop": outputs[network].time,
        "chosen_size": sieve.size,
    }
