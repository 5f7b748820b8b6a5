"""A table of labels as a T × N array, on its own nodes and times, with no edge list."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dynsbm_cli.network.grid import Clock, Grid
from dynsbm_cli.network.ids import SIDES
from dynsbm_cli.network.limits import check_nodes
from dynsbm_cli.network.moments import ticks_on
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.nodes import match_rows, node_columns
from dynsbm_cli.network.timeline import Timeline
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.options import Input, TextOptions, input_name
from dynsbm_cli.tables.reading.batch import shown
from dynsbm_cli.tables.reading.labels import read_label_table
from dynsbm_cli.tables.run import Run, run_in
from dynsbm_cli.tables.schema import LABELS


@dataclass(frozen=True)
class LabelGrid:
    source: str  # for messages
    frame: Network  # the nodes and the times, with no ties
    names: pa.Array
    labels: np.ndarray  # T × N positions in `names`; -1 where the table has no label
    dated: bool
    probability: np.ndarray | None = None  # T × N

    def on(self, network: Network) -> np.ndarray:
        """The labels of another network's nodes and snapshots; each holds until the next."""
        rows, nodes = match_rows(
            network, pa.table(node_columns(self.frame, np.arange(self.frame.N)))
        )
        first = np.zeros(self.frame.T, int)
        if self.dated:
            ticks = ticks_on(network.timeline.grid.clock, self.frame.timeline.times, self.source)
            first = network.timeline.first_from(ticks)
        held = np.full((network.T, network.N), -1, np.int32)
        for t in range(network.T):
            held[t] = held[max(t - 1, 0)]
            for row in self.labels[slice(*np.searchsorted(first, [t, t + 1]))]:
                known = row[rows] >= 0
                held[t, nodes[known]] = row[rows[known]]
        return held

    def tables(self) -> Iterator[pa.Table]:
        """As labels.parquet, in batches of whole snapshots."""
        step = (1 << 20) // self.frame.N + 1
        for first in range(0, self.frame.T, step):
            snapshot, node = np.nonzero(self.labels[first : first + step] >= 0)
            cells = snapshot + first, node
            unknown = self.probability is None
            yield LABELS(
                **node_columns(self.frame, node),
                time=self.frame.timeline.times.take(cells[0]),
                label=self.names.take(self.labels[cells]),
                probability=pa.nulls(len(node)) if unknown else self.probability[cells],  # type: ignore[index]
            )


def read_grid(path: Input, options: TextOptions) -> tuple[LabelGrid, Run | None]:
    """LABELS, and its run if it is one. A simulation's labels are its truth."""
    run = run_in(path)
    table = read_label_table(path, options).table
    return grid_of(table, input_name(path), run), run


def grid_of(table: pa.Table, source: str, run: Run | None = None) -> LabelGrid:
    names, dated = distinct(table["label"]), "time" in table.column_names
    if not len(names):
        raise InputError(f"{source} holds no labels; name its column of groups 'label'.")
    frame = _frame(table, run)
    check_nodes(frame.N)
    grid = LabelGrid(source, frame, names, np.full((frame.T, frame.N), -1, np.int32), dated)
    snapshot, node = cells_of(frame, table)
    codes = pc.index_in(table["label"], names).fill_null(-1).to_numpy()
    grid.labels[snapshot, node] = codes
    clashes = np.flatnonzero(grid.labels[snapshot, node] != codes)
    if clashes.size:
        raise InputError(
            f"{source} gives node {shown(table['node'][int(clashes[0])].as_py())} two labels "
            + (
                "at one time; keep one."
                if dated
                else "and no time; keep one, or add a column 'time'."
            )
        )
    if "probability" not in table.column_names:
        return grid
    probability = np.zeros(grid.labels.shape, np.float32)
    np.maximum.at(probability, (snapshot, node), table["probability"].to_numpy())
    return replace(grid, probability=probability)


def cells_of(frame: Network, table: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    """The snapshot and the node of each row."""
    rows, nodes = match_rows(frame, table)
    node = np.empty(len(table), np.int32)
    node[rows] = nodes
    if "time" not in table.column_names:
        return np.zeros(len(table), np.int32), node
    times = frame.timeline.times
    return pc.index_in(_on_clock(table["time"]).cast(times.type), times).to_numpy(), node


def distinct(column: pa.ChunkedArray) -> pa.Array:
    """The values of a column, sorted."""
    values = pc.unique(column).drop_null()
    return (values.dictionary_decode() if pa.types.is_dictionary(values.type) else values).sort()


def _frame(table: pa.Table, run: Run | None) -> Network:
    sides = [table["node"]]
    if "side" in table.column_names:
        sides = [table["node"].filter(pc.equal(table["side"], side)) for side in SIDES]
    ids = [distinct(side) for side in sides]
    timeline = Timeline.steps(1)
    if run and "network" in run.info:
        timeline = run.timeline
    elif "time" in table.column_names:
        timeline = _timeline(distinct(_on_clock(table["time"])))
    none = np.zeros(len(timeline), np.int64)
    first_target = len(ids[0]) if len(ids) > 1 else None
    return Network(pa.concat_arrays(ids), timeline, (), none, none, first_target=first_target)


def _on_clock(times: pa.ChunkedArray) -> pa.ChunkedArray:
    return times.cast(pa.timestamp("us")) if pa.types.is_date(times.type) else times


def _timeline(times: pa.Array) -> Timeline:
    clock = Clock()
    if pa.types.is_timestamp(times.type):
        clock = Clock("date", zone=times.type.tz)
    elif pa.types.is_floating(times.type):
        clock = Clock(digits=6)
    return replace(Timeline.steps(len(times)), starts=times, grid=Grid(clock))
