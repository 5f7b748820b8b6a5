"""The account of a reading, which run.json keeps as `input`."""

from pathlib import Path
from typing import Any

import numpy as np

from dynsbm_cli.network.grid import Clock
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.spelling import lookalikes
from dynsbm_cli.tables.reading.edge_batches import Scan

_MOST_NAMED = 20
_FATES = "read", "used", "repeated", "self_loops", "zero_weight", "outside_range"


def account_of(scan: Scan, network: Network, window_from: str) -> dict[str, Any]:
    options, clock, fates = scan.options, network.timeline.grid.clock, scan.rows.fates
    written = fates.pop("written")
    nodes = options.nodes.absolute() if isinstance(options.nodes, Path) else None
    return {
        "files": scan.files,
        "options": vars(options) | {"nodes": nodes},
        "rows": dict.fromkeys(_FATES, 0) | {fate: n for fate, n in fates.items() if n},
        "rows_as_written": written,
        "unused_weight": scan.unused_weight,
        "node_named_na": network.ids.type == "string" and network.ids.index("NA").as_py() >= 0,
        "lookalike_ids": lookalikes(network.ids),
        "skipped_lines": dict(scan.skipped),
        **extent_of(network),
        "time_unit": clock.unit,
        "date_order": clock.date_order,
        "window_from": window_from,
        "empty": options.empty or "missing",
        "directed": options.directed,
        "bipartite": options.bipartite,
        "weighted": options.weight is not None,
    }


def extent_of(network: Network) -> dict[str, Any]:
    """What the account says of the network, whichever files it came from."""
    timeline = network.timeline
    grid, ticks = timeline.grid, timeline.ticks
    return {
        "nodes": network.N,
        "snapshots": network.T,
        "first": timeline.name(0),
        "last": timeline.name(-1),
        "timezone": grid.clock.zone,
        "window": grid.window,
        "origin": grid.clock.text(grid.origin),
        "empty_windows": _named(grid.clock, _empty_windows(network)),
        "stray_snapshots": _named(grid.clock, ticks[timeline.status == "stray"]),
        "partial_snapshots": _named(grid.clock, ticks[timeline.status == "partial"]),
    }


def _empty_windows(network: Network) -> np.ndarray:
    """Their starts, leaving out the gaps before and after stray snapshots."""
    timeline = network.timeline
    windows = timeline.grid.index(timeline.ticks)
    first, last = windows[timeline.status != "stray"][[0, -1]]
    every, filled = np.arange(first, last + 1), windows[network.tie_counts > 0]
    return timeline.grid.start(np.setdiff1d(every, filled, assume_unique=True))


def _named(clock: Clock, ticks: np.ndarray) -> dict[str, Any]:
    return {"count": len(ticks), "first": list(map(clock.text, ticks[:_MOST_NAMED]))}
