"""What a command adds to its function: where the result goes if the user names no place."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from dynsbm_cli.api.job import input_paths
from dynsbm_cli.tables.options import STANDARD_STREAM
lazy from dynsbm_cli.api.changes import grouped_run
lazy from dynsbm_cli.report.terminal import inert, print_bytes, say

type Function = Callable[..., Any]
type Call = Callable[[Function, dict[str, Any]], None]

NEWS = 3  # the exit status of an alert that has some


def to_folder(function: Function, given: dict[str, Any]) -> None:
    if not given["out"] and not given.get("resume"):
        given["out"] = _folder_for(function, given)
    function(**given)


def _folder_for(function: Function, given: dict[str, Any]) -> Path:
    """Named after the first input and the command."""
    first = next(iter(input_paths(given)), Path("network"))
    first = Path("stdin" if first == STANDARD_STREAM else os.path.abspath(first))
    if first.suffix in (".gz", ".zst", ".bz2", ".xz"):
        first = first.with_suffix("")
    return Path(f"{first.stem}.{function.__name__.replace('_', '-')}")


def to_folder_or_alert(function: Function, given: dict[str, Any]) -> None:
    """An alert says nothing but its news, so that cron mails nothing else."""
    if not given["alert"]:
        to_folder(function, given)
        return
    if not grouped_run(given["edges"]):
        given["out"] = given["out"] or _folder_for(function, given)  # which remembers the looks
    if news := function(**given | {"quiet": True}).info["findings"]:
        if given["json"] or given["out"] == STANDARD_STREAM or not sys.stdout:
            say(*news)
        else:
            print_bytes(f"{inert(line)}\n".encode(errors="backslashreplace") for line in news)
        raise SystemExit(NEWS)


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
