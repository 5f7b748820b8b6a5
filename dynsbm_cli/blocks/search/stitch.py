"""A start for networks whose nodes pass through: each period is clustered afresh, and then linked.

Labels carried from period to period would rest on the few nodes that stay, and two groups that
once came to share a label would never part.
"""

from functools import partial

import numpy as np

from dynsbm_cli.blocks.em import FIRST_HAZARD, recount
from dynsbm_cli.blocks.model.beliefs import NO_LABEL, UNLABELLED, certain, renamed
from dynsbm_cli.blocks.model.graph import Graph, fill_period
from dynsbm_cli.blocks.search.local_moves import adjacency, louvain
from dynsbm_cli.blocks.search.merges import merge_names, merged
from dynsbm_cli.blocks.search.pooling import pool
from dynsbm_cli.blocks.search.presence import degrees, present
from dynsbm_cli.blocks.search.starts import Start
from dynsbm_cli.evaluate.matching import overlap_of_labels
from dynsbm_cli.network.network import Network
from dynsbm_cli.runtime.seeds import generator
from dynsbm_cli.runtime.tasks import map_tasks

_FINENESS = 1 / 3  # the resolution is this power of the number of groups


def passes_through(network: Network, start: Start) -> bool:
    """Whether most tie ends next to the start's period belong to nodes that had none in it."""
    first, width = start.period.start, len(start.period)
    if 3 * width >= network.T:
        return False
    beside = first + width if first + 2 * width <= network.T else first - width
    nodes, degree = degrees(present(network, range(beside, beside + width)))
    stay = np.isin(nodes, degrees(present(network, start.period))[0])
    return bool(2 * degree[stay].sum() < degree.sum())


def stitched(
    network: Network, graph: Graph, start: Start, dispersion: float, fewest: int, seed: int
) -> np.ndarray:
    """A belief for each node-time. Clusters err on the fine side, since merges can mend that.

    Periods are half the start's, or clusters would follow who came when instead of the groups.
    """
    width, shares = -(-len(start.period) // 2), start.state.statistics.end_shares.mean(1)
    resolution = max((shares**2).sum(), 1 / network.N) ** -_FINENESS
    periods = [range(t, min(t + width, network.T)) for t in range(0, network.T, width)]
    task = partial(_clusters, network, dispersion, resolution, seed)
    beliefs = np.full(graph.size, UNLABELLED, np.int32)
    last, K = np.full(network.N, NO_LABEL), 0
    for period, (nodes, clusters) in zip(
        periods, map_tasks(task, periods, local=True), strict=True
    ):
        names = _inherited(clusters, last[nodes])
        new = np.flatnonzero(names < 0)
        names[new], K = K + np.arange(len(new)), K + len(new)
        last[nodes] = names[clusters]
        fill_period(graph, nodes, period, certain(last[nodes]), beliefs)
    beliefs, statistics = recount(graph, beliefs)
    names, _ = merged(statistics, partial(merge_names, hazard=FIRST_HAZARD, fewest=fewest))
    return renamed(beliefs, names)


def _clusters(
    network: Network, dispersion: float, resolution: float, seed: int, period: range
) -> tuple[np.ndarray, np.ndarray]:
    graph, nodes, _ = pool(network, period, dispersion)
    rng = generator(seed, "stitch", period.start)
    return nodes, louvain(
        adjacency(graph), rng, np.full(graph.size, resolution)
    ) if graph.size else nodes


def _inherited(clusters: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """Each cluster claims the label most held in it, and the strongest claim to a label wins."""
    cluster, label, members = overlap_of_labels(clusters, earlier)
    claims = np.argsort(-members, kind="stable")
    for side in (cluster, label):
        claims = claims[np.sort(np.unique(side[claims], return_index=True)[1])]
    names = np.full(clusters.max(initial=-1) + 1, NO_LABEL)
    names[cluster[claims]] = label[claims]
    return names
