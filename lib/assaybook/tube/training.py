"""The training loss of a block transformer, and the updates that lower it.

A network this small leaves a GPU idle between launches. So its update is captured as a CUDA graph, on a stream of its
own, and several trainers can be in flight at once. On a CPU the same update runs directly.
"""

import torch
from torch import Tensor
from torch.nn import functional

from assaybook.base.seeds import derive_seed
from assaybook.tube.network import BlockTransformer

UPDATES_BEFORE_CAPTURE = 3


def masked_loss(model: BlockTransformer, clean: Tensor, noise: Tensor) -> Tensor:
    """An unbiased estimate of minus the any-order ELBO (Nie et al. 2025).

    Each block has k of its L positions masked, with k uniform on 1 to L, and their losses weigh L/k.
    Taught in :doc:`/notebooks/tube/likelihood_gap`.

    Parameters
    ----------
    model
        The network in training.
    clean
        Token ids on its device, (batch, length), in whole blocks.
    noise
        Uniform numbers in [0, 1), (batch, blocks, L + 1): one for each position, and a last that picks a position.
        That position is masked, and so are all whose numbers are below its own.

    Returns
    -------
    torch.Tensor
        The loss in nats a token, as a scalar with a gradient.
    """
    size = model.block_size
    threshold = noise.gather(-1, (noise[..., size:] * size).long())
    masked = noise[..., :size] <= threshold
    weight = (masked * size / masked.sum(-1, keepdim=True)).flatten()
    logits = model.doubled(clean.masked_fill(masked.flatten(1), model.mask_id), clean)
    scores = functional.log_softmax(logits.float(), -1).gather(-1, clean[..., None]).flatten()
    return -(scores * weight).mean()


class Trainer:
    """AdamW updates of `model` on batches of the windows `rows`, which are on the model's device.

    A batch follows from the seed and the number of the update alone, so a run can resume at any point.
    """

    def __init__(self, model: BlockTransformer, rows: Tensor, *, batch: int, decay: float, seed: int) -> None:
        self.model, self.rows, self.seed = model, rows, seed
        device, size = rows.device, model.block_size
        self.stream = torch.cuda.Stream(device) if rows.is_cuda else None
        self.graph: torch.cuda.CUDAGraph | None = None
        self.launched = 0
        self.rng = torch.Generator(device)
        # A graph reads fixed addresses, so these three are filled in place before each update.
        self.rate = torch.zeros((), device=device)
        self.chosen = torch.zeros(batch, dtype=torch.long, device=device)
        self.noise = torch.zeros(batch, rows.shape[1] // size, size + 1, device=device)
        self.optimiser = torch.optim.AdamW(
            model.parameters(), betas=(0.9, 0.98), weight_decay=decay, fused=True, capturable=rows.is_cuda
        )
        self.wait()

    def launch(self, number: int, rate: float) -> None:
        """Start the update of this number, at this learning rate. On a GPU, `stream` must be the current stream."""
        self.rng.manual_seed(derive_seed(self.seed, "batch", number))
        self.chosen.random_(len(self.rows), generator=self.rng)
        self.noise.uniform_(generator=self.rng)
        self.optimiser.param_groups[0]["lr"] = self.rate.fill_(rate)
        if self.stream is not None and self.launched == UPDATES_BEFORE_CAPTURE:
            self.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph, stream=self.stream):
                self._update()
        if self.graph is None:
            self._update()
        else:
            self.graph.replay()
        self.launched += 1

    def wait(self) -> None:
        """Return once the GPU, if there is one, has done all that was launched."""
        if self.rows.is_cuda:
            torch.cuda.synchronize(self.rows.device)

    def _update(self) -> None:
        on_gpu = self.rows.is_cuda
        with torch.autocast("cuda", torch.bfloat16, cache_enabled=False) if on_gpu else torch.enable_grad():
            loss = masked_loss(self.model, self.rows[self.chosen], self.noise)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self.optimiser.step()
        self.optimiser.zero_grad()
