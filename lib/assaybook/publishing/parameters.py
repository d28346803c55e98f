"""A notebook's parameters and presets, read from its cells and checked before any kernel starts."""

import ast
import json
import tokenize
import typing
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal

from assaybook.base import own
from assaybook.base import parameters as types
from assaybook.base.errors import InputError, unknown

TYPES = {name: getattr(types, name) for name in types.__all__} | {
    kind.__name__: kind for kind in (bool, int, float, str, list)
}


@dataclass(frozen=True)
class Parameter:
    """One line of a parameters cell: `name: type = default  # meaning`."""

    name: str
    type: Any
    type_name: str
    default: Any
    meaning: str

    def parse(self, text: str) -> Any:
        """The value that command-line `text` stands for. Its type decides: `007` is 7 only for a number."""
        kinds = [_bare(kind) for kind in _options(self.type)]
        if NoneType in kinds and text.lower() == "none":
            return None
        if lists := [kind for kind in kinds if typing.get_origin(kind) is list]:
            items = text[1:-1] if text.startswith("[") and text.endswith("]") else text
            (item,) = typing.get_args(lists[0])
            parts = [part.strip() for part in items.split(",")] if items.strip() else []
            return self.check([_from_text(item, part) for part in parts])
        return self.check(_from_text(self.type, text))

    def check(self, value: Any) -> Any:
        """`value`, if it has this parameter's type and lies in its range."""
        from pydantic import ConfigDict, TypeAdapter, ValidationError

        try:
            value = TypeAdapter(
                self.type, config=ConfigDict(strict=True, allow_inf_nan=False)
            ).validate_python(value)
        except ValidationError as error:
            first = error.errors()[0]
            reason = first["msg"][0].lower() + first["msg"][1:]
            raise InputError(f"parameter {self.name} cannot be {first['input']!r}: {reason}") from None
        if value == [] and self.default:
            raise InputError(f"parameter {self.name} needs at least one value")
        if value is not None:
            for item in value if isinstance(value, list) else [value]:
                self._require_files(item)
        return value

    def _require_files(self, item: Any) -> None:
        if _is_marked(self.type, types.MustExist) and not (item and Path(item).exists()):
            raise InputError(f"parameter {self.name}: no file or folder {item!r}")
        if _is_marked(self.type, types.MustBeDefined):
            try:
                own.locate(item)
            except InputError as error:
                raise InputError(f"parameter {self.name}: {error}") from None


def _options(kind: Any) -> tuple[Any, ...]:
    return typing.get_args(kind) if typing.get_origin(kind) in (typing.Union, UnionType) else (kind,)


def _bare(kind: Any) -> Any:
    return typing.get_args(kind)[0] if typing.get_origin(kind) is Annotated else kind


def _is_marked(kind: Any, mark: type) -> bool:
    return isinstance(kind, mark) or any(_is_marked(inner, mark) for inner in typing.get_args(kind))


def _from_text(kind: Any, text: str) -> Any:
    """`text` as the first option of `kind` that can read it; otherwise as it is, for `check` to refuse."""
    from pydantic import TypeAdapter, ValidationError

    for option in map(_bare, _options(kind)):
        if typing.get_origin(option) is Literal:
            if matches := [choice for choice in typing.get_args(option) if str(choice) == text]:
                return matches[0]
        elif option in (bool, int, float):
            try:
                return TypeAdapter(option).validate_python(text)
            except ValidationError:
                continue
        elif option is str:
            is_under_home = _is_marked(kind, types.MustExist) and text.startswith("~/")
            return str(Path(text).expanduser()) if is_under_home else text
    return text


@dataclass(frozen=True)
class Interface:
    """What a notebook shows to the command line."""

    title: str
    parameters: dict[str, Parameter]
    presets: dict[str, dict[str, Any]]

    @staticmethod
    def of(path: Path) -> Interface:
        return Interface.of_cells(json.loads(path.read_bytes())["cells"])

    @staticmethod
    def of_cells(cells: list[Any]) -> Interface:
        tagged = {tag: "".join(cell["source"]) for cell in cells for tag in cell["metadata"].get("tags", [])}
        title = "".join(cells[0]["source"]).partition("\n")[0].lstrip("# ")
        presets = ast.literal_eval(tagged["presets"].partition("=")[2].strip()) if "presets" in tagged else {}
        return Interface(
            title, {each.name: each for each in _declared(tagged.get("parameters", ""))}, presets
        )

    def parameter(self, name: str) -> Parameter:
        if name not in self.parameters:
            raise unknown("parameter", name, self.parameters)
        return self.parameters[name]

    def has_own_data(self, values: Mapping[str, Any]) -> bool:
        """Whether these parameters make the page a report on the user's data."""
        return any(
            value and _is_marked(self.parameter(name).type, types.IsOwnData) for name, value in values.items()
        )

    def overrides(self, preset: str | None, assignments: Iterable[str]) -> dict[str, Any]:
        """A preset's values, then the user's `KEY=VALUE`s, all checked."""
        if preset is not None and preset not in self.presets:
            raise unknown("preset", preset, self.presets)
        given: dict[str, Any] = {}
        for name, text in map(split_assignment, assignments):
            if name in given:
                raise InputError(f"parameter {name} is given twice")
            given[name] = self.parameter(name).parse(text)
        chosen = {
            name: value for name, value in self.presets.get(preset or "", {}).items() if name not in given
        }
        if needed := [name for name, value in chosen.items() if value is ...]:
            raise InputError(f"preset {preset} needs " + " ".join(f"-p {name}=..." for name in needed))
        return {name: self.parameter(name).check(value) for name, value in chosen.items()} | given


def split_assignment(assignment: str) -> tuple[str, str]:
    name, equals, text = assignment.partition("=")
    if not equals:
        raise InputError(f"{assignment!r} is not of the form KEY=VALUE")
    return name, text


def _declared(source: str) -> Iterable[Parameter]:
    tokens = tokenize.generate_tokens(iter(source.splitlines(keepends=True)).__next__)
    comments = {
        token.start[0]: token.string.lstrip("# ") for token in tokens if token.type == tokenize.COMMENT
    }
    previous_end = 0
    for line in ast.parse(source).body:
        if not (isinstance(line, ast.AnnAssign) and isinstance(line.target, ast.Name) and line.value):
            raise InputError(
                f"a parameters cell holds only `name: type = literal`, not {ast.unparse(line)!r}"
            )
        type_name, end = ast.unparse(line.annotation), line.end_lineno or line.lineno
        try:
            kind, default = eval(type_name, {"__builtins__": {}}, TYPES), ast.literal_eval(line.value)
        except NameError, ValueError:
            raise InputError(f"{ast.unparse(line)!r} needs a literal and one of {', '.join(TYPES)}") from None
        meaning = " ".join(text for number, text in comments.items() if previous_end < number <= end)
        yield Parameter(line.target.id, kind, type_name, default, meaning)
        previous_end = end
