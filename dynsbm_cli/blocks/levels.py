"""The levels of a fit: its finest groups, the modules that they form, and wider circles."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from dynsbm_cli.blocks.em import State, begin, recount, settle
from dynsbm_cli.blocks.model.beliefs import certain, labels_of, renamed
from dynsbm_cli.blocks.model.graph import Graph
from dynsbm_cli.blocks.model.rates import own_pairs
from dynsbm_cli.blocks.model.statistics import Statistics
from dynsbm_cli.blocks.modules import circles, completed, modules
from dynsbm_cli.blocks.search.merges import merge_names, merged
from dynsbm_cli.evaluate.matching import overlap_of

_FAITHFUL = 0.7  # of the objective: modules that keep less hide roles, and are not shown first
_CALM = 0.01
_MANY = 100  # groups, among which any level shows as pairs with affinities of their own
_NEGLIGIBLE = 0.001  # of the objective: a finer level that gains less is dropped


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
    beliefs, fine = recount(graph, state.beliefs)

    def after(names: np.ndarray, statistics: Statistics) -> State:
        forced = partial(merge_names, hazard=state.hazard, fewest=K, force=True)
        more, statistics = merged(statistics, forced)
        return _settled(graph, state, renamed(beliefs, more[names]), statistics, limit)

    names, coarse = modules(fine, state.hazard, fewest=K)
    modular = after(names, coarse)
    if coarse.K == fine.K or modular.score >= _FAITHFUL * state.score:
        return modular
    alike = after(np.arange(fine.K), fine)
    return modular if modular.score >= _FAITHFUL * alike.score else alike


def levels_of(graph: Graph, state: State, limit: int) -> Levels:
    """The level of the modules is fitted in its own right, and the others are nested about it."""
    if state.K <= 2 or (not graph.is_cheap and _flat(state)):
        return single(state)
    beliefs, statistics = recount(graph, state.beliefs)
    finer, (names, coarse) = [], modules(statistics, state.hazard)
    if coarse.K < statistics.K:
        names = completed(names, statistics)
        modular = _settled(graph, state, renamed(beliefs, names), statistics.renamed(names), limit)
        if modular.score >= _FAITHFUL * state.score:
            if modular.score < state.score - _NEGLIGIBLE * abs(state.score):
                parents = labels_of(modular.beliefs)
                parts = _within(graph, labels_of(beliefs), names, parents, modular.hazard)
                finer = [parts] * int(len(np.unique(parts)) > len(np.unique(parents)))
            state = modular
            beliefs, statistics = recount(graph, state.beliefs)
    labels = [*finer, labels_of(beliefs)]
    while statistics.K > 2 and (wider := circles(statistics)) is not None:
        labels.append(wider[labels[-1]])
        statistics = statistics.renamed(wider)
    return Levels(labels, len(finer), state)


def _flat(state: State) -> bool:
    """Whether what is known without a recount rules out any other level."""
    volume, inside, _, _ = state.statistics.counts
    if state.K > _MANY:
        return state.statistics.between.value.sum() < _NEGLIGIBLE * (volume - inside).sum()
    counted = state.counted
    return bool(
        counted and modules(counted, state.hazard)[1] is counted and circles(counted) is None
    )


def _settled(
    graph: Graph, state: State, beliefs: np.ndarray, statistics: Statistics, limit: int
) -> State:
    """The parts' moves can sustain a hazard that the whole does not need, so a start in which
    nobody moves is tried too."""
    starts = [State(beliefs, own_pairs(statistics), state.hazard, earlier=beliefs)]
    if graph.is_cheap:
        still = begin(graph, certain(_most_held(graph, labels_of(beliefs))), _CALM * state.hazard)
        starts += [still] * (still.K == statistics.K)
    fits = (settle(graph, replace(start, sweeps=state.sweeps), limit) for start in starts)
    return max(fits, key=lambda fit: fit.score)


def _most_held(graph: Graph, labels: np.ndarray) -> np.ndarray:
    """For each node-time, the label that its node holds most often."""
    node, label, held = overlap_of(nodes := graph.node_of(), labels)
    most, rising = np.zeros(len(graph.node_start), np.int32), np.argsort(held, kind="stable")
    most[node[rising]] = label[rising]
    return most[nodes]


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
