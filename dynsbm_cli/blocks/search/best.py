"""The search: starts propose, then births, and the objective decides."""

from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from dynsbm_cli.blocks.em import SWEEP_LIMIT, State, resumed
from dynsbm_cli.blocks.model.beliefs import labels_of
from dynsbm_cli.blocks.model.dependence import repeat_weight
from dynsbm_cli.blocks.model.evidence import Dependence, graph_of
from dynsbm_cli.blocks.model.graph import Graph, first_places
from dynsbm_cli.blocks.model.sparse import run_sums
from dynsbm_cli.blocks.search.births import Look, with_births
from dynsbm_cli.blocks.search.lineage import relinked
from dynsbm_cli.blocks.search.pooling import pool
from dynsbm_cli.blocks.search.propagate import propagated
from dynsbm_cli.blocks.search.refine import dated, is_clear, refine, start_from
from dynsbm_cli.blocks.search.starts import (
    WIDENING,
    Start,
    around_middle,
    gain,
    mean_degree,
    starts,
)
from dynsbm_cli.blocks.search.stitch import passes_through, stitched
from dynsbm_cli.blocks.sweep.arrays import WHOLE
from dynsbm_cli.network.network import Network
from dynsbm_cli.runtime.progress import track

# Effort follows the network's size and never the clock, so reruns agree.
_SMALL = 150_000  # tie ends and node-times, up to which every start is followed through
_SAMPLED_TIES = 6e5  # in which births are sought, before any have been found
_HELD_TIES = 2e6  # in one pooled graph
_BIRTH_ROUNDS = _ATTEMPTS = 3
_AMPLE_DEGREE = 24  # ties of a node in a period, beyond which only small groups can hide
_DOUBTFUL, _LEAST_DOUBT = 0.25, 0.002  # of the nodes at most; their chance of a wrong label
_FAINT = 0.01  # nats for each tie end
_HIGHER = 1.2  # times the weight of repeats, from which the search goes on under the new one
_WORTHWHILE = 1e-3  # of the objective, gained by a round


class Wishes(NamedTuple):
    fewest: int | None = None  # groups; None leaves each a number for life
    seed: int = 0
    limit: int = SWEEP_LIMIT  # sweeps from a start
    posteriors: bool = False


@dataclass
class Search:
    network: Network  # prepared
    dependence: Dependence
    graph: Graph
    wishes: Wishes
    scores: dict[int, float] = field(default_factory=lambda: {1: 0.0})  # the best for each K

    def refined(self, state: State) -> State:
        graph, fewest, limit = self.graph, self.wishes.fewest or 2, self.wishes.limit
        state = self._noted(refine(graph, state, fewest, limit))
        if (beliefs := relinked(graph, state.beliefs)) is state.beliefs:
            return state
        trial = self._noted(refine(graph, resumed(graph, beliefs, state.hazard), fewest, limit))
        return best_of(state, trial)

    def merit(self, state: State) -> tuple[bool, float]:
        return (self.wishes.fewest or 2) <= state.K, state.score

    def followed(self, found: list[Start]) -> list[State]:
        """Fits from the promising starts, the best of them with its births."""
        network, graph, dispersion = self.network, self.graph, self.dependence.dispersion
        small, fewest, fits = is_small(network), self.wishes.fewest or 2, list[tuple[State, int]]()
        narrow = ([start for start in found if len(start.period) <= WIDENING] or found[:1])[-1]
        if passes_through(network, narrow):
            beliefs = stitched(network, graph, narrow, dispersion, fewest, self.wishes.seed)
            state = self.refined(start_from(graph, beliefs))
            if not small and fewest <= state.K and gain(state) > narrow.gain / 2:
                return [state]  # every period has just been clustered afresh
            fits.append((state, len(narrow.period)))
        ranked = sorted(found, key=lambda start: -start.gain)
        for start in track(ranked, "Sweeping"):
            promising = start is ranked[0] or (small and start.gain > ranked[0].gain / 4)
            if not promising and any(_is_plain(state) for state, _ in fits):
                break
            beliefs = propagated(network, graph, start, dispersion)
            fits.append((self.refined(start_from(graph, beliefs)), len(start.period)))
        best, *others = sorted(fits, key=lambda fit: self.merit(fit[0]), reverse=True)
        return [self.with_births(*best), *(state for state, _ in others)]

    def with_births(self, state: State, width: int) -> State:
        """Periods narrower than the start's show brief groups, and wider ones faint groups."""
        T, budget, small = self.network.T, _SAMPLED_TIES, is_small(self.network)
        wide, narrow = T if small else min(WIDENING * width, T), max(width // WIDENING, 1)
        for round in track(range(_BIRTH_ROUNDS), "Seeking new groups"):
            before, seed = state, self.wishes.seed + round
            widths = [wide, width, narrow][slice(3) if small else slice(round, round + 2)]
            trials = [self._looks(state, each, width, budget) for each in dict.fromkeys(widths)]
            for looks in trials if self.graph.is_cheap else [list(chain(*trials[::-1]))]:
                born = with_births(self.network, self.graph, state, looks, self.dependence, seed)
                if born is not None and (trial := dated(self.graph, born, state)):
                    state = best_of(state, self.refined(trial))
            if not state.score - before.score > _WORTHWHILE * abs(state.score):
                break
            budget = np.inf
        return state

    def _looks(self, state: State, width: int, usual: int, budget: float) -> list[Look]:
        """They cover the history, or as many as the budget allows lie evenly from end to end."""
        network, T, ties = self.network, self.network.T, self.network.tie_counts.sum()
        count = min(-(-T // width), max(round(T / width * min(budget / ties, 1e3)), 2))
        firsts = np.linspace(T - width, 0, count).round().astype(int)[::-1]
        periods, each = [range(t, t + width) for t in firsts.tolist()], ties * width / T
        if each <= _SAMPLED_TIES:
            return list(map(Look, periods))
        ample = mean_degree(network, around_middle(network, usual)) >= _AMPLE_DEGREE
        if width > usual and ample:
            doubtful = _doubtful(self.graph, state, min(_DOUBTFUL, (_HELD_TIES / each) ** 0.5))
            return [Look(period, lambda: doubtful, loose=True) for period in periods]
        parts = int(each // _HELD_TIES) + 1
        if parts == 1:
            return list(map(Look, periods))
        return [
            Look(period, partial(_in_some_groups, self.graph, state, period, part, parts))
            for period in periods
            for part in range(min(parts, state.K))
        ]

    def _noted(self, state: State) -> State:
        self.scores[state.K] = max(state.score, self.scores.get(state.K, -np.inf))
        return state


def best_of(*states: State) -> State:
    return max(states, key=lambda state: state.score)


def _is_plain(state: State) -> bool:
    """Near the threshold of detection, any start may be the one that takes hold."""
    return state.score > 0 and gain(state) > _FAINT


def _in_some_groups(graph: Graph, state: State, period: range, part: int, parts: int) -> np.ndarray:
    """A part of a period too large to hold whole. It keeps its groups' inner ties."""
    places = first_places(graph, np.arange(len(graph.node_start) - 1), period[len(period) // 2])
    return labels_of(state.beliefs[np.minimum(places, graph.node_start[1:] - 1)]) % parts == part


def _doubtful(graph: Graph, state: State, share: float) -> np.ndarray:
    """The nodes that their groups explain least, as they would the members of a hidden one."""
    doubt = run_sums(WHOLE - state.probability.astype(np.float32), graph.node_start)
    doubt /= np.maximum(np.diff(graph.node_start), 1)
    return doubt > max(np.quantile(doubt, 1 - share), _LEAST_DOUBT * WHOLE)


def is_small(network: Network) -> bool:
    return _size(network) <= _SMALL


def _size(network: Network) -> int:
    return int(2 * network.tie_counts.sum() + network.active_counts.sum())


def search(network: Network, dispersion: float, wishes: Wishes) -> tuple[Search, State]:
    """A tiny, clear network is searched from more seeds, until its best has been met twice."""
    fewest, small = wishes.fewest or 2, is_small(network)
    found = starts(network, fewest, dispersion, wishes.seed, small)
    wide = ([start for start in found if len(start.period) <= WIDENING**2] or found[:1])[-1]
    labels = np.full(network.N, -1)
    labels[wide.nodes] = labels_of(wide.state.beliefs)
    frame = search_for(network, dispersion, labels, len(wide.period), wishes)
    fits = frame.followed(found)
    for attempt in range(1, min(_SMALL // _size(network), _ATTEMPTS)):
        *_, second, best = [-np.inf, *sorted(fit.score for fit in fits)]
        if not is_clear(max(fits, key=frame.merit)) or second > best * (1 - _WORTHWHILE):
            break
        seed = wishes.seed + attempt * _BIRTH_ROUNDS
        again = replace(frame, wishes=wishes._replace(seed=seed))
        fits += again.followed(starts(network, fewest, dispersion, seed, small))
    return _reweighed(frame, max(fits, key=frame.merit), len(wide.period))


def _reweighed(frame: Search, state: State, width: int) -> tuple[Search, State]:
    """Repeats that the start's groups did not explain may have been those of finer groups."""
    network, graph, (dispersion, weight) = frame.network, frame.graph, frame.dependence
    if state.score <= 0 or weight * _HIGHER > 1:
        return frame, state
    middle = first_places(graph, np.arange(network.N), around_middle(network, 1).start)
    labels = labels_of(state.beliefs[np.minimum(middle, graph.node_start[1:] - 1)])
    dependence = Dependence(dispersion, _repeat_weight(network, labels, width))
    if dependence.repeat_weight < _HIGHER * weight:
        return frame, state
    graph = graph_of(network, dependence, frame.wishes.posteriors)
    frame = Search(network, dependence, graph, frame.wishes)
    state = frame.refined(resumed(graph, state.beliefs, state.hazard))
    return frame, frame.with_births(state, width)


def search_for(
    network: Network, dispersion: float, labels: np.ndarray, width: int, wishes: Wishes
) -> Search:
    """With repeats weighed by what each node's label around the middle of the history explains."""
    dependence = Dependence(dispersion, _repeat_weight(network, labels, width))
    return Search(network, dependence, graph_of(network, dependence, wishes.posteriors), wishes)


def _repeat_weight(network: Network, labels: np.ndarray, width: int) -> float:
    period = around_middle(network, max(width, WIDENING))
    counted = pool(network, period, budget=_SAMPLED_TIES / 3, counts=True)
    bipartite = network.first_target is not None
    return repeat_weight(counted.graph, labels[counted.nodes], len(period), bipartite)
