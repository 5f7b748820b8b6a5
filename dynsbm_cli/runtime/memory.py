"""Refuse work that would exhaust the machine, before it starts."""

from pathlib import Path

import psutil

from dynsbm_cli.runtime.errors import InputError


def require_memory(size: float, purpose: str, remedy: str) -> None:
    """Raise unless `size` bytes are available."""
    available = min(psutil.virtual_memory().available, _container_limit())
    if size > available:
        raise InputError(
            f"{purpose} needs about {size / 1e9:,.1f} GB of memory, and "
            f"{available / 1e9:,.1f} GB are available; {remedy}."
        )


def _container_limit() -> float:
    """In a container, the machine's free memory is not all the process's to take."""
    try:
        return float(Path("/sys/fs/cgroup/memory.max").read_text())
    except OSError, ValueError:
        return float("inf")
