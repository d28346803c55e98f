"""Every test, and every notebook under nbval, starts from an empty cache and checks its stored values."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent
OUTSIDE = Path(os.environ.get("ASSAYBOOK_DATA") or ROOT.parent / "shared/data")
CACHE = tempfile.mkdtemp(prefix="assaybook-test-")


def pytest_configure():
    for setting in ("FRESH", "RECORD", "SCHEDULER", "PROJECT", "DATA"):
        os.environ.pop(f"ASSAYBOOK_{setting}", None)
    os.environ |= {"ASSAYBOOK_CACHE": CACHE, "TQDM_DISABLE": "1"}
    if "PYTEST_XDIST_WORKER" in os.environ:  # the cores are already taken
        threads = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
        os.environ |= dict.fromkeys((*threads, "ASSAYBOOK_JOBS"), "1")


def pytest_unconfigure():
    shutil.rmtree(CACHE, ignore_errors=True)


@pytest.fixture
def outside_folder():
    return OUTSIDE


@pytest.fixture(scope="session")
def case():
    """`case("prices.csv")` is one of the made-up files in `tests/cases`, which were once misread or refused."""
    return (ROOT / "tests/cases").joinpath


@pytest.fixture
def outside_data(monkeypatch):
    """`outside_data("aasist")` is that folder of data we may not ship, or a skip. Inputs then find it too."""

    def folder(name):
        if not (OUTSIDE / name).exists():
            pytest.skip(f"needs {name} in the folder that ASSAYBOOK_DATA names")
        monkeypatch.setenv("ASSAYBOOK_DATA", str(OUTSIDE))
        return OUTSIDE / name

    return folder


@pytest.fixture(scope="session")
def command():
    """Runs the `assaybook` command in a new process."""

    def run(*arguments, cwd=ROOT, **environment):
        return subprocess.run(
            [sys.executable, "-P", "-m", "assaybook.cli", *map(str, arguments)],
            cwd=cwd,
            env=os.environ | environment,
            capture_output=True,
            encoding="utf-8",
        )

    return run


@pytest.fixture(scope="session")
def browser():
    """Chromium from the path, or from the CHROMIUM variable."""
    from playwright.sync_api import sync_playwright

    found = map(shutil.which, (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"))
    if not (program := next(filter(None, found), None)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs Chromium on the path, or in CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def tab(browser):
    """A tab with no network, whose `problems` lists script errors and failed or outside requests."""
    context = browser.new_context(offline=True)
    page = context.new_page()
    page.set_default_timeout(60_000)
    problems = page.problems = []
    page.on("pageerror", lambda error: problems.append(f"script error: {error}"))
    page.on("console", lambda line: line.type == "error" and problems.append(f"console: {line.text}"))
    page.on("requestfailed", lambda request: problems.append(f"failed: {request.url[:200]}"))
    page.on("request", lambda request: request.url.startswith("http") and problems.append(request.url))
    yield page
    context.close()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item):
    """A notebook's kernel starts here, and its `page.close()` must then compare with the stored values."""
    with pytest.MonkeyPatch.context() as patch:
        if item.path.suffix == ".ipynb":
            patch.setenv("ASSAYBOOK_CHECK", "1")
        return (yield)
