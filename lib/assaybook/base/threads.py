"""Work that is many small torch operations. Split over cores, each waits for the slowest, and stalls if one is busy."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import torch


@contextmanager
def one_thread_each() -> Iterator[Callable[..., Iterator[Any]]]:
    """A `map` over as many threads as torch has. Meanwhile torch itself uses one, here and in each of them."""
    count = torch.get_num_threads()
    if count == 1:
        yield map
        return
    torch.set_num_threads(1)
    try:
        with ThreadPoolExecutor(count, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            yield pool.map
    finally:
        torch.set_num_threads(count)
