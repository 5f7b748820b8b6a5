"""A run: run.json, tables and state, written to a folder and loaded from one."""

import math
import os
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, is_dataclass
from enum import Enum
from pathlib import Path
from typing import Any, Self
lazy import html
lazy import json
lazy from concurrent.futures import ThreadPoolExecutor

lazy import numpy as np
lazy import pyarrow as pa

from dynsbm_cli.tables.files import File, Files, batches_of, unread, whole, write_file
from dynsbm_cli.tables.files import Rows as Rows
from dynsbm_cli.tables.files import Stored as Stored
from dynsbm_cli.tables.options import Input, input_name
lazy from dynsbm_cli.network.grid import Clock, Grid
lazy from dynsbm_cli.network.network import Network
lazy from dynsbm_cli.network.timeline import Tally, Timeline
lazy from dynsbm_cli.tables.folder import (
    FORMAT_VERSION,
    MANIFEST,
    aside,
    check_destination,
    commit,
    not_a_run,
    read_manifest,
    wait_for_writer,
)
lazy from dynsbm_cli.tables.schema import SNAPSHOTS

_NAME_A_RUN = "name a folder that holds a run.json"


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """What a command finds. Each table is a `pyarrow.Table` named as its file: `run.labels`.

    `info` is run.json.
    """

    info: dict[str, Any]
    tables: Mapping[str, Any]  # a run that is loaded or returned has each as a `pa.Table`
    state: Mapping[str, Any] = field(default_factory=dict)
    folder: Path | None = None  # where it was loaded from

    def __getattr__(self, name: str) -> pa.Table:
        tables = vars(self).get("tables", ())
        if name not in tables:
            raise AttributeError(f"The run has no table '{name}'; it has {', '.join(tables)}.")
        return self.tables[name]

    def __reduce__(self) -> tuple[Any, ...]:
        return Run, (self.info, dict(self.tables), dict(self.state))

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.tables]

    @property
    def summary(self) -> list[str]:
        """The lines that the command prints."""
        return self.info.get("summary") or self.info.get("findings", [])

    def __repr__(self) -> str:
        tables = f"Tables: {', '.join(self.tables)}."
        lines = [f"Run of {self.info['command']}", *self.summary, tables]
        return "\n".join(line if line.isprintable() else repr(line)[1:-1] for line in lines)

    def _repr_html_(self) -> str:
        title, *lines = map(html.escape, repr(self).split("\n"))
        # Notebooks would set users' text between dollar signs as a formula.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><b>{title}</b>'
            f'<pre style="white-space: pre-wrap">{"\n".join(lines)}</pre></div>'
        )

    def save(self, folder: str | os.PathLike[str]) -> Self:
        """Write the run folder, as `--out` does."""
        check_destination(Path(folder))
        write_run(self, Path(folder))
        return self

    def batches(
        self, name: str, columns: list[str], block_from: Sequence[Any] = ()
    ) -> Iterator[pa.Table]:
        """A table that may be too large to hold. Parts with none of `block_from` may be skipped."""
        if isinstance(self.tables, Files):
            return self.tables.file(name).batches(columns, "block_from", block_from)
        return batches_of(self.tables[name].select(columns))

    def with_network(self, network: Network) -> Run:
        """Add snapshots.parquet, and the ids and timeline that give meaning to the state."""
        timeline = network.timeline
        snapshots = SNAPSHOTS(
            time=timeline.times,
            status=timeline.status,
            active=network.active_counts,
            ties=network.tie_counts,
        )
        state = {
            "ids": pa.table({"node": network.ids}),
            "starts": pa.table({"time": timeline.starts}),
            "windows": timeline.windows,
        }
        layout = {"first_target": network.first_target, "grid": asdict(timeline.grid)}
        tables = {"snapshots": snapshots, **self.tables}
        return Run(self.info | {"network": layout}, tables, {**state, **self.state})

    @property
    def ids(self) -> pa.Array:
        """The id of each node number in the state."""
        return self.state["ids"]["node"].combine_chunks()

    @property
    def first_target(self) -> int | None:
        return self.info["network"]["first_target"]

    @property
    def timeline(self) -> Timeline:
        stored = self.info["network"]["grid"]
        grid = Grid(**stored | {"clock": Clock(**stored["clock"])})
        starts = self.state["starts"]["time"].combine_chunks()
        status = np.array(self.tables["snapshots"]["status"].to_pylist())
        tally = (
            Tally(*map(np.array, self.state["tally"].columns)) if "tally" in self.state else None
        )
        return Timeline(starts, self.state["windows"], status, grid.seconds, grid, tally)


def write_run(run: Run, folder: Path) -> Run:
    """Put `run` in place of whatever run `folder` holds. Returns it as it is stored."""
    with aside(folder) as new, ThreadPoolExecutor(1) as beside:

        def write(contents: Mapping[str, Any], place: str) -> dict[str, str]:
            files = unread(contents).items()
            return dict(write_file(stored, place + name, new, folder) for name, stored in files)

        state = beside.submit(write, run.state, "state/")
        checksums = dict(sorted((write(run.tables, "") | state.result()).items()))
        listed = {"files": list(checksums), "checksums": checksums | {MANIFEST: seal(run.info)}}
        commit(folder, as_json({"format_version": FORMAT_VERSION} | run.info | listed))
        return load_run(folder)


def seal(info: Mapping[str, Any]) -> str:
    """The checksum of the parts of run.json on which an update builds."""
    facts = [info.get(key) for key in ("input", "network", "model", "history")]
    return f"{zlib.crc32(json.dumps(_plain(facts), sort_keys=True).encode()):08x}"


def in_memory(run: Run) -> Run:
    """`run` with its tables made, and its `info` as run.json would hold it."""
    tables, state = (
        {name: whole(stored) for name, stored in contents.items()}
        for contents in (run.tables, run.state)
    )
    info = {"format_version": FORMAT_VERSION, "files": []} | run.info
    return Run(_plain(info), tables, state)


def run_in(given: Input) -> Run | None:
    """The run that `given` is or names, if it is one."""
    if isinstance(given, Path):
        return load_run(given) if is_run(given) else None
    return given if isinstance(given, Run) else None


def require_run(given: Input) -> Run:
    if run := run_in(given):
        return run
    raise not_a_run(given if isinstance(given, Path) else input_name(given), _NAME_A_RUN)


def load_run(folder: str | os.PathLike[str]) -> Run:
    """The run in `folder`. Its files are opened now, so a later rerun cannot mix with it."""
    folder = Path(folder)
    while True:
        wait_for_writer(folder)
        if (info := read_manifest(folder)) is None:
            raise not_a_run(folder, _NAME_A_RUN)
        files: dict[str, list[File]] = {"": [], "state": []}
        for name in info["files"]:
            with suppress(FileNotFoundError):  # a user may have deleted a large table
                file = File(folder / name, info.get("checksums", {}).get(name))
                files[os.path.dirname(name)].append(file)
        if info == read_manifest(folder):
            return Run(info, Files(folder, files[""]), Files(folder, files["state"]), folder)


def is_run(folder: Path) -> bool:
    return read_manifest(folder) is not None


def as_json(info: Mapping[str, Any]) -> str:
    return json.dumps(_plain(info), indent=2, allow_nan=False) + "\n"


def _plain(value: Any) -> Any:
    """`value` in JSON's types; a number that is not finite becomes null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    elif isinstance(value, Run) or hasattr(value, "__arrow_c_stream__"):
        value = input_name(value)
    elif isinstance(value, pa.Scalar):
        value = value.as_py()
    elif isinstance(value, Enum):
        value = value.value
    elif is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, int | str | None) else str(value)
