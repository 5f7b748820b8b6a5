"""Starts: static fits to ever wider periods around the middle of the history."""

from typing import NamedTuple

import numpy as np

from dynsbm_cli.blocks.em import State, begin, settle
from dynsbm_cli.blocks.model.beliefs import certain, confidences_of
from dynsbm_cli.blocks.model.graph import Graph
from dynsbm_cli.blocks.model.statistics import Statistics
from dynsbm_cli.blocks.search.local_moves import adjacency, local_moves, louvain
from dynsbm_cli.blocks.search.pooling import pool
from dynsbm_cli.blocks.search.presence import degrees, present
from dynsbm_cli.blocks.search.refine import refine, start_from
from dynsbm_cli.blocks.search.spectral import MOST_CLUSTERS, spectral_labels
from dynsbm_cli.network.network import Network
from dynsbm_cli.runtime.seeds import generator

WIDENING = 4
STATIC_SWEEPS = 6

_DIMENSIONS = 14, 46  # of a spectral start; beyond so many groups, local moves do better
_SAMPLE, _SAMPLED_SHARE = 4e6, 0.05  # a large period is cut to so many ties, or that share of all
_HOLDING = 0.05  # of the labels still change
_FAIR, _DECISIVE = 0.85, 0.98  # mean confidence
_DENSE = 32  # ties of a node, from which one snapshot is worth trying first
_RICHER = 1.5  # times the degree; where nodes pass through, a wider period says no more about each


class Start(NamedTuple):
    period: range
    nodes: np.ndarray
    state: State  # of the pooled graph on those nodes
    gain: float  # its objective, for each unit of weight


def around_middle(network: Network, width: int) -> range:
    """So many snapshots around the one by which half of the ties have been made, or nearly all."""
    ties, width = np.cumsum(network.tie_counts), width if 2 * width <= network.T else network.T
    first = int(np.clip(np.searchsorted(ties, ties[-1] / 2) - width // 2, 0, network.T - width))
    return range(first, first + width)


def starts(network: Network, fewest: int, dispersion: float, seed: int, every: bool) -> list[Start]:
    """The narrowest first. Unless `every` is wanted, they end once no wider one could do better."""

    def start_on(period: range, faint: bool = True) -> list[Start]:
        for budget in (max(_SAMPLE, network.tie_counts.sum() * _SAMPLED_SHARE), np.inf):
            graph, nodes, _ = pool(network, period, dispersion, budget)
            if not graph.ends:
                return []
            rng, whole = generator(seed, "start", len(period)), network.tie_counts[period].sum()
            state = static_fit(graph, fewest, rng, faint)
            if whole <= budget or state.K <= _DIMENSIONS[1]:  # a sample breaks small groups up
                break
        weight = sum(graph.map(lambda shard, _: shard.weights.sum(dtype=float)))
        return [Start(period, nodes, state, state.score / weight)]

    narrow, period = around_middle(network, 1), around_middle(network, WIDENING)
    degree = mean_degree(network, narrow)
    if every or (degree < _DENSE and mean_degree(network, period) > _RICHER * degree):
        found = start_on(period)
        if len(period) > 1 and (every or _confidence(found) < _DECISIVE):
            found = start_on(narrow, faint=_confidence(found) < _FAIR) + found
    else:
        found, period = start_on(narrow), narrow
    while len(period) < network.T:
        wider = around_middle(network, WIDENING * len(period))
        richer = mean_degree(network, wider) > _RICHER * mean_degree(network, period)
        falling = _confidence(found[:-1]) >= _FAIR and found[-2].gain > found[-1].gain
        if not every and (falling or _confidence(found) >= (_DECISIVE if richer else _FAIR)):
            break
        found, period = found + start_on(wider), wider
    return found


def _confidence(found: list[Start]) -> float:
    return confidences_of(found[-1].state.beliefs).mean() if found and found[-1].gain > 0 else 0


def gain(state: State) -> float:
    """The objective, for each unit of weight that it explains."""
    return state.score / (state.statistics.counts.volume.sum() + 1e-9)


def mean_degree(network: Network, period: range) -> float:
    nodes, degree = degrees(present(network, period))
    return degree.sum() / max(len(nodes), 1)


def _pay_for_their_labels(clusters: Statistics) -> bool:
    """Whether they stand out enough to be worth a sweep. Local moves cluster noise too."""
    volume, inside, members, _ = clusters.counts
    ends, chance = np.array([inside, volume - inside]).clip(1e-9), volume * clusters.end_shares
    fit = (ends * np.log(ends / np.array([chance, volume - chance]).clip(1e-9))).sum() / 2
    return fit > -members[:, 0] @ np.log(clusters.node_shares)


def static_fit(graph: Graph, fewest: int, rng: np.random.Generator, faint: bool) -> State:
    """Local moves find small groups in any number. A spectral start finds faint ones, and those
    that are no modules. The `faint` ones show only if few are sought."""

    def refined(labels: np.ndarray) -> State:
        return refine(graph, start_from(graph, certain(labels)), fewest, run=STATIC_SWEEPS)

    best = start_from(graph, certain(local_moves(adjacency(graph), rng)))
    if graph.is_cheap or _pay_for_their_labels(best.statistics):
        best = refine(graph, best, fewest, run=STATIC_SWEEPS)
    likely = max(fewest, best.K if best.score > 0 else 0)
    if fewest > MOST_CLUSTERS:
        return best if best.sweeps else refine(graph, best, fewest, run=STATIC_SWEEPS)
    if likely <= _DIMENSIONS[1] or fewest > best.K or not best.sweeps:
        dimensions = max(fewest, int(np.clip(1.3 * likely, *_DIMENSIONS)))
        while True:
            offered = int(1.4 * dimensions) + 2
            rival = refined(spectral_labels(graph, offered, rng, dimensions))
            best = max(rival, best, key=lambda s: (s.sweeps > 0, fewest <= s.K, s.score))
            # Where nearly every cluster offered holds, there may be more groups.
            full = best is rival and rival.K >= 0.9 * offered and rival.changed < _HOLDING
            if not full or dimensions >= _DIMENSIONS[1]:
                break
            dimensions = min(2 * dimensions, _DIMENSIONS[1])
    if best.score > 0 or not faint:
        return best

    def settled(labels: np.ndarray) -> State:
        return settle(graph, begin(graph, certain(labels)), STATIC_SWEEPS)

    few = [settled(spectral_labels(graph, fewest, rng))]
    while few[-1].score > max([0, *(state.score for state in few[:-1])]):
        few.append(settled(spectral_labels(graph, fewest + len(few), rng)))
    modules = settled(louvain(adjacency(graph), rng, np.ones(graph.size)))
    return max(*few, modules, key=lambda state: (fewest <= state.K, max(state.score, 0)))
