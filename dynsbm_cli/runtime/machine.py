"""The cores and the memory that this process may use, which in a container are not the host's."""

import math
import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from pathlib import Path

lazy import psutil
lazy import pyarrow as pa
lazy from threadpoolctl import threadpool_limits

CGROUPS, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_CACHED = ("active_file", "inactive_file")
BLAS_THREADS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)


def usable_cores() -> int:
    quotas = [*_numbers("", "cpu.max"), *_numbers("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    allowed = [math.ceil(quota / period) for _, (quota, period) in quotas if quota > 0]
    return min([os.process_cpu_count() or 1, *allowed])


def available_memory() -> int:
    """In bytes. Cached files count as used in a control group, but give way."""
    room = [psutil.virtual_memory().available]
    for controller, limit_file, used_file, prefix in (
        ("", "memory.max", "memory.current", ""),
        ("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
    ):
        for group, (limit, used) in _numbers(controller, limit_file, used_file):
            with suppress(OSError, ValueError):
                words = (group / "memory.stat").read_text().split()
                used -= sum(int(words[words.index(prefix + key) + 1]) for key in _CACHED)
            room.append(max(limit - used, 0))
    return min(room)


def _numbers(controller: str, *files: str) -> Iterator[tuple[Path, list[int]]]:
    """From the process's control group and each above it that sets a limit.

    Version 2 has one tree, whose `controller` is "", and version 1 has a tree for each.
    """
    own = Path()
    with suppress(OSError):
        for line in MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if controller in controllers.split(","):
                own = Path(path.lstrip("/"))
    for group in (CGROUPS / controller / level for level in (own, *own.parents)):
        with suppress(OSError, ValueError):  # no such file, or "max"
            yield group, [int(n) for file in files for n in (group / file).read_text().split()]


def size_arrow_pools(threads: int | None) -> None:
    """For a process of our own: Arrow's pools belong to all who share it."""
    threads = threads or usable_cores()
    pa.set_cpu_count(threads)
    pa.set_io_thread_count(threads)


_borrowers, _borrowed, _turn = 0, ExitStack(), threading.Lock()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Threaded BLAS sums in an order that depends on the thread count. The command line asks for
    one thread before BLAS loads; in someone else's process, the last job to end puts theirs back.
    """
    global _borrowers
    with _turn:
        if not _borrowers and any(os.environ.get(name) != "1" for name in BLAS_THREADS):
            import_module("scipy.linalg")  # it brings a BLAS of its own
            _borrowed.enter_context(threadpool_limits(1, "blas"))
        _borrowers += 1
    try:
        yield
    finally:
        with _turn:
            _borrowers -= 1
            if not _borrowers:
                _borrowed.close()
