"""Estimates of how far ties depend on each other, beyond what groups explain."""

from functools import partial

import numpy as np

from dynsbm_cli.blocks.model.graph import Graph
from dynsbm_cli.evaluate.matching import overlap_of
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.shards import FLAG_BITS, Shard, ShardHandle
from dynsbm_cli.runtime.jit import kernel
from dynsbm_cli.runtime.seeds import generator

_WEDGES = 20_000
_AMPLE = 10  # times one pair's ties, from which two groups' own affinity is believed
_NEGLIGIBLE = 0.03


def dispersion(network: Network) -> float:
    """The chance that two ties of a node-time come from one meeting.

    Two of a node's partners are tied more often if it met both in one snapshot than if it met them
    in successive ones. Groups close both kinds of wedge alike; only meetings make the difference.
    """
    share = _WEDGES / network.active_counts.sum()
    parts = network.map_shards(partial(_wedges, share), local=True)
    first, second, snapshot, lagged = map(np.concatenate, zip(*parts, strict=True))
    tied, active = np.zeros((2, len(first)), bool)
    for handle in network.shards:
        _close(handle.load(), first, second, snapshot, tied, active)
    at_once, later = (tied[active & (lagged == lag)] for lag in (False, True))
    if not len(at_once) or not len(later):
        return 0.0
    noise = np.sqrt(at_once.var() / len(at_once) + later.var() / len(later))
    excess = (at_once.mean() - later.mean() - 2 * noise) / max(1 - later.mean(), 0.5)
    return float(excess) if excess > _NEGLIGIBLE else 0.0


def _wedges(share: float, shard: Shard) -> tuple[np.ndarray, ...]:
    """For some node-times, a partner of now; and another, of now or of the node-time before."""
    rng, size = generator(0, "wedges", shard.first_node), len(shard.snapshot_of)
    now = rng.integers(max(size, 1), size=int(size * min(share, 20)))
    now = now[shard.node_start[np.searchsorted(shard.node_start, now)] != now]
    degree = np.diff(shard.tie_start)
    now = now[(degree[now] > 1) & (degree[now - 1] > 0)]
    lagged = np.arange(2 * len(now)) >= len(now)
    now = np.tile(now, 2)
    partner, other = (
        (shard.ties[rng.integers(shard.tie_start[at], shard.tie_start[at + 1])] >> FLAG_BITS)
        for at in (now, now - lagged)
    )
    apart = partner != other
    return other[apart], partner[apart], shard.snapshot_of[now[apart]], lagged[apart]


@kernel
def _close(
    shard: Shard,
    first: np.ndarray,
    second: np.ndarray,
    snapshot: np.ndarray,
    tied: np.ndarray,
    active: np.ndarray,
) -> None:
    """For the pairs whose first node is in the shard: whether it has ties then, and this one."""
    first_node, node_start, snapshot_of, tie_start, ties, _ = shard
    for pair in range(len(first)):
        node = first[pair] - first_node
        if 0 <= node < len(node_start) - 1:
            for place in range(node_start[node], node_start[node + 1]):
                if snapshot_of[place] == snapshot[pair]:
                    active[pair] = True
                    for tie in range(tie_start[place], tie_start[place + 1]):
                        tied[pair] |= ties[tie] >> FLAG_BITS == second[pair]


def repeat_weight(counted: Graph, labels: np.ndarray, snapshots: int, bipartite: bool) -> float:
    """The share of pairs' repeated ties that fresh draws would give anyway.

    `counted` pools `snapshots` of them, with each pair's number of ties as its weight.
    """
    if not counted.ends:
        return 1.0
    shards = list(map(ShardHandle.load, counted.shards))
    node = np.concatenate([np.repeat(s.node_of(), np.diff(s.tie_start)) for s in shards])
    other = np.concatenate([shard.ties for shard in shards]) >> FLAG_BITS
    ties = np.concatenate([shard.weights for shard in shards])
    degree = np.bincount(node, ties, len(labels))
    labels = labels.astype(int) + 1
    volume = np.bincount(labels, degree) + 1e-9
    inside = np.bincount(labels[node], ties * (labels[node] == labels[other]), len(volume)) / volume
    share, (row, column, ends) = (
        volume / volume.sum(),
        overlap_of(labels[node], labels[other], ties),
    )
    some = slice(None, None, len(node) // _WEDGES // 5 + 1)
    node, other, ties = node[some], other[some], ties[some]
    own, theirs = labels[node], labels[other]
    ends = ends[np.searchsorted(row * len(volume) + column, own * len(volume) + theirs)]
    background = ((1 - inside) / (1 - share + 1e-9))[own]
    affinity = np.where(ends > _AMPLE * ties, ends / volume[own] / share[theirs], background)
    affinity = np.where(own == theirs, (inside / share)[own], affinity)
    draws, affinity = snapshots * (1 if bipartite else counted.ways), affinity * (1 + bipartite)
    chance = np.clip(affinity * degree[node] * degree[other] / degree.sum() / draws, 1e-9, 1)
    by_chance = (draws * chance / (1 - (1 - chance) ** draws) - 1).sum()
    seen = (ties - 1).sum()
    return (
        float(np.clip(by_chance / seen, 0.01, 1))
        if seen - by_chance > _NEGLIGIBLE * ties.sum()
        else 1.0
    )
