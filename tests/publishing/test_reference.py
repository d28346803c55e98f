"""Which page of the API reference a module is on. tests/book/test_site.py checks the built pages."""

import pytest
from tests.book.test_api import MODULES

from assaybook.lab import project
from assaybook.publishing.reference import PAGES, modules_on, page_of, public_modules


@pytest.mark.parametrize(
    ("module", "page"),
    [
        ("kernels", "kernels"),
        ("probes", "kernels"),
        ("datasets.tube", "tube"),
        ("studies.antispoof_runs", "antispoof"),
        ("page.dissonance_figures", "dissonance"),
        ("page", "pages"),
        ("lab.grid", "pages"),
        ("base.stats", "base"),
        ("a_sixth_paper", "pages"),
    ],
)
def test_a_module_is_on_its_papers_page(module, page):
    assert page_of(f"assaybook.{module}") == page


def test_every_public_module_is_on_one_page_with_the_methods_first():
    pages = [path.stem for path in (project.root() / PAGES).glob("*.md")]
    assert sorted(module for page in pages for module in modules_on(page)) == sorted(MODULES)
    assert modules_on("kernels")[0] == "assaybook.kernels"
    assert "assaybook.publishing.reference" not in public_modules()
