"""The AASIST back end for self-supervised features (Tak et al., 2022), and its AM-softmax head.

Every model in this package returns one output for each class, in the order of `CLASSES`. A clip's score is
its bona fide output minus its spoof output.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from assaybook.antispoof.attention import ordered_branches
from assaybook.antispoof.blocks import Res2NetBlock, ResidualBlock
from assaybook.antispoof.graph import GraphStage
from assaybook.antispoof.own_branches import Branch
from assaybook.base.checks import whole_number
from assaybook.base.errors import InputError, unknown

#: The classes in the order of a model's two outputs. A label is a place in this pair.
CLASSES = ("spoof", "bonafide")


@dataclass(frozen=True)
class Widths:
    """The sizes of a back end."""

    projection: int
    channels: tuple[int, ...]
    graph: int
    joint: int


SIZES = {"full": Widths(128, (32, 32, 64, 64, 64, 64), 64, 32), "slim": Widths(48, (16, 32), 32, 16)}
BLOCKS = {"residual": ResidualBlock, "res2net": Res2NetBlock}


class AMSoftmax(nn.Module):
    """The classifier's head: cosines between an embedding and a direction for each class, trained with a margin.

    Taught in :doc:`/notebooks/antispoof/main_table`.

    Parameters
    ----------
    in_features
        Numbers in an embedding.
    scale
        What the loss multiplies the cosines by.
    margin
        What the loss takes off the true class's cosine.
    """

    def __init__(self, in_features: int, *, scale: float = 15.0, margin: float = 0.3) -> None:
        super().__init__()
        self.scale, self.margin = scale, margin
        self.weight = nn.Parameter(nn.init.xavier_normal_(torch.empty(len(CLASSES), in_features)))

    def forward(self, embeddings: Tensor) -> Tensor:
        """Compare embeddings with both classes.

        Parameters
        ----------
        embeddings
            (batch, in_features).

        Returns
        -------
        torch.Tensor
            Cosines, (batch, 2), for spoof and for bona fide.
        """
        return functional.normalize(embeddings) @ functional.normalize(self.weight).T

    def loss(self, cosines: Tensor, labels: Tensor) -> Tensor:
        """The cross-entropy of the scaled cosines, with the margin taken off the true class's.

        Parameters
        ----------
        cosines
            The head's output, (batch, 2).
        labels
            Integers, (batch,): 0 for spoof and 1 for bona fide.

        Returns
        -------
        torch.Tensor
            The mean over the batch, in nats.
        """
        margins = self.margin * functional.one_hot(labels, len(CLASSES)).to(cosines.dtype)
        return functional.cross_entropy(self.scale * (cosines - margins), labels)


class BackEnd(nn.Module):
    """AASIST's back end: from an encoder's features, through two graphs, to a cosine for each class.

    Taught in :doc:`/notebooks/antispoof/temperature`.

    Parameters
    ----------
    in_features
        Numbers in a frame of the encoder's output.
    branches
        The branches of the spectral and temporal attention layers, as for `GraphAttention`.
    size
        `full` is the published back end. `slim` has two blocks and half the width, for training on a CPU.
    blocks
        `res2net` makes every block after the first AASIST2-style; `residual` keeps AASIST's.

    Attributes
    ----------
    head
        The `AMSoftmax`, whose `loss` trains the model.
    graph
        The graph stage, whose `spectral` and `temporal` are the two `GraphAttention` layers.

    Examples
    --------
    >>> tuple(BackEnd(768, size="slim")(torch.randn(4, 25, 768)).shape)
    (4, 2)
    """

    def __init__(
        self,
        in_features: int,
        *,
        branches: Iterable[Branch] = (),
        size: str = "full",
        blocks: str = "res2net",
    ) -> None:
        super().__init__()
        if size not in SIZES:
            raise unknown("back-end size", size, SIZES)
        if blocks not in BLOCKS:
            raise unknown("kind of block", blocks, BLOCKS)
        widths = SIZES[size]
        channels = widths.channels[-1]
        self.projection = nn.Linear(whole_number(in_features, "in_features"), widths.projection)
        self.encoder = nn.Sequential(
            nn.MaxPool2d(3),
            nn.BatchNorm2d(1),
            nn.SELU(inplace=True),
            ResidualBlock(1, widths.channels[0]),
            *(BLOCKS[blocks](*sizes) for sizes in pairwise(widths.channels)),
            nn.BatchNorm2d(channels),
            nn.SELU(inplace=True),
        )
        self.salience = nn.Sequential(
            nn.Conv2d(channels, 2 * channels, 1),
            nn.SELU(inplace=True),
            nn.BatchNorm2d(2 * channels),
            nn.Conv2d(2 * channels, channels, 1),
        )
        self.graph = GraphStage(
            channels, widths.projection // 3, widths.graph, widths.joint, branches=ordered_branches(branches)
        )
        self.head = AMSoftmax(5 * widths.joint)

    def nodes(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """The nodes that the graph stage starts from.

        Parameters
        ----------
        features
            An encoder's output, (batch, frames, in_features), with 3 frames or more.

        Returns
        -------
        tuple of torch.Tensor
            The temporal and the spectral nodes, each (batch, nodes, channels). A temporal node stands for three
            frames, and a spectral one for three learned channels, not for a frequency.
        """
        width = self.projection.in_features
        if features.ndim != 3 or features.shape[1] < 3 or features.shape[2] != width:
            raise InputError(
                f"features must be (batch, 3 or more frames, {width}), not {tuple(features.shape)}"
            )
        image = self.encoder(self.projection(features).mT[:, None])
        salience = self.salience(image)
        return (image * salience.softmax(2)).sum(2).mT, (image * salience.softmax(3)).sum(3).mT

    def forward(self, features: Tensor) -> Tensor:
        """Classify clips by their features.

        Parameters
        ----------
        features
            An encoder's output, (batch, frames, in_features), with 3 frames or more.

        Returns
        -------
        torch.Tensor
            Cosines, (batch, 2), for spoof and for bona fide.
        """
        return self.head(self.graph(*self.nodes(features)))
