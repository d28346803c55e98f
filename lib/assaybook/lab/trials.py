"""A study is a versioned function; a trial is one call of it, keyed by everything it was given."""

import hashlib
import inspect
import json
import os
import pkgutil
import platform
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from assaybook.base.files import content_hash
from assaybook.base.own import own_name
from assaybook.base.pretrained import identity
from assaybook.lab import project
from assaybook.lab.inputs import Input
from assaybook.lab.own_code import running_code

Function = Callable[..., Mapping[str, Any]]
PACKAGES = ("numpy", "scipy", "sklearn", "numba", "torch", "transformers")
project.library_hash()  # of the code as it is loaded, and not as it may be edited later


@dataclass(frozen=True)
class Study:
    """What `study` notes about a function. The tolerances bound how far a recomputed output may move."""

    name: str
    version: int
    rtol: float
    atol: float
    jumpy: tuple[str, ...] = ()

    @staticmethod
    def of(function: Function) -> Study:
        if not hasattr(function, "study"):
            raise TypeError(f"{function.__name__} needs the @study decorator to run on a grid")
        return function.study


@dataclass(frozen=True)
class Trial:
    """One finished call: its arguments as JSON values, and its outputs as scalars and arrays."""

    study: str
    version: int
    arguments: dict[str, Any]
    outputs: dict[str, Any]
    seconds: float
    environment: dict[str, str]


def study[Decorated: Function](
    *,
    version: int,
    name: str | None = None,
    rtol: float = 1e-4,
    atol: float = 1e-8,
    jumpy: tuple[str, ...] = (),
) -> Callable[[Decorated], Decorated]:
    """Mark a function as one trial of an experiment, so that `grid` can run, cache and record it.

    The function takes keyword arguments, and returns a mapping from names to scalars, strings and arrays.
    Taught in :doc:`/book/manual/contributing`.

    Parameters
    ----------
    version
        Raise it whenever the function's behaviour changes.
    name
        What its records are kept under, such as `"kernels.rejections"`. With one, the function can be renamed or
        moved and still find them. The default is its module and its own name.
    rtol, atol
        A recomputed output may move by `atol + rtol * |recorded|`.
    jumpy
        Patterns, such as `"*eer*"`, of outputs that are not compared. They follow from the others, and jump when
        rounding swaps two values, as an error rate on a few clips does.

    Returns
    -------
    callable
        A decorator, which hands the function back with these notes on it.

    Examples
    --------
    >>> @study(name="coins.toss", version=1)
    ... def toss(*, seed):
    ...     return {"heads": np.random.default_rng(seed).random() < 0.5}
    """

    def mark(function: Decorated) -> Decorated:
        vars(function)["study"] = Study(name or address(function), version, rtol, atol, jumpy)
        return function

    return mark


def address(function: Function) -> str:
    """Where a function stands today, as `module:name`."""
    return f"{function.__module__}:{function.__name__}"


@cache
def library_studies() -> dict[str, Function]:
    """The studies of `assaybook.studies`, by their stable names."""
    found: dict[str, Function] = {}
    for module in pkgutil.iter_modules([project.LIBRARY / "studies"], "assaybook.studies."):
        for value in vars(import_module(module.name)).values():
            if inspect.isfunction(value) and hasattr(value, "study"):
                name = Study.of(value).name
                if found.setdefault(name, value) is not value:
                    raise TypeError(f"{address(value)} and {address(found[name])} are both named {name!r}")
    return found


def with_defaults(function: Function, case: Mapping[str, Any]) -> dict[str, Any]:
    """Every argument of a call, those left to their defaults too."""
    bound = inspect.signature(function).bind(**case)
    bound.apply_defaults()
    return dict(bound.arguments)


def describe(value: Any, seen: dict[Any, Any]) -> Any:
    """An argument as a JSON value, with data and code as their hashes. `seen` spares hashing anything twice."""
    if isinstance(value, Input | Path | np.ndarray):
        which = id(value) if isinstance(value, np.ndarray) else value
        if which not in seen:
            seen[which] = _fingerprint(value)
        return seen[which]
    if isinstance(value, Mapping):
        return {str(name): describe(item, seen) for name, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [describe(item, seen) for item in value]
    if callable(value):
        if id(value) not in seen:
            seen[id(value)] = {"code": own_name(value), "sha256": running_code(value)}
        return seen[id(value)]
    return value.item() if isinstance(value, np.generic) else value


def _fingerprint(value: Input | Path | np.ndarray) -> dict[str, Any]:
    if isinstance(value, Input):
        return {"input": value.name, "sha256": value.sha256}
    if isinstance(value, Path):
        return {"file": value.name, "sha256": content_hash(value)}
    # An object array holds addresses, so it is hashed as text.
    array = np.ascontiguousarray(value.astype(str) if value.dtype.hasobject else value)
    return {"array": [array.dtype.str, *value.shape], "sha256": hashlib.sha256(array.data).hexdigest()}


def leaves(value: Any) -> Iterator[Any]:
    """The scalars, and the descriptions of data, in described arguments."""
    if isinstance(value, list) or (isinstance(value, dict) and "sha256" not in value):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


def named(arguments: Any, *, refresh: bool = False) -> dict[str, str]:
    """The `identity` of each file, folder or downloaded model that these arguments name as plain text."""
    texts = sorted({value for value in leaves(arguments) if isinstance(value, str) and value.strip("./")})
    return {text: found for text in texts if (found := identity(text, refresh=refresh))}


def key(name: str, version: int, arguments: Mapping[str, Any]) -> str:
    """The name under which a trial is stored."""
    return hashlib.sha256(json.dumps([name, version, arguments], sort_keys=True).encode()).hexdigest()[:24]


def perform(function: Function, case: Mapping[str, Any], arguments: dict[str, Any]) -> Trial:
    """Run one trial here, and note how long it took and on what."""
    start = time.perf_counter()
    outputs = {name: _storable(value) for name, value in function(**case).items()}
    seconds = round(time.perf_counter() - start, 3)
    marked = Study.of(function)
    return Trial(marked.name, marked.version, arguments, outputs, seconds, environment())


def _storable(value: Any) -> Any:
    if value is None or type(value) in (bool, int, float, str):
        return value
    array = np.asarray(value)
    if array.dtype.hasobject:
        raise TypeError(f"a study returns scalars, strings and arrays, not {type(value).__name__}")
    return array if array.ndim else array.item()


def environment() -> dict[str, str]:
    """The hardware, and the versions of the numerical packages in use."""
    hardware = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        hardware += f", {torch.cuda.get_device_name()}"
    versions = {name: str(sys.modules[name].__version__) for name in PACKAGES if name in sys.modules}
    return {"hardware": hardware, "python": platform.python_version(), **versions}
