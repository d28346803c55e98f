"""Inception-v3 beside timm's, which is timed if it is on the path with torchvision."""

import numpy as np
import pytest
import torch

from assaybook.lab.encoders import ImageEncoder

pytestmark = pytest.mark.benchmark


def test_inception_beside_timm(bench):
    model = pytest.importorskip("timm").create_model("inception_v3.tv_in1k", pretrained=True, num_classes=0)
    encoder = ImageEncoder("timm/inception_v3.tv_in1k")
    images = np.random.default_rng(0).integers(0, 256, (50, 32, 32, 3), dtype=np.uint8)

    @torch.inference_mode()
    def with_timm():
        """In one batch of pytorch-fid's default size, and in PyTorch's default layout."""
        pixels = torch.from_numpy(images).permute(0, 3, 1, 2).contiguous() / 255
        return model.eval()(2 * torch.nn.functional.interpolate(pixels, 299, mode="bilinear") - 1)

    ours, theirs = bench.time(lambda: encoder(images), repeats=3), bench.time(with_timm, repeats=3)
    what = "Inception-v3 features of 50 images, float32"
    bench.report(what, ours=ours, peer="timm, in one batch", theirs=theirs, at_least=2.5)
