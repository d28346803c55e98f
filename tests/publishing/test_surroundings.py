"""Signals, unwritable folders, damaged caches and the user's own Jupyter and matplotlib settings."""

import json
import os
import signal
import subprocess
import sys
import time

import nbformat
import psutil
import pytest

from assaybook.publishing import web

SLOW = """
import os, time
from assaybook.lab.grid import cases, grid
from assaybook.lab.records import study

@study(version=1)
def slow(*, repeat):
    open(f"started-{repeat}", "w").write(str(os.getppid()))
    time.sleep(600)

grid(slow, cases(repeat=range(4)))
"""


def with_cell(toy, source):
    notebook = nbformat.read(path := toy / "notebooks/toy/coin.ipynb", 4)
    notebook.cells.insert(-1, nbformat.v4.new_code_cell(source))
    nbformat.write(notebook, path)


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such signals")
@pytest.mark.parametrize(
    ("victim", "name", "line"),
    [
        ("command", "SIGINT", "stopped"),
        ("command", "SIGTERM", "stopped"),
        ("command", "SIGKILL", None),
        ("kernel", "SIGKILL", "its kernel was killed"),
    ],
)
def test_a_signal_ends_every_process_with_one_line_and_leaves_nothing(toy, tmp_path, victim, name, line):
    with_cell(toy, SLOW)
    (scratch := tmp_path / "scratch").mkdir()
    run = subprocess.Popen(
        [sys.executable, "-m", "assaybook.cli", "run", "toy/coin", "--jobs", "2", "--out", "out"],
        cwd=toy,
        env=os.environ | {"TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    until(lambda: len([file for file in toy.glob("started-*") if file.read_text()]) == 2)
    family = psutil.Process(run.pid).children(recursive=True)
    os.kill(run.pid if victim == "command" else int((toy / "started-0").read_text()), getattr(signal, name))
    lines = run.communicate(timeout=120)[1].splitlines()
    until(lambda: all(map(has_ended, family)))
    assert len(family) >= 3 and run.returncode
    assert len(lines) == bool(line) and all(line in each for each in lines), lines
    assert not list(scratch.iterdir()) and not (toy / "out").exists()


def test_the_users_settings_do_not_reach_a_run(command, toy, tmp_path):
    (kernel := tmp_path / "jupyter/kernels/python3").mkdir(parents=True)
    (kernel / "kernel.json").write_text(
        json.dumps({"argv": ["/removed/python"], "display_name": "", "language": "python"})
    )
    (startup := tmp_path / "ipython/profile_default/startup").mkdir(parents=True)
    (startup / "broken.py").write_text("sum = None")
    (toy / "matplotlibrc").write_text("text.usetex: True\nbackend: pgf\n")
    settings = {
        "JUPYTER_PATH": kernel.parents[1],
        "IPYTHONDIR": startup.parents[1],
        "PYTHONSTARTUP": startup / "broken.py",
    }
    done = command(
        "run",
        "toy/coin",
        "--out",
        "out",
        cwd=toy,
        MPLBACKEND="TkAgg",
        **{k: str(v) for k, v in settings.items()},
    )
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.skipif(sys.platform != "linux", reason="/proc is the folder that even root cannot write in")
@pytest.mark.parametrize("place", ["out", "cache"])
def test_a_folder_that_cannot_be_written_stops_a_run_before_its_work(command, toy, place):
    with_cell(toy, "open('ran', 'w')")
    settings = {"ASSAYBOOK_CACHE": "/proc/cache"} if place == "cache" else {}
    done = command("run", "toy/coin", "--out", "out" if settings else "/proc/out", cwd=toy, **settings)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert f"cannot write in /proc/{place}" in done.stderr
    assert not (toy / "ran").exists()


def test_a_disk_that_fills_during_the_work_is_one_line(command, toy):
    with_cell(toy, "raise OSError(28, 'No space left on device')")
    done = command("run", "toy/coin", "--out", "out", cwd=toy)
    assert done.stderr.splitlines() == [
        "assaybook: toy/coin failed: OSError [Errno 28] No space left on device"
    ]


def test_a_damaged_script_in_the_cache_is_made_again(tmp_path, monkeypatch):
    monkeypatch.setenv("ASSAYBOOK_CACHE", str(tmp_path))
    whole = web.vega()
    (file,) = tmp_path.iterdir()
    for damaged in (b"", file.read_bytes()[:5000]):
        file.write_bytes(damaged)
        assert web.vega() == whole
    assert "vegaEmbed" in whole
