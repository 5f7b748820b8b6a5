"""From a start to the nearest optimum: sweeps, and merges for as long as the objective rises."""

from dataclasses import replace
from functools import partial

import numpy as np

from dynsbm_cli.blocks.em import (
    FIRST_HAZARD,
    SWEEP_LIMIT,
    State,
    at_least_seen,
    proposed,
    recount,
    settle,
)
from dynsbm_cli.blocks.model.beliefs import renamed
from dynsbm_cli.blocks.model.graph import Graph
from dynsbm_cli.blocks.model.rates import own_pairs
from dynsbm_cli.blocks.search.merges import merge_names, merged
from dynsbm_cli.blocks.search.periods import merged_for_periods
from dynsbm_cli.blocks.sweep.arrays import WHOLE

_ROUGH_SWEEPS, _TRIAL_SWEEPS = 2, 6  # while the number of groups falls fast, and slowly
_CLEAR = 0.98  # mean probability
_IN_VAIN = 10  # births for each that pays, beyond which the rest are not given a sweep
_MANY = 64  # groups


def start_from(graph: Graph, beliefs: np.ndarray) -> State:
    return proposed(graph, *recount(graph, beliefs), FIRST_HAZARD)


def refine(
    graph: Graph, state: State, fewest: int = 2, limit: int = SWEEP_LIMIT, run: int = SWEEP_LIMIT
) -> State:
    """With at most `limit` sweeps, and `run` in a row.

    Counts promise too much of a merge where labels are in doubt, so a sweep then checks them.
    """
    last = state.sweeps + limit

    def swept(state: State, sweeps: int) -> State:
        return settle(graph, state, min(sweeps, run, last - state.sweeps))

    state, settled = swept(state, 1), False
    if not (_trusted(graph, state) or state.converged):
        state = swept(state, 1)
    while state.sweeps < last:
        trial, simpler = _simplified(graph, state, fewest)
        pairs, chosen = (len(each.statistics.between.value) for each in (state, trial))
        if not simpler and (settled or (state.converged and abs(pairs - chosen) <= chosen // 20)):
            return replace(state, counted=trial.counted)
        rough = 8 < trial.K < 0.8 * state.K
        trial = swept(trial, _ROUGH_SWEEPS if rough else _TRIAL_SWEEPS if simpler else limit)
        trusted = trial.K < state.K and (_trusted(graph, state) or state.score <= 0)
        if simpler and not trusted and trial.score <= state.score:
            return state if state.converged else swept(state, limit)
        calm = trial.converged and trial.sweeps - state.sweeps <= _ROUGH_SWEEPS
        if calm and (not simpler or (trusted and trial.K > 0.8 * state.K)):
            return trial  # too little has changed to open another merge
        state, settled = trial, not simpler or settled
    return state


def _trusted(graph: Graph, state: State) -> bool:
    """Whether a sweep is dear, and the last left too few labels in doubt to need another."""
    return not graph.is_cheap and is_clear(state)


def is_clear(state: State) -> bool:
    return bool(state.probability.mean() > _CLEAR * WHOLE)


def dated(graph: Graph, beliefs: np.ndarray, before: State) -> State | None:
    """A start in which each new group is apart from its closest only for as long as that pays.

    None if no group is left beyond those that there were `before`.
    """
    beliefs, statistics = recount(graph, beliefs)
    if not graph.is_cheap:
        names, fewer = merged(statistics, partial(merge_names, hazard=before.hazard))
        if fewer.K <= before.K and is_clear(before):
            return None
        if statistics.K - before.K > _IN_VAIN * max(fewer.K - before.K, 1):
            beliefs, statistics = renamed(beliefs, names), fewer
    joined = merged_for_periods(graph, beliefs, statistics, before.hazard)
    if joined is not None:
        beliefs, statistics = recount(graph, joined)
    hazard = at_least_seen(graph, before.hazard, statistics)
    return State(beliefs, own_pairs(statistics), hazard, earlier=beliefs)


def _simplified(graph: Graph, state: State, fewest: int) -> tuple[State, bool]:
    """Recounted, and with the merges that promise a gain, if there are any."""
    beliefs, statistics = recount(graph, state.beliefs)
    K = statistics.K
    if not _trusted(graph, state):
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
    hazard = at_least_seen(graph, state.hazard, statistics) if simpler else state.hazard
    return replace(
        trial, statistics=own_pairs(statistics), hazard=hazard, counted=statistics
    ), simpler
