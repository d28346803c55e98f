"""The training loop of the small networks that the methods fit while a user waits."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor
from torch.optim.adamw import adamw

from assaybook.base.checks import whole_number


def descend(
    weights: list[Tensor],
    loss: Callable[[], Tensor],
    *,
    steps: int,
    rate: Callable[[int], float],
    betas: tuple[float, float] = (0.9, 0.999),
    weight_decay: float = 0.0,
) -> Iterator[int]:
    """Take AdamW steps on contiguous `weights`, and yield each step's number, from 1, once it is taken.

    This is the functional form of `torch.optim.AdamW`. The class loads torch's compiler on first use, which
    takes as long as a small fit.
    """
    first, second = ([torch.zeros_like(weight) for weight in weights] for _ in range(2))
    taken = [torch.zeros((), device=weight.device) for weight in weights]
    for step in range(1, whole_number(steps, "steps") + 1):
        with torch.enable_grad():
            gradients = [gradient.contiguous() for gradient in torch.autograd.grad(loss(), weights)]
        with torch.no_grad():
            adamw(
                weights,
                gradients,
                first,
                second,
                [],
                taken,
                fused=True,
                lr=rate(step),
                beta1=betas[0],
                beta2=betas[1],
                weight_decay=weight_decay,
                eps=1e-8,
                amsgrad=False,
                maximize=False,
            )
        yield step
