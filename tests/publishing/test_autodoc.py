"""The API reference's entries, built by Sphinx alone from a page that the rest of the book is missing from."""

import inspect
import re
import subprocess
import sys
import tomllib
from html import unescape
from importlib.metadata import packages_distributions

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from assaybook import kernels
from assaybook.lab import project
from assaybook.publishing.autodoc import EXTRAS

PAGE = """
Reference
=========

.. public-names:: assaybook.kernels kid TestResult KERNELS

.. public-names:: assaybook.antispoof eer load load_detector Wav2VecFrontEnd

.. public-names:: assaybook.dissonance analyze

.. public-names:: assaybook.base.parameters Count Ge
"""
SETTINGS = """
import sys

extensions = ["assaybook.publishing.autodoc"]
nitpick_ignore_regex = [("py:.*", ".*")]


def setup(app):
    app.connect("build-finished", lambda *_: print("Loaded:", *sys.modules))
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Each entry's HTML by its name, and the modules that the build left loaded."""
    folder = tmp_path_factory.mktemp("reference")
    (folder / "index.rst").write_text(PAGE)
    (folder / "conf.py").write_text(SETTINGS)
    sphinx = [sys.executable, "-m", "sphinx", "-q", "-W", "-n", ".", "html"]
    done = subprocess.run(sphinx, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    html = (folder / "html/index.html").read_text(encoding="utf-8")
    parts = re.split(r'<dt class="sig [^"]*" id="assaybook\.([\w.]+)">', html)
    return dict(zip(parts[1::2], parts[2::2], strict=True)), set(done.stdout.split())


def text(html):
    return " ".join(unescape(re.sub(r"<[^>]*>", "", html)).split())


def test_a_function_shows_its_arguments_without_annotations_and_explains_them(built):
    entry = built[0]["kernels.kid"]
    signature = text(entry.partition("</dt>")[0])
    assert re.findall(r"(?:\(|, )(\w+)", signature) == list(inspect.signature(kernels.kid).parameters)
    assert ":" not in signature
    explained = ", ".join(re.findall(r"<strong>([^<]*)</strong>", entry)).split(", ")
    assert set(explained) == set(inspect.signature(kernels.kid).parameters)
    assert "Returns" in entry


def test_a_long_default_is_shown_by_its_name(built):
    assert re.search(r"settings=[A-Z]+,", text(built[0]["dissonance.analyze"]))


def test_a_propertys_sentence_is_not_split_at_its_colon(built):
    sentence = kernels.TestResult.rejected.__doc__.replace("`", "")
    assert ": " in sentence
    assert sentence in text(built[0]["kernels.TestResult.rejected"])


def test_a_constant_of_a_package_shows_the_comment_in_its_module(built):
    source = "".join(file.read_text(encoding="utf-8") for file in project.LIBRARY.glob("kernels/*.py"))
    comment = re.search(r"^#: (.*)\nKERNELS\b", source, re.M)[1]
    assert comment.replace("`", "")[:20] in text(built[0]["kernels.KERNELS"])
    assert "A whole number from 1." in text(built[0]["base.parameters.Count"])


def test_a_second_name_leads_to_the_first(built):
    assert 'href="#assaybook.antispoof.load"' in built[0]["antispoof.load_detector"]
    assert "The same as annotated_types.Ge." in text(built[0]["base.parameters.Ge"])


def test_a_link_to_a_page_that_was_removed_is_plain_text(built):
    assert 'class="missing-page"' in built[0]["kernels.kid"]


def test_no_extra_is_needed(built):
    entries, loaded = built
    assert "Parameters" in entries["antispoof.Wav2VecFrontEnd"]
    assert "torch" in loaded
    assert not loaded & set(EXTRAS)


def test_every_package_of_an_extra_is_mocked():
    package = tomllib.loads((project.root() / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    extras = [package["optional-dependencies"][name] for name in ("models", "cluster", "recipes")]
    wanted = {Requirement(line).name for lines in extras for line in lines if ">=" in line}
    installed = packages_distributions()
    mocked = {canonicalize_name(name) for module in EXTRAS for name in installed.get(module, [module])}
    assert wanted <= mocked
