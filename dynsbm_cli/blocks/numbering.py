"""From the engine's labels to those that users see."""

import numpy as np
import pyarrow as pa

from dynsbm_cli.blocks.model.graph import Graph
from dynsbm_cli.blocks.relabel import renaming_to
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Network


def labels_in(network: Network, grouping: Grouping) -> np.ndarray:
    """The label of each node-time."""
    parts = network.map_shards(lambda s: grouping.at(s.node_of(), s.snapshot_of), local=True)
    return np.concatenate(list(parts))


def grouping_of(graph: Graph, labels: np.ndarray, numbers: np.ndarray, K: int = 0) -> Grouping:
    """With label k called `numbers[k]`, among at least K."""
    begins = np.append(True, labels[1:] != labels[:-1])
    begins[graph.node_start[graph.node_start < graph.size]] = True
    places = np.flatnonzero(begins)
    spells = np.searchsorted(places, graph.node_start), graph.snapshot_of[places].astype(np.int32)
    names = pa.array(np.arange(max(numbers.max() + 1, K)))
    return Grouping(*spells, numbers[labels[places]].astype(np.int32), graph.T, names, True)


def by_activity(labels: np.ndarray) -> np.ndarray:
    """Each label's number: 0 for that with most node-times, and so on. Unused ones get 0."""
    sizes = np.bincount(labels)
    return np.argsort(np.argsort(-sizes, kind="stable")) * (sizes > 0)


def as_before(labels: np.ndarray, before: np.ndarray, used: int, K: int | None) -> np.ndarray:
    """Each label's match in `before`, or else a number from `used` on; below K if that is given."""
    present = np.flatnonzero(np.bincount(labels))
    numbers = np.zeros(present[-1] + 1, int)
    dense = np.searchsorted(present, np.arange(len(numbers))).astype(np.int32)[labels]
    numbers[present] = renaming_to(dense, before, len(present), used)
    if K and len(over := np.flatnonzero(numbers >= K)):
        numbers[over] = np.setdiff1d(np.arange(K), numbers[present])[: len(over)]
    return numbers


def by_side(network: Network, graph: Graph, labels: np.ndarray) -> np.ndarray:
    """Labels that no two sides of a bipartite network share."""
    if network.first_target is None:
        return labels
    return 2 * labels + (np.arange(graph.size) >= graph.node_start[network.first_target])
