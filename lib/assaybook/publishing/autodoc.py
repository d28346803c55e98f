"""The Sphinx extension behind the API reference. It hands each name in a module's `__all__` to autodoc.

`automodule` alone would leave out the constants that a package takes from its modules, and repeat the whole entry of a
function that has two names.
"""

import ast
import inspect
from annotationlib import Format
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from docutils import nodes
from docutils.statemachine import StringList
from sphinx.addnodes import pending_xref
from sphinx.application import Sphinx
from sphinx.config import Config
from sphinx.ext.autodoc.mock import mock
from sphinx.pycode import ModuleAnalyzer
from sphinx.util.docutils import SphinxDirective
from sphinx.util.inspect import object_description
from sphinx.util.rst import default_role

from assaybook.publishing.reference import public_modules

# They are mocked even where they are installed, so that the reference is the same everywhere, and quick.
EXTRAS = ["dask", "distributed", "huggingface_hub", "music21", "nltk", "peft", "transformers"]
LONGEST_VALUE_SHOWN = 160
LONGEST_DEFAULT_SHOWN = 48
SETTINGS = {
    "add_module_names": False,
    "autodoc_member_order": "bysource",
    "autodoc_typehints": "none",  # the text gives each argument's type, with its units and shape
    "html_domain_indices": False,  # api.md lists the modules
    "napoleon_attr_annotations": False,
    "napoleon_custom_sections": [("Attributes", "params_style")],
    "napoleon_google_docstring": False,
    "napoleon_use_param": False,
    "napoleon_use_rtype": False,
}


class PublicNames(SphinxDirective):
    """`.. public-names:: MODULE [NAME ...]`: the module's docstring, and an entry for each name, or for all."""

    required_arguments = 1
    final_argument_whitespace = True

    def run(self) -> list[nodes.Node]:
        module, *names = self.arguments[0].split()
        body = nodes.container()
        with mock(EXTRAS), default_role(self.env.docname, "literal"):
            public = sorted(import_module(module).__all__, key=_constants_last)
            if private := [name for name in names if name not in public]:
                raise self.error(f"{module} has no public name {private[0]!r}")
            lines = [f".. automodule:: {module}", ""]
            for name in names or public:
                lines += [*_entry(module, name), ""]
            self.state.nested_parse(StringList(lines, source=module), 0, body)
        for link in body.findall(pending_xref):
            link["in_a_docstring"] = True
        return list(body.children)


def _constants_last(name: str) -> tuple[bool, bool, str]:
    """Functions, then classes, then constants."""
    return name.isupper(), name[0].isupper(), name


def _entry(module: str, name: str) -> Iterator[str]:
    """One name's entry, as lines of reST."""
    item = getattr(import_module(module), name)
    source, original = _definition(module, name)
    if inspect.ismodule(item):
        yield from ()  # it has a section of its own
    elif not source.startswith("assaybook"):
        yield from (f".. py:data:: {name}", "", f"   The same as `{source}.{original}`.")
    elif not _is_code(item):
        yield from _constant(
            name, item, ModuleAnalyzer.for_module(source).find_attr_docs().get(("", original))
        )
    elif (home := _homes().get(item, f"{module}.{name}")) != f"{module}.{name}":
        kind = "class" if inspect.isclass(item) else "function"
        yield from (f".. py:{kind}:: {name}", "", f"   The same as :py:obj:`{home}`.")
    elif inspect.isclass(item):
        yield from _class(name, item)
    else:
        yield f".. autofunction:: {name}"


def _is_code(item: Any) -> bool:
    """Whether it is a function or class of the library, which has a docstring."""
    is_defined = inspect.isclass(item) or inspect.isfunction(inspect.unwrap(item))
    return is_defined and item.__module__.startswith("assaybook")


@cache
def _homes() -> dict[Any, str]:
    """Where each function and class has its full entry: under the first of its names."""
    homes: dict[Any, str] = {}
    for module in map(import_module, public_modules()):
        for name in sorted(module.__all__):
            if _is_code(item := getattr(module, name)):
                homes.setdefault(item, f"{module.__name__}.{name}")
    return homes


def _definition(module: str, name: str) -> tuple[str, str]:
    """The module in which a name is first given a value, and the name that it has there."""
    if module.startswith("assaybook"):
        for imported in _imports(module):
            for alias in imported.names:
                if (alias.asname or alias.name) == name and imported.module != module:
                    return _definition(str(imported.module), alias.name)
    return module, name


@cache
def _imports(module: str) -> list[ast.ImportFrom]:
    tree = ast.parse(Path(inspect.getfile(import_module(module))).read_bytes())
    return [statement for statement in tree.body if isinstance(statement, ast.ImportFrom)]


def _constant(name: str, value: Any, comment: list[str] | None) -> Iterator[str]:
    """A constant with its `#:` comment, and with its value if that is short and can be typed."""
    yield f".. py:data:: {name}"
    shown = object_description(value).removeprefix("typing.")
    if len(shown) <= LONGEST_VALUE_SHOWN and "<" not in shown:
        yield f"   :value: {shown}"
    yield ""
    yield from (f"   {line}" for line in comment or [])


def _class(name: str, kind: type) -> Iterator[str]:
    """A class with its own methods, and those that it inherits from a class of the library that has no entry."""
    explained_elsewhere = [base for base in kind.__mro__[1:] if base in _homes() or not _is_code(base)]
    yield f".. autoclass:: {name}"
    yield "   :members:"
    yield "   :special-members: __call__"
    yield f"   :inherited-members: {', '.join(base.__name__ for base in explained_elsewhere)}"
    if all(base in explained_elsewhere and base is not object for base in kind.__bases__):
        yield "   :show-inheritance:"


def _short_defaults(
    app: Sphinx, what: str, name: str, item: Any, options: Any, signature: str | None, result: str | None
) -> tuple[str, str | None] | None:
    """Name a default that is long, or that cannot be typed, such as `<function mean>`."""
    if not signature:
        return None
    for parameter in inspect.signature(item, annotation_format=Format.STRING).parameters.values():
        shown = object_description(parameter.default)
        if len(shown) > LONGEST_DEFAULT_SHOWN or "<" in shown:
            signature = signature.replace(f"={shown}", f"={_name_of(parameter.default)}")
    return signature, result


def _name_of(value: Any) -> str:
    """A value's public name, or a function's own, or else an ellipsis."""
    for module in map(import_module, public_modules()):
        for name in module.__all__:
            if getattr(module, name) is value:
                return name
    name = getattr(value, "__name__", "")
    return name if name.isidentifier() else "..."


def _no_type_before_a_colon(
    app: Sphinx, what: str, name: str, item: Any, options: Any, lines: list[str]
) -> None:
    """napoleon reads a property's first line as `type: text`. Ours are sentences, so they get an empty type."""
    if what in ("property", "attribute") and lines and lines[0]:
        lines[0] = f": {lines[0]}"


def _missing_page(app: Sphinx, env: Any, link: pending_xref, text: nodes.Element) -> nodes.Element | None:
    """A teacher may remove pages from a copy of the book. A docstring's link to one is then plain text."""
    if link.get("in_a_docstring") and link["reftype"] == "doc":
        return nodes.inline("", text.astext(), classes=["missing-page"])
    return None


def _configure(app: Sphinx, config: Config) -> None:
    for name, value in SETTINGS.items():
        config[name] = value


def setup(app: Sphinx) -> dict[str, bool]:
    app.setup_extension("sphinx.ext.autodoc")
    app.setup_extension("sphinx.ext.napoleon")
    app.add_directive("public-names", PublicNames)
    app.connect("config-inited", _configure)
    app.connect("autodoc-process-signature", _short_defaults)
    app.connect("autodoc-process-docstring", _no_type_before_a_colon, priority=100)  # before napoleon
    app.connect("missing-reference", _missing_page)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
