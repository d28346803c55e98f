"""Every name that a notebook takes from the library is public, and every public name explains itself."""

import ast
import dataclasses
import inspect
import re
from annotationlib import Format
from importlib import import_module

import nbformat
import pytest

from assaybook.lab import project

NOTEBOOKS = project.notebooks()
MODULES = [
    ".".join(file.relative_to(project.LIBRARY.parent).with_suffix("").parts).removesuffix(".__init__")
    for file in sorted(project.LIBRARY.rglob("*.py"))
    if re.search(r"^__all__ = ", file.read_text(encoding="utf-8"), re.M)
]


def names_taken(name):
    """Each (module, name) that a notebook imports, or reads as an attribute of an imported module."""
    cells = nbformat.read(NOTEBOOKS[name], 4).cells
    nodes = list(ast.walk(ast.parse("\n".join(cell.source for cell in cells if cell.cell_type == "code"))))
    modules, taken = {}, set()
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module.startswith("assaybook"):
            for alias in node.names:
                scope = {}
                exec(f"from {node.module} import {alias.name}", scope)
                if inspect.ismodule(scope[alias.name]):
                    modules[alias.asname or alias.name] = scope[alias.name].__name__
                else:
                    taken.add((node.module, alias.name))
    for node in nodes:
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in modules:
            taken.add((modules[node.value.id], node.attr))
    return taken


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_takes_only_public_names(name):
    taken = names_taken(name)
    assert ("assaybook.page", "Page") in taken
    assert not [
        pair for pair in sorted(taken) if pair[1] not in getattr(import_module(pair[0]), "__all__", ())
    ]


def entries(text, *headings):
    """The names that these NumPy sections of a docstring explain."""
    parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", text + "\n", flags=re.M)
    bodies = [body for heading, body in zip(parts[1::2], parts[2::2], strict=True) if heading in headings]
    lines = re.findall(r"^(\S[^:\n]*).*\n +\S", "".join(bodies), re.M)
    return {name.strip(" *\\") for line in lines for name in line.split(",")}


def gaps_of_function(function, text):
    signature = inspect.signature(function, annotation_format=Format.STRING)
    explained = entries(text, "Parameters") | {"self", "cls"}
    gaps = [f"parameter {name}" for name in signature.parameters if name not in explained]
    if signature.return_annotation != "None" and not entries(text, "Returns", "Yields"):
        gaps.append("result")
    return gaps


def gaps_of_class(kind, text):
    if dataclasses.is_dataclass(kind):
        wanted = [field.name for field in dataclasses.fields(kind)]
    elif inspect.isfunction(kind.__init__) and kind.__init__.__module__.startswith("assaybook"):
        wanted = list(inspect.signature(kind.__init__, annotation_format=Format.STRING).parameters)[1:]
    else:
        wanted = getattr(kind, "_fields", [])
    explained = entries(text, "Parameters", "Attributes")
    gaps = [f"field {name}" for name in wanted if name not in explained and not name.startswith("_")]
    for name, member in vars(kind).items():
        if name.startswith("_") and name != "__call__":
            continue
        if inspect.isfunction(method := getattr(kind, name)) or inspect.ismethod(method):
            gaps += [f"{name}: {gap}" for gap in gaps_of_function(method, inspect.getdoc(method) or "")]
        if (inspect.isroutine(member) or isinstance(member, property)) and not inspect.getdoc(method):
            gaps.append(f"{name}: docstring")
    return gaps


def gaps_of(item):
    """What the docstring of a function or class leaves unsaid."""
    text = inspect.cleandoc(item.__doc__ or "")
    gaps = gaps_of_class(item, text) if inspect.isclass(item) else gaps_of_function(item, text)
    pages = [link.lstrip("/") for link in re.findall(r":doc:`(?:[^`<]*<)?([^`>]+)>?`", text)]
    if not pages:
        gaps.append("a link to the page that teaches it")
    return gaps + [f"no page {page}" for page in pages if not any(project.root().glob(f"{page}.*"))]


@pytest.mark.parametrize("name", MODULES)
def test_every_public_name_explains_itself(name):
    module = import_module(name)
    items = {each: inspect.unwrap(getattr(module, each)) for each in module.__all__}
    gaps = {
        each: gaps_of(item)
        for each, item in items.items()
        if (inspect.isfunction(item) or inspect.isclass(item)) and item.__module__.startswith("assaybook")
    }
    assert module.__doc__
    assert not (lines := [f"{each}: {', '.join(found)}" for each, found in gaps.items() if found]), "\n".join(
        lines
    )


def test_a_docstring_that_leaves_things_unsaid_is_caught():
    def scaled(rows, factor) -> list:
        """Taught in :doc:`/notebooks/kernels/nowhere`.

        Parameters
        ----------
        rows
            The rows.
        """

    assert gaps_of(scaled) == ["parameter factor", "result", "no page notebooks/kernels/nowhere"]


@pytest.mark.parametrize("package", ["kernels", "probes", "dissonance", "tube", "antispoof", "diffusion"])
def test_seeds_devices_and_progress_follow_one_convention(package):
    module = import_module(f"assaybook.{package}")
    items = [getattr(module, name) for name in module.__all__]
    kinds = [item for item in items if inspect.isclass(item)]
    items += [
        getattr(kind, name) for kind in kinds for name in vars(kind) if name == "__init__" or name[0] != "_"
    ]
    signatures = [
        inspect.signature(item, annotation_format=Format.STRING) for item in filter(inspect.isfunction, items)
    ]
    parameters = [each for signature in signatures for each in signature.parameters.values()]
    assert {each.default for each in parameters if each.name == "seed"} == {0}
    assert {each.default for each in parameters if each.name == "device"} <= {None}
    assert not {each.name for each in parameters} & {"rng", "random_state", "verbose", "progress"}
