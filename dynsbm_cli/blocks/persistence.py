"""Fits with the survival channel, for ties that last inside groups and end when a member moves."""

from dataclasses import replace

import numpy as np

from dynsbm_cli.blocks.em import FIRST_HAZARD, SWEEP_LIMIT, State, begin, settle, step
from dynsbm_cli.blocks.levels import single
from dynsbm_cli.blocks.model.beliefs import certain, labels_of
from dynsbm_cli.blocks.model.evidence import graph_of
from dynsbm_cli.blocks.model.graph import Graph
from dynsbm_cli.blocks.result import BlockFit, FitOptions, concluded
from dynsbm_cli.blocks.search.channels import weighed
from dynsbm_cli.blocks.sweep.survival import no_survival_counts
from dynsbm_cli.evaluate.agreement import misclustering
from dynsbm_cli.network.network import Network

_LEARNING_SWEEPS = 8  # the channel's rates start from none, so labels hold still too early


def with_survival(
    network: Network, fit: BlockFit, starts: list[np.ndarray], K: int | None
) -> BlockFit:
    """The best fit from any of `starts`, each a label for every node-time, under `fit`'s weights.

    A later start must gain a nat for each label that it changes, so that noise changes nothing.
    """
    network = weighed(network)
    graph, best = graph_of(network, fit.dependence), None
    for labels in starts:
        state = _settled(graph, labels, fit.hazard)
        if best is None or state.score > best.score + graph.size * misclustering(
            labels_of(best.beliefs), labels_of(state.beliefs)
        ):
            best = state
    assert best
    return replace(
        concluded(network, graph, single(best), 0, FitOptions(K)), dependence=fit.dependence
    )


def _settled(graph: Graph, labels: np.ndarray, hazard: float) -> State:
    state = replace(
        begin(graph, certain(labels), max(hazard, FIRST_HAZARD)), survival=no_survival_counts()
    )
    state = step(
        graph, state, family=np.arange(state.K)
    )  # learn the rates before labels may change
    state = replace(
        state,
        beliefs=state.earlier,
        earlier=state.earlier[:0],
        statistics=begin(graph, state.earlier).statistics,
    )
    for _ in range(_LEARNING_SWEEPS):
        state = step(graph, state)
    return settle(graph, state, SWEEP_LIMIT)
