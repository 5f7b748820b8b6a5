"""Who has arrived and not left, for sizes, rates and exposure."""

from typing import NamedTuple

import numpy as np

from dynsbm_cli.network.covariates import Stays
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Network, Spans
from dynsbm_cli.network.shards import Shard

_BATCH = 1 << 18  # stays at a time, which bounds the memory
_IMPLAUSIBLE = 0.05  # a silence less likely than this is an absence


class Memberships(NamedTuple):
    """Periods in which a node is present and has one label, sorted by node and time (int32)."""

    node: np.ndarray
    label: np.ndarray
    first: np.ndarray
    end: np.ndarray


def memberships(network: Network, grouping: Grouping) -> Memberships:
    """The grouping's spells, cut to their nodes' stays."""
    every = Stays(*(column.astype(np.int32, copy=False) for column in stays(network)))
    since = grouping.since.copy()
    since[grouping.node_start[:-1][np.diff(grouping.node_start) > 0]] = 0
    until = np.roll(since, -1)
    until[until == 0] = network.T

    def cut(row: int) -> Memberships:
        node, first, end = (column[row : row + _BATCH] for column in every)
        spells = grouping.node_start[node + 1] - grouping.node_start[node]
        stay = np.repeat(np.arange(len(node), dtype=np.int32), spells)
        spell = np.arange(len(stay)) + (grouping.node_start[node + 1] - np.cumsum(spells))[stay]
        first, end = np.maximum(first[stay], since[spell]), np.minimum(end[stay], until[spell])
        label = grouping.label[spell]
        kept = np.flatnonzero((first < end) & (label >= 0))
        return Memberships(node[stay[kept]], label[kept], first[kept], end[kept])

    parts = map(cut, range(0, len(every.node) or 1, _BATCH))
    return Memberships(*map(np.concatenate, zip(*parts, strict=True)))


def stays(network: Network) -> Stays:
    """The roster's periods if there is one, or else each node's first tie to its last.

    A node that is often silent may well be there before its first tie and after its last, so its
    stay reaches the log's end unless so long a silence is implausible for it, or less likely
    than leaving is in this network.
    """
    if network.roster is not None:
        return network.roster
    node, first, last, seen = spans_of(network)
    # The first and last are active by definition; the rule of succession covers the rest.
    silent = 1 - np.maximum(seen - 1, 1) / np.maximum(last - first + 1, 2)
    gone = silent ** (network.T - 1 - last) < _IMPLAUSIBLE
    leaving = gone.sum() / max((last - first + 1).sum(), 1)  # the chance, in each snapshot
    unseen = np.maximum((1 - leaving) * silent, 1e-9)
    longest = np.log(np.maximum(leaving / (1 - unseen), _IMPLAUSIBLE)) / np.log(unseen)
    first = np.where(first <= longest, 0, first)
    return Stays(node, first, np.where(network.T - 1 - last <= longest, network.T, last + 1))


def spans_of(network: Network) -> Spans:
    if network.spans:
        return network.spans
    return Spans(*map(np.concatenate, zip(*network.map_shards(_spans, local=True), strict=True)))


def _spans(shard: Shard) -> tuple[np.ndarray, ...]:
    seen = np.diff(shard.node_start)
    tied = np.flatnonzero(seen)
    first, last = (
        shard.snapshot_of[at] for at in (shard.node_start[tied], shard.node_start[tied + 1] - 1)
    )
    return tied + shard.first_node, first, last, seen[tied]
