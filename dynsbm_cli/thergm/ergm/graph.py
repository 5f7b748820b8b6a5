"""A graph whose ties toggle quickly, in memory proportional to its nodes and ties.

A *row* is a node's sorted neighbours, with one bit set for each. Up to 1,024 nodes every node has
its own bit, so shared partners are a population count; beyond that the bits only rule ties out.
"""

from typing import NamedTuple

import numpy as np

from dynsbm_cli.runtime.jit import bare_kernel

_MOST_WORDS = 16
START, DEGREE, _CAPACITY = range(3)  # the columns of `rows`
_USED, WORK = range(2)  # the cells of `meter`


class Graph(NamedTuple):
    """Nodes 0 to n - 1 hold the network. A second layer, from n, holds the pairs that changed."""

    n: int
    inward: int  # added to a node, gives its row of incoming ties; 0 if undirected
    bits: np.ndarray
    rows: np.ndarray
    pool: np.ndarray  # the rows' neighbours; a row that outgrows its place moves to the end
    meter: np.ndarray


def empty_graph(n: int, directed: bool, layers: int, most_ties: int) -> Graph:
    rows = n * layers * (1 + directed)
    words = min(1 << (max(n - 1, 0) >> 6).bit_length(), _MOST_WORDS)
    return Graph(
        n=n,
        inward=n * layers * directed,
        bits=np.zeros((rows, words), np.uint64),
        rows=np.zeros((rows, 3), np.int64),
        pool=np.empty(8 * (layers * most_ties + rows), np.int32),
        meter=np.zeros(2, np.int64),
    )


@bare_kernel
def is_full(graph: Graph) -> bool:
    """Whether a tie found no room, after which the graph is void."""
    return graph.meter[_USED] > len(graph.pool)


@bare_kernel
def holds(values: np.ndarray, start: int, size: int, value: int) -> bool:
    """Binary search of `size` rising values, with no branch to mispredict."""
    while size > 1:
        half = size >> 1
        start += half * (values[np.uint64(start + half)] <= value)
        size -= half
    return size == 1 and values[np.uint64(start)] == value


@bare_kernel
def neighbour(graph: Graph, row: int, place: int) -> int:
    return int(np.int64(graph.pool[np.uint64(graph.rows[np.uint64(row), START] + place)]))


@bare_kernel
def degree(graph: Graph, row: int) -> int:
    return graph.rows[np.uint64(row), DEGREE]


@bare_kernel
def linked(graph: Graph, row: int, node: int) -> bool:
    words = graph.bits.shape[1]
    word = graph.bits[np.uint64(row), np.uint64(node >> 6 & words - 1)]
    if not word >> np.uint64(node & 63) & np.uint64(1):
        return False
    return graph.n <= 64 * words or holds(
        graph.pool, graph.rows[row, START], degree(graph, row), node
    )


@bare_kernel
def shared(graph: Graph, a: int, b: int) -> int:
    """How many nodes stand in both rows."""
    words, count = graph.bits.shape[1], 0
    for word in range(words):
        count += _ones(graph.bits[np.uint64(a), word] & graph.bits[np.uint64(b), word])
    if graph.n <= 64 * words or not count:
        return count
    if degree(graph, a) > degree(graph, b):
        a, b = b, a
    graph.meter[WORK] += degree(graph, a)
    count = 0
    for place in range(degree(graph, a)):
        count += linked(graph, b, neighbour(graph, a, place))
    return count


@bare_kernel
def _ones(word: np.uint64) -> int:
    """The compiler knows this idiom as its population count."""
    word -= word >> np.uint64(1) & np.uint64(0x5555555555555555)
    pairs = np.uint64(0x3333333333333333)
    word = (word & pairs) + (word >> np.uint64(2) & pairs)
    word = word + (word >> np.uint64(4)) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return int(np.int64(word * np.uint64(0x0101010101010101) >> np.uint64(56)))


@bare_kernel
def set_tie(graph: Graph, i: int, j: int, tied: bool) -> None:
    """Add the absent tie from i to j, or remove the present one."""
    for row, node in ((i, j), (j + graph.inward, i)):
        if is_full(graph):
            return
        if tied:
            _insert(graph, row, node)
        else:
            _remove(graph, row, node)


@bare_kernel
def _insert(graph: Graph, row: int, node: int) -> None:
    rows, pool = graph.rows, graph.pool
    size = rows[row, DEGREE]
    if size == rows[row, _CAPACITY]:
        start, capacity = graph.meter[_USED], max(2 * size, 4)
        graph.meter[_USED] += capacity
        if is_full(graph):
            return
        for place in range(size):
            pool[start + place] = neighbour(graph, row, place)
        rows[row, START], rows[row, _CAPACITY] = start, capacity
    start = rows[row, START]
    place = start + size
    while place > start and pool[np.uint64(place - 1)] > node:
        pool[np.uint64(place)] = pool[np.uint64(place - 1)]
        place -= 1
    pool[place], rows[row, DEGREE] = node, size + 1
    graph.bits[row, node >> 6 & graph.bits.shape[1] - 1] |= np.uint64(1) << np.uint64(node & 63)


@bare_kernel
def _remove(graph: Graph, row: int, node: int) -> None:
    pool, words = graph.pool, graph.bits.shape[1]
    kept, sharers = np.uint64(graph.rows[row, START]), 0  # sharers: those who use the node's bit
    for place in range(degree(graph, row)):
        other = neighbour(graph, row, place)
        pool[kept] = other
        kept += np.uint64(other != node)
        sharers += (other ^ node) & 64 * words - 1 == 0
    graph.meter[WORK] += degree(graph, row) >> 2
    graph.rows[row, DEGREE] -= 1
    graph.bits[row, node >> 6 & words - 1] ^= np.uint64(sharers == 1) << np.uint64(node & 63)
