"""Drawing text from a block transformer, one token at a time in a random order within each block."""

import torch

from assaybook.base.checks import whole_number
from assaybook.base.seeds import derive_seed
from assaybook.tube.network import BlockTransformer

BATCH = 8192


@torch.no_grad()
def sample(model: BlockTransformer, count: int, *, seed: int = 0) -> torch.Tensor:
    """Draw text from the any-order model, which at block size 1 is the left-to-right model.

    Fine-tuning on such text is described in :doc:`/notebooks/tube/surrogates`.

    Parameters
    ----------
    model
        A `BlockTransformer`. The work runs on its device.
    count
        Windows to draw.
    seed
        Fixes the text, on one kind of device.

    Returns
    -------
    torch.Tensor
        Token ids on the CPU, (count, the model's context). `spell` turns a row into letters.
    """
    device, size = model.embedding.device, model.block_size
    rng = torch.Generator(device).manual_seed(derive_seed(seed, "sample"))
    windows = torch.full((whole_number(count, "count"), model.shape.context), model.mask_id, device=device)
    for ids in windows.split(BATCH):
        rows = torch.arange(len(ids), device=device)
        for start in range(0, model.shape.context, size):
            order = start + torch.rand(len(ids), size, generator=rng, device=device).argsort(1)
            for position in order.T:
                chances = model(ids[:, : start + size])[rows, position].softmax(-1)
                ids[rows, position] = torch.multinomial(chances, 1, generator=rng).squeeze(1)
    return windows.cpu()
