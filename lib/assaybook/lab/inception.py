"""Inception-v3 (Szegedy et al., 2016) up to its 2,048 pooled features, for inference only.

The widths and kernel shapes are read from the weights, which carry the layer names that timm and torchvision use.
"""

from collections.abc import Mapping

import torch
from torch import Tensor
from torch.nn import functional

SIDE = 299
SMALLEST_SIDE = 75
_BATCH_NORM_EPSILON = 1e-3


class Inception:
    """Maps a batch of normalised images, of shape (images, 3, side, side), to one row of features each.

    With `fid`, it pools as the TensorFlow graph behind published FID and KID scores does: averages leave the
    padding out, and the last block takes a maximum in place of an average.
    """

    def __init__(self, weights: Mapping[str, Tensor], *, fid: bool = False, device: str = "cpu") -> None:
        self._fid = fid
        names = [key.removesuffix(".conv.weight") for key in weights if key.endswith(".conv.weight")]
        self._layers = {name: _folded(weights, name, device) for name in names}

    def __call__(self, pixels: Tensor) -> Tensor:
        """The mean of the last block's output over its positions."""
        x = self._stem(pixels.contiguous(memory_format=torch.channels_last))
        for block in ("Mixed_5b", "Mixed_5c", "Mixed_5d"):
            x = self._square_block(x, block)
        x = self._halving_block(x, "Mixed_6a", ["3x3"], _numbered("3x3dbl", 3))
        for block in ("Mixed_6b", "Mixed_6c", "Mixed_6d", "Mixed_6e"):
            x = self._factorised_block(x, block)
        x = self._halving_block(x, "Mixed_7a", _numbered("3x3", 2), _numbered("7x7x3", 4))
        x = self._forked_block(x, "Mixed_7b", maximum=False)
        return self._forked_block(x, "Mixed_7c", maximum=self._fid).mean(dim=(2, 3))

    def _stem(self, x: Tensor) -> Tensor:
        x = self._convolve(x, "Conv2d_1a_3x3", stride=2, padded=False)
        x = self._convolve(x, "Conv2d_2a_3x3", padded=False)
        x = _halved(self._convolve(x, "Conv2d_2b_3x3"))
        x = self._convolve(x, "Conv2d_3b_1x1")
        return _halved(self._convolve(x, "Conv2d_4a_3x3", padded=False))

    def _square_block(self, x: Tensor, block: str) -> Tensor:
        """Branches that see 1, 5 and twice 3 positions across."""
        branches = [["1x1"], _numbered("5x5", 2), _numbered("3x3dbl", 3)]
        return torch.cat([*(self._branch(x, block, each) for each in branches), self._averaged(x, block)], 1)

    def _factorised_block(self, x: Tensor, block: str) -> Tensor:
        """Branches in which a row of 7 and a column of 7 stand for a square."""
        branches = [["1x1"], _numbered("7x7", 3), _numbered("7x7dbl", 5)]
        return torch.cat([*(self._branch(x, block, each) for each in branches), self._averaged(x, block)], 1)

    def _halving_block(self, x: Tensor, block: str, *branches: list[str]) -> Tensor:
        """Branches whose last layer takes steps of two."""
        ends = [
            self._convolve(self._branch(x, block, first), f"{block}.branch{last}", stride=2, padded=False)
            for *first, last in branches
        ]
        return torch.cat([*ends, _halved(x)], 1)

    def _forked_block(self, x: Tensor, block: str, *, maximum: bool) -> Tensor:
        """Branches that end in a row and a column side by side."""
        ends = [self._branch(x, block, ["1x1"])]
        for trunk, fork in ((["3x3_1"], "3x3_2"), (_numbered("3x3dbl", 2), "3x3dbl_3")):
            shared = self._branch(x, block, trunk)
            ends += [self._branch(shared, block, [fork + side]) for side in "ab"]
        if maximum:
            ends.append(self._convolve(functional.max_pool2d(x, 3, 1, 1), f"{block}.branch_pool"))
        else:
            ends.append(self._averaged(x, block))
        return torch.cat(ends, 1)

    def _averaged(self, x: Tensor, block: str) -> Tensor:
        """A local average and a 1×1 convolution. They commute, so the average is taken over the fewer channels."""
        weight, bias = self._layers[f"{block}.branch_pool"]
        mean = functional.avg_pool2d(functional.conv2d(x, weight), 3, 1, 1, count_include_pad=not self._fid)
        return mean.add_(bias[:, None, None]).relu_()

    def _branch(self, x: Tensor, block: str, layers: list[str]) -> Tensor:
        for layer in layers:
            x = self._convolve(x, f"{block}.branch{layer}")
        return x

    def _convolve(self, x: Tensor, name: str, *, stride: int = 1, padded: bool = True) -> Tensor:
        weight, bias = self._layers[name]
        padding = [side // 2 if padded else 0 for side in weight.shape[2:]]
        return functional.conv2d(x, weight, bias, stride, padding).relu_()


def _folded(weights: Mapping[str, Tensor], name: str, device: str) -> tuple[Tensor, Tensor]:
    """The weight and bias of one convolution that does the work of a convolution and its batch norm."""
    scale, shift, mean, variance = (
        weights[f"{name}.bn.{part}"].float() for part in ("weight", "bias", "running_mean", "running_var")
    )
    gain = scale / torch.sqrt(variance + _BATCH_NORM_EPSILON)
    weight = weights[f"{name}.conv.weight"].float() * gain[:, None, None, None]
    return weight.to(device, memory_format=torch.channels_last), (shift - gain * mean).to(device)


def _numbered(branch: str, layers: int) -> list[str]:
    return [f"{branch}_{number}" for number in range(1, layers + 1)]


def _halved(x: Tensor) -> Tensor:
    return functional.max_pool2d(x, 3, 2)
