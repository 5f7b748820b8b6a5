"""Who has ties in a period, at a cost that follows the period's ties and not the whole network."""

from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from dynsbm_cli.blocks.model.graph import first_from
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.shards import ShardHandle
from dynsbm_cli.runtime.tasks import map_tasks

_BRIEF = 1 / 20  # of the history: such periods are many, so an index by time pays

_by_time = WeakKeyDictionary[ShardHandle, tuple[np.ndarray, np.ndarray]]()


class Present(NamedTuple):
    """One shard's nodes that have ties in a period, and where in the shard those lie."""

    nodes: np.ndarray
    begin: np.ndarray
    end: np.ndarray


def present(network: Network, period: range) -> list[Present]:
    return list(map_tasks(partial(_present, period, network.T), network.shards, local=True))


def degrees(parts: list[Present]) -> tuple[np.ndarray, np.ndarray]:
    """The nodes, rising, and the ties of each."""
    nodes, begin, end = map(np.concatenate, zip(*parts, strict=True))
    return nodes, end - begin


def _present(period: range, T: int, handle: ShardHandle) -> Present:
    shard = handle.load()
    if len(period) > _BRIEF * T:
        nodes = np.arange(len(shard.node_start) - 1)
    else:
        if handle not in _by_time:
            order = np.argsort(shard.snapshot_of.astype(np.uint16), kind="stable")
            starts = np.append(0, np.bincount(shard.snapshot_of, minlength=T).cumsum())
            _by_time[handle] = starts, shard.node_of()[order] - shard.first_node
        starts, seen = _by_time[handle]
        nodes = np.sort(seen[starts[period.start] : starts[period.stop]])
        nodes = np.append(nodes[:1], nodes[1:][nodes[1:] != nodes[:-1]]).astype(int)
    places, high = shard.node_start[nodes], shard.node_start[nodes + 1]
    begin = shard.tie_start[first_from(places, high, shard.snapshot_of, period.start)]
    end = shard.tie_start[first_from(places, high, shard.snapshot_of, period.stop)]
    tied = end > begin
    return Present(nodes[tied] + shard.first_node, begin[tied], end[tied])
