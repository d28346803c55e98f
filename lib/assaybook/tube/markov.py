"""A denoiser that is exactly right: the true conditionals of a Markov chain."""

from typing import Any

import numpy as np
import torch

from assaybook.base.checks import as_array
from assaybook.base.errors import InputError
from assaybook.tube.models import MaskedModel


def markov_chain(initial: Any, transition: Any, *, block_size: int) -> MaskedModel:
    """A block model whose denoiser gives the true conditionals of a Markov chain.

    Every permutation gives a sequence its true probability, so the any-order model is the chain itself.
    Taught in :doc:`/notebooks/tube/tangent_bound`.

    Parameters
    ----------
    initial
        The positive chance of each first state, (states,).
    transition
        The positive chance of going from the row's state to the column's, (states, states).
    block_size
        Tokens in a block.

    Returns
    -------
    MaskedModel
        Its tokens are the states 0 to V − 1, and its mask id is V.
    """
    start, step = as_array(initial, "initial", ndim=1), as_array(transition, "transition", ndim=2)
    states = len(start)
    if step.shape != (states, states) or min(start.min(), step.min()) <= 0:
        raise InputError(f"initial and transition must be positive, and transition {states} by {states}")
    if not np.allclose([start.sum(), *step.sum(1)], 1):
        raise InputError("initial and each row of transition must sum to 1")
    allows = np.vstack([np.eye(states), np.ones(states)])

    def denoiser(ids: torch.Tensor) -> np.ndarray:
        # The chain forgets all but the last token before the first mask.
        skip = max(int((ids.numpy() == states).any(0).argmax()) - 1, 0)
        evidence = allows[ids.numpy().T[skip:]]
        past, future = np.empty_like(evidence), np.ones_like(evidence)
        past[0] = start
        for place in range(1, len(evidence)):
            ahead = (past[place - 1] * evidence[place - 1]) @ step
            behind = (future[-place] * evidence[-place]) @ step.T
            past[place] = ahead / ahead.sum(1, keepdims=True)
            future[-place - 1] = behind / behind.sum(1, keepdims=True)
        return np.pad(np.log(past * future).swapaxes(0, 1), ((0, 0), (skip, 0), (0, 0)))

    model = MaskedModel(denoiser, mask_id=states, block_size=block_size, later="cut", name="Markov chain")
    model.vocabulary = states
    return model
