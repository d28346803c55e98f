"""The one error type for bad input."""

from collections.abc import Iterable
from difflib import get_close_matches

__all__ = ["InputError"]


class InputError(ValueError):
    """An argument, parameter or file cannot be used. The message names the cause.

    It is a `ValueError`. A notebook that raises it ends `assaybook run` with that one line and exit status 2; see
    :doc:`/book/manual/commands`.
    """


def unknown(kind: str, name: object, valid: Iterable[str]) -> InputError:
    """The error for a name that is not among `valid`, with the nearest one that is."""
    names = list(valid)
    nearest = get_close_matches(str(name), names, n=1, cutoff=0.5)
    hint = f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(names) or 'none'}"
    return InputError(f"unknown {kind} {name!r}; {hint}")
