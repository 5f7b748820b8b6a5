"""Splits and merges in time: two groups that are one before some snapshot, or from it on."""

from dataclasses import replace
from functools import partial

import numpy as np

from dynsbm_cli.blocks.model.beliefs import CERTAIN, ODDS_BITS, labels_of
from dynsbm_cli.blocks.model.events import event_cost, move_cost
from dynsbm_cli.blocks.model.graph import Graph
from dynsbm_cli.blocks.model.rates import above_chance
from dynsbm_cli.blocks.model.statistics import Statistics
from dynsbm_cli.blocks.search.merges import closest
from dynsbm_cli.network.shards import FLAG_BITS, Shard
from dynsbm_cli.runtime.jit import kernel


def merged_for_periods(
    graph: Graph, beliefs: np.ndarray, statistics: Statistics, hazard: float
) -> np.ndarray | None:
    """The beliefs with each group joined to its closest for the best period; None if none gains."""
    if graph.T == 1:
        return None
    cells, pairs = statistics.cells, closest(replace(statistics, between=above_chance(statistics)))
    if not len(pairs.first):
        return None
    partner = np.full(cells.K + 1, -2, np.int32)
    partner[pairs.first] = pairs.second
    shared = np.zeros((cells.size, 2))
    for more in graph.map(partial(_shard_shares, beliefs, partner, cells.origin, cells.size)):
        shared += more

    offers = []
    for k in np.flatnonzero(partner[:-1] >= 0).tolist():
        gain, period = _best_period(statistics, shared, k, partner[k], hazard)
        if gain > 0:
            offers.append((-gain, k, period.start, period.stop))
    joins, busy = np.zeros((cells.K + 1, 2), np.uint16), set[int]()
    for _, k, start, stop in sorted(offers):
        if not {k, partner[k]} & busy:
            joins[k] = start, stop
            busy |= {k, partner[k]}
    if not busy:
        return None
    labels, t = labels_of(beliefs), graph.snapshot_of
    places = np.flatnonzero((joins[:, 1] > 0)[labels])
    places = places[
        (joins[labels[places], 0] <= t[places]) & (t[places] < joins[labels[places], 1])
    ]
    beliefs = beliefs.copy()
    beliefs[places] = partner[labels[places]] << ODDS_BITS | beliefs[places] & CERTAIN
    return beliefs


def _shard_shares(
    beliefs: np.ndarray,
    partner: np.ndarray,
    origin: np.ndarray,
    cells: int,
    shard: Shard,
    first: int,
) -> np.ndarray:
    shared = np.zeros((cells, 2))
    _count_shares(shard, first, beliefs, partner, origin, shared)
    return shared


@kernel
def _count_shares(
    shard: Shard,
    first: int,
    beliefs: np.ndarray,
    partner: np.ndarray,
    origin: np.ndarray,
    shared: np.ndarray,
) -> None:
    """For each cell, its ties with its group's partner, and its moves from or to it."""
    _, node_start, snapshot_of, tie_start, ties, weights = shard
    for node in range(len(node_start) - 1):
        for place in range(node_start[node], node_start[node + 1]):
            label = beliefs[first + place] >> ODDS_BITS
            if partner[label] < 0:
                continue
            cell, total = origin[label] + snapshot_of[place], np.float32(0)
            for tie in range(np.uint64(tie_start[place]), np.uint64(tie_start[place + 1])):
                theirs = beliefs[np.uint64(ties[tie] >> FLAG_BITS)] >> ODDS_BITS == partner[label]
                total += np.float32(theirs) * (weights[tie] if len(weights) else np.float32(1))
            shared[cell, 0] += total
            for near in (place - 1, place + 1):
                if node_start[node] <= near < node_start[node + 1]:
                    shared[cell, 1] += beliefs[first + near] >> ODDS_BITS == partner[label]


def _best_period(
    statistics: Statistics, shared: np.ndarray, k: int, m: int, hazard: float
) -> tuple[float, range]:
    """The gain of giving k's members the label m for the first or the last part of their overlap.

    In that part the two share one affinity. In return their mutual affinity no longer has to serve
    both parts, and moves between them end, but for those at the boundary.
    """
    (born, ended, origin), counts = statistics.cells, statistics.counts
    times = np.arange(max(born[k], born[m]), min(ended[k], ended[m]))
    own, other, share = origin[k] + times, origin[m] + times, statistics.exposure.share
    volume, volume_m = counts.volume[own], counts.volume[other]
    if volume.sum() > volume_m.sum() * 3:
        return 0.0, range(0)
    mutual, moves = shared[own].T
    ends = [counts.inside[own].sum(1), counts.inside[other].sum(1), 2 * mutual]
    expected = [(volume * share[own]).sum(1), (volume_m * share[other]).sum(1)]
    expected.append((volume * share[other] + volume_m * share[own]).sum(1))
    for total, part in ((volume, 0), (volume_m, 1)):  # the ends that lead to all other groups
        ends.append(np.maximum(total.sum(1) - ends[part] - mutual, 0))
        expected.append(np.maximum(total.sum(1) - expected[part] - expected[2] / 2, 0))
    members, both = counts.members[own, 0], counts.members[own, 0] + counts.members[other, 0]
    move = move_cost(hazard, statistics.node_shares[other])
    moves, parting = (
        np.minimum(n * move, event_cost(n, both, statistics)) for n in (moves, members)
    )

    best = 0.0, range(0)
    for order in (slice(None), slice(None, None, -1)):
        seen, usual = (np.cumsum(np.array(part)[:, order], 1) for part in (ends, expected))
        gain = _fit(seen[:3].sum(0), usual[:3].sum(0)) + _fit(seen[3:].sum(0), usual[3:].sum(0))
        gain -= _fit(seen, usual).sum(0)
        gain = gain / 2 + np.cumsum(moves[order])
        gain[gain < -1.5 * np.log1p(seen.sum(0))] = -np.inf  # the ties tell the two apart
        seen, usual = seen[2], usual[2]
        parts = _fit(seen, usual) + _fit(seen[-1] - seen, usual[-1] - usual)
        gain += (parts - _fit(seen, usual)[-1]) / 2
        after = np.append(parting[order][1:], 0)
        outlives = ended[k] > ended[m] if order.step is None else born[k] < born[m]
        after[-1] = parting[order][-1] * outlives
        gain -= after + 1
        if gain.max() > best[0]:
            period = times[order][: gain.argmax() + 1]
            best = gain.max(), range(period.min(), period.max() + 1)
    return best


def _fit(ends: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return ends * np.log(np.maximum(ends, 1e-9) / np.maximum(expected, 1e-9))
