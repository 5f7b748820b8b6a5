"""One pass over the ties: where each node's ties end, when it was seen, and when it moved."""

from functools import partial
from typing import NamedTuple

import numpy as np

from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Network, shard_ties
from dynsbm_cli.network.shards import FLAG_BITS, Shard
from dynsbm_cli.runtime.jit import kernel


class Moves(NamedTuple):
    """Each node-time whose label differs from that of the node's previous one."""

    node: np.ndarray
    snapshot: np.ndarray
    left: np.ndarray
    joined: np.ndarray
    probability: np.ndarray  # the product of the two labels' probabilities


class TieEnds(NamedTuple):
    """A tie counts at both its ends, by its capped weight, if both have a label."""

    inside: np.ndarray  # for each spell: the ends of ties within its group
    outside: np.ndarray  # for each spell: those of ties to other groups
    by_group: np.ndarray  # T × K: both kinds
    first: np.ndarray  # N: the first snapshot with a tie, or -1
    last: np.ndarray
    moves: Moves


def node_time_slices(network: Network) -> dict[int, slice]:
    """Where each shard's node-times stand among all, by the shard's first node."""
    ends = np.cumsum([0, *(len(handle.arrays[1]) for handle in network.shards)])
    return {handle.first_node: slice(*ends[i : i + 2]) for i, handle in enumerate(network.shards)}


def count_tie_ends(
    network: Network, grouping: Grouping, probability: np.ndarray | None = None
) -> TieEnds:
    """`probability` has a value for each node-time, in shard order."""
    by_spell = np.zeros((2, len(grouping.label)), np.float32)
    seen = np.full((2, network.N), -1, np.int32)
    spells = grouping.node_start, grouping.since, grouping.label, _latest_spells(grouping)
    count = partial(_count, *spells, network.weight_cap or 1.0, by_spell, seen)
    slices = node_time_slices(network)

    def task(shard: Shard) -> tuple[np.ndarray, Moves]:
        by_group = np.zeros((network.T, grouping.K))
        labels = np.empty(len(shard.snapshot_of), np.int32)
        count(shard, by_group, labels)
        own = None if probability is None else probability[slices[shard.first_node]]
        return by_group, _moves(shard, labels, own)

    by_group, moves = np.zeros((network.T, grouping.K)), []
    for more, found in network.map_shards(task, local=True):
        by_group += more
        moves.append(found)
    every_move = Moves(*map(np.concatenate, zip(*moves, strict=True)))
    return TieEnds(by_spell[0], by_spell[1], by_group, seen[0], seen[1], every_move)


def strongest_ties(network: Network, each: int = 4) -> list[np.ndarray]:
    """The two ends of the pairs that are, for one of them, among its most often tied."""
    snapshots = np.zeros((network.N, network.N), np.int64)
    for source, target, *_ in network.map_shards(partial(shard_ties, directed=network.directed)):
        np.add.at(snapshots, (source, target), 1)
    snapshots += snapshots.T
    strongest = np.zeros_like(snapshots, bool)
    np.put_along_axis(strongest, np.argsort(-snapshots, kind="stable")[:, :each], True, 1)
    return list(np.nonzero(np.triu(strongest | strongest.T) * snapshots))


def _latest_spells(grouping: Grouping) -> np.ndarray:
    """N × 2: since when each node has its last label, and that label. Most nodes never move, so
    this answers most look-ups with one read of memory."""
    spells = np.diff(grouping.node_start)
    last = grouping.node_start[1:][spells > 0] - 1
    latest = np.full((grouping.N, 2), -1, np.int32)
    latest[spells > 0, 0], latest[spells > 0, 1] = grouping.since[last], grouping.label[last]
    latest[spells == 1, 0] = 0
    return latest


def _moves(shard: Shard, labels: np.ndarray, probability: np.ndarray | None) -> Moves:
    after = np.flatnonzero(labels[1:] != labels[:-1]) + 1
    node = np.searchsorted(shard.node_start, after, "right") - 1
    moved = (shard.node_start[node] < after) & (labels[after - 1] >= 0) & (labels[after] >= 0)
    after, mover = after[moved], node[moved].astype(np.int32) + shard.first_node
    chance = np.ones(len(after), np.float32)
    if probability is not None:
        chance *= probability[after - 1] * probability[after]
    return Moves(mover, shard.snapshot_of[after], labels[after - 1], labels[after], chance)


@kernel
def _count(
    spell_start: np.ndarray,
    since: np.ndarray,
    label: np.ndarray,
    latest: np.ndarray,
    cap: float,
    by_spell: np.ndarray,
    seen: np.ndarray,
    shard: Shard,
    by_group: np.ndarray,
    labels: np.ndarray,
) -> None:
    first_node, node_start, snapshot_of, tie_start, ties, weights = shard
    for row in range(len(node_start) - 1):
        node = first_node + row
        spell, end = spell_start[node], spell_start[node + 1]
        for node_time in range(node_start[row], node_start[row + 1]):
            t = snapshot_of[node_time]
            seen[0, node], seen[1, node] = snapshot_of[node_start[row]], t
            while spell + 1 < end and since[spell + 1] <= t:
                spell += 1
            own = labels[node_time] = label[spell] if spell < end else -1
            if own < 0:
                continue
            inside, both = 0.0, 0.0
            for tie in range(tie_start[node_time], tie_start[node_time + 1]):
                other = ties[tie] >> FLAG_BITS
                theirs = latest[other, 1]
                if t < latest[other, 0]:
                    low, high = spell_start[other], spell_start[other + 1] - 1
                    while high - low > 1:
                        middle = (low + high) >> 1
                        low, high = (middle, high) if since[middle] <= t else (low, middle)
                    theirs = label[low]
                weight = min(weights[tie], cap) if len(weights) else 1.0
                inside += weight * (theirs == own)
                both += weight * (theirs >= 0)
            by_spell[0, spell] += inside
            by_spell[1, spell] += both - inside
            by_group[t, own] += both
