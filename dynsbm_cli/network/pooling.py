"""Several snapshots pooled into one static graph, on a part of the nodes."""

from functools import partial
from typing import Literal

import numpy as np
import pyarrow as pa

from dynsbm_cli.network.network import Network
from dynsbm_cli.network.shards import FLAG_BITS, INCOMING, Shard, ShardHandle
from dynsbm_cli.network.timeline import Timeline
from dynsbm_cli.runtime.jit import kernel

Fold = Literal["all", "training", "held out"]

_FOLDS = 16  # one pair in so many is held out, at all times
_FOLD_RANGES = {"all": (0, _FOLDS), "training": (1, _FOLDS), "held out": (0, 1)}


def degrees(network: Network, times: range) -> np.ndarray:
    """N: each node's ties in `times`, or their capped weight."""
    task = partial(_shard_degrees, times, network.weight_cap or 1.0)
    return np.concatenate(list(network.map_shards(task)))


def _shard_degrees(times: range, cap: float, shard: Shard) -> np.ndarray:
    totals = np.zeros(len(shard.node_start) - 1)
    _add_degrees(shard, times.start, times.stop, cap, totals)
    return totals


@kernel
def _add_degrees(shard: Shard, first: int, last: int, cap: float, totals: np.ndarray) -> None:
    _, node_start, snapshot_of, tie_start, _, weights = shard
    for node in range(len(totals)):
        for node_time in range(node_start[node], node_start[node + 1]):
            if first <= snapshot_of[node_time] < last and len(weights):
                for tie in range(tie_start[node_time], tie_start[node_time + 1]):
                    totals[node] += min(weights[tie], cap)
            elif first <= snapshot_of[node_time] < last:
                totals[node] += tie_start[node_time + 1] - tie_start[node_time]


def busiest(network: Network, times: range, budget: int) -> np.ndarray | None:
    """The busiest nodes, with about `budget` ties among them in `times`; None if all fit."""
    ties = network.tie_counts[times.start : times.stop].sum()
    if ties <= budget:
        return None
    degree = degrees(network, times)
    order = np.argsort(-degree, kind="stable")
    # Nodes that hold a share of the tie ends have about its square of the ties among them.
    ends = np.cumsum(degree[order])
    return np.sort(order[: np.searchsorted(ends, ends[-1] * np.sqrt(budget / ties)) + 1])


def pool(
    network: Network, times: range, nodes: np.ndarray | None = None, fold: Fold = "all"
) -> tuple[Network, np.ndarray]:
    """The ties among `nodes` (rising; by default the active ones) in `times`, and those nodes.

    A pair's weight is divided by the root of its number of ties, which are not independent.
    """
    nodes = np.flatnonzero(degrees(network, times)) if nodes is None else nodes
    place = np.full(network.N, -1, np.int32)
    place[nodes] = np.arange(len(nodes))
    task = partial(_pool_shard, times, place, len(nodes), fold, network.weight_cap or 1.0)
    parts = [part for part in network.map_shards(task) if len(part.node_start) > 1]
    graph = Network(
        ids=pa.nulls(len(nodes)),
        timeline=Timeline.steps(1),
        shards=tuple(ShardHandle(part.first_node, part[1:]) for part in parts),
        tie_counts=np.array([sum(len(part.ties) for part in parts) // 2]),
        active_counts=np.array([sum(len(part.snapshot_of) for part in parts)]),
        directed=network.directed,
        local=True,
        weight_cap=max((float(part.weights.max(initial=1e-15)) for part in parts), default=1.0),
        first_target=network.first_target and int(np.searchsorted(nodes, network.first_target)),
    )
    return graph, nodes


def _pool_shard(
    times: range, place: np.ndarray, size: int, fold: Fold, cap: float, shard: Shard
) -> Shard:
    own = place[shard.first_node : shard.first_node + len(shard.node_start) - 1]
    room = int(np.diff(shard.tie_start[shard.node_start])[own >= 0].sum())
    ties, weights = np.empty(room, np.uint32), np.empty(room, np.float32)
    ends, totals = np.zeros(len(own) + 1, np.int64), np.zeros((2 * size, 2), np.float32)
    bounds = times.start, times.stop, *_FOLD_RANGES[fold]
    _pool(shard, bounds, place, cap, totals, ends, ties, weights)
    degree = np.diff(ends)[own >= 0]
    node_start = np.concatenate([[0], np.cumsum(degree > 0)])
    tie_start = np.concatenate([[0], np.cumsum(degree[degree > 0])])
    snapshot_of = np.zeros(node_start[-1], np.int32)
    first = int(own[own >= 0].min(initial=size))
    kept = slice(ends[-1])
    return Shard(first, node_start, snapshot_of, tie_start, ties[kept].copy(), weights[kept].copy())


@kernel
def _pool(
    shard: Shard,
    bounds: tuple[int, int, int, int],
    place: np.ndarray,
    cap: float,
    totals: np.ndarray,
    ends: np.ndarray,
    pooled: np.ndarray,
    pooled_weights: np.ndarray,
) -> None:
    first_node, node_start, snapshot_of, tie_start, ties, weights = shard
    first, last, first_fold, last_fold = bounds
    count = 0
    for node in range(len(node_start) - 1):
        i = first_node + node
        for node_time in range(node_start[node], node_start[node + (place[i] >= 0)]):
            if not first <= snapshot_of[node_time] < last:
                continue
            for tie in range(np.uint64(tie_start[node_time]), np.uint64(tie_start[node_time + 1])):
                j: int = np.int64(ties[tie] >> FLAG_BITS).item()
                fold = ((min(i, j) * 0x9E3779B1 + max(i, j)) * 0x2545F4914F6CDD1D >> 40) % _FOLDS
                if place[j] >= 0 and first_fold <= fold < last_fold:
                    word = np.uint32(place[j] << FLAG_BITS | ties[tie] & INCOMING)
                    pooled[count] = word
                    count += totals[word >> 2, 0] == 0
                    totals[word >> 2, 0] += 1
                    totals[word >> 2, 1] += min(weights[tie], cap) if len(weights) else 1
        for tie in range(ends[node], count):
            pair = pooled[tie] >> 2
            pooled_weights[tie] = totals[pair, 1] / np.sqrt(totals[pair, 0])
            totals[pair, 0] = totals[pair, 1] = 0
        ends[node + 1] = count
