"""Which of the library's statements a function can reach, each under a hash of what it does.

The source is parsed and never imported. Comments, docstrings, annotations, error messages, layout and the names of
local variables are in no hash, and nor is the module that a definition stands in.
"""

import ast
import hashlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from assaybook.lab import project

Name = tuple[str, str]  # a module, and a name that it defines or imports
_IDLE_FIELDS = {"annotation", "returns", "type_comment", "type_params", "ctx", "kind", "is_lazy"}
_BLOCKS = ("body", "handlers", "orelse", "finalbody", "cases")
# The trials' bookkeeping changes no output.
_IDLE_MODULES = {f"assaybook.lab.{name}" for name in ("grid", "inputs", "project", "records", "trials")}
_IDLE_MODULES |= {"assaybook.base.errors", "assaybook.base.progress"}


@dataclass(frozen=True)
class Statement:
    """Where a statement stands, without the blocks below it, and the hash of its whole function."""

    file: str
    lines: range
    function: str

    def __str__(self) -> str:
        return f"{Path(self.file).relative_to(project.LIBRARY).as_posix()}, line {self.lines[0]}"


@dataclass
class _Module:
    file: str
    defined: dict[str, list[ast.stmt]] = field(default_factory=dict)
    imported: dict[str, Name] = field(default_factory=dict)


@cache
def reachable(*roots: str) -> dict[str, Statement]:
    """Every statement that functions named `module:name` could run, by its hash."""
    waiting: list[tuple[str, ast.AST]] = []
    methods: list[tuple[str, ast.FunctionDef]] = []
    seen: set[Name] = set()
    attributes: set[str] = set()
    found: dict[str, Statement] = {}

    def reach(target: Name) -> None:
        if target not in seen:
            seen.add(target)
            waiting.extend((target[0], node) for node in _module(target[0]).defined[target[1]])

    for root in roots:
        module, _, name = root.partition(":")
        for target in _resolved((module, name)):
            reach(target)
    while waiting:
        module, node = waiting.pop()
        if isinstance(node, ast.ClassDef):
            methods += [(module, part) for part in node.body if isinstance(part, ast.FunctionDef)]
        elif isinstance(node, ast.FunctionDef) and not _runs_unseen(node):
            found |= _statements(module, node)
        for part in _parts(node):
            attributes.add(part.attr if isinstance(part, ast.Attribute) else str(getattr(part, "value", "")))
            for target in _named(module, part):
                reach(target)
        # A method counts once any reached code names it, or if Python or torch calls it by itself.
        if not waiting:
            waiting = [pair for pair in methods if pair[1].name in attributes or _is_implicit(pair[1].name)]
            methods = [pair for pair in methods if pair not in waiting]
    return found


def stamp(statements: Mapping[str, Statement]) -> str:
    """The hashes of these statements and of their functions, as one line to store."""
    return " ".join(sorted({*statements, *(statement.function for statement in statements.values())}))


def changed(statements: Mapping[str, Statement], stored: str) -> dict[str, Statement]:
    """The statements that a `stamp` does not cover."""
    known = set(stored.split())
    return {key: each for key, each in statements.items() if key not in known and each.function not in known}


def plain(node: Any, renamed: Mapping[str, int] | None = None, *, deep: bool = True) -> Any:
    """A syntax tree as nested lists that are the same in every Python version. Unless `deep`, without its blocks."""
    if isinstance(node, list):
        return [plain(item, renamed) for item in node if not _is_idle(item)]
    if isinstance(node, ast.Raise):
        return "raise"
    if isinstance(node, ast.JoinedStr):  # some Pythons put empty text between the parts
        return [plain(part, renamed) for part in node.values if getattr(part, "value", None) != ""]
    if isinstance(node, ast.Name):
        return (renamed or {}).get(node.id, node.id)
    if isinstance(node, ast.Constant) or not isinstance(node, ast.AST):
        return repr(getattr(node, "value", node))
    skipped = _IDLE_FIELDS if deep else {*_IDLE_FIELDS, *_BLOCKS}
    fields = ((name, value) for name, value in ast.iter_fields(node) if name not in skipped)
    return [
        type(node).__name__,
        *([name, plain(value, renamed)] for name, value in fields if value not in (None, [])),
    ]


def _is_idle(node: Any) -> bool:
    """Whether it is a docstring."""
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _is_implicit(name: str) -> bool:
    return name in ("forward", "backward", "train") or (name.startswith("__") and name != "__repr__")


def _runs_unseen(function: ast.FunctionDef) -> bool:
    """Whether it is compiled or remembered, so that no tracer sees it run. It then counts as a constant."""
    names = (ast.unparse(decorator).partition("(")[0] for decorator in function.decorator_list)
    return any(name.endswith(("jit", "vectorize", "cache")) for name in names)


def _parts(node: ast.AST) -> Iterator[ast.AST]:
    """The nodes below `node`, without annotations, error messages or a class's methods."""
    yield node
    for name, value in () if isinstance(node, ast.Raise) else ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            is_method = isinstance(node, ast.ClassDef) and isinstance(child, ast.FunctionDef)
            if isinstance(child, ast.AST) and name not in _IDLE_FIELDS and not is_method:
                yield from _parts(child)


def _statements(module: str, function: ast.FunctionDef) -> dict[str, Statement]:
    """A function's statements. Each hash covers the one before it, so that a deletion changes one too."""
    stores = (
        part.id
        for part in _parts(function)
        if isinstance(getattr(part, "ctx", None), ast.Store) and isinstance(part, ast.Name)
    )
    arguments = {part.arg for part in _parts(function) if isinstance(part, ast.arg)}
    renamed = {name: number for number, name in enumerate(dict.fromkeys(stores)) if name not in arguments}
    whole, found = _hash(plain(function, renamed), _context(module, list(_parts(function)))), {}

    def header(node: Any) -> str:
        fields = [value for name, value in ast.iter_fields(node) if name not in {*_BLOCKS, *_IDLE_FIELDS}]
        children = (child for value in fields for child in (value if isinstance(value, list) else [value]))
        parts = (
            []
            if isinstance(node, ast.Raise)
            else [part for child in children if isinstance(child, ast.AST) for part in _parts(child)]
        )
        return _hash(plain(node, deep=False), _context(module, parts))

    def visit(parent: Any, above: str) -> None:
        for name in _BLOCKS:
            block, before = [node for node in getattr(parent, name, []) if not _is_idle(node)], above + name
            for node in block:
                own = header(node)
                if not isinstance(node, ast.Raise | ast.match_case):
                    last = node.body[0].lineno - 1 if hasattr(node, "body") else node.end_lineno
                    lines = range(node.lineno, max(last, node.lineno) + 1)
                    found[_hash(function.name, before, own, node is block[-1])] = Statement(
                        _module(module).file, lines, whole
                    )
                visit(node, own)
                before = own

    visit(function, header(function))
    return found


def _context(module: str, parts: Collection[ast.AST]) -> list[str]:
    """What the names in some code stand for: the values of constants, and the names of functions."""
    return [_meaning(target) for part in parts for target in _named(module, part)]


_meanings: dict[Name, str] = {}


def _meaning(target: Name) -> str:
    if target not in _meanings:
        _meanings[target] = target[1]  # a definition may name itself
        for node in _module(target[0]).defined[target[1]]:
            if isinstance(node, ast.ClassDef):
                own = [
                    part.name if isinstance(part, ast.FunctionDef) else plain([part])
                    for part in node.body
                    if not _is_idle(part)
                ]
                shape = [
                    plain(node, deep=False),
                    [part for part in own if not isinstance(part, str) or _is_implicit(part)],
                ]
            elif not isinstance(node, ast.FunctionDef) or _runs_unseen(node):
                shape = plain(node)
            else:
                continue
            _meanings[target] = _hash(_meanings[target], shape, _context(target[0], list(_parts(node))))
    return _meanings[target]


def _named(module: str, node: ast.AST) -> list[Name]:
    """The library's definitions that a name, or an attribute of a module, stands for."""
    if isinstance(node, ast.Name):
        return _resolved((module, node.id))
    if isinstance(node, ast.Attribute) and (inner := _as_module(module, node.value)):
        return _resolved((inner, node.attr))
    return []


def _as_module(module: str, node: ast.AST) -> str | None:
    if isinstance(node, ast.Attribute) and (outer := _as_module(module, node.value)):
        name = f"{outer}.{node.attr}"
    elif isinstance(node, ast.Name) and node.id in _module(module).imported:
        name = ".".join(_module(module).imported[node.id])
    else:
        return None
    return name if _file(name) else None


@cache
def _resolved(name: Name) -> list[Name]:
    if name[0] in _IDLE_MODULES or not _file(name[0]):
        return []
    if name[1] in (module := _module(name[0])).defined:
        return [name]
    if name[1] in module.imported:
        return _resolved(module.imported[name[1]]) if module.imported[name[1]] != name else []
    return []


@cache
def _file(module: str) -> Path | None:
    package, *inner = module.split(".")
    base = project.LIBRARY.joinpath(*inner)
    places = (base / "__init__.py", base.with_suffix(".py")) if package == "assaybook" else ()
    return next(filter(Path.is_file, places), None)


@cache
def _module(name: str) -> _Module:
    module = _Module(str(_file(name)))
    tree = ast.parse(Path(module.file).read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            module.imported |= {
                alias.asname or alias.name: (node.module or "", alias.name) for alias in node.names
            }
    for node in tree.body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            module.defined.setdefault(node.name, []).append(node)
        elif isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign):
            for target in getattr(node, "targets", None) or [node.target]:  # type: ignore[union-attr]
                for part in ast.walk(target):
                    if isinstance(part, ast.Name):
                        module.defined.setdefault(part.id, []).append(node)
    return module


def _hash(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:7]
