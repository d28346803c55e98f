"""A user's kernel, a plain function of the interval, against the literal sum over pairs."""

import math

import numpy as np
import pytest
import torch

from assaybook.base.errors import InputError
from assaybook.dissonance import analyze, kernel_values, relation_kernel, spectrum, synthesize

RATE = 22050
CHORD = synthesize(["C4", "C#4", "G5"], seconds=0.6)


def beating(semitones):
    return 0.1 + semitones * math.exp(1 - semitones)


def pair_sum(x, y, bins_per_octave):
    bins = range(len(x))
    weights = [[beating(12 * abs(i - j) / bins_per_octave) for j in bins] for i in bins]
    return x * (np.array(weights) @ y) / len(x)


@pytest.mark.parametrize("bins", [5, 24, 61])
@pytest.mark.parametrize("convert", [np.asarray, torch.tensor])
def test_a_function_meets_every_interval_with_its_octaves(bins, convert):
    x, y = np.random.default_rng(0).random((2, bins, 3))
    for kernel in (beating, kernel_values(beating, bins=bins, bins_per_octave=24)):
        found = spectrum(convert(x), y, bins_per_octave=24, kernel=kernel)
        np.testing.assert_allclose(found, pair_sum(x, y, 24), rtol=1e-12)


def test_the_papers_kernel_as_a_function_gives_the_papers_analysis():
    table = relation_kernel()
    own = analyze(CHORD, RATE, tonic="D", kernel=lambda semitones: table[round(6 * semitones) % 72])
    paper = analyze(CHORD, RATE, tonic="D")
    np.testing.assert_allclose(own.spectrum, paper.spectrum, rtol=1e-5)
    assert own.pairs(7) == paper.pairs(7)


def test_an_analysis_uses_the_kernel_in_its_map_and_says_so():
    result = analyze(CHORD, RATE, kernel=beating)
    np.testing.assert_allclose(result.spectrum, pair_sum(result.peaks, result.peaks, 72), rtol=1e-4)
    assert "your own kernel" in repr(result)
    assert "your own kernel" not in repr(analyze(CHORD, RATE))


def test_pairs_share_out_the_total_of_a_kernel_that_scores_unisons_and_octaves():
    result = analyze(synthesize(["C4", "C5"], timbre="sine", seconds=2), RATE, kernel=lambda semitones: 1)
    low, high = result.peaks[[216, 288], 23]
    shares = {(pair.pitch, pair.against): pair.share * (low + high) ** 2 for pair in result.pairs(23)}
    assert shares == pytest.approx({(60, 60): low**2, (60, 72): 2 * low * high, (72, 72): high**2}, rel=1e-5)
    assert not any("mistuned" in str(pair) for pair in result.pairs(23))


def test_only_a_mistuned_unison_scores_under_the_papers_kernel():
    pair = analyze(synthesize([59.67, 60.33], timbre="sine", seconds=2), RATE).pairs(23)[0]
    assert str(pair) == "C4 and C4 (mistuned unison, 100%)"


def test_an_analysis_leaves_the_callers_values_writable():
    values = np.ones(72)
    result = analyze(CHORD, RATE, kernel=values)
    values[:] = 0
    assert result.kernel.all()


@pytest.mark.parametrize(
    ("kernel", "cause"),
    [
        (lambda semitones: math.nan, r"\(0\) returned nan"),
        (lambda semitones: 1 - semitones, r"\(1.16667\) returned -0.1.*not negative"),
        (lambda semitones: [1, 2], "one number"),
        (lambda semitones: "rough", "real numbers"),
        (lambda semitones: None, "returned None"),
        (lambda semitones: 1 / semitones, r"\(0\) raised ZeroDivisionError"),
        (lambda low, high: 1, "one interval"),
        ("kernels.py:beating", "not the text"),
        (np.ones(12), "576 bins"),
        (-np.ones(72), "negative"),
    ],
)
def test_a_bad_kernel_is_named(kernel, cause):
    with pytest.raises(InputError, match=cause):
        analyze(CHORD, RATE, kernel=kernel)
