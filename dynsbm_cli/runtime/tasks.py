"""The one way to run in parallel: an ordered `map` on threads, or on a Dask cluster."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, Protocol

from dynsbm_cli.runtime.machine import serial_blas, usable_cores
from dynsbm_cli.runtime.progress import track
lazy from dynsbm_cli.runtime.cluster import connect


class Pool(Protocol):
    def map(self, task: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]: ...


class _Threads:
    def __init__(self, count: int) -> None:
        self.executor = ThreadPoolExecutor(count)
        self.ahead = 2 * count  # bounds the results that wait in memory

    def map(self, task: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        pending: deque[Future] = deque()
        for item in items:
            pending.append(self.executor.submit(task, item))
            if len(pending) > self.ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


class _Pools(threading.local):
    """Only the thread that opened the pools sees them, so a map inside a task runs serially."""

    threads: Pool | None = None
    cluster: Pool | None = None


_pools = _Pools()


@contextmanager
def workers(threads: int | None, scheduler: str | None = None) -> Iterator[None]:
    """Within this block, `map_tasks` uses `threads` threads or the cluster at `scheduler`."""
    threads = threads or usable_cores()
    with ExitStack() as stack:
        stack.enter_context(serial_blas())
        pool = _Threads(threads)
        stack.callback(pool.executor.shutdown, wait=False, cancel_futures=True)
        stack.callback(vars(_pools).clear)
        _pools.threads = pool
        if scheduler:
            _pools.cluster = stack.enter_context(connect(scheduler, threads))
        yield


def map_tasks[Item, Result](
    task: Callable[[Item], Result],
    items: Iterable[Item],
    stage: str | None = None,
    *,
    local: bool = False,
) -> Iterator[Result]:
    """Yield `task(item)` in order, shown as `stage` if one is named.

    Tasks and items must pickle, unless `local` keeps them in this process.
    """
    pool = _pools.threads if local else _pools.cluster or _pools.threads
    total = len(items) if isinstance(items, Sized) else None
    if total == 1 and pool is _pools.threads:
        return map(task, items)  # handing one task to a thread would only cost time
    results = pool.map(task, items) if pool else map(task, items)
    return track(results, stage, total) if stage and pool else results
