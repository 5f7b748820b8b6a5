"""The paper's algorithm: a spectral start for each snapshot, labels with no memory, and
relabelling between sweeps (Chen, Bijral and Lavista Ferres 2019, Algorithms 1 to 3)."""

from dataclasses import replace
from functools import partial

import numpy as np

from dynsbm_cli.blocks.em import State, begin, recount, step
from dynsbm_cli.blocks.model.beliefs import NO_LABEL, certain, labels_of
from dynsbm_cli.blocks.model.graph import Graph, fill_period
from dynsbm_cli.blocks.relabel import align_labels
from dynsbm_cli.blocks.search.local_moves import adjacency, local_moves
from dynsbm_cli.blocks.search.merges import merge_names, merged
from dynsbm_cli.blocks.search.pooling import pool
from dynsbm_cli.blocks.search.spectral import MOST_CLUSTERS, spectral_labels
from dynsbm_cli.network.network import Network
from dynsbm_cli.runtime.progress import track
from dynsbm_cli.runtime.seeds import generator
from dynsbm_cli.runtime.tasks import map_tasks

_SETTLED = 0.01  # of the labels still change
_PATIENCE = 4  # sweeps in which the changes hardly fall


def spectral_periods(network: Network, graph: Graph, K: int, width: int, seed: int) -> np.ndarray:
    """A label for each node-time, from periods of about `width` snapshots, each on its own."""
    parts = np.array_split(np.arange(network.T), max(network.T // width, 1))
    periods = [range(part[0], part[-1] + 1) for part in parts]
    labels = np.full(graph.size, NO_LABEL, np.int32)
    found = map_tasks(partial(_cluster, network, K, seed), periods, "Clustering", local=True)
    for period, (nodes, own) in zip(periods, found, strict=True):
        fill_period(graph, nodes, period, own, labels)
    return labels


def _cluster(network: Network, K: int, seed: int, period: range) -> tuple[np.ndarray, np.ndarray]:
    graph, nodes, _ = pool(network, period)
    rng = generator(seed, "period", period.start)
    if not graph.size:
        return nodes, nodes
    if K <= MOST_CLUSTERS:
        return nodes, spectral_labels(graph, K, rng)
    beliefs, statistics = recount(graph, certain(local_moves(adjacency(graph), rng)))
    names, _ = merged(statistics, partial(merge_names, hazard=1.0, fewest=K, force=True))
    return nodes, names[labels_of(beliefs)]


def aligned(graph: Graph, labels: np.ndarray) -> np.ndarray:
    """Each snapshot's labels permuted to agree with the earlier ones."""
    known, labels = np.flatnonzero(labels >= 0), labels.copy()
    rows = graph.node_of()[known], graph.snapshot_of[known].astype(np.int32), labels[known]
    labels[known] = align_labels(*rows, int(labels.max()) + 1)
    return labels


def without_memory(graph: Graph, labels: np.ndarray, limit: int) -> State:
    """Each sweep takes the neighbours' labels as true, as the pseudo-likelihood does."""
    changed = [np.inf] * _PATIENCE
    for sweeps in track(range(1, limit + 1), "Sweeping"):
        labels = aligned(graph, labels)
        state = step(graph, begin(graph, certain(labels), np.inf), resting=sweeps * (sweeps > 2))
        labels, state = labels_of(state.beliefs), replace(state, sweeps=sweeps)
        if state.changed <= _SETTLED or state.changed > 0.9 * changed[-_PATIENCE]:
            return replace(state, converged=True)
        changed.append(state.changed)
    return state
