import numpy as np
import pandas as pd
import pytest

from assaybook import antispoof
from assaybook.antispoof import resampling
from assaybook.base.errors import InputError

TRIALS = [("t1", "-", 0.9), ("t2", "-", 0.8), ("t3", "-", 0.3)]
TRIALS += [("t4", "A1", 0.7), ("t5", "A1", 0.4), ("t6", "A2", 0.2), ("t7", "A2", 0.1)]


def lines(template, *, bonafide="bonafide", spoof="spoof"):
    rows = (
        {"id": t, "attack": a, "score": s, "label": bonafide if a == "-" else spoof} for t, a, s in TRIALS
    )
    return "".join(template.format(**row, row=index) + "\n" for index, row in enumerate(rows))


SCORES, KEYS = lines("{id} {score}"), lines("S1 {id} - {attack} {label}")
KEY_FILES = {
    "2019": KEYS,
    "2021 LA": lines("S1 {id} gsm loc_tx {attack} {label} notrim eval").replace(" - ", " bonafide "),
    "2021 DF": lines("S1 {id} low_mp3 asvspoof {attack} {label} notrim eval unknown - - - -"),
    "ASVspoof 5": lines("S1 {id} F - - - AC1 {attack} {label} -"),
    "ASVspoof 5 scoring": "filename\tcm-label\n" + lines("{id}\t{label}"),
    "In-the-Wild": "file,speaker,label\n" + lines("{id}.wav,Jane Doe,{label}", bonafide="bona-fide"),
    "2021 PA": lines("S1 {id} R1 M1 d1 r1 m1 s2 {attack} {label} notrim eval"),
    "more columns": lines("a b c d {id} {label}"),
    "label first": lines("{label} {id}"),
    "speakers": lines("S1 {id} {label}"),
    "folders": lines("spoof/{id}.wav {label}"),
    "two columns": lines("{id} {label}"),
    "spreadsheet": "\ufeffMy keys;;\r\n;;\r\nLabel;Attack;File name\r\n"
    + lines("{label};{attack};clips\\{id}.FLAC\r", bonafide="Bona fide", spoof="FAKE"),
    "pandas": ",trial,label\n" + lines("{row},{id},{label}", bonafide="real", spoof="fake"),
}
SCORE_FILES = {
    "2019": lines("{id} {attack} {label} {score}"),
    "ASVspoof 5": "filename\tcm-score\n" + lines("{id}\t{score}"),
    "aligned": lines("  {id}    {score}  ") + "\n\n",
    "Windows": "\ufeff" + lines("{id} {score}\r"),
    "decimal commas": "Trial;Score\n" + lines("{id};{score}").replace(".", ","),
    "paths": lines('"my data/{id}.wav",{score:e}'),
    "pandas": ",utt,prediction\n" + lines("{row},{id},{score}"),
    "more numbers": "file,score,seconds\n" + lines("{id},{score},4.5"),
    "decisions in words": "file,logit,pred\n" + lines("{id},{score},{label}"),
    "absolute paths": lines("/data/spoof/{id}.wav {score}"),
    "shuffled": "".join(reversed(SCORES.splitlines(keepends=True))),
    "appended twice": SCORES + SCORES,
}


@pytest.mark.parametrize("layout", KEY_FILES)
def test_key_files_read_alike(write, layout):
    result = antispoof.evaluate(write("scores.txt", SCORES), write("keys.txt", KEY_FILES[layout]))
    assert (result.eer, result.bonafide_trials, result.spoof_trials) == (pytest.approx(7 / 24), 3, 4)
    if "A1" in KEY_FILES[layout]:
        assert list(result.trials.attack) == [attack for _, attack, _ in TRIALS]


@pytest.mark.parametrize("layout", SCORE_FILES)
def test_score_files_read_alike(write, layout):
    result = antispoof.evaluate(write("scores.txt", SCORE_FILES[layout]), write("keys.txt", KEYS))
    assert list(result.trials.score) == [score for *_, score in TRIALS]


def test_parquet_and_numbered_trials(tmp_path):
    table = pd.DataFrame({"id": [7, 8, 9], "label": ["bonafide", "spoof", "spoof"], "score": [0.5, 0.7, 0.1]})
    table.to_parquet(tmp_path / "all.parquet")
    assert antispoof.evaluate(tmp_path / "all.parquet").auroc == 0.5


def test_a_score_file_may_hold_its_labels(write):
    assert antispoof.evaluate(write("scores.txt", SCORE_FILES["2019"])).eer == pytest.approx(7 / 24)
    with pytest.raises(InputError, match="a key file is needed"):
        antispoof.evaluate(write("scores.txt", SCORES))


@pytest.mark.parametrize(
    ("scores", "keys", "message"),
    [
        (SCORES.replace("0.8", "nan"), KEYS, "line 2: the score 'nan' is not a finite"),
        (SCORES.replace("0.8", "-inf"), KEYS, "line 2: the score '-inf' is not a finite"),
        (SCORES.replace("0.9", "nan"), KEYS, "line 1: the score 'nan' is not a finite"),
        (SCORES.replace("0.8", "high"), KEYS, "line 2: 'high'"),
        (SCORES + "t2 0.1\n", KEYS, "line 8: trial 't2' is listed again"),
        (SCORES.replace("t2 0.8\n", ""), KEYS, "1 of the 7 keyed trials have no score, such as 't2'"),
        (lines("{id} -1.5 {score}"), KEYS, "several columns of numbers"),
        (lines("{score}"), KEYS, "one column"),
        (SCORES, lines("{id} {label}", bonafide="1", spoof="0"), "disagree on what 0 and 1 mean"),
        (SCORES, KEYS.replace("A2 spoof", "A2 spof"), "line 6: the label 'spof'"),
        (SCORES, KEYS + "S1 t1 - A1 spoof\n", "'t1' is listed again"),
        (SCORES, lines("{id} {label}", spoof="bonafide"), "no spoof trials"),
        (SCORES, "file,truth\n" + lines("{id},{label}"), "no column called"),
        (SCORES, lines("{id}"), "no column called"),
        (SCORES, "".join(KEYS.splitlines(keepends=True)[:4]), "3 of the 7 scores have no key, such as 't5'"),
        (
            lines("dev/{id}.wav {score}"),
            lines("eval/{id}.wav {label}"),
            "7 of the 7 keyed trials have no score",
        ),
        (
            SCORES,
            "trial,label,subset\n" + lines("{id},{label},train").replace("t7,spoof,train", "t7,spoof,test"),
            "the subsets 'train', 'test'; set subset to one of them$",
        ),
    ],
)
def test_bad_files_are_refused_with_the_cause(write, scores, keys, message):
    with pytest.raises(InputError, match=message):
        antispoof.evaluate(write("scores.txt", scores), write("keys.txt", keys))


def test_files_of_one_name_in_two_folders_stay_apart(write):
    keys = write("keys.csv", "file,label\nreal/1.wav,real\nfake/1.wav,fake\n")
    assert antispoof.evaluate(write("scores.csv", "fake/1.wav,0.1\nreal/1.wav,0.9\n"), keys).eer == 0
    assert antispoof.evaluate(write("scores.csv", "./fake/1.wav,0.1\nreal/1.wav,0.9\n"), keys).eer == 0
    with pytest.raises(InputError, match="no score"):
        antispoof.evaluate(write("scores.csv", "1,0.1\n2,0.9\n"), keys)


def test_only_the_eval_subset_is_scored_by_default(write):
    kinds = [("bonafide", "eval", 3), ("bonafide", "eval", 2), ("spoof", "eval", 1), ("spoof", "eval", 0)]
    kinds += [("bonafide", "progress", -5), ("spoof", "progress", 9)]
    keys = write(
        "keys", "".join(f"S t{i} gsm tx A1 {k} notrim {part}\n" for i, (k, part, _) in enumerate(kinds))
    )
    scores = write("scores", "".join(f"t{i} {score}\n" for i, (*_, score) in enumerate(kinds)))
    result = antispoof.evaluate(scores, keys)
    assert (result.subset, len(result.trials), result.left_out, result.eer) == ("eval", 4, 2, 0)
    assert len(antispoof.evaluate(scores, keys, subset="all", higher="spoof").trials) == 6
    with pytest.raises(InputError, match="did you mean 'progress'"):
        antispoof.evaluate(scores, keys, subset="progres")


def test_reversed_scores_are_flipped_only_on_request(write):
    scores = write("scores", "a - bonafide -1\nb - bonafide -.9\nc A1 spoof .9\nd A1 spoof 1\n")
    with pytest.raises(InputError, match="Set higher to 'spoof'"):
        antispoof.evaluate(scores)
    with pytest.warns(antispoof.PolarityWarning):
        result = antispoof.evaluate(scores, higher="bonafide")
    assert (result.eer, result.reversed) == (1, True)
    assert antispoof.evaluate(scores, higher="spoof").eer == 0


def test_the_table_by_attack_shows_a_failure_that_pooling_hides(write):
    rows = [f"b{i} - bonafide {i}" for i in range(20)] + [f"h{i} hard spoof {2 * i + 0.5}" for i in range(10)]
    result = antispoof.evaluate(
        write("scores", "\n".join(rows + [f"e{i} easy spoof -1" for i in range(190)]))
    )
    table = result.by_attack().set_index("attack")
    assert result.eer <= 0.05
    assert (table.eer["easy"], table.eer["hard"], table.trials["hard"]) == (0, 0.5, 10)
    assert table.low["hard"] < 0.5 < table.high["hard"]


def test_intervals_on_many_errors_are_near_those_of_plain_resampling(write):
    rng = np.random.default_rng(0)
    bonafide, spoof = rng.normal(2, 1, 200), rng.normal(0, 1, 300)
    rows = [f"b{i} - bonafide {s}" for i, s in enumerate(bonafide)] + [
        f"s{i} A spoof {s}" for i, s in enumerate(spoof)
    ]
    verifier = write("asv", "x target 3\nx target 1\nx nontarget 2\nx nontarget 0\nA spoof 5\nA spoof -1\n")
    result = antispoof.evaluate(write("scores", "\n".join(rows)), verifier=verifier)
    assert result.verifier == antispoof.VerifierErrors(miss=0, false_accept=0.5, spoof_accept=0.5)
    curves = [antispoof.det_curve(rng.choice(bonafide, 200), rng.choice(spoof, 300)) for _ in range(1500)]
    table = result.intervals(resamples=1500).set_index("metric")
    for name, metric, tolerance in [
        ("auroc", lambda curve: curve.auroc(), 0.004),
        ("ap_bonafide", lambda curve: curve.average_precision(), 0.006),
        ("ap_spoof", lambda curve: curve.average_precision("spoof"), 0.006),
        ("min_dcf", lambda curve: curve.min_dcf(), 0.015),
        ("min_tdcf_2021", lambda curve: curve.min_tdcf(result.verifier, year=2021), 0.025),
    ]:
        expected = np.quantile(draws := list(map(metric, curves)), [0.025, 0.975])
        if name.startswith("min_"):  # centred on the value, and then raised for the fall of a minimum
            expected += (table.value[name] - np.mean(draws)) * np.array([1, 4])
        assert list(table.loc[name, ["low", "high"]]) == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("gap", [0, 20_000])
def test_thinning_a_long_curve_leaves_its_intervals(tmp_path, monkeypatch, gap):
    """`gap` trials of each class meet in the middle without mixing, and make the one corner that sets the minDCF."""
    rng = np.random.default_rng(0)
    real = np.r_[rng.normal(0.5, 1, 9000), np.full(gap, 1e-9)]
    fake = np.r_[rng.normal(-0.5, 1, 12_000), np.full(gap, -1e-9)]
    result = evaluated(tmp_path, real, fake)
    thin = result.intervals().set_index("metric")
    monkeypatch.setattr(resampling, "RESAMPLED_CORNERS", 10**6)
    whole = result.intervals().set_index("metric")
    assert not thin.equals(whole)
    assert (thin - whole).div(whole.high - whole.low, axis=0).abs().max(axis=None) < 0.1


class TestPublishedScores:
    """Expected values are those of the challenges' own scorers."""

    @pytest.fixture
    def published(self, outside_data):
        folder = outside_data("asvspoof2019")
        scores, kinds = (
            np.fromfile(folder / "ASVspoof2019.LA.asv.eval.gi.trl.scores.bin", "<f4").reshape(-1, 2).T
        )
        verifier = antispoof.verifier_errors(*(scores[kinds == kind] for kind in (2, 1, 0)))
        keys = folder / "ASVspoof2019.LA.cm.eval.trl.txt.gz"
        return lambda name, **options: antispoof.evaluate(
            folder / f"{name}.gz", keys, verifier=verifier, **options
        )

    @pytest.mark.parametrize("ties", ["shared", "official"])
    def test_rawgat(self, published, ties):
        result = published("rawgat_st_mul_la19_eval.txt", ties=ties)
        expected = {
            "min_tdcf_2019": 0.033539,
            "min_tdcf_2021": 0.094168,
            "min_dcf": 0.029893,
            "auroc": 0.998954,
        }
        expected |= {"ap_bonafide": 0.994044, "ap_spoof": 0.999862, "actual_dcf": 0.044395, "cllr": 0.066252}
        assert 100 * result.eer == pytest.approx(1.060135, abs=5e-7)
        assert {name: getattr(result, name) for name in expected} == pytest.approx(expected, abs=5e-7)
        by_attack = [3429, 5297, 815, 3905, 2852, 3429, 3022, 2852, 2682, 8149, 17452, 30898, 7096]
        assert list((result.by_attack(resamples=10).eer * 1e6).round()) == by_attack

    def test_the_interval_draws_the_67_speakers(self, published):
        result = published("rawgat_st_mul_la19_eval.txt")
        found = result.intervals().set_index("metric").loc["eer"]
        assert result.speakers == 67
        assert [100 * found.low, 100 * found.high] == pytest.approx([0.78, 1.48], abs=0.07)

    def test_oc_softmax_is_stored_reversed(self, published):
        with pytest.warns(antispoof.PolarityWarning):
            as_stored = published("air_ocsoftmax_la19_eval.txt", higher="bonafide")
        assert as_stored.eer == pytest.approx(0.97822, abs=5e-6)
        result = published("air_ocsoftmax_la19_eval.txt", higher="spoof")
        assert (100 * result.eer, result.min_tdcf_2019) == pytest.approx((2.177987, 0.055816), abs=5e-7)


def test_a_name_saved_on_a_mac_matches_the_same_name_typed(write):
    scores = write("scores.csv", "file,score\nRene\u0301e.wav,2\nb.wav,1\n")
    keys = write("keys.csv", "file,label\nRen\u00e9e.wav,bonafide\nb.wav,spoof\n")
    assert antispoof.evaluate(scores, keys).eer == 0


def evaluated(folder, real, fake):
    table = pd.DataFrame(
        {"label": np.repeat(["real", "fake"], [len(real), len(fake)]), "score": np.r_[real, fake]}
    )
    table.rename_axis("id").reset_index().to_parquet(folder / "all.parquet")
    return antispoof.evaluate(folder / "all.parquet")


def test_the_interval_of_average_precision_follows_it_through_long_runs(tmp_path):
    rng = np.random.default_rng(0)
    real, fake = rng.normal(3, 1, 1000), np.r_[rng.normal(-3, 1, 990), rng.normal(7, 1, 10)]
    plain = [
        antispoof.det_curve(*(rng.choice(s, 1000) for s in (real, fake))).average_precision()
        for _ in range(600)
    ]
    found = evaluated(tmp_path, real, fake).intervals().set_index("metric").loc["ap_bonafide"]
    assert [found.low, found.high] == pytest.approx(np.quantile(plain, [0.025, 0.975]), abs=0.015)


def test_names_match_by_the_ends_of_their_paths(write):
    keys = write("keys.csv", "file,label\nreal/0.wav,real\nspoof/0.wav,fake\n")
    scores = write("scores.csv", "/data/spoof/0.wav,0.1\nD:\\data\\real\\0.flac,0.9\n")
    assert list(antispoof.evaluate(scores, keys).trials.score) == [0.9, 0.1]


def test_scores_without_keys_are_left_out_on_request(write):
    keys = write("keys.txt", "".join(KEYS.splitlines(keepends=True)[:4]))
    result = antispoof.evaluate(write("scores.txt", SCORES), keys, unkeyed="ignore")
    assert (len(result.trials), result.left_out) == (4, 3)


@pytest.mark.parametrize("separator", [" ", ",", "\t"])
def test_trials_whose_names_begin_with_a_hash_are_kept(write, separator):
    scores, keys = (
        lines(f"{{id}}{separator}{{{cell}}}").replace("t1", "#1").replace("t2", "#2")
        for cell in ("score", "label")
    )
    result = antispoof.evaluate(write("scores.txt", scores), write("keys.txt", keys))
    assert (len(result.trials), result.eer) == (7, pytest.approx(7 / 24))


def test_the_layouts_of_2021(case):
    scores = case("asvspoof2021/scores.txt")
    assert antispoof.evaluate(scores, case("asvspoof2021/PA/CM/trial_metadata.txt")).eer == pytest.approx(
        0.18
    )
    verifier = case("asvspoof2021/LA/ASV/ASVTorch_Kaldi/score.txt")
    result = antispoof.evaluate(scores, case("asvspoof2021/LA/CM/trial_metadata.txt"), verifier=verifier)
    assert result.min_tdcf_2021 == pytest.approx(0.453366, abs=5e-7)


def test_the_subset_applies_to_the_verifier_too(write, tmp_path):
    rows = [("target", 3, "eval"), ("nontarget", 0, "eval"), ("spoof", 5, "eval"), ("spoof", -9, "progress")]
    write(
        "trial_metadata.txt",
        "".join(f"S t{i} gsm tx A1 {k} notrim {s}\n" for i, (k, _, s) in enumerate(rows)),
    )
    verifier = write("asv.txt", "".join(reversed([f"S t{i} {row[1]}\n" for i, row in enumerate(rows)])))
    files = write("scores.txt", SCORES), write("keys.txt", KEY_FILES["2021 LA"])
    assert antispoof.evaluate(*files, verifier=verifier).verifier.spoof_accept == 1
    assert antispoof.evaluate(*files, verifier=verifier, subset="all").verifier.spoof_accept == 0.5
