"""Small parts of result sentences."""

import re
from collections.abc import Iterable


def literal(text: object) -> str:
    """Make any text safe to put in a sentence.

    Taught in :doc:`/book/manual/contributing`.

    Parameters
    ----------
    text
        Such as a user's file name, or anything that `str` takes.

    Returns
    -------
    str
        The text on one line, in a form that Markdown shows as it is.

    Examples
    --------
    >>> literal("*a*.wav")
    '&#42;a&#42;.wav'
    """
    return re.sub(r"[!-+:-@\[-`{-~]", lambda mark: f"&#{ord(mark[0])};", " ".join(str(text).split()))


def listed(items: Iterable[object], empty: str = "none") -> str:
    """Join some items as a sentence would.

    Taught in :doc:`/book/manual/contributing`.

    Parameters
    ----------
    items
        Anything that `str` takes.
    empty
        What to say if there are none.

    Returns
    -------
    str
        The items, with commas and a last "and".

    Examples
    --------
    >>> listed(["KID", "KAD", "FID"])
    'KID, KAD and FID'
    """
    *first, last = [str(item) for item in items] or [empty]
    return f"{', '.join(first)} and {last}" if first else last


def counted(count: int, noun: str) -> str:
    """A number of things, in the singular or the plural.

    Taught in :doc:`/book/manual/contributing`.

    Parameters
    ----------
    count
        How many.
    noun
        The singular of a noun whose plural ends in s.

    Returns
    -------
    str
        The count and the noun.

    Examples
    --------
    >>> counted(1, "trial"), counted(1200, "trial")
    ('1 trial', '1,200 trials')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
