"""The answers to exercises: the form in which they are stored, and the check of a student's."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from IPython.display import display

from assaybook.base.errors import InputError, unknown
from assaybook.lab import classroom, results
from assaybook.page.text import listed, literal

__all__ = ["Checker"]

KINDS = {bool: "True or False", int: "a number", float: "a number", str: "a string", list: "a list"}


def plain_answer(answer: Any) -> Any:
    """A number, truth value or string, or a flat list of them, as JSON. A Series loses its index."""
    value = results.plain(np.asarray(answer, dtype=object).tolist())
    if any(isinstance(item, dict | list) for item in (value if isinstance(value, list) else [value])):
        raise InputError("an answer must be a number, True or False, a string, or a flat list of these")
    return value


class Checker:
    """Tells a student whether an answer agrees with the book's, and never what the book's is.

    A student's notebook makes one in its first cells. Taught in :doc:`/book/manual/teaching`.

    Parameters
    ----------
    key
        The sealed answers, which `assaybook classroom` writes into the notebook.
    names
        The notebook's variables, among them its parameters as the student set them.
    """

    def __init__(self, key: str, names: Mapping[str, Any]) -> None:
        content = classroom.unseal(key)
        self._answers = content["answers"]
        self._defaults_left = {
            name: default
            for name, default in content["parameters"].items()
            if results.plain(names.get(name)) != results.plain(default)
        }

    def __call__(self, name: str, answer: Any) -> None:
        """Show the verdict on an answer.

        Parameters
        ----------
        name
            The exercise.
        answer
            The student's answer: a number, truth value or string, or a flat list of them.
        """
        display({"text/markdown": self.verdict(name, answer)}, raw=True)

    def verdict(self, name: str, answer: Any) -> str:
        """Judge an answer.

        Parameters
        ----------
        name
            The exercise.
        answer
            The student's answer: a number, truth value or string, or a flat list of them.

        Returns
        -------
        str
            What to tell the student, as Markdown.
        """
        if name not in self._answers:
            raise unknown("exercise", name, self._answers)
        right, tolerance = self._answers[name]["value"], self._answers[name]["tolerance"]
        if answer is ...:
            return f"No answer yet: set `answer` to {KINDS[type(right)]}, and run this cell again."
        try:
            hint = _fault(plain_answer(answer), right, **tolerance)
        except InputError:
            hint = f"It should be {'a flat list' if isinstance(right, list) else KINDS[type(right)]}."
        if hint is None:
            return "✓ **Right.**"
        if self._defaults_left:
            defaults = listed(literal(f"{name} = {value!r}") for name, value in self._defaults_left.items())
            hint += f" The check assumes {defaults}: put that back, and run the notebook again from the top."
        return f"✗ **Not yet.** {hint.strip()}".strip()


def _fault(given: Any, right: Any, rtol: float, atol: float) -> str | None:
    """None for a right answer; otherwise a hint, which may be empty."""
    if isinstance(given, list) and len(given) == 1 and not isinstance(right, list):
        (given,) = given
    if given == right and isinstance(given, bool) == isinstance(right, bool):
        return None
    if given is None:
        return "Yours is None or NaN."
    if KINDS[type(given)] != KINDS[type(right)]:
        return f"It should be {KINDS[type(right)]}."
    if isinstance(right, list):
        if len(given) != len(right):
            return f"Your list is too {'long' if len(given) > len(right) else 'short'}."
        hits = sum(_fault(*pair, rtol, atol) is None for pair in zip(given, right, strict=True))
        return None if hits == len(right) else f"Entries that are right and in place: {hits} of {len(right)}."
    if isinstance(right, str):
        return None if given.strip().casefold() == right.strip().casefold() else ""
    if isinstance(right, bool):
        return ""
    margin = atol + rtol * abs(right)
    if abs(given - right) <= margin:
        return None
    if abs(right) > 2 * margin and any(abs(given * factor - right) <= margin for factor in (100, 0.01)):
        return "Should it be a fraction or a percentage?"
    return ""
