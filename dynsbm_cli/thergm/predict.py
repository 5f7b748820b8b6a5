"""The chance of each tie in the next snapshot, given the last one.

Either end may move first. If both remain in one cluster, the chance is the ERGM's, given that no
other pair changes.
"""

import numpy as np

from dynsbm_cli.thergm import outside as terms
from dynsbm_cli.thergm.logistic import expit
from dynsbm_cli.thergm.model import Model
from dynsbm_cli.thergm.outside import Step
from dynsbm_cli.thergm.pairs import among, distinct
from dynsbm_cli.thergm.sampler import State
from dynsbm_cli.thergm.simulate import attachment_odds, chance_of_lasting
from dynsbm_cli.thergm.transitions import Snapshot, Transition, next_step, places_by

_ALL_PAIRS = 3_000_000  # up to so many pairs are all scored in search of the likeliest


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
        rows = State.of(process, transition).change_statistics(numbers[own])
        chances[own] = expit(rows @ coefficients)
    return chances


def candidates(model: Model, last: Snapshot) -> tuple[np.ndarray, np.ndarray]:
    """The pairs worth scoring: all of them if they are few.

    Otherwise the old ties, and each cluster's pairs or, in a large one, those two steps apart.
    """
    step = Step.to(last.labels, last, model.K, model.directed)
    everyone = Snapshot(np.minimum(last.labels, 0), *last[1:])
    groups = next_step(everyone, everyone.labels, 1, model.directed)
    if len(groups[0].pairs) > _ALL_PAIRS:
        groups = next_step(last, last.labels, model.K, model.directed)
    keys, labelled = [step.keys(*last[1:])], max((last.labels >= 0).sum(), 1)
    for group in groups:
        most = max(_ALL_PAIRS * group.pairs.n // labelled, 10 * len(group.before))
        few = len(group.pairs) <= most
        numbers = np.arange(len(group.pairs)) if few else group.pairs.near(group.before, most)
        keys.append(step.keys(*group.nodes(numbers)))
    return np.divmod(distinct(np.concatenate(keys)), len(last.labels))


def top_ties(
    model: Model, last: Snapshot, count: int, new_only: bool = False
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The source, target and chance of the likeliest ties, best first."""
    i, j = candidates(model, last)
    if new_only:
        step = Step.to(last.labels, last, model.K, model.directed)
        new = ~among(step.keys(i, j), np.sort(step.keys(*last[1:])))
        i, j = i[new], j[new]
    scores = score_pairs(model, last, i, j)
    best = np.argsort(-scores, kind="stable")[:count]
    return i[best], j[best], scores[best]
