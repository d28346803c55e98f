"""The tool pages, run on files like those that once got a wrong answer."""

import ast
import json

import nbformat
import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from tests.falsification.analysis import step

from assaybook import dissonance
from assaybook.lab import project
from assaybook.publishing.reports import report_cells


@pytest.fixture
def run(command, tmp_path):
    """Runs a page in an empty folder, and gives its answer or its refusal."""

    def run(name, **parameters):
        options = [word for key, value in parameters.items() for word in ("-p", f"{key}={value}")]
        done = command("run", name, *options, "--out", "out", cwd=tmp_path)
        return (
            done.stderr
            if done.returncode
            else json.loads((tmp_path / "out/results.json").read_bytes())["answer"]
        )

    return run


def test_a_table_with_codes_gaps_and_new_rows_out_of_range(run, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"area": rng.uniform(30, 120, 300).round(), "code": rng.choice(["007", "7", "12"], 300)}
    )
    table["=1+1"] = (10 * table.area + 100 * (table.code == "007") + rng.normal(0, 9, 300)).astype(object)
    table.iloc[::30, 2] = "?"
    table.to_csv(tmp_path / "houses.csv", index=False)
    (tmp_path / "new.csv").write_text("area,code\n75,007\n300,7\n")
    options = {
        "table": "houses.csv",
        "targets": "=1+1",
        "categories": "code",
        "missing": "?",
        "new_rows": "new.csv",
    }
    assert "new.csv, line 3: 'area' is 300, outside" in run("diffusion/fit", **options)
    assert "1 new row" in run("diffusion/fit", unseen="average", draws=20, **options)
    samples = pd.read_csv(tmp_path / "out/samples.csv", dtype={"code": str}, keep_default_na=False)
    assert samples.drop(columns="'=1+1").to_dict("list") == {
        "area": [75, 300],
        "code": ["007", "7"],
        "unseen": ["", "area"],
    }
    assert samples["'=1+1"][0] == pytest.approx(850, abs=50)


def test_a_detector_with_no_error_on_ten_trials_and_an_attack_like_a_formula(run, tmp_path):
    (tmp_path / "scores.txt").write_text(
        "".join(f"b{i} - bonafide {i + 1}\ns{i} =1+1 spoof {-i}\n" for i in range(5))
    )
    assert "0.00% to 52.18%" in run("antispoof/evaluate", scores="scores.txt")
    assert pd.read_csv(tmp_path / "out/attacks.csv").attack.tolist() == ["'=1+1"]


@pytest.mark.slow
def test_the_published_detector_labels_only_with_a_threshold(run, tmp_path, outside_data):
    folder = next(outside_data("librispeech/test-other").iterdir())
    (tmp_path / "known").mkdir()
    for number, file in enumerate(sorted(folder.rglob("*.flac"))[:4]):
        (tmp_path / f"known/{number}.flac").write_bytes(file.read_bytes())
    (tmp_path / "known/meta.csv").write_text(
        "file,label\n0.flac,real\n1.flac,real\n2.flac,fake\n3.flac,fake\n"
    )
    options = {"audio": "known", "checkpoint": outside_data("aasist") / "AASIST-L.pth", "max_windows": 1}
    assert "nothing is labelled" in run("antispoof/detect", **options)
    assert "decision" not in pd.read_csv(tmp_path / "out/scores.csv")
    assert "Left out of known: meta.csv" in (tmp_path / "out/index.html").read_text(encoding="utf-8")
    assert "on 4 labelled recordings" in run("antispoof/detect", labelled="known", **options)


def test_ratings_that_run_the_other_way(run, tmp_path):
    chords = [[60, 60 + step] for step in range(1, 25)]
    settings = dissonance.CONTROLLED
    ratings = [dissonance.analyze(dissonance.synthesize(c), 22050, settings=settings).dmax for c in chords]
    table = pd.DataFrame({"notes": [f"{low} {high}" for low, high in chords], "consonance": ratings})
    table.to_csv(tmp_path / "ratings.csv", index=False)
    assert "the relation is reversed" in run("dissonance/listeners", ratings="ratings.csv", whole_panel=False)


def test_a_short_text_gets_a_range_that_holds_its_exact_perplexity(run, tmp_path):
    (tmp_path / "text.jsonl").write_text('{"text": "and the king said unto the people"}')
    exact = float(run("tube/evaluate", model="kjv-block8", text="text.jsonl").split("**")[1])
    low, high = map(
        float, run("tube/evaluate", model="kjv-block8", text="text.jsonl", orders=16).split("**")[1:4:2]
    )
    assert low < exact < high < 1.5 * low


def test_two_score_files_of_which_one_runs_the_other_way(run, tmp_path):
    rng, is_real = np.random.default_rng(0), np.arange(400) % 2
    keys = pd.DataFrame({"file": [f"t{i}" for i in range(400)], "label": np.where(is_real, "real", "fake")})
    keys.to_csv(tmp_path / "keys.csv", index=False)
    for name, gap in [("ours_v2", 4), ("theirs", -1)]:
        scores = keys[["file"]].assign(score=rng.normal(gap * is_real))
        scores.to_csv(tmp_path / f"{name}.csv", index=False)
    options = {"scores": "theirs.csv,ours_v2.csv", "keys": "keys.csv"}
    answer = run("antispoof/compare", higher="spoof,bonafide", **options)
    assert answer.startswith("**ours_v2 has the lowest error rate, by more than chance.**")
    (pair,) = pd.read_csv(tmp_path / "out/pairs.csv").itertuples()
    assert pair.low < norm.sf(2) - norm.sf(0.5) < pair.high
    assert r"{ours\_v2}" in (tmp_path / "out/pairs.tex").read_text(encoding="utf-8")
    shown = (tmp_path / "out/index.html").read_text(encoding="utf-8")
    assert "Pair by pair" in shown
    assert [part for part in ("Exercises", "simulated detectors", "Beside the book") if part in shown] == []


@pytest.mark.parametrize(
    "name", [name for name, path in project.notebooks().items() if b"OwnData" in path.read_bytes()]
)
def test_a_report_needs_nothing_that_only_the_demonstration_defines(name):
    cells = nbformat.read(project.notebook(name), 4).cells

    def steps(chosen):
        return [
            step(node) for cell in chosen if cell.cell_type == "code" for node in ast.parse(cell.source).body
        ]

    report = list(report_cells(cells))
    text = "\n".join(cell.source for cell in report)
    assert "page.exercise" not in text and "## Exercises" not in text and "## References" in text
    kept = steps(report)
    lost = {key for each in steps(cells) for key in each.replaces} - {
        key for each in kept for key in each.writes
    }
    # A page calls `simulate` only when it has no data.
    assert lost & {key for each in kept for key in each.reads} <= {"simulate"}
