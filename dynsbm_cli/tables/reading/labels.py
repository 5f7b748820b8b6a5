"""LABELS: a run folder, or any table of node and label, with a time if labels change."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.ids import simplest, take
from dynsbm_cli.network.limits import MAX_BLOCKS
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.nodes import match_rows
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.options import TextOptions
from dynsbm_cli.tables.reading import names
from dynsbm_cli.tables.reading.batch import Source, shown
from dynsbm_cli.tables.reading.earlier import match_nodes
from dynsbm_cli.tables.reading.node_tables import (
    find_named,
    read_node_table,
    ticks_on,
    with_first_free,
)
from dynsbm_cli.tables.reading.times import calendar_of
from dynsbm_cli.tables.run import Run, is_run, load_run

_FITTING_COMMANDS = ("init", "fit-dpl")


def read_labels(path: Path, options: TextOptions | None = None) -> pa.Table:
    """Columns `node` and `label`, and `time`, `side` and `probability` if the table has them.

    Nodes and labels are int64 or text; a label may be null. Times are timestamps or numbers.
    """
    options = options or TextOptions()
    file = read_node_table(path, options, _columns, "labels")
    table = {"node": file.ids(), "label": file.values("label")}
    if file.is_text:
        table = {name: _as_typed(values) for name, values in table.items()}
    if "time" in file.columns:
        table["time"] = file.times(calendar_of(options, file.columns["time"][0].values.type))
    if file.has_sides():
        table["side"] = file.values("side")
    parts = file.columns.get("probability", [])
    if parts and all(pa.types.is_floating(part.values.type) for part in parts):
        table["probability"] = pa.concat_arrays([part.values for part in parts])
    return pa.table(table)


def read_grouping(path: Path, network: Network) -> Grouping:
    """A row holds until the node's next one, and a node's first holds from the start."""
    folder = path.parent if path.name == "labels.parquet" else path
    run = load_run(folder) if is_run(folder) else None
    if run and run.info["command"] in _FITTING_COMMANDS and "labels" in run.state:
        grouping = _from_state(run, network, str(path))
    else:
        grouping = _from_table(path, network)
        grouping = replace(
            grouping,
            fitted=bool(run and run.info.get("labels_fitted", run.info["command"] == "thergm")),
        )
    if grouping.labels.max() < 0:
        raise InputError(
            f"{path} labels none of the network's nodes, such as {shown(network.ids[0].as_py())}; "
            "name its columns node and label, and write ids as the edge list does."
        )
    return grouping


def _from_state(run: Run, network: Network, name: str) -> Grouping:
    """A fit knows the labels of silent nodes too, which its table leaves out."""
    timeline, nodes = network.timeline, match_nodes(run, network)
    first = timeline.first_from(ticks_on(timeline.grid.clock, run.timeline.times, name))
    latest = np.maximum(np.searchsorted(first, np.arange(network.T), "right") - 1, 0)
    labels, known = np.full((network.T, network.N), -1, np.int16), np.flatnonzero(nodes >= 0)
    for snapshot, stored in enumerate(latest):
        labels[snapshot, nodes[known]] = run.state["labels"][stored, known]
    return Grouping.of_grid(labels, pa.array(np.arange(run.info["K"])), fitted=True)


def _from_table(path: Path, network: Network) -> Grouping:
    import pyarrow.compute as pc

    timeline, clock = network.timeline, network.timeline.grid.clock
    table = read_labels(path, TextOptions(date_order=clock.date_order, timezone=clock.zone))  # type: ignore[arg-type]
    rows, nodes = match_rows(network, table)
    given = table["label"].take(rows)
    label_names = pc.unique(given).drop_null().sort()
    if len(label_names) > MAX_BLOCKS:
        raise InputError(
            f"{path} has {len(label_names):,} different labels, and the limit is {MAX_BLOCKS:,}; "
            "name its column of groups 'label'."
        )
    codes = np.asarray(pc.index_in(given, label_names).fill_null(-1)).astype(np.int16)
    dated = "time" in table.column_names
    ticks = (
        ticks_on(clock, table["time"], str(path))[rows]
        if dated
        else np.full(len(rows), timeline.ticks[0])
    )
    order = np.lexsort((nodes, ticks))
    nodes, ticks, codes = nodes[order], ticks[order], codes[order]
    clashes = np.flatnonzero((np.diff(nodes) == 0) & (np.diff(ticks) == 0) & (np.diff(codes) != 0))
    if clashes.size:
        node = shown(take(network.ids, nodes[clashes[:1]])[0].as_py())
        remedy = (
            "at one time; keep one" if dated else "and no time; keep one, or add a column 'time'"
        )
        raise InputError(f"{path} gives node {node} two labels {remedy}.")
    return Grouping.of_grid(
        _held(network, nodes, timeline.first_from(ticks), codes), label_names, False
    )


def _held(
    network: Network, nodes: np.ndarray, snapshots: np.ndarray, codes: np.ndarray
) -> np.ndarray:
    """T × N labels from rows in order of time."""
    labels = np.empty((network.T, network.N), np.int16)
    current = np.full(network.N, -1, np.int16)
    listed, first = np.unique(nodes, return_index=True)
    current[listed] = codes[first]
    bounds = np.searchsorted(snapshots, np.arange(network.T + 1))
    for snapshot in range(network.T):
        rows = slice(*bounds[snapshot : snapshot + 2])
        moved, last = np.unique(nodes[rows][::-1], return_index=True)
        current[moved] = codes[rows][::-1][last]
        labels[snapshot] = current
    return labels


def _columns(source: Source) -> dict[str, int]:
    wanted = {
        "node": [{"node"}, names.NODES],
        "label": [{"label"}, names.LABELS],
        "time": names.TIMES[:1],
    }
    found = find_named(source, wanted | {role: [{role}] for role in ("side", "probability")})
    if "time" not in found and source.width > 2:
        position = find_named(source, {"time": names.TIMES}).get("time")
        if source.names is None:
            samples = (source.sample(at).to_pylist() for at in range(source.width))
            dated = (at for at, values in enumerate(samples) if names.mostly(names.is_date, values))
            position = next(dated, None)
        found |= {} if position is None else {"time": position}
    return with_first_free(source, found, "node", "label")


def _as_typed(values: pa.Array) -> pa.Array:
    """Take off the guard that `-o -` puts before a formula."""
    if values.type != pa.string():
        return values
    from dynsbm_cli.tables.csv_output import without_guard

    return simplest(without_guard(values))
