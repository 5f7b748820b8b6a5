"""One step of one cluster: the members who remain, and their ties before and after."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dynsbm_cli.thergm.ergm.pairs import NO_PAIRS, Pairs


class Snapshot(NamedTuple):
    labels: np.ndarray  # N; -1 leaves a node out
    source: np.ndarray  # of the ties between labelled nodes
    target: np.ndarray


@dataclass(frozen=True, eq=False)
class Transition:
    """Sets of pairs are rising pair numbers. Nodes are places in `members`."""

    members: np.ndarray
    pairs: Pairs
    period: int  # of the snapshot that it leads to
    before: np.ndarray
    after: np.ndarray
    # The pairs whose outcome nobody saw, and those whose outcome is taken as given.
    unobserved: np.ndarray = field(default_factory=NO_PAIRS.copy)
    given: np.ndarray = field(default_factory=NO_PAIRS.copy)
    # The members who are known to be there only because they have a tie in `after`.
    attested: np.ndarray = field(default_factory=NO_PAIRS.copy)

    def numbers(self, i: np.ndarray, j: np.ndarray) -> np.ndarray:
        """The number of each pair of members, given as nodes of the whole network."""
        return self.pairs.number(*(np.searchsorted(self.members, end) for end in (i, j)))

    def nodes(self, numbers: np.ndarray) -> np.ndarray:
        """2 × pairs: the inverse of `numbers`."""
        return self.members[np.array(self.pairs.ends(numbers))]


def snapshot_of(labels: np.ndarray, source: np.ndarray, target: np.ndarray) -> Snapshot:
    counted = (labels[source] >= 0) & (labels[target] >= 0)
    return Snapshot(labels, source[counted], target[counted])


def places_by(groups: np.ndarray, count: int) -> list[np.ndarray]:
    """For each group below `count`, where it stands in `groups`. Group -1 is dropped."""
    order = np.argsort((groups + 1).astype(np.min_scalar_type(count)), kind="stable")
    return np.split(order, np.searchsorted(groups[order], np.arange(count)))[1:]
