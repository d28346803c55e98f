import itertools

import numpy as np
import pytest
import torch
from tests.tube.toys import transformer

from assaybook import tube
from assaybook.base.errors import InputError
from assaybook.datasets.tube import passages, split
from assaybook.lab.inputs import Input
from assaybook.lab.training import resumable
from assaybook.studies import tube_training
from assaybook.studies.tube_likelihood import gap_after_training, shipped
from assaybook.studies.tube_training import Recipe, fine_tuned, train_together, trained, training_run
from assaybook.tube.text import letter_ids

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")),
]
ROWS = torch.from_numpy(letter_ids("the quick brown fox " * 20)).unfold(0, 64, 1)


@pytest.mark.parametrize("device", DEVICES)
def test_training_learns_and_a_broken_off_run_resumes(device, tmp_path, monkeypatch):
    monkeypatch.setattr(tube_training, "resumable", lambda *a, **k: resumable(*a, **k, every_seconds=0))
    recipe, rows = Recipe(4, 16, batch=2), ROWS.to(device)
    whole, broken, resumed = (tube.BlockTransformer(tube.Shape(4)) for _ in range(3))
    before = tube.exact(whole, ROWS[0])
    train_together([training_run(whole, recipe, rows)], 16)
    list(itertools.islice(training_run(broken, recipe, rows, tmp_path / "run"), 7))
    torch.rand(1)  # so that the global generator differs from the checkpoint's
    state = torch.get_rng_state()
    train_together([training_run(resumed, recipe, rows, tmp_path / "run")], 16)
    assert torch.equal(torch.get_rng_state(), state)
    after = tube.exact(whole, ROWS[0])
    assert after > before + 64
    assert tube.exact(resumed, ROWS[0]) == pytest.approx(after, rel=0 if device == "cpu" else 0.02, abs=0)


def test_fine_tuning_changes_a_copy():
    arm = transformer(1)
    before = tube.exact(arm, ROWS[0])
    assert tube.exact(fine_tuned(arm, transformer(8), samples=2, steps=2), ROWS[0]) != before
    assert tube.exact(arm, ROWS[0]) == before


def test_the_shipped_models_have_learnt_the_held_out_text():
    tokens = passages(Input("kjv"), 4, windows=1)[:, 0]
    for name in ("arm", "block4", "block8", "block16", "arm-tuned4", "arm-tuned8", "arm-tuned16"):
        lower = tube.bounds(shipped(f"kjv-{name}"), tokens, orders=4).lower
        assert 2 < np.exp(-lower.sum() / tokens.size) < 5


def test_too_short_a_text_is_refused_before_training_and_an_edit_is_seen(tmp_path, monkeypatch):
    monkeypatch.setattr("assaybook.studies.tube_likelihood.trained", lambda *_: pytest.fail("trained"))
    path = tmp_path / "mine.txt"
    path.write_text("one long line " * 100, encoding="utf-8")
    with pytest.raises(InputError, match="hold 0 passages"):
        gap_after_training(text=path, block_sizes=[4], updates=1, batch=1, seed=0, of=2, orders=2)
    path.write_text("a\n" * 17 + "Held out!", encoding="utf-8")
    assert split(path, "test") == "held out"
    with pytest.raises(InputError, match="one window needs 64"):
        trained(path, [Recipe(4, 1)])


def test_a_fresh_run_trains_again(tmp_path, monkeypatch):
    monkeypatch.setenv("ASSAYBOOK_CACHE", str(tmp_path))
    calls = []
    monkeypatch.setattr(tube_training, "train_together", lambda *_: calls.append(fresh))
    for fresh in ("", "", "1"):
        monkeypatch.setenv("ASSAYBOOK_FRESH", fresh)
        trained(Input("kjv"), [Recipe(4, 1)])
    assert calls == ["", "1"]
