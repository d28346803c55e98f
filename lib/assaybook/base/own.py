"""A user's own function or class, given as it is or named as `file.py:name`."""

import functools
import hashlib
import importlib.util
import symtable
import sys
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any

lazy import cloudpickle

from assaybook.base.errors import InputError, unknown

__all__ = ["own_method", "own_name"]


def own_method(given: Any) -> Any:
    """The user's kernel, probe, branch or estimator, for a page that sets it beside the paper's.

    Taught in :doc:`/book/manual/own_methods`.

    Parameters
    ----------
    given
        A function or class, or the text `file.py:name`. The file is run as a module, and may import the files
        beside it. A relative path starts at the working folder.

    Returns
    -------
    callable or None
        What `given` names or is; None for None. It can be an argument of a study, whose trials are then computed
        again whenever its code changes.
    """
    if given is None:
        return None
    method = given
    if isinstance(given, str):
        path, name = locate(given)
        method = getattr(_module(path), name, None)
    if not callable(method):
        raise InputError(f"{given!r} is not a function or class")
    return method


def own_name(method: Any) -> str:
    """The name under which a user's method stands in tables and figures.

    Taught in :doc:`/book/manual/own_methods`.

    Parameters
    ----------
    method
        A function, a class, an object of one, or a `functools.partial` of any of these.

    Returns
    -------
    str
        The name of the function or class.

    Examples
    --------
    >>> own_name(functools.partial(max, 0))
    'max'
    """
    if isinstance(method, functools.partial):
        return own_name(method.func)
    return getattr(method, "__name__", type(method).__name__)


def locate(text: str) -> tuple[Path, str]:
    """The file and the name in `file.py:name`, checked without running the file."""
    file, _, name = text.rpartition(":")
    if not file.endswith(".py") or not name.isidentifier():
        raise InputError(f"{text!r} is not of the form file.py:name")
    path = Path(file).expanduser()
    if not path.is_file():
        raise InputError(f"no file {file!r}")
    try:
        symbols = symtable.symtable(path.read_bytes(), file, "exec").get_symbols()  # type: ignore[arg-type]
    except SyntaxError as error:
        raise InputError(f"{file}, line {error.lineno}: {error.msg}") from None
    defined = [symbol.get_name() for symbol in symbols if symbol.is_assigned() or symbol.is_imported()]
    if name not in defined:
        raise unknown(f"name in {file}", name, defined)
    return path.resolve(), name


def _module(path: Path) -> ModuleType:
    """Run a file as it is now. Its module's name is no installed package's, whatever the file is called."""
    name = f"own_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    loader = SourceFileLoader(name, str(path))
    module = importlib.util.module_from_spec(importlib.util.spec_from_loader(name, loader))  # type: ignore[arg-type]
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    sys.modules[name] = module
    # Compiled afresh, since cached bytecode misses an edit of the same size within one second.
    exec(compile(path.read_bytes(), path, "exec"), vars(module))
    cloudpickle.register_pickle_by_value(module)  # workers cannot import it by that name
    return module
