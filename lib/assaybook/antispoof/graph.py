"""AASIST's graph stage: from spectral and temporal nodes to one embedding (Jung et al., 2022)."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from assaybook.antispoof.attention import GraphAttention, NodeUpdate, score_vector
from assaybook.antispoof.own_branches import Branch
from assaybook.antispoof.pair_scores import product_scores


class NodePool(nn.Module):
    """Keep the share `ratio` of nodes that score highest, scaled by their scores and in descending order."""

    def __init__(self, width: int, ratio: float) -> None:
        super().__init__()
        self.ratio = ratio
        self.dropout = nn.Dropout(0.3)
        self.score = nn.Linear(width, 1)

    def forward(self, nodes: Tensor) -> Tensor:
        scores = self.score(self.dropout(nodes)).sigmoid()
        kept = scores.topk(max(int(nodes.shape[1] * self.ratio), 1), dim=1).indices
        return (nodes * scores).take_along_dim(kept, dim=1)


class JointAttention(nn.Module):
    """The heterogeneous stacking layer: attention over both kinds of node, and a master that reads them all."""

    def __init__(self, in_features: int, out_features: int, temperature: float = 100.0) -> None:
        super().__init__()
        self.temperature = temperature
        self.temporal, self.spectral = (
            nn.Linear(in_features, in_features),
            nn.Linear(in_features, in_features),
        )
        self.dropout = nn.Dropout(0.2)
        self.pair, self.master_pair = (
            nn.Linear(in_features, out_features),
            nn.Linear(in_features, out_features),
        )
        self.temporal_vector, self.spectral_vector = score_vector(out_features), score_vector(out_features)
        self.cross_vector, self.master_vector = score_vector(out_features), score_vector(out_features)
        self.update = NodeUpdate(in_features, out_features)
        self.master_neighbours = nn.Linear(in_features, out_features)
        self.master_own = nn.Linear(in_features, out_features)

    def forward(self, temporal: Tensor, spectral: Tensor, master: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        nodes = self.dropout(torch.cat([self.temporal(temporal), self.spectral(spectral)], dim=1))
        split = temporal.shape[1]
        is_spectral = (torch.arange(nodes.shape[1], device=nodes.device) >= split).long()
        spectral_ends = is_spectral[:, None] + is_spectral
        vectors = torch.stack([self.temporal_vector, self.cross_vector, self.spectral_vector], dim=1)
        scores = product_scores(nodes, self.pair.weight, self.pair.bias, vectors)
        scores = scores.take_along_dim(spectral_ends[None, :, :, None], dim=3).squeeze(3)
        updated = self.update(nodes, (scores / self.temperature).softmax(-1))

        master_scores = self.master_pair(nodes * master).tanh() @ self.master_vector
        summary = (master_scores / self.temperature).softmax(-1)[:, None] @ nodes
        master = self.master_neighbours(summary) + self.master_own(master)
        return updated[:, :split], updated[:, split:], master


class JointPath(nn.Module):
    """Two joint layers around a pooling step, the second one residual."""

    def __init__(self, in_features: int, out_features: int, ratio: float) -> None:
        super().__init__()
        self.master = nn.Parameter(torch.randn(1, 1, in_features))
        self.first = JointAttention(in_features, out_features)
        self.temporal_pool, self.spectral_pool = NodePool(out_features, ratio), NodePool(out_features, ratio)
        self.second = JointAttention(out_features, out_features)
        self.dropout = nn.Dropout(0.2)

    def forward(self, temporal: Tensor, spectral: Tensor) -> list[Tensor]:
        temporal, spectral, master = self.first(temporal, spectral, self.master)
        pooled = self.temporal_pool(temporal), self.spectral_pool(spectral), master
        return [self.dropout(old + new) for old, new in zip(pooled, self.second(*pooled), strict=True)]


class GraphStage(nn.Module):
    """Attention within each kind of node, where the branches live, then two joint paths and the read-out.

    `ratios` are the shares kept by the spectral, temporal and joint pools. The embedding has
    5 * `joint_width` numbers.
    """

    def __init__(
        self,
        channels: int,
        spectral_nodes: int,
        width: int,
        joint_width: int,
        *,
        ratios: tuple[float, float, float] = (0.5, 0.5, 0.5),
        branches: Iterable[Branch] = (),
    ) -> None:
        super().__init__()
        self.position = nn.Parameter(torch.randn(1, spectral_nodes, channels))
        self.spectral = GraphAttention(channels, width, branches=branches)
        self.temporal = GraphAttention(channels, width, branches=branches)
        self.spectral_pool, self.temporal_pool = NodePool(width, ratios[0]), NodePool(width, ratios[1])
        self.paths = nn.ModuleList(JointPath(width, joint_width, ratios[2]) for _ in range(2))
        self.dropout = nn.Dropout(0.5)

    def forward(self, temporal: Tensor, spectral: Tensor) -> Tensor:
        spectral = self.spectral_pool(self.spectral(spectral + self.position))
        temporal = self.temporal_pool(self.temporal(temporal))
        temporal, spectral, master = map(
            torch.maximum, *(path(temporal, spectral) for path in self.paths), strict=True
        )
        parts = [
            temporal.abs().amax(1),
            temporal.mean(1),
            spectral.abs().amax(1),
            spectral.mean(1),
            master[:, 0],
        ]
        return self.dropout(torch.cat(parts, dim=1))

    def readings(self, temporal: Tensor, spectral: Tensor) -> dict[str, float]:
        """`GraphAttention.readings` of both layers, as `spectral_...` and `temporal_...`."""
        layers = {
            "spectral": self.spectral.readings(spectral + self.position),
            "temporal": self.temporal.readings(temporal),
        }
        return {
            f"{layer}_{name}": value for layer, values in layers.items() for name, value in values.items()
        }
