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


def period(network: Network, times: range) -> Network:
    """The network of the snapshots `times` alone."""
    inside, timeline = slice(times.start, times.stop), network.timeline
    parts = network.map_shards(partial(_period_shard, times), local=True)
    return replace(
        network,
        timeline=replace(
            timeline, windows=timeline.windows[inside], status=timeline.status[inside]
        ),
        shards=_kept(parts),
        tie_counts=network.tie_counts[inside],
        active_counts=network.active_counts[inside],
        roster=None,
    )


def _period_shard(times: range, shard: Shard) -> Shard:
    inside = (shard.snapshot_of >= times.start) & (shard.snapshot_of < times.stop)
    part = _some_ties(shard, np.repeat(inside, np.diff(shard.tie_start)))
    return part._replace(
        node_start=np.concatenate([[0], np.cumsum(inside)])[shard.node_start],
        snapshot_of=shard.snapshot_of[inside] - times.start,
        tie_start=part.tie_start[np.append(inside, True)],
    )


def _some_ties(shard: Shard, chosen: np.ndarray) -> Shard:
    tie_start = np.concatenate([[0], np.cumsum(chosen)])[shard.tie_start]
    weights = shard.weights[chosen] if shard.weights.size else shard.weights
    return shard._replace(tie_start=tie_start, ties=shard.ties[chosen], weights=weights)


def _kept(shards: Iterable[Shard]) -> tuple[ShardHandle, ...]:
    keep = Scratch().keep
    return tuple(ShardHandle(shard.first_node, tuple(map(keep, shard[1:]))) for shard in shards)
