"""The joint refinement: labels from how ties form and last, which a working model ignores.

At each step a node is *steady*, or *renewed*: its ties are made afresh, as a mover's are. A pair
is renewed if either end is. New ties and the survival of old ones have rates for each kind of
pair, all learnt, as is how often a node is renewed without moving. So nothing is assumed about
whether ties between clusters last, or whether movers drop theirs.
"""

from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np

from dynsbm_cli.evaluate.agreement import misclustering
from dynsbm_cli.runtime.progress import track
from dynsbm_cli.thergm.clusters.evidence import (
    ARRIVED,
    RENEWED,
    Labelled,
    Rates,
    count_ties,
    weigh_labels,
)
from dynsbm_cli.thergm.clusters.visits import Visits, likelihoods, smooth
from dynsbm_cli.thergm.ergm.estimates import shrunk_rates

_SWEEPS = 30
_USUAL_TIES = 20  # the weight of the usual survival rate in each snapshot's own


@dataclass(frozen=True)
class Refined:
    """Arrays have an entry for each visit."""

    K: int
    labels: np.ndarray
    probability: np.ndarray
    score: float  # the log-likelihood of ties and labels, less a penalty for the rates
    overdispersed: bool  # if so, the score favours any further cluster

    def beats(self, other: "Refined") -> bool:
        """By more than a unit for each label that differs, so that noise changes nothing."""
        if self.K != other.K and self.overdispersed:
            return False
        differing = misclustering(other.labels, self.labels) * len(self.labels)
        return self.score > other.score + differing


class _Chain(NamedTuple):
    move: float
    renew: float  # without moving
    shares: np.ndarray


def refine(visits: Visits, labels: np.ndarray, K: int) -> Refined:
    """Start from a label for each visit."""
    state = _labelled(visits, labels, labels != np.roll(labels, 1))
    chain = _Chain(0.1, 0.02, np.full(K, 1 / K, np.float32))
    weights, changed = np.ones(2), 1.0
    for sweep in track(range(_SWEEPS), "Refining"):
        rates, _ = _fit_rates(visits, state, K, weights)
        parts = visits.map(partial(_sweep, state, visits.gap, rates, chain), K)
        labels, probability, moved, renewed, misfit = map(np.concatenate, zip(*parts, strict=True))
        squares, variances = misfit.sum(0).T + 1
        weights = np.minimum(variances / squares, 1)
        chain = _fit_chain(visits, labels, moved, renewed, K)
        earlier, changed = changed, (labels != state.labels).mean()
        state = _labelled(visits, labels, moved + renewed > 0.5)
        # All nodes change at once, so a few may swap back and forth for ever.
        if sweep > 3 and (changed < 2e-4 or 0.95 * earlier < changed < 0.005):
            break
    penalty = K**2 * np.log(len(visits.links.other)) * (1 + visits.directed) / 4
    score = _fit_rates(visits, state, K, weights)[1] + _chain_log_likelihood(visits, state, K)
    return Refined(K, labels, probability, score - penalty, weights.min() < 0.75)


def _labelled(visits: Visits, labels: np.ndarray, renewed: np.ndarray) -> Labelled:
    kinds = np.where(visits.gap == 1, renewed, ARRIVED).astype(np.int8)
    return Labelled(visits.links, visits.time, labels, kinds)


def _fit_chain(
    visits: Visits, labels: np.ndarray, moved: np.ndarray, renewed: np.ndarray, K: int
) -> _Chain:
    move = (moved.sum() + 0.5) / (visits.gap.sum() + 1)
    next_door = visits.gap == 1
    renew = (renewed[next_door].sum() + 0.5) / (next_door.sum() + 1)
    shares = (np.bincount(labels, minlength=K) + 1) / (len(labels) + K)
    return _Chain(min(move, 0.5), min(renew, 0.45), shares.astype(np.float32))


def _chain_log_likelihood(visits: Visits, state: Labelled, K: int) -> float:
    later, moved = visits.gap > 0, state.labels != np.roll(state.labels, 1)
    events = np.bincount(np.where(moved, 2, state.kinds == RENEWED)[later], minlength=3)
    drawn = np.bincount(state.labels[moved | ~later], minlength=K)
    return sum(counts @ np.log((counts + 0.5) / (counts.sum() + 1)) for counts in (events, drawn))


def _fit_rates(visits: Visits, state: Labelled, K: int, weights: np.ndarray) -> tuple[Rates, float]:
    """The rates, and the log-likelihood of the ties under them."""
    T, ways = visits.T, 1 + visits.directed
    (formed, old), fates = np.zeros((2, 3, K, K)), np.zeros((T, 2, 2, 2))
    count_ties(state, formed, old, fates)
    sizes = np.zeros((T, 3, K))
    np.add.at(sizes, (visits.time, state.kinds, state.labels), 1)
    up_to = sizes.cumsum(1).transpose(1, 0, 2)  # the visits of each kind or a lower one
    pairs = up_to.transpose(0, 2, 1) @ up_to - up_to.sum(1)[:, None] * np.eye(K)
    untied = np.maximum(np.diff(pairs, axis=0, prepend=0) - old, 0)

    forming, same = np.empty((3, K, K)), np.eye(K, dtype=bool)
    for kind, cells in product(range(3), (same, ~same)):
        forming[kind, cells] = shrunk_rates(formed[kind, cells], untied[kind, cells])
    # Clusters share their rates of survival, or they would come to sort nodes by activity.
    usual = (fates.sum(0) + 0.5) / (fates.sum((0, 2))[:, None] + 1)
    log_fates = np.log((fates + _USUAL_TIES * usual) / (fates.sum(2, keepdims=True) + _USUAL_TIES))
    fit = (formed * np.log(forming) - untied * forming).sum() + (fates * log_fates).sum()

    facing = np.array([forming.transpose(0, 2, 1), forming][:ways])
    by_kinds = facing.sum(0)[np.maximum.outer(range(3), range(3))]
    reach = np.tensordot(sizes, by_kinds, ((1, 2), (1, 2)))
    home = np.einsum("tbk,abkk->tak", sizes, by_kinds)
    tables = facing, np.log(facing), reach, home, log_fates, weights
    return Rates(*(np.ascontiguousarray(table, np.float32) for table in tables)), fit * ways / 2


def _sweep(
    state: Labelled, gaps: np.ndarray, rates: Rates, chain: _Chain, run: slice
) -> tuple[np.ndarray, ...]:
    """Each visit's best label and its chance, the chances of a move and a renewal, and misfit."""
    shares, gap = chain.shares, gaps[run, None]
    logs, misfit = np.zeros((len(gap), 2, len(shares)), np.float32), np.zeros((1, 2, 2))
    weigh_labels(state, rates, run.start, np.empty_like(shares), logs, misfit[0])
    if_steady, if_renewed = likelihoods(logs).transpose(1, 0, 2)

    move = np.where(gap > 0, 1 - (1 - chain.move) ** gap, 1).astype(np.float32)
    renew = np.float32(chain.renew) * (1 - move)
    steady, renewing = (1 - move - renew) * if_steady, renew * if_renewed
    moving = move * shares / max(1 - shares @ shares, 0.5) * if_renewed
    # The chain lets a fresh draw return the old label, so that share is taken out of staying.
    returning = np.float32(0.999) * moving * (gap > 0)
    staying = steady + renewing - returning
    posterior, fresh = smooth(staying, moving)
    unit = np.divide(posterior - fresh, staying, out=np.zeros_like(staying), where=staying != 0)
    moved = np.clip((fresh - unit * returning).sum(1), 0, 1) * (gap[:, 0] > 0)
    renewed = np.clip((unit * renewing).sum(1), 0, 1)
    return posterior.argmax(1).astype(np.int16), posterior.max(1).clip(0, 1), moved, renewed, misfit
