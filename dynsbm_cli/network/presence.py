"""Who has arrived and not left, for sizes, rates and exposure."""

from typing import NamedTuple

import numpy as np

from dynsbm_cli.network.network import Network
from dynsbm_cli.network.shards import Shard

_IMPLAUSIBLE = 0.05  # a silence less likely than this is an absence


class Stays(NamedTuple):
    """Periods in which a node is present, sorted by node and time."""

    node: np.ndarray
    first: np.ndarray  # snapshot
    end: np.ndarray  # the snapshot after the last


def stays(network: Network) -> Stays:
    """The roster's periods if there is one, or else each node's first tie to its last.

    A node that is often silent may well be there before its first tie and after its last, so its
    stay reaches the log's end unless so long a silence is implausible for it.
    """
    if network.present is not None:
        edges = np.diff(network.present.T.astype(np.int8), prepend=0, append=0)
        (node, first), end = np.nonzero(edges > 0), np.nonzero(edges < 0)[1]
        return Stays(node, first, end)
    spans = network.map_shards(_spans, local=True)
    node, first, last, seen = map(np.concatenate, zip(*spans, strict=True))
    # The first and last are active by definition; the rule of succession covers the rest.
    silent = np.log1p(-np.maximum(seen - 1, 1) / np.maximum(last - first + 1, 2))
    longest = np.log(_IMPLAUSIBLE) / silent
    first = np.where(first <= longest, 0, first)
    return Stays(node, first, np.where(network.T - 1 - last <= longest, network.T, last + 1))


def _spans(shard: Shard) -> tuple[np.ndarray, ...]:
    seen = np.diff(shard.node_start)
    tied = np.flatnonzero(seen)
    first, last = (
        shard.snapshot_of[at] for at in (shard.node_start[tied], shard.node_start[tied + 1] - 1)
    )
    return tied + shard.first_node, first, last, seen[tied]
