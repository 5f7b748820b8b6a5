"""The `--dyads` table: covariates of pairs, fixed or by time."""

import numpy as np

from dynsbm_cli.network.covariates import DyadRows, Dyads, periods
from dynsbm_cli.network.ids import SIDES
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.nodes import find_nodes
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.options import Input
from dynsbm_cli.tables.reading.batch import shown
from dynsbm_cli.tables.reading.node_tables import read_side_table


def read_dyads(given: Input, network: Network, wanted: set[str]) -> tuple[Dyads, int]:
    """The `wanted` columns, and how many rows name a node that the network lacks."""
    table, timeline = read_side_table(given, *SIDES), network.timeline
    others = [name for name in table.columns if name not in (*SIDES, "time")]
    if not (names := tuple(name for name in others if name in wanted)):
        known = ", ".join(map(repr, others[:12])) or "no covariate"
        raise InputError(
            f"No term reads {table.name}, which has {known}; "
            "name a column in a term such as edgecov(COLUMN)."
        )
    ends = np.array([find_nodes(network, table.ids(side), side) for side in SIDES], np.int32)
    unknown = ends.min(0) < 0
    if unknown.all():
        raise InputError(f"No pair in {table.name} is of the network; write ids as the edges do.")
    timed, ends = "time" in table.columns, ends if network.directed else np.sort(ends, axis=0)
    period = periods(timeline, table.ticks(timeline.grid.clock)) if timed else 0 * ends[0]
    order = np.lexsort((ends[1], ends[0], period))
    order = order[(~unknown & (ends[0] != ends[1]))[order]]
    values = np.column_stack([table.numbers(name)[order] for name in names])
    (source, target), period = ends[:, order], period[order]
    again = ~np.diff([source, target, period], prepend=-1).any(0)
    if (clash := again & (np.abs(values - np.roll(values, 1, 0)) > 0).any(1)).any():
        pair = " and ".join(shown(network.ids[end[clash][0]].as_py()) for end in (source, target))
        where = " in one window" * timed + ", whose ties have no direction" * (not network.directed)
        raise InputError(f"{table.name} has two values for {pair}{where}; keep one.")
    rows = DyadRows(source[~again], target[~again], values[~again])
    return Dyads.of(names, period[~again] if timed else None, rows), int(unknown.sum())
