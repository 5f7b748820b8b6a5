"""What a command adds to its function: where the result goes if the user names no place."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dynsbm_cli.api.job import input_paths
from dynsbm_cli.tables.options import STANDARD_STREAM
lazy from dynsbm_cli.report.terminal import print_bytes

type Function = Callable[..., Any]
type Call = Callable[[Function, dict[str, Any]], None]


def to_folder(function: Function, given: dict[str, Any]) -> None:
    """A run folder named after the first input and the command."""
    if not given["out"] and not given.get("resume"):
        first = next(iter(input_paths(given)), Path("network"))
        first = Path("stdin" if first == STANDARD_STREAM else os.path.abspath(first))
        if first.suffix in (".gz", ".zst", ".bz2", ".xz"):
            first = first.with_suffix("")
        given["out"] = Path(f"{first.stem}.{function.__name__.replace('_', '-')}")
    function(**given)


def to_standard_output(function: Function, given: dict[str, Any]) -> None:
    """The main table as CSV, unless run.json is wanted there."""
    if not given["out"] and not given["json"]:
        given["out"] = STANDARD_STREAM
    function(**given)


def to_text(function: Function, given: dict[str, Any]) -> None:
    """The text that the function returns, on standard output."""
    print_bytes([function(**given).encode(errors="backslashreplace")])


def to_file(ending: str) -> Call:
    """A file named after the run."""

    def call(function: Function, given: dict[str, Any]) -> None:
        function(**given | {"out": given["out"] or Path(given["run"].resolve().name + ending)})

    return call
