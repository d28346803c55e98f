"""A hash of a user's own study or method: its code, and the functions, classes and values that it names."""

import ast
import dis
import functools
import inspect
import sys
import sysconfig
import textwrap
from collections.abc import Callable, Iterator, Mapping
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import joblib

from assaybook.base.files import content_hash
from assaybook.lab import project, sources

Reader = Callable[[FunctionType], Any]


def own_code(function: Callable[..., Any]) -> str:
    """The hash that a record keeps, which is the same in every Python version. It is empty for a study of the library.

    Comments and docstrings in the study's own functions do not count.
    """
    return joblib.hash(repr(_described(function, set(), _source))) if is_own(function.__module__) else ""


def running_code(value: Any) -> str:
    """The hash that the cache uses. It is of the code as it was loaded, though its file may have been edited since."""
    described = _described(value, set(), _instructions)
    function = value.func if isinstance(value, functools.partial) else value
    if (module := getattr(function, "__module__", None)) and not is_own(module):
        described = [described, _installed(function, module)]
    return joblib.hash(repr(described))


def _installed(function: Any, module: str) -> list[Any]:
    """What tells an installed function from others of its name: its home, release, code and enclosed values."""
    release = getattr(sys.modules.get(module.partition(".")[0]), "__version__", None)
    if not isinstance(function, FunctionType):
        return [module, release]
    enclosed = dict(inspect.getclosurevars(function).nonlocals)
    return [module, release, _instructions(function), _described(enclosed, set(), _instructions)]


def is_own(module: str | None) -> bool:
    """Whether a module is a notebook, or a file that is neither installed nor the library's."""
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    return module == "__main__" if file is None else _is_own_file(file)


def _is_own_file(file: str) -> bool:
    installed = [
        project.LIBRARY,
        *(Path(sysconfig.get_path(kind)).resolve() for kind in ("stdlib", "purelib")),
    ]
    path = Path(file).resolve()
    return (
        path.is_file() and "site-packages" not in path.parts and not any(map(path.is_relative_to, installed))
    )


def _described(value: Any, seen: set[int], read: Reader) -> Any:
    def each(items: Any) -> list[Any]:
        return [_described(item, seen, read) for item in items]

    if value is None or isinstance(value, bool | int | float | str | bytes):
        return value
    if isinstance(value, Path):
        return [value.name, content_hash(value) if value.is_file() else None]
    if id(value) in seen:
        return "again"
    if isinstance(value, FunctionType | ModuleType | type | list | dict):
        seen.add(id(value))
    if isinstance(value, Mapping):
        return [[repr(name), _described(item, seen, read)] for name, item in value.items()]
    if isinstance(value, list | tuple | set | frozenset):
        return each(sorted(value, key=repr) if isinstance(value, set | frozenset) else value)
    if isinstance(value, functools.partial):
        return each([value.func, value.args, value.keywords])
    if inner := getattr(value, "__wrapped__", None) or getattr(value, "fget", None):
        return _described(inner, seen, read)
    if isinstance(value, ModuleType | FunctionType | type):
        if not is_own(value.__name__ if isinstance(value, ModuleType) else value.__module__):
            return value.__name__
        if isinstance(value, FunctionType):
            return [read(value), _described(_named_by(value), seen, read)]
        members = {
            name: item for name, item in vars(value).items() if callable(item) or not name.startswith("__")
        }
        return each([getattr(value, "__bases__", ()), members])
    if is_own(type(value).__module__):
        return each([type(value), getattr(value, "__dict__", None)])
    try:
        return joblib.hash(value)
    except Exception:  # whatever cannot be pickled, such as an open file
        return type(value).__name__


def _source(function: FunctionType) -> Any:
    try:
        return sources.plain(ast.parse(textwrap.dedent(inspect.getsource(function))))
    except OSError, SyntaxError:  # typed at a prompt, or a lambda in the middle of a statement
        return _instructions(function)


def _instructions(function: FunctionType) -> Any:
    """What a function does, step by step, and the names of its arguments."""
    steps: list[Any] = []
    for code in _codes(function.__code__):
        steps.append(code.co_varnames)
        for step in dis.get_instructions(code):
            operand = sorted(step.argval, key=repr) if isinstance(step.argval, frozenset) else step.argval
            steps.append([step.opname, None if isinstance(operand, CodeType) else operand])
    return steps


def _named_by(function: FunctionType) -> dict[str, Any]:
    """The globals, enclosed variables, defaults and own modules that a function uses."""
    names = sorted({name for code in _codes(function.__code__) for name in code.co_names})
    found = {name: function.__globals__[name] for name in names if name in function.__globals__}
    # An import inside the function leaves only the module's name.
    for step in (step for code in _codes(function.__code__) for step in dis.get_instructions(code)):
        if (
            step.opname == "IMPORT_NAME"
            and step.argval
            and (spec := find_spec(step.argval.partition(".")[0]))
        ):
            found[step.argval] = import_module(step.argval) if _is_own_file(spec.origin or "") else None
    enclosed = inspect.getclosurevars(function).nonlocals
    return found | dict(enclosed) | {"": [function.__defaults__, function.__kwdefaults__]}


def _codes(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _codes(constant)
