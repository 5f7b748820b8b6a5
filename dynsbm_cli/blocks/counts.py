"""Ties and pairs of each block pair in each snapshot, given everyone's labels."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dynsbm_cli.network.network import Network
from dynsbm_cli.network.shards import FLAG_BITS, INCOMING, KEPT, Shard
from dynsbm_cli.runtime.jit import kernel


@dataclass(frozen=True)
class BlockCounts:
    """Undirected, the matrices are symmetric and count a tie inside a block once."""

    ties: np.ndarray  # T × K × K: ties, or the sum of their capped weights
    kept: np.ndarray  # T × K × K: those that were there in the previous snapshot
    pairs: np.ndarray  # T × K × K: pairs that could be tied
    sizes: np.ndarray  # T × K: members present, silent ones too
    active: np.ndarray  # T × K: members with a tie


def count_blocks(network: Network, labels: np.ndarray, K: int) -> BlockCounts:
    """`labels` is T × N int16; nodes labelled -1 are left out, with their ties."""
    ends, active = np.zeros((network.T, K, K, 2)), np.zeros((network.T, K))
    for more in network.map_shards(partial(_count_shard, labels, K, network.weight_cap or 1.0)):
        ends += more[0]
        active += more[1]
    if not network.directed:
        ends[:, range(K), range(K)] /= 2
    counted = labels if network.present is None else np.where(network.present, labels, -1)
    sizes = block_sizes(counted, K)
    if network.first_target is None:
        pairs = sizes[:, :, None] * (sizes[:, None, :] - np.eye(K))
    else:
        sources = block_sizes(counted[:, : network.first_target], K)
        pairs = sources[:, :, None] * (sizes - sources)[:, None, :].astype(float)
        pairs = pairs if network.directed else pairs + pairs.transpose(0, 2, 1)
    if not network.directed:
        pairs[:, range(K), range(K)] /= 2
    return BlockCounts(ends.sum(-1), ends[..., KEPT], pairs, sizes, active.astype(np.int64))


def block_sizes(labels: np.ndarray, K: int) -> np.ndarray:
    return np.array([np.bincount(row + 1, minlength=K + 1)[1:] for row in labels])


def _count_shard(
    labels: np.ndarray, K: int, cap: float, shard: Shard
) -> tuple[np.ndarray, np.ndarray]:
    ends, active = np.zeros((len(labels), K, K, 2)), np.zeros((len(labels), K))
    _count(shard, labels, cap, ends, active)
    return ends, active


@kernel
def _count(
    shard: Shard, labels: np.ndarray, cap: float, ends: np.ndarray, active: np.ndarray
) -> None:
    first_node, node_start, snapshot_of, tie_start, ties, weights = shard
    for node in range(len(node_start) - 1):
        for node_time in range(node_start[node], node_start[node + 1]):
            t = snapshot_of[node_time]
            own = labels[t, first_node + node]
            if own < 0:
                continue
            active[t, own] += 1
            for tie in range(tie_start[node_time], tie_start[node_time + 1]):
                word = ties[tie]
                other = labels[t, word >> FLAG_BITS]
                if other >= 0 and not word & INCOMING:
                    ends[t, own, other, word & KEPT] += (
                        min(weights[tie], cap) if len(weights) else 1
                    )
