"""What no cluster's ERGM covers: the ties of joiners, those between clusters, and the moves.

A joiner ties to a remaining member with log-odds `edges + log_degree · x`, where x is the log of
that member's degree plus one, relative to the cluster's mean. 1 is linear preferential attachment.
"""

from typing import NamedTuple

import numpy as np

from dynsbm_cli.evaluate.logistic import Binomials, logit
from dynsbm_cli.thergm.ergm.estimates import OK, Estimates, joined, regress, shrunk_rates
from dynsbm_cli.thergm.ergm.pairs import distinct
from dynsbm_cli.thergm.ergm.transitions import places_by
from dynsbm_cli.thergm.model import PairChances
from dynsbm_cli.thergm.step import Step

OUTSIDE_TERMS = (
    ("attach", "edges"),
    ("attach", "log_degree"),
    ("attach", "among_joiners"),  # the log-odds of a new tie between two joiners
    ("attach", "kept"),  # that a joiner keeps a tie that it had to its new cluster
    ("between", "edges"),  # of a new tie to another cluster
    ("between", "kept"),  # that a tie to another cluster lasts, if neither end moves
    ("between", "kept_by_movers"),  # and if one does
)
ATTACH, POWER, AMONG_JOINERS, KEPT_BY_JOINERS, BETWEEN, KEPT_BETWEEN, KEPT_BY_MOVERS = range(7)
_RATES = range(AMONG_JOINERS, len(OUTSIDE_TERMS))
INSIDE = -1  # an old tie that a cluster's ERGM decides
_ALL_PAIRS = 100  # beyond so many clusters, only the pairs with new ties or moves are listed
_NO_TIES = "empty: no such pair was tied"


def old_rule(step: Step, ties: np.ndarray) -> np.ndarray:
    """Which term decides whether each old tie lasts."""
    moved, (own, other) = np.minimum(*step.kept[ties]) < 0, step.labels[ties]
    return np.where(own == other, np.where(moved, KEPT_BY_JOINERS, INSIDE), KEPT_BETWEEN + moved)


def popularity(step: Step, ties: np.ndarray) -> np.ndarray:
    """The x of each remaining member, given the ties."""
    pull = 1 + np.bincount(ties[:, step.clusters_of(ties) >= 0].ravel(), None, len(step.nodes))
    groups = 2 * (step.kept + 1) + step.modes
    return np.log(pull * np.bincount(groups)[groups] / np.bincount(groups, pull)[groups])


class Outside(NamedTuple):
    estimates: list[Estimates]  # of `OUTSIDE_TERMS`, for each cluster
    between: PairChances
    transition: PairChances  # which lists the same pairs
    formed: np.ndarray  # for each of them: new ties, both ways round if undirected
    untied: np.ndarray  # and pairs that could have formed one


class _Evidence(NamedTuple):
    """A step's pairs, as far as they tell of rates."""

    step: Step
    old: np.ndarray
    lasts: np.ndarray  # for each of those
    new: np.ndarray
    closed: np.ndarray  # the pairs that could not be seen to form a tie


def fit_outside(steps: list[Step], K: int) -> Outside:
    evidence, rates = list(map(_evidence, steps)), np.zeros((2, K, len(OUTSIDE_TERMS)))
    for one in evidence:
        _count_lasting(one, rates)
        _count_forming(one, rates)
    pooled = rates.sum(1)
    clusters, *columns = map(np.concatenate, zip(*map(_attachments, evidence), strict=True))
    estimates = [
        joined(
            [_fit_attachment(*(column[places] for column in columns))]
            + [_fit_rate(rates[:, k, term], pooled[:, term]) for term in _RATES]
        )
        for k, places in enumerate(places_by(clusters, K))
    ]
    return Outside(estimates, *_cluster_pairs(evidence, K, pooled[1, BETWEEN]))


def _evidence(step: Step) -> _Evidence:
    """An attested node's only tie had to be there, so like an unobserved pair it tells nothing."""
    alone = step.attested & (np.bincount(step.after.ravel(), None, len(step.nodes)) == 1)
    only = step.after[:, alone[step.after].any(0)]
    silent = np.hstack([only, step.unobserved, step.given, step.forbidden])
    old, now = (
        ties[:, (step.clusters_of(ties) < 0) & ~step.among(ties, silent)]
        for ties in (step.before, step.after)
    )
    closed = step.ties(step.keys(np.hstack([old, silent[:, step.clusters_of(silent) < 0]])))
    return _Evidence(step, old, step.among(old, now), now[:, ~step.among(now, old)], closed)


def _count_lasting(evidence: _Evidence, rates: np.ndarray) -> None:
    step, old, lasts, _, _ = evidence
    rule, (own, other) = old_rule(step, old), step.labels[old]
    for cluster, counted in ((own, slice(None)), (other, (own != other) & (not step.directed))):
        np.add.at(rates[0], (cluster[counted], rule[counted]), lasts[counted])
        np.add.at(rates[1], (cluster[counted], rule[counted]), 1)


def _crossing(step: Step, ties: np.ndarray) -> np.ndarray:
    """2 × ties: the clusters of those between two, both ways round if undirected."""
    ends = step.labels[ties]
    ends = ends[:, ends[0] != ends[1]]
    return ends if step.directed else np.hstack([ends, ends[::-1]])


def _count_forming(evidence: _Evidence, rates: np.ndarray) -> None:
    step, _, _, new, closed = evidence
    sizes, joiners = step.sizes(step.labels), step.sizes(step.joining)

    def leaving(ties: np.ndarray) -> np.ndarray:
        return np.bincount(_crossing(step, ties)[0], minlength=step.K)

    def among_joiners(ties: np.ndarray) -> np.ndarray:
        own, other = step.joining[ties]
        return np.bincount(own[(own == other) & (own >= 0)], minlength=step.K)

    pairs = (sizes * (sizes.sum(1, keepdims=True) - sizes)[::-1]).sum(0)
    rates[:, :, BETWEEN] += leaving(new), pairs - leaving(closed)
    pairs = (joiners * (joiners[::-1] - (len(joiners) == 1))).sum(0) // (2 - step.directed)
    rates[:, :, AMONG_JOINERS] += among_joiners(new), pairs - among_joiners(closed)


def _cluster_pairs(
    evidence: list[_Evidence], K: int, all_untied: float
) -> tuple[PairChances, PairChances, np.ndarray, np.ndarray]:
    steps = [one.step for one in evidence]
    new = np.hstack([_crossing(one.step, one.new) for one in evidence])
    flows = np.hstack([np.array([step.was, step.labels])[:, step.was >= 0] for step in steps])
    keys = np.arange(K * K if K <= _ALL_PAIRS else 0)
    keys = distinct(np.concatenate([keys, np.arange(K) * (K + 1), (K, 1) @ new, (K, 1) @ flows]))
    table = PairChances.of(K, keys, np.zeros(len(keys)))
    first, second = table.listed

    def count(ends: np.ndarray) -> np.ndarray:
        return np.bincount(table.places(*ends), minlength=len(keys) + 1)[1:]

    formed, untied, apart = count(new), np.zeros(len(keys)), first != second
    for step, *_, closed in evidence:
        sizes = step.sizes(step.labels)
        pairs = (sizes[:, first] * sizes[::-1, second]).sum(0) * apart
        untied += pairs - count(_crossing(step, closed))
    unlisted = K * K - len(keys)
    each = (all_untied - untied.sum()) / max(unlisted, 1)
    chances = shrunk_rates(
        np.append(0, formed), np.append(each, untied), np.append(unlisted, apart)
    )
    between = table._replace(chances=np.minimum(chances, 1) * np.append(unlisted > 0, apart))
    moves = count(flows) + ~apart * (np.bincount(flows[0], minlength=K) == 0)[first]
    return (
        between,
        PairChances.of(K, keys, moves / np.bincount(first, moves)[first]),
        formed,
        untied,
    )


def _attachments(evidence: _Evidence) -> tuple[np.ndarray, ...]:
    """For each remaining member: its cluster, its x, and the joiners that tie to it or do not."""
    step, _, _, new, closed = evidence

    def with_joiners(ties: np.ndarray) -> np.ndarray:
        member, other = np.append(ties, ties[::-1], axis=1)
        return np.bincount(member, step.kept[member] == step.joining[other], len(step.kept))

    chances = joiners_for(step) - with_joiners(closed)
    rows = (step.kept >= 0) & (chances > 0)
    tied = with_joiners(new)[rows]
    return step.kept[rows], popularity(step, step.after)[rows], tied, chances[rows] - tied


def joiners_for(step: Step) -> np.ndarray:
    """How many pairs each node has with the joiners of its cluster."""
    return step.sizes(step.joining)[::-1][step.modes, step.labels] * (1 + step.directed)


def _fit_attachment(x: np.ndarray, tied: np.ndarray, untied: np.ndarray) -> Estimates:
    plain = np.array([logit(tied.sum(), max(tied.sum() + untied.sum(), 10)), 0])
    if not tied.any():
        return Estimates.failed(plain, _NO_TIES if len(tied) else "no data: nobody joined")
    fit = regress(Binomials(np.column_stack([np.ones(len(tied)), x]), tied, untied))
    return fit if fit.ok[0] else Estimates.failed(plain, fit.status[0])


def _fit_rate(own: np.ndarray, pooled: np.ndarray) -> Estimates:
    """A cluster with no estimate of its own is simulated near the `pooled` rate of all."""
    hits, trials = own
    if 0 < hits < trials:
        error = np.sqrt(1 / hits + 1 / (trials - hits))
        return Estimates.of(np.log([hits / (trials - hits)]), np.array([error]), (OK,))
    prior = (pooled[0] + 0.1) / (pooled[1] + 1)
    reason = "complete: every such pair was tied" if hits else _NO_TIES
    value = np.log([(hits + prior) / (trials - hits + 1 - prior)])
    return Estimates.failed(value, reason if trials else "no data: there was no such pair")
