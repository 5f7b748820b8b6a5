"""What side tables say of nodes and pairs over time.

A *period* is a window's number, counted from 1 at the first whole snapshot. Empty windows count,
and so do those after the last snapshot.
"""

from typing import NamedTuple

import numpy as np

from dynsbm_cli.network.timeline import Timeline

_FAR = 1 << 30  # periods are clipped to ± this, so that one word holds a node and a period


def periods(timeline: Timeline, ticks: np.ndarray) -> np.ndarray:
    first = timeline.grid.index(timeline.ticks)[timeline.testable.argmax()]
    return np.clip(timeline.grid.index(ticks) - first + 1, -_FAR, _FAR)


class Stays(NamedTuple):
    """Periods in which a node is present, sorted by node and time."""

    node: np.ndarray
    first: np.ndarray  # snapshot
    end: np.ndarray  # the snapshot after the last

    @classmethod
    def covering(cls, node: np.ndarray, first: np.ndarray, end: np.ndarray) -> Stays:
        """The union of such periods, which may be in any order."""
        order = np.lexsort((first, node))
        node, first = node[order].astype(np.int64), first[order]
        reach = np.maximum.accumulate((node << 32) + end[order])
        begins = (node << 32) + first > np.append(-1, reach)[:-1]
        return cls(node[begins], first[begins], reach[np.roll(begins, -1)] & 0xFFFFFFFF)

    @classmethod
    def of_grid(cls, present: np.ndarray) -> Stays:
        """From T × N flags, as simulations draw them."""
        time, node = np.nonzero(present)
        return cls.covering(node, time, time + 1)

    def at(self, snapshot: int) -> np.ndarray:
        """The rising nodes that are present."""
        return self.node[(self.first <= snapshot) & (snapshot < self.end)]


class AttributeChanges(NamedTuple):
    """The values that an attribute takes after each node's first, sorted by node and period."""

    key: np.ndarray
    value: np.ndarray

    @staticmethod
    def keys(nodes: np.ndarray, period: np.ndarray | int) -> np.ndarray:
        return (nodes.astype(np.int64) << 32) + period + _FAR

    @property
    def node(self) -> np.ndarray:
        return self.key >> 32

    def apply(self, first: np.ndarray, nodes: np.ndarray, period: int) -> np.ndarray:
        """The values of `nodes` in that period, given everyone's `first` value."""
        row = np.searchsorted(self.key, self.keys(nodes, period), "right") - 1
        return np.where((row >= 0) & (self.key[row] >> 32 == nodes), self.value[row], first[nodes])


class DyadRows(NamedTuple):
    """Pairs sorted by source and target; if undirected, source < target."""

    source: np.ndarray  # int32
    target: np.ndarray  # int32
    values: np.ndarray  # pairs × names


class Dyads(NamedTuple):
    """Covariates of pairs. A pair without a row has 0."""

    names: tuple[str, ...]
    since: np.ndarray  # the rising periods that have rows; empty if the rows hold throughout
    rows: list[DyadRows]

    @classmethod
    def of(cls, names: tuple[str, ...], period: np.ndarray | None, rows: DyadRows) -> Dyads:
        """From rows sorted by period, source and target."""
        if period is None:
            return cls(names, np.empty(0, np.int64), [rows])
        since, starts = np.unique(period, return_index=True)
        parts = (np.split(column, starts[1:]) for column in rows)
        return cls(names, since, list(map(DyadRows, *parts, strict=True)))

    def at(self, period: int) -> DyadRows:
        """The rows of that period, or failing that of the latest before it, or the first."""
        return self.rows[max(int(np.searchsorted(self.since, period, "right")) - 1, 0)]

    def marked(self, name: str, period: int, *, lasting: bool = True) -> np.ndarray:
        """2 × pairs: those whose `name` is not 0. One that is not `lasting` is for one period."""
        if name not in self.names or not (lasting or period in self.since or not self.since.size):
            return np.empty((2, 0), np.int32)
        source, target, values = self.at(period)
        return np.array([source, target])[:, values[:, self.names.index(name)] != 0]


NO_DYADS = Dyads.of(
    (), None, DyadRows(np.empty(0, np.int32), np.empty(0, np.int32), np.empty((0, 0)))
)
FORBIDDEN, UNOBSERVED = "forbidden", "unobserved"  # the columns that mark pairs
