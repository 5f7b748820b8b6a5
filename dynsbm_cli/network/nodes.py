"""Between a network's node numbers and the ids, and sides, that users know."""

import numpy as np
import pyarrow as pa

from dynsbm_cli.network.ids import SIDES, positions_in, take
from dynsbm_cli.network.network import Network


def node_columns(network: Network, nodes: np.ndarray) -> dict[str, pa.Array]:
    """The `node` column for these node numbers, and `side` if the network is bipartite."""
    columns = {"node": take(network.ids, nodes)}
    if network.first_target is not None:
        columns["side"] = pa.array(SIDES).take((nodes >= network.first_target).view(np.int8))
    return columns


def find_nodes(network: Network, ids: pa.Array, side: str | None = None) -> np.ndarray:
    """The number of each id, or -1. In a bipartite network, `side` says where to look."""
    first, end = 0, network.N
    if side and network.first_target is not None:
        first, end = (0, network.first_target) if side == SIDES[0] else (network.first_target, end)
    found = positions_in(network.ids[first:end], ids)
    return np.where(found < 0, -1, found + first)


def match_rows(network: Network, table: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    """The rows of `table` that name a node, and those nodes.

    Without a `side` column, an id that stands on both sides of a bipartite network names both.
    """
    rows, nodes = [], []
    for side in [None] if network.first_target is None else SIDES:
        found = find_nodes(network, table["node"], side)
        if side and "side" in table.column_names:
            found[positions_in(pa.array([side]), table["side"]) < 0] = -1
        rows.append(np.flatnonzero(found >= 0))
        nodes.append(found[rows[-1]])
    return np.concatenate(rows), np.concatenate(nodes)
