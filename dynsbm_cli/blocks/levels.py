"""Coarser levels: groups gathered into modules by the map equation (Rosvall and Bergstrom 2008).

The objective finds every group that the ties support, down to circles of friends. Which of them
people would call one group is a question of use, and a random walk answers it well: a module is
where the walk stays for long.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from dynsbm_cli.blocks.em import State, begin, recount, settle
from dynsbm_cli.blocks.model.beliefs import certain, labels_of, renamed
from dynsbm_cli.blocks.model.graph import Graph
from dynsbm_cli.blocks.model.rates import BACKGROUND, OPENNESS, above_chance, estimate, own_pairs
from dynsbm_cli.blocks.model.sparse import Entries, Sparse, summed, values_at
from dynsbm_cli.blocks.model.statistics import Statistics
from dynsbm_cli.blocks.search.merges import Pairs, joined, merge_names, merged

_NEARLY_ALL = 0.85
_NEGLIGIBLE = 0.001  # of the objective: a finer level that gains less is dropped
_COARSER = 0.75  # a level above the modules has at most this share of the groups below it


class Levels(NamedTuple):
    labels: list[np.ndarray]  # finest first, nested: a label for each node-time
    usual: int  # the one to show unless another is asked for, from 0
    state: State  # of that one


def single(state: State) -> Levels:
    return Levels([labels_of(state.beliefs)], 0, state)


def reduced(graph: Graph, state: State, K: int, limit: int) -> State:
    """With at most K groups. Parts of one module are merged first, and then the most alike."""
    if state.K <= K:
        return state
    beliefs, statistics = recount(graph, state.beliefs)
    names = np.arange(statistics.K)
    if _assortative(statistics):
        names, statistics = modules(statistics, fewest=K)
    more, statistics = merged(
        statistics, partial(merge_names, hazard=state.hazard, fewest=K, force=True)
    )
    return _settled(graph, state, renamed(beliefs, more[names]), statistics, limit)


def levels_of(graph: Graph, state: State, limit: int) -> Levels:
    """The level of the modules is fitted in its own right, and the others are nested about it."""
    if state.K <= 2 or (not len(state.statistics.between.value) and _apart(state.statistics)):
        return single(state)
    beliefs, statistics = recount(graph, state.beliefs)
    finer = []
    if _assortative(statistics):
        names, coarse = modules(statistics)
        if coarse.K < statistics.K:
            fine, state = state, _settled(graph, state, renamed(beliefs, names), coarse, limit)
            if state.score < fine.score - _NEGLIGIBLE * abs(fine.score):
                parents = labels_of(state.beliefs)
                finer = [_within(graph, labels_of(beliefs), names, parents, state.hazard)]
            beliefs, statistics = recount(graph, state.beliefs)
    labels = [*finer, labels_of(beliefs)]
    while True:
        names, coarse = modules(statistics, of_modules=True)
        if coarse.K > _COARSER * statistics.K:
            return Levels(labels, len(finer), state)
        labels.append(names.astype(np.int32)[labels[-1]])
        statistics = coarse


def _settled(
    graph: Graph, state: State, beliefs: np.ndarray, statistics: Statistics, limit: int
) -> State:
    start = State(
        beliefs, own_pairs(statistics), state.hazard, earlier=beliefs, sweeps=state.sweeps
    )
    return settle(graph, start, limit)


def _apart(statistics: Statistics) -> bool:
    """Whether no group ties to the others as much as chance would."""
    table = estimate(statistics)[0].table
    return bool(table[..., BACKGROUND].max() * table[..., OPENNESS].max() < 1)


def _assortative(statistics: Statistics) -> bool:
    """Whether nearly all ends are in groups that favour their own kind, as a module's parts do."""
    volume, inside, _, _ = statistics.counts
    ends, own, chance = (
        statistics.cells.by_group(x).sum(1)
        for x in (volume, inside, volume * statistics.end_shares)
    )
    return bool(ends[own > chance].sum() > _NEARLY_ALL * ends.sum())


def _within(
    graph: Graph, labels: np.ndarray, parent: np.ndarray, parents: np.ndarray, hazard: float
) -> np.ndarray:
    """Finer labels that lie within `parents`. Those that do not start in the largest part."""
    strays, by_size = parent[labels] != parents, np.argsort(np.bincount(labels), kind="stable")
    if not strays.any():
        return labels
    largest = np.zeros(parent.max() + 1, np.int32)
    largest[parent[by_size]] = by_size
    state = begin(graph, certain(np.where(strays, largest[parents], labels)), hazard)
    family = np.zeros(state.K, np.int32)
    family[labels_of(state.beliefs)] = parents
    return labels_of(settle(graph, state, 2, family).beliefs)


def modules(
    statistics: Statistics, of_modules: bool = False, fewest: int = 2
) -> tuple[np.ndarray, Statistics]:
    """Each group's module, and the modules' statistics.

    Only groups that tie to each other more than chance would are joined. For modules `of_modules`,
    more than the background would, and the walk skips the ties inside the given groups.
    """
    names = np.arange(statistics.K)
    skipped = statistics.cells.by_group(statistics.counts.inside).sum(1) * of_modules
    while True:
        close = own_pairs(statistics).between if of_modules else above_chance(statistics)
        more = _module_names(
            statistics, _by_group(close, statistics.ways).entries(), skipped, fewest
        )
        if more.max() + 1 == statistics.K:
            return names, statistics
        names, statistics, skipped = (
            more[names],
            statistics.renamed(more),
            np.bincount(more, skipped),
        )


def _by_group(between: Sparse, ways: int) -> Sparse:
    """Each pair of groups once, with its ends in both."""
    row, column, ends = between.entries()
    low, high = np.minimum(row, column) // ways, np.maximum(row, column) // ways
    return summed((len(between.start) - 1) // ways, Entries(low, high, ends))


def _module_names(
    statistics: Statistics, close: Entries, skipped: np.ndarray, fewest: int
) -> np.ndarray:
    """One round of the merges that shorten the walk's description most."""
    K, (a, b, _) = statistics.K, close
    if not len(a):
        return np.arange(K)
    volume, inside = (statistics.cells.by_group(ends).sum(1) for ends in statistics.counts[:2])
    visits, exits = volume - skipped, np.maximum(volume - inside, 0)
    mutual = values_at(_by_group(statistics.between, statistics.ways), a, b)
    gains = _plogp(exits.sum()) - _plogp(exits.sum() - mutual)
    gains += _module_length(visits[a], exits[a]) + _module_length(visits[b], exits[b])
    gains -= _module_length(visits[a] + visits[b], exits[a] + exits[b] - mutual)
    worth = gains > 0
    return joined(volume, Pairs(a[worth], b[worth]), gains[worth], max(fewest, K - 1 - K // 8))


def _module_length(visits: np.ndarray, exits: np.ndarray) -> np.ndarray:
    return _plogp(visits + exits) - 2 * _plogp(exits)


def _plogp(x: np.ndarray) -> np.ndarray:
    return x * np.log(np.maximum(x, 1e-300))
