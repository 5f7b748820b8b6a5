"""A run: run.json, tables and state, written to a folder and loaded from one."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, is_dataclass, replace
from enum import Enum
from pathlib import Path
from typing import Any, Self
lazy import html
lazy import json

lazy import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.options import Input, input_name
lazy from dynsbm_cli.network.grid import Clock, Grid
lazy from dynsbm_cli.network.network import Network
lazy from dynsbm_cli.network.timeline import Timeline
lazy from dynsbm_cli.tables.folder import (
    FORMAT_VERSION,
    MANIFEST,
    check_destination,
    read_manifest,
    replacing,
)
lazy from dynsbm_cli.tables.schema import SNAPSHOTS

type Rows = pa.Table | Iterable[pa.Table]
"""A table, whole or in at least one batch."""
type Stored = np.ndarray | pa.Table

_ROW_GROUP = 1 << 18
_REPETITIVE = ("label", "block_from", "block_to", "side", "model", "status")


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """What a command finds. Each table is a `pyarrow.Table` named as its file: `run.labels`.

    `info` is run.json.
    """

    info: dict[str, Any]
    tables: Mapping[str, Any]  # `Rows` to write; a loaded run reads a `pa.Table` on first use
    state: Mapping[str, Any] = field(default_factory=dict)  # `Stored`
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

    def batches(self, name: str, columns: list[str], block_from: Any = None) -> Iterator[pa.Table]:
        """A table that may be too large to hold. Parts without `block_from` may be skipped."""
        if isinstance(self.tables, _Files):
            return self.tables.batches(name, columns, block_from)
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
        return Timeline(starts, self.state["windows"], status, grid.seconds, grid)


def write_run(run: Run, folder: Path) -> Run:
    """Put `run` in place of whatever run `folder` holds. Returns it as it is stored."""
    with replacing(folder) as aside:
        for name, rows in run.tables.items():
            write_parquet(rows, aside / f"{name}.parquet")
        for name, stored in run.state.items():
            (aside / "state").mkdir(exist_ok=True)
            if isinstance(stored, pa.Table):
                write_parquet(stored, aside / "state" / f"{name}.parquet")
            else:
                np.save(aside / "state" / f"{name}.npy", stored, allow_pickle=False)
        files = sorted(str(path.relative_to(aside)) for path in aside.rglob("*.*"))
        info = {"format_version": FORMAT_VERSION} | run.info | {"files": files}
        (aside / MANIFEST).write_text(as_json(info))
        return replace(load_run(aside), folder=folder)


def in_memory(run: Run) -> Run:
    """`run` with its tables made, and its `info` as run.json would hold it."""
    tables = {name: pa.concat_tables(batches_of(rows)) for name, rows in run.tables.items()}
    info = {"format_version": FORMAT_VERSION, "files": []} | run.info
    return Run(_plain(info), tables, run.state)


def run_in(given: Input) -> Run | None:
    """The run that `given` is or names, if it is one."""
    if isinstance(given, Path):
        return load_run(given) if is_run(given) else None
    return given if isinstance(given, Run) else None


def require_run(given: Input) -> Run:
    if run := run_in(given):
        return run
    raise InputError(
        f"{input_name(given)} is not a dynsbm run; name a folder that holds a {MANIFEST}."
    )


def load_run(folder: str | os.PathLike[str]) -> Run:
    """The run in `folder`. Its files are opened now, so a later rerun cannot mix with it."""
    folder = Path(folder)
    info = read_manifest(folder)
    if info is None:
        raise InputError(f"{folder} is not a dynsbm run; name a folder that holds a {MANIFEST}.")
    paths = [Path(name) for name in info["files"]]
    tables, state = (
        _Files(folder, [folder / path for path in paths if path.parent == Path(place)])
        for place in (".", "state")
    )
    return Run(info, tables, state, folder)


def is_run(folder: Path) -> bool:
    return read_manifest(folder) is not None


def batches_of(rows: Rows) -> Iterator[pa.Table]:
    for batch in [rows] if isinstance(rows, pa.Table | pa.RecordBatch) else rows:
        yield pa.table(batch) if isinstance(batch, pa.RecordBatch) else batch


def write_parquet(rows: Rows, path: Path) -> None:
    batches = batches_of(rows)
    first = next(batches)
    # Differences are quicker to write than a dictionary, and smaller for sorted numbers.
    deltas = {
        column.name: "DELTA_BINARY_PACKED"
        for column in first.schema
        if pa.types.is_integer(column.type) or pa.types.is_timestamp(column.type)
    }
    settings = {
        "column_encoding": deltas,
        "use_dictionary": [name for name in _REPETITIVE if name not in deltas],
        "write_statistics": ["time", "block_from"],
    }
    with pq.ParquetWriter(path, first.schema, compression="snappy", **settings) as writer:
        writer.write_table(first, _ROW_GROUP)
        for batch in batches:
            writer.write_table(batch, _ROW_GROUP)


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


class _Files(Mapping[str, Any]):
    """Tables or arrays, each read on first use."""

    def __init__(self, folder: Path, paths: list[Path]) -> None:
        self._folder = folder
        self._files = {path: pa.OSFile(str(path)) for path in paths if path.is_file()}
        self._paths = {path.stem: path for path in self._files}
        self._read: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Any:
        if name not in self._read:
            with self._opened(name) as file:
                is_array = self._paths[name].suffix == ".npy"
                self._read[name] = (
                    np.load(file, allow_pickle=False) if is_array else pq.ParquetFile(file).read()
                )
        return self._read[name]

    def batches(self, name: str, columns: list[str], block_from: Any) -> Iterator[pa.Table]:
        with self._opened(name) as file:
            table = pq.ParquetFile(file)
            for part in range(table.num_row_groups):
                if block_from is not None:
                    column = table.schema_arrow.get_field_index("block_from")
                    held = table.metadata.row_group(part).column(column).statistics
                    if held and held.has_min_max and not held.min <= block_from <= held.max:
                        continue
                yield table.read_row_group(part, columns)

    @contextmanager
    def _opened(self, name: str) -> Iterator[pa.OSFile]:
        try:
            yield self._files[self._paths[name]]
        except KeyError, OSError, ValueError, EOFError:
            raise InputError(
                f"The run {self._folder} has no readable '{name}'; name a run of the command "
                "that writes it, or make this one again."
            ) from None

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self._paths else default

    def __contains__(self, name: object) -> bool:
        return name in self._paths

    def __iter__(self) -> Iterator[str]:
        return iter(self._paths)

    def __len__(self) -> int:
        return len(self._paths)
