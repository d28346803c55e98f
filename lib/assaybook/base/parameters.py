"""Types for a notebook's parameters cell. `assaybook run` checks them before a kernel starts.

A parameter may also be a bool, int, float, str or Literal, a list of one of these, optional (`| None`),
or bounded: `Annotated[int, Ge(10)]`.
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
    "OwnMethod",
    "Positive",
    "Seed",
    "Separator",
]


@dataclass(frozen=True)
class MustExist:
    """Marks a string as the path of a file or folder, relative to where the command was typed."""


@dataclass(frozen=True)
class MustBeDefined:
    """Marks a string as `file.py:name`, the place of a function or class of the user's."""


Count = Annotated[int, Ge(1)]
Seed = Annotated[int, Ge(0)]
Positive = Annotated[float, Gt(0)]
Fraction = Annotated[float, Gt(0), Lt(1)]
ExistingPath = Annotated[str, MustExist()]
OwnMethod = Annotated[str, MustBeDefined()]
# Options of `read_table`, for pages that read the user's tables.
Separator = Literal[",", ";", "|", "tab", "space"]
DecimalMark = Literal[".", ","]
