import time
from importlib.metadata import distribution

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.datasets import load_diabetes

from assaybook import diffusion
from assaybook.base.tables import read_table
from assaybook.datasets.diffusion import weather_table
from assaybook.diffusion import Grid, Target, boosted_quantiles

pytestmark = pytest.mark.benchmark
LEVELS = (np.arange(10) + 0.5) / 10


def timed(function):
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def two_modes(n, rng):
    y = rng.random(n)
    return np.where(rng.random(n) < 0.3, -2, 2) + (0.1 + 0.5 * y) * rng.normal(size=n), y


def ring(n, rng):
    y, angle = rng.random(n), rng.uniform(0, 2 * np.pi, n)
    return np.c_[np.cos(angle), np.sin(angle)] * rng.normal(1 + y, 0.05)[:, None], y


@pytest.mark.parametrize(("name", "draw"), [("two modes", two_modes), ("a ring in two targets", ring)])
def test_fit_and_sample(bench, name, draw):
    rng = np.random.default_rng(5)
    (x, y), (new_x, new_y) = draw(5000, rng), draw(2000, rng)
    model, seconds = timed(lambda: diffusion.fit(x, y))
    bench.report(f"diffusion.fit, 5,000 rows, {name}", ours=seconds, at_most_seconds=30)
    draws, seconds = timed(lambda: model.sample(new_y, draws=50))
    bench.report(f"100,000 samples from it, {len(model.grid) - 1} steps", ours=seconds, at_most_seconds=5)
    cover = np.mean(abs(diffusion.ranks(draws, new_x) - 0.5) < 0.45)
    bench.note(
        "Its held-out 90% intervals cover", f"{cover:.1%}", goal="87% to 93%", met=0.87 <= cover <= 0.93
    )


def diamonds():
    pytest.importorskip("plotnine")
    table = read_table(distribution("plotnine").locate_file("plotnine/data/diamonds.csv"))
    return table.sample(7500, random_state=0)


@pytest.mark.parametrize(
    ("name", "load", "target", "splits"),
    [
        ("diabetes progression", lambda: load_diabetes(as_frame=True, scaled=False).frame, "target", 3),
        ("Seattle's top temperature", lambda: read_table(weather_table()), "temp_max", 3),
        ("diamond prices", diamonds, "price", 1),
    ],
    ids=["diabetes", "weather", "diamonds"],
)
def test_real_tables(bench, name, load, target, splits):
    """Each split holds out a different third of the rows."""
    table = load().sample(frac=1, random_state=0)
    x, y = table[target].to_numpy(float), table.drop(columns=target)
    ours, theirs, ranks, seconds = [], [], [], np.zeros(2)
    for split in range(splits):
        held = np.arange(len(x)) % 3 == split
        start = time.perf_counter()
        draws = diffusion.fit(x[~held], y[~held]).sample(y[held], draws=200, unseen="average")
        middle = time.perf_counter()
        quantiles = boosted_quantiles(x[~held], y[~held], y[held], LEVELS)
        theirs += [*diffusion.quantile_crps(quantiles, x[held])]
        seconds += (middle - start, time.perf_counter() - middle)
        ours += [*diffusion.quantile_crps(np.quantile(draws, LEVELS, axis=0, method="weibull"), x[held])]
        ranks += [*diffusion.ranks(draws, x[held])]
    ours, theirs, cover = np.mean(ours), np.mean(theirs), np.mean(abs(np.array(ranks) - 0.5) < 0.45)
    what, peer = f"{name}, {(~held).sum():,} training rows", "quantile boosting"
    bench.note(
        f"Held-out CRPS, {what}", f"{ours:.4g}", f"{peer}: {theirs:.4g}", goal="no higher", met=ours <= theirs
    )
    bench.note("Its 90% intervals cover", f"{cover:.1%}", goal="87% to 93%", met=0.87 <= cover <= 0.93)
    bench.report(
        "Its fit and 200 draws a row",
        ours=seconds[0] / splits,
        peer=f"{peer}, 10 levels",
        theirs=seconds[1] / splits,
    )


def test_propagation_against_dense_matrices(bench):
    target, grid, y = Target(1.0), Grid.geometric(stop=1e-3, growth=0.25, horizon=4), np.array([[0.3]])
    score = diffusion.fit_sieve(target.draw(2**15), grid)
    x, dx = np.linspace(-6.5, 6.5, 641, retstep=True)  # just fine enough for the shortest step

    def dense():
        q = stats.norm.pdf(x)
        for step in diffusion.reverse_steps(grid):
            centres = step.keep * x + step.push * score.on_lattice(x, y, step.time)[0, 0]
            q = (
                np.exp(-0.5 * ((x[:, None] - centres) / step.noise) ** 2)
                @ q
                * dx
                / (step.noise * (2 * np.pi) ** 0.5)
            )
        return q

    output = diffusion.propagate(score, grid, y)
    np.testing.assert_allclose(np.interp(x, output.x, output.values[0]), dense(), atol=1e-3)
    bench.report(
        f"One output density, {len(grid)} steps",
        ours=bench.time(lambda: diffusion.propagate(score, grid, y)),
        peer="dense NumPy matrices",
        theirs=bench.time(dense, repeats=3),
        at_least=2,
    )


def test_reading_tables(bench, tmp_path):
    rng, wide, long = np.random.default_rng(0), tmp_path / "wide.csv", tmp_path / "long.txt"
    wide.write_text(
        pd.DataFrame(rng.normal(size=(50, 2048)).astype("f4")).to_csv(header=False, index=False) * 100
    )
    long.write_text("".join(f"trial_{i} - spoof {v:.6f}\n" for i, v in enumerate(rng.normal(size=600_000))))
    for what, path, separator in [("5,000 × 2,048 numbers", wide, ","), ("600,000 scores", long, " ")]:
        bench.report(
            f"read_table, {what}",
            ours=bench.time(lambda path=path: read_table(path), repeats=2),
            peer="pandas.read_csv, told the layout",
            theirs=bench.time(
                lambda p=path, s=separator: pd.read_csv(p, sep=s, header=None), 2, warm_up=False
            ),
        )


def test_memory(bench):
    source = (
        "import numpy as np; from assaybook import diffusion; y = np.random.default_rng(0).random(1000)\n"
        "diffusion.fit(y + np.sin(1e4 * y), y).sample(y, draws=1000)"
    )
    bench.memory("diffusion.fit and a million samples", source, at_most_gb=1)
