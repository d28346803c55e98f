"""The encoder and adapter as one branch, hooked onto any torch model and taken off again.

The host gains no parameter and no attribute: its checkpoint stays its own, and the branch has another.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn

from assaybook.base.devices import choose_device
from assaybook.base.errors import InputError, unknown
from assaybook.base.files import replacing
from assaybook.dissonance.adapter import Concatenation, GatedAdapter, SpectrumEncoder, first_weights

FUSIONS = ("attention", "concatenation")
FORMAT = 1  # of a saved branch


class Branch(nn.Module):
    """An encoder of maps and an adapter, which together give a host model a second input.

    `attach` makes one and hooks it on; `load` reads one from a file. Taught in
    :doc:`/notebooks/dissonance/adapter`.

    Parameters
    ----------
    host_width
        The size of the last axis of the states that it adapts.
    fusion
        "attention" is the paper's `GatedAdapter`. "concatenation" adds the mean token through one linear
        layer, with no gate.
    gate_width
        The size of the gate's hidden layer.
    seed
        Fixes the first weights, dropout and shuffling.
    **sizes
        Other options of `SpectrumEncoder`, such as `bands`, `width` and `order`.

    Attributes
    ----------
    encoder
        The `SpectrumEncoder`.
    adapter
        The module that adds its tokens to the host's state.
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
        with first_weights(seed, "branch"):
            self.encoder = SpectrumEncoder(seed=seed, **sizes)
            self.adapter = (
                GatedAdapter(host_width, width=self.encoder.width, gate_width=gate_width)
                if fusion == "attention"
                else Concatenation(host_width, width=self.encoder.width)
            )
        self.host_width = host_width
        self._options = {
            "host_width": host_width,
            "fusion": fusion,
            "gate_width": gate_width,
            "seed": seed,
            **sizes,
        }
        self._hook: Any = None
        self._given: tuple[Any, Any] | None = None
        self._tokens: dict[tuple[bool, bool], tuple[Tensor, Tensor]] = {}

    @contextmanager
    def given(self, maps: Any, mask: Any = None) -> Iterator[None]:
        """A `with` block within which the host hears these maps.

        They are encoded once for training and once for scoring, however often the host is called, so use one
        block for each backward pass.

        Parameters
        ----------
        maps
            Shape (batch, bins, frames), in the order of the host's own batch.
        mask
            Shape (batch, frames), True on real frames; by default all are.

        Yields
        ------
        None
            Call the host inside the block.
        """
        before = self._given, self._tokens
        self._given, self._tokens = (maps, mask), {}
        try:
            yield
        finally:
            self._given, self._tokens = before

    def attach(self, host: nn.Module, after: str) -> None:
        """Hook this branch, such as one that `load` has read, onto a host. It moves to the host's device.

        Parameters
        ----------
        host
            Any torch model.
        after
            A name from `host.named_modules()`, whose output the branch adapts.
        """
        if self._hook is not None:
            raise InputError("this branch is attached already; call its remove() first")
        module = _submodule(host, after)
        weight = next(chain(module.parameters(), host.parameters()), None)
        if weight is not None:
            self.to(weight.device, torch.promote_types(weight.dtype, torch.float32))
        self._hook = module.register_forward_hook(self._after)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the branch's sizes and weights, and nothing of its host, for `load` to read.

        Parameters
        ----------
        path
            The safetensors file. One that is there is replaced atomically.
        """
        weights = {name: values.cpu().contiguous() for name, values in self.state_dict().items()}
        description = json.dumps(
            {"format": FORMAT, "options": self._options}, default=lambda value: np.asarray(value).tolist()
        )
        with replacing(Path(path)) as scratch:
            scratch.write_bytes(safetensors.torch.save(weights, {"dissonance": description}))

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
    """Give a torch model the Dissonance Spectrum as a second input, through a new branch.

    The host's outputs stay the same bit for bit until the branch is trained, and again after
    `branch.remove()`. The branch starts on the host's device, and follows the submodule into training or
    evaluation mode. Taught in :doc:`/notebooks/dissonance/adapter`.

    Parameters
    ----------
    host
        Any torch model.
    after
        A name from `host.named_modules()`. That submodule returns (batch, ..., host_width), or a tuple that
        starts with it.
    host_width
        The size of that last axis; by default, that of the submodule's last linear or normalising layer.
    **options
        Those of `Branch` and `SpectrumEncoder`, such as `seed` and `width`.

    Returns
    -------
    Branch
        Give its `parameters()` to the optimiser, and call the host inside `with branch.given(maps, mask)`.

    Examples
    --------
    >>> host, x = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2)), torch.rand(3, 4)
    >>> before = host(x)
    >>> branch = attach(host, "0")
    >>> with branch.given(torch.rand(3, 576, 20)):
    ...     torch.equal(host(x), before)
    True
    >>> branch.remove()
    """
    module = _submodule(host, after)
    branch = Branch(_width_of(module, after) if host_width is None else host_width, **options)
    branch.attach(host, after)
    return branch


def load(path: str | PathLike[str], *, device: str | torch.device | None = None) -> Branch:
    """Read a branch that `Branch.save` wrote.

    See :doc:`/book/manual/adapter`.

    Parameters
    ----------
    path
        The safetensors file.
    device
        Where to put it, such as "cpu"; by default, a CUDA GPU if there is one.

    Returns
    -------
    Branch
        On no host yet: call its `attach`.
    """
    chosen = choose_device(device)
    try:
        with safetensors.safe_open(path, "pt") as file:
            description = json.loads(file.metadata()["dissonance"])
        if description["format"] != FORMAT:
            raise InputError(f"it has format {description['format']}, and this assaybook reads {FORMAT}")
        branch = Branch(**description["options"])
        branch.load_state_dict(safetensors.torch.load(Path(path).read_bytes()), assign=True)
    except (OSError, KeyError, TypeError, ValueError, RuntimeError, safetensors.SafetensorError) as error:
        raise InputError(f"{path}: cannot be read as a branch that Branch.save wrote: {error}") from None
    return branch.to(chosen)


def _submodule(host: nn.Module, name: str) -> nn.Module:
    """The submodule of that name, if a hook on it would ever be called."""
    modules = dict(host.named_modules())
    if name not in modules:
        raise unknown("submodule", name, [each for each in modules if each])
    if type(modules[name]).forward is nn.Module.forward:
        raise InputError(f"{name!r} is a container that is never called; attach after one of its members")
    owner = name.rpartition(".")[0]
    if name and isinstance(modules[owner], nn.MultiheadAttention):
        raise InputError(f"torch uses the weights of {name!r} without calling it; attach after {owner!r}")
    return modules[name]


def _width_of(module: nn.Module, name: str) -> int:
    for layer in reversed(list(module.modules())):
        if isinstance(layer, nn.Linear):
            return layer.out_features
        if isinstance(layer, nn.LayerNorm):
            return layer.normalized_shape[-1]
    raise InputError(f"the size of the output of {name!r} cannot be told from its layers; give host_width")
