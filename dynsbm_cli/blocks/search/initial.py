"""Spectral labels for every snapshot, each period clustered on its own."""

from functools import partial

import numpy as np

from dynsbm_cli.blocks.em import begin
from dynsbm_cli.blocks.habits import weight_unit
from dynsbm_cli.blocks.model import Habits
from dynsbm_cli.blocks.search.merges import merge_down
from dynsbm_cli.blocks.search.spectral import spectral_labels
from dynsbm_cli.blocks.search.starts import best_anchor, snapshot_at, tie_budget
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.pooling import busiest, pool
from dynsbm_cli.runtime.seeds import generator
from dynsbm_cli.runtime.tasks import map_tasks


def best_width(network: Network, K: int, seed: int) -> int:
    """How many snapshots to pool, by held-out ties."""
    return len(best_anchor(network, K, snapshot_at(network, 0.5), generator(seed, "start")).times)


def spectral_periods(network: Network, K: int, width: int, seed: int) -> np.ndarray:
    """T × N labels, not yet aligned, from periods of about `width` snapshots; -1 for none."""
    parts = np.array_split(np.arange(network.T), max(network.T // width, 1))
    periods = [range(part[0], part[-1] + 1) for part in parts]
    labels = np.full((network.T, network.N), -1, np.int16)
    found = map_tasks(partial(_cluster, network, K, seed), periods, "Clustering", local=True)
    for times, (nodes, own) in zip(periods, found, strict=True):
        labels[times.start : times.stop, nodes] = own
    return labels


def _cluster(network: Network, K: int, seed: int, times: range) -> tuple[np.ndarray, np.ndarray]:
    graph, nodes = pool(network, times, busiest(network, times, tie_budget(network)))
    labels = spectral_labels(graph, K, generator(seed, "period", times.start))[None]
    if labels.max(initial=0) >= K:  # a cluster held both sides of a bipartite network
        habits = Habits(weight_unit=weight_unit(graph))
        labels = merge_down(begin(graph, labels, labels.max() + 1, habits), K).labels
    return nodes, labels
