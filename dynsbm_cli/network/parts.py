"""Networks made of some of another's ties. Nodes keep their numbers."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from dynsbm_cli.network.network import Network
from dynsbm_cli.network.scratch import Scratch
from dynsbm_cli.network.shards import KEPT, LASTS, Shard, ShardHandle


def lasting(network: Network) -> Network:
    """The ties that were there one snapshot earlier, or are one later.

    Every node-time stays, if need be with no tie, so that it is still given a label.
    """
    shards, ends = _kept(network.map_shards(_lasting_shard, local=True)), np.zeros(network.T)
    for shard in map(ShardHandle.load, shards):
        ends += np.bincount(shard.snapshot_of, np.diff(shard.tie_start), network.T)
    return replace(network, shards=shards, tie_counts=ends.astype(np.int64) // 2)


def _lasting_shard(shard: Shard) -> Shard:
    return _some_ties(shard, shard.ties & (KEPT | LASTS) > 0)


def _some_ties(shard: Shard, chosen: np.ndarray) -> Shard:
    tie_start = np.concatenate([[0], np.cumsum(chosen)])[shard.tie_start]
    weights = shard.weights[chosen] if shard.weights.size else shard.weights
    return shard._replace(tie_start=tie_start, ties=shard.ties[chosen], weights=weights)


def _kept(shards: Iterable[Shard]) -> tuple[ShardHandle, ...]:
    keep = Scratch().keep
    return tuple(ShardHandle(shard.first_node, tuple(map(keep, shard[1:]))) for shard in shards)
