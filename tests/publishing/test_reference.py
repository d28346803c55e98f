"""The API reference reads source without importing it, so it is held against the imported library."""

import importlib
import inspect
import re

import pytest

from assaybook.publishing.reference import public_names, reference


@pytest.mark.parametrize(
    "package", ["kernels", "probes", "dissonance", "tube", "antispoof", "diffusion", "page"]
)
def test_every_public_name_is_there_with_its_own_docstring(package):
    module = importlib.import_module(f"assaybook.{package}")
    assert sorted(public_names(module.__name__)) == sorted(module.__all__)
    for name in module.__all__:
        item = inspect.unwrap(getattr(module, name))
        if inspect.isfunction(item) or inspect.isclass(item):
            entry = reference(module.__name__, name)
            assert re.search(rf"\{{py:(function|class)\}} {name}\(", entry)
            assert item.__doc__, f"{name} has no docstring"
            assert inspect.getdoc(item).splitlines()[0] in entry, f"{name} has no docstring of its own"


def test_parameters_become_a_list_and_examples_code():
    text = reference("assaybook.lab.grid", "grid", "cases")
    assert "**Parameters**\n\n- `function`: A function marked with `@study`.\n" in text
    assert "```pycon\n>>> cases(" in text
