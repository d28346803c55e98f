"""KID, KAD and the Fréchet distance in the shape that torchmetrics and Lightning expect."""

from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities import dim_zero_cat

from assaybook.base.checks import as_array
from assaybook.base.errors import InputError
from assaybook.kernels.frechet import frechet_distance
from assaybook.kernels.scores import kad, kid


class DistanceMetric(Metric):
    """A torchmetrics metric that gathers embeddings batch by batch, and scores all of them.

    See :doc:`/book/manual/kernels`.

    Parameters
    ----------
    reset_real_features
        False keeps the real rows when the metric is reset, so that they are given only once in a training run.
    **options
        Those of `torchmetrics.Metric`, such as `compute_on_cpu`.

    Examples
    --------
    >>> metric = DistanceMetric()
    >>> metric.update(torch.tensor([[0.0], [1.0]]), real=True)
    >>> metric.update(torch.tensor([[2.0], [3.0]]), real=False)
    >>> float(metric.compute()["kid"])
    297.5
    """

    higher_is_better = False
    is_differentiable = False
    full_state_update = False
    real: list[Tensor]
    generated: list[Tensor]

    def __init__(self, *, reset_real_features: bool = True, **options: Any) -> None:
        super().__init__(**options)
        self.reset_real_features = reset_real_features
        self.add_state("real", [], dist_reduce_fx="cat")
        self.add_state("generated", [], dist_reduce_fx="cat")

    def update(self, rows: Any, real: bool) -> None:
        """Add a batch.

        Parameters
        ----------
        rows
            Embeddings, of shape (samples, features). They are copied, with no gradient.
        real
            True for real samples, and False for generated ones.
        """
        batch = torch.tensor(as_array(rows, "rows", ndim=2), device=self.device)
        for earlier in (*self.real[:1], *self.generated[:1]):
            if earlier.shape[1] != batch.shape[1]:
                raise InputError(
                    f"rows has {batch.shape[1]} features, and earlier ones had {earlier.shape[1]}"
                )
        (self.real if real else self.generated).append(batch)

    def forward(self, rows: Any, real: bool) -> None:
        """Add a batch, as `update` does. One side of one batch has no distance, so nothing is returned.

        Parameters
        ----------
        rows
            Embeddings, of shape (samples, features).
        real
            True for real samples, and False for generated ones.
        """
        self.update(rows, real)

    def compute(self) -> dict[str, Tensor]:
        """Score all the rows so far.

        Returns
        -------
        dict of torch.Tensor
            The numbers that `kid`, `kad` and `frechet_distance` give, as `kid`, `kad` and `frechet`.
        """
        if not (len(self.real) and len(self.generated)):
            raise InputError("a distance needs rows with real=True, and rows with real=False")
        real, generated = dim_zero_cat(self.real), dim_zero_cat(self.generated)
        scores = {
            "kid": kid(real, generated),
            "kad": kad(real, generated),
            "frechet": frechet_distance(real, generated),
        }
        return {name: real.new_tensor(score.value) for name, score in scores.items()}

    def reset(self) -> None:
        """Forget the generated rows, and the real ones unless they are to be kept."""
        kept = [] if self.reset_real_features else list(self.real)
        super().reset()
        self.real = kept
