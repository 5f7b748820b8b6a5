"""Rows of `node` and `label`, perhaps with `time` and `side`, set against a network."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dynsbm_cli.network.grid import Clock, Grid
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.ids import SIDES
from dynsbm_cli.network.moments import ticks_on
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.nodes import match_rows
from dynsbm_cli.network.timeline import Timeline
from dynsbm_cli.runtime.errors import InputError


def grouping_of(
    table: pa.Table, name: str, network: Network, K: int | None, fitted: bool, backdated: bool
) -> Grouping:
    """A row holds until the node's next one, and if `backdated` its first holds from the start.

    Given `K`, labels keep their numbers.
    """
    timeline, dated = network.timeline, "time" in table.column_names
    rows, node = match_rows(network, table)
    given = table["label"].take(rows)
    names = distinct(given)
    if not len(names):
        raise InputError(
            f"{name} labels none of the network's nodes, such as '{network.ids[0]}'; name its "
            "columns node and label, and write ids as the edge list does."
        )
    if K and names.type == pa.int64():
        names = pa.array(np.arange(max(K, names[-1].as_py() + 1)))
    label = pc.index_in(given, names).fill_null(-1).to_numpy()
    ticks, step = timeline.ticks[:1], np.zeros(len(rows), np.int32)
    if dated:
        times = distinct(table["time"])
        step = pc.index_in(table["time"], times).to_numpy()[rows]
        ticks = ticks_on(timeline.grid.clock, times, name)
    order = np.argsort(node.astype(np.int64) * len(ticks) + step, kind="stable")
    node, step, label = node[order], step[order], label[order]
    begins, changes = np.diff(node, prepend=-1) != 0, np.diff(label, prepend=-2) != 0
    if (clashes := ~begins & changes & (np.diff(step, prepend=-1) == 0)).any():
        remedy = (
            "at one time; keep one" if dated else "and no time; keep one, or add a column 'time'"
        )
        clash = network.ids[node[clashes.argmax()]]
        raise InputError(f"{name} gives node '{clash}' two labels {remedy}.")
    spells = np.flatnonzero(begins | changes)
    node, since, label = node[spells], timeline.first_from(ticks)[step[spells]], label[spells]
    first = np.flatnonzero(begins[spells])
    before = label[first] if backdated else -1
    node, since, label = (
        np.insert(x, first, new) for x, new in ((node, node[first]), (since, 0), (label, before))
    )
    # Of several rows in one window, the latest holds.
    latest = (np.diff(node, append=-1) != 0) | (np.diff(since, append=-1) != 0)
    kept = latest & (since < network.T)
    return Grouping.of_rows(
        node[kept], since[kept], label[kept], network.N, network.T, names, fitted
    )


def frame_of(table: pa.Table, timeline: Timeline | None) -> Network:
    """A network without ties, of the table's nodes and, unless they are given, its times."""
    sides = [table["node"]]
    if "side" in table.column_names:
        sides = [table["node"].filter(pc.equal(table["side"], side)) for side in SIDES]
    ids = [distinct(side) for side in sides]
    if timeline is None:
        timeline = _timeline(table["time"]) if "time" in table.column_names else Timeline.steps(1)
    none = np.zeros(len(timeline), np.int64)
    first_target = len(ids[0]) if len(ids) > 1 else None
    return Network(pa.concat_arrays(ids), timeline, (), none, none, first_target=first_target)


def node_times_of(table: pa.Table, frame: Network) -> tuple[np.ndarray, np.ndarray]:
    """The node and the snapshot of each row, in a `frame` that has them all."""
    rows, nodes = match_rows(frame, table)
    node = np.empty(len(table), np.int32)
    node[rows] = nodes
    if "time" not in table.column_names:
        return node, np.zeros(len(table), np.int32)
    times = frame.timeline.times
    return node, pc.index_in(table["time"].cast(times.type), times).to_numpy()


def distinct_node_times(table: pa.Table, frame: Network) -> tuple[np.ndarray, ...]:
    """The node, the snapshot and the first row of each, sorted by node and time."""
    node, snapshot = node_times_of(table, frame)
    _, rows = np.unique(node.astype(np.int64) * frame.T + snapshot, return_index=True)
    return node[rows], snapshot[rows], rows


def distinct(column: pa.ChunkedArray) -> pa.Array:
    """The values of a column, sorted."""
    return pc.unique(column).drop_null().sort()


def _timeline(column: pa.ChunkedArray) -> Timeline:
    times, clock = distinct(column), Clock()
    if pa.types.is_timestamp(times.type):
        clock = Clock("date", zone=times.type.tz)
    elif pa.types.is_floating(times.type):
        clock = Clock(digits=6)
    return replace(Timeline.steps(len(times)), starts=times, grid=Grid(clock))
