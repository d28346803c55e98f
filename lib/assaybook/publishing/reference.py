"""The manual's API reference, as MyST. It reads the library's source and imports none of it.

Docstrings are Markdown with NumPy's sections, and the public names of a module are those of its `__all__`.
"""

import ast
import re
from collections.abc import Iterator
from functools import cache
from itertools import chain

from assaybook.base.errors import unknown
from assaybook.lab import project

SECTION = re.compile(r"^(\w[\w ]*)\n-{3,}\n", re.M)
EXAMPLE = re.compile(r"^>>> .*(?:\n.+)*", re.M)
ENTRY = re.compile(r"^(\S.*)\n((?: +.*\n?)+)", re.M)
Function = ast.FunctionDef | ast.AsyncFunctionDef


def reference(module: str, *names: str) -> str:
    """A module's docstring and its public names, or only `names`."""
    entries = (_entry(module, name) for name in names or public_names(module))
    return "\n\n".join([_markdown(_tree(module)), *entries])


def public_names(module: str) -> list[str]:
    """The names in `__all__`, or without it the module's functions and classes."""
    for node in _tree(module).body:
        if _defines(node, "__all__") and isinstance(node, ast.Assign):
            listed = ast.literal_eval(node.value)
            return sorted(listed, key=lambda name: (name.isupper(), name[0].isupper(), name))
    return [
        node.name
        for node in _tree(module).body
        if isinstance(node, Function | ast.ClassDef) and _public(node)
    ]


@cache
def _tree(module: str) -> ast.Module:
    path = project.LIBRARY.joinpath(*module.split(".")[1:])
    return ast.parse((path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_bytes())


def _defines(node: ast.stmt, name: str) -> bool:
    if isinstance(node, ast.Assign | ast.AnnAssign):
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        return any(getattr(part, "id", None) == name for target in targets for part in ast.walk(target))
    return getattr(node, "name", None) == name


def _definition(module: str, name: str) -> ast.stmt | None:
    """Where a name is defined, following imports. None stands for a submodule."""
    for node in reversed(_tree(module).body):
        if _defines(node, name):
            return node
        if isinstance(node, ast.ImportFrom) and name in (alias.name for alias in node.names):
            return None if node.module == module else _definition(str(node.module), name)
    raise unknown(f"name in {module}", name, public_names(module))


def _entry(module: str, name: str) -> str:
    node = _definition(module, name)
    if node is None:
        return "\n\n".join(_entry(f"{module}.{name}", each) for each in public_names(f"{module}.{name}"))
    if isinstance(node, Function):
        return _directive("function", _signature(node), _markdown(node), module)
    if isinstance(node, ast.ClassDef):
        return _class(node, module)
    source = ast.unparse(node)
    return _directive("data", name, f"`{source}`" if len(source) < 200 else "", module)


def _class(node: ast.ClassDef, module: str) -> str:
    """A class with its constructor's arguments, or a dataclass with its fields, and then its methods."""
    methods = [each for each in node.body if isinstance(each, Function)]
    fields = [ast.unparse(each) for each in node.body if isinstance(each, ast.AnnAssign)]
    arguments = ", ".join(field for field in fields if not field.startswith("_") and "ClassVar" not in field)
    made = next((each for each in methods if each.name == "__init__"), None)
    signature = f"{node.name}({_arguments(made) if made else arguments})"
    body = "\n\n".join(chain([_markdown(node)], _members(methods)))
    return _directive("class", signature, body, module, fence="::::")


def _members(methods: list[Function]) -> Iterator[str]:
    for method in methods:
        if _public(method) or method.name == "__call__":
            if any("property" in ast.unparse(mark) for mark in method.decorator_list):
                yield _directive("property", method.name, _markdown(method))
            else:
                yield _directive("method", _signature(method), _markdown(method))


def _public(node: Function | ast.ClassDef) -> bool:
    return not node.name.startswith("_")


def _arguments(node: Function) -> str:
    return re.sub(r"^(self|cls)\b(, )?", "", ast.unparse(node.args))


def _signature(node: Function) -> str:
    return f"{node.name}({_arguments(node)})" + (f" -> {ast.unparse(node.returns)}" if node.returns else "")


def _directive(kind: str, signature: str, body: str, module: str = "", fence: str = ":::") -> str:
    """An entry of `module`, or with none a member of the class around it."""
    before, option = (
        (f":::{{py:currentmodule}} {module}\n:::\n", "") if module else ("", ":no-contents-entry:\n")
    )
    return f"{before}{fence}{{py:{kind}}} {signature}\n{option}\n{body}\n{fence}"


def _markdown(node: ast.Module | ast.ClassDef | Function) -> str:
    """A docstring with its sections as bold lines, its parameters as a list and its examples as code."""
    text, *sections = SECTION.split(ast.get_docstring(node) or "")
    for heading, body in zip(sections[::2], sections[1::2], strict=True):
        if heading in ("Parameters", "Attributes"):
            body = ENTRY.sub(lambda entry: f"- `{entry[1]}`: {' '.join(entry[2].split())}\n", body)
        text += f"**{heading}**\n\n{body}"
    return EXAMPLE.sub(lambda example: f"```pycon\n{example[0]}\n```", text)
