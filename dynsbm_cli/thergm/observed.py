"""A network's steps as they were observed.

A table of nodes says who is there. Any other node may be away whenever it is silent, so it counts
only where it has a tie, and the likelihood is conditional on its having one.
"""

import numpy as np

from dynsbm_cli.network.covariates import periods
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Network
from dynsbm_cli.thergm.ergm.pairs import among, distinct
from dynsbm_cli.thergm.ergm.population import Population
from dynsbm_cli.thergm.ergm.transitions import Snapshot, places_by, snapshot_of
from dynsbm_cli.thergm.step import NO_TIES, Step, among_nodes


class Observed:
    def __init__(self, network: Network, grouping: Grouping, population: Population) -> None:
        self.grouping, self.population, self._N = grouping, population, network.N
        self.periods = periods(network.timeline, network.timeline.ticks)
        source, target, time, _ = network.ties()
        self._ties = [np.array([source[own], target[own]]) for own in places_by(time, network.T)]
        self._roster = network.roster
        listed = np.zeros(network.N, bool) if network.listed is None else network.listed
        self.unlisted = ~listed & (self._roster is None)  # N: who may be away unrecorded
        self._listed = np.flatnonzero(listed)

    def present(self, t: int) -> np.ndarray:
        """The rising nodes that are known to be there."""
        if self._roster:
            return self._roster.at(t)
        return distinct(np.append(self._listed, self._ties[t]))

    def snapshot(self, t: int, *, silent: bool = False) -> Snapshot:
        """Of those who are there, or also of the `silent` who may be."""
        nodes = np.arange(self._N) if silent and not self._roster else self.present(t)
        labels = np.full(self._N, -1, np.int32)
        labels[nodes] = self.grouping.at(nodes, t)
        return snapshot_of(labels, *self._ties[t])

    def step(self, t: int) -> Step:
        """From snapshot t - 1 to t."""
        nodes = self.present(t)
        labels = self.grouping.at(nodes, t).astype(np.int64)
        nodes, labels = nodes[labels >= 0], labels[labels >= 0]
        was = self.grouping.at(nodes, t - 1)
        if self._roster:
            was[~among(nodes, self.present(t - 1))] = -1
        before, after = (among_nodes(ties, nodes) for ties in self._ties[t - 1 : t + 1])
        attested = self.unlisted[nodes]
        if (self.grouping.label < 0).any() or not np.diff(self.grouping.node_start).all():
            ties = self._ties[t]  # one to a node without a label attests as well
            attested &= ~among(nodes, np.sort(ties[:, ~among(ties, nodes).all(0)], axis=None))
        before = before[:, np.minimum(*was[before]) >= 0]
        own = nodes, labels, was, attested, before, after, NO_TIES, NO_TIES
        step = Step(self.population, self.grouping.K, int(self.periods[t]), *own)
        return step.with_gaps(int(self.periods[t - 1]))

    def attendance(self, steps: dict[int, Step]) -> np.ndarray:
        """The chances that an unlisted node is there, after a silent snapshot and after one with a
        tie: those seen, over those who would have been seen if all were there."""
        labelled = self.population.labelled
        counted = self.unlisted if labelled is None else self.unlisted & labelled
        if not counted.any():
            return np.ones(2)
        by_degree, seen, sums = np.zeros(self._N * 2), np.zeros(2), np.zeros(4)
        for t, step in steps.items():
            degrees = np.bincount(self._ties[t - 1].ravel(), minlength=self._N)
            counts = np.bincount(degrees[counted])
            by_degree[: len(counts)] += counts
            own, lasting = counted[step.nodes], step.after[:, step.among(step.after, step.before)]
            now, kept = (np.bincount(x.ravel(), None, len(own))[own] for x in (step.after, lasting))
            old, several = degrees[step.nodes[own]], now > 1  # an only tie says nothing of rates
            seen += np.bincount(old > 0, minlength=2)
            sums += (now - kept) @ several, len(now), kept @ several, old.sum() - kept @ ~several
        formed, lasts = sums[::2] / np.maximum(sums[1::2], 1)
        shown = by_degree * (1 - np.exp(-formed) * (1 - lasts) ** np.arange(len(by_degree)))
        return np.minimum((seen + 0.5) / (np.array([shown[0], shown[1:].sum()]) + 0.5), 1)
