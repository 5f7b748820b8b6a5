"""What every format yields: batches of columns that know where each row came from."""

import csv
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
lazy import pyarrow.compute as pc

from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.reading import names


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


@dataclass(frozen=True)
class Source:
    """One open table."""

    name: str
    facts: dict[str, Any]  # how it is read
    titles: list[str]  # "?" for a column that no header names
    sample: Callable[[int], pa.Array]  # the first values of a column
    batches: Callable[[list[int]], Iterator[Callable[[], Batch]]]  # tasks that read these columns
    supplied: tuple[int, ...] = ()  # the columns that come from its path
    dated_apart: bool = False  # the date in its path tells it from other files

    @property
    def width(self) -> int:
        return len(self.titles)

    @property
    def names(self) -> list[str] | None:
        """None without a header."""
        return self.titles if self.facts.get("header", True) else None

    @property
    def keys(self) -> list[str]:
        return [title if title == "?" else names.key(title) for title in self.titles]

    def words(self, position: int) -> list[str]:
        """The sample as text."""
        if pa.types.is_integer((sample := self.sample(position)).type):
            return [str(number) for number in sample.to_pylist() if number is not None]
        try:
            return [word for word in text_of(sample).to_pylist() if word is not None]
        except pa.ArrowException:  # lists and the like
            return []

    def listing(self) -> str:
        """For messages."""
        if self.names is None:
            return (
                f"no header, and columns 1 to {self.width} (--delimiter {self.facts['delimiter']})"
            )
        return f"the columns {', '.join(self.titles[:20])}{', ...' * (self.width > 20)}"


def text_of(values: pa.Array) -> pa.Array:
    """An instant is written in UTC, which needs no zone files."""
    if pa.types.is_decimal(values.type):  # whose zeros say nothing
        return pc.replace_substring_regex(values.cast(pa.string()), r"\.0+$", "")
    if not getattr(values.type, "tz", None):
        return values if values.type == pa.string() else values.cast(pa.string())
    return pc.binary_join_element_wise(
        text_of(values.view(pa.timestamp(values.type.unit))), "Z", ""
    )


def shown(value: object) -> str:
    """A user's value, for a message."""
    if value is None or value == "":
        return "an empty value"
    text = str(value).encode(errors="replace").decode()
    return f"'{text}'" if len(text) <= 80 else f"'{text[:77]}...'"


@contextmanager
def reading(name: str, *failures: type[Exception]) -> Iterator[None]:
    """Within this block, a library's failure is the file's fault."""
    usual = OSError, EOFError, ValueError, RuntimeError, csv.Error, pa.ArrowTypeError
    try:
        yield
    except InputError:
        raise
    except (*usual, *failures) as error:
        reason = getattr(error, "strerror", None) or str(error).strip().rstrip(".")[:200]
        raise InputError(
            f"Cannot read {name} ({reason}); check its name, and that it is whole."
        ) from None
