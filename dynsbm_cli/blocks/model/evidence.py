"""How much each tie counts, and the graph that carries those evidence weights.

The block model takes ties as independent draws. Real ones repeat, come in cliques, and have
weights in any unit, so each counts for what it adds.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dynsbm_cli.blocks.model.graph import Graph
from dynsbm_cli.blocks.model.sparse import run_sums
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.scratch import Scratch
from dynsbm_cli.network.shards import FLAG_BITS, INCOMING, Shard, ShardHandle
from dynsbm_cli.runtime.jit import kernel

_SAMPLE = 200_000  # weights, whose ranks stand for all


class Dependence(NamedTuple):
    dispersion: float = 0.0  # the chance that two ties of a node-time come from one meeting
    repeat_weight: float = 1.0  # what a pair's later ties count, where its first counts 1

    def share[Size: (float, np.ndarray)](self, ties: Size) -> Size:
        """What each of a node-time's ties counts. Doubling them multiplies the variance of their
        mean by (1 + dispersion) / 2, as it does for the first two."""
        return ties ** -np.log2(1 + self.dispersion)


def prepared(network: Network, presence: float = 1.0) -> Network:
    """With the two sides of a bipartite network as a direction, and weights as scores of ranks.

    `presence` is what a tie scores for being there at all.
    """
    if network.first_target is not None and not network.directed:
        network = _rewritten(network, partial(_point_at_targets, network.first_target))
        network = replace(network, directed=True)
    if network.weight_cap is not None:
        stride = int(network.tie_counts.sum()) // _SAMPLE + 1
        parts = network.map_shards(lambda shard: shard.weights[::stride].copy(), local=True)
        network = _rewritten(network, partial(_score_ranks, np.concatenate(list(parts)), presence))
        unit = weight_unit(list(map(ShardHandle.load, network.shards)), network.T, network.directed)
        network = _rewritten(network, lambda shard: shard._replace(weights=shard.weights / unit))
    return network


def _rewritten(network: Network, change: Callable[[Shard], Shard]) -> Network:
    keep = Scratch().keep

    def rewrite(shard: Shard) -> ShardHandle:
        return ShardHandle(shard.first_node, tuple(map(keep, change(shard)[1:])))

    return replace(network, shards=tuple(network.map_shards(rewrite, local=True)))


def _point_at_targets(first_target: int, shard: Shard) -> Shard:
    incoming = shard.ties >> FLAG_BITS < first_target
    return shard._replace(ties=shard.ties | incoming * np.uint32(INCOMING))


def _score_ranks(sample: np.ndarray, presence: float, shard: Shard) -> Shard:
    """A weight scores as the exponential variable of its rank, whatever its unit and tails."""
    values, counts = np.unique(sample, return_counts=True)
    above = 1 - (np.cumsum(counts) - counts / 2) / len(sample)
    scores = (presence + np.minimum(-np.log(above), 4)).astype(np.float32)
    return shard._replace(weights=scores[np.searchsorted(values[:-1], shard.weights)])


def weight_unit(shards: list[Shard], T: int, directed: bool) -> np.float32:
    """The unit in which weights vary as much as counts would: their variance over their mean.

    Both are taken over all pairs, about what degrees predict, which matters in a dense network.
    """
    square, totals, degree_squares = 0.0, np.full(T, 1e-30), np.zeros((3, T))
    for shard in shards:
        square += np.square(shard.weights).sum(dtype=float)
        degrees = []
        for flag in (0, INCOMING)[: 1 + directed]:
            weights = shard.weights * (shard.ties & INCOMING == flag) if directed else shard.weights
            degrees.append(run_sums(weights, shard.tie_start))
            totals += np.bincount(shard.snapshot_of, degrees[-1], T)
        for row, degree in enumerate((degrees[0], degrees[-1], degrees[0] * degrees[-1])):
            degree_squares[row] += np.bincount(shard.snapshot_of, degree**2, T)
    sent, received, to_itself = degree_squares  # a hub with itself would outweigh all real pairs
    predicted = ((sent * received - to_itself) / totals**2).sum() * 8**directed
    return np.float32(max(square - predicted, square / 10) / totals.sum())


class NodeTimes(NamedTuple):
    """The whole network's, numbered in shard order."""

    node_start: np.ndarray
    snapshot_of: np.ndarray
    degree: np.ndarray  # uint8, capped; empty if there is no dispersion


def node_times(network: Network, degrees: bool = False) -> NodeTimes:
    def columns(shard: Shard) -> tuple[np.ndarray, ...]:
        degree = np.diff(shard.tie_start[: None if degrees else 1]).clip(max=255).astype(np.uint8)
        return np.diff(shard.node_start), shard.snapshot_of.astype(np.uint16), degree

    seen, *rest = map(np.concatenate, zip(*network.map_shards(columns, local=True), strict=True))
    return NodeTimes(np.append(0, np.cumsum(seen)), *rest)


def graph_of(network: Network, dependence: Dependence, posteriors: bool = False) -> Graph:
    """`network` is `prepared`."""
    index, keep = node_times(network, dependence.dispersion > 0), Scratch().keep
    weighted = network.weight_cap is not None or dependence != Dependence()

    shares = dependence.share(np.arange(256).clip(1))

    def link(shard: Shard) -> tuple[np.ndarray, np.ndarray]:
        ties = np.empty_like(shard.ties)
        _point_at_node_times(shard, index, network.T, ties)
        if not weighted:
            return ties, shard.weights
        weights = shard.weights.copy() if len(shard.weights) else np.ones(len(ties), np.float32)
        met = np.zeros(network.N * (dependence.repeat_weight < 1), np.int32)
        _discount(shard, index, ties, dependence.repeat_weight, shares, met, weights)
        return ties, weights

    linked = network.map_shards(lambda shard: tuple(map(keep, link(shard))), local=True)
    shards = tuple(
        ShardHandle(old.first_node, old.arrays[:3] + new)
        for old, new in zip(network.shards, linked, strict=True)
    )
    ends = 2 * int(network.tie_counts.sum())
    elapsed, ways = network.timeline.elapsed, 1 + network.directed
    return Graph(
        shards, index.node_start, index.snapshot_of, elapsed, ways, ends, network.local, posteriors
    )


@kernel
def _point_at_node_times(shard: Shard, index: NodeTimes, T: int, linked: np.ndarray) -> None:
    _, _, snapshot_of, tie_start, ties, _ = shard
    for place in range(len(snapshot_of)):
        t = snapshot_of[place]
        for tie in range(np.uint64(tie_start[place]), np.uint64(tie_start[place + 1])):
            other = np.uint64(ties[tie] >> FLAG_BITS)
            begin, end = index.node_start[other], index.node_start[other + np.uint64(1)]
            # Only the snapshots that the other node missed leave room for a search.
            low, high = max(begin, end - (T - t)), min(begin + t, end - 1)
            while low < high:
                middle = (low + high) >> 1
                early = index.snapshot_of[np.uint64(middle)] < t
                low, high = (middle + 1, high) if early else (low, middle)
            linked[tie] = low << FLAG_BITS | ties[tie] & ((1 << FLAG_BITS) - 1)


@kernel
def _discount(
    shard: Shard,
    index: NodeTimes,
    linked: np.ndarray,
    repeat_weight: float,
    shares: np.ndarray,
    met: np.ndarray,
    weights: np.ndarray,
) -> None:
    """`met` has, for each node, one more than the last of this shard's nodes that met it."""
    _, node_start, _, tie_start, ties, _ = shard
    for node in range(len(node_start) - 1):
        for place in range(node_start[node], node_start[node + 1]):
            degree = min(tie_start[place + 1] - tie_start[place], 255)
            for tie in range(tie_start[place], tie_start[place + 1]):
                if len(met):
                    if met[ties[tie] >> FLAG_BITS] == node + 1:
                        weights[tie] *= repeat_weight
                    met[ties[tie] >> FLAG_BITS] = node + 1
                if len(index.degree):  # a meeting has no more others than either end has ties
                    weights[tie] *= shares[min(degree, index.degree[linked[tie] >> FLAG_BITS])]
