"""What the engine fits: node-times, chained in time and linked by ties.

Its shards are a network's, except that a tie names the other end's node-time, and its weight is
its evidence weight. So a label's place follows the ties, and never nodes × snapshots.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from dynsbm_cli.network.shards import Shard, ShardHandle
from dynsbm_cli.runtime.jit import kernel
from dynsbm_cli.runtime.tasks import map_tasks


@dataclass(frozen=True, eq=False)
class Graph:
    shards: tuple[ShardHandle, ...]
    node_start: np.ndarray  # N + 1 int64: each node's first node-time, then the end
    snapshot_of: np.ndarray  # uint16, for each node-time
    elapsed: np.ndarray  # T: windows since the first snapshot
    ways: int  # 2 where ties have a direction, or else 1
    ends: int  # two for each tie
    local: bool  # too slight and short-lived to send to a cluster
    posteriors: bool = False  # sweeps keep every likely label's probability

    @property
    def size(self) -> int:
        return len(self.snapshot_of)

    @property
    def T(self) -> int:
        return len(self.elapsed)

    def node_of(self) -> np.ndarray:
        """The node of each node-time."""
        seen = np.diff(self.node_start)
        return np.repeat(np.arange(len(seen), dtype=np.int32), seen)

    def map[Result](
        self, task: Callable[[Shard, int], Result], *, local: bool = False
    ) -> Iterator[Result]:
        """Yield `task(shard, its first node-time)` for each shard, in order."""
        first = {shard.first_node: int(self.node_start[shard.first_node]) for shard in self.shards}
        return map_tasks(partial(_on_shard, task, first), self.shards, local=local or self.local)


def _on_shard[Result](
    task: Callable[[Shard, int], Result], first: dict[int, int], handle: ShardHandle
) -> Result:
    return task(handle.load(), first[handle.first_node])


def first_places(graph: Graph, nodes: np.ndarray, snapshot: int) -> np.ndarray:
    """Each node's first node-time from `snapshot` on, or else the end of its own."""
    return first_from(
        graph.node_start[nodes], graph.node_start[nodes + 1], graph.snapshot_of, snapshot
    )


@kernel
def first_from(
    low: np.ndarray, high: np.ndarray, snapshot_of: np.ndarray, snapshot: int
) -> np.ndarray:
    """A binary search within each range from `low` to `high`. It overwrites and returns `low`."""
    for node in range(len(low)):
        first, end = low[node], high[node]
        while first < end:
            middle = (first + end) >> 1
            first, end = (middle + 1, end) if snapshot_of[middle] < snapshot else (first, middle)
        low[node] = first
    return low
