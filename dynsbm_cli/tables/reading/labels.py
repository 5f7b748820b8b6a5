"""LABELS: a run, or any table of node and label, with a time if labels change."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.ids import simplest
from dynsbm_cli.network.label_rows import frame_of, grouping_of
from dynsbm_cli.network.moments import ticks_on
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.timeline import Timeline
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.csv_output import without_guard
from dynsbm_cli.tables.options import Input, TextOptions, input_name
from dynsbm_cli.tables.reading import names
from dynsbm_cli.tables.reading.batch import Source
from dynsbm_cli.tables.reading.node_tables import (
    find_named,
    read_node_table,
    time_column,
    with_first_free,
)
from dynsbm_cli.tables.reading.times import calendar_of
from dynsbm_cli.tables.run import Run, run_in

_NUMBERING_COMMANDS = ("init", "fit-dpl")  # their labels are 0 to K - 1


class Labels(NamedTuple):
    grouping: Grouping  # after `last`, each node keeps its latest label
    last: int  # the last snapshot that the labels cover; -1 if they end before the first


def read_labels(given: Input, network: Network) -> Labels:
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

    def on(self, network: Network, backdated: bool = True) -> Labels:
        info = self.run.info if self.run else {}
        K = info["K"] if info.get("command") in _NUMBERING_COMMANDS else None
        fitted = bool(K or info.get("labels_fitted", info.get("command") == "thergm"))
        grouping = grouping_of(self.table, self.name, network, K, fitted, backdated)
        return Labels(grouping, self._last_snapshot(network) if self.dated else network.T - 1)

    def frame(self) -> Network:
        """The labels' own nodes and times, with no ties."""
        return frame_of(self.table, self._timeline())

    def _timeline(self) -> Timeline | None:
        return self.run.timeline if self.run and "network" in self.run.info else None

    def _last_snapshot(self, network: Network) -> int:
        """A run's labels reach to the end of its last window, which may be a wider one."""
        timeline, own = network.timeline, self._timeline()
        times = own.following(1) if own else pa.array([pc.max(self.table["time"])])
        end = ticks_on(timeline.grid.clock, times, self.name)[0] + (own is None)
        return int(np.searchsorted(timeline.ticks, end)) - 1


def read_label_table(given: Input, options: TextOptions) -> LabelTable:
    """The labels as they stand, on no network. A simulation's labels are its truth."""
    name = input_name(given)
    if run := run_in(given):
        if not {"labels", "truth"} & set(run.tables):
            raise InputError(f"{name} holds no labels; name a run of fit-dpl, or a table.")
        given = run.tables["labels" if "labels" in run.tables else "truth"]
    elif isinstance(given, Path) and given.name == "labels.parquet":
        run = run_in(given.parent)
    file = read_node_table(given, options, _columns, "labels")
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
