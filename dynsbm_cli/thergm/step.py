"""One step of the whole network: who is there, in which cluster, and their ties at both ends."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dynsbm_cli.network.covariates import FORBIDDEN, UNOBSERVED
from dynsbm_cli.thergm.ergm.pairs import Pairs, among, distinct
from dynsbm_cli.thergm.ergm.population import Population
from dynsbm_cli.thergm.ergm.transitions import Snapshot, Transition, places_by

NO_TIES = np.empty((2, 0), np.int32)


@dataclass(frozen=True, eq=False)
class Step:
    """Its size follows the nodes that are there. Ties are 2 × m places in `nodes`."""

    population: Population
    K: int
    period: int  # of the later snapshot
    nodes: np.ndarray  # rising: those who are there in it, and have a label
    labels: np.ndarray
    was: np.ndarray  # their labels a step before, or -1 if they were away
    attested: np.ndarray  # whether only their ties show that they are there
    before: np.ndarray
    after: np.ndarray
    unobserved: np.ndarray  # pairs that nobody saw in the later snapshot
    given: np.ndarray  # those that nobody saw in the earlier, so that no change can be told

    @classmethod
    def to(
        cls, labels: np.ndarray, before: Snapshot, population: Population, K: int, period: int
    ) -> Step:
        """To everyone who has a label, with no tie changed yet."""
        nodes = np.flatnonzero(labels >= 0)
        ties, nobody = among_nodes(np.array(before[1:]), nodes), np.zeros(len(nodes), bool)
        own = labels[nodes].astype(np.int64), before.labels[nodes]
        return cls(population, K, period, nodes, *own, nobody, ties, ties, NO_TIES, NO_TIES)

    def with_gaps(self, earlier: int) -> Step:
        """With the pairs that `--dyads` marks as unobserved, now or in the `earlier` period.

        Their ties are dropped: to keep only the ties among such pairs would raise every rate.
        """
        if UNOBSERVED not in self.population.dyads.names:
            return self
        marked = self.population.dyads.marked
        now, then = (
            among_nodes(marked(UNOBSERVED, period, lasting=False), self.nodes)
            for period in (self.period, earlier)
        )
        given, attested = then[:, ~self.among(then, now)], self.attested.copy()
        attested[self.after[:, self.among(self.after, now)]] = False
        after = self.after[:, ~self.among(self.after, now)]
        before = self.before[:, ~self.among(self.before, then)]
        before = np.hstack([before, given[:, self.among(given, after)]])
        return replace(
            self, attested=attested, before=before, after=after, unobserved=now, given=given
        )

    @property
    def directed(self) -> bool:
        return self.population.directed

    @cached_property
    def kept(self) -> np.ndarray:
        """The label of each node that keeps it, and -1 for joiners."""
        return np.where(self.was == self.labels, self.labels, -1)

    @property
    def joining(self) -> np.ndarray:
        """The labels of joiners, and -1 for the others."""
        return np.where(self.kept < 0, self.labels, -1)

    @property
    def forbidden(self) -> np.ndarray:
        return among_nodes(self.population.dyads.marked(FORBIDDEN, self.period), self.nodes)

    @cached_property
    def modes(self) -> np.ndarray:
        """1 for the targets of a two-mode network, and otherwise 0."""
        first = self.population.first_target
        return np.zeros(len(self.nodes), int) if first is None else 1 * (self.nodes >= first)

    def sizes(self, labels: np.ndarray) -> np.ndarray:
        """modes × K. Reversed, its rows count the nodes that those of each mode can tie to."""
        count, cells = 1 + (self.population.first_target is not None), self.modes * self.K + labels
        return np.bincount(cells[labels >= 0], minlength=count * self.K).reshape(count, self.K)

    def keys(self, ties: np.ndarray) -> np.ndarray:
        """One number for each pair."""
        i, j = ties if self.directed else (np.minimum(*ties), np.maximum(*ties))
        return i.astype(np.int64) * len(self.nodes) + j

    def ties(self, keys: np.ndarray) -> np.ndarray:
        """The inverse of `keys`, with each pair once."""
        return np.array(np.divmod(distinct(keys), max(len(self.nodes), 1)))

    def among(self, pairs: np.ndarray, ties: np.ndarray) -> np.ndarray:
        return among(self.keys(pairs), np.sort(self.keys(ties)))

    def clusters_of(self, ties: np.ndarray) -> np.ndarray:
        """The cluster in which both ends remain, or -1."""
        own, other = self.kept[ties]
        return np.where(own == other, own, -1)

    def transitions(self) -> dict[int, Transition]:
        """Of each cluster in which a pair remains."""
        clusters, number = np.unique(np.append(self.kept, -1), return_inverse=True)
        count, number = len(clusters) - 1, number[:-1] - 1
        members, place = places_by(number, count), np.zeros(len(number), np.int64)
        for own in members:
            place[own] = np.arange(len(own))
        two_modes = self.population.first_target is not None
        pairs = [
            Pairs(len(own), self.directed, int((self.modes[own] == 0).sum()) if two_modes else None)
            for own in members
        ]

        def inside(ties: np.ndarray) -> list[np.ndarray]:
            groups = places_by(np.where(self.clusters_of(ties) < 0, -1, number[ties[0]]), count)
            return [
                np.sort(own.number(*place[ties[:, group]])) if len(group) else group
                for own, group in zip(pairs, groups, strict=True)
            ]

        attested = self.attested.copy()  # a tie elsewhere shows the node, whatever happens inside
        attested[self.after[:, self.clusters_of(self.after) < 0]] = False
        sets = map(inside, (self.before, self.after, self.unobserved, self.given))
        return {
            int(cluster): Transition(
                self.nodes[own],
                own_pairs,
                self.period,
                *ties,
                attested=np.flatnonzero(attested[own]),  # type: ignore[misc]
            )
            for cluster, own, own_pairs, *ties in zip(
                clusters[1:], members, pairs, *sets, strict=True
            )
            if len(own_pairs)
        }


def among_nodes(ties: np.ndarray, nodes: np.ndarray) -> np.ndarray:
    """The ties with both ends in the rising `nodes`, as places in it."""
    if not (ties.size and nodes.size):
        return NO_TIES
    place = np.full(max(ties.max(), nodes[-1]) + 1, -1, np.int32)
    place[nodes] = np.arange(len(nodes))
    ends = place[ties]
    return ends[:, np.minimum(*ends) >= 0]
