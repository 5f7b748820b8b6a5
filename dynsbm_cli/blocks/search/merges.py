"""Merging whole groups, by the change in the objective that their statistics predict."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dynsbm_cli.blocks.model.events import event_cost, move_cost
from dynsbm_cli.blocks.model.rates import group_cost, own_pairs, pair_cost
from dynsbm_cli.blocks.model.sparse import Sparse, value_at, values_at
from dynsbm_cli.blocks.model.statistics import Exposure, Statistics, exposure
from dynsbm_cli.runtime.jit import kernel

_EVERY_PAIR = 100  # among more groups, only those with ties or moves between them are compared


class GroupPairs(NamedTuple):
    first: np.ndarray
    second: np.ndarray


def merge_names(
    statistics: Statistics, hazard: float, fewest: int = 1, force: bool = False
) -> np.ndarray:
    """One round: each group's new label. If `force`d, also merges that lose, the cheapest first."""
    pairs = _candidates(statistics, force)
    gains = merge_gains(statistics, pairs, hazard)
    if force and len(gains):
        # A merge changes the others' prices, so few are made on the strength of stale ones.
        fewest = max(fewest, statistics.K - max((statistics.K - fewest) // 4, 1))
    worth = gains > (-np.inf if force else 0)
    sizes = statistics.cells.by_group(statistics.counts.volume).sum(1)
    return joined(sizes, GroupPairs(pairs.first[worth], pairs.second[worth]), gains[worth], fewest)


def merged(
    statistics: Statistics, names_for: Callable[[Statistics], np.ndarray]
) -> tuple[np.ndarray, Statistics]:
    """Rounds of `names_for` until one changes nothing: each group's label, and the statistics."""
    names = np.arange(statistics.K)
    while (more := names_for(statistics)).max() + 1 < statistics.K:
        names, statistics = more[names], statistics.renamed(more)
    return names, statistics


def joined(sizes: np.ndarray, pairs: GroupPairs, gains: np.ndarray, fewest: int = 1) -> np.ndarray:
    """Labels after the smaller of each pair joins the larger, if that is its best offer.

    A group that is joined stays put in this round, and one that leaves takes nobody in.
    """
    K, order = len(sizes), np.argsort(-gains, kind="stable")
    first, second = pairs.first[order], pairs.second[order]
    small = np.where(sizes[first] <= sizes[second], first, second)
    best = np.full(K, len(order))
    np.minimum.at(best, np.append(first, second), np.tile(np.arange(len(order)), 2))
    offers = np.flatnonzero(best[small] == np.arange(len(order)))
    names, host = list(range(K)), [False] * K
    for guest, to in zip(
        small[offers].tolist(), (first + second - small)[offers].tolist(), strict=True
    ):
        if fewest < K and not host[guest] and names[to] == to:
            names[guest], host[to], K = to, True, K - 1
    return np.unique(names, return_inverse=True)[1]


def _candidates(statistics: Statistics, force: bool) -> GroupPairs:
    K, flows = statistics.K, statistics.flows
    assert flows
    if K <= _EVERY_PAIR:
        return GroupPairs(*np.triu_indices(K, 1))
    by_size = np.argsort(statistics.cells.by_group(statistics.counts.volume).sum(1), kind="stable")
    likely = [closest(statistics), _largest(flows, flows.value)]
    likely += [
        GroupPairs(by_size[:-1], by_size[1:])
    ] * force  # the groups may have no ties in common
    first, second = map(np.concatenate, zip(*likely, strict=True))
    keys = np.unique(np.minimum(first, second) * K + np.maximum(first, second))
    return GroupPairs(*np.divmod(keys, K))


def closest(statistics: Statistics) -> GroupPairs:
    """For each side with ties to other groups, the group whose ties stand out most."""
    between, volume = statistics.between, statistics.by_side(statistics.counts.volume)
    volume = (volume / np.sqrt(volume.sum() + 1e-9) + 1e-9).astype(np.float32)
    chance = np.repeat(volume, np.diff(between.start)) * volume[between.column]
    sides = _largest(
        between,
        between.value * (np.log(between.value / chance + 1e-9) - 1)
        + chance * (between.value > chance),
    )
    return GroupPairs(sides.first // statistics.ways, sides.second // statistics.ways)


def _largest(matrix: Sparse, values: np.ndarray) -> GroupPairs:
    """Each row that has entries, and the column of its largest value."""
    rows = np.flatnonzero(lengths := np.diff(matrix.start))
    peaks = np.repeat(np.maximum.reduceat(values, matrix.start[rows]), lengths[rows])
    places = np.flatnonzero(values == peaks)
    return GroupPairs(
        rows, matrix.column[places[np.searchsorted(places, matrix.start[rows])]].astype(int)
    )


def merge_gains(statistics: Statistics, pairs: GroupPairs, hazard: float) -> np.ndarray:
    """The nats that each merge would gain: less to state, against ties explained less well."""
    cells, counts, of = statistics.cells, statistics.counts, statistics.exposure
    assert statistics.flows
    per_cell = counts.volume, counts.inside, counts.volume * of.share
    sides = np.array([statistics.by_side(values) for values in per_cell])
    cost = group_cost(statistics)
    gains = np.minimum(cost[pairs.first], cost[pairs.second])
    _add_tie_gains(of, sides, statistics.between, own_pairs(statistics).between, pairs, gains)
    _add_label_gains(of, statistics.node_shares, counts.arrivals, pairs, gains)

    # Moves between the two are no longer made.
    first, second, moved = *pairs, values_at(statistics.flows, *pairs)
    share = cells.by_group(statistics.node_shares * counts.members[:, 0]) + 1e-9
    share /= (members := cells.by_group(counts.members[:, 0]) + 1e-9)
    size = members / (cells.ended - cells.born)
    apart = moved * move_cost(hazard, np.sqrt(share[first] * share[second]))
    gains += np.minimum(apart, event_cost(moved, size[first] + size[second], statistics))
    # Whether a group continues one that has ended is for `relinked` to say.
    disjoint = np.maximum(cells.born[first], cells.born[second]) >= np.minimum(
        cells.ended[first], cells.ended[second]
    )
    return np.where(disjoint, np.minimum(gains, 0), gains)


@kernel
def fit_of(ends: float, expected: float) -> float:
    """The log-likelihood of ends that share an affinity, over chance."""
    return ends * np.log(ends / max(expected, 1e-9)) if ends > 0 else 0.0


@kernel
def _add_tie_gains(
    of: Exposure,
    sides: np.ndarray,
    between: Sparse,
    own: Sparse,
    pairs: GroupPairs,
    gains: np.ndarray,
) -> None:
    """Two sides come to share their affinities: with themselves, each partner and the rest."""
    K, ways = len(of.cells.born), of.volume.shape[1]
    volume, inside, inside_expected = sides[0], sides[1], sides[2]
    for pair in range(len(gains)):
        for way in range(ways):
            a, b = pairs.first[pair] * ways + way, pairs.second[pair] * ways + way
            to_a, to_b = a ^ ways - 1, b ^ ways - 1
            ab, ab_expected = value_at(between, a, to_b), exposure(of, a, to_b)
            ba, ba_expected = value_at(between, b, to_a), exposure(of, b, to_a)
            ends, expected = inside[a] + ab, inside_expected[a] + ab_expected
            more, more_expected = inside[b] + ba, inside_expected[b] + ba_expected
            gain = fit_of(ends + more, expected + more_expected)
            gain -= fit_of(inside[a], inside_expected[a]) + fit_of(ab, ab_expected)
            gain -= fit_of(inside[b], inside_expected[b]) + fit_of(ba, ba_expected)
            gain /= 2
            for side, twin in ((a, b), (b, a)):
                for entry in range(own.start[side], own.start[side + 1]):
                    other = np.int64(own.column[entry])
                    shared = value_at(own, twin, other) > 0
                    if other in (to_a, to_b) or (shared and side == b):
                        gain += pair_cost(own.value[entry], K) * (1 + shared)
                        continue
                    x, x_expected = value_at(between, a, other), exposure(of, a, other)
                    y, y_expected = value_at(between, b, other), exposure(of, b, other)
                    gain += fit_of(x + y, x_expected + y_expected)
                    gain -= fit_of(x, x_expected) + fit_of(y, y_expected)
                    ends, expected = ends + x, expected + x_expected
                    more, more_expected = more + y, more_expected + y_expected
            x, x_expected = volume[a] - ends, volume[a] - expected
            y, y_expected = volume[b] - more, volume[b] - more_expected
            if min(x_expected, y_expected) > 1e-3:
                rest = fit_of(x + y, x_expected + y_expected)
                gain += (rest - fit_of(x, x_expected) - fit_of(y, y_expected)) / 2
            gains[pair] += gain


@kernel
def _add_label_gains(
    of: Exposure, shares: np.ndarray, arrivals: np.ndarray, pairs: GroupPairs, gains: np.ndarray
) -> None:
    """Those who arrive in either no longer have to say which."""
    born, ended, origin = of.cells
    for pair in range(len(gains)):
        k, m = pairs.first[pair], pairs.second[pair]
        for t in range(max(born[k], born[m]), min(ended[k], ended[m])):
            both = shares[origin[k] + t] + shares[origin[m] + t]
            for cell in (origin[k] + t, origin[m] + t):
                gains[pair] += arrivals[cell, 0] * np.log(both / shares[cell])
