"""A shard is a range of nodes with their ties at all times.

A *node-time* is a node in a snapshot where it has a tie. Each tie stands in the node-times of both
its ends, as one word: the other end's number, shifted left by `FLAG_BITS`, and the flags below.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dynsbm_cli.network.scratch import Kept

KEPT = 1  # the tie was there in the previous snapshot; otherwise it is new
LASTS = 2  # it is there in the next snapshot; otherwise it is then lost
INCOMING = 4  # in a directed network, it points at this node
FLAG_BITS = 3

MAX_NODES = 1 << (32 - FLAG_BITS)


class Shard(NamedTuple):
    first_node: int
    node_start: np.ndarray  # int64: each node's first node-time, then the end
    snapshot_of: np.ndarray  # int32: each node-time's snapshot, rising within a node
    tie_start: np.ndarray  # int64: each node-time's first tie, then the end
    ties: np.ndarray  # uint32, rising within a node-time
    weights: np.ndarray  # float32, one per tie; empty if the network is unweighted

    def node_of(self) -> np.ndarray:
        """The node of each node-time."""
        nodes = np.arange(len(self.node_start) - 1, dtype=np.int32) + self.first_node
        return np.repeat(nodes, np.diff(self.node_start))


@dataclass(frozen=True, eq=False)
class ShardHandle:
    """Names a shard, wherever its arrays are kept."""

    first_node: int
    arrays: tuple[Kept, ...]
    rows: Kept | None = None  # float32: the input rows of each tie, if they were counted

    # A cluster keeps such items on its workers from one map to the next.
    resident = True

    def load(self) -> Shard:
        return Shard(self.first_node, *(array[:] for array in self.arrays))
