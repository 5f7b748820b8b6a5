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

_ROUGH_SWEEPS, _TRIAL_SWEEPS = 2, 6  # while the number of groups falls fast, and slowly
_MANY = 64  # groups


def refine(graph: Graph, state: State, fewest: int = 2, limit: int = SWEEP_LIMIT) -> State:
    state, settled = settle(graph, state, min(limit, _ROUGH_SWEEPS)), False
    while True:
        trial, simpler = _simplified(graph, state, fewest)
        if simpler:
            sweeps = _ROUGH_SWEEPS if 8 < trial.K < 0.8 * state.K else _TRIAL_SWEEPS
            trial = settle(graph, trial, min(limit, sweeps))
            if trial.score <= state.score and state.score > 0:
                break
            state = trial
            continue
        pairs, chosen = (len(each.statistics.between.value) for each in (state, trial))
        if settled or (state.converged and abs(pairs - chosen) <= chosen // 20):
            break
        sweeps, state, settled = state.sweeps, settle(graph, trial, limit), True
        if state.sweeps - sweeps <= _ROUGH_SWEEPS:  # too little has changed to open another merge
            break
    return state if state.converged or (settled and not simpler) else settle(graph, state, limit)


def dated(graph: Graph, beliefs: np.ndarray, hazard: float) -> State:
    """A start in which each new group is apart from its closest only for as long as that pays."""
    beliefs, statistics = recount(graph, beliefs)
    joined = merged_for_periods(graph, beliefs, statistics, hazard)
    if joined is not None:
        beliefs, statistics = recount(graph, joined)
    return State(beliefs, own_pairs(statistics), at_least_seen(hazard, statistics))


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
    if statistics.K > 0.8 * K:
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
