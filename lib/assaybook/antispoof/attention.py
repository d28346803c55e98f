"""The graph-attention layer of AASIST, with the gated residual branches that the paper studies.

    out_i = base_i + sum over branches of gate * branch_i

Every path is a whole layer with weights of its own: dropout, a score for each pair of nodes, a softmax over
the nodes attended to, two projections, batch norm and SELU. The graph is complete, self-edges included.
The notebook `antispoof/branches` sets each equation beside its attention map.
"""

import math
import zlib
from collections.abc import Iterable
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from assaybook.antispoof.own_branches import Branch, OwnScores, branch_name, check_own_branch
from assaybook.antispoof.pair_scores import concatenation_scores, product_scores
from assaybook.base.checks import real_number, whole_number
from assaybook.base.errors import InputError, unknown

#: The names of the paper's three attention branches, and of the control with a frozen temperature.
BRANCHES = ("gatv2", "learned_temperature", "multi_temperature", "fixed_temperature")
ROUTED_TEMPERATURES = (0.5, 2.0, 8.0)


def score_vector(width: int) -> nn.Parameter:
    """The vector a of an attention score: Xavier-normal, as a matrix of one column."""
    return nn.Parameter(torch.randn(width) * math.sqrt(2 / (width + 1)))


class NodeUpdate(nn.Module):
    """SELU(BN(P sum_j alpha_ij h_j + Q h_i)), with statistics taken over graphs and nodes."""

    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__()
        self.neighbours = nn.Linear(in_features, out_features)
        self.own = nn.Linear(in_features, out_features)
        self.norm = nn.BatchNorm1d(out_features)

    def forward(self, nodes: Tensor, attention: Tensor) -> Tensor:
        mixed = self.neighbours(attention @ nodes) + self.own(nodes)
        return functional.selu(self.norm(mixed.flatten(0, 1)), inplace=True).view_as(mixed)


class AttentionPath(nn.Module):
    """One path through the layer. `kind` is one of `BRANCHES`, or `own`; the base path is `fixed_temperature`."""

    def __init__(
        self, in_features: int, out_features: int, branch: Branch, temperature: float, dropout: float
    ) -> None:
        super().__init__()
        kind = branch if isinstance(branch, str) else "own"
        self.kind, self.start_temperature = kind, temperature
        self.dropout = nn.Dropout(dropout)
        if isinstance(branch, str):
            self.pair = nn.Linear(2 * in_features if kind == "gatv2" else in_features, out_features)
            self.vector = score_vector(out_features)
        else:
            self.own_scores = OwnScores(branch, in_features)
        self.update = NodeUpdate(in_features, out_features)
        if kind == "learned_temperature":
            self.log_temperature = nn.Parameter(torch.tensor(math.log(temperature)))
        if kind == "multi_temperature":
            self.router = nn.Linear(in_features, len(ROUTED_TEMPERATURES))
            self.log_router_temperature = nn.Parameter(torch.tensor(0.0))

    def scores(self, nodes: Tensor) -> Tensor:
        """e_ij, before any temperature."""
        if self.kind == "own":
            return self.own_scores(nodes)
        score = concatenation_scores if self.kind == "gatv2" else product_scores
        return score(nodes, self.pair.weight, self.pair.bias, self.vector)

    def routing(self, nodes: Tensor) -> Tensor:
        """Each node's weights on the routed temperatures; for a `multi_temperature` path."""
        return (self.router(nodes) / self.log_router_temperature.exp()).softmax(-1)

    def attention(self, nodes: Tensor) -> Tensor:
        """alpha_ij, whose rows sum to 1."""
        scores = self.scores(nodes)
        if self.kind == "multi_temperature":
            # Mixing the three aggregated vectors is the same as aggregating once with the mixed matrices.
            weights = self.routing(nodes).split(1, dim=-1)
            experts = zip(weights, ROUTED_TEMPERATURES, strict=True)
            return cast(Tensor, sum(weight * (scores / t).softmax(-1) for weight, t in experts))
        learned = self.kind == "learned_temperature"
        return (scores / (self.log_temperature.exp() if learned else self.start_temperature)).softmax(-1)

    def forward(self, nodes: Tensor) -> Tensor:
        nodes = self.dropout(nodes)
        return self.update(nodes, self.attention(nodes))


class GraphAttention(nn.Module):
    """AASIST's graph-attention layer, with gated residual branches: the paper's, or your own.

    Each path scores every pair of nodes, turns each node's scores into shares with a softmax, and updates the node
    from what it gathered. The output is the base path's plus each branch's times its gate. Like any torch module,
    it takes its first weights from torch's generator, and one `torch.manual_seed` gives the same shared weights
    whatever the branches. Taught in :doc:`/notebooks/antispoof/branches`.

    Parameters
    ----------
    in_features, out_features
        Numbers in a node, before and after.
    branches
        Any of `gatv2` (concatenation scoring), `learned_temperature`, `multi_temperature` (a router over three
        temperatures) and `fixed_temperature` (the control), in any order. Your own is a function from nodes (batch,
        nodes, in_features) to scores (batch, nodes, nodes), whose row i rates what node i attends to; minus
        infinity leaves a pair out. For one with weights, give a `torch.nn.Module` class, which is made as
        `Class(in_features)`. The layer adds the dropout, temperature, softmax, update and gate, and knows the
        branch by the name of its function or class.
    temperature
        The softmax temperature, and the start of a learned one.
    gate
        The value at which every branch's gate starts.
    dropout
        The share of input features that each path drops in training.

    Examples
    --------
    >>> layer = GraphAttention(64, 32, branches=("gatv2", "learned_temperature"))
    >>> tuple(layer(torch.randn(2, 67, 64)).shape)
    (2, 67, 32)
    >>> def nearness(nodes):
    ...     return -torch.cdist(nodes, nodes)
    >>> list(GraphAttention(64, 32, branches=[nearness, "gatv2"]).gates)
    ['gatv2', 'nearness']
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        *,
        branches: Iterable[Branch] = (),
        temperature: float = 2.0,
        gate: float = 0.05,
        dropout: float = 0.2,
    ) -> None:
        super().__init__()
        self.in_features = whole_number(in_features, "in_features")
        sizes = self.in_features, whole_number(out_features, "out_features")
        temperature = real_number(temperature, "temperature", low=0, inclusive=False)
        dropout, gate = real_number(dropout, "dropout", low=0, high=1), real_number(gate, "gate")
        self.base = AttentionPath(*sizes, "fixed_temperature", temperature, dropout)
        self.branches, self.gates = nn.ModuleDict(), nn.ParameterDict()
        # Branches draw from a stream of their own: one seed gives every configuration the same shared
        # weights, and gives the control the same weights as the learned temperature that it controls for.
        seed = int(torch.randint(2**62, (), device="cpu"))
        for branch in ordered_branches(branches):
            name = branch_name(branch)
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(seed + _stream(name))
                self.branches[name] = AttentionPath(*sizes, branch, temperature, dropout)
            self.gates[name] = nn.Parameter(torch.tensor(gate))

    def forward(self, nodes: Tensor) -> Tensor:
        """Update every node.

        Parameters
        ----------
        nodes
            The graphs' nodes, (batch, nodes, in_features).

        Returns
        -------
        torch.Tensor
            The new nodes, (batch, nodes, out_features).
        """
        if nodes.ndim != 3 or nodes.shape[2] != self.in_features:
            raise InputError(f"nodes must be (batch, nodes, {self.in_features}), not {tuple(nodes.shape)}")
        output = self.base(nodes)
        for name, branch in self.branches.items():
            output = output + self.gates[name] * branch(nodes)
        return output

    def path(self, name: str) -> AttentionPath:
        """One path of the layer, to look inside.

        Parameters
        ----------
        name
            `base`, or a branch's name.

        Returns
        -------
        torch.nn.Module
            The path. Its `scores(nodes)` and `attention(nodes)` are (batch, nodes, nodes), and each row of the
            latter sums to 1.
        """
        if name != "base" and name not in self.branches:
            raise unknown("path", name, ["base", *self.branches])
        return self.base if name == "base" else cast(AttentionPath, self.branches[name])

    @torch.no_grad()
    def readings(self, nodes: Tensor) -> dict[str, float]:
        """The numbers that show what the branches have learned.

        Parameters
        ----------
        nodes
            Nodes for the router to share out, (batch, nodes, in_features).

        Returns
        -------
        dict
            `gate_<branch>` for each branch. With a learned temperature, `temperature`. With routing,
            `router_temperature`, and as means over the nodes `router_entropy` in nats and `router_share_<T>` for T
            = 0.5, 2 and 8.
        """
        values = {f"gate_{name}": float(gate) for name, gate in self.gates.items()}
        if "learned_temperature" in self.branches:
            values["temperature"] = float(self.path("learned_temperature").log_temperature.exp())
        if "multi_temperature" in self.branches:
            path = self.path("multi_temperature")
            weights = path.routing(nodes).flatten(0, 1)
            values["router_temperature"] = float(path.log_router_temperature.exp())
            values["router_entropy"] = float(torch.special.entr(weights).sum(1).mean())
            shares = zip(ROUTED_TEMPERATURES, weights.mean(0).tolist(), strict=True)
            values |= {f"router_share_{temperature:g}": share for temperature, share in shares}
        return values


def ordered_branches(branches: Branch | Iterable[Branch]) -> tuple[Branch, ...]:
    """The branches, checked: the paper's in the order of `BRANCHES`, and then the user's own by name."""
    given = [branches] if isinstance(branches, str) or callable(branches) else list(branches)
    by_name: dict[str, Branch] = {}
    for branch in given:
        if not isinstance(branch, str):
            check_own_branch(branch, taken=("base", *BRANCHES))
        elif branch not in BRANCHES:
            raise unknown("branch", branch, BRANCHES)
        if (name := branch_name(branch)) in by_name:
            raise InputError(f"branch {name!r} is named twice")
        by_name[name] = branch
    order = [name for name in BRANCHES if name in by_name] + sorted(by_name.keys() - set(BRANCHES))
    return tuple(by_name[name] for name in order)


def _stream(name: str) -> int:
    """The number of the random stream that a branch's first weights come from."""
    if name == "fixed_temperature":
        return BRANCHES.index("learned_temperature")
    return BRANCHES.index(name) if name in BRANCHES else zlib.crc32(name.encode())
