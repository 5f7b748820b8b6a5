"""Newman's modularity of each snapshot; for directed ties, Leicht and Newman's."""

from functools import partial

import numpy as np

from dynsbm_cli.evaluate.matching import Overlap, overlap_of
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Network, shard_ties
from dynsbm_cli.network.shards import Shard


def modularity(network: Network, grouping: Grouping) -> np.ndarray:
    """T values, NaN where no tie joins two labelled nodes."""
    parts = network.map_shards(partial(_shard_sums, grouping, network.directed))
    inside, sent, received = zip(*parts, strict=True)
    snapshot, label, mass = map(np.concatenate, zip(*sent, *received, strict=True))
    is_sent = np.arange(len(mass)) < sum(len(part.mass) for part in sent)
    cells, cell = np.unique(snapshot * grouping.K + label, return_inverse=True)
    out, into = (np.bincount(cell, mass * side, len(cells)) for side in (is_sent, ~is_sent))
    products = out * into if network.directed else ((out + into) / 2) ** 2
    ties, expected = (np.bincount(cells // grouping.K, x, network.T) for x in (out, products))
    with np.errstate(invalid="ignore"):
        return sum(inside) / ties - expected / ties**2


def _shard_sums(
    grouping: Grouping, directed: bool, shard: Shard
) -> tuple[np.ndarray, Overlap, Overlap]:
    """Ties inside groups by snapshot; ties sent and ties received by snapshot and group."""
    source, target, snapshot, weight = shard_ties(shard, directed)
    sender, receiver = grouping.at(source, snapshot), grouping.at(target, snapshot)
    counted = (sender >= 0) & (receiver >= 0)
    counted = counted * (weight if weight is not None and weight.size else 1.0)
    inside = np.bincount(snapshot, counted * (sender == receiver), grouping.T)
    sent, received = (overlap_of(snapshot, end.clip(0), counted) for end in (sender, receiver))
    return inside, sent, received
