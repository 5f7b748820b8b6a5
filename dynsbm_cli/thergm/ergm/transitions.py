"""One step of one cluster: the members who remain, and their ties before and after."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dynsbm_cli.network.network import Network
from dynsbm_cli.thergm.ergm.pairs import Pairs


class Snapshot(NamedTuple):
    labels: np.ndarray  # N; -1 leaves a node out
    source: np.ndarray  # of the ties between labelled nodes
    target: np.ndarray


@dataclass(frozen=True, eq=False)
class Transition:
    members: np.ndarray
    pairs: Pairs  # of the members, by their place in `members`
    before: np.ndarray  # rising pair numbers
    after: np.ndarray

    def numbers(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        """The number of each pair of members, given as nodes of the whole network."""
        return self.pairs.number(*(np.searchsorted(self.members, end) for end in (i, j)))

    def nodes(self, numbers: np.ndarray) -> np.ndarray:
        """2 × pairs: the inverse of `numbers`."""
        return self.members[np.array(self.pairs.ends(numbers))]


def snapshot_of(labels: np.ndarray, source: np.ndarray, target: np.ndarray) -> Snapshot:
    counted = (labels[source] >= 0) & (labels[target] >= 0)
    return Snapshot(labels, source[counted], target[counted])


def snapshots_of(network: Network, labels: np.ndarray) -> list[Snapshot]:
    """Absent nodes are left out."""
    if network.present is not None:
        labels = np.where(network.present, labels, -1)
    source, target, time, _ = network.ties()
    return [
        snapshot_of(row, source[ties], target[ties])
        for row, ties in zip(labels, places_by(time, network.T), strict=True)
    ]


def places_by(groups: np.ndarray, count: int) -> list[np.ndarray]:
    """For each group below `count`, where it stands in `groups`. Group -1 is dropped."""
    order = np.argsort((groups + 1).astype(np.min_scalar_type(count)), kind="stable")
    return np.split(order, np.searchsorted(groups[order], np.arange(count)))[1:]


def remaining(before: Snapshot, labels: np.ndarray) -> np.ndarray:
    """N: the label of each node that keeps it, and -1 for the others."""
    return np.where(before.labels == labels, labels, -1)


def split_step(before: Snapshot, after: Snapshot, K: int, directed: bool) -> list[Transition]:
    """Each cluster's transition."""
    kept = remaining(before, after.labels)
    members = places_by(kept, K)
    place = np.zeros(len(kept), np.int64)
    for nodes in members:
        place[nodes] = np.arange(len(nodes))
    pairs = [Pairs(len(nodes), directed) for nodes in members]

    def inside(snapshot: Snapshot) -> list[np.ndarray]:
        _, i, j = snapshot
        groups = places_by(np.where(kept[i] == kept[j], kept[i], -1), K)
        return [
            np.sort(own.number(place[i[ties]], place[j[ties]]))
            for own, ties in zip(pairs, groups, strict=True)
        ]

    return list(map(Transition, members, pairs, inside(before), inside(after)))


def next_step(before: Snapshot, labels: np.ndarray, K: int, directed: bool) -> list[Transition]:
    """Each cluster's transition to `labels`, with no tie changed yet."""
    return split_step(before, before._replace(labels=labels), K, directed)
