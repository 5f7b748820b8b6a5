"""Groups that the fit lacks: each period is clustered afresh, more finely than the fit."""

from functools import partial

import numpy as np

from dynsbm_cli.blocks.em import State, recount
from dynsbm_cli.blocks.model.beliefs import CERTAIN, ODDS_BITS, certain, labels_of
from dynsbm_cli.blocks.model.evidence import Dependence
from dynsbm_cli.blocks.model.graph import Graph, first_places
from dynsbm_cli.blocks.model.statistics import Statistics
from dynsbm_cli.blocks.search.local_moves import adjacency, louvain
from dynsbm_cli.blocks.search.pooling import pool
from dynsbm_cli.blocks.search.presence import degrees, present
from dynsbm_cli.evaluate.matching import Overlap, overlap_of
from dynsbm_cli.network.network import Network
from dynsbm_cli.runtime.jit import kernel
from dynsbm_cli.runtime.seeds import generator
from dynsbm_cli.runtime.tasks import map_tasks


def with_births(
    network: Network,
    graph: Graph,
    state: State,
    periods: list[range],
    dependence: Dependence,
    seed: int,
    among: np.ndarray | None = None,
) -> np.ndarray | None:
    """The beliefs with a new label for each cluster that continues no group; None if none is.

    Only the nodes `among`, if that mask is given, are clustered.
    """
    statistics = state.statistics
    inside, volume = statistics.counts.inside, statistics.counts.volume
    sums = (
        statistics.cells.by_group(x).sum(1) + 1
        for x in (inside, volume * statistics.exposure.share)
    )
    resolution = np.append(np.maximum(np.divide(*sums), 1), 1)
    task = partial(
        _new_clusters, network, graph, state.beliefs, resolution, dependence, seed, among
    )
    beliefs, K = state.beliefs.copy(), state.K
    for places, cluster in map_tasks(task, periods, local=True):
        free = labels_of(beliefs[places]) < state.K
        unclaimed = np.bincount(cluster, free) > np.bincount(cluster) / 2  # by an earlier period
        chosen = unclaimed[cluster] & free
        labels = K + (np.cumsum(unclaimed) - 1)[cluster[chosen]]
        _relabel_spells(graph.node_start, places[chosen], labels, beliefs)
        K += int(unclaimed.sum())
    return beliefs if K > state.K else None


def _new_clusters(
    network: Network,
    graph: Graph,
    beliefs: np.ndarray,
    resolution: np.ndarray,
    dependence: Dependence,
    seed: int,
    among: np.ndarray | None,
    period: range,
) -> tuple[np.ndarray, np.ndarray]:
    """A node-time for each member of the period's new clusters, and which cluster it is in."""
    dispersion, repeat_weight = dependence
    pooled = pool(network, period, dispersion, repeat_weight=repeat_weight, among=among)
    if not pooled.graph.ends:
        return pooled.nodes[:0], pooled.nodes[:0]
    nodes = pooled.nodes if among is None else degrees(present(network, period))[0]
    first, end = (first_places(graph, nodes, t) for t in (period.start, period.stop))
    places = (first + end) // 2
    labels = labels_of(beliefs[places]) % len(resolution)  # the last stands for none
    sizes = np.bincount(labels, minlength=len(resolution))
    if among is not None:
        places, labels = places[among[nodes]], labels[among[nodes]]
    fineness = 1 if among is None else 0.5  # the doubtful are only loosely in their groups
    rng = generator(seed, "births", period.start, period.stop)
    clusters = louvain(adjacency(pooled.graph), rng, resolution[labels] ** fineness)
    statistics = recount(pooled.graph, certain(clusters))[1]
    new = _new(overlap_of(labels, clusters), statistics, resolution, sizes)[clusters]
    return places[new], clusters[new]


def _new(
    overlap: Overlap, clusters: Statistics, affinity: np.ndarray, held: np.ndarray
) -> np.ndarray:
    """Which clusters continue no group, and have ties enough to pay for naming their members.

    `affinity` is each label's with itself, and `held` how many hold it, clustered or not.
    """
    label, cluster, members = overlap
    sizes, K = np.bincount(cluster, members), clusters.K
    volume, inside = (ends.sum(1) + 1e-9 for ends in clusters.counts[:2])
    part, taken = members / sizes[cluster], members / held[label]
    together = np.bincount(cluster, part**2 * (affinity[label] - 1), K)
    expected = (1 + together) * volume**2 / volume.sum()
    # As in a 2 × 2 table, the rest of a group gains too, the more so the more is taken from it.
    rest = 1 - np.minimum(np.bincount(cluster, part * taken, K), 0.5)
    gain = (inside * np.log(inside / expected) - inside + expected) / 2 / rest**2
    cost = np.bincount(cluster, members * (1 - np.log(taken)), K) + np.log(members.sum())
    new = (inside > expected) & (gain > cost)
    order = np.lexsort((members, label))
    heirs = order[np.diff(label[order], append=len(affinity) - 1) > 0]  # the largest part of each
    unclustered = held - np.bincount(label, members, len(held))
    new[cluster[heirs[members[heirs] > unclustered[label[heirs]]]]] = False
    return new


@kernel
def _relabel_spells(
    node_start: np.ndarray, places: np.ndarray, labels: np.ndarray, beliefs: np.ndarray
) -> None:
    """A new label takes the whole spell around its place. Sweeps and merges then date it."""
    node = 0
    for index in range(len(places)):
        place = places[index]
        while node_start[node + 1] <= place:
            node += 1
        old = beliefs[place] >> ODDS_BITS
        while place > node_start[node] and beliefs[place - 1] >> ODDS_BITS == old:
            place -= 1
        while place < node_start[node + 1] and beliefs[place] >> ODDS_BITS == old:
            beliefs[place] = labels[index] << ODDS_BITS | CERTAIN
            place += 1
