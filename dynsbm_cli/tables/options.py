"""What a user may say about how to read a file. None means "work it out"."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

STANDARD_STREAM = Path("-")


class Frame(Protocol):
    """A table in memory, as pandas, Polars and Arrow hold one."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Input = Path | Frame
"""What every reader takes."""


def input_name(given: object) -> str:
    """For messages."""
    if not isinstance(given, Path):
        return f"the {type(given).__name__}"
    return "standard input" if str(given) == "-" else str(given)


@dataclass(frozen=True)
class TextOptions:
    """For any table."""

    delimiter: str | None = None
    encoding: str | None = None
    header: bool | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    timezone: str | None = None


@dataclass(frozen=True)
class ReadOptions(TextOptions):
    """For an edge list."""

    source: str | None = None
    target: str | None = None
    time: str | None = None
    weight: str | None = None
    until: str | None = None  # or "none"
    separator: str | None = None  # or "none"
    sheet: str | None = None
    time_unit: Literal["s", "ms", "us", "ns", "serial", "number"] | None = None
    time_format: str | None = None
    window: str | None = None
    start: str | None = None
    end: str | None = None
    empty: Literal["missing", "zero"] | None = None
    directed: bool = False
    bipartite: bool = False
    nodes: Path | None = None
    origin: str | None = None  # a time at which some window starts; set from an earlier run
