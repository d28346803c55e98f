"""Types for a notebook's parameters cell. `assaybook run` checks them before a kernel starts.

A parameter may also be a bool, int, float, str or `Literal`, a list of one of these, optional (`int | None`),
or bounded: `Annotated[int, Ge(10)]`, and likewise with `Gt`, `Le` and `Lt`.
"""

from dataclasses import dataclass
from typing import Annotated, Literal

from annotated_types import Ge, Gt, Le, Lt

__all__ = [
    "Annotated",
    "Count",
    "DecimalMark",
    "ExistingPath",
    "Fraction",
    "Ge",
    "Gt",
    "Le",
    "Literal",
    "Lt",
    "OwnData",
    "OwnMethod",
    "Positive",
    "Seed",
    "Separator",
]


@dataclass(frozen=True)
class MustExist:
    """Marks a string as the path of a file or folder, relative to where the command was typed."""


@dataclass(frozen=True)
class IsOwnData:
    """Marks a path as the data that a tool page is to report on."""


@dataclass(frozen=True)
class MustBeDefined:
    """Marks a string as `file.py:name`, the place of a function or class of the user's."""


#: A whole number from 1.
Count = Annotated[int, Ge(1)]
#: A whole number from 0.
Seed = Annotated[int, Ge(0)]
#: A number above 0.
Positive = Annotated[float, Gt(0)]
#: A number above 0 and below 1.
Fraction = Annotated[float, Gt(0), Lt(1)]
#: The path of a file or folder, relative to where the command was typed.
ExistingPath = Annotated[str, MustExist()]
#: An `ExistingPath` to the user's own data. Given one, `assaybook run` makes the page a report on those data.
OwnData = Annotated[str, MustExist(), IsOwnData()]
#: A function or class of the user's, as `file.py:name`. `own_method` loads it.
OwnMethod = Annotated[str, MustBeDefined()]
#: What stands between a table's cells, for `read_table`.
Separator = Literal[",", ";", "|", "tab", "space"]
#: A table's decimal mark, for `read_table`.
DecimalMark = Literal[".", ","]
