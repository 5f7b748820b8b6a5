"""What every function does around its model: check, read, time, and hand over the run."""

import os
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

lazy import numpy as np

from dynsbm_cli import __version__
from dynsbm_cli.api.keywords import Table, Tables, as_input
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.runtime.progress import watched_by
from dynsbm_cli.tables.options import STANDARD_STREAM, ReadOptions, input_name
from dynsbm_cli.tables.run import Rows, Run, Stored, as_json, in_memory, run_in, write_run
lazy from dynsbm_cli.blocks.fit import BlockFit, FitOptions, continue_labels, fit_blocks
lazy from dynsbm_cli.network.grouping import Grouping
lazy from dynsbm_cli.network.limits import check_blocks
lazy from dynsbm_cli.network.network import Network
lazy from dynsbm_cli.report.reading import describe_input
lazy from dynsbm_cli.report.terminal import Bars, Notices, counted, inert, print_bytes, say
lazy from dynsbm_cli.runtime.tasks import workers
lazy from dynsbm_cli.tables.csv_output import csv_blocks
lazy from dynsbm_cli.tables.folder import check_destination, locked
lazy from dynsbm_cli.tables.reading.earlier import windows_of_labels
lazy from dynsbm_cli.tables.reading.edges import read_network
lazy from dynsbm_cli.tables.reading.labels import read_labels
lazy from dynsbm_cli.tables.results.groups import group_state


class Job:
    """One call. `given` holds all its options by name, and `shared` those of api/options.py."""

    def __init__(self, command: str, given: dict[str, Any], shared: dict[str, Any]) -> None:
        self.command, self.given = command, given
        self.seed: int = given.get("seed", 0)
        self.quiet: bool = given.get("quiet", True)
        reading = shared.keys() & {field.name for field in fields(ReadOptions)}
        self.reading = ReadOptions(**{name: shared[name] for name in reading})
        self.info: dict[str, Any] = {}  # for run.json
        self.summary: list[str] = []
        self.network: Network | None = None
        self.fit: BlockFit | None = None  # set if `grouping` had to fit
        self.levels: Sequence[Grouping] = ()
        self.labels_run: Run | None = None  # set if the labels are a run's, whose names they keep
        self._watcher = Notices()
        self._began = time.perf_counter()
        self._timings: dict[str, float] = {}
        resumed = given.get("resume")
        self.out: Path | None = shared.get("out") or (
            resumed if isinstance(resumed, Path) else None
        )
        if self.out == STANDARD_STREAM and given.get("json"):
            raise InputError("--json and -o - both need standard output; leave one out.")
        if not sys.stdout and (
            given.get("json") or STANDARD_STREAM in (self.out, given.get("out"))
        ):
            raise InputError("Standard output is closed; open it, or name a place with --out.")
        if self.out and self.out != STANDARD_STREAM:
            check_destination(self.out, input_paths(given))

    @contextmanager
    def under_way(self) -> Iterator[None]:
        """Open the workers, and show progress unless the job is quiet."""
        with ExitStack() as stack:
            if not self.quiet:
                self._watcher = Bars() if os.isatty(2) else Notices()
                stack.callback(self._watcher.close)
                stack.enter_context(watched_by(self._watcher))
            if self.given.get("resume") is not None and self.out and self.out != STANDARD_STREAM:
                stack.enter_context(locked(self.out))  # so that no other update is overwritten
            stack.enter_context(workers(self.given.get("threads"), self.given.get("scheduler")))
            yield

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        """Add the block's duration to run.json's timings."""
        began = time.perf_counter()
        yield
        self._timings[stage] = self._timings.get(stage, 0) + time.perf_counter() - began

    def read(
        self,
        edges: Tables,
        reading: ReadOptions | None = None,
        count_rows: bool = False,
        keep_rows: bool = False,
    ) -> Network:
        """The network. How it was read goes into the summary and the run."""
        self.reading = reading or self.reading
        if (labels := self.given.get("labels", self.given.get("init"))) is not None:
            self.reading = windows_of_labels(labels, self.reading)
        listed: list[Any] = edges if isinstance(edges, list) else [edges]
        inputs = list(map(as_input, listed))
        with self.timed("read"):
            self.network, self.info["input"] = read_network(
                inputs, self.reading, count_rows, keep_rows
            )
        self.summary += describe_input(self.info["input"])
        return self.network

    def labels(self, labels: Table, network: Network, continued: bool = False) -> Grouping:
        """The groups in a LABELS table or run. Nodes that it lacks are counted in the summary."""
        with self.timed("read"):
            grouping, last = read_labels(as_input(labels), network)
        name, self.labels_run = input_name(as_input(labels)), run_in(as_input(labels))
        lacking = network.N - len(np.unique(grouping.node[grouping.label >= 0]))
        self.info["given_labels"] = {"file": name, "nodes_without_label": lacking}
        note = f"; it lacks {counted(lacking, 'node')}" if lacking else ""
        self.summary.append(f"Labels: {counted(grouping.K, 'group')} from {name}{note}.")
        if continued and grouping.fitted and last < network.T - 1:
            with self.timed("fit"):
                grouping = continue_labels(network, grouping, last + 1)
            self.summary.append(f"They end at {network.timeline.name(last)}; the rest were fitted.")
        return grouping

    def grouping(self, network: Network, K: int | None, labels: Table | None) -> Grouping:
        """The groups that `--labels` gives, or else a fit with `--K` blocks."""
        if labels is not None and K:
            raise InputError("--K and --labels both set the groups; leave one out.")
        if labels is not None:
            grouping = self.labels(labels, network, continued=True)
            check_blocks(network, grouping.K)
        else:
            check_blocks(network, K)
            with self.timed("fit"):
                self.fit = fit_blocks(network, FitOptions(K, seed=self.seed))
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
    ) -> Run:
        """The run, in memory or streamed to `out`. The first table is the main one, for `-o -`."""
        lines = [*summary, *self.summary]
        head = {"command": self.command, "K": None, **self.info, **(info or {}), "summary": lines}
        if self.network and "groups" in tables:
            state = {
                **group_state(self.network, self.fit.levels if self.fit else self.levels),
                **(state or {}),
            }
        run = Run(head | self.provenance(), dict(tables), dict(state or {}))
        if self.network:
            run = run.with_network(self.network)
        return self.deliver(run, next(iter(tables)))

    def deliver(self, run: Run, main_table: str) -> Run:
        """Put `run` where it is wanted, and print its summary."""
        lines, written = run.summary, []
        if self.out == STANDARD_STREAM:
            self.print_table(run.tables[main_table])
            run = in_memory(replace(run, tables={}, state={}))
        elif self.out:
            run = write_run(run, self.out)
            written = [f"Wrote {self.out} in {time.perf_counter() - self._began:.1f} s."]
        else:
            run = in_memory(run)
        if self.given.get("json"):
            self._watcher.close()
            print_bytes([as_json(run.info).encode()])
        self.say(*lines, *written)
        return run

    def say(self, *lines: str) -> None:
        """End the progress bars, and print to standard error unless the job is quiet."""
        self._watcher.close()
        if not self.quiet:
            say(*lines)

    def print_table(self, rows: Rows) -> None:
        self._watcher.close()
        blocks = csv_blocks(rows)
        if os.isatty(1):
            lines = (line for block in blocks for line in block.decode().split("\n")[:-1])
            blocks = (f"{inert(line)}\n".encode() for line in lines)
        print_bytes(blocks)

    def provenance(self) -> dict[str, Any]:
        loaded = [name for name in ("numpy", "numba", "pyarrow", "scipy") if name in sys.modules]
        versions = {"dynsbm": __version__, "python": sys.version.split()[0]}
        timings = self._timings | {"total": time.perf_counter() - self._began}
        return {
            "options": self.given,
            "seed": self.seed,
            "versions": versions | {name: sys.modules[name].__version__ for name in loaded},
            "timings": {stage: round(seconds, 3) for stage, seconds in timings.items()},
        }


def input_paths(given: Mapping[str, Any]) -> list[Path]:
    """Every path among the options but those that are meant to be replaced."""
    values = [value for name, value in given.items() if name not in ("out", "resume")]
    listed = [value if isinstance(value, list | tuple) else [value] for value in values]
    return [item for items in listed for item in items if isinstance(item, Path)]
