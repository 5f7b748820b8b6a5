"""The dynamic block fit, from a network to nested groupings and the probability of each label."""

from dataclasses import replace

import numpy as np

from dynsbm_cli.blocks import paper
from dynsbm_cli.blocks.em import State, begin, resumed, settle, step
from dynsbm_cli.blocks.levels import Levels, levels_of, reduced, single
from dynsbm_cli.blocks.model.beliefs import certain, guessed, labels_of
from dynsbm_cli.blocks.model.dependence import dispersion
from dynsbm_cli.blocks.model.evidence import Dependence, graph_of
from dynsbm_cli.blocks.model.graph import Graph
from dynsbm_cli.blocks.numbering import labels_in
from dynsbm_cli.blocks.result import BlockFit, FitOptions, concluded
from dynsbm_cli.blocks.search.best import Search, Wishes, search, search_for
from dynsbm_cli.blocks.search.channels import weighed
from dynsbm_cli.blocks.search.lineage import relinked
from dynsbm_cli.blocks.search.refine import start_from
from dynsbm_cli.blocks.search.starts import WIDENING, around_middle, starts
from dynsbm_cli.evaluate.agreement import nmi
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.parts import lasting
from dynsbm_cli.runtime.errors import InputError

__all__ = ["BlockFit", "FitOptions", "continue_labels", "fit_blocks", "initial_labels"]

_PERSISTENT = 0.5  # below this weight of repeats, ties last far longer than groups explain
_MOST = 0.75


def fit_blocks(network: Network, options: FitOptions, start: Grouping | None = None) -> BlockFit:
    """Search, or go on from `start`, whose groups then keep their numbers."""
    if not options.label_memory:
        return _without_memory(network, options, start)
    network = weighed(network)
    before = labels_in(network, start) if start else None
    if start and before is not None and before.max() >= 0:
        frame, state = _from_start(network, options, start, before)
    else:
        frame, state = _from_nothing(network, options)
    graph, state = frame.graph, _completed(frame, state)
    if options.K:
        levels = single(reduced(graph, state, options.K, options.limit))
    else:
        levels = levels_of(graph, state, options.limit)
    shown = _shown(levels, options.level, before)
    fit = concluded(network, graph, levels, shown, options, start)
    scores = {} if options.K else frame.scores | {fit.grouping.K: fit.objective}
    lasting_only = frame.network is not network
    return replace(fit, dependence=frame.dependence, lasting_only=lasting_only, k_scores=scores)


def continue_labels(network: Network, grouping: Grouping, since: int) -> Grouping:
    """Keep the labels before the snapshot `since`, and fit the rest to the same groups."""
    network, last = weighed(network), grouping.in_snapshot(since - 1)
    graph = search_for(network, dispersion(network), last, WIDENING, Wishes()).graph
    before = labels_in(network, grouping)
    used = np.flatnonzero(np.bincount(before[before >= 0]))
    labels = np.append(used, -1)[labels_of(settle(graph, begin(graph, certain(before))).beliefs)]
    later, kept = np.flatnonzero(graph.snapshot_of >= since), np.flatnonzero(grouping.since < since)
    node = np.append(grouping.node[kept], graph.node_of()[later])
    snapshot = np.append(grouping.since[kept], graph.snapshot_of[later])
    label, order = np.append(grouping.label[kept], labels[later]), np.argsort(node, kind="stable")
    rows = node[order], snapshot[order], label[order]
    return Grouping.of_rows(*rows, network.N, network.T, grouping.names, fitted=True)


def _wishes(network: Network, options: FitOptions) -> Wishes:
    """Within the fit, a label of a bipartite network may serve a group on each side."""
    sides = 1 if network.first_target is None else 2
    fewest = options.K and max(-(-options.K // sides), 2)
    return Wishes(fewest, options.seed, options.limit, options.posteriors)


def _from_nothing(network: Network, options: FitOptions) -> tuple[Search, State]:
    """Where ties last inside groups and fleeting ones go anywhere, the latter hide the groups."""
    settings = dispersion(network), _wishes(network, options)
    found = search(network, *settings)
    if found[0].dependence.repeat_weight < _PERSISTENT:
        some = lasting(network)
        reached = sum(some.map_shards(lambda s: np.count_nonzero(np.diff(s.tie_start)), local=True))
        fewer = some.tie_counts.sum() < _MOST * network.tie_counts.sum()
        if fewer and reached > _MOST * network.active_counts.sum():
            return max(found, search(some, *settings), key=lambda fit: fit[1].score)
    return found


def _from_start(
    network: Network, options: FitOptions, start: Grouping, before: np.ndarray
) -> tuple[Search, State]:
    middle = start.in_snapshot(around_middle(network, 1).start)
    wishes = _wishes(network, options)._replace(fewest=options.K and max(options.K, 2))
    frame = search_for(network, dispersion(network), middle, WIDENING, wishes)
    labels = before if start.fitted else paper.aligned(frame.graph, before)
    state = frame.refined(begin(frame.graph, certain(labels)))
    return frame, frame.with_births(state, min(WIDENING, network.T))


def _completed(frame: Search, state: State) -> State:
    """Unless K is given, with one group if none pays, and one number for each group's life."""
    graph = frame.graph
    if frame.wishes.fewest:
        return _labelled(graph, state)
    if state.score <= 0:
        alone = _relabelled(graph, state, certain(np.zeros(graph.size, np.int32)))
        return replace(alone, score=0.0, converged=True)
    return _labelled(graph, _relabelled(graph, state, relinked(graph, state.beliefs)))


def _labelled(graph: Graph, state: State) -> State:
    """Node-times that no tie links to a group are put in the largest, with no confidence."""
    if not (unreached := state.beliefs < 0).any():
        return state
    largest = np.bincount(labels_of(state.beliefs[~unreached])).argmax(keepdims=True)
    return _relabelled(graph, state, np.where(unreached, guessed(largest), state.beliefs))


def _relabelled(graph: Graph, state: State, beliefs: np.ndarray) -> State:
    if beliefs is state.beliefs:
        return state
    fresh = resumed(graph, beliefs, state.hazard)
    return replace(fresh, score=state.score, sweeps=state.sweeps, converged=state.converged)


def _shown(levels: Levels, asked: int | None, before: np.ndarray | None) -> int:
    count = len(levels.labels)
    if asked and asked > count:
        have = "only one level" if count == 1 else f"{count} levels"
        raise InputError(f"--level is {asked}, but the ties support {have}.")
    if asked or before is None or count == 1 or before.max() <= 0:
        return asked - 1 if asked else levels.usual
    return int(np.argmax([nmi(before, labels) for labels in levels.labels]))


def _without_memory(network: Network, options: FitOptions, start: Grouping | None) -> BlockFit:
    """Only the number of groups, if it is not given, is taken from the fit with memory."""
    if start and (options.K or start.K) < start.K:
        start = fit_blocks(network, FitOptions(options.K, options.seed), start).grouping
    K = options.K or (start or fit_blocks(network, FitOptions(None, options.seed)).grouping).K
    network = weighed(network)
    graph = graph_of(network, Dependence(), options.posteriors)
    before = labels_in(network, start) if start else None
    labels = (
        paper.spectral_periods(network, graph, K, 1, options.seed) if before is None else before
    )
    state = _labelled(graph, paper.without_memory(graph, labels, options.limit))
    shown = _shown(levels := single(state), options.level, None)
    return concluded(network, graph, levels, shown, options, start)


def initial_labels(
    network: Network, K: int | None, width: int | None, seed: int
) -> tuple[BlockFit, int]:
    """Spectral labels for periods of `width` snapshots, aligned and swept once; and that width."""
    K = K or fit_blocks(network, FitOptions(None, seed)).grouping.K
    network = weighed(network)
    if width is None:
        found = starts(network, max(K, 2), 0.0, seed, every=False)
        width = len(max(found, key=lambda start: start.gain).period)
    graph, width = graph_of(network, Dependence()), min(width, network.T)
    labels = paper.aligned(graph, paper.spectral_periods(network, graph, K, width, seed))
    state = step(graph, start_from(graph, certain(labels)))
    return concluded(network, graph, single(state), 0, FitOptions(K)), width
