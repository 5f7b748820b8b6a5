"""The network that every model takes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dynsbm_cli.network.covariates import AttributeChanges, Stays
from dynsbm_cli.network.scratch import Kept
from dynsbm_cli.network.shards import FLAG_BITS, INCOMING, Shard, ShardHandle
from dynsbm_cli.network.timeline import Timeline
from dynsbm_cli.runtime.tasks import map_tasks


class Ties(NamedTuple):
    """Columns of ties, by node and snapshot number (int32)."""

    source: np.ndarray
    target: np.ndarray
    snapshot: np.ndarray
    weight: np.ndarray | None = None


class Spans(NamedTuple):
    """For each node that has a tie: its first and last snapshot with one, and how many have."""

    node: np.ndarray
    first: np.ndarray
    last: np.ndarray
    seen: np.ndarray


@dataclass(frozen=True, eq=False)
class Network:
    ids: pa.Array  # N: the user's id of each node number
    timeline: Timeline
    shards: tuple[ShardHandle, ...]
    tie_counts: np.ndarray  # T: distinct ties
    active_counts: np.ndarray  # T: nodes with a tie
    directed: bool = False
    weight_cap: float | None = None  # models count no tie above this; None if unweighted
    first_target: int | None = None  # if bipartite, sources are numbered below this
    roster: Stays | None = None  # who was there when, if the table of nodes says
    local: bool = False  # too slight and short-lived to send to a cluster
    attributes: dict[str, np.ndarray] = field(default_factory=dict)  # N each: floats or text
    changes: dict[str, AttributeChanges] = field(
        default_factory=dict
    )  # of those that vary over time
    listed: np.ndarray | None = None  # N bool: who is in the table of nodes, if there is one
    weighted_rows: tuple[tuple[Kept, ...], ...] = ()  # the columns of `Entries`, if they were kept
    spans: Spans | None = None  # set if the shards hold only the latest ties

    @property
    def N(self) -> int:
        return len(self.ids)

    @property
    def T(self) -> int:
        return len(self.timeline)

    def map_shards[Result](
        self, task: Callable[[Shard], Result], stage: str | None = None, *, local: bool = False
    ) -> Iterator[Result]:
        """Yield `task(shard)` for each shard, in node order."""
        return map_tasks(partial(_on_shard, task), self.shards, stage, local=local or self.local)

    def ties(self) -> Ties:
        """Every tie once, sorted by source, snapshot and target; undirected, source < target."""
        parts = self.map_shards(partial(shard_ties, directed=self.directed), local=True)
        source, target, snapshot, weight = map(np.concatenate, zip(*parts, strict=True))
        return Ties(source, target, snapshot, None if self.weight_cap is None else weight)


def shard_ties(shard: Shard, directed: bool) -> Ties:
    """The ties whose source lies in `shard`."""
    degrees = np.diff(shard.tie_start)
    source = np.repeat(shard.node_of(), degrees)
    target = (shard.ties >> FLAG_BITS).astype(np.int32)
    own = np.flatnonzero(shard.ties & INCOMING == 0 if directed else source < target)
    weight = shard.weights[own] if shard.weights.size else shard.weights
    return Ties(source[own], target[own], np.repeat(shard.snapshot_of, degrees)[own], weight)


def _on_shard[Result](task: Callable[[Shard], Result], handle: ShardHandle) -> Result:
    return task(handle.load())
