"""The one type for labels: who is in which group when, whether fitted or given."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from dynsbm_cli.runtime.jit import kernel


@dataclass(frozen=True, eq=False)
class Grouping:
    """Each node's spells, so the size follows the nodes and their moves.

    A spell lasts until the node's next one, and a node's first holds from the start. A node
    with no spell has the label -1, which leaves it out.
    """

    node_start: np.ndarray  # N + 1 int64: each node's first spell, then the end
    since: np.ndarray  # int32: each spell's first snapshot, rising within a node
    label: np.ndarray  # int32: a position in `names`, or -1; never the same twice running
    T: int
    names: pa.Array  # K: what users call each label
    fitted: bool  # by this program, now or in an earlier run

    @classmethod
    def of_rows(
        cls,
        node: np.ndarray,
        snapshot: np.ndarray,
        label: np.ndarray,
        N: int,
        T: int,
        names: pa.Array,
        fitted: bool,
    ) -> Self:
        """From rows sorted by node and snapshot, one at most for each node-time."""
        begins = np.ones(len(node), bool)
        begins[1:] = (node[1:] != node[:-1]) | (label[1:] != label[:-1])
        rows = np.flatnonzero(begins)
        node_start = np.append(0, np.cumsum(np.bincount(node[rows], minlength=N)))
        since, label = (column[rows].astype(np.int32) for column in (snapshot, label))
        return cls(node_start, since, label, T, names, fitted)

    @classmethod
    def of_grid(cls, labels: np.ndarray, names: pa.Array, fitted: bool) -> Self:
        """From T × N labels, as simulations draw them."""
        T, N = labels.shape
        begins = np.ones((T, N), bool)
        begins[1:] = labels[1:] != labels[:-1]
        node, snapshot = np.nonzero(begins.T)
        return cls.of_rows(node, snapshot, labels[snapshot, node], N, T, names, fitted)

    @property
    def K(self) -> int:
        return len(self.names)

    @property
    def N(self) -> int:
        return len(self.node_start) - 1

    @property
    def node(self) -> np.ndarray:
        """The node of each spell."""
        return np.repeat(np.arange(self.N, dtype=np.int32), np.diff(self.node_start))

    def at(self, nodes: np.ndarray, snapshots: np.ndarray | int) -> np.ndarray:
        """The label of each node-time."""
        columns = np.require(nodes, np.int32, ["C", "W"]), np.empty(len(nodes), np.int32)
        columns[1][:] = snapshots
        return _look_up(self.node_start, self.since, self.label, *columns)

    def in_snapshot(self, snapshot: int) -> np.ndarray:
        """N: everyone's label."""
        return self.at(np.arange(self.N, dtype=np.int32), snapshot)


@kernel
def _look_up(
    node_start: np.ndarray,
    since: np.ndarray,
    label: np.ndarray,
    nodes: np.ndarray,
    snapshots: np.ndarray,
) -> np.ndarray:
    found = np.full(len(nodes), -1, np.int32)
    for row in range(len(nodes)):
        low, high = node_start[nodes[row]], node_start[nodes[row] + 1]
        while high - low > 1:
            middle = (low + high) >> 1
            if since[middle] <= snapshots[row]:
                low = middle
            else:
                high = middle
        if low < high:
            found[row] = label[low]
    return found
