"""The cores that this process may use."""

import os

lazy import pyarrow as pa


def usable_cores() -> int:
    return os.process_cpu_count() or 1


def size_arrow_pools(threads: int | None) -> None:
    """For a process of our own: Arrow's pools belong to all who share it."""
    pa.set_cpu_count(threads or usable_cores())
    pa.set_io_thread_count(threads or usable_cores())
