"""The command's own options, and that it starts at once. tests/publishing runs each command to its end."""

import pytest

from assaybook import __version__


def test_version_prints_the_packages(command):
    done = command("--version")
    assert (done.returncode, done.stdout) == (0, f"assaybook {__version__}\n")


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["--help"], 0),
        (["list", "kernels/audit"], 0),
        (["run", "kernels/audit", "-p", "nothing=1", "--out", "new"], 2),
        (["accept", "kernels/nothing"], 2),
        (["init", "."], 2),
    ],
)
def test_help_lists_and_refusals_import_nothing_heavy(command, arguments, status):
    done = command(*arguments, PYTHONPROFILEIMPORTTIME="1")
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.returncode == status
    assert "typer" in imported
    assert not imported & {"numpy", "torch", "papermill", "pandas", "nbformat"}
