"""Declaring an option once, as a keyword of a function and a flag of its command."""

import inspect
import operator
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from numbers import Real
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.options import Frame, Input
from dynsbm_cli.tables.run import Run

type Place = str | os.PathLike[str]
type Table = Place | Frame | Run
type Tables = Table | Sequence[Table]


@dataclass(frozen=True)
class Option:
    """What `Annotated` adds to a parameter's type."""

    help: str
    metavar: str | None = None
    panel: str = "Model"  # its heading in the help
    flags: tuple[str, ...] = ()  # if other than the parameter's name
    min: float | None = None
    max: float | None = None
    parse: Callable[[str], Any] | None = None  # reads text, in place of the type


@dataclass(frozen=True)
class Keyword:
    """A parameter, taken apart."""

    name: str
    kind: Any  # its type, without None
    option: Option
    default: Any
    positional: bool

    @classmethod
    def of(cls, parameter: inspect.Parameter) -> Keyword:
        annotation = parameter.annotation
        if get_origin(annotation) is not Annotated:
            annotation = annotation.__value__
        kind, option = get_args(annotation)
        if get_origin(kind) is Union:
            (kind,) = (member for member in get_args(kind) if member is not NoneType)
        positional = parameter.kind is not parameter.KEYWORD_ONLY
        return cls(parameter.name, kind, option, parameter.default, positional)

    @property
    def flag(self) -> str:
        return self.name.upper() if self.positional else f"--{self.name.replace('_', '-')}"

    def checked(self, value: Any) -> Any:
        """`value` as the command line would give it. None stands for the default."""
        if value is None and self.default is not inspect.Parameter.empty:
            return self.default
        try:
            if self.option.parse:
                return self.option.parse(as_text(value))
            value = self._converted(self.kind, value)
        except TypeError, ValueError:
            shown = repr(value) if isinstance(value, str | Real) else f"a {type(value).__name__}"
            raise InputError(f"{self.flag} takes {self._wanted()}, not {shown}.") from None
        low, high = self.option.min, self.option.max
        if not ((low is None or value >= low) and (high is None or value <= high)):
            span = f"from {low:,}" + ("" if high is None else f" to {high:,}")
            raise InputError(f"{self.flag} {value:g} is out of range; give a number {span}.")
        return value

    def _converted(self, kind: Any, value: Any) -> Any:
        if kind is Tables or get_origin(kind) is Sequence:
            member = Table if kind is Tables else get_args(kind)[0]
            items = value if isinstance(value, list | tuple) else [value]
            if kind is Tables and not items:
                raise ValueError
            return [self._converted(member, item) for item in items]
        if get_origin(kind) is Literal or kind is bool:
            choices = get_args(kind) or (False, True)
            return choices[choices.index(value)]
        return _CONVERSIONS[kind](value)

    def _wanted(self) -> str:
        if get_origin(self.kind) is Literal:
            return " or ".join(get_args(self.kind))
        if self.kind in (Table, Tables):
            return "a path, a run, or a pandas, Polars or Arrow table"
        return _WANTED.get(self.kind, "text")


def as_input(table: Table) -> Input:
    """What the readers take."""
    if isinstance(table, str | os.PathLike):
        return Path(table)
    if not isinstance(table, Run) and not hasattr(table, "__arrow_c_stream__"):
        raise TypeError(type(table).__name__)
    return table


def as_text(value: Any) -> str:
    """A number, a time, a length or a list of them, as one would type it."""
    if hasattr(value, "as_py"):  # a cell of an Arrow table
        value = value.as_py()
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, timedelta):
        whole = value.days and value == timedelta(value.days)
        return f"{value.days}d" if whole else f"{value.total_seconds():.15g}s"
    if isinstance(value, list | tuple):
        return ",".join(map(as_text, value))
    if isinstance(value, Iterable) and not isinstance(value, str):
        raise TypeError(type(value).__name__)
    return str(value)


_CONVERSIONS: dict[Any, Callable[[Any], Any]] = {
    int: operator.index,
    float: float,
    str: as_text,
    datetime: lambda value: datetime.fromisoformat(as_text(value)),
    Place: Path,
    Table: as_input,
}
_WANTED = {
    int: "a whole number",
    float: "a number",
    bool: "True or False",
    datetime: "a date",
    Place: "a path",
}
