"""From edge lists to a `Network`, with an account of how every row was read."""

import re
from collections.abc import Sequence
from typing import Any

from dynsbm_cli.network.grid import Clock
from dynsbm_cli.network.moments import settle
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.spelling import list_among
from dynsbm_cli.network.windows import Windowing
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.options import Input, ReadOptions
from dynsbm_cli.tables.reading.batch import shown
from dynsbm_cli.tables.reading.edge_batches import scan_edges
from dynsbm_cli.tables.reading.roster import NodeFile
from dynsbm_cli.tables.reading.times import option_tick
from dynsbm_cli.tables.results.account import account_of


def read_network(
    inputs: Sequence[Input], options: ReadOptions, count_rows: bool = False, keep_rows: bool = False
) -> tuple[Network, dict[str, Any]]:
    """The network, and the account that run.json keeps as `input`."""
    node_file = None if options.nodes is None else NodeFile(options.nodes, options)
    scan = scan_edges(inputs, options)
    title = scan.files[0]["columns"]["time"]["name"] or ""
    days = "date" in title.lower() or bool(re.search(r"(?i)[\d ](d|w|mo|y)", options.window or ""))
    parts = "." in f"{options.window}{options.start}{options.end}{options.origin}"
    clock = settle(scan.rows.moments(), scan.calendar, options.time_unit, days, parts)
    timeline, how = scan.rows.cut(clock, _wishes(options, clock))
    others = node_file.ids() if node_file else []
    network = scan.rows.build(timeline, others, options.directed, count_rows, keep_rows)
    if options.separator is None and (cell := list_among(network.ids)):
        raise InputError(
            f"{shown(cell[0])} looks like a list of ids; give --separator '{cell[1]}' for a tie "
            "with each, or --separator none if it is one id."
        )
    account = account_of(scan, network, how)
    if node_file:
        network, account["node_file"] = node_file.attach(network)
    return network, account


def _wishes(options: ReadOptions, clock: Clock) -> Windowing:
    start, end, origin = (
        option_tick(text, clock, f"--{name}") if (text := getattr(options, name)) else None
        for name in ("start", "end", "origin")
    )
    if start is not None and end is not None and start >= end:
        raise InputError(
            f"--start {options.start} is not before --end {options.end}; swap or mend them."
        )
    origin = start if origin is None else origin
    return Windowing(options.window, origin, start, end, options.empty == "zero")
