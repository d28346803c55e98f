"""The one progress bar, which `assaybook run` passes from the notebook to the terminal."""

from collections.abc import Iterable, Iterator

from tqdm import tqdm


def progress[Item](items: Iterable[Item], description: str, *, total: int | None = None) -> Iterator[Item]:
    """Yield `items`, showing the time left once the loop has run for a second. TQDM_DISABLE=1 hides it."""
    yield from tqdm(items, desc=description, total=total, leave=False, delay=1, mininterval=0.5, ncols=90)
