"""Sufficient statistics of the block model, and counting them from labels.

Ties are counted by their ends, with their evidence weights. Where ties have a direction, a group
has two *sides*, `2k` for its outgoing ends and `2k + 1` for its incoming; otherwise side k is
group k.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from dynsbm_cli.blocks.model.beliefs import CERTAIN, CONFIDENCE, ODDS_BITS
from dynsbm_cli.blocks.model.cells import Cells, by_snapshot
from dynsbm_cli.blocks.model.graph import Graph
from dynsbm_cli.blocks.model.sparse import Sparse, Triplets, summed
from dynsbm_cli.network.shards import FLAG_BITS, INCOMING, Shard
from dynsbm_cli.runtime.jit import kernel
from dynsbm_cli.runtime.tasks import map_tasks

_MANY_ENTRIES = 3_000_000
_STRAY_ENDS, _STRAY_SHARE = 2.5, 0.01  # a stray pair has less than both, for each of its groups


class CellCounts(NamedTuple):
    """cells × ways of float64, but for `members` and `arrivals`, which have one column."""

    volume: np.ndarray  # tie ends
    inside: np.ndarray  # those whose other end is in the same group
    members: np.ndarray  # node-times
    arrivals: np.ndarray  # those that begin a spell


def no_counts(cells: int, ways: int) -> CellCounts:
    return CellCounts(*(np.zeros((cells, width)) for width in (ways, ways, 1, 1)))


class Exposure(NamedTuple):
    """What `exposure` needs."""

    cells: Cells
    volume: np.ndarray
    share: np.ndarray  # cells × ways: the chance that an end of this way leads to the cell


@dataclass(frozen=True, eq=False)
class Statistics:
    T: int
    cells: Cells
    counts: CellCounts
    between: Sparse  # ends from each side to each side of another group
    flows: Sparse | None = None  # moves between two groups, either way
    heard: np.ndarray | None = None  # `end_shares` of the other ends, if those were a sweep behind

    @property
    def K(self) -> int:
        return self.cells.K

    @property
    def ways(self) -> int:
        return self.counts.volume.shape[1]

    @cached_property
    def snapshots(self) -> np.ndarray:
        return self.cells.snapshots()

    @cached_property
    def end_shares(self) -> np.ndarray:
        """cells × ways: the chance that an end of this way leads to the cell."""
        return self.shares(self.counts.volume[:, ::-1])

    @cached_property
    def node_shares(self) -> np.ndarray:
        """π, for each cell. An empty one keeps a little, so that it can be joined."""
        return self.shares(self.counts.members + 0.1)[:, 0].clip(max=0.999)

    @property
    def exposure(self) -> Exposure:
        shares = self.end_shares if self.heard is None else self.heard
        return Exposure(self.cells, self.counts.volume, shares)

    def shares(self, values: np.ndarray) -> np.ndarray:
        """Each cell's part of its snapshot's total."""
        totals = by_snapshot(self.snapshots, values, self.T)
        return np.ascontiguousarray(values / np.maximum(totals, 1e-300)[self.snapshots])

    def by_side(self, values: np.ndarray) -> np.ndarray:
        return self.cells.by_group(values).ravel()

    def renamed(self, names: np.ndarray) -> Statistics:
        """With groups of one name merged. Their mutual ties are spread in time as volume is."""
        assert self.flows
        cells, ways = self.cells.renamed(names), self.ways
        into = cells.origin[names[self.cells.groups()]] + self.snapshots
        counts = CellCounts(*(by_snapshot(into, values, cells.size) for values in self.counts))
        sides = (names[:, None] * ways + np.arange(ways)).ravel().astype(np.int32)
        row, column, ends = self.between.entries()
        row, column = sides[row], sides[column]
        apart = row // ways != column // ways
        mutual = np.bincount(row[~apart], ends[~apart], cells.K * ways).reshape(-1, ways)
        mutual = mutual / np.maximum(cells.by_group(counts.volume), 1e-300)
        counts.inside[:] += counts.volume * mutual[cells.groups()]
        between = summed(cells.K * ways, Triplets(row[apart], column[apart], ends[apart]))
        left, joined = (names[end].astype(np.int32) for end in self.flows.entries()[:2])
        moved = Triplets(*(part[left != joined] for part in (left, joined, self.flows.value)))
        return Statistics(self.T, cells, counts, between, summed(cells.K, moved))


@kernel
def exposure(of: Exposure, side: int, other: int | np.int64) -> float:
    """The ends that would lead from one side to another if ties followed degree alone."""
    born, ended, origin = of.cells
    ways = of.volume.shape[1]
    k, way, m, total = side // ways, side % ways, other // ways, 0.0
    for t in range(max(born[k], born[m]), min(ended[k], ended[m])):
        total += of.volume[origin[k] + t, way] * of.share[origin[m] + t, way]
    return total


def count(graph: Graph, beliefs: np.ndarray, cells: Cells) -> Statistics:
    """Each node-time counts for its label by its confidence, and not at all if it has none."""
    counts, between, moves = no_counts(cells.size, graph.ways), [], []
    for more, entries, flows in graph.map(partial(_count_shard, beliefs, cells, graph.ways)):
        for total, part in zip(counts, more, strict=True):
            total += part
        between.append(entries)
        moves += [flows, Triplets(flows.column, flows.row, flows.value)]
    volume = cells.by_group(counts.volume).ravel()
    return Statistics(graph.T, cells, counts, _between(between, volume), summed(cells.K, *moves))


def _between(parts: list[Triplets], volume: np.ndarray) -> Sparse:
    """Among very many groups most pairs have a stray tie or none, and those are left out."""
    sides, bands = len(volume), sum(len(part.row) for part in parts) // _MANY_ENTRIES + 1
    if bands == 1:
        return summed(sides, *parts)
    slight = np.minimum(_STRAY_SHARE * volume, _STRAY_ENDS).astype(np.float32)

    def band(number: int) -> Triplets:
        first, end = (sides * edge // bands for edge in (number, number + 1))
        chosen = [np.flatnonzero((first <= part.row) & (part.row < end)) for part in parts]
        own = (Triplets(*(x[rows] for x in part)) for part, rows in zip(parts, chosen, strict=True))
        row, column, ends = whole = summed(sides, *own).entries()
        kept = np.flatnonzero(ends > np.minimum(slight[row], slight[column]))
        return Triplets(*(x[kept] for x in whole))

    return summed(sides, *map_tasks(band, range(bands), local=True))


def _count_shard(
    beliefs: np.ndarray, cells: Cells, ways: int, shard: Shard, first: int
) -> tuple[CellCounts, Triplets, Triplets]:
    counts, sides = no_counts(cells.size, ways), cells.K * ways
    between, flows = (
        Triplets(np.empty(room, np.int32), np.empty(room, np.int32), np.empty(room, np.float32))
        for room in (len(shard.ties) + 1, len(shard.snapshot_of))
    )
    totals = np.zeros(sides, np.float32)
    filled, moved = _count(shard, first, beliefs, cells.origin, counts, between, flows, totals)
    between = Triplets(*(part[:filled] for part in between))
    if filled > sides**2:
        between = summed(sides, between).entries()
    return counts, Triplets(*map(np.copy, between)), Triplets(*(x[:moved].copy() for x in flows))


@kernel
def _count(
    shard: Shard,
    first: int,
    beliefs: np.ndarray,
    origin: np.ndarray,
    counts: CellCounts,
    between: Triplets,
    flows: Triplets,
    totals: np.ndarray,
) -> tuple[int, int]:
    """Each spell's ends to one side are added up in `totals`, and make one entry of `between`."""
    _, node_start, snapshot_of, tie_start, ties, weights = shard
    ways, filled, flushed, moved = counts.volume.shape[1], 0, 0, 0
    for node in range(len(node_start) - 1):
        before = -1
        for place in range(node_start[node], node_start[node + 1]):
            label = beliefs[first + place] >> ODDS_BITS
            if label < 0:
                continue
            cell, c = (
                origin[label] + snapshot_of[place],
                CONFIDENCE[beliefs[first + place] & CERTAIN],
            )
            counts.members[cell, 0] += c
            counts.arrivals[cell, 0] += c * (label != before)
            if label != before >= 0:
                flows.row[moved], flows.column[moved], flows.value[moved] = before, label, c
                moved += 1
            before, ends, incoming = label, np.float32(0), np.float32(0)
            for tie in range(np.uint64(tie_start[place]), np.uint64(tie_start[place + 1])):
                other = beliefs[np.uint64(ties[tie] >> FLAG_BITS)] >> ODDS_BITS
                if other >= 0:
                    weight = c * weights[tie] if len(weights) else c
                    way = ties[tie] & INCOMING > 0
                    side = np.uint64(other * ways + (ways - 1 - way))
                    between.column[np.uint64(filled)] = side
                    filled += (totals[side] == 0) & (other != label)
                    totals[side] += weight
                    ends, incoming = ends + weight, incoming + weight * np.float32(way)
            for way in range(ways):
                own = label * ways + ways - 1 - way
                counts.volume[cell, way] += incoming if way else ends - incoming
                counts.inside[cell, way] += totals[own]
                totals[own] = 0
            last = place + 1 == node_start[node + 1]
            if last or beliefs[first + place + 1] >> ODDS_BITS != label:
                for entry in range(flushed, filled):
                    side = np.uint64(between.column[entry])
                    between.row[entry] = label * ways + (~between.column[entry] & ways - 1)
                    between.value[entry], totals[side] = totals[side], 0
                flushed = filled
    return filled, moved
