import mido
import numpy as np
import pytest
from mido import Message, MetaMessage

from assaybook.base.errors import InputError
from assaybook.dissonance import read_midi, render


def saved(path, *tracks):
    mido.MidiFile(ticks_per_beat=100, tracks=[mido.MidiTrack(track) for track in tracks]).save(path)
    return path


def on(note, time=0, velocity=80, channel=0):
    return Message("note_on", note=note, time=time, velocity=velocity, channel=channel)


def test_times_follow_a_tempo_change_in_another_track_and_drums_are_left_out(tmp_path):
    tempo = [MetaMessage("set_tempo", tempo=1_000_000, time=100)]
    tune = [on(60), on(36, channel=9), on(60, 200, 0), on(64), Message("note_off", note=64, time=50)]
    notes = read_midi(saved(tmp_path / "a.mid", tempo, tune))
    np.testing.assert_allclose(notes, [[0, 1.5, 60, 80], [1.5, 2, 64, 80]])


def test_the_pedal_holds_keys_that_were_let_go_until_it_lifts_or_they_are_struck_again(tmp_path):
    down, up = (Message("control_change", control=64, value=v, time=t) for v, t in [(127, 0), (0, 100)])
    tune = [down, on(60), on(67), on(60, 100, 0), on(67, 0, 0), on(67, 100), up, on(67, 100, 0)]
    notes = read_midi(saved(tmp_path / "a.mid", tune))
    np.testing.assert_allclose(notes[:, :3], [[0, 1.5, 60], [0, 1, 67], [1, 2, 67]])


def test_a_repeated_note_sounds_whether_it_is_struck_before_or_after_the_last_is_let_go(tmp_path):
    for middle in ([on(60, 100, 0), on(60)], [on(60, 100), on(60, 0, 0)]):
        notes = read_midi(saved(tmp_path / "a.mid", [on(60), *middle, on(60, 100, 0), on(64, 100, 0)]))
        np.testing.assert_allclose(notes[:, :2], [[0, 0.5], [0.5, 1]])


def test_a_key_sounds_until_the_last_of_its_overlapping_notes_ends(tmp_path):
    notes = read_midi(saved(tmp_path / "a.mid", [on(60), on(60, 100), on(60, 2, 0), on(60, 198, 0)]))
    np.testing.assert_allclose(notes[:, :2], [[0, 0.5], [0.5, 1.5]])
    one_release = read_midi(saved(tmp_path / "a.mid", [on(60), on(60, 100), on(60, 100, 0), on(64, 900, 0)]))
    np.testing.assert_allclose(one_release[:, :2], [[0, 0.5], [0.5, 1]])


def test_onsets_of_real_files_are_midos(outside_data):
    for path in sorted((outside_data("vgmidi") / "labelled/midi").glob("*.mid"))[::70]:
        messages = list(mido.MidiFile(path))
        struck = [m.type == "note_on" and m.velocity > 0 and m.channel != 9 for m in messages]
        np.testing.assert_allclose(
            read_midi(path)[:, 0], np.cumsum([m.time for m in messages])[struck], atol=1e-6
        )


def test_a_note_has_its_pitch_time_and_level():
    soft, loud = (render([[0.5, 1.45, 69, velocity]], sample_rate=8000) for velocity in (50, 100))
    assert not loud[:4000].any()
    assert np.abs(np.fft.rfft(loud[4000:])).argmax() == 440
    np.testing.assert_allclose(loud, 4 * soft, atol=1e-7)


def test_an_excerpt_is_a_slice_of_the_whole():
    rng = np.random.default_rng(0)
    starts = rng.uniform(0, 7, 30)
    notes = np.c_[starts, starts + rng.uniform(0, 6, 30), rng.integers(40, 90, (30, 2))]
    whole = render(notes, sample_rate=8000)
    np.testing.assert_array_equal(
        render(notes, start=5.25, seconds=2, sample_rate=8000), whole[42_000:58_000]
    )


def test_bad_files_are_named(tmp_path):
    whole = saved(tmp_path / "whole.mid", [on(60), on(60, 100, 0)]).read_bytes()
    timed = saved(tmp_path / "timed.mid", [MetaMessage("smpte_offset")]).read_bytes()
    no_such_rate = timed.replace(b"\x54\x05\x00", b"\x54\x05\xe0")
    for content in (b"", b"RIFF and no more of it", whole[:-5], no_such_rate):
        (tmp_path / "bad.mid").write_bytes(content)
        with pytest.raises(InputError, match=r"bad\.mid: cannot be read as MIDI"):
            read_midi(tmp_path / "bad.mid")
    with pytest.raises(InputError, match="no pitched notes"):
        read_midi(saved(tmp_path / "drums.mid", [on(36, channel=9)]))
    with pytest.raises(InputError, match="no end before"):
        render([[1, 0, 60, 80]])
