"""Groups that the fit lacks: periods are clustered afresh, more finely than the fit."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from dynsbm_cli.blocks.em import State
from dynsbm_cli.blocks.model.beliefs import CERTAIN, ODDS_BITS, labels_of
from dynsbm_cli.blocks.model.evidence import Dependence
from dynsbm_cli.blocks.model.graph import Graph, first_places
from dynsbm_cli.blocks.model.sparse import Sparse
from dynsbm_cli.blocks.search.local_moves import adjacency, louvain
from dynsbm_cli.blocks.search.pooling import pool
from dynsbm_cli.blocks.search.presence import degrees, present
from dynsbm_cli.evaluate.matching import overlap_of
from dynsbm_cli.network.network import Network
from dynsbm_cli.runtime.jit import kernel
from dynsbm_cli.runtime.seeds import generator
from dynsbm_cli.runtime.tasks import map_tasks


class Look(NamedTuple):
    period: range
    among: Callable[[], np.ndarray] | None = None  # N bool: the nodes to cluster, if not all
    loose: bool = False  # they are only loosely in their groups


def with_births(
    network: Network,
    graph: Graph,
    state: State,
    looks: list[Look],
    dependence: Dependence,
    seed: int,
) -> np.ndarray | None:
    """The beliefs with a new label for each cluster that continues no group; None if none is."""
    task = partial(_new_clusters, network, graph, state, dependence, seed)
    beliefs, K = state.beliefs.copy(), state.K
    for places, cluster in map_tasks(task, looks, local=True):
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
    state: State,
    dependence: Dependence,
    seed: int,
    look: Look,
) -> tuple[np.ndarray, np.ndarray]:
    """A node-time for each member of the period's new clusters, and which cluster it is in."""
    period, among, (dispersion, repeat_weight) = (
        look.period,
        look.among and look.among(),
        dependence,
    )
    pooled = pool(network, period, dispersion, repeat_weight=repeat_weight, among=among)
    if not pooled.graph.ends:
        return pooled.nodes[:0], pooled.nodes[:0]
    nodes = degrees(present(network, period))[0] if look.loose else pooled.nodes
    first, end = (first_places(graph, nodes, t) for t in (period.start, period.stop))
    places = (first + end) // 2
    labels = labels_of(state.beliefs[places]) % (state.K + 1)  # the last stands for none
    held = np.bincount(labels, minlength=state.K + 1)
    if look.loose:
        places, labels = (
            column[np.searchsorted(nodes, pooled.nodes)] for column in (places, labels)
        )
    ties, rng = adjacency(pooled.graph), generator(seed, "births", period.start, period.stop)
    volume, inside = _ends(ties, labels, state.K + 1)
    affinity = np.maximum((inside + 1) / (volume**2 / volume.sum() + 1), 1)
    clusters = louvain(ties, rng, affinity[labels])
    new = _new(ties, labels, clusters, affinity, held)[clusters]
    return places[new], clusters[new]


def _ends(ties: Sparse, labels: np.ndarray, K: int = 0) -> list[np.ndarray]:
    """Each label's tie ends, and those that stay with it."""
    own = ties.value * (labels[ties.column] == labels.repeat(np.diff(ties.start)))
    return [np.bincount(labels, ties.row_sums(ends), K) + 1e-9 for ends in (ties.value, own)]


def _new(
    ties: Sparse, labels: np.ndarray, clusters: np.ndarray, affinity: np.ndarray, held: np.ndarray
) -> np.ndarray:
    """Which clusters continue no group, and have ties enough to pay for naming their members.

    `held` is how many hold each label in the period, clustered or not.
    """
    (label, cluster, members), sizes = overlap_of(labels, clusters), np.bincount(clusters)
    volume, inside = _ends(ties, clusters)
    part, taken = members / sizes[cluster], members / held[label]
    together = np.bincount(cluster, part**2 * (affinity[label] - 1))
    expected = (1 + together) * volume**2 / volume.sum()
    # As in a 2 × 2 table, the rest of a group gains too, the more so the more is taken from it.
    rest = 1 - np.minimum(np.bincount(cluster, part * taken), 0.5)
    gain = (inside * np.log(inside / expected) - inside + expected) / 2 / rest**2
    cost = np.bincount(cluster, members * (1 - np.log(taken))) + np.log(members.sum())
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
