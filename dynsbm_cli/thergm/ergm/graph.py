"""A graph whose ties toggle quickly, in memory proportional to its nodes and ties.

A *row* is a node's sorted neighbours, with one bit set for each. Up to 4,096 nodes every node has
its own bit. Beyond that nodes share 1,024 bits, which then only rule ties out.
"""

from typing import NamedTuple

import numpy as np

from dynsbm_cli.runtime.jit import bare_kernel

_MOST_WORDS = 64
_FEW_WORDS = 16  # to count the bits of so many is quicker than to look up a node's neighbours
START, DEGREE, _CAPACITY = range(3)  # the columns of `rows`
USED, WORK, GAINED = range(3)  # the cells of `meter`


class Adjacency(NamedTuple):
    """Nodes 0 to n - 1 hold the network. A second layer, from n, holds the pairs that changed."""

    n: int
    inward: int  # added to a node, gives its row of incoming ties; 0 if undirected
    bits: np.ndarray
    rows: np.ndarray
    pool: np.ndarray  # the rows' neighbours; a row that outgrows its place moves to the end
    meter: np.ndarray  # if more is USED than the pool holds, the graph is void


def empty_graph(n: int, directed: bool, layers: int, most_ties: int) -> Adjacency:
    rows = n * layers * (1 + directed)
    words = 1 << (max(n - 1, 0) >> 6).bit_length()
    words = words if words <= _MOST_WORDS else min(_FEW_WORDS, _MOST_WORDS)
    return Adjacency(
        n=n,
        inward=n * layers * directed,
        bits=np.zeros((rows, words), np.uint64),
        rows=np.zeros((rows, 3), np.int64),
        pool=np.empty(8 * (layers * most_ties + rows), np.int32),
        meter=np.zeros(3, np.int64),
    )


@bare_kernel
def find(values: np.ndarray, start: int, size: int, value: int) -> int:
    """Its place among `size` rising values, or -1. The search has no branch to mispredict."""
    while size > 1:
        half = size >> 1
        start += half * (values[np.uint64(start + half)] <= value)
        size -= half
    return start if size == 1 and values[np.uint64(start)] == value else -1


@bare_kernel
def neighbour(graph: Adjacency, row: int, place: int) -> int:
    return np.int64(graph.pool[np.uint64(graph.rows[np.uint64(row), START] + place)])  # type: ignore[return-value]


@bare_kernel
def degree(graph: Adjacency, row: int) -> int:
    return graph.rows[np.uint64(row), DEGREE]


@bare_kernel
def linked(graph: Adjacency, row: int, node: int) -> bool:
    words = graph.bits.shape[1]
    word = graph.bits[np.uint64(row), np.uint64(node >> 6 & words - 1)]
    marked = word >> np.uint64(node & 63) & np.uint64(1) != 0
    if graph.n <= 64 * words or not marked:
        return marked
    return find(graph.pool, graph.rows[np.uint64(row), START], degree(graph, row), node) >= 0


@bare_kernel
def shared(graph: Adjacency, a: int, b: int) -> int:
    """How many nodes stand in both rows."""
    words, count = graph.bits.shape[1], 0
    if words <= _FEW_WORDS:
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
    return np.int64(word * np.uint64(0x0101010101010101) >> np.uint64(56))  # type: ignore[return-value]


@bare_kernel
def add_ties(graph: Adjacency, i: np.ndarray, j: np.ndarray) -> None:
    for tie in range(len(i)):
        toggle(graph, i[tie], j[tie])


@bare_kernel
def toggle(graph: Adjacency, i: int, j: int) -> None:
    """Add the tie from i to j if it is absent, and remove it if it is present."""
    rows, pool, words = graph.rows, graph.pool, graph.bits.shape[1]
    row, node = i, j
    for _ in range(2):
        start, size = rows[np.uint64(row), START], rows[np.uint64(row), DEGREE]
        place = sharers = 0  # sharers: those who use the node's bit
        for spot in range(start, start + size):
            place += pool[np.uint64(spot)] < node
            sharers += (pool[np.uint64(spot)] ^ node) & 64 * words - 1 == 0
        graph.meter[WORK] += size >> 2
        if place < size and pool[np.uint64(start + place)] == node:
            for spot in range(start + place, start + size - 1):
                pool[np.uint64(spot)] = pool[np.uint64(spot + 1)]
            size, sharers = size - 1, sharers - 1
        else:
            home = start
            if size == rows[np.uint64(row), _CAPACITY]:
                home, capacity = graph.meter[USED], 2 * size + 4 * (size == 0)
                graph.meter[USED] += capacity
                if graph.meter[USED] > len(pool):
                    return
                rows[np.uint64(row), START], rows[np.uint64(row), _CAPACITY] = home, capacity
            spot = size
            while spot > (place if home == start else 0):
                spot -= 1
                pool[np.uint64(home + spot + (spot >= place))] = pool[np.uint64(start + spot)]
            pool[np.uint64(home + place)], size = node, size + 1
        rows[np.uint64(row), DEGREE] = size
        bit = np.uint64(sharers == 0) << np.uint64(node & 63)
        graph.bits[np.uint64(row), np.uint64(node >> 6 & words - 1)] ^= bit
        row, node = j + graph.inward, i
