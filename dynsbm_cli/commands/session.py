"""What every command does around its model: check, read, time, write and sum up."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dynsbm_cli import __version__
from dynsbm_cli.commands.options import RunOptions
from dynsbm_cli.report.terminal import Bars, Notices, counted, inert, say
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.runtime.progress import watched_by
from dynsbm_cli.tables.options import ReadOptions

if TYPE_CHECKING:
    from dynsbm_cli.blocks.fit import BlockFit
    from dynsbm_cli.network.grouping import Grouping
    from dynsbm_cli.network.network import Network
    from dynsbm_cli.tables.run import Rows, Stored

STANDARD_STREAM = Path("-")


@contextmanager
def session(running: RunOptions, default_folder: bool = True) -> Iterator[Session]:
    """Check the destination, then open workers and progress.

    Without `default_folder`, nothing is written unless the user gave `--out`.
    """
    job = Session(running, default_folder)

    import pyarrow as pa

    from dynsbm_cli.runtime.tasks import workers

    threads = running.threads or _usable_cores()
    pa.set_cpu_count(threads)
    pa.set_io_thread_count(threads)
    with ExitStack() as stack:
        if not running.quiet:
            job.watcher = Bars() if os.isatty(2) else Notices()
            stack.callback(job.watcher.close)
            stack.enter_context(watched_by(job.watcher))
        stack.enter_context(workers(threads, running.scheduler))
        yield job


class Session:
    def __init__(self, running: RunOptions, default_folder: bool) -> None:
        from dynsbm_cli.tables.folder import check_destination

        self.running = running
        self.watcher = Notices()
        self.info: dict[str, Any] = {}  # for run.json
        self.summary: list[str] = []
        self.network: Network | None = None
        self.reading = ReadOptions()
        self.fit: BlockFit | None = None  # set if `grouping` had to fit
        self._began = time.perf_counter()
        self._timings: dict[str, float] = {}
        inputs = _input_paths(running.given)
        self.out = running.out or (
            _default_folder(inputs, running.command) if default_folder else None
        )
        if self.out == STANDARD_STREAM and running.json:
            raise InputError("--json and -o - both need standard output; leave one out.")
        if self.out and self.out != STANDARD_STREAM:
            check_destination(self.out, inputs)

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        """Add the block's duration to run.json's timings."""
        began = time.perf_counter()
        yield
        self._timings[stage] = self._timings.get(stage, 0) + time.perf_counter() - began

    def read(self, edges: Sequence[Path], reading: ReadOptions) -> Network:
        """The network. How it was read goes into the summary and the run."""
        from dynsbm_cli.report.reading import describe_input
        from dynsbm_cli.tables.reading.edges import read_network

        if labels := self.running.given.get("labels") or self.running.given.get("init"):
            from dynsbm_cli.tables.reading.earlier import windows_of_labels

            reading = windows_of_labels(labels, reading)
        with self.timed("read"):
            self.network, self.info["input"] = read_network(edges, reading)
        self.reading = reading
        self.summary += describe_input(self.info["input"])
        return self.network

    def labels(self, path: Path, network: Network) -> Grouping:
        """The groups in a LABELS file or run. Nodes that it lacks are counted in the summary."""
        from dynsbm_cli.tables.reading.labels import read_labels

        with self.timed("read"):
            grouping = read_labels(path, network).grouping
        lacking = int((grouping.labels.max(axis=0) < 0).sum())
        self.info["given_labels"] = {"file": path, "nodes_without_label": lacking}
        note = f"; it lacks {counted(lacking, 'node')}" if lacking else ""
        self.summary.append(f"Labels: {counted(grouping.K, 'group')} from {path}{note}.")
        return grouping

    def grouping(self, network: Network, K: int | None, labels: Path | None) -> Grouping:
        """The groups that `--labels` gives, or else a fit with `--K` blocks."""
        from dynsbm_cli.network.limits import check_blocks

        if labels and K:
            raise InputError("--K and --labels both set the groups; leave one out.")
        if labels:
            grouping = self.labels(labels, network)
            check_blocks(network, grouping.K)
        else:
            from dynsbm_cli.blocks.fit import FitOptions, fit_blocks

            check_blocks(network, K)
            with self.timed("fit"):
                self.fit = fit_blocks(network, FitOptions(K, seed=self.running.seed))
            grouping = self.fit.grouping
            chosen = "" if K else ", a number chosen from the data"
            self.summary.append(f"Labels: fitted, with {counted(grouping.K, 'block')}{chosen}.")
        self.info |= {"K": grouping.K, "labels_fitted": grouping.fitted}
        return grouping

    def finish(
        self,
        tables: Mapping[str, Rows],
        info: Mapping[str, Any] | None = None,
        state: Mapping[str, Stored] | None = None,
        summary: Iterable[str] = (),
    ) -> None:
        """Write the run and print the summary. The first table is the main one, for `-o -`."""
        from dynsbm_cli.tables.run import Run, as_json, write_run

        head = {"command": self.running.command, "K": None, **self.info, **(info or {})}
        run = Run(head | self._provenance(), dict(tables), dict(state or {}))
        if self.network:
            run = run.with_network(self.network)
        written = []
        if self.out == STANDARD_STREAM:
            self._print_table(next(iter(tables.values())))
        elif self.out:
            run = write_run(run, self.out)
            written = [f"Wrote {self.out} in {time.perf_counter() - self._began:.1f} s."]
        self.watcher.close()
        if self.running.json:
            print_bytes([as_json(run.info).encode()])
        if not self.running.quiet:
            say(*self.summary, *summary, *written)

    def _print_table(self, rows: Rows) -> None:
        from dynsbm_cli.tables.csv_output import csv_blocks

        self.watcher.close()
        blocks = csv_blocks(rows)
        if os.isatty(1):
            lines = (line for block in blocks for line in block.decode().split("\n")[:-1])
            blocks = (f"{inert(line)}\n".encode() for line in lines)
        print_bytes(blocks)

    def _provenance(self) -> dict[str, Any]:
        loaded = [name for name in ("numpy", "numba", "pyarrow", "scipy") if name in sys.modules]
        versions = {"dynsbm": __version__, "python": sys.version.split()[0]}
        timings = self._timings | {"total": time.perf_counter() - self._began}
        return {
            "options": self.running.given,
            "seed": self.running.seed,
            "versions": versions | {name: sys.modules[name].__version__ for name in loaded},
            "timings": {stage: round(seconds, 3) for stage, seconds in timings.items()},
        }


def print_bytes(blocks: Iterable[bytes]) -> None:
    try:
        sys.stdout.buffer.writelines(blocks)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise SystemExit(0) from None  # as after `| head`: the reader has all that it wants


def _input_paths(given: Mapping[str, Any]) -> list[Path]:
    """Every path on the command line but those that are meant to be replaced."""
    values = [value for name, value in given.items() if name not in ("out", "resume")]
    listed = [value if isinstance(value, list | tuple) else [value] for value in values]
    return [item for items in listed for item in items if isinstance(item, Path)]


def _default_folder(inputs: list[Path], command: str) -> Path:
    if not inputs:
        return Path(f"network.{command}")
    first = Path("stdin" if inputs[0] == STANDARD_STREAM else os.path.abspath(inputs[0]))
    if first.suffix in (".gz", ".zst", ".bz2", ".xz"):
        first = first.with_suffix("")
    return Path(f"{first.stem}.{command}")


def _usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
