"""What the engine fits: node-times, chained in time and linked by ties.

Its shards are a network's, except that a tie names the other end's node-time, and its weight is
its evidence weight. So a label's place follows the ties, and never nodes × snapshots.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from dynsbm_cli.network.shards import Shard, ShardHandle
from dynsbm_cli.runtime.jit import kernel
from dynsbm_cli.runtime.tasks import map_tasks

HAZARDS = np.geomspace(1e-7, 3, 100)  # fresh draws of a label per window
_CHEAP_ENDS = 500_000
_LONGEST_GAP = 1 << 16  # windows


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

    @property
    def is_cheap(self) -> bool:
        """Whether a sweep costs too little to be worth saving."""
        return self.ends <= _CHEAP_ENDS

    @cached_property
    def draws(self) -> np.ndarray:
        """For each of HAZARDS, how often the nodes would draw a label afresh."""
        parts = self.map(partial(_count_draws, self.elapsed), local=True)
        return sum(parts, 1e-9 * HAZARDS)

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


def _count_draws(elapsed: np.ndarray, shard: Shard, _: int) -> np.ndarray:
    gaps = np.diff(elapsed[shard.snapshot_of], prepend=0)
    gaps[shard.node_start[shard.node_start < len(gaps)]] = 0
    pairs = np.bincount(gaps.clip(max=_LONGEST_GAP))
    gaps = np.flatnonzero(pairs)
    return -np.expm1(-np.outer(HAZARDS, gaps)) @ pairs[gaps]


def _on_shard[Result](
    task: Callable[[Shard, int], Result], first: dict[int, int], handle: ShardHandle
) -> Result:
    return task(handle.load(), first[handle.first_node])


def first_places(graph: Graph, nodes: np.ndarray, snapshot: int) -> np.ndarray:
    """Each node's first node-time from `snapshot` on, or else the end of its own."""
    return first_from(
        graph.node_start[nodes], graph.node_start[nodes + 1], graph.snapshot_of, snapshot
    )


def fill_period(
    graph: Graph, nodes: np.ndarray, period: range, values: np.ndarray, beliefs: np.ndarray
) -> None:
    """Give each node's node-times in the period its value."""
    begin, end = (first_places(graph, nodes, t) for t in (period.start, period.stop))
    seen = end - begin
    beliefs[np.arange(seen.sum()) + np.repeat(end - np.cumsum(seen), seen)] = values.repeat(seen)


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
