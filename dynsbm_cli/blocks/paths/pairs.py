"""Ties of each pair of groups in each snapshot, stored only where there are any."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Literal, Self

import numpy as np

from dynsbm_cli.blocks.paths.membership import Membership, count_members
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.shards import FLAG_BITS, INCOMING, Shard
from dynsbm_cli.runtime.jit import kernel

FEW_GROUPS = 100  # up to this many, tables list the pairs with no ties too

_ALL = slice(None)


@dataclass(frozen=True, eq=False)
class PairCounts:
    """A *cell* is a pair in a snapshot. Pairs are sorted, and cells by pair and snapshot.

    Undirected, a pair stands once, with `block_from` ≤ `block_to`.
    """

    block_from: np.ndarray  # of each pair
    block_to: np.ndarray
    pair: np.ndarray  # of each cell
    snapshot: np.ndarray
    ties: np.ndarray  # their number (integers), or the sum of their capped weights (floats)
    members: Membership
    active: np.ndarray  # T × K: members with a tie
    directed: bool

    @classmethod
    def of_cells(
        cls,
        cells: np.ndarray,
        ties: np.ndarray,
        members: Membership,
        active: np.ndarray,
        directed: bool,
    ) -> Self:
        """From distinct, rising cell numbers: (block_from · K + block_to) · T + snapshot."""
        T, K = active.shape
        pairs = cells // T
        snapshot, begins = (cells - pairs * T).astype(np.int32), _begins(pairs)
        pairs = pairs[begins]
        block_from = pairs // K
        block_from, block_to = (
            block_from.astype(np.int32),
            (pairs - block_from * K).astype(np.int32),
        )
        pair = np.cumsum(begins, dtype=np.int32) - 1
        return cls(block_from, block_to, pair, snapshot, ties, members, active, directed)

    @property
    def T(self) -> int:
        return len(self.active)

    @property
    def K(self) -> int:
        return self.active.shape[1]

    def listed(self) -> Self:
        """The cells that tables list: with few groups, the empty ones too."""
        if self.K > FEW_GROUPS:
            return self
        every = np.ones((self.K, self.K), bool)
        block_from, block_to = np.nonzero(every if self.directed else np.triu(every))
        ties = self.series(block_from, block_to).T
        pair, snapshot = np.indices(ties.shape, np.int32).reshape(2, -1)
        rest = self.members, self.active, self.directed
        return type(self)(block_from, block_to, pair, snapshot, ties.ravel(), *rest)

    @cached_property
    def totals(self) -> np.ndarray:
        """Each pair's ties over all snapshots."""
        return np.bincount(self.pair, self.ties, len(self.block_from))

    def cells_of(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cells of these pair numbers, and for each its pair's position in `pairs`."""
        pairs = pairs.astype(self.pair.dtype)
        first, end = (np.searchsorted(self.pair, pairs + step) for step in (0, 1))
        column = np.repeat(np.arange(len(pairs)), end - first)
        return np.arange(len(column)) + (end - np.cumsum(end - first))[column], column

    def series(self, block_from: np.ndarray, block_to: np.ndarray) -> np.ndarray:
        """T × pairs: the ties of any pairs of groups."""
        return self.paths(self.find(block_from, block_to))

    def find(self, block_from: np.ndarray, block_to: np.ndarray) -> np.ndarray:
        """The number of each pair, or -1 if it is not stored."""
        stored = self.block_from * np.int64(self.K) + self.block_to
        wanted = block_from * np.int64(self.K) + block_to
        pairs = np.searchsorted(stored, wanted)
        return np.where(np.append(stored, -1)[pairs] == wanted, pairs, -1)

    def paths(self, pairs: np.ndarray) -> np.ndarray:
        """T × pairs: the ties of these pair numbers."""
        cells, column = self.cells_of(pairs)
        ties = np.zeros((self.T, len(pairs)), self.ties.dtype)
        ties[self.snapshot[cells], column] = self.ties[cells]
        return ties

    def possible(
        self, block_from: np.ndarray, block_to: np.ndarray, snapshot: np.ndarray | None = None
    ) -> np.ndarray:
        """The pairs of nodes that could be tied: in the cells given, or else T × pairs."""
        when = np.arange(self.T)[:, None] if snapshot is None else snapshot
        a, b, inside = when * self.K + block_from, when * self.K + block_to, block_from == block_to
        sizes, sources = self.members.sizes, self.members.sources
        if sources is None:
            possible = sizes.take(a) * (sizes.take(b) - inside)
        else:
            possible = sources.take(a) * (sizes.take(b) - sources.take(b))
            if not self.directed:
                possible += sources.take(b) * (sizes.take(a) - sources.take(a))
        return possible if self.directed else possible >> inside

    def possible_overall(self) -> np.ndarray:
        """T: the sum of `possible` over all pairs of groups."""
        everyone = self.members.sizes.sum(1)
        if self.members.sources is None:
            return everyone * (everyone - 1) // (1 if self.directed else 2)
        sources = self.members.sources.sum(1)
        return sources * (everyone - sources)

    def possible_totals(self, snapshots: np.ndarray | slice = _ALL) -> np.ndarray:
        """Each pair's `possible` over `snapshots`, with no T × pairs array."""
        a, b = self.block_from.astype(np.int32), self.block_to.astype(np.int32)
        left = right = np.ascontiguousarray(self.members.sizes[snapshots].T, float)
        if self.members.sources is not None:
            left = np.ascontiguousarray(self.members.sources[snapshots].T, float)
            right = right - left
            if not self.directed:
                left, right = np.hstack([left, right]), np.hstack([right, left])
        totals, inside = _row_products(left, right, a, b), np.flatnonzero(a == b)
        totals[inside] = self.possible(a[inside], b[inside])[snapshots].sum(0)
        return totals


def count_pairs(network: Network, grouping: Grouping) -> PairCounts:
    """Nodes labelled -1 are left out, with their ties."""
    T, K = network.T, grouping.K
    count = partial(_count_shard, grouping, network.directed, network.weight_cap or 1.0)
    active, parts = np.zeros(T * K, np.int64), []
    for node_times, *part in network.map_shards(count, local=True):
        np.add.at(active, *node_times)
        parts.append(part)
    cells, ties = map(np.concatenate, zip(*parts, strict=True))
    parts.clear()
    cells, ties = _summed(cells, ties, "stable")  # which merges the sorted runs
    members = count_members(network, grouping)
    return PairCounts.of_cells(cells, ties, members, active.reshape(T, K), network.directed)


def _count_shard(
    grouping: Grouping, directed: bool, cap: float, shard: Shard
) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray, np.ndarray]:
    T, K = grouping.T, grouping.K
    own = grouping.at(shard.node_of(), shard.snapshot_of)
    spells = grouping.node_start, grouping.since, grouping.label
    cells, weights = np.empty(len(shard.ties), np.int64), np.empty_like(shard.weights)
    found = _cells_of_ties(shard, own, *spells, T, K, directed, cells, weights)
    if weights.size:
        counted = _summed(cells[:found], np.minimum(weights[:found], cap, dtype=float))
    else:
        counted = _counted(cells[:found], K * K * T)
    return _counted((shard.snapshot_of * np.int64(K) + own)[own >= 0], T * K), *counted


def _counted(keys: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """The distinct keys, which are below `limit`, and how often each occurs."""
    if limit <= len(keys):
        counts = np.bincount(keys)
        return (keys := np.flatnonzero(counts)), counts[keys]
    keys = keys.astype(np.uint32) if limit <= 1 << 32 else keys  # which sorts twice as fast
    keys.sort()
    first = np.flatnonzero(_begins(keys))
    return keys[first].astype(np.int64), np.diff(first, append=len(keys))


def _summed(
    keys: np.ndarray, values: np.ndarray, kind: Literal["stable"] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The distinct keys, and the sum of each one's values."""
    order = np.argsort(keys, kind=kind)
    keys, values = keys[order], values[order]
    first = np.flatnonzero(_begins(keys))
    return keys[first], np.add.reduceat(values, first)


def _begins(keys: np.ndarray) -> np.ndarray:
    begins = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=begins[1:])
    return begins


@kernel
def _cells_of_ties(
    shard: Shard,
    own: np.ndarray,
    spell_start: np.ndarray,
    since: np.ndarray,
    label: np.ndarray,
    T: int,
    K: int,
    directed: bool,
    cells: np.ndarray,
    cell_weights: np.ndarray,
) -> int:
    """List each tie's cell, at its lower-numbered end. Returns how many there are."""
    first_node, node_start, snapshot_of, tie_start, ties, weights = shard
    found = 0
    for node in range(len(node_start) - 1):
        for node_time in range(node_start[node], node_start[node + 1]):
            t, a = snapshot_of[node_time], np.int64(own[node_time])
            for tie in range(tie_start[node_time + 1] - 1, tie_start[node_time] - 1, -1):
                other = ties[tie] >> FLAG_BITS
                if other < first_node + node or a < 0:
                    break
                low, spells = spell_start[other], spell_start[other + 1] - spell_start[other]
                while spells > 1:
                    half = spells >> 1
                    low += half * (since[low + half] <= t)
                    spells -= half
                b = np.int64(label[low]) if spells else -1
                if b >= 0:
                    turned = ties[tie] & INCOMING > 0 if directed else b < a
                    cells[found] = (b * K + a if turned else a * K + b) * T + t
                    if len(weights):
                        cell_weights[found] = weights[tie]
                    found += 1
    return found


@kernel
def _row_products(left: np.ndarray, right: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    products = np.empty(len(a))
    for pair in range(len(a)):
        total = 0.0
        for t in range(left.shape[1]):
            total += left[a[pair], t] * right[b[pair], t]
        products[pair] = total
    return products
