"""Lines and progress bars on standard error. Users' text is printed, never interpreted."""

import re
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

lazy from rich import progress
lazy from rich.console import Console

from dynsbm_cli.runtime.progress import Watcher

# Control codes, line separators and the marks that reorder text.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


def inert(text: str) -> str:
    """`text` on one line, with anything a terminal would act on spelled out."""
    return _ACTIVE.sub(lambda code: ascii(code[0])[1:-1], text)


def say(*lines: str) -> None:
    """Print to standard error. A closed one is no reason to fail."""
    with suppress(OSError, AttributeError):
        sys.stderr.write("".join(f"{inert(line)}\n" for line in lines))
        sys.stderr.flush()


def print_bytes(blocks: Iterable[bytes]) -> None:
    """Print to standard output, which in a notebook takes only text."""
    if hasattr(sys.stdout, "buffer"):
        sys.stdout.buffer.writelines(blocks)
    else:
        sys.stdout.writelines(block.decode() for block in blocks)
    sys.stdout.flush()


def counted(count: int, noun: str) -> str:
    """As in "1 node" and "1,200 nodes"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class Notices(Watcher):
    """For logs: no bars, only the reason for a slow first run."""

    def __init__(self) -> None:
        self._unsaid = threading.Lock()

    def compiling(self) -> None:
        if self._unsaid.acquire(blocking=False):
            say("Compiling for this machine, which makes this run slow; later runs reuse the code.")

    def close(self) -> None:
        """Leave the screen to the summary."""


class Bars(Notices):
    """For terminals: one bar for each stage under way."""

    def __init__(self) -> None:
        super().__init__()
        self._stages: dict[str, Any] = {}
        self._bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._bars.start()
        self._bars.console.show_cursor()  # a killed process could not bring it back

    def advance(self, stage: str, done: int, total: int | None) -> None:
        if stage not in self._stages:
            self._stages[stage] = self._bars.add_task(inert(stage), total=total)
        self._bars.update(self._stages[stage], completed=done, total=total)

    def finish(self, stage: str) -> None:
        if stage in self._stages:
            self._bars.remove_task(self._stages.pop(stage))

    def close(self) -> None:
        if self._bars.live.is_started:
            self._bars.stop()
