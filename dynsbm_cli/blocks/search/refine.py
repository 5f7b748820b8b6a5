"""From a start to the nearest optimum: sweeps, and merges for as long as the objective rises."""

from dataclasses import replace
from functools import partial

import numpy as np

from dynsbm_cli.blocks.em import SWEEP_LIMIT, State, at_least_seen, recount, settle
from dynsbm_cli.blocks.model.beliefs import renamed
from dynsbm_cli.blocks.model.graph import Graph
from dynsbm_cli.blocks.model.rates import own_pairs
from dynsbm_cli.blocks.search.merges import merge_names, merged
from dynsbm_cli.blocks.search.periods import merged_for_periods

_ROUGH_SWEEPS = 2  # while the number of groups is still falling fast
_MANY = 64  # groups


def refine(graph: Graph, state: State, fewest: int = 2, limit: int = SWEEP_LIMIT) -> State:
    state = settle(graph, state, min(limit, _ROUGH_SWEEPS))
    while True:
        trial, simpler = _simplified(graph, state, fewest)
        pairs = [len(each.statistics.between.value) for each in (state, trial)]
        if not simpler and state.converged and abs(pairs[0] - pairs[1]) <= pairs[1] // 20:
            return state
        rough = simpler and 8 < trial.K < 0.8 * state.K
        trial = settle(graph, trial, min(limit, _ROUGH_SWEEPS) if rough else limit)
        if simpler and trial.score <= state.score and state.score > 0:
            return state if state.converged else settle(graph, state, limit)
        if not simpler and (trial.sweeps == state.sweeps + 1 or trial.score < 1.01 * state.score):
            return trial
        if trial.score <= 0 and not simpler:
            return trial
        state = trial


def _simplified(graph: Graph, state: State, fewest: int) -> tuple[State, bool]:
    """Recounted, and with the merges that promise a gain, if there are any.

    The promise is too high where labels are in doubt, so K falls only so far before it is checked.
    """
    beliefs, statistics = recount(graph, state.beliefs)
    K = statistics.K
    fewest = max(fewest, (K + 1) // 2 if K <= _MANY else K // 8)
    names, statistics = merged(statistics, partial(merge_names, hazard=state.hazard, fewest=fewest))
    if simpler := statistics.K < K:
        beliefs = renamed(beliefs, names)
    if graph.T > 1 and statistics.K > 0.8 * K:
        joined = merged_for_periods(graph, beliefs, statistics, state.hazard)
        if joined is not None:
            (beliefs, statistics), simpler = recount(graph, joined), True
    same = beliefs is state.beliefs and all(
        map(np.array_equal, statistics.cells, state.statistics.cells, strict=True)
    )
    trial = replace(
        state, beliefs=beliefs, earlier=state.earlier if same else beliefs, converged=False
    )
    hazard = at_least_seen(state.hazard, statistics) if simpler else state.hazard
    return replace(trial, statistics=own_pairs(statistics), hazard=hazard), simpler
