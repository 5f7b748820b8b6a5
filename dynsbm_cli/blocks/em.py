"""Variational EM: estimate the rates, sweep, and repeat until the objective levels off."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from dynsbm_cli.blocks.model.beliefs import renamed
from dynsbm_cli.blocks.model.cells import cells_of, lives
from dynsbm_cli.blocks.model.events import events_saving
from dynsbm_cli.blocks.model.graph import HAZARDS, Graph
from dynsbm_cli.blocks.model.rates import estimate, own_pairs
from dynsbm_cli.blocks.model.statistics import Statistics, count
from dynsbm_cli.blocks.sweep.arrays import (
    AHEAD,
    CHANCES,
    CHANGED,
    LOG_LIKELIHOOD,
    MOVES,
    SHOWN,
    Parameters,
)
from dynsbm_cli.blocks.sweep.shards import Heard, Posteriors, sweep
from dynsbm_cli.blocks.sweep.survival import SurvivalCounts

FIRST_HAZARD = 0.05
SWEEP_LIMIT = 50

_SETTLED = 0.003  # of the labels still change
_LEVEL = 0.002  # of the objective is still gained by a sweep
_STRONG = 0.1  # of a group's ties
_MOST_STRETCH = 2
_PATIENCE = 4  # sweeps without such a gain
_FADED = 0.03  # of the confidence is left where the ties support no groups at all


@dataclass(frozen=True)
class State:
    """A fit in progress. The fields from `earlier` on tell of the last sweep."""

    beliefs: np.ndarray
    statistics: Statistics  # with only the pairs that have an affinity of their own
    hazard: float = FIRST_HAZARD  # fresh draws of a label per window
    survival: SurvivalCounts | None = None  # None leaves that channel out
    counted: Statistics | None = None  # with all pairs, as last counted under these labels
    earlier: np.ndarray = field(default_factory=partial(np.empty, 0, np.int32))  # its beliefs
    probability: np.ndarray = field(default_factory=partial(np.empty, 0, np.uint16))
    posteriors: list[Posteriors] = field(default_factory=list)
    score: float = -np.inf  # the objective: nats gained over a single group
    changed: float = 1.0  # the share of labels
    sweeps: int = 0
    converged: bool = False

    @property
    def K(self) -> int:
        return self.statistics.K


def recount(graph: Graph, beliefs: np.ndarray) -> tuple[np.ndarray, Statistics]:
    """The beliefs, with labels renumbered to leave no gaps, and their statistics."""
    born, ended = lives(graph, beliefs)
    if not (used := ended > 0).all():
        beliefs = renamed(beliefs, np.cumsum(used) - 1)
    return beliefs, count(graph, beliefs, cells_of(born[used], ended[used]))


def begin(graph: Graph, beliefs: np.ndarray, hazard: float = FIRST_HAZARD) -> State:
    beliefs, statistics = recount(graph, beliefs)
    return State(beliefs, own_pairs(statistics), at_least_seen(graph, hazard, statistics))


def resumed(graph: Graph, beliefs: np.ndarray, hazard: float) -> State:
    """From swept beliefs under new names. They hold each other's messages, as sweeps must know."""
    state = begin(graph, beliefs, hazard)
    return replace(state, earlier=state.beliefs)


def proposed(graph: Graph, beliefs: np.ndarray, statistics: Statistics, hazard: float) -> State:
    """A start from rough labels. Their errors make many pairs look close, which would only slow
    the sweep that mends them."""
    between, volume = statistics.between, statistics.by_side(statistics.counts.volume)
    strong = between.value > _STRONG * np.minimum(volume[between.rows()], volume[between.column])
    chosen = own_pairs(replace(statistics, between=between.only(strong)))
    return State(beliefs, chosen, at_least_seen(graph, hazard, statistics))


def at_least_seen(graph: Graph, hazard: float, statistics: Statistics) -> float:
    """A proposal's moves would be undone at once under a hazard learnt without them."""
    assert statistics.flows
    moves = statistics.flows.value.sum() / 2
    return max(hazard, float(np.interp(moves, graph.draws, HAZARDS))) if moves else hazard


def step(graph: Graph, state: State, family: np.ndarray | None = None, resting: int = 0) -> State:
    """One M step and one E step. A label changes only to another of its `family`."""
    rates, cost = estimate(state.statistics)
    family = np.zeros(state.K, np.int32) if family is None else family.astype(np.int32)
    model = Parameters(rates, float(state.hazard), graph.elapsed, family, resting)
    swept = sweep(graph, Heard(state.beliefs, state.earlier, state.survival), model)
    ends = np.empty(len(swept.pairs), np.float32)
    ends[rates.partners.entry] = swept.pairs
    between, heard = state.statistics.between._replace(value=ends), state.statistics.end_shares
    # Each end of a tie heard the other's old belief. Where many labels change, they may have passed
    # each other, so the objective is marked down by what the change seemed to bring.
    changed = swept.sums[CHANGED] / graph.size
    ahead = min(swept.sums[AHEAD], 0) if changed <= _SETTLED else -abs(swept.sums[AHEAD])
    if graph.T > 1 and np.isfinite(state.hazard):
        cost -= events_saving(graph, swept.beliefs, state.statistics, state.hazard)
    return State(
        beliefs=swept.beliefs,
        statistics=replace(state.statistics, counts=swept.counts, between=between, heard=heard),
        hazard=_hazard(graph, state.hazard, swept.sums),
        survival=state.survival and swept.survival,
        counted=state.counted,
        earlier=state.beliefs,
        probability=swept.probability,
        posteriors=swept.posteriors,
        score=float(swept.sums[LOG_LIKELIHOOD] + ahead - cost),
        changed=changed,
        sweeps=state.sweeps + 1,
    )


def _hazard(graph: Graph, hazard: float, sums: np.ndarray) -> float:
    """Scale the draws by the moves found over the moves expected.

    Moves that no label shows only echo the old hazard, so the step is stretched by their share.
    """
    if np.isinf(hazard) or graph.T == 1:
        return hazard
    stretch = np.clip((sums[MOVES] + 1) / (sums[SHOWN] + 1), 1, _MOST_STRETCH)
    scale = ((sums[MOVES] + 0.1) / (sums[CHANCES] + 0.1)) ** stretch
    return float(np.interp(np.interp(hazard, HAZARDS, graph.draws) * scale, graph.draws, HAZARDS))


def settle(
    graph: Graph,
    state: State,
    limit: int = SWEEP_LIMIT,
    family: np.ndarray | None = None,
    settled: float = _SETTLED,
) -> State:
    """Step until at most the share `settled` of the labels change, or the objective levels off.

    Two nodes that follow each other would swap labels for ever, so once the changes stop falling,
    some nodes sit each sweep out.
    """
    swinging, volume, best, stalls = False, state.statistics.counts.volume.sum(), -np.inf, 0
    for number in range(1, limit + 1):
        changed, score, hazard = state.changed, state.score, state.hazard
        state = step(graph, state, family, swinging * number)
        if state.statistics.counts.volume.sum() < _FADED * volume:
            return replace(state, score=-np.inf, converged=True)
        tolerance = _LEVEL * abs(state.score)
        steady = _alike(hazard, state.hazard, graph.size)
        best, stalls = (state.score, 0) if state.score > best + tolerance else (best, stalls + 1)
        still = state.changed <= settled or abs(state.score - score) < tolerance
        still &= number > 1 or graph.T == 1 or not graph.is_cheap  # a first objective is rough
        if (still and steady) or stalls == _PATIENCE * (1 + (graph.T > 1 and graph.is_cheap)):
            return replace(state, converged=True)
        swinging |= number > 1 and state.changed > 0.7 * changed
    return state


def _alike(before: float, after: float, node_times: int) -> bool:
    """Whether two hazards differ by too little to matter: a third, or one move."""
    return bool(np.isclose(before, after, 1 / 3, 1 / node_times))
