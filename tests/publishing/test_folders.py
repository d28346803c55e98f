"""What a run may replace in its folder, and what happens to its own files when it may not."""

from pathlib import Path

import pytest

from assaybook.base.errors import InputError
from assaybook.publishing.folders import deliver, replaceable


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.name != "results.json"}


@pytest.fixture
def out(tmp_path):
    deliver({"a.csv": b"old a", "b.csv": b"old b"}, tmp_path / "out", {})
    return tmp_path / "out"


def test_an_untouched_run_is_replaced_whole(out):
    deliver({"b.csv": b"new b", "c.csv": b"new c"}, out, {})
    assert contents(out) == {"b.csv": b"new b", "c.csv": b"new c"}
    assert replaceable(out) == ["b.csv", "c.csv", "results.json"]


def test_a_run_that_stored_no_hashes_may_have_been_edited_and_is_kept(out):
    (out / "results.json").write_text('{"format": 1, "files": ["a.csv", "b.csv"]}')
    with pytest.raises(InputError, match=r"a\.csv is not on record"):
        replaceable(out)


def test_an_edit_made_during_the_run_and_the_new_files_both_survive(out):
    (out / "b.csv").write_bytes(b"my notes")
    with pytest.raises(InputError, match=r"b\.csv has been edited") as refusal:
        deliver({"b.csv": b"new b"}, out, {})
    assert contents(out) == {"a.csv": b"old a", "b.csv": b"my notes"}
    assert contents(Path(str(refusal.value).partition("new files are in ")[2])) == {"b.csv": b"new b"}


def test_a_file_that_another_program_holds_open_costs_no_result(out, monkeypatch):
    replace = Path.replace

    def locked(path, target):
        if path == out / "b.csv":
            raise PermissionError(13, "in use", str(path))
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", locked)
    with pytest.raises(InputError, match="in use"):
        deliver({"b.csv": b"new b"}, out, {})
    (beside,) = out.parent.glob("out-*")
    assert contents(beside) == {"b.csv": b"new b"}
    assert contents(out) == {"a.csv": b"old a", "b.csv": b"old b"}


def test_a_full_disk_leaves_the_earlier_run_whole(out, monkeypatch):
    write = Path.write_bytes

    def full(path, content):
        if path.name == "c.csv":
            raise OSError(28, "No space left on device")
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", full)
    with pytest.raises(OSError, match="No space"):
        deliver({"b.csv": b"new b", "c.csv": b"new c"}, out, {})
    assert contents(out) == {"a.csv": b"old a", "b.csv": b"old b"}
    assert replaceable(out) == ["a.csv", "b.csv", "results.json"]


@pytest.mark.parametrize("read", ["out", "out/a.csv"])
def test_a_run_does_not_replace_what_it_reads(command, toy, out, read):
    options = "-p", f"notes={read}", "--out", out
    done = command("run", "toy/coin", *options, cwd=out.parent, ASSAYBOOK_PROJECT=str(toy))
    assert (done.returncode, contents(out)) == (2, {"a.csv": b"old a", "b.csv": b"old b"})
    assert "would replace it" in done.stderr


def test_a_folder_may_be_named_after_a_choice(command, toy):
    deliver({"a.csv": b"old a"}, toy / "down", {})
    assert command("run", "toy/coin", "-p", "side=down", "--out", "down", cwd=toy).returncode == 0
