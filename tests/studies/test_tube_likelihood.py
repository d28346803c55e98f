import json

import numpy as np
import pandas as pd
import pytest

from assaybook import tube
from assaybook.base.errors import InputError
from assaybook.lab import project, results
from assaybook.lab.inputs import Input
from assaybook.studies.tube_likelihood import estimator_draws, own_draws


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


def test_a_users_estimator_gets_the_very_orders_of_the_papers(monkeypatch):
    monkeypatch.setattr("assaybook.studies.tube_likelihood.SHORT_PASSAGE", 1)
    case = {"model": Input("kjv-block4"), "text": Input("kjv"), "passage": 1, "of": 2}
    case |= {"orders": [4, 6], "redraws": 3, "seed": 5}
    mine = own_draws(estimator=lambda log_w: np.log(np.exp(2 * log_w).mean(axis=1)) / 2, **case)["draws"]
    theirs = estimator_draws(**case)["draws"][..., list(tube.ESTIMATORS).index("CUBO")]
    np.testing.assert_allclose(mine, theirs, rtol=1e-6)


@pytest.mark.slow
def test_a_users_estimator_joins_the_page_and_no_claim(command, tmp_path):
    """It is CUBO under another's name, so its rows must be CUBO's, and must not replace TUBE's."""
    source = "import numpy as np\ndef TUBE(log_w):\n    return np.log(np.exp(2 * log_w).mean(axis=1)) / 2\n"
    (tmp_path / "mine.py").write_text(source, encoding="utf-8")
    options = ["-p", "own_estimator=mine.py:TUBE", "-p", "own_largest_block=4"]
    done = command("run", "tube/estimators", *options, "--out", "out", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    found = json.loads((tmp_path / "out/results.json").read_bytes())
    errors = pd.DataFrame(found["values"]["errors"]["value"]).set_index(["estimator", "block"]).value
    assert set(errors["TUBE (own)"].index) == {4}
    np.testing.assert_allclose(errors["TUBE (own)"], errors["CUBO"][4], atol=1e-6)
    assert "TUBE (own)" in found["values"]["perplexities"]["value"]
    assert "TUBE (own)" in found["answer"]
    stored = json.loads(project.notebook("tube/estimators").with_suffix(".json").read_bytes())
    assert not results.differences(stored | {"values": {}}, found | {"values": {}})
