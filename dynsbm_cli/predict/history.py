"""What is known of each node and pair at one time, as features for predicting the next."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from dynsbm_cli.network.network import Network
from dynsbm_cli.network.shards import FLAG_BITS, INCOMING, Shard
from dynsbm_cli.runtime.jit import inline_kernel, kernel

MAX_TIES = 25_000_000  # snapshots before the latest so many ties are forgotten
_HUB = 16  # past so many times the other end's partners, searching them beats merging

# Each tie is counted at three rates of forgetting, and once more by its weight, either way round.
RECENT, LATELY, EVER, CONTACT = range(4)
DECAYS = np.array([0.4, 0.85, 1.0])


@dataclass(frozen=True)
class PastTies:
    """Every pair that has had a tie, listed under both its ends."""

    start: np.ndarray  # N + 1: each node's first entry
    partner: np.ndarray  # rising within a node
    strength: np.ndarray  # entries × 4: the ties sent to the partner
    activity: np.ndarray  # N × 2 × 3: the ties sent, and received
    silence: np.ndarray  # N: snapshots since the node's last tie
    directed: bool

    @property
    def partners(self) -> np.ndarray:
        return np.diff(self.start)

    def owners(self, entries: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.start, entries, "right") - 1


@dataclass(frozen=True)
class PairHistory:
    sent: np.ndarray  # pairs × 4
    returned: np.ndarray  # pairs × 4
    shared: np.ndarray  # pairs × 3: shared partners by 1/log degree, by 1/degree, and by contact

    @property
    def known(self) -> np.ndarray:
        """Whether the two have had a tie, in either direction."""
        return self.sent[:, EVER] + self.returned[:, EVER] > 0


def pool_history(network: Network, last: int) -> PastTies:
    """The history up to and including snapshot `last`."""
    ties = np.cumsum(network.tie_counts[last::-1])
    span = int(max(np.searchsorted(ties, MAX_TIES, "right"), np.searchsorted(ties, 1) + 1))
    task = partial(_pool_shard, last, span, network.directed, network.weight_cap or 1.0)
    most = 2 * ties[span - 1]
    partner, strength = np.empty(most, np.int32), np.empty((most, 4), np.float32)
    filled, nodes = 0, []
    for more_partners, more_strength, *of_nodes in network.map_shards(task, local=True):
        first, filled = filled, filled + len(more_partners)
        partner[first:filled], strength[first:filled] = more_partners, more_strength
        nodes.append(of_nodes)
    counts, activity, silence = map(np.concatenate, zip(*nodes, strict=True))
    start = np.append(0, np.cumsum(counts))
    return PastTies(start, partner[:filled], strength[:filled], activity, silence, network.directed)


def look_up(history: PastTies, source: np.ndarray, target: np.ndarray) -> PairHistory:
    found = PairHistory(*(np.zeros((len(source), width)) for width in (4, 4, 3)))
    pairs = source.astype(np.int64), target.astype(np.int64)
    _look_up(history.start, history.partner, history.strength, *pairs, *vars(found).values())
    return found


def have_met(network: Network, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Whether each pair ever had a tie, either way round, also before what `PastTies` remembers."""
    keys = source.astype(np.int64) * network.N + target
    asked = np.zeros((2, network.N), bool)
    asked[0, source] = asked[1, target] = True
    found = network.map_shards(partial(_met_in_shard, np.sort(keys), asked), local=True)
    return np.isin(keys, np.concatenate(list(found)))


def _met_in_shard(keys: np.ndarray, asked: np.ndarray, shard: Shard) -> np.ndarray:
    own, other = np.repeat(shard.node_of(), np.diff(shard.tie_start)), shard.ties >> FLAG_BITS
    close = asked[0, own] & asked[1, other]
    met = own[close].astype(np.int64) * asked.shape[1] + other[close]
    return np.unique(met[keys.take(np.searchsorted(keys, met), mode="clip") == met])


def _pool_shard(
    last: int, span: int, directed: bool, cap: float, shard: Shard
) -> tuple[np.ndarray, ...]:
    nodes, ties = len(shard.node_start) - 1, shard.ties
    lengths = np.diff(shard.tie_start)
    age = last - shard.snapshot_of
    remembered = (age >= 0) & (age < span)
    own, silence = shard.node_of()[remembered] - shard.first_node, np.full(nodes, span)
    np.minimum.at(silence, own, age[remembered])
    chosen = np.repeat(remembered, lengths)
    weight = np.minimum(shard.weights[chosen[: len(shard.weights)]], cap) * 4 / cap
    # A key is 15 bits of node, the tie's 32-bit word, and 16 bits of age.
    keys = np.repeat(own.astype(np.int64) << 48 | age[remembered], lengths[remembered])
    keys |= ties[chosen].astype(np.int64) << 16
    if weight.size:
        order = np.argsort(keys)
        keys, weight = keys[order], weight[order]
    else:
        keys.sort()
    partner, strength = np.empty(len(keys), np.int32), np.zeros((len(keys), 4), np.float32)
    counts, activity = np.zeros(nodes, np.int64), np.zeros((nodes, 2, 3), np.float32)
    total = _pool(
        keys, weight, DECAYS ** np.arange(span)[:, None], partner, strength, counts, activity
    )
    if not directed:
        activity[:, 1] = activity[:, 0]
    return partner[:total], strength[:total], counts, activity, silence


@kernel
def _pool(
    keys: np.ndarray,
    weight: np.ndarray,
    decay: np.ndarray,
    partner: np.ndarray,
    strength: np.ndarray,
    counts: np.ndarray,
    activity: np.ndarray,
) -> int:
    entry, previous = -1, -1
    for position in range(len(keys)):
        key = keys[position]
        node, word, age = key >> 48, key >> 16 & 0xFFFFFFFF, key & 0xFFFF
        if key >> (16 + FLAG_BITS) != previous:
            entry, previous = entry + 1, key >> (16 + FLAG_BITS)
            partner[entry] = word >> FLAG_BITS
            counts[node] += 1
        incoming = 1 if word & INCOMING else 0
        for rate in range(3):
            activity[node, incoming, rate] += decay[age, rate]
            strength[entry, rate] += decay[age, rate] * (1 - incoming)
        strength[entry, CONTACT] += decay[age, LATELY] * (weight[position] if len(weight) else 1)
    return entry + 1


@inline_kernel
def _seek(partner: np.ndarray, low: int, end: int, wanted: int) -> int:
    """The first entry from `low` on that is not below `wanted`; galloping spares hubs' lists."""
    stride = 1
    while low + stride <= end and partner[low + stride - 1] < wanted:
        low, stride = low + stride, 2 * stride
    while stride > 1:
        stride //= 2
        if low + stride <= end and partner[low + stride - 1] < wanted:
            low += stride
    return low


@kernel
def _look_up(
    start: np.ndarray,
    partner: np.ndarray,
    strength: np.ndarray,
    source: np.ndarray,
    target: np.ndarray,
    sent: np.ndarray,
    returned: np.ndarray,
    shared: np.ndarray,
) -> None:
    for pair in range(len(source)):
        i, j = source[pair], target[pair]
        entry = _seek(partner, start[i], start[i + 1], j)
        if entry < start[i + 1] and partner[entry] == j:
            reverse = _seek(partner, start[j], start[j + 1], i)
            for column in range(4):
                sent[pair, column] = strength[entry, column]
                returned[pair, column] = strength[reverse, column]
        if start[i + 1] - start[i] > start[j + 1] - start[j]:
            i, j = j, i
        own, own_end = np.uint64(start[i]), np.uint64(start[i + 1])
        theirs, end = np.uint64(start[j]), np.uint64(start[j + 1])
        is_hub = end - theirs > _HUB * (own_end - own)
        while own < own_end and theirs < end:  # a merge with no branch to mispredict
            mine, other = partner[own], partner[theirs]
            if is_hub and other < mine:
                theirs = np.uint64(_seek(partner, start[j], start[j + 1], mine))
                continue
            if mine == other:
                degree = start[mine + 1] - start[mine]
                shared[pair, 0] += 1 / np.log(max(degree, 2))
                shared[pair, 1] += 1 / degree
                shared[pair, 2] += strength[own, CONTACT] * strength[theirs, CONTACT] / degree
            own += np.uint64(mine <= other)
            theirs += np.uint64(other <= mine)
