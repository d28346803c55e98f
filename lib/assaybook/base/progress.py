"""The one progress bar, which `assaybook run` passes from the notebook to the terminal."""

from collections.abc import Iterable, Iterator

from tqdm import tqdm

__all__ = ["progress"]


def progress[Item](items: Iterable[Item], description: str, *, total: int | None = None) -> Iterator[Item]:
    """Go through a loop, showing the time left once it has run for a second. TQDM_DISABLE=1 hides the bar.

    Taught in :doc:`/book/manual/contributing`.

    Parameters
    ----------
    items
        What the loop runs over.
    description
        A word or two to stand before the bar.
    total
        How many items there are, if `items` has no length.

    Yields
    ------
    object
        Each item in turn.
    """
    yield from tqdm(items, desc=description, total=total, leave=False, delay=1, mininterval=0.5, ncols=90)
