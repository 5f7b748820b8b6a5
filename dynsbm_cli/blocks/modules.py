"""Gathering groups: into modules by the map equation, and those into wider circles by modularity.

The objective finds every group that the ties support, down to circles of friends. Which of them
people would call one group is a question of use, and a random walk answers it well: a module is
where the walk stays for long (Rosvall and Bergstrom 2008).
"""

from dataclasses import replace

import numpy as np

from dynsbm_cli.blocks.model.rates import own_pairs
from dynsbm_cli.blocks.model.sparse import Sparse, Triplets, summed, values_at
from dynsbm_cli.blocks.model.statistics import Statistics
from dynsbm_cli.blocks.search.local_moves import louvain
from dynsbm_cli.blocks.search.merges import GroupPairs, joined, merge_gains, merged
from dynsbm_cli.evaluate.matching import overlap_of
from dynsbm_cli.runtime.seeds import generator

_CLOSER = 2  # parts of a module tie so many times as often as strangers
_ROLES = 0.1  # of a pair's ties: where so many more cross than by chance, the two are roles
# Nats of the objective for each tie. A loss far below it is a detail; one near it must be made up
# in full by the walk, which would otherwise join two classes that share a break.
_DISTINCT = 0.5


def modules(
    statistics: Statistics, hazard: float, fewest: int = 2
) -> tuple[np.ndarray, Statistics]:
    """Each group's module, and the modules' statistics."""

    def best_merges(statistics: Statistics) -> np.ndarray:
        K, (pairs, gains) = statistics.K, _shortening(statistics, _close(statistics))
        sizes = statistics.cells.by_group(statistics.counts.volume).sum(1)
        ties = (sizes[pairs.first] + sizes[pairs.second]) / 2
        lost = np.maximum(-merge_gains(statistics, pairs, hazard), 0) / ties
        worth = gains / ties > lost**2 / _DISTINCT
        pairs = GroupPairs(pairs.first[worth], pairs.second[worth])
        return joined(sizes, pairs, gains[worth], max(fewest, K - 1 - K // 8))

    return merged(statistics, best_merges)


def completed(names: np.ndarray, statistics: Statistics) -> np.ndarray:
    """The circles, if those are of close groups and some are the modules; otherwise the modules.

    A walk that is all but indifferent would join the teams of some departments and not of others.
    """
    if (wider := circles(statistics)) is None:
        return names
    module, circle, shared = overlap_of(names, wider)
    several = np.bincount(names)[module] > 1
    whole = (shared == np.bincount(names)[module]) & (shared == np.bincount(wider)[circle])
    (a, b), alone = _close(statistics), np.bincount(wider)[wider] == 1
    bound = np.isin(np.arange(len(names)), np.append(a, b)[np.tile(wider[a] == wider[b], 2)])
    fitting = whole[several].all() and (bound | alone).all()
    return wider if fitting and 2 * several.sum() > wider.max() else names


def _close(statistics: Statistics) -> GroupPairs:
    """The pairs in which one ties to the other far more than to its strangers."""
    close, counts = own_pairs(statistics, equally_open=True).between, statistics.counts
    volume, outside = map(statistics.by_side, (counts.volume, counts.volume - counts.inside))
    strangers = volume.sum() / statistics.ways - close.row_sums(volume[close.column])
    strangers -= statistics.by_side(counts.volume[:, ::-1])
    usual = np.maximum(outside - close.row_sums(), 0) / np.maximum(strangers, 1)
    close = close.only(close.value > _CLOSER * usual[close.rows()] * volume[close.column])
    row, column, ends = _by_group(close, statistics.ways).entries()
    pairs = Triplets(np.minimum(row, column), np.maximum(row, column), ends)
    first, second, _ = summed(statistics.K, pairs).entries()
    return GroupPairs(first.astype(int), second.astype(int))


def _shortening(statistics: Statistics, pairs: GroupPairs) -> tuple[GroupPairs, np.ndarray]:
    """The pairs that are not roles, and the nats by which joining each would shorten
    the description of a walk that takes every tie once."""
    (a, b), between = pairs, _by_group(statistics.between, statistics.ways)
    mutual = values_at(between, a, b) + values_at(between, b, a)
    volume, inside = (statistics.cells.by_group(ends).sum(1) for ends in statistics.counts[:2])
    exits = np.maximum(volume - inside, 0)
    gains = _plogp(exits.sum()) - _plogp(exits.sum() - mutual)
    gains += _module_length(volume[a], exits[a]) + _module_length(volume[b], exits[b])
    gains -= _module_length(volume[a] + volume[b], exits[a] + exits[b] - mutual)
    crossing = mutual / (within := inside[a] + inside[b] + mutual)
    share = (inside[a] + mutual / 2) / within
    parts = crossing - 2 * share * (1 - share) < _ROLES
    return GroupPairs(a[parts], b[parts]), gains[parts] / 2


def circles(statistics: Statistics) -> np.ndarray | None:
    """Each group's circle, by the ties between groups; None unless those pay for naming them."""
    between = _by_group(statistics.between, statistics.ways)
    names = louvain(between, generator(0, "circles"), np.ones(statistics.K))
    volume, inside, *nodes = statistics.counts
    counts = type(statistics.counts)(np.maximum(volume - inside, 0), 0 * inside, *nodes)
    groups = replace(statistics, counts=counts, heard=None)
    gathered = groups.renamed(names)
    own, within = ((it.counts.volume * it.end_shares).sum() for it in (groups, gathered))
    ends = np.array([seen := gathered.counts.inside.sum(), counts.volume.sum() - seen])
    chance = np.array([within - own, counts.volume.sum() - within])
    if chance.min() < 1 or gathered.K < 2:
        return None
    gain = (_plogp(ends) - ends * np.log(chance * ends.sum() / chance.sum())).sum() / 2
    tied = between.row_sums() > 0
    cost = tied.sum() * (np.log(len(np.unique(names[tied]))) + 1)
    return names if gain > cost else None


def _by_group(between: Sparse, ways: int) -> Sparse:
    """The ends from each group to each other, whichever way they point."""
    if ways == 1:
        return between
    row, column, ends = between.entries()
    return summed((len(between.start) - 1) // ways, Triplets(row // ways, column // ways, ends))


def _module_length(visits: np.ndarray, exits: np.ndarray) -> np.ndarray:
    return _plogp(visits + exits) - 2 * _plogp(exits)


def _plogp(x: np.ndarray) -> np.ndarray:
    return x * np.log(np.maximum(x, 1e-300))
