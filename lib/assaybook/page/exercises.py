"""The answers to exercises, in the form in which they are stored."""

from typing import Any

import numpy as np

from assaybook.base.errors import InputError
from assaybook.lab import results

PREFIX = "exercise."


def plain_answer(answer: Any) -> Any:
    """A number, truth value or string, or a flat list of them, as JSON. A Series loses its index."""
    value = results.plain(np.asarray(answer, dtype=object).tolist())
    if any(isinstance(item, dict | list) for item in (value if isinstance(value, list) else [value])):
        raise InputError("an answer must be a number, True or False, a string, or a flat list of these")
    return value
