"""Targets that are not smooth, and conditions beyond what training met."""

import numpy as np
import pandas as pd
import pytest

from assaybook import diffusion
from assaybook.base.errors import InputError
from assaybook.base.tables import read_table
from assaybook.diffusion.columns import Condition
from assaybook.diffusion.outcomes import Outcome

RNG = np.random.default_rng(0)
NORMAL, SKEWED, COIN = RNG.normal(size=1000), RNG.lognormal(4, 1, 1000), RNG.random(1000)
COLUMNS = {
    "smooth": (NORMAL, lambda x: True),
    "halves": (np.round(2 * SKEWED) / 2, lambda x: (x > 0) & (2 * x % 1 == 0)),
    "fifties": (50 * np.round(SKEWED), lambda x: x % 50 == 0),
    "prices": (np.round(SKEWED) + 0.99, lambda x: (x > 0) & np.isclose(x % 1, 0.99)),
    "thirds": (np.round(SKEWED) / 3, lambda x: np.isclose(3 * x, np.round(3 * x))),
    "single precision": (NORMAL.round(2).astype("f4"), lambda x: x == x.round(2)),
    "a few values": (RNG.choice([0.99, 4.99, 250], 1000), lambda x: np.isin(x, [0.99, 4.99, 250])),
    "shares": (RNG.beta(0.7, 0.7, 1000), lambda x: (x >= 0) & (x <= 1)),
    "losses": (-SKEWED, lambda x: x <= 0),
    "capped": (SKEWED.clip(max=100), lambda x: (x >= 0) & (x <= 100)),
    "piles inside": (np.select([COIN < 0.2, COIN > 0.7], [-0.5, 1], NORMAL), lambda x: True),
    "codes": (
        np.select([COIN < 0.02, COIN > 0.999], [-999, 1e7], NORMAL),
        lambda x: (abs(x) < 15) | np.isin(x, [-999, 1e7]),
    ),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_the_map_gives_back_the_data_and_only_possible_values(name):
    x, is_possible = COLUMNS[name]
    outcome, z = Outcome.learn(pd.Series(x, name=name), np.random.default_rng(1))
    np.testing.assert_allclose(outcome.decode(z), x, rtol=1e-6, atol=1e-9)
    assert np.all(is_possible(outcome.decode(np.random.default_rng(2).normal(0, 1.5, 20_000))))


def fitted(path, target):
    table = read_table(path)
    return diffusion.fit(table[target], table.drop(columns=target)), table


def test_a_pile_in_the_middle_is_drawn(case, tmp_path):
    model, table = fitted(case("mostly-zero.csv"), "change")
    draws = model.sample(table, draws=20)
    assert ((draws == 0).mean(), draws.std()) == (pytest.approx(0.9, abs=0.025), pytest.approx(15, rel=0.15))
    model.save(tmp_path / "model")
    np.testing.assert_array_equal(diffusion.load(tmp_path / "model").sample(table, draws=20), draws)


def test_a_positive_target_is_never_zero(case):
    model, table = fitted(case("always-positive.csv"), "period")
    assert model.sample(table, draws=20).min() > 0


def test_a_code_leaves_the_other_rows_their_detail_and_is_named(case):
    model, _ = fitted(case("prices-with-999999.csv"), "price")
    assert np.quantile(model.sample([75], draws=4000), [0.05, 0.95]) == pytest.approx([717, 783], abs=10)
    assert "31 row(s) at 999999" in model.notes[0]


def test_a_row_out_of_range_is_refused_or_flagged(case):
    model, _ = fitted(case("prices.csv"), "price")
    with pytest.raises(InputError, match=r"row 2: 'area' is 300\.0, outside the training range of 30"):
        model.sample([75, 300.0])
    assert model.unseen([29.5, 75, 120.5, 130, 300, np.nan]).area.tolist() == [False] * 3 + [True] * 3


def test_dates_with_one_reading_are_read_and_kept_in_range(case):
    when = read_table(case("day-first-dates.csv")).when
    condition = Condition.learn(when)
    assert (np.diff(condition.plain(when)[:, 0]) == 1).all()
    assert condition.plain(pd.Series(["01/02/2018", "2018-02-01"]))[:, 0].tolist() == [17563] * 2
    with pytest.raises(InputError, match="outside the training range of 2018-01-01 to 2018-12-26"):
        condition.refuse_unseen(pd.Series(["01/02/2030"]))


@pytest.mark.parametrize(
    "form", ["%m/%d/%Y", "%d.%m.%Y", "%m/%d/%y", "%d-%b-%Y", "%B %d, %Y", "%d/%m/%Y %I:%M %p"]
)
def test_every_form_of_a_date_gives_the_same_day(form):
    dates = pd.Series(pd.date_range("2024-01-01", periods=50, freq="D"))
    written = dates.dt.strftime(form)
    np.testing.assert_array_equal(
        Condition.learn(written).plain(written), Condition.learn(dates).plain(dates)
    )


def test_day_first_settles_dates_with_two_readings():
    dates = pd.Series(["01/02/2024", "01/03/2024"] * 5)
    assert [np.ptp(Condition.learn(dates, choice).knots) for choice in (True, False)] == [29, 1]


def test_a_wild_code_does_not_widen_the_range():
    condition = Condition.learn(pd.Series([*range(100), 999_999]))
    assert condition.unseen(pd.Series([50, 300, 999_999])).tolist() == [False, True, False]


def test_postcodes_can_be_named_as_categories():
    rng = np.random.default_rng(0)
    code = rng.integers(60, size=1500)
    rent = rng.normal(500, 70, 60)[code] + rng.normal(0, 5, 1500)
    y = pd.DataFrame({"postcode": 10_000 + 7 * code})
    model = diffusion.fit(rent[:1200], y[:1200], categories=["postcode"])
    assert diffusion.crps(model.sample(y[1200:], draws=100), rent[1200:]).mean() < 3.5


def test_too_large_a_table_is_refused_before_it_is_encoded(monkeypatch):
    monkeypatch.setattr("assaybook.diffusion.model.MAX_INPUTS", 1000)
    with pytest.raises(InputError, match="the limit for these columns is 100 rows"):
        diffusion.fit(NORMAL, SKEWED)


def test_a_model_of_format_1_draws_what_it_drew(case):
    model, stored = diffusion.load(case("format-1/model.safetensors")), np.load(case("format-1/draws.npy"))
    y = pd.DataFrame({"dose": np.linspace(0.1, 0.9, 200), "site": "north"})
    agree = np.isclose(model.sample(y), stored, atol=1e-3)
    assert agree.mean() > 0.995  # another processor may round a count the other way
