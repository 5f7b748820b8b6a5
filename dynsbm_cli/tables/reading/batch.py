"""What every file format yields: batches of columns that know where each row came from."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from dynsbm_cli.runtime.errors import InputError


@dataclass(frozen=True)
class Column:
    values: pa.Array
    place: Callable[[int], str]  # of a row, as in "edges.csv, line 7"

    def cite(self, row: int) -> str:
        """The place and the value."""
        value = self.values[row : row + 1]
        # Python's own times hold neither nanoseconds nor every year.
        plain = np.asarray(value) if pa.types.is_temporal(value.type) else value.to_pylist()
        return f"{self.place(row)} has {shown(None if value.null_count else plain[0])}"

    def refusal(self, row: int, reason: str) -> InputError:
        return InputError(f"{self.cite(row)}, {reason}.")


@dataclass(frozen=True)
class Batch:
    columns: list[Column]
    skipped: dict[str, int] = field(default_factory=dict)  # lines that are no rows, by kind


class Source(Protocol):
    """One open file."""

    name: str
    width: int
    names: list[str] | None  # None without a header

    @property
    def facts(self) -> dict[str, Any]:
        """How it is read."""

    def kind(self, position: int) -> pa.DataType:
        """The type of a column."""

    def sample(self, position: int) -> pa.Array:
        """The first values of a column."""

    def batches(self, positions: list[int]) -> Iterator[Callable[[], Batch]]:
        """For each batch, a task that reads these columns."""


def shown(value: object) -> str:
    """A user's value, for a message."""
    if value is None or value == "":
        return "an empty value"
    text = str(value)
    return f"'{text}'" if len(text) <= 80 else f"'{text[:77]}...'"


@contextmanager
def reading(name: str) -> Iterator[None]:
    """Within this block, a failure is the file's fault."""
    try:
        yield
    except (OSError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        reason = getattr(error, "strerror", None) or str(error).strip().rstrip(".")
        raise InputError(
            f"Cannot read {name} ({reason}); check its name, and that it is whole."
        ) from None
