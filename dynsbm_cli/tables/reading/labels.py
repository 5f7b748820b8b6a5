"""LABELS: a run, or any table of node and label, with a time if labels change."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.ids import simplest
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.nodes import match_rows
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.csv_output import without_guard
from dynsbm_cli.tables.options import Input, TextOptions, input_name
from dynsbm_cli.tables.reading import names
from dynsbm_cli.tables.reading.batch import Source, shown
from dynsbm_cli.tables.reading.node_tables import (
    find_named,
    read_node_table,
    ticks_on,
    time_column,
    with_first_free,
)
from dynsbm_cli.tables.reading.times import calendar_of
from dynsbm_cli.tables.run import Run, is_run, load_run

_NUMBERING_COMMANDS = ("init", "fit-dpl")  # their labels are 0 to K - 1


class Labels(NamedTuple):
    grouping: Grouping  # after `last`, each node keeps its latest label
    last: int  # the last snapshot that the labels cover; -1 if they end before the first


def read_labels(given: Input | Run, network: Network) -> Labels:
    """A row holds until the node's next one, and a node's first holds from the start."""
    clock = network.timeline.grid.clock
    options = TextOptions(date_order=clock.date_order, timezone=clock.zone)  # type: ignore[arg-type]
    return read_label_table(given, options).on(network)


@dataclass(frozen=True)
class LabelTable:
    """`node` and `label` as int64 or text, and perhaps `time`, `side` and `probability`."""

    name: str
    table: pa.Table
    run: Run | None = None

    @property
    def dated(self) -> bool:
        return "time" in self.table.column_names

    def on(self, network: Network) -> Labels:
        timeline, info = network.timeline, self.run.info if self.run else {}
        rows, node = match_rows(network, self.table)
        given = self.table["label"].take(rows)
        label_names = pc.unique(given).drop_null().sort()
        if not len(label_names):
            raise InputError(
                f"{self.name} labels none of the network's nodes, such as "
                f"{shown(network.ids[0].as_py())}; name its columns node and label, and write ids "
                "as the edge list does."
            )
        numbered = info.get("command") in _NUMBERING_COMMANDS and given.type == pa.int64()
        if numbered:
            label_names = pa.array(np.arange(max(info["K"], label_names[-1].as_py() + 1)))
        label = pc.index_in(given, label_names).fill_null(-1).to_numpy()
        ticks, step, last = timeline.ticks[:1], np.zeros(len(rows), np.int32), network.T - 1
        if self.dated:
            times = pc.unique(self.table["time"]).sort()
            step = pc.index_in(self.table["time"], times).to_numpy()[rows]
            ticks = ticks_on(timeline.grid.clock, times, self.name)
            last = self._last_snapshot(network, ticks[-1])
        order = np.argsort(node.astype(np.int64) * len(ticks) + step, kind="stable")
        node, step, label = node[order], step[order], label[order]
        begins = np.diff(node, prepend=-1) != 0
        changes = np.diff(label, prepend=-2) != 0
        if (clashes := ~begins & changes & (np.diff(step, prepend=-1) == 0)).any():
            remedy = "at one time; keep one" if self.dated else "and no time; keep one, or add one"
            clash = shown(network.ids[node[clashes.argmax()]].as_py())
            raise InputError(f"{self.name} gives node {clash} two labels {remedy}.")
        spells = np.flatnonzero(begins | changes)
        since = np.where(begins[spells], 0, timeline.first_from(ticks)[step[spells]])
        node, label = node[spells], label[spells]
        # Of several rows in one window, the latest holds.
        kept = (since < network.T) & (np.diff(node, append=-1) | np.diff(since, append=-1) != 0)
        fitted = numbered or bool(info.get("labels_fitted", info.get("command") == "thergm"))
        columns = node[kept], since[kept], label[kept]
        return Labels(Grouping.of_rows(*columns, network.N, network.T, label_names, fitted), last)

    def _last_snapshot(self, network: Network, tick: int) -> int:
        """A run's labels reach to the end of its last window, which may be a wider one."""
        timeline = network.timeline
        if self.run and "network" in self.run.info:
            own = self.run.timeline
            end = own.grid.clock.array(own.grid.start(own.grid.index(own.ticks[-1:]) + 1))
            tick = ticks_on(timeline.grid.clock, end, self.name)[0] - 1
        return int(np.searchsorted(timeline.ticks, tick, "right")) - 1


def read_label_table(given: Input | Run, options: TextOptions) -> LabelTable:
    """The labels as they stand, on no network. A simulation's labels are its truth."""
    name, run = input_name(given), given if isinstance(given, Run) else None
    if isinstance(given, Path) and is_run(given):
        run = load_run(given)
    if run:
        if not {"labels", "truth"} & set(run.tables):
            raise InputError(f"{name} holds no labels; name a run of fit-dpl, or a table.")
        given = run.tables["labels" if "labels" in run.tables else "truth"]
    elif isinstance(given, Path) and given.name == "labels.parquet" and is_run(given.parent):
        run = load_run(given.parent)
    file = read_node_table(given, options, _columns, "labels")  # type: ignore[arg-type]
    table = {"node": file.ids(), "label": file.values("label")}
    if file.is_text:  # take off the guard that `-o -` puts before a formula
        texts = {role: values for role, values in table.items() if values.type == pa.string()}
        table |= {role: simplest(without_guard(values)) for role, values in texts.items()}
    if "time" in file.columns:
        table["time"] = file.times(calendar_of(options, file.columns["time"][0].values.type))
    if file.has_sides():
        table["side"] = file.values("side")
    parts = file.columns.get("probability", [])
    if parts and all(pa.types.is_floating(part.values.type) for part in parts):
        table["probability"] = pa.concat_arrays([part.values for part in parts])
    return LabelTable(name, pa.table(table), run)


def _columns(source: Source) -> dict[str, int]:
    wanted = {
        "node": [{"node"}, names.NODES],
        "label": [{"label"}, names.LABELS],
        "time": names.TIMES[:1],
    }
    found = find_named(source, wanted | {role: [{role}] for role in ("side", "probability")})
    if "time" not in found and source.width > 2:
        # In an org chart, a column of dates with another name is a date of hiring or of birth.
        named = find_named(source, {"time": names.TIMES})
        at = named.get("time") if source.names else time_column(source, found)
        found |= {} if at is None else {"time": at}
    return with_first_free(source, found, "node", "label")
