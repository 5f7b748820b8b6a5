"""The joint refinement: labels from how ties form and last, which a working model ignores.

At each step a node is *steady*, or *renewed*: its ties are made afresh, as a mover's are. A pair
is renewed if either end is. New ties and the survival of old ones have rates for each kind of
pair, all learnt, as is how often a node is renewed without moving. So nothing is assumed about
whether ties between clusters last, or whether movers drop theirs.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from dynsbm_cli.evaluate.agreement import misclustering
from dynsbm_cli.runtime.jit import bare_kernel
from dynsbm_cli.thergm.logistic import shrunk_rates
from dynsbm_cli.thergm.visits import LASTED, NEW, Links, Visits, likelihoods, smooth

STEADY, RENEWED, ARRIVED = range(3)  # an arrival had no tie in the snapshot before
_SWEEPS = 30


@dataclass(frozen=True)
class Refined:
    """Arrays have an entry for each visit."""

    K: int
    labels: np.ndarray
    probability: np.ndarray
    score: float  # the log-likelihood of ties and labels, less a penalty for the rates

    def beats(self, other: "Refined") -> bool:
        """By more than a unit for each label that differs, so that noise changes nothing."""
        differing = misclustering(other.labels, self.labels) * len(self.labels)
        return self.score > other.score + differing


class _Rates(NamedTuple):
    forming: np.ndarray  # incoming × kind × the other's cluster × own cluster
    log_forming: np.ndarray
    reach: np.ndarray  # T × own kind × own cluster: the sum of `forming` over all active nodes
    home: np.ndarray  # the part of `reach` that lies in the own cluster
    log_fates: np.ndarray  # T × kind × lost or not × same cluster or not
    weights: np.ndarray  # of new ties and of old ones, below 1 where they are overdispersed


class _Chain(NamedTuple):
    move: float
    renew: float  # without moving
    shares: np.ndarray


def refine(visits: Visits, labels: np.ndarray, K: int, sweeps: int = _SWEEPS) -> Refined:
    kinds = np.where(visits.gap == 1, labels != np.roll(labels, 1), ARRIVED).astype(np.int8)
    chain = _Chain(0.1, 0.02, np.full(K, 1 / K, np.float32))
    weights, changed = np.ones(2), 1.0
    for sweep in range(sweeps):
        rates, _ = _fit_rates(visits, labels, kinds, K, weights)
        parts = visits.map(partial(_sweep, visits, labels, kinds, rates, chain), K)
        new, probability, moved, renewed, misfit = map(np.concatenate, zip(*parts, strict=True))
        weights = 1 / np.maximum((misfit[:, :, 0].sum(0) + 1) / (misfit[:, :, 1].sum(0) + 1), 1)
        chain = _fit_chain(visits, new, moved, renewed, K)
        earlier, changed, labels = changed, (new != labels).mean(), new
        kinds = np.where(visits.gap == 1, moved + renewed > 0.5, ARRIVED).astype(np.int8)
        # All nodes change at once, so a few may swap back and forth for ever.
        if sweep > 3 and (changed < 2e-4 or 0.95 * earlier < changed < 0.005):
            break
    _, fit = _fit_rates(visits, labels, kinds, K, weights)
    penalty = K**2 * np.log(len(visits.links.other)) * (1 + visits.directed) / 4
    score = fit + _chain_log_likelihood(visits, labels, kinds, K) - penalty
    return Refined(K, labels, probability, score)


def _fit_chain(
    visits: Visits, labels: np.ndarray, moved: np.ndarray, renewed: np.ndarray, K: int
) -> _Chain:
    move = (moved.sum() + 0.5) / (visits.gap.sum() + 1)
    next_door = visits.gap == 1
    renew = (renewed[next_door].sum() + 0.5) / (next_door.sum() + 1)
    shares = (np.bincount(labels, minlength=K) + 1) / (len(labels) + K)
    return _Chain(min(move, 0.5), min(renew, 0.45), shares.astype(np.float32))


def _chain_log_likelihood(visits: Visits, labels: np.ndarray, kinds: np.ndarray, K: int) -> float:
    later, moved = visits.gap > 0, labels != np.roll(labels, 1)
    events = np.bincount(np.where(moved, 2, kinds == RENEWED)[later], minlength=3)
    drawn = np.bincount(labels[moved | ~later], minlength=K)
    return sum(counts @ np.log((counts + 0.5) / (counts.sum() + 1)) for counts in (events, drawn))


def _fit_rates(
    visits: Visits,
    labels: np.ndarray,
    kinds: np.ndarray,
    K: int,
    weights: np.ndarray,
) -> tuple[_Rates, float]:
    """The rates, and the log-likelihood of the ties under them."""
    T, ways = visits.T, 1 + visits.directed
    formed, blocked, fates = np.zeros((3, K, K)), np.zeros((3, K, K)), np.zeros((T, 2, 2, 2))
    sizes = np.zeros((T, 3, K))
    np.add.at(sizes, (visits.time, kinds, labels), 1)
    _count(visits.links, visits.time, labels, kinds, formed, blocked, fates)
    # A pair's kind is the higher of its ends' kinds.
    up_to = sizes.cumsum(1).transpose(1, 0, 2)
    pairs = up_to.transpose(0, 2, 1) @ up_to - up_to.sum(1)[:, None] * np.eye(K)
    untied = np.maximum(np.diff(pairs, axis=0, prepend=0) - blocked, 0)
    forming, same = np.empty((3, K, K)), np.eye(K, dtype=bool)
    for kind, cells in np.ndindex(3, 2):
        own = same == cells
        forming[kind, own] = shrunk_rates(formed[kind, own], untied[kind, own])
    usual = (fates.sum(0) + 0.5) / (fates.sum((0, 2))[:, None] + 1)
    log_fates = np.log((fates + 20 * usual) / (fates.sum(2, keepdims=True) + 20))
    fit = (formed * np.log(forming) - untied * forming).sum() + (fates * log_fates).sum()

    facing = np.array([forming.transpose(0, 2, 1), forming][:ways])
    by_kinds = facing.sum(0)[np.maximum.outer(range(3), range(3))]
    reach = np.tensordot(sizes, by_kinds, ((1, 2), (1, 2)))
    home = np.einsum("tbk,abkk->tak", sizes, by_kinds)
    tables = facing, np.log(facing), reach, home, log_fates, weights
    return _Rates(*(np.ascontiguousarray(t, np.float32) for t in tables)), fit * ways / 2


@bare_kernel
def _count(
    links: Links,
    time: np.ndarray,
    labels: np.ndarray,
    kinds: np.ndarray,
    formed: np.ndarray,
    blocked: np.ndarray,
    fates: np.ndarray,
) -> None:
    for visit in range(len(labels)):
        for link in range(links.start[visit], links.start[visit + 1]):
            other, history = links.other[link], links.history[link]
            kind, k, m = max(kinds[visit], kinds[other]), labels[visit], labels[other]
            if links.incoming[link]:
                continue
            if history == NEW:
                formed[kind, k, m] += 1
            else:
                blocked[kind, k, m] += 1
                fates[time[visit], kind, history - LASTED, np.int64(k == m)] += 1


def _sweep(
    visits: Visits, labels: np.ndarray, kinds: np.ndarray, rates: _Rates, chain: _Chain, run: slice
) -> tuple[np.ndarray, ...]:
    """Each visit's best label and its chance, the chances of a move and a renewal, and misfit."""
    K, gap = len(chain.shares), visits.gap[run, None]
    logs, misfit = np.zeros((len(gap), 2, K), np.float32), np.zeros((1, 2, 2))
    free = np.empty(K, np.float32)
    _weigh(visits.links, visits.time, labels, kinds, rates, run.start, free, logs, misfit[0])
    if_steady, if_renewed = likelihoods(logs).transpose(1, 0, 2)

    move = np.where(gap > 0, 1 - (1 - chain.move) ** gap, 1).astype(np.float32)
    renew = np.float32(chain.renew) * (1 - move)
    steady, renewing = (1 - move - renew) * if_steady, renew * if_renewed
    moving = move * np.where(
        gap > 0, chain.shares / (1 - chain.shares @ chain.shares), chain.shares
    )
    moving = moving.astype(np.float32) * if_renewed
    # The chain lets a fresh draw return the old label, so that share is taken out of staying.
    returning = np.float32(0.999) * moving * (gap > 0)
    staying = steady + renewing - returning
    posterior, fresh = smooth(staying, moving)
    unit = np.divide(posterior - fresh, staying, out=np.zeros_like(staying), where=staying != 0)
    moved = np.clip((fresh - unit * returning).sum(1), 0, 1) * (gap[:, 0] > 0)
    renewed = np.clip((unit * renewing).sum(1), 0, 1)
    return posterior.argmax(1).astype(np.int16), posterior.max(1).clip(0, 1), moved, renewed, misfit


@bare_kernel
def _weigh(
    links: Links,
    time: np.ndarray,
    labels: np.ndarray,
    kinds: np.ndarray,
    rates: _Rates,
    first: int,
    free: np.ndarray,
    logs: np.ndarray,
    misfit: np.ndarray,
) -> None:
    """Fill `logs`: each visit's log-likelihood, if steady and if renewed, in each cluster.

    New ties count by where they go, not by how many they are, which varies for other reasons.
    """
    forming, log_forming, reach, home, log_fates, weights = rates
    K = logs.shape[2]
    for row in range(len(logs)):
        visit = first + row
        t, label = time[visit], labels[visit]
        for option in range(2):
            own = ARRIVED if kinds[visit] == ARRIVED else option
            for k in range(K):
                free[k] = reach[t, own, k]
            near = home[t, own, label]
            for way in range(len(forming)):
                near -= forming[way, max(own, kinds[visit]), label, label]
                for k in range(K):
                    free[k] -= forming[way, max(own, kinds[visit]), label, k]
            new = inside = 0
            lasted = mean = spread = 0.0
            for link in range(links.start[visit], links.start[visit + 1]):
                other, way, history = links.other[link], links.incoming[link], links.history[link]
                kind, m = max(own, kinds[other]), labels[other]
                if history == NEW:
                    new += 1
                    inside += m == label
                    for k in range(K):
                        logs[row, option, k] += weights[0] * log_forming[way, kind, m, k]
                    continue
                apart, together = log_fates[t, kind, history - LASTED]
                logs[row, option, m] += weights[1] * (together - apart)
                for k in range(K):
                    free[k] -= forming[way, kind, m, k]
                    logs[row, option, k] += weights[1] * apart
                near -= forming[way, kind, m, m] * (m == label)
                chance = np.exp(log_fates[t, kind, 0, np.int64(m == label)])
                lasted += history == LASTED
                mean += chance
                spread += chance * (1 - chance)
            for k in range(K):
                logs[row, option, k] -= (
                    weights[0] * new * np.log(max(free[k], 1e-3 * reach[t, own, k]))
                )
            if own == kinds[visit]:
                share = min(max(near / max(free[label], 1e-30), 0.0), 1.0)
                misfit[0, 0] += (inside - new * share) ** 2
                misfit[0, 1] += new * share * (1 - share)
                misfit[1, 0] += (lasted - mean) ** 2
                misfit[1, 1] += spread
