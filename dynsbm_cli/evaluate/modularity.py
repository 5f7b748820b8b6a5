"""Newman's modularity of each snapshot; for directed ties, Leicht and Newman's."""

from functools import partial

import numpy as np

from dynsbm_cli.evaluate.matching import Overlap, overlap_of
from dynsbm_cli.network.network import Network, shard_ties
from dynsbm_cli.network.shards import Shard


def modularity(network: Network, labels: np.ndarray) -> np.ndarray:
    """T values, NaN where no tie joins two labelled nodes. `labels` is T × N; -1 is no label."""
    inside = np.zeros(network.T)
    sent, received = np.zeros((2, network.T, max(int(labels.max()), 0) + 1))
    for more, *sides in network.map_shards(partial(_shard_sums, labels, network.directed)):
        inside += more
        for total, side in zip((sent, received), sides, strict=True):
            total[side.row, side.column] += side.mass
    ties = sent.sum(1)
    if not network.directed:
        sent = received = (sent + received) / 2
    with np.errstate(invalid="ignore"):
        return inside / ties - (sent * received).sum(1) / ties**2


def _shard_sums(
    labels: np.ndarray, directed: bool, shard: Shard
) -> tuple[np.ndarray, Overlap, Overlap]:
    """Ties inside blocks by snapshot; ties sent and ties received by snapshot and block."""
    source, target, snapshot, weight = shard_ties(shard, directed)
    sender, receiver = labels[snapshot, source], labels[snapshot, target]
    counted = ((sender >= 0) & (receiver >= 0)) * (weight if shard.weights.size else 1.0)
    inside = np.bincount(snapshot, counted * (sender == receiver), len(labels))
    sent, received = (overlap_of(snapshot, end.clip(0), counted) for end in (sender, receiver))
    return inside, sent, received
