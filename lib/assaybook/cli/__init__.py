"""The `assaybook` command. It imports no method, so it starts at once."""

import gc
import sys


class CommandError(Exception):
    """A notebook or the book's build failed for a reason other than bad input."""


def start_quickly() -> None:
    """Cut the cost of imports in a process of the command's own: itself, a kernel or the book's builder."""
    # jsonschema, under nbformat and Altair, would compile this optional grammar for IRIs, which neither checks.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    gc.set_threshold(50_000)  # imports make many objects and little garbage
