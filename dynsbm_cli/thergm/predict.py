"""The chance of each tie in the next snapshot, given the last one.

Either end may be away, or move first. If both remain in one cluster, the chance is the ERGM's given
all other pairs, averaged over simulated outcomes of those.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from dynsbm_cli.evaluate.logistic import expit
from dynsbm_cli.runtime.seeds import generator
from dynsbm_cli.thergm import outside as terms
from dynsbm_cli.thergm.ergm.pairs import among
from dynsbm_cli.thergm.ergm.sampler import Configuration, Runaway
from dynsbm_cli.thergm.ergm.specification import Process
from dynsbm_cli.thergm.ergm.transitions import Snapshot, Transition, places_by
from dynsbm_cli.thergm.model import Model
from dynsbm_cli.thergm.outside import popularity
from dynsbm_cli.thergm.simulate import attachment_odds, chance_of_lasting, settled_chain
from dynsbm_cli.thergm.step import Step

_OUTCOMES, _SWEEPS_APART = 24, 4
_SIMULATED_TIES = 100_000  # a larger cluster gets fewer outcomes


def score_pairs(model: Model, last: Snapshot, i: np.ndarray, j: np.ndarray) -> np.ndarray:
    """0 for a node with itself, with one of its own mode, or with no label in `last`."""
    scores, there = np.zeros(len(i)), model.presence_after(last)
    known = (last.labels[i] >= 0) & (last.labels[j] >= 0) & (i != j)
    if (first := model.population.first_target) is not None:
        known &= (i < first) != (j < first)
    i, j = i[known], j[known]
    step = Step.to(last.labels, last, model.population, model.K, model.period + 1)
    pairs = np.searchsorted(step.nodes, [i, j])
    (own, other), old = step.labels[pairs], step.among(pairs, step.before)

    still = np.where(old, chance_of_lasting(model, step, pairs), model.between.at(own, other))
    transitions, usual = step.transitions(), _usual_step(model, last, there).transitions()
    for k, inside in enumerate(places_by(np.where(own == other, own, -1), model.K)):
        if len(inside):
            numbers = transitions[k].numbers(i[inside], j[inside])
            still[inside] = _inside(model, k, transitions[k], usual.get(k), numbers)

    rates, stay = expit(model.outside), model.transition.at(*[np.arange(model.K)] * 2)
    attracts = expit(attachment_odds(model, step.labels, popularity(step, step.before)))
    chance, rest = stay[own] * stay[other] * still, 1 - stay[own] * stay[other]
    for joiner, cluster, member in ((own, other, pairs[1]), (other, own, pairs[0])):
        joins = model.transition.at(joiner, cluster) * stay[cluster] * (own != other)
        chance += joins * np.where(old, rates[cluster, terms.KEPT_BY_JOINERS], attracts[member])
        rest -= joins
    parted = np.where(old, terms.KEPT_BY_MOVERS, terms.BETWEEN)
    chance += rest * (rates[own, parted] + rates[other, parted]) / 2
    scores[known] = chance * there[i] * there[j] * ~step.among(pairs, step.forbidden)
    return scores


def _usual_step(model: Model, last: Snapshot, there: np.ndarray) -> Step:
    """Other pairs are simulated among those who had a tie, and those who are sure to be there."""
    usual = there == 1
    usual[last.source] = usual[last.target] = True
    labels = np.where(usual, last.labels, -1)
    return Step.to(labels, last, model.population, model.K, model.period + 1)


def _inside(
    model: Model, cluster: int, everyone: Transition, usual: Transition | None, numbers: np.ndarray
) -> np.ndarray:
    numbers, places = np.unique(numbers, sorted=True, return_inverse=True)
    chances, old = np.empty(len(numbers)), among(numbers, everyone.before)
    for process, coefficients in model.processes_of(cluster):
        own = np.where(old, process.old, process.new)
        if own.any():
            start, rng = Configuration.of(process, everyone), generator(0, "predict", cluster)
            outcomes = [
                replace(start, tied=np.sort(everyone.numbers(*ties)))
                for ties in (_outcomes(process, coefficients, usual, rng) if usual else ())
            ] or [start]
            rows = (state.change_statistics(numbers[own]) for state in outcomes)
            chances[own] = sum(expit(row @ coefficients) for row in rows) / len(outcomes)
    return chances[places]


def _outcomes(
    process: Process, coefficients: np.ndarray, transition: Transition, rng: np.random.Generator
) -> list[np.ndarray]:
    """The ties of each. There are none if other pairs do not matter, or cannot be simulated."""
    outcomes = []
    count = int(np.clip(_SIMULATED_TIES // (len(transition.before) + 1), 2, _OUTCOMES))
    with suppress(Runaway):
        if process.dependent.any():
            chain = settled_chain(Configuration.of(process, transition), coefficients, rng)
            for _ in range(count):
                chain.run(_SWEEPS_APART)
                outcomes.append(transition.nodes(chain.state().tied))
            return outcomes
    return []
