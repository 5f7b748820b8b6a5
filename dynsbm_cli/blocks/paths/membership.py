"""The sizes of groups and the flows between them, among those who have arrived and not left."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.presence import memberships


class Flows(NamedTuple):
    """Nodes present in two snapshots running, by their group in each; stayers too.

    Rows are sorted, and none is empty.
    """

    snapshot: np.ndarray  # the later one
    block_from: np.ndarray
    block_to: np.ndarray
    nodes: np.ndarray


@dataclass(frozen=True, eq=False)
class Membership:
    sizes: np.ndarray  # T × K: members present, silent ones too
    sources: np.ndarray | None  # T × K: those on the source side, if the network is bipartite
    flows: Flows


def count_members(network: Network, grouping: Grouping) -> Membership:
    T, K = network.T, grouping.K
    node, label, first, end = memberships(network, grouping)

    def by_snapshot(snapshot: np.ndarray, chosen: np.ndarray | slice) -> np.ndarray:
        cells = snapshot[chosen] * np.int64(K) + label[chosen]
        return np.bincount(cells, minlength=(T + 1) * K).reshape(T + 1, K)[:T]

    def sizes_of(chosen: np.ndarray | slice) -> np.ndarray:
        return np.cumsum(by_snapshot(first, chosen) - by_snapshot(end, chosen), axis=0)

    everyone = np.s_[:]
    sizes = sizes_of(everyone)
    sources = None if network.first_target is None else sizes_of(node < network.first_target)

    stayers = sizes - by_snapshot(first, everyone)
    when, where = np.nonzero(stayers)
    left = np.flatnonzero((node[1:] == node[:-1]) & (first[1:] == end[:-1]))
    moves = (end[left] * np.int64(K) + label[left]) * K + label[left + 1]
    moves, movers = np.unique(moves, return_counts=True)
    cells = np.concatenate([(when * K + where) * K + where, moves])
    order = np.argsort(cells, kind="stable")
    nodes = np.concatenate([stayers[when, where], movers])[order]
    snapshot, block_from, block_to = np.unravel_index(cells[order], (T, K, K))
    return Membership(sizes, sources, Flows(snapshot, block_from, block_to, nodes))
