"""The distributions by which simulated networks are compared with observed ones."""

import numpy as np

from dynsbm_cli.runtime.jit import bare_kernel
from dynsbm_cli.thergm.ergm.graph import Adjacency, add_ties, degree, empty_graph, neighbour, shared
from dynsbm_cli.thergm.ergm.transitions import Snapshot

UNREACHABLE = 0  # stands for an infinite distance
_SEARCH_WORK = 2_000_000  # ties followed, over all the nodes that distances are measured from


def census(
    snapshot: Snapshot, directed: bool, origins: np.ndarray, first_target: int | None = None
) -> dict[str, np.ndarray]:
    """For each statistic, how many nodes, ties or pairs (from `origins`) have each value."""
    N, counted = len(snapshot.labels), snapshot.labels >= 0
    i, j = np.array(snapshot[1:], np.int64)
    graph = empty_graph(N, directed, 1, len(i))
    add_ties(graph, i, j)
    partners, distances = np.empty(len(i), np.int64), np.zeros(N + 1, np.int64)
    _count_partners(graph, i, j, partners)
    _count_distances(graph, origins, np.full(N, -1), np.empty(N, np.int64), distances)
    distances[UNREACHABLE] = len(origins) * (counted.sum() - 1) - distances.sum()
    ends = {"out_degree": i, "in_degree": j} if directed else {"degree": np.append(i, j)}
    found = {name: np.bincount(end, minlength=N)[counted] for name, end in ends.items()}
    if first_target is None:
        found["shared_partners"] = partners
    else:
        modes = np.split(found["degree"], [counted[:first_target].sum()])
        found = dict(zip(("source_degree", "target_degree"), modes, strict=True))
    counts = {name: np.bincount(values) for name, values in found.items()}
    return counts | {"geodesic": np.trim_zeros(distances, "b")}


def choose_origins(snapshot: Snapshot, rng: np.random.Generator) -> np.ndarray:
    """Every node of a small network; a sample of a large one."""
    nodes = rng.permutation(np.flatnonzero(snapshot.labels >= 0))
    active = min(2 * len(snapshot.source) / max(len(nodes), 1), 1)
    return nodes[: int(max(_SEARCH_WORK / (2 * len(snapshot.source) + 1), 30) / max(active, 1e-3))]


@bare_kernel
def _count_partners(graph: Adjacency, i: np.ndarray, j: np.ndarray, out: np.ndarray) -> None:
    for tie in range(len(out)):
        out[tie] = shared(graph, i[tie], j[tie] + graph.inward)


@bare_kernel
def _count_distances(
    graph: Adjacency,
    origins: np.ndarray,
    seen_from: np.ndarray,
    queue: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Breadth-first search from each origin."""
    for origin in origins:
        queue[0], seen_from[origin] = origin, origin
        start, end, distance = 0, 1, 0
        while start < end:
            reached, distance = end, distance + 1
            for spot in range(start, end):
                for place in range(degree(graph, queue[spot])):
                    node = neighbour(graph, queue[spot], place)
                    if seen_from[node] != origin:
                        seen_from[node], queue[reached] = origin, node
                        reached += 1
            counts[distance] += reached - end
            start, end = end, reached
