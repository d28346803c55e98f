"""A user's own attention branch: a function or a module that scores every pair of nodes."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from assaybook.base.errors import InputError
from assaybook.base.own import own_name

# One of `BRANCHES`, a function of the nodes, or a subclass of `nn.Module`.
Branch = str | Callable[..., Any]


def branch_name(branch: Branch) -> str:
    """The name under which a branch stands in a layer, and in its readings."""
    return branch if isinstance(branch, str) else own_name(branch)


def check_own_branch(branch: Any, taken: tuple[str, ...]) -> None:
    """Refuse what cannot be a branch, and one whose name is `taken` or cannot name a part of a torch module."""
    if not callable(branch):
        raise InputError(f"a branch must be a name, a function or a torch.nn.Module class, not {branch!r}")
    name = own_name(branch)
    if isinstance(branch, nn.Module):
        raise InputError(
            f"give the class {name} and not an object of it, since each layer needs its own weights"
        )
    if name in taken or "." in name or hasattr(nn.ModuleDict(), name) or hasattr(nn.ParameterDict(), name):
        raise InputError(f"your branch cannot be called {name!r}, a name that the layer uses; rename it")


class OwnScores(nn.Module):
    """A user's scores, (batch, nodes, nodes), checked at every call. A class is made with the nodes' `width`."""

    def __init__(self, branch: Callable[..., Any], width: int) -> None:
        super().__init__()
        self.name, self.method = own_name(branch), branch
        given = branch.func if isinstance(branch, functools.partial) else branch
        if isinstance(given, type):
            if not issubclass(given, nn.Module):
                raise InputError(f"the branch {self.name} is a class, so it must inherit torch.nn.Module")
            try:
                self.method = branch(width)
            except TypeError as error:
                raise InputError(f"the branch could not be made as {self.name}(width): {error}") from error

    def forward(self, nodes: Tensor) -> Tensor:
        scores = self.method(nodes)
        if not isinstance(scores, Tensor) or not scores.is_floating_point():
            kind = scores.dtype if isinstance(scores, Tensor) else type(scores).__name__
            raise InputError(f"the branch {self.name} must return a tensor of floats, not {kind}")
        batch, count, _ = nodes.shape
        if scores.shape != (batch, count, count):
            raise InputError(
                f"the branch {self.name} must return a score for each pair of nodes, {(batch, count, count)}, "
                f"not {tuple(scores.shape)}"
            )
        # Minus infinity leaves a pair out, but a softmax needs each row's largest score to be finite.
        if not torch.isfinite(scores.amax(-1)).all() and torch.isfinite(nodes).all():
            raise InputError(f"the branch {self.name} gave NaN, plus infinity, or a row with no finite score")
        return scores.to(nodes.dtype)
