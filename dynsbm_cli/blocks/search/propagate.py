"""From a start's period to the whole history: each period begins with its neighbour's labels."""

from dataclasses import replace
from functools import partial

import numpy as np

from dynsbm_cli.blocks.em import State, settle, step
from dynsbm_cli.blocks.model.beliefs import UNLABELLED, labels_of
from dynsbm_cli.blocks.model.graph import Graph, fill_period
from dynsbm_cli.blocks.model.rates import own_pairs
from dynsbm_cli.blocks.model.statistics import count
from dynsbm_cli.blocks.search.pooling import pool
from dynsbm_cli.blocks.search.presence import degrees, present
from dynsbm_cli.blocks.search.starts import STATIC_SWEEPS, Start, mean_degree
from dynsbm_cli.network.network import Network
from dynsbm_cli.runtime.tasks import map_tasks

_STALE = 0.3  # sweeps over the whole history mend so large a share of wrong labels
_FEW = 0.2  # where a sweep changes fewer labels, a second would change next to none
_ROUGH = 0.05  # of the labels may still change when a period is left
_THIN = 0.3  # of the start's degree; a period with less, left to itself, would lose whole groups
_LONGEST_STRIDE = 4  # periods


def propagated(network: Network, graph: Graph, start: Start, dispersion: float) -> np.ndarray:
    """A belief for each node-time."""
    known = np.full(network.N, UNLABELLED, np.int32)
    known[start.nodes] = start.state.beliefs
    beliefs = np.repeat(known, np.diff(graph.node_start))
    if 3 * len(start.period) < network.T:
        walk = partial(_walk, network, graph, start, dispersion, known, beliefs)
        list(map_tasks(walk, (1, -1), local=True))  # each fills its own side of the start
    return beliefs


def _walk(
    network: Network,
    graph: Graph,
    start: Start,
    dispersion: float,
    known: np.ndarray,
    beliefs: np.ndarray,
    direction: int,
) -> None:
    """Where few labels change, a period's labels also serve for some after it."""
    ahead = (
        range(start.period.stop, network.T) if direction > 0 else range(start.period.start)[::-1]
    )
    last, state, width, stride = known.copy(), start.state, len(start.period), 1
    usual = mean_degree(network, start.period)
    while ahead:
        served, ahead = sorted(ahead[: stride * width]), ahead[stride * width :]
        first = served[max(len(served) - width, 0) // 2]
        period = range(first, min(first + width, served[-1] + 1))
        if mean_degree(network, period) > _THIN * usual:
            pooled = pool(network, period, dispersion)
            carried = last[pooled.nodes]
            state = _continued(pooled.graph, carried, start.state)
            last[pooled.nodes] = np.where(state.beliefs < 0, carried, state.beliefs)
            changed = (labels_of(state.beliefs) != labels_of(carried)).mean()
            stride = int(
                np.clip(_STALE * stride / (changed + 1e-9), 1, min(2 * stride, _LONGEST_STRIDE))
            )
        served_period = range(served[0], served[-1] + 1)
        nodes, _ = degrees(present(network, served_period))
        fill_period(graph, nodes, served_period, last[nodes], beliefs)


def _continued(graph: Graph, beliefs: np.ndarray, start: State) -> State:
    """Where most nodes are new, the start's rates serve until they have labels."""
    state = replace(start, beliefs=beliefs, earlier=beliefs[:0], score=-np.inf, counted=None)
    if (beliefs >= 0).mean() >= 0.5:
        statistics = own_pairs(count(graph, beliefs, start.statistics.cells))
        state = replace(state, statistics=statistics)
    state = step(graph, state)
    return state if state.changed < _FEW else settle(graph, state, STATIC_SWEEPS, settled=_ROUGH)
