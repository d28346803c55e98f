"""The attention layer beside its literal equations, scoring beside AASIST's own code, and large score files."""

import numpy as np
import pandas as pd
import pytest
import soundfile
import torch
from tests.antispoof import literal
from tests.antispoof.test_comparison import simulated, written

from assaybook import antispoof
from assaybook.antispoof import pair_scores

pytestmark = pytest.mark.benchmark

LAYER = "batch 16, 67 nodes, width 64, forward and backward"
RIVAL = "literal pair tensors"


def step(forward):
    nodes = torch.randn(16, 67, 64, requires_grad=True)
    return lambda: forward(nodes).square().sum().backward()


def peak_megabytes(function):
    """The most that torch holds at once during `function()`, beyond what it held before."""
    with torch.profiler.profile(profile_memory=True) as profile:
        function()
    events = [event for event in profile.profiler.kineto_results.events() if event.name() == "[memory]"]
    return (
        np.cumsum([event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())]).max()
        / 1e6
    )


def test_gatv2_scores(bench):
    path = antispoof.GraphAttention(64, 64, branches=["gatv2"]).path("gatv2")
    weights = path.pair.weight, path.pair.bias, path.vector
    ours, theirs = (
        bench.time(step(lambda nodes, form=form: form.concatenation_scores(nodes, *weights).softmax(-1)))
        for form in (pair_scores, literal)
    )
    bench.report(f"GATv2 scores and softmax, {LAYER}", ours=ours, peer=RIVAL, theirs=theirs, at_least=8)


@pytest.mark.parametrize("branch", ["learned_temperature", "multi_temperature"])
def test_layer(bench, branch):
    layer = antispoof.GraphAttention(64, 64, branches=["gatv2", branch])
    fast, slow = step(layer), step(lambda nodes: literal.layer(layer, nodes))
    what = f"Attention layer with gatv2 and {branch}"
    bench.report(f"{what}, {LAYER}", ours=bench.time(fast), peer=RIVAL, theirs=bench.time(slow), at_least=2.5)
    ours, theirs = peak_megabytes(fast), peak_megabytes(slow)
    beside = f"{RIVAL}: {theirs:.0f} MB", f"{theirs / ours:.2f}×", "3×"
    bench.note(f"{what}, peak tensor memory", f"{ours:.0f} MB", *beside, met=theirs >= 3 * ours)


@pytest.mark.parametrize("clips", [1, 4])
def test_scoring_with_the_published_checkpoint(bench, outside_data, clips):
    """The rival is models/AASIST.py of github.com/clovaai/aasist, on the path as aasist_reference.py."""
    reference = pytest.importorskip("aasist_reference")
    checkpoint = outside_data("aasist") / "AASIST.pth"
    sizes = {"first_conv": 128, "filts": [70, [1, 32], [32, 32], [32, 64], [64, 64]], "gat_dims": [64, 32]}
    rival = reference.Model(sizes | {"pool_ratios": [0.5, 0.7, 0.5], "temperatures": [2, 2, 100]}).eval()
    rival.load_state_dict(torch.load(checkpoint, map_location="cpu", weights_only=True))
    detector, waveforms = antispoof.load_detector(checkpoint, device="cpu"), 0.05 * torch.randn(clips, 64_600)
    with torch.inference_mode():
        np.testing.assert_allclose(detector.outputs(waveforms), rival(waveforms)[1], atol=1e-3)
        theirs = bench.time(lambda: rival(waveforms), repeats=3, warm_up=False)
    ours = bench.time(lambda: detector.outputs(waveforms), repeats=3)
    bench.report(
        f"AASIST on {clips} × 4 s of audio", ours=ours, peer="its own code", theirs=theirs, at_least=2.5
    )


def test_a_long_recording(bench, tmp_path):
    file = tmp_path / "long.flac"
    soundfile.write(file, 0.05 * np.random.default_rng(0).normal(size=(120 * 44_100, 2)), 44_100)
    detector = antispoof.Detector(antispoof.RawAasist())
    detector.detect(file, max_windows=1)
    seconds = bench.time(lambda: detector.detect(file), repeats=1, warm_up=False)
    bench.report("AASIST on a 2-minute stereo FLAC at 44.1 kHz", ours=seconds)


def test_600_000_trials(bench, tmp_path):
    rng, count = np.random.default_rng(0), 600_000
    names, bonafide = pd.Series(np.arange(count) + 2_000_000).map("DF_E_{}".format), rng.random(count) < 0.03
    attack = pd.Series(rng.integers(100, size=count)).map("A{}".format).mask(bonafide, "-")
    label = np.where(bonafide, "bonafide", "spoof")
    keys = "LA_0001 " + names + " low_mp3 asvspoof " + attack + " " + label + " notrim eval unknown - - - -\n"
    (tmp_path / "keys.txt").write_text("".join(keys), encoding="utf-8")
    scores = pd.DataFrame({"trial": names, "score": rng.normal(2.5 * bonafide)}).sample(
        frac=1, random_state=0
    )
    scores.to_csv(tmp_path / "scores.txt", sep=" ", header=False, index=False)
    files = tmp_path / "scores.txt", tmp_path / "keys.txt"
    result = antispoof.evaluate(*files)
    seconds = bench.time(lambda: antispoof.evaluate(*files), repeats=3, warm_up=False)
    bench.report(
        "Reading and scoring 600,000 trials, ASVspoof 2021 DF layout", ours=seconds, at_most_seconds=3
    )
    seconds = bench.time(lambda: (result.intervals(), result.by_attack()), repeats=1, warm_up=False)
    bench.report("Their intervals, pooled and for 100 attacks, 1,000 resamples", ours=seconds)


def test_comparing_five_systems(bench, tmp_path):
    eers = {f"system{number}": 0.04 + 0.01 * number for number in range(5)}
    trials = simulated(np.random.default_rng(0), eers, trials=300_000, speakers=93)
    files, keys = written(tmp_path, *trials)

    def one_by_one():
        return [antispoof.evaluate(file, keys).intervals() for file in files.values()]

    bench.report(
        "`antispoof.compare`, five systems on 600,000 trials",
        ours=bench.time(lambda: antispoof.compare(files, keys), repeats=1),
        peer="each one's `evaluate` with intervals",
        theirs=bench.time(one_by_one, repeats=1, warm_up=False),
        at_least=1 / 4,
    )
