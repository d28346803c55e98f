from functools import partial
from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from scipy import signal

from assaybook.antispoof import finish_clips, vocode
from assaybook.antispoof.attacks import ATTACKS
from assaybook.antispoof.shortcuts import EDGE, finish, nuisance_features
from assaybook.base.errors import InputError

TIME = np.arange(16_000) / 16_000


def vowel():
    """Pulses at 125 Hz through a resonance at 1 kHz."""
    pulses = (np.arange(16_000) % 128 == 0) + 1e-3 * np.random.default_rng(0).normal(size=16_000)
    return signal.lfilter([0.05], [1, -2 * 0.97 * np.cos(np.pi / 8), 0.97**2], pulses)


@pytest.mark.parametrize("name", ATTACKS)
def test_a_copy_is_another_waveform_with_the_resonance_where_it_should_be(name):
    if "world" in name and not find_spec("pyworld"):
        pytest.skip("needs pyworld")
    copy = ATTACKS[name](vowel(), np.random.default_rng(0))
    hertz, power = signal.welch(copy, 16_000, nperseg=128)
    low, high = (
        (1090, 1270) if name == "mcadams" else (870, 1130)
    )  # (pi / 8) ** 0.9 and ** 0.75 are 1,098 and 1,263 Hz
    assert len(copy) == 16_000
    assert low <= hertz[power.argmax()] <= high
    assert np.std(copy - vowel()) > 0.3 * vowel().std()


def test_nuisance_features_of_known_signals():
    tone = 0.1 * np.sin(2 * np.pi * 1000 * TIME)
    clips = np.array(
        [tone, tone * (TIME < 0.5), tone + 0.1 * np.sin(2 * np.pi * 7500 * TIME), tone + 0.1 / 2**0.5]
    )
    found = nuisance_features(clips)
    assert (found["level"][0], found["crest factor"][0], found["noise floor"][0]) == (-23, 3, 0)
    assert list(found["silent share"]) == [0, 0.5, 0, 0]
    assert (found["above 7 kHz"][2], found["offset"][3]) == (-3, -3)
    assert found["centroid"][[0, 2]] == pytest.approx([1000, 4250], abs=1)


def test_a_clips_nuisance_features_do_not_depend_on_the_other_clips():
    clips = np.random.default_rng(0).normal(size=(70, 800))
    alone = pd.concat([pd.DataFrame(nuisance_features(clip[None])) for clip in clips], ignore_index=True)
    pd.testing.assert_frame_equal(pd.DataFrame(nuisance_features(clips)), alone)


def test_the_finishing_chain_removes_level_offset_and_bandwidth():
    rng = np.random.default_rng(0)
    clips = np.array(
        [finish(clip, rng) for clip in (vowel(), 5 * vowel() + 0.3 + 0.2 * np.sin(48_000 * TIME))]
    )
    found = nuisance_features(clips)
    assert clips.shape == (2, 16_000 - 2 * EDGE)
    assert found["level"][0] == found["level"][1]
    assert max(found[name].max() for name in ("offset", "above 7 kHz")) < -40


@pytest.mark.parametrize("change", [finish_clips, partial(vocode, attack="griffin-lim")])
def test_a_seed_repeats_a_batch_and_bad_clips_are_refused(change):
    clips = np.array([vowel()[:6000]] * 2)
    first = change(clips, seed=1)
    assert np.array_equal(first, change(clips.tolist(), seed=1))
    assert not np.allclose(first, change(clips))
    assert not np.allclose(*first)
    with pytest.raises(InputError, match="seed"):
        change(clips, seed=-1)
    with pytest.raises(InputError, match="at least"):
        change(clips[:, :500])
