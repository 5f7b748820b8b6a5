"""The network as the latent space reads it: node-times by node, and ties that name them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from dynsbm_cli.blocks.sweep.chain import forward_backward
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.shards import FLAG_BITS, INCOMING, KEPT, LASTS, Shard
from dynsbm_cli.runtime.tasks import map_tasks

NEW, LASTED, LOST = range(3)
_TASK_CELLS = 400_000  # node-times × clusters


class Links(NamedTuple):
    """Each node-time's ties, and those that it lost to nodes that are still active."""

    start: np.ndarray  # each node-time's first link, then the end
    other: np.ndarray  # the node-time at the far end
    history: np.ndarray  # NEW, LASTED or LOST
    incoming: np.ndarray  # 1 if a directed tie points at this end


@dataclass(frozen=True, eq=False)
class Histories:
    """Each array has an entry for each node-time."""

    node: np.ndarray
    time: np.ndarray
    gap: np.ndarray  # the snapshots since the node's last node-time; 0 at its first
    links: Links
    T: int
    directed: bool

    @classmethod
    def of(cls, network: Network) -> Histories:
        shards = [handle.load() for handle in network.shards]
        node = np.concatenate([shard.node_of() for shard in shards])
        time = np.concatenate([shard.snapshot_of for shard in shards])
        index = np.full((network.T + 1, network.N), -1, np.int32)
        index[time, node] = np.arange(len(node))
        own, *columns = map(np.concatenate, zip(*(_links(s, index) for s in shards), strict=True))
        start = np.append(0, np.cumsum(np.bincount(own, minlength=len(node))))
        gap = np.where(np.diff(node, prepend=-1) == 0, np.diff(time, prepend=0), 0)
        return cls(node, time, gap, Links(start, *columns), network.T, network.directed)

    def __len__(self) -> int:
        return len(self.node)

    @property
    def link_owner(self) -> np.ndarray:
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.links.start))

    def map[Result](self, task: Callable[[slice], Result], K: int) -> Iterator[Result]:
        """`task` on runs of node-times that part no node from itself."""
        firsts = np.append(np.flatnonzero(self.gap == 0), len(self))
        marks = np.arange(0, len(self), _TASK_CELLS // max(K, 100))
        cuts = np.unique(np.append(firsts[np.searchsorted(firsts, marks)], len(self))).tolist()
        return map_tasks(task, [slice(*ends) for ends in pairwise(cuts)], local=True)


def _links(shard: Shard, index: np.ndarray) -> tuple[np.ndarray, ...]:
    degrees, words = np.diff(shard.tie_start), shard.ties
    ends = np.array([np.repeat(shard.node_of(), degrees), words >> FLAG_BITS])
    time = np.repeat(shard.snapshot_of, degrees)
    later = index[time + 1, ends]
    lost = (words & LASTS == 0) & (later >= 0).all(0)
    own, other = np.append(index[time, ends], later[:, lost], axis=1)
    history = np.append(np.where(words & KEPT, LASTED, NEW), np.full(lost.sum(), LOST))
    incoming = np.append(words, words[lost]) & INCOMING > 0
    order = np.argsort(own, kind="stable")
    return own[order], other[order], history[order].astype(np.int8), incoming[order].astype(np.int8)


def smooth(staying: np.ndarray, moving: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The posterior of each label, and of a fresh draw of it, along a run of node-times.

    `staying` is 0 at a node's first node-time, which cuts its chain from the last node's.
    """
    posterior, fresh = np.empty_like(moving), moving.copy()
    work = np.empty((len(moving) + 1, moving.shape[1]), np.float32)
    forward_backward(staying, fresh, posterior, work, *moving.shape)
    return posterior, fresh


def likelihoods(logs: np.ndarray) -> np.ndarray:
    """Relative to each node-time's largest, and never so small that a chain underflows."""
    return np.exp(np.maximum(logs - logs.max(tuple(range(1, logs.ndim)), keepdims=True), -35))
