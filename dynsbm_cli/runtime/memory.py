"""Refuse work that would exhaust the machine, before it starts."""

from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.runtime.machine import available_memory


def require_memory(size: float, purpose: str, remedy: str) -> None:
    """Raise unless `size` bytes are available."""
    available = available_memory()
    if size > available:
        raise InputError(
            f"{purpose} needs about {size / 1e9:,.1f} GB of memory, and "
            f"{available / 1e9:,.1f} GB are available; {remedy}."
        )
