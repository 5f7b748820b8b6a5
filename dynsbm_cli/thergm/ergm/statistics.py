"""Change statistics: what one tie adds to each statistic, given the rest of the graph."""

from typing import NamedTuple

import numpy as np

from dynsbm_cli.runtime.jit import bare_kernel
from dynsbm_cli.thergm.ergm.graph import WORK, Graph, degree, linked, neighbour, shared

# The kinds of statistic. v is a value for each node, f a weight for each count, and s_ij the
# number of paths i → k → j.
EDGES = 0  # Σ over ties of 1
NODE_SUM = 1  # Σ over ties of v_i + v_j
NODE_MATCH = 2  # Σ over ties of [v_i = v_j]
NODE_GAP = 3  # Σ over ties of |v_i - v_j|
DEPENDENT = 4  # from here on, a tie's share depends on the other ties
MUTUAL = 4  # pairs tied both ways
DEGREES = 5  # Σ over nodes of f(degree)
IN_DEGREES = 6
OUT_DEGREES = 7
CLOSURE = 8  # Σ over ties of f(s_ij)
CYCLES = 9  # Σ over ties of f(s_ji)
PATHS = 10  # Σ over pairs of f(s_ij)


class Statistics(NamedTuple):
    """The statistics of a model on one set of nodes."""

    kinds: np.ndarray
    layers: np.ndarray  # 1 for those of the pairs that changed, otherwise 0
    values: np.ndarray  # a row of v or f for each


@bare_kernel
def pair_statistic(kind: int, v: np.ndarray, i: int, j: int) -> float:
    """What the tie from i to j adds to a statistic of an independent kind."""
    if kind == NODE_SUM:
        return v[i] + v[j]
    if kind == NODE_MATCH:
        return 1.0 if v[i] == v[j] else 0.0
    if kind == NODE_GAP:
        return abs(v[i] - v[j])
    return 1.0


@bare_kernel
def change_statistic(graph: Graph, kind: int, f: np.ndarray, i: int, j: int, tied: int) -> float:
    """The statistic with the tie from i to j, minus that without. `tied` is 1 if it is there."""
    into = graph.inward
    if kind < DEPENDENT:
        return pair_statistic(kind, f, i, j)
    if kind == MUTUAL:
        return 1.0 if linked(graph, j, i) else 0.0
    if kind == DEGREES:
        own, other = degree(graph, i), degree(graph, j)
        if into:
            own, other = own + degree(graph, i + into), other + degree(graph, j + into)
        return _gain(f, own - tied) + _gain(f, other - tied)
    if kind == IN_DEGREES:
        return _gain(f, degree(graph, j + into) - tied)
    if kind == OUT_DEGREES:
        return _gain(f, degree(graph, i) - tied)
    return _path_change(graph, kind, f, i, j, tied)


@bare_kernel
def _gain(f: np.ndarray, count: int) -> float:
    return f[np.uint64(count + 1)] - f[np.uint64(count)]


@bare_kernel
def _path_change(graph: Graph, kind: int, f: np.ndarray, i: int, j: int, tied: int) -> float:
    """The tie's own weight, and the gains from the paths i → j → k and k → i → j that it makes."""
    into, total = graph.inward, 0.0
    if kind != PATHS:
        paths = shared(graph, i, j + into) if kind == CLOSURE else shared(graph, j, i + into)
        total = f[paths]
        if not paths and (kind == CYCLES or not into):
            return total
    for end, middle, way, back in ((i, j, 0, into), (j, i, into, 0)):
        # The far end k counts if it stands in both of these rows.
        first = middle + way
        second = first if kind == PATHS else end + (way if kind == CLOSURE else back)
        if degree(graph, first) > degree(graph, second):
            first, second = second, first
        graph.meter[WORK] += degree(graph, first)
        for place in range(degree(graph, first)):
            k = neighbour(graph, first, place)
            if linked(graph, second, k) and k != end:
                total += _gain(f, shared(graph, end + way, k + back) - tied)
    return total


@bare_kernel
def change_statistics(
    graph: Graph, statistics: Statistics, i: int, j: int, tied: bool, old: bool, out: np.ndarray
) -> None:
    """All of them, for a pair that is `tied` now or not, and was (`old`) a step before or not."""
    for column in range(len(out)):
        kind, layer = statistics.kinds[column], statistics.layers[column]
        shift = graph.n * layer * (kind >= DEPENDENT)
        flipped = np.int64(old) & layer  # adding an old tie undoes a change
        there = np.int64(tied) ^ flipped
        f = statistics.values[column]
        change = change_statistic(graph, kind, f, i + shift, j + shift, there)
        out[column] = -change if flipped else change
