"""The encoder and adapter as one branch, hooked onto any torch model and taken off again.

The host gains no parameter and no attribute: its checkpoint stays its own, and the branch has another.
Taught in notebooks/dissonance/adapter.ipynb.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import torch
from torch import Tensor, nn

from assaybook.base.errors import InputError, unknown
from assaybook.base.seeds import derive_seed
from assaybook.dissonance.adapter import Concatenation, GatedAdapter, SpectrumEncoder

FUSIONS = ("attention", "concatenation")


class Branch(nn.Module):
    """An `encoder` of maps and an `adapter` for states of `host_width` values. `attach` makes one.

    Its first weights follow from `seed` alone. `sizes` go to `SpectrumEncoder`.
    """

    def __init__(
        self,
        host_width: int,
        *,
        fusion: Literal["attention", "concatenation"] = "attention",
        gate_width: int = 64,
        seed: int = 0,
        **sizes: Any,
    ) -> None:
        super().__init__()
        if fusion not in FUSIONS:
            raise unknown("fusion", fusion, FUSIONS)
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(derive_seed(seed, "branch"))
            self.encoder = SpectrumEncoder(seed=seed, **sizes)
            self.adapter = (
                GatedAdapter(host_width, width=self.encoder.width, gate_width=gate_width)
                if fusion == "attention"
                else Concatenation(host_width, width=self.encoder.width)
            )
        self.host_width = host_width
        self._hook: Any = None
        self._given: tuple[Any, Any] | None = None
        self._tokens: dict[tuple[bool, bool], tuple[Tensor, Tensor]] = {}

    @contextmanager
    def given(self, maps: Any, mask: Any = None) -> Iterator[None]:
        """Within this block the host hears `maps`, (batch, bins, frames), in the order of its own batch.

        They are encoded once for training and once for scoring, however often the host is called,
        so use one block for each backward pass.
        """
        before = self._given, self._tokens
        self._given, self._tokens = (maps, mask), {}
        try:
            yield
        finally:
            self._given, self._tokens = before

    def remove(self) -> None:
        """Take the branch off its host, which is then as if it had never been there."""
        if self._hook is not None:
            self._hook.remove()
            self._hook = None

    def _after(self, module: nn.Module, inputs: Any, output: Any) -> Any:
        if self._given is None:
            raise InputError("the host has a branch: call it inside `with branch.given(maps, mask):`")
        hidden = output[0] if type(output) in (tuple, list) else output
        if not isinstance(hidden, Tensor):
            raise InputError(
                f"the submodule returns a {type(output).__name__}; attach after one that returns a tensor"
            )
        if hidden.is_nested:  # torch's own transformer drops the padding when it scores
            padded = self._after(module, inputs, hidden.to_padded_tensor(0))
            return torch.nested.as_nested_tensor(
                [padded[i, : len(own)] for i, own in enumerate(hidden.unbind())]
            )
        if hidden.ndim < 2 or hidden.shape[-1] != self.host_width:
            raise InputError(
                f"the submodule's output has shape {tuple(hidden.shape)}, not (batch, ..., {self.host_width}); "
                "give its last axis as host_width"
            )
        if self.encoder.training != module.training:
            self.train(module.training)
        # A pass with no gradients may come before one that needs them, and in training both must meet one dropout.
        mode = self.training, self.training or torch.is_grad_enabled()
        if mode not in self._tokens:
            with torch.set_grad_enabled(mode[1]):
                self._tokens[mode] = self.encoder(*self._given)
        tokens, mask = self._tokens[mode]
        if len(hidden) != len(tokens):
            raise InputError(f"the host's first axis has {len(hidden)} items, and maps {len(tokens)}")
        adapted = self.adapter(hidden, tokens, mask)
        return adapted if hidden is output else type(output)([adapted, *output[1:]])


def attach(host: nn.Module, after: str, *, host_width: int | None = None, **options: Any) -> Branch:
    """Add a branch to the output of the submodule of `host` named `after`; `branch.remove()` undoes it.

    That output is (batch, ..., host_width), or a tuple that starts with it. `host_width` defaults to the
    size of the submodule's last linear or normalising layer. The branch starts on the host's device and
    follows the submodule into training or evaluation mode. Give `branch.parameters()` to the optimiser.
    `options` are those of `Branch` and `SpectrumEncoder`.

    >>> host, x = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2)), torch.rand(3, 4)
    >>> before = host(x)
    >>> branch = attach(host, "0")
    >>> with branch.given(torch.rand(3, 576, 20)):
    ...     torch.equal(host(x), before)
    True
    >>> branch.remove()
    """
    modules = dict(host.named_modules())
    if after not in modules:
        raise unknown("submodule", after, [name for name in modules if name])
    module = modules[after]
    if type(module).forward is nn.Module.forward:
        raise InputError(f"{after!r} is a container that is never called; attach after one of its members")
    if after and isinstance(modules[owner := after.rpartition(".")[0]], nn.MultiheadAttention):
        raise InputError(f"torch uses the weights of {after!r} without calling it; attach after {owner!r}")
    branch = Branch(_width_of(module, after) if host_width is None else host_width, **options)
    for weight in [*module.parameters(), *host.parameters()][:1]:
        branch.to(weight.device, torch.promote_types(weight.dtype, torch.float32))
    branch._hook = module.register_forward_hook(branch._after)
    return branch


def _width_of(module: nn.Module, name: str) -> int:
    for layer in reversed(list(module.modules())):
        if isinstance(layer, nn.Linear):
            return layer.out_features
        if isinstance(layer, nn.LayerNorm):
            return layer.normalized_shape[-1]
    raise InputError(f"the size of the output of {name!r} cannot be told from its layers; give host_width")
