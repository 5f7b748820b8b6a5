"""The `--nodes` table: attributes, nodes without ties, and who was there when."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
lazy import pyarrow.compute as pc

from dynsbm_cli.network.covariates import AttributeChanges, Stays, periods
from dynsbm_cli.network.ids import SIDES
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.nodes import match_rows
from dynsbm_cli.network.numbering import Ids
from dynsbm_cli.runtime.errors import InputError
from dynsbm_cli.tables.options import ReadOptions, TextOptions
from dynsbm_cli.tables.reading import names
from dynsbm_cli.tables.reading.batch import Source, shown
from dynsbm_cli.tables.reading.node_tables import (
    find_named,
    read_node_table,
    with_first_free,
)
from dynsbm_cli.tables.reading.values import is_missing


class NodeFile:
    """Read before the edges, so that a fault in it is found at once."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._file = read_node_table(path, TextOptions(), _columns, "nodes")
        self._bipartite = options.bipartite
        self._keys = {"node": self._file.ids()}
        if options.bipartite and self._file.has_sides():
            self._keys["side"] = self._file.values("side")

    def ids(self) -> Iterator[tuple[int, Ids]]:
        """The nodes to add, for each side. Without sides, a bipartite network gains none."""
        nodes = self._keys["node"]
        for side, name in enumerate(SIDES if self._bipartite else SIDES[:1]):
            if "side" in self._keys:
                nodes = self._keys["node"].filter(np.asarray(self._keys["side"]) == name)
            elif self._bipartite:
                return
            yield side, nodes if nodes.type == pa.string() else nodes.to_numpy()

    def attach(self, network: Network) -> tuple[Network, dict[str, Any]]:
        """`network` with its attributes and roster, and the account of the table."""
        rows, nodes = match_rows(network, pa.table(self._keys))
        each = network.map_shards(lambda shard: (shard.node_of(), shard.snapshot_of), local=True)
        seen, when = map(np.concatenate, zip(*each, strict=True))
        tied, listed = (np.bincount(own, minlength=network.N) > 0 for own in (seen, nodes))
        self._check_match(rows, tied & listed)
        roster, overruled, ticks = None, 0, np.zeros(len(rows), np.int64)
        if "time" in self._file.columns:
            ticks = self._file.ticks(network.timeline.grid.clock)[rows]
            said = self._stays(network, ticks, nodes)
            roster = Stays.covering(*map(np.append, said, (seen, when, when + 1), strict=True))
            overruled = int((roster.end - roster.first).sum() - (said.end - said.first).sum())
        order = np.lexsort((ticks, nodes))
        others = [name for name in self._file.columns if name not in (*self._keys, "time")]
        attributes: dict[str, np.ndarray] = {}
        changes: dict[str, AttributeChanges] = {}
        for name in others:
            attributes[name], later = self._attribute(
                network, name, rows[order], nodes[order], ticks[order]
            )
            changes |= {name: later} if len(later.key) else {}
        account = {
            "name": self._file.name,
            "attributes": others,
            "without_ties": int((~tied).sum()),
            "not_listed": int((~listed).sum()),
            "roster": roster is not None,
            "tied_while_absent": overruled,
        }
        return replace(
            network, roster=roster, attributes=attributes, changes=changes, listed=listed
        ), account

    def _check_match(self, rows: np.ndarray, both: np.ndarray) -> None:
        ids = self._keys["node"]
        if not both.any():
            raise InputError(
                f"No id in {self._file.name}, such as {shown(ids[0].as_py())}, has a tie; name "
                "its column of ids 'node', and write them as the edge list does."
            )
        if (unmatched := np.setdiff1d(np.arange(len(ids)), rows)).size:
            raise InputError(
                f"{self._file.name} lists {shown(ids[unmatched[0]].as_py())}, which has no tie to "
                "tell its side; add a column 'side' that says source or target."
            )

    def _stays(self, network: Network, ticks: np.ndarray, nodes: np.ndarray) -> Stays:
        """A snapshot has the roster of its window, or failing that the latest one before it."""
        timeline = network.timeline
        windows, roster = np.unique(timeline.grid.index(ticks), return_inverse=True)
        latest = np.searchsorted(windows, timeline.grid.index(timeline.ticks), "right") - 1
        first, end = (np.searchsorted(latest.clip(0), roster, side) for side in ("left", "right"))
        return Stays.covering(*(column[first < end] for column in (nodes, first, end)))

    def _attribute(
        self, network: Network, name: str, rows: np.ndarray, nodes: np.ndarray, ticks: np.ndarray
    ) -> tuple[np.ndarray, AttributeChanges]:
        """Each node's first value, NaN or "" if it has none, and the values that follow."""
        values, missing = _floats_or_text(self._file.values(name))
        rows, nodes, ticks = (column[~missing[rows]] for column in (rows, nodes, ticks))
        values, again = values[rows], np.diff(nodes, prepend=-1) == 0
        first = np.full(network.N, np.nan if values.dtype.kind == "f" else "", values.dtype)
        first[nodes[~again]] = values[~again]
        new = np.flatnonzero(again & (values != np.roll(values, 1)))
        if (clashes := new[ticks[new] == ticks[new - 1]]).size:
            node = shown(network.ids[nodes[clashes[0]]].as_py())
            raise InputError(f"{self._file.name} gives node {node} two values of {name}; keep one.")
        since = periods(network.timeline, ticks[new])
        return first, AttributeChanges(AttributeChanges.keys(nodes[new], since), values[new])


def _columns(source: Source) -> dict[str, int]:
    found = find_named(
        source, {"node": [{"node"}, names.NODES], "time": [{"time"}], "side": [{"side"}]}
    )
    found = with_first_free(source, found, "node")
    if source.names is None and source.width > 1:
        raise InputError(
            f"{source.name} needs a header that names its columns, as in node,department."
        )
    return found | {
        name: at for at, name in enumerate(source.names or []) if at not in found.values() and name
    }


def _floats_or_text(values: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """The values, and where they are missing."""
    text = values.cast(pa.string())
    missing = is_missing(text)
    try:
        floats = pc.if_else(missing, None, text).cast(pa.float64()).to_numpy(zero_copy_only=False)
        return floats, ~np.isfinite(floats)
    except pa.ArrowInvalid:
        return np.array(text.fill_null("").to_pylist()), missing
