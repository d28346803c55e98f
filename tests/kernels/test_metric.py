"""`DistanceMetric` beside torchmetrics' own KID and FID."""

import pytest
import torch
import torchmetrics
from torchmetrics.image.fid import _compute_fid
from torchmetrics.image.kid import poly_mmd

from assaybook import kernels
from assaybook.base.errors import InputError

REAL, GENERATED = torch.randn(2, 60, 5, generator=torch.Generator().manual_seed(0), dtype=torch.float64)
GENERATED = 1.3 * GENERATED + 0.2


def fed(metric, rows, real):
    for batch in rows.split(25):
        metric.update(batch, real=real)
    return metric


def test_batches_give_the_peers_values_for_all_rows():
    metrics = torchmetrics.MetricCollection([kernels.DistanceMetric()], prefix="val_")
    found = fed(fed(metrics, REAL, True), GENERATED, False).compute()
    moments = [moment for rows in (REAL, GENERATED) for moment in (rows.mean(0), rows.T.cov())]
    assert found["val_kid"] == pytest.approx(poly_mmd(REAL, GENERATED))
    assert found["val_frechet"] == pytest.approx(_compute_fid(*moments))
    assert found["val_kad"] == pytest.approx(kernels.kad(REAL, GENERATED).value)


def test_a_reset_keeps_the_real_rows_only_if_asked():
    keeping, forgetting = kernels.DistanceMetric(reset_real_features=False), kernels.DistanceMetric()
    for metric in (keeping, forgetting):
        fed(fed(metric, REAL, True), GENERATED + 5, False).compute()
        metric.reset()
        metric(GENERATED, real=False)
    assert keeping.compute()["kid"] == pytest.approx(kernels.kid(REAL, GENERATED).value)
    with pytest.raises(InputError, match="real=True"):
        forgetting.compute()


def test_a_batch_is_copied_and_a_bad_one_loses_nothing():
    buffer = GENERATED.to(torch.bfloat16).requires_grad_()
    expected = kernels.kid(REAL, buffer.detach().float()).value
    metric = fed(kernels.DistanceMetric(), REAL, True)
    metric.update(buffer, real=False)
    buffer.detach().zero_()
    for bad, message in [(REAL[:, :3], "3 features"), (REAL / 0, "infinite|finite")]:
        with pytest.raises(InputError, match=message):
            metric.update(bad, real=False)
    assert metric.compute()["kid"] == pytest.approx(expected)
