"""The same `map` on dask.distributed. Shards stay on their workers from one map to the next."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from importlib import import_module
from itertools import count, islice
from typing import Any
from weakref import WeakKeyDictionary

import dynsbm_cli
from dynsbm_cli.runtime.errors import InputError

try:
    from distributed import Client, Future, KilledWorker, LocalCluster
except ImportError:
    raise InputError("--scheduler needs Dask; install dynsbm with its [dask] extra.") from None

_CONNECT_SECONDS, _WORKER_SECONDS, _ATTEMPTS = 4, 20, 5
_LOST = (CancelledError, KilledWorker, OSError)


@contextmanager
def connect(address: str, processes: int) -> Iterator[Cluster]:
    """The cluster at `address`, or for "local" a new one of so many `processes`."""
    with ExitStack() as stack:
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable(logging.CRITICAL)  # Dask logs the troubles that are handled here
        if address == "local":
            local = LocalCluster(
                n_workers=processes,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                memory_limit=0,
                silence_logs=logging.CRITICAL,
            )
            address = stack.enter_context(local).scheduler_address
        try:
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except OSError, ValueError, TypeError:
            raise InputError(
                f"No Dask scheduler answers at {address}; give the address that `dask scheduler` "
                "prints, as tcp://HOST:8786, or local."
            ) from None
        cluster = Cluster(stack.enter_context(client))
        cluster.check_workers()
        yield cluster


class Cluster:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._turn = count()
        self._threads: dict[str, int] = {}  # of each worker
        self._residents: WeakKeyDictionary[Any, tuple[str, Future]] = WeakKeyDictionary()

    def check_workers(self) -> None:
        self._find_workers()
        versions = self._client.run(
            lambda: import_module("dynsbm_cli").__version__, on_error="return"
        )
        if set(map(str, versions.values())) != {dynsbm_cli.__version__}:
            raise InputError(
                f"Not every Dask worker has dynsbm {dynsbm_cli.__version__}; install it on each."
            )

    def _find_workers(self) -> None:
        deadline = time.monotonic() + _WORKER_SECONDS
        while not (running := self._running()):
            if time.monotonic() > deadline:
                if not self._client.nthreads():
                    raise InputError("The scheduler has no workers; start some with `dask worker`.")
                raise InputError(
                    "Every Dask worker is paused for want of memory; give them more "
                    "with `dask worker --memory-limit`, add workers, or leave out --scheduler."
                )
            time.sleep(0.2)
        self._threads = running

    def _running(self) -> dict[str, int]:
        """The threads of each worker that takes tasks. One that is short of memory pauses."""
        workers = self._client.scheduler_info(n_workers=-1)["workers"]
        return {at: it["nthreads"] for at, it in workers.items() if it["status"] == "running"}

    def map(self, task: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
        """Results in order. If a worker is lost, whatever is unfinished is sent again."""
        waiting: deque[Any] = deque()  # items without a result, and their futures so far
        futures: deque[Future] = deque()
        remaining, shared, failures = iter(items), None, 0
        while True:
            try:
                if shared is None:
                    self._find_workers()
                    # The others fetch it: a broadcast never ends if a worker dies during it.
                    shared = self._place(task, next(iter(self._threads)))
                waiting += islice(remaining, max(2 * sum(self._threads.values()) - len(waiting), 0))
                if not waiting:
                    return
                while len(futures) < len(waiting):
                    futures.append(self._submit(shared, waiting[len(futures)]))
                result = self._result(futures[0])
            except _LOST as error:
                shared, failures = None, failures + 1
                futures.clear()
                if failures == _ATTEMPTS or self._client.status != "running":
                    raise ConnectionError(f"the Dask cluster failed: {error}") from None
                continue
            waiting.popleft()
            futures.popleft()
            failures = 0
            yield result

    def _submit(self, task: Future, item: Any) -> Future:
        resident = getattr(item, "resident", False)
        worker, placed = self._residents.get(item, ("", None)) if resident else ("", None)
        if placed is None or worker not in self._threads or placed.status != "finished":
            worker = list(self._threads)[next(self._turn) % len(self._threads)]
            placed = self._place(item, worker)
            if resident:
                self._residents[item] = worker, placed
        pinned = [worker] if resident else None
        return self._client.submit(_call, task, placed, workers=pinned, pure=False)

    def _place(self, value: Any, worker: str) -> Future:
        try:
            return self._client.scatter([value], [worker], hash=False, timeout=_CONNECT_SECONDS)[0]
        except KeyError:  # how the scheduler says that the worker is gone or paused
            raise ConnectionError("a worker was lost") from None

    def _result(self, future: Future) -> Any:
        """A task on a lost or paused worker would wait for it to come back."""
        while not future.done():
            try:
                return future.result(timeout=_CONNECT_SECONDS)
            except TimeoutError:
                if self._threads.keys() - self._running().keys():
                    raise ConnectionError("a worker was lost, or ran out of memory") from None
        return future.result()


def _call(task: Callable[[Any], Any], item: Any) -> Any:
    return task(item)
