import json

import numpy as np
import pytest
import soundfile
import torch

from assaybook import antispoof
from assaybook.antispoof.clips import read_clips, windows
from assaybook.base.errors import InputError

RATE = 16_000


class Fixed(torch.nn.Module):
    """Outputs given numbers, plus the clip's mean on the bona fide side."""

    def __init__(self, spoof=0.0, bonafide=0.0):
        super().__init__()
        self.outputs = torch.nn.Parameter(torch.tensor([spoof, bonafide]))

    def forward(self, clips):
        return self.outputs + clips.mean(1, keepdim=True) * torch.tensor([0, 1])


def tone(seconds, rate=RATE):
    return 0.1 * np.sin(2 * np.pi * 200 * np.arange(round(seconds * rate)) / rate)


@pytest.mark.parametrize("variant", ["AASIST", "AASIST-L"])
def test_published_checkpoints_give_the_reference_logits(outside_data, variant):
    folder, speech = outside_data("aasist"), outside_data("librispeech/test-other")
    expected = json.loads((folder / f"{variant}.golden_logits.json").read_bytes())
    detector = antispoof.load_detector(folder / f"{variant}.pth")
    for name, logits in expected.items():
        found = detector.detect(next(speech.rglob(name)), max_windows=1)
        assert [*found.spoof_outputs, *found.bonafide_outputs] == pytest.approx(logits, abs=1e-3)
        assert (found.label, found.threshold) == (None, None)


def test_the_second_output_is_bona_fide():
    found = antispoof.Detector(Fixed(-2.0, 3.0), RATE, 0.0).detect(tone(1), RATE)
    assert (found.label, found.score) == ("bonafide", pytest.approx(5))


def test_a_decision_shows_its_score_and_threshold():
    detector = antispoof.Detector(Fixed(0.0, 3.4), RATE, 0.5, "development set")
    found = detector.detect(tone(1), RATE)
    assert all(
        part in repr(found) for part in ("'bonafide'", "score=3.4", "threshold=0.5", "development set")
    )
    stricter = detector.detect(tone(1), RATE, threshold=4)
    assert (stricter.label, stricter.threshold_source) == ("spoof", "given")


def test_one_file_scores_as_it_does_in_a_batch(tmp_path):
    detector, rng = antispoof.Detector(antispoof.RawAasist("AASIST-L"), 8000), np.random.default_rng(0)
    files = [tmp_path / f"{samples}.wav" for samples in (5000, 8000)]
    for file in files:
        soundfile.write(file, 0.1 * rng.normal(size=int(file.stem)), RATE)
    together = np.diff(detector.outputs(read_clips(files, 8000)))[:, 0]
    assert [detector.detect(file).score for file in files] == pytest.approx(together, abs=1e-5)
    assert abs(together[0] - together[1]) > 1e-4


@pytest.mark.parametrize(
    ("length", "starts"), [(8000, [0]), (8001, [0, 1]), (16_000, [0, 8000]), (20_000, [0, 8000, 12_000])]
)
@pytest.mark.parametrize("blocks", [1, 7, 300])
def test_windows_cover_the_recording_however_it_arrives(length, starts, blocks):
    samples = np.arange(length, dtype=np.float32)
    cut = list(windows(np.array_split(samples, blocks), 8000))
    assert [start for start, _ in cut] == starts
    assert all(np.array_equal(clip, samples[start : start + 8000]) for start, clip in cut)


def test_a_long_recording_is_scored_to_its_end_without_its_silences(tmp_path):
    samples = np.r_[tone(30), np.zeros(5 * RATE), tone(5) + 0.5]
    soundfile.write(tmp_path / "long.wav", samples, RATE, "FLOAT")
    found = antispoof.Detector(Fixed(), RATE).detect(tmp_path / "long.wav")
    assert list(found.starts) == [*range(30), *range(35, 40)]
    assert found.window_scores == pytest.approx([0] * 30 + [0.5] * 5, abs=1e-6)
    assert found.score == pytest.approx(2.5 / 35)


def test_rate_and_channels_do_not_change_the_score(tmp_path):
    detector = antispoof.Detector(antispoof.RawAasist("AASIST-L"), 8000)
    fade = np.hanning(24_000)
    soundfile.write(tmp_path / "stereo.flac", np.stack([tone(0.5, 48_000) * fade] * 2, 1), 48_000, "PCM_24")
    expected = detector.detect(tone(0.5) * fade[::3], RATE).score
    assert detector.detect(tmp_path / "stereo.flac").score == pytest.approx(expected, abs=1e-4)
    assert detector.detect(tone(0.5, 48_000) * fade, 48_000).score == pytest.approx(expected, abs=1e-4)


def test_a_truncated_flac_is_named_and_never_scored_as_silence(tmp_path):
    file = tmp_path / "cut.flac"
    soundfile.write(file, 0.1 * np.random.default_rng(0).normal(size=3 * RATE), RATE)
    file.write_bytes(file.read_bytes()[:30_000])
    with pytest.raises(InputError, match=r"cut\.flac"):
        antispoof.Detector(Fixed()).detect(file)


@pytest.mark.parametrize(
    ("samples", "rate", "message"),
    [
        (np.zeros(RATE), RATE, "is silent"),
        (tone(0.1), RATE, "at least 0.25 s"),
        (tone(1), None, "sample_rate"),
        ((tone(1) * 32767).astype(np.int16), RATE, "full scale is 1"),
        (np.full(RATE, np.nan), RATE, "NaN"),
    ],
)
def test_bad_recordings_are_refused(samples, rate, message):
    with pytest.raises(InputError, match=message):
        antispoof.Detector(Fixed()).detect(samples, rate)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("absent.pth", None, "no such checkpoint"),
        ("notes.pth", b"some notes", "damaged"),
        ("empty.pth", b"", "damaged"),
        ("whole_model.pth", torch.nn.Linear(1, 1), "holds only tensors"),
        ("nested.pth", {"epoch": 3}, "not a state dict"),
        ("other.pth", {"weight": torch.zeros(3)}, "neither AASIST nor AASIST-L"),
        ("cut.safetensors", b"12345678{", "damaged"),
    ],
)
def test_bad_checkpoints_are_refused(tmp_path, name, content, message):
    if isinstance(content, bytes):
        (tmp_path / name).write_bytes(content)
    elif content is not None:
        torch.save(content, tmp_path / name)
    with pytest.raises(InputError, match=message):
        antispoof.load_detector(tmp_path / name)


def test_whole_numbers_saved_as_floats_are_not_called_a_spoof(tmp_path):
    soundfile.write(path := tmp_path / "floats.wav", 32767 * tone(1), RATE, "FLOAT")
    with pytest.raises(InputError, match=r"floats\.wav: peaks at"):
        antispoof.Detector(antispoof.RawAasist("AASIST-L")).detect(path)


def test_there_is_no_label_without_a_threshold():
    found = antispoof.Detector(Fixed(0.0, -1.0), RATE).detect(tone(1), RATE)
    assert (found.label, found.threshold, found.score) == (None, None, pytest.approx(-1))


def test_the_users_own_choice_of_precision_is_borne_and_kept():
    with torch.backends.flags(fp32_precision="tf32"):
        assert antispoof.Detector(Fixed(1.0, 2.0), RATE).outputs(np.zeros((1, RATE))).tolist() == [[1, 2]]
        assert torch.backends.cudnn.conv.fp32_precision == "tf32"


def test_scores_format_like_numbers_and_the_older_names_are_the_same_functions():
    assert f"{antispoof.Detector(Fixed(1.0, 3.5), RATE).detect(tone(1), RATE):.2f}" == "2.50"
    assert float(antispoof.eer([2, 0], [1, -1])) == 0.5
    assert (antispoof.load_detector, antispoof.save_detector) == (antispoof.load, antispoof.Detector.save)
