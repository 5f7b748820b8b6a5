"""Small logs with known rates, for the tests and the calibration of `impact` and its kin."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa


class Sample(NamedTuple):
    edges: pa.Table  # at the times 1, 2, ...
    labels: pa.Table
    at: int  # the first time that the event affects
    p: np.ndarray  # T × K × K: the true rates
    counterfactual: np.ndarray


@dataclass(frozen=True)
class Case:
    """Equal groups, numbered by node modulo K."""

    nodes: int = 120
    K: int = 2
    before: int = 19
    after: int = 11
    degree: float = 12.0
    contrast: float = 8.0
    survival: float = 0.0  # the chance that a tie, or its absence, is kept as it was
    switch: float = 0.0  # the share of nodes that move at each step
    swings: float = 0.0  # the sd of a shock to all pairs
    own_swings: float = 0.0  # and of one to each pair alone
    memory: float = 0.0  # the share of those shocks which is left a step later
    trend: float = 0.0  # linear growth, as a share of the first rate
    weekend: float = 1.0
    volume: float = 1.0  # from the event on, every rate is multiplied by this
    inside: float = 1.0  # and the rate inside group 0 by this
    gradual: bool = False  # which they reach only in the last step
    moved: float = 0.0  # the share of nodes that the event moves
    directed: bool = False

    def __call__(self, seed):
        rng, T = np.random.default_rng(seed), self.before + self.after
        labels, without = self._labels(rng, T), self._rates(rng, T)
        factor = np.full((self.K, self.K), self.volume)
        factor[0, 0] *= self.inside
        reached = np.arange(1, self.after + 1) / self.after if self.gradual else np.ones(self.after)
        rates = without.copy()
        rates[self.before :] *= 1 + reached[:, None, None] * (factor - 1)

        others = ~np.eye(self.nodes, dtype=bool)
        i, j = np.nonzero(others if self.directed else np.triu(others))
        luck, ties = rng.random(len(i)), []
        for t in range(T):
            luck = np.where(rng.random(len(i)) < self.survival, luck, rng.random(len(i)))
            tied = np.flatnonzero(luck < rates[t, labels[t, i], labels[t, j]])
            ties.append([i[tied], j[tied], np.full(len(tied), t + 1)])
        edges = pa.table(list(np.hstack(ties)), ["source", "target", "time"])
        time, node = np.indices(labels.shape).reshape(2, -1)
        truth = pa.table({"node": node, "time": time + 1, "label": labels.ravel()})
        return Sample(edges, truth, self.before + 1, rates.clip(max=1), without.clip(max=1))

    def _labels(self, rng, T):
        labels = np.tile(np.arange(self.nodes) % self.K, (T, 1))
        for t in range(1, T):
            moves = rng.random(self.nodes) < self.switch + self.moved * (t == self.before)
            labels[t] = (labels[t - 1] + moves * rng.integers(1, self.K, self.nodes)) % self.K
        return labels

    def _rates(self, rng, T):
        shape, days = 1 + (self.contrast - 1) * np.eye(self.K), np.arange(T)
        own = np.triu(rng.normal(0, self.own_swings, (T, self.K, self.K)))
        shocks = rng.normal(0, self.swings, (T, 1, 1)) + own + np.triu(own, 1).mT
        for t in range(1, T):
            shocks[t] += self.memory * shocks[t - 1]
        calendar = (1 + self.trend * days) * np.where(days % 7 > 4, self.weekend, 1)
        rates = shape * np.exp(shocks) * calendar[:, None, None]
        return rates * self.degree / self.nodes / shape.mean()


NO_EVENT = {
    "two groups": Case(),
    "K = 10": Case(nodes=300, K=10),
    "small counts": Case(nodes=60, K=4, degree=1),
    "ties that persist": Case(survival=0.8),
    "few ties that hardly change": Case(nodes=60, K=4, degree=2, survival=0.97),
    "shared swings, passing": Case(K=4, swings=0.15),
    "shared swings, lasting": Case(K=4, swings=0.05, memory=1),
    "each pair's own swings, fading": Case(K=4, own_swings=0.15, memory=0.7),
    "each pair's own swings, lasting": Case(K=4, own_swings=0.05, memory=1),
    "steady trend of 1%": Case(trend=0.01),
    "steady trend of 10%": Case(trend=0.1, degree=6),
    "weekend cycle": Case(weekend=0.3),
    "8 snapshots before": Case(before=8),
    "8 before, ties persist, swings": Case(K=4, before=8, survival=0.8, swings=0.05, memory=0.7),
    "2% move at each step": Case(K=4, switch=0.02),
}
