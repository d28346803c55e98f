import numpy as np
import pytest
import torch
from torch import nn

from assaybook.base.errors import InputError
from assaybook.base.seeds import seeded
from assaybook.lab.training import resumable, save_tensors


def run(checkpoint, *, stop_at=None, seed=0, steps=8):
    with seeded(seed, "test"):
        model = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.Dropout(0.5), nn.Linear(8, 1))
        optimiser = torch.optim.AdamW(model.parameters())
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
        rng, log, taken = np.random.default_rng(seed), {"loss": []}, []
        parts = {"model": model, "optimiser": optimiser, "schedule": schedule, "rng": rng, "log": log}
        for step in resumable(steps, parts, checkpoint=checkpoint, settings={"seed": seed}, every_seconds=0):
            loss = (model(torch.randn(5, 3)) - rng.normal()).square().mean()
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            schedule.step()
            if step == stop_at:
                break
            log["loss"].append(loss.item())
            taken.append(step)
    return torch.cat([value.flatten() for value in model.state_dict().values()]), log["loss"], taken


def test_an_interrupted_run_resumes_to_the_same_bits(tmp_path):
    weights, losses, _ = run(None)
    run(tmp_path / "run.safetensors", stop_at=3)
    resumed, resumed_losses, taken = run(tmp_path / "run.safetensors")
    assert taken == [3, 4, 5, 6, 7]
    assert torch.equal(resumed, weights)
    assert resumed_losses == losses
    assert [path.name for path in tmp_path.iterdir()] == ["run.safetensors"]


def test_a_finished_run_is_loaded_and_not_repeated(tmp_path):
    weights, _, _ = run(tmp_path / "run")
    again, _, taken = run(tmp_path / "run")
    assert taken == []
    assert torch.equal(again, weights)


def test_other_files_are_refused_and_kept(tmp_path):
    run(tmp_path / "run")
    before = (tmp_path / "run").read_bytes()
    with pytest.raises(InputError, match="another seed"):
        run(tmp_path / "run", seed=1)
    with pytest.raises(InputError, match="past the 4"):
        run(tmp_path / "run", steps=4)
    assert (tmp_path / "run").read_bytes() == before
    save_tensors(tmp_path / "weights", {"w": torch.ones(2)})
    with pytest.raises(InputError, match="not a checkpoint"):
        run(tmp_path / "weights")


def test_a_damaged_checkpoint_starts_again(tmp_path):
    weights, _, _ = run(tmp_path / "run")
    (tmp_path / "run").write_bytes((tmp_path / "run").read_bytes()[:-20])
    with pytest.warns(UserWarning, match="damaged"):
        assert torch.equal(run(tmp_path / "run")[0], weights)


def test_seeding_follows_the_coordinates_and_leaves_the_callers_stream_alone():
    before = torch.get_rng_state()
    draws = []
    for name in "aab":
        with seeded(0, name):
            draws.append(torch.rand(1).item())
    assert draws[0] == draws[1] != draws[2]
    assert torch.equal(torch.get_rng_state(), before)
