"""Small parts of result sentences."""

import re
from collections.abc import Iterable


def literal(text: object) -> str:
    """Any text, such as a user's file name, in a form that Markdown shows as it is."""
    return re.sub(r"[!-+:-@\[-`{-~]", lambda mark: f"&#{ord(mark[0])};", " ".join(str(text).split()))


def listed(items: Iterable[object], empty: str = "none") -> str:
    """`a, b and c`."""
    *first, last = [str(item) for item in items] or [empty]
    return f"{', '.join(first)} and {last}" if first else last


def counted(count: int, noun: str) -> str:
    """`1 trial`, `1,200 trials`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
