"""Change statistics: what one tie adds to each statistic, given the rest of the graph.

A statistic's change is the product of its *factors*. Only an interaction has more than one.
"""

from typing import NamedTuple

import numpy as np

from dynsbm_cli.runtime.jit import bare_kernel
from dynsbm_cli.thergm.ergm.graph import WORK, Adjacency, degree, find, linked, neighbour, shared

# The kinds of factor. v is a value for each node, f a weight for each count, x a covariate of
# pairs, p the snapshot before, and s_ij the number of paths i → k → j.
CONSTANT = 0  # Σ over ties of v_0
NODE_SUM = 1  # v_i + v_j
NODE_MATCH = 2  # [v_i = v_j]
NODE_GAP = 3  # |v_i - v_j|
NODE_MIX = 4  # [v_i v_j < 0]
SENDER = 5  # v_i
RECEIVER = 6  # v_j
DIFFERENCE = 7  # v_i - v_j
EXCESS = 8  # max(v_i - v_j, 0)
MEMORY = 9  # f(p_ij)
RETURNED = 10  # f(p_ji)
PAIR = 11  # x_ij
DEPENDENT = 12  # from here on, a tie's share depends on the other ties
MUTUAL = 12  # pairs tied both ways
DEGREES = 13  # Σ over nodes of f(degree)
SILENT = 14  # nodes whose degree is v
IN_DEGREES = 15  # with two modes, those of the targets
OUT_DEGREES = 16  # and of the sources
SOURCE_MATCH = 17  # paths between two sources with the same v
TARGET_MATCH = 18
CLOSURE = 19  # Σ over ties of f(s_ij)
CYCLES = 20  # Σ over ties of f(s_ji)
PATHS = 21  # Σ over pairs of f(s_ij)
SOURCE_PATHS = 22  # the same over pairs of sources
TARGET_PATHS = 23


class TermArrays(NamedTuple):
    """The factors of a model on one set of nodes."""

    kinds: np.ndarray
    values: np.ndarray  # a row of v or f for each; for a `PAIR`, the column of x
    layers: np.ndarray  # 1 for those of the pairs that changed, otherwise 0
    columns: np.ndarray  # the statistic that each belongs to


class PairFacts(NamedTuple):
    """What is known of pairs. The covariates are the whole network's, so steps share them."""

    before: np.ndarray  # the rising numbers of the ties in p
    spans: np.ndarray  # for each node: its number in the network, its first row, and its rows
    targets: np.ndarray
    covariates: np.ndarray


@bare_kernel
def pair_statistic(kind: int, v: np.ndarray, i: int, j: int) -> float:
    """What the tie from i to j adds to a factor of a kind before `MEMORY`."""
    if kind == CONSTANT:
        return v[0]
    own, other = v[np.uint64(i)], v[np.uint64(j)]
    if kind == NODE_SUM:
        return own + other
    if kind == NODE_MATCH:
        return 1.0 if own == other else 0.0
    if kind == NODE_MIX:
        return 1.0 if own * other < 0 else 0.0
    if kind == SENDER:
        return own
    if kind == RECEIVER:
        return other
    if kind == DIFFERENCE or own > other:
        return own - other
    return other - own if kind == NODE_GAP else 0.0


@bare_kernel
def change_statistics(
    graph: Adjacency,
    statistics: TermArrays,
    facts: PairFacts,
    source: int,
    target: int,
    tied: bool,
    old: bool,
    out: np.ndarray,
) -> None:
    """Each statistic with the tie, minus that without. The pair is `tied` now or not, and was
    (`old`) a step before or not."""
    into, column, product = graph.inward, -1, 1.0
    for factor in range(len(statistics.kinds)):
        kind, layer = statistics.kinds[factor], statistics.layers[factor]
        f = statistics.values[factor]
        flipped = np.int64(old) & layer  # adding an old tie undoes a change
        there = np.int64(tied) ^ flipped
        i, j = source + graph.n * layer, target + graph.n * layer
        if kind < MEMORY:
            change = pair_statistic(kind, f, source, target)
        elif kind >= CLOSURE:
            change = _path_change(graph, kind, f, i, j, there)
        elif kind < DEPENDENT:
            change = _pair_fact(graph, facts, kind, f, source, target, old)
        elif kind == MUTUAL:
            change = 1.0 if linked(graph, j, i) else 0.0
        elif kind < SOURCE_MATCH:
            own, other = degree(graph, i) - there, degree(graph, j + into) - there
            if into and kind < IN_DEGREES:
                own, other = own + degree(graph, i + into), other + degree(graph, j)
            if kind == SILENT:
                change = 0.0 - (f[np.uint64(i)] == own) - (f[np.uint64(j)] == other)
            else:
                change = _gain(f, own) * (kind != IN_DEGREES)
                change += _gain(f, other) * (kind != OUT_DEGREES)
        else:
            end, middle = (source, j) if kind == SOURCE_MATCH else (target, i)
            change = 0.0 - there
            for place in range(degree(graph, middle)):
                change += f[neighbour(graph, middle, place) - graph.n * layer] == f[end]
        if statistics.columns[factor] != column:
            column, product = statistics.columns[factor], -1.0 if flipped else 1.0
        product *= change
        out[np.uint64(column)] = product


@bare_kernel
def _gain(f: np.ndarray, count: int) -> float:
    return f[np.uint64(count + 1)] - f[np.uint64(count)]


@bare_kernel
def _pair_fact(
    graph: Adjacency, facts: PairFacts, kind: int, f: np.ndarray, i: int, j: int, old: bool
) -> float:
    if kind == MEMORY:
        return f[1] if old else f[0]
    if kind == RETURNED:
        back = (i - j - 1 + graph.n * (i <= j)) * graph.n + j
        return f[1] if find(facts.before, 0, len(facts.before), back) >= 0 else f[0]
    if j < i and not graph.inward:
        i, j = j, i
    row = find(facts.targets, facts.spans[i, 1], facts.spans[i, 2], facts.spans[j, 0])
    return facts.covariates[row, np.int64(f[0])] if row >= 0 else 0.0


@bare_kernel
def _path_change(graph: Adjacency, kind: int, f: np.ndarray, i: int, j: int, tied: int) -> float:
    """The tie's own weight, and the gains from the paths i → j → k and k → i → j that it makes."""
    into, total = graph.inward, 0.0
    if kind < PATHS:
        a, b = (i, j) if kind == CLOSURE else (j, i)
        paths = shared(graph, a, b + into)
        total = f[np.uint64(paths)]
        if not paths and (kind == CYCLES or not into):
            return total
    for side in range(np.int64(kind == TARGET_PATHS), 2 - (kind == SOURCE_PATHS)):
        end, middle, way, back = (j, i, into, 0) if side else (i, j, 0, into)
        # The far end k counts if it stands in both of these rows.
        first = middle + way
        second = first if kind >= PATHS else end + (way if kind == CLOSURE else back)
        if degree(graph, first) > degree(graph, second):
            first, second = second, first
        graph.meter[WORK] += degree(graph, first)
        for place in range(degree(graph, first)):
            k = neighbour(graph, first, place)
            if linked(graph, second, k) and k != end:
                total += _gain(f, shared(graph, end + way, k + back) - tied)
    return total
