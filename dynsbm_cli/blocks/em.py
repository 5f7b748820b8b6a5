"""The EM loop: estimate the model from a tally, sweep, and repeat until the labels settle."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from dynsbm_cli.blocks.habits import learn_hazard, learn_trust
from dynsbm_cli.blocks.model import (
    CHANGED,
    EVIDENCE,
    LOG_LIKELIHOOD,
    Habits,
    Smoothing,
    Tally,
    estimate,
)
from dynsbm_cli.blocks.sweep.shards import Posteriors, count, sweep
from dynsbm_cli.network.network import Network
from dynsbm_cli.runtime.progress import track
from dynsbm_cli.runtime.seeds import generator

SETTLED = "labels settled"
LEVELLED = "objective stopped improving"
LIMITED = "iteration limit"

_SWING = 0.01  # if this share of the labels goes on changing, they are swinging back and forth
_LEARNING_SWEEPS = 6  # after these, trust in ties is held, so that scores can level off


@dataclass(frozen=True)
class State:
    """A fit in progress. Sweeps change `labels` in place."""

    labels: np.ndarray  # T × N
    times: range  # the snapshots that sweeps cover
    tally: Tally  # of those snapshots or, where rates are taken as constant, pooled
    habits: Habits
    smoothing: Smoothing = Smoothing()  # noqa: RUF009
    score: float = -np.inf  # nats gained over ties made by chance, net of the model's cost
    sweeps: int = 0
    stopped: str = LIMITED

    @property
    def K(self) -> int:
        return self.tally.K


def begin(
    network: Network, labels: np.ndarray, K: int, habits: Habits, times: range | None = None
) -> State:
    times = times or range(network.T)
    return State(labels, times, count(network, labels, times, K, habits), habits)


def step(
    network: Network,
    state: State,
    confidence: np.ndarray | None = None,
    posteriors: list[Posteriors] | None = None,
) -> State:
    """One M step and one E step."""
    windows = network.timeline.elapsed[state.times.start :][: len(state.tally.ends)]
    model, complexity = estimate(state.tally, windows, state.smoothing)
    tally = sweep(network, state.labels, state.times, model, state.habits, confidence, posteriors)
    # Both ends of a tie take it as evidence, so half of the evidence is given back.
    score = float(tally.sums[LOG_LIKELIHOOD] - tally.sums[EVIDENCE] / 2 - complexity)
    habits = learn_hazard(state.habits, tally)
    return replace(state, tally=tally, habits=habits, score=score, sweeps=state.sweeps + 1)


def settle(
    network: Network,
    state: State,
    limit: int,
    tolerance: float = 0.002,
    chance_repeats: float | None = None,
    between: Callable[[Network, State], State] | None = None,
) -> State:
    """Step until at most `tolerance` of the labels change, or the score levels off.

    Given `chance_repeats`, how much ties count is learnt too. Scores compare only at equal trust.
    """
    visits = network.active_counts[state.times.start : state.times.stop].sum()
    best, stalls, changed, swinging = -np.inf, 0, np.inf, False
    for number in track(range(limit), "Sweeping"):
        before, state = state.habits, (_damped_step if swinging else step)(network, state)
        swinging |= state.tally.sums[CHANGED] > max(0.7 * changed, _SWING * visits)
        changed = state.tally.sums[CHANGED]
        if between:
            state = between(network, state)
        if chance_repeats is not None and number < _LEARNING_SWEEPS:
            state = replace(state, habits=learn_trust(state.habits, state.tally, chance_repeats))
        if number < 2 * _LEARNING_SWEEPS and not _alike(before, state.habits, visits):
            best, stalls = -np.inf, 0
            continue
        if state.tally.sums[CHANGED] <= tolerance * visits:
            return replace(state, stopped=SETTLED)
        stalls = stalls + 1 if state.score < best + tolerance * abs(state.score) / 4 else 0
        if stalls == 2:
            return replace(state, stopped=LEVELLED)
        best = max(best, state.score)
    return replace(state, stopped=LIMITED)


def _damped_step(network: Network, state: State) -> State:
    """A third of the nodes keep their labels: two that follow each other would swap for ever."""
    held = np.flatnonzero(generator(state.sweeps, "held").random(network.N) < 1 / 3)
    labels = state.labels[state.times.start : state.times.stop]
    before = labels[:, held]
    state = step(network, state)
    labels[:, held] = before
    return state


def _alike(before: Habits, after: Habits, visits: int) -> bool:
    """Whether the change is too small to matter: 10%, or one move, or next to no discount."""
    return bool(np.isclose(before[:3], after[:3], 0.1, [1 / max(visits, 1), 0.02, 0.003]).all())
