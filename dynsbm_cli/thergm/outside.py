"""The ties that no cluster's ERGM covers: those of joiners, and those between clusters.

A joiner ties to a remaining member with log-odds `edges + log_degree · x`, where x is the log of
that member's degree plus one, relative to the cluster's mean. 1 is linear preferential attachment.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dynsbm_cli.thergm.ergm.logistic import OK, Design, Estimates, fit_logistic, joined, logit
from dynsbm_cli.thergm.ergm.pairs import among
from dynsbm_cli.thergm.ergm.transitions import Snapshot, places_by, remaining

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


@dataclass(frozen=True)
class Step:
    """Who remains and who joins, on the way to `labels`."""

    labels: np.ndarray
    kept: np.ndarray  # the same, but -1 for joiners
    K: int
    directed: bool

    @classmethod
    def to(cls, labels: np.ndarray, before: Snapshot, K: int, directed: bool) -> "Step":
        return cls(labels.astype(np.int64), remaining(before, labels), K, directed)

    @property
    def joining(self) -> np.ndarray:
        """The labels of joiners, and -1 for the others."""
        return np.where(self.kept < 0, self.labels, -1)

    def sizes(self, labels: np.ndarray) -> np.ndarray:
        return np.bincount(labels + 1, minlength=self.K + 1)[1:]

    def keys(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        """One number for each tie."""
        if not self.directed:
            i, j = np.minimum(i, j), np.maximum(i, j)
        return i.astype(np.int64) * len(self.labels) + j

    def old_rule(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        """Which term decides whether each old tie lasts."""
        moved = (self.kept[i] < 0) | (self.kept[j] < 0)
        together = np.where(moved, KEPT_BY_JOINERS, INSIDE)
        return np.where(self.labels[i] == self.labels[j], together, KEPT_BETWEEN + moved)

    def popularity(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        """N: the x of each remaining member, given the ties."""
        inside = self.old_rule(i, j) == INSIDE
        pull = 1 + np.bincount(np.append(i[inside], j[inside]), minlength=len(self.labels))
        groups = self.kept + 1
        return np.log(pull * np.bincount(groups)[groups] / np.bincount(groups, pull)[groups])


class Outside(NamedTuple):
    estimates: list[Estimates]  # of `OUTSIDE_TERMS`, for each cluster
    formed: np.ndarray  # K × K: new ties between clusters, both ways round if undirected
    untied: np.ndarray  # K × K: pairs that could have formed one


def fit_outside(steps: list[tuple[Snapshot, Snapshot]], K: int, directed: bool) -> Outside:
    rates, between = np.zeros((2, K, len(OUTSIDE_TERMS))), np.zeros((2, K, K))
    members = []
    for before, after in steps:
        step = Step.to(after.labels, before, K, directed)
        old = np.array(before[1:])[:, (after.labels[np.array(before[1:])] >= 0).all(0)]
        now = np.array(after[1:])
        new = now[:, ~among(step.keys(*now), np.sort(step.keys(*old)))]
        _count_lasting(step, old, among(step.keys(*old), np.sort(step.keys(*now))), rates)
        _count_forming(step, old, new, rates, between)
        members.append(_attachments(step, old, new, step.popularity(*now)))
    between *= 1 - np.eye(K)
    rates[:, :, BETWEEN] = between.sum(2)
    pooled = rates.sum(1)
    clusters, *columns = map(np.concatenate, zip(*members, strict=True))
    estimates = [
        joined(
            [_fit_attachment(*(column[places] for column in columns))]
            + [_fit_rate(rates[:, k, term], pooled[:, term]) for term in _RATES]
        )
        for k, places in enumerate(places_by(clusters, K))
    ]
    return Outside(estimates, *between)


def _count_lasting(step: Step, old: np.ndarray, lasts: np.ndarray, rates: np.ndarray) -> None:
    rule, (own, other) = step.old_rule(*old), step.labels[old]
    for cluster, counted in ((own, rule != INSIDE), (other, (own != other) & (not step.directed))):
        np.add.at(rates[0], (cluster[counted], rule[counted]), lasts[counted])
        np.add.at(rates[1], (cluster[counted], rule[counted]), 1)


def _count_forming(
    step: Step, old: np.ndarray, new: np.ndarray, rates: np.ndarray, between: np.ndarray
) -> None:
    K, sizes, joiners = step.K, step.sizes(step.labels), step.sizes(step.joining)

    def by_pair(ties: np.ndarray) -> np.ndarray:
        own, other = step.labels[ties]
        counts = np.bincount(own * K + other, minlength=K * K).reshape(K, K)
        return counts if step.directed else counts + counts.T

    def among_joiners(ties: np.ndarray) -> np.ndarray:
        own, other = step.joining[ties]
        return step.sizes(own[own == other])

    between += by_pair(new), np.outer(sizes, sizes) - by_pair(old)
    pairs = joiners * (joiners - 1) // (2 - step.directed)
    rates[:, :, AMONG_JOINERS] += among_joiners(new), pairs - among_joiners(old)


def _attachments(
    step: Step, old: np.ndarray, new: np.ndarray, popularity: np.ndarray
) -> tuple[np.ndarray, ...]:
    """For each remaining member: its cluster, its x, and the joiners that tie to it or do not."""

    def with_joiners(ties: np.ndarray) -> np.ndarray:
        member, other = np.append(ties, ties[::-1], axis=1)
        return np.bincount(member, step.kept[member] == step.joining[other], len(step.kept))

    chances = step.sizes(step.joining)[step.kept] * (1 + step.directed) - with_joiners(old)
    rows = (step.kept >= 0) & (chances > 0)
    tied = with_joiners(new)[rows]
    return step.kept[rows], popularity[rows], tied, chances[rows] - tied


def _fit_attachment(popularity: np.ndarray, tied: np.ndarray, untied: np.ndarray) -> Estimates:
    plain = np.array([logit(tied.sum(), max(tied.sum() + untied.sum(), 10)), 0])
    if not tied.any():
        return Estimates.failed(plain, _NO_TIES if len(tied) else "no data: nobody joined")
    fit = fit_logistic(Design(np.column_stack([np.ones(len(tied)), popularity]), tied, untied))
    return fit if fit.ok[0] else Estimates.failed(plain, fit.status[0])


_NO_TIES = "empty: no such pair was tied"


def _fit_rate(own: np.ndarray, pooled: np.ndarray) -> Estimates:
    """A cluster with no estimate of its own is simulated near the `pooled` rate of all."""
    hits, trials = own
    if 0 < hits < trials:
        error = np.sqrt(1 / hits + 1 / (trials - hits))
        return Estimates(np.log([hits / (trials - hits)]), np.array([error]), np.zeros(1), (OK,))
    prior = (pooled[0] + 0.1) / (pooled[1] + 1)
    reason = "complete: every such pair was tied" if hits else _NO_TIES
    value = np.log([(hits + prior) / (trials - hits + 1 - prior)])
    return Estimates.failed(value, reason if trials else "no data: there was no such pair")
