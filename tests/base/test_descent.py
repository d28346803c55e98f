import pytest
import torch

from assaybook.base.descent import descend


@pytest.mark.parametrize("options", [{"weight_decay": 0.0}, {"weight_decay": 0.1, "betas": (0.9, 0.98)}])
def test_the_steps_are_those_of_torch_adamw(options):
    rng = torch.Generator().manual_seed(0)
    x, start = torch.randn(20, 5, generator=rng), torch.randn(3, 5, generator=rng)
    ours, theirs = (start.clone().requires_grad_() for _ in range(2))

    def loss(weight):
        return (x @ weight.T - 1).tanh().square().mean()

    optimiser = torch.optim.AdamW([theirs], **options)
    for step in descend([ours], lambda: loss(ours), steps=30, rate=lambda step: 0.1 / step, **options):
        optimiser.param_groups[0]["lr"] = 0.1 / step
        optimiser.zero_grad()
        loss(theirs).backward()
        optimiser.step()
        torch.testing.assert_close(ours, theirs)
    assert step == 30 and loss(ours) < loss(start)
