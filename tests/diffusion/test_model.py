import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats
from sklearn.linear_model import Ridge

from assaybook import diffusion
from assaybook.base.errors import InputError
from assaybook.base.tables import read_table
from assaybook.diffusion import layers, linear
from assaybook.diffusion.columns import Condition


def two_modes(n, seed):
    rng = np.random.default_rng(seed)
    y = rng.random(n)
    return np.where(rng.random(n) < 0.3, -2, 2) + (0.1 + 0.5 * y) * rng.normal(size=n), y


@pytest.fixture(scope="module")
def messy():
    rng = np.random.default_rng(0)
    y = pd.DataFrame(
        {
            "dose": rng.random(600),
            "site": rng.choice(["north", "south"], 600),
            "batch": 7,
            "day": pd.date_range("2020-01-01", periods=600, freq="3D").astype(str),
        }
    )
    y.loc[::6, "dose"] = np.nan
    level = 10 * (y.site == "south") + 5 * y.dose.fillna(4) + rng.normal(size=600)
    x = pd.DataFrame(
        {"level": level, "unit": 1.5, "count": rng.poisson(2, 600), "rain": rng.normal(size=600).clip(0)}
    )
    return diffusion.fit(x, y), x, y


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 3), (4e7, -1e9)])
def test_two_modes_whose_spread_grows_with_y_are_recovered_in_any_units(scale, shift):
    x, y = two_modes(5000, seed=0)
    model = diffusion.fit(x * scale + shift, y * scale - shift)
    places = np.array([0.2, 0.5, 0.8])
    draws = (model.sample(places * scale - shift, draws=5000) - shift) / scale
    for column, place in zip(draws.T, places, strict=True):
        assert (column < 0).mean() == pytest.approx(0.3, abs=0.04)
        for mode, centre in [(column[column < 0], -2), (column[column > 0], 2)]:
            assert np.median(mode) == pytest.approx(centre, abs=0.07)
            assert stats.iqr(mode, scale="normal") == pytest.approx(0.1 + 0.5 * place, rel=0.15)
    x, y = two_modes(2000, seed=1)
    low, high = np.quantile(
        (model.sample(y * scale - shift, draws=100) - shift) / scale, [0.05, 0.95], 0, method="weibull"
    )
    assert 0.87 <= ((low <= x) & (x <= high)).mean() <= 0.93


def test_the_correction_learns_a_ring_that_mixtures_blur(tmp_path):
    rng = np.random.default_rng(0)
    y, angle = rng.random(3000), rng.uniform(0, 2 * np.pi, 3000)
    model = diffusion.fit(np.c_[np.cos(angle), np.sin(angle)] * rng.normal(1 + y, 0.05)[:, None], y)
    draws = model.sample(np.full(4000, 0.5))
    assert model.gain > 0.1
    assert np.median(np.abs(np.hypot(*draws.T) - 1.5)) < 0.06
    model.save(tmp_path / "ring")
    np.testing.assert_array_equal(diffusion.load(tmp_path / "ring").sample(np.full(4000, 0.5)), draws)


def test_a_nearly_exact_linear_law_keeps_its_precision():
    rng = np.random.default_rng(0)
    y = rng.random(1000)
    draws = diffusion.fit(100 * y + rng.normal(0, 0.05, 1000), y).sample([0.1, 0.9], draws=2000)
    np.testing.assert_allclose(draws.mean(0), [10, 90], atol=0.03)
    np.testing.assert_allclose(draws.std(0), 0.05, rtol=0.3)


def test_text_gaps_and_constants_are_used_and_named(messy):
    model, _, y = messy
    new = y.iloc[[200] * 3].assign(dose=[0.5, 0.5, np.nan], site=["north", "south", "north"])
    draws = model.sample(new[["day", "site", "batch", "dose"]], draws=1000)
    np.testing.assert_allclose(np.median(draws[..., 0], 0), [2.5, 12.5, 20], atol=1)
    assert model.rows == 600
    assert (draws[..., 1] == 1.5).all()
    assert (draws[..., 2] == draws[..., 2].round()).all() and draws[..., 2:].min() == 0
    assert (draws[..., 3] == 0).mean() == pytest.approx(0.5, abs=0.1)
    for words in [
        "'unit' is constant",
        "'batch' is constant",
        "'site' is text",
        "100 missing",
        "'day' is a date",
    ]:
        assert words in " ".join(model.notes)


def test_a_saved_model_draws_the_same_samples(messy, tmp_path):
    model, _, y = messy
    model.save(tmp_path / "model.safetensors")
    loaded = diffusion.load(tmp_path / "model.safetensors")
    np.testing.assert_array_equal(loaded.sample(y, seed=3), model.sample(y, seed=3))
    assert (loaded.sample(y, seed=4) != model.sample(y, seed=3)).any()
    assert loaded.notes == model.notes
    saved = (tmp_path / "model.safetensors").read_bytes()
    for damaged, message in [
        (saved[:-9], "cannot load"),
        (saved.replace(b'format\\": 2', b'format\\": 9'), "format 9"),
    ]:
        (tmp_path / "damaged").write_bytes(damaged)
        with pytest.raises(InputError, match=message):
            diffusion.load(tmp_path / "damaged")


def test_new_conditions_are_checked(messy):
    model, _, y = messy
    for bad, message in [
        (y.assign(site="nort"), "did you mean 'north'"),
        (y.assign(site=None), "'site' is missing"),
        (y.drop(columns="dose"), "lacks the column"),
        (np.zeros((3, 2)), "fitted on 4"),
    ]:
        with pytest.raises(InputError, match=message):
            model.sample(bad)
    assert np.isfinite(model.sample(y.assign(site="east", dose=1e30), unseen="average")).all()
    assert model.sample(y[:0]).shape == (0, 4)


def test_lists_and_tensors_give_one_result_and_leave_global_state_alone():
    x, y = two_modes(60, seed=0)
    state = torch.get_rng_state()
    with torch.no_grad():
        first = diffusion.fit(torch.tensor(x), torch.tensor(y)).sample(y)
    np.testing.assert_array_equal(first, diffusion.fit(x.tolist(), y.tolist()).sample(y.tolist()))
    assert first.shape == (60,) and torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        (np.arange(40.0), np.arange(41.0), "40 rows and y has 41"),
        (np.arange(5.0), np.arange(5.0), "too few"),
        (np.eye(40)[:, :33], np.arange(40.0), "33 target.*limits are 32 and 500"),
        (np.ones(40), np.arange(40.0), "nothing to learn"),
        (np.r_[np.arange(39.0), np.nan], np.arange(40.0), "missing in 1 row.*row 40"),
        (np.arange(40.0), np.r_[np.inf, np.arange(39.0)], "row 1: column '0' is infinite"),
        (pd.Series(["a", "b"] * 20, name="kind"), np.arange(40.0), "'a' in column 'kind' is not a number"),
        (np.arange(40.0), pd.Series(["01/02/2024", "02/01/2024"] * 20), "'01/02/2024'.* set day_first"),
        (np.arange(40.0), pd.DataFrame({"id": [f"p{i}" for i in range(40)]}), "'id' has 40 different values"),
    ],
)
def test_unusable_tables_are_refused_with_the_cause(x, y, message):
    with pytest.raises(InputError, match=message):
        diffusion.fit(x, y)


def test_a_typo_among_numbers_is_traced_to_its_line(tmp_path):
    rows = [f"{i}.5,{'1O.5' if i == 20 else i}" for i in range(40)]
    (tmp_path / "table.csv").write_text("\n".join(["x,y", *rows]), encoding="utf-8")
    table = read_table(tmp_path / "table.csv")
    with pytest.raises(InputError, match=r"line 22: '1O\.5' in column 'y'"):
        diffusion.fit(table[["x"]], table[["y"]])


def test_the_mixture_score_is_the_gradient_of_the_noised_log_density():
    rng = torch.Generator().manual_seed(0)
    x = torch.randn(2, 50, generator=rng, requires_grad=True)
    log_weights = torch.randn(3, 50, generator=rng).log_softmax(0)
    centres, sds = torch.randn(2, 3, 50, generator=rng), torch.rand(2, 3, 50, generator=rng)
    layers.log_density(x, log_weights, 0.9 * centres, (0.81 * sds**2 + 0.19).sqrt()).sum().backward()
    torch.testing.assert_close(layers.mixture_score(x.detach(), 0.9, log_weights, centres, sds), x.grad)


@pytest.mark.parametrize("shape", [(400, 12), (30, 80)])
def test_the_linear_part_is_a_ridge_regression_on_long_and_wide_tables(shape):
    rng = np.random.default_rng(0)
    features = rng.normal(size=shape).astype(np.float32)
    z = features[:, :2] + rng.normal(size=(shape[0], 2)) @ [[0.01, 1], [0, 1]]
    ridge = Ridge(alpha=1e-3, fit_intercept=False, solver="svd").fit(features.astype(float), z)
    trend, axes = linear.trend_and_axes(z, features)
    np.testing.assert_allclose(trend, ridge.coef_.T * [shape[0] > shape[1], 0], atol=1e-9)
    first, second = ((z - ridge.predict(features.astype(float))) @ axes).T
    assert abs(first @ second) < 1e-6 * np.linalg.norm(first) * np.linalg.norm(second)


def test_draws_do_not_depend_on_how_many_blocks_share_a_pass(messy, monkeypatch):
    model, _, y = messy
    monkeypatch.setattr("assaybook.diffusion.model._BLOCK", 100)
    together = model.sample(y, draws=2)[..., 0]
    monkeypatch.setattr("assaybook.diffusion.model._BLOCKS", 1)
    np.testing.assert_allclose(model.sample(y, draws=2)[..., 0], together, atol=0.01)


def test_one_wild_condition_leaves_the_other_rows_their_detail():
    rng = np.random.default_rng(0)
    y = rng.random(300)
    model = diffusion.fit(np.sin(6 * y) + rng.normal(0, 0.05, 300), np.r_[999_999, y[1:]])
    places = np.array([0.89, 0.98])
    np.testing.assert_allclose(np.median(model.sample(places, draws=500), 0), np.sin(6 * places), atol=0.1)


def test_whole_number_categories_keep_their_meaning_beside_a_gap():
    full, holed = (pd.Series(codes * 5, dtype="category") for codes in ([1, 2, 4], [1, 2, None]))
    condition = Condition.learn(full)
    assert condition.encode(holed)[:3].tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 0]]
    as_read = pd.Series([1, 2, None]).astype("category")  # the gap has made floats of them
    assert condition.encode(as_read).tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 0]]
    stored = Condition("code", "text", [], ["1.0", "2.0"], 5)
    assert stored.encode(holed)[:3].tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 1]]


def test_too_many_categories_in_all_are_refused():
    words = pd.DataFrame({f"c{i}": [f"v{row % 200}" for row in range(400)] for i in range(51)})
    with pytest.raises(InputError, match="10,200 categories"):
        diffusion.fit(np.arange(400.0), words)


def test_categories_that_differ_only_in_spelling_are_named():
    note = Condition.learn(pd.Series(["east", "East", "west", "north"] * 5, name="side")).note
    assert "keeps 'East', 'east' apart" in note


def test_a_wild_code_does_not_erase_a_flag():
    flag = pd.Series([0, 0, 0, 0, 1] * 40 + [999_999] * 2, name="flag")
    assert Condition.learn(flag).knots == [0, 1]


@pytest.mark.parametrize("form", ["{}%", "${}", "{} €"])
def test_numbers_with_a_unit_sign_are_numbers(form):
    plain = pd.Series(np.arange(40) % 9 * 1.5, name="rate")
    signed = plain.map(form.format)
    assert Condition.learn(signed) == Condition.learn(plain)
    np.testing.assert_array_equal(
        Condition.learn(signed).encode(signed), Condition.learn(plain).encode(plain)
    )


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.5", "2.5", "?"], "'\\?' in column 'c' is not a number"),
        (["5%", "6%", "$7"], "is not a number"),
        (["0", "5%", "6%", "7%", "8%", "none"], "'none' in column 'c' is not a number"),
        (["950 €", "1.250 €"], "may mark decimals or thousands"),
        (["7/6/24", "8/6/24"], "two readings"),
        (["13/01/2024", "01/13/2024", "14/01/2024"], "'01/13/2024' in column 'c' is not a date"),
    ],
)
def test_numbers_and_dates_in_doubtful_forms_do_not_become_categories(cells, message):
    with pytest.raises(InputError, match=message):
        Condition.learn(pd.Series(cells * 10, name="c"))


def test_far_dates_and_yes_or_no_with_a_gap():
    dates = pd.Series(["1659-01-01", "1970-01-11", "9999-12-31", "1970-02-01"] * 10, name="end")
    assert Condition.learn(dates).plain(dates)[[1, 3], 0].tolist() == [10, 31]
    flag = Condition.learn(pd.Series([True, False] * 10, name="pool"))
    np.testing.assert_array_equal(flag.plain(pd.Series([True, None]))[:, 0], [1, np.nan])
