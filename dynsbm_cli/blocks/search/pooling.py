"""A period's snapshots pooled into one static graph."""

from functools import partial
from typing import NamedTuple

import numpy as np

from dynsbm_cli.blocks.model.evidence import Dependence, weight_unit
from dynsbm_cli.blocks.model.graph import Graph
from dynsbm_cli.blocks.search.presence import Present, degrees, present
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.shards import FLAG_BITS, INCOMING, Shard, ShardHandle
from dynsbm_cli.runtime.jit import kernel
from dynsbm_cli.runtime.tasks import map_tasks

_SHARD_ENDS = 30_000  # smaller parts are joined


class PooledGraph(NamedTuple):
    graph: Graph
    nodes: np.ndarray  # the network's number of each of its nodes, rising
    period: range


def pool(
    network: Network,
    period: range,
    dispersion: float = 0.0,
    budget: float = np.inf,
    counts: bool = False,
    repeat_weight: float | None = None,
    among: np.ndarray | None = None,
) -> PooledGraph:
    """The period's ties among its busiest nodes, as many as have about `budget` among them.

    A pair's ties are not independent, so their weight is divided by the root of their number.
    With `counts`, a pair's weight is that number, whichever way the ties point.
    A mask `among` names the nodes instead.
    """
    parts = present(network, period)
    nodes, degree = degrees(parts)
    ties = degree.sum() / 2
    if among is not None:
        nodes = nodes[among[nodes]]
    elif ties > budget:
        order = np.argsort(-degree, kind="stable")
        # Nodes that hold a share of the tie ends have about its square of the ties among them.
        enough = np.searchsorted(np.cumsum(degree[order]), 2 * np.sqrt(budget * ties))
        nodes = nodes[np.sort(order[: enough + 1])]
    place = np.full(network.N, -1, np.int32)
    place[nodes] = np.arange(len(nodes))
    repeats = -1.0 if repeat_weight is None else repeat_weight
    task = partial(_pool_shard, place, len(nodes), counts, repeats)
    shards = _joined(list(map_tasks(task, zip(network.shards, parts, strict=True), local=True)))
    if not counts:
        mean_degree = 2 * ties / max(network.active_counts[period.start : period.stop].sum(), 1)
        unit = np.float32(1 / Dependence(dispersion).share(max(mean_degree, 1)))
        unit *= weight_unit(shards, 1, network.directed) if repeat_weight is None else 1
        for shard in shards:
            shard.weights[:] /= unit
    graph = Graph(
        shards=tuple(ShardHandle(shard.first_node, shard[1:]) for shard in shards),
        node_start=np.arange(len(nodes) + 1),
        snapshot_of=np.zeros(len(nodes), np.uint16),
        elapsed=np.zeros(1, np.int64),
        ways=1 + network.directed,
        ends=sum(len(shard.ties) for shard in shards),
        local=True,
    )
    return PooledGraph(graph, nodes, period)


def _pool_shard(
    place: np.ndarray,
    size: int,
    counts: bool,
    repeat_weight: float,
    part: tuple[ShardHandle, Present],
) -> tuple[np.ndarray, ...]:
    """The degree of each node that has a place, and their ties and weights."""
    shard, placed = part[0].load(), place[part[1].nodes] >= 0
    begin, end = part[1].begin[placed], part[1].end[placed]
    room = (end - begin).sum() + 1
    ties, weights = np.empty(room, np.uint32), np.empty(room, np.float32)
    degree, totals = np.empty(len(begin), np.int64), np.zeros((2 * size, 2), np.float32)
    _pool(shard, begin, end, place, counts, repeat_weight, totals, degree, ties, weights)
    return degree, ties[: degree.sum()], weights[: degree.sum()]


@kernel
def _pool(
    shard: Shard,
    begin: np.ndarray,
    end: np.ndarray,
    place: np.ndarray,
    counts: bool,
    repeat_weight: float,
    totals: np.ndarray,
    degree: np.ndarray,
    pooled: np.ndarray,
    weights: np.ndarray,
) -> None:
    filled, way = 0, 0 if counts else INCOMING
    for node in range(len(begin)):
        first = filled
        for tie in range(np.uint64(begin[node]), np.uint64(end[node])):
            other = place[np.uint64(shard.ties[tie] >> FLAG_BITS)]
            if other >= 0:
                word = pooled[np.uint64(filled)] = np.uint32(
                    other << FLAG_BITS | shard.ties[tie] & way
                )
                pair = np.uint64(word >> 2)
                filled += totals[pair, 0] == 0
                totals[pair, 0] += 1
                totals[pair, 1] += shard.weights[tie] if len(shard.weights) else 1
        for tie in range(np.uint64(first), np.uint64(filled)):
            pair = np.uint64(pooled[tie] >> 2)
            ties, weight = totals[pair, 0], totals[pair, 1]
            worth = np.sqrt(ties) if repeat_weight < 0 else 1 + repeat_weight * (ties - 1)
            weights[tie] = ties if counts else worth * weight / ties
            totals[pair, 0] = totals[pair, 1] = 0
        degree[node] = filled - first


def _joined(parts: list[tuple[np.ndarray, ...]]) -> list[Shard]:
    shards, waiting, first = [], [], 0
    while parts:
        waiting.append(parts.pop(0))
        if sum(len(part[1]) for part in waiting) >= _SHARD_ENDS or not parts:
            degree, ties, weights = map(np.concatenate, zip(*waiting, strict=True))
            size, tie_start = len(degree), np.append(0, np.cumsum(degree))
            chains = np.arange(size + 1), np.zeros(size, np.int32)
            shards += [Shard(first, *chains, tie_start, ties, weights)] * (size > 0)
            waiting, first = [], first + size
    return shards
