"""Running calls on this machine's cores, or on a Dask cluster."""

import asyncio
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
from joblib import Parallel, cpu_count, delayed, parallel_config
from threadpoolctl import threadpool_limits

from assaybook.base.errors import InputError
from assaybook.base.lifetime import end_with
from assaybook.lab import project

Call = tuple[Any, ...]
CONNECT_SECONDS = 10


def as_finished[Result](
    function: Callable[..., Result], calls: Sequence[Call], *, parallel: bool
) -> Iterator[Result]:
    """Yield `function(*call)` for each call as it finishes.

    Parallel calls get one thread each however many workers there are, so even their rounding is the same.
    The others run here in turn, with every core.
    """
    if not calls:
        return
    jobs = int(os.environ.get("ASSAYBOOK_JOBS") or cpu_count())
    if scheduler := os.environ.get("ASSAYBOOK_SCHEDULER"):
        yield from _on_cluster(scheduler, function, calls)
    elif not parallel or jobs == 1:
        with threadpool_limits(1 if parallel else None):
            yield from (function(*call) for call in calls)
    else:
        # loky replaces a worker whose memory has grown, between trials. Its warning would end up on the page.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs were given")
        with parallel_config(
            backend="loky", inner_max_num_threads=1, initializer=end_with, initargs=(os.getpid(),)
        ):
            pool = Parallel(jobs, return_as="generator_unordered", batch_size=1)
        yield from pool(delayed(function)(*call) for call in calls)


def _on_cluster[Result](
    scheduler: str, function: Callable[..., Result], calls: Sequence[Call]
) -> Iterator[Result]:
    with _connect(scheduler) as client:
        import dask
        from distributed import as_completed

        # An array is a task of its own: it is sent once, and the scheduler sends it again if a worker dies.
        sent: dict[int, Any] = {}

        def once(value: Any) -> Any:
            if isinstance(value, np.ndarray):
                return sent.setdefault(id(value), dask.delayed(value, pure=False))
            return {name: once(item) for name, item in value.items()} if isinstance(value, dict) else value

        task = dask.delayed(_on_worker, pure=False)
        graph = [task(project.library_hash(), function, *map(once, call)) for call in calls]
        yield from (future.result() for future in as_completed(client.compute(graph), loop=client.loop))


@contextmanager
def _connect(scheduler: str) -> Iterator[Any]:
    try:
        from distributed import Client

        # A Client waits for ever on a port that is open but not a scheduler's, such as the dashboard's.
        with ThreadPoolExecutor(1) as thread:  # a notebook's own thread already has an event loop
            thread.submit(asyncio.run, _greet(scheduler)).result()
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except ImportError:
        raise InputError("a scheduler needs Dask: install assaybook's `cluster` extra") from None
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler!r}: {error!r}") from None
    with client:
        yield client


async def _greet(scheduler: str) -> None:
    from distributed.comm import connect

    await (await asyncio.wait_for(connect(scheduler), CONNECT_SECONDS)).close()


def _on_worker[Result](source: str, function: Callable[..., Result], *call: Any) -> Result:
    if project.library_hash() != source:
        raise InputError("a Dask worker has other assaybook source code than this machine; install the same")
    with threadpool_limits(1):
        return function(*call)
