"""The rule that turns intervals into verdicts, and the reasons that a row gives for them."""

import math

import numpy as np
import pandas as pd
import pytest

from assaybook.base.errors import InputError
from assaybook.base.stats import Estimate, mean_interval
from assaybook.lab import project
from assaybook.lab.claim_rows import claim_row, reasons, remedy
from assaybook.lab.claims import Claim, Condition, claims
from assaybook.page.rates import lowest, rates


def claim(**fields):
    return Claim(statement="s", reported="r", read="second-hand", criterion="c", notebook="n", **fields)


def between(low, high):
    return Estimate((low + high) / 2, low, high)


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (0.3, 0.6, "consistent"),
        (0.1, 0.29, "inconsistent"),
        (0.61, 0.9, "inconsistent"),
        (0.2, 0.4, "inconclusive"),
        (0.2, 0.7, "inconclusive"),
        (math.nan, math.nan, "inconclusive"),
    ],
)
def test_the_interval_decides_the_verdict(low, high, verdict):
    assert claim(at_least=0.3, at_most=0.6).judge([between(low, high)]) == verdict


@pytest.mark.parametrize(
    ("low", "high", "verdict"),
    [
        (-0.50, 0.34, "smaller"),
        (-1.24, 0.34, "inconclusive"),
        (-0.50, -0.10, "consistent"),
        (0.10, 0.34, "inconsistent"),
    ],
)
def test_an_unsettled_sign_is_smaller_only_if_the_papers_effect_is_ruled_out(low, high, verdict):
    assert claim(at_most=0, effect=-1.24).judge([between(low, high)]) == verdict
    assert claim(at_least=0, effect=1.24).judge([between(-high, -low)]) == verdict


def test_an_effect_as_large_as_reported_is_rarely_called_smaller():
    rng, stated = np.random.default_rng(0), claim(at_least=0, effect=0.2)
    verdicts = [stated.judge([mean_interval(rng.normal(0.2, 1, 20))]) for _ in range(2000)]
    assert 0.01 < np.isin(verdicts, ["smaller", "inconsistent"]).mean() < 0.04  # 2.5% in theory


def test_many_cells_on_the_bar_rarely_make_a_true_claim_inconsistent():
    rng, stated = np.random.default_rng(0), claim(at_least=0.8)
    trials = pd.DataFrame({"cell": np.arange(300 * 10 * 50) // 50, "test": rng.random(300 * 10 * 50) < 0.8})
    cells = rates(trials, ["cell"], ["test"])
    studies = [ten for _, ten in cells.groupby(cells["cell"] // 10)]
    assert np.mean([stated.judge([lowest(ten)]) == "inconsistent" for ten in studies]) < 0.1
    assert np.mean([ten["high"].min() < 0.8 for ten in studies]) > 0.2  # with no correction


def test_every_condition_must_hold_and_one_miss_decides():
    stated = claim(at_least=0.8, also=(Condition(at_most=0.5),))
    high, unsure, low = between(0.85, 1), between(0.4, 0.9), between(0, 0.3)
    assert stated.judge([high, low]) == "consistent"
    assert stated.judge([high, unsure]) == "inconclusive"
    assert stated.judge([unsure, high]) == "inconsistent"
    with pytest.raises(InputError, match="2 number"):
        stated.estimates(high)


def test_a_reason_shows_on_which_side_of_the_bar_each_end_lies():
    stated = claim(measure="Highest rate", at_most=0.1)
    assert reasons(stated, [Estimate(0.064, 0.0398, 0.10004)]) == [
        "Highest rate: 0.06400 [0.03980, 0.10004]. It must be at most 0.1."
    ]
    assert reasons(stated, [Estimate(1e-16, 1e-16, 1e-16)]) == []


def test_the_sample_that_is_named_does_decide():
    stated, found = claim(at_least=0, sample="seeds"), Estimate(1.0, -1.5, 3.5)
    assert remedy(stated, [found]) == "Needs about 7 times the seeds, if the estimate holds."
    assert stated.judge([between(1 - 2.5 / 7**0.5, 1 + 2.5 / 7**0.5)]) == "consistent"
    assert stated.judge([between(1 - 2.5 / 6**0.5, 1 + 2.5 / 6**0.5)]) == "inconclusive"
    assert "about 2 times" in remedy(claim(at_least=0, effect=3.0), [found])  # by ruling the effect out
    assert "over 100" in remedy(stated, [between(-1, 1)])
    assert "no bound" in remedy(stated, [Estimate(1, -math.inf, math.inf)])


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("", "bound"),
        ("at_least = 0\nalso = [{ measure = 'other' }]", "bound"),
        ("at_least = 0\nalso = { at_most = 1 }", "list of tables"),
        ("at_least = 1\nat_most = 0", "above"),
        ("at_least = 0\neffect = -1", "must itself meet it"),
        ("at_least = 0\nkind = 'replication'", "kind must be one of"),
        ("at_leest = 0", "at_least"),
    ],
)
def test_a_claim_that_is_misstated_or_could_not_fail_is_refused(lines, message, tmp_path, monkeypatch):
    (folder := tmp_path / "book/toy").mkdir(parents=True)
    head = "[mine]\nstatement = 's'\nreported = 'r'\nread = 'second-hand'\ncriterion = 'c'\nnotebook = 'n'\n"
    (folder / "claims.toml").write_text(head + lines)
    monkeypatch.setattr(project, "root", lambda: tmp_path)
    with pytest.raises(InputError, match=f"toy/claims.toml, claim mine: .*{message}"):
        claims("toy")


def test_a_claim_that_says_no_more_is_a_check_fixed_after_its_result():
    found = {"verdict": "consistent", "text": "<b>", "stand_in": None}  # as version 0.4.0 stored it
    row = claim_row(claim(at_least=0), found, "claim-mine")
    assert "Check; criterion fixed after the result" in row
    assert "&lt;b&gt;" in row
