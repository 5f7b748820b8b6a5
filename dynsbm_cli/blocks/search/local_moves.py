"""Clusters of a static graph by local moves from singletons (Blondel et al. 2008).

They only propose: modularity finds small, tight groups in any number, and the objective decides.
"""

import numpy as np

from dynsbm_cli.blocks.model.graph import Graph
from dynsbm_cli.blocks.model.sparse import Sparse, Triplets, summed
from dynsbm_cli.network.shards import FLAG_BITS, ShardHandle
from dynsbm_cli.runtime.jit import kernel

_PASSES = 6  # in noise, nodes would go on moving for long
_SETTLED = 0.01  # of the nodes still move


def local_moves(ties: Sparse, rng: np.random.Generator) -> np.ndarray:
    """A cluster for each node."""
    volume = ties.row_sums()
    return _clusters(ties, volume, volume / max(volume.sum(), 1e-300), rng)


def louvain(ties: Sparse, rng: np.random.Generator, resolution: np.ndarray) -> np.ndarray:
    """Local moves, and then moves of whole clusters. At a node's `resolution`, it needs so many
    times the ties that chance would give."""
    volume = ties.row_sums()
    price = volume * resolution / max(volume.sum(), 1e-300)
    labels = names = _clusters(ties, volume, price, rng)
    while len(names) and names.max() + 1 < len(names):
        row, column = np.repeat(names, np.diff(ties.start)), names[ties.column]
        apart = np.flatnonzero(row != column)
        ties = summed(names.max() + 1, Triplets(row[apart], column[apart], ties.value[apart]))
        volume, price = np.bincount(names, volume), np.bincount(names, price)
        names = _clusters(ties, volume, price, rng)
        labels = names[labels]
    return labels


def adjacency(graph: Graph) -> Sparse:
    """Of a static graph."""
    shards = list(map(ShardHandle.load, graph.shards))
    start = np.append(0, np.cumsum(np.concatenate([np.diff(shard.tie_start) for shard in shards])))
    others = np.concatenate([shard.ties for shard in shards])
    others >>= FLAG_BITS
    return Sparse(start, others.view(np.int32), np.concatenate([shard.weights for shard in shards]))


def _clusters(
    ties: Sparse, volume: np.ndarray, price: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    size = len(volume)
    labels, totals, order = np.arange(size, dtype=np.int32), volume.copy(), rng.permutation(size)
    scratch = np.zeros(size, np.float32), np.empty(size + 1, np.int32), np.ones(size, bool)
    for _ in range(_PASSES):
        if _move(ties, volume, price, order, labels, totals, *scratch) <= _SETTLED * size:
            break
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels].astype(np.int32)


@kernel
def _move(
    ties: Sparse,
    volume: np.ndarray,
    price: np.ndarray,
    order: np.ndarray,
    labels: np.ndarray,
    totals: np.ndarray,
    pull: np.ndarray,
    pulling: np.ndarray,
    stale: np.ndarray,
) -> int:
    """One pass over the nodes that a neighbour's move has left `stale`. Returns the moves."""
    moves = 0
    for node in order:
        if not stale[node]:
            continue
        listed, own = 0, labels[node]
        span = range(np.uint64(ties.start[node]), np.uint64(ties.start[node + 1]))
        for tie in span:
            label = pulling[np.uint64(listed)] = labels[np.uint64(ties.column[tie])]
            listed += pull[np.uint64(label)] == 0
            pull[np.uint64(label)] += ties.value[tie]
        totals[own] -= volume[node]
        best, most = own, pull[own] - price[node] * totals[own]
        for item in range(listed):
            other = np.uint64(pulling[item])
            gain, pull[other] = pull[other] - price[node] * totals[other], 0
            if gain > most:
                best, most = pulling[item], gain
        labels[node], stale[node] = best, False
        totals[best] += volume[node]
        if best != own:
            moves += 1
            for tie in span:
                stale[np.uint64(ties.column[tie])] = True
    return moves
