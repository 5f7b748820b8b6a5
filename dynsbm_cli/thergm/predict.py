"""The chance of each tie in the next snapshot, given the last one.

Either end may move first. If both remain in one cluster, the chance is the ERGM's given all other
pairs, averaged over simulated outcomes of those.
"""

from contextlib import suppress

import numpy as np

from dynsbm_cli.runtime.seeds import generator
from dynsbm_cli.thergm import outside as terms
from dynsbm_cli.thergm.ergm.logistic import expit
from dynsbm_cli.thergm.ergm.pairs import among
from dynsbm_cli.thergm.ergm.sampler import Runaway, State
from dynsbm_cli.thergm.ergm.specification import Process
from dynsbm_cli.thergm.ergm.transitions import Snapshot, Transition, next_step, places_by
from dynsbm_cli.thergm.model import Model
from dynsbm_cli.thergm.outside import Step
from dynsbm_cli.thergm.simulate import attachment_odds, chance_of_lasting, settled_chain

_OUTCOMES, _SWEEPS_APART = 24, 4
_SIMULATED_TIES = 100_000  # a larger cluster gets fewer outcomes


def score_pairs(model: Model, last: Snapshot, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    """0 for a node with itself, or with no label in `last`."""
    scores = np.zeros(len(i))
    known = (last.labels[i] >= 0) & (last.labels[j] >= 0) & (i != j)
    i, j = i[known], j[known]
    step = Step.to(last.labels, last, model.K, model.directed)
    own, other = step.labels[i], step.labels[j]
    old = among(step.keys(i, j), np.sort(step.keys(*last[1:])))
    stay, moves = np.diag(model.transition), model.transition

    still = np.where(old, chance_of_lasting(model, step, i, j), model.between[own, other])
    transitions = next_step(last, last.labels, model.K, model.directed)
    for k, pairs in enumerate(places_by(np.where(own == other, own, -1), model.K)):
        if len(pairs):
            still[pairs] = _inside(model, k, transitions[k], i[pairs], j[pairs])

    rates = expit(model.outside)
    attracts = expit(attachment_odds(model, step.labels, step.popularity(*last[1:])))
    chance, rest = stay[own] * stay[other] * still, 1 - stay[own] * stay[other]
    for joiner, cluster, member in ((own, other, j), (other, own, i)):
        joins = moves[joiner, cluster] * stay[cluster] * (own != other)
        chance += joins * np.where(old, rates[cluster, terms.KEPT_BY_JOINERS], attracts[member])
        rest -= joins
    parted = np.where(old, terms.KEPT_BY_MOVERS, terms.BETWEEN)
    scores[known] = chance + rest * (rates[own, parted] + rates[other, parted]) / 2
    return scores


def _inside(
    model: Model, cluster: int, transition: Transition, i: np.ndarray, j: np.ndarray
) -> np.ndarray:
    numbers, chances = transition.numbers(i, j), np.empty(len(i))
    old = among(numbers, transition.before)
    for process, coefficients in model.processes_of(cluster):
        own = np.where(old, process.old, process.new)
        if own.any():
            outcomes = _outcomes(
                process, coefficients, transition, generator(0, "predict", cluster)
            )
            rows = (state.change_statistics(numbers[own]) for state in outcomes)
            chances[own] = sum(expit(row @ coefficients) for row in rows) / len(outcomes)
    return chances


def _outcomes(
    process: Process, coefficients: np.ndarray, transition: Transition, rng: np.random.Generator
) -> list[State]:
    """Where the other pairs do not matter, or cannot be simulated, they stay as they were."""
    outcomes = []
    count = int(np.clip(_SIMULATED_TIES // (len(transition.before) + 1), 2, _OUTCOMES))
    with suppress(Runaway):
        if process.dependent.any():
            chain = settled_chain(process, coefficients, transition, rng)
            for _ in range(count):
                chain.run(_SWEEPS_APART)
                outcomes.append(chain.state())
            return outcomes
    return [State.of(process, transition)]
