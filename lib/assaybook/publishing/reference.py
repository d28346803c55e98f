"""Which modules the API reference holds, and on which page. It reads the library's source, and imports none of it."""

import re
from functools import cache

from assaybook.lab import project

PAGES = "book/manual/api"
DEFAULT_PAGE = "pages"
SHARES_A_PAGE = {"probes": "kernels"}
AFTER_THE_METHODS = ("datasets", "studies", "page", "lab")


@cache
def public_modules() -> list[str]:
    """Every module that has an `__all__`: the methods first, and each package before its modules."""
    names = []
    for file in project.LIBRARY.rglob("*.py"):
        parts = file.relative_to(project.LIBRARY.parent).with_suffix("").parts
        if not file.is_relative_to(project.PACKAGED) and re.search(rb"^__all__\b", file.read_bytes(), re.M):
            names.append(".".join(parts).removesuffix(".__init__"))

    def place(name: str) -> tuple[int, str]:
        room = name.removeprefix("assaybook.").partition(".")[0]
        return (AFTER_THE_METHODS.index(room) if room in AFTER_THE_METHODS else -1), name

    return sorted(names, key=place)


def page_of(module: str) -> str:
    """The first word of a module's name that has a page in `book/manual/api`, or else the page on writing pages."""
    for word in re.split(r"[._]", module):
        page = SHARES_A_PAGE.get(word, word)
        if (project.root() / PAGES / f"{page}.md").exists():
            return page
    return DEFAULT_PAGE


def modules_on(page: str) -> list[str]:
    """The public modules that belong on one page of the reference."""
    return [module for module in public_modules() if page_of(module) == page]


def reference(module: str, *names: str) -> str:
    """MyST that stands for a module's docstring and its public names, or only `names`. `autodoc` fills it in."""
    return f"```{{eval-rst}}\n.. public-names:: {' '.join([module, *names])}\n```"


def sections(page: str) -> str:
    """MyST for the body of one page of the reference: a section for each of its modules."""
    return "\n\n".join(f"## {module}\n\n{reference(module)}" for module in modules_on(page))
