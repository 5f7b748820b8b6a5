"""Networks made of some of another's ties. Nodes keep their numbers."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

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


def until(network: Network, T: int) -> Network:
    """The network of the first T snapshots."""
    timeline = network.timeline
    return replace(
        network,
        timeline=replace(timeline, windows=timeline.windows[:T], status=timeline.status[:T]),
        shards=_kept(network.map_shards(partial(_early_shard, T), local=True)),
        tie_counts=network.tie_counts[:T],
        active_counts=network.active_counts[:T],
    )


def _early_shard(T: int, shard: Shard) -> Shard:
    early = shard.snapshot_of < T
    part = _some_ties(shard, np.repeat(early, np.diff(shard.tie_start)))
    return part._replace(
        node_start=np.append(0, np.cumsum(early))[shard.node_start],
        snapshot_of=shard.snapshot_of[early],
        tie_start=part.tie_start[np.append(early, True)],
    )


def _some_ties(shard: Shard, chosen: np.ndarray) -> Shard:
    tie_start = np.concatenate([[0], np.cumsum(chosen)])[shard.tie_start]
    weights = shard.weights[chosen] if shard.weights.size else shard.weights
    return shard._replace(tie_start=tie_start, ties=shard.ties[chosen], weights=weights)


def _kept(shards: Iterable[Shard]) -> tuple[ShardHandle, ...]:
    keep = Scratch().keep
    return tuple(ShardHandle(shard.first_node, tuple(map(keep, shard[1:]))) for shard in shards)
