import itertools
import shutil

import numpy as np
import pytest
import torch
from tests.tube.toys import transformer

from assaybook import tube
from assaybook.base.errors import InputError
from assaybook.lab.inputs import Input
from assaybook.lab.training import resumable
from assaybook.studies import tube_training
from assaybook.studies.tube_likelihood import estimator_draws, gap_after_training, shipped
from assaybook.studies.tube_text import kjv, passages, split
from assaybook.studies.tube_training import Recipe, Run, fine_tuned, masked_loss, train_together, trained
from assaybook.tube.text import letter_ids

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")),
]
ROWS = torch.from_numpy(letter_ids("the quick brown fox " * 20)).unfold(0, 64, 1)


def test_the_training_loss_averages_to_the_exact_elbo():
    network, tokens = transformer(4), torch.tensor([[5, 0, 20, 8]])
    ranks = itertools.product(itertools.permutations([0.1, 0.3, 0.5, 0.7]), [0.1, 0.3, 0.6, 0.9])
    noise = torch.tensor([[[*values, chosen]] for values, chosen in ranks])
    loss = masked_loss(network, tokens.expand(len(noise), -1), noise)
    assert -4 * loss.item() == pytest.approx(tube.bounds(network, tokens).total("ELBO")[0], abs=1e-4)


@pytest.mark.parametrize("device", DEVICES)
def test_training_learns_and_a_broken_off_run_resumes(device, tmp_path, monkeypatch):
    monkeypatch.setattr(tube_training, "resumable", lambda *a, **k: resumable(*a, **k, every_seconds=0))
    whole, broken, resumed = (Run(Recipe(4, 16, batch=2), ROWS.to(device)) for _ in range(3))
    before = tube.exact(whole.model, ROWS[0])
    train_together([whole], [None])
    with torch.cuda.stream(broken.stream):
        list(itertools.islice(broken.steps(tmp_path / "run"), 7))
    train_together([resumed], [tmp_path / "run"])
    after = tube.exact(whole.model, ROWS[0])
    assert after > before + 64
    assert tube.exact(resumed.model, ROWS[0]) == pytest.approx(
        after, rel=0 if device == "cpu" else 0.02, abs=0
    )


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


def test_a_users_text_is_split_by_line(tmp_path):
    (tmp_path / "text.txt").write_text(
        "\n\n".join("Line" + "x" * n + "!" for n in range(20)), encoding="utf-8"
    )
    assert split(tmp_path / "text.txt", "test") == "line" + "x" * 17
    assert len(split(tmp_path / "text.txt", "train").split()) == 18
    with pytest.raises(InputError, match="0 passages"):
        passages(tmp_path / "text.txt", 1)


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("bible"), reason="needs Debian's bible-kjv")
def test_the_texts_recipe_gives_the_shipped_text(tmp_path):
    kjv(tmp_path / "kjv.xz")
    assert (tmp_path / "kjv.xz").read_bytes() == Input("kjv").path().read_bytes()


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


def test_other_orders_need_no_pass_and_too_many_are_refused_before_any(tmp_path, monkeypatch):
    monkeypatch.setenv("ASSAYBOOK_CACHE", str(tmp_path))
    monkeypatch.setattr("assaybook.studies.tube_likelihood.SHORT_PASSAGE", 1)
    case = {"model": Input("kjv-block8"), "text": Input("kjv"), "passage": 0, "of": 1, "redraws": 2}
    first = estimator_draws(**case, orders=[4], seed=0)
    monkeypatch.setattr(tube, "table", lambda *_: 1 / 0)
    np.testing.assert_array_equal(estimator_draws(**case, orders=[8], seed=1)["exact"], first["exact"])
    monkeypatch.setenv("ASSAYBOOK_FRESH", "1")
    with pytest.raises(InputError, match="allow at most"):
        estimator_draws(**case, orders=[10**8], seed=0)
    with pytest.raises(ZeroDivisionError):
        estimator_draws(**case, orders=[4], seed=0)


def test_a_fresh_run_trains_again(tmp_path, monkeypatch):
    monkeypatch.setenv("ASSAYBOOK_CACHE", str(tmp_path))
    calls = []
    monkeypatch.setattr(tube_training, "train_together", lambda *_: calls.append(fresh))
    for fresh in ("", "", "1"):
        monkeypatch.setenv("ASSAYBOOK_FRESH", fresh)
        trained(Input("kjv"), [Recipe(4, 1)])
    assert calls == ["", "1"]


def test_a_text_in_another_script_is_refused_and_not_reduced_to_its_scraps(tmp_path):
    (path := tmp_path / "text.txt").write_text("Ну, здравствуйте, mon cher.\n" * 50, encoding="utf-8")
    with pytest.raises(InputError, match="only a to z, which are 33%"):
        split(path, "train")
