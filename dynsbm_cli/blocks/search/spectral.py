"""Spectral clustering with perturbation (Amini et al. 2013) of a static graph."""

from collections import deque
from collections.abc import Callable
from functools import partial

import numpy as np

from dynsbm_cli.blocks.model.graph import Graph
from dynsbm_cli.network.shards import FLAG_BITS, INCOMING, Shard
from dynsbm_cli.runtime.jit import kernel
from dynsbm_cli.runtime.tasks import map_tasks

MOST_CLUSTERS = 500  # k-means costs their square

_PERTURBATION = 0.25  # weak ties between all pairs add this share of the mean degree to each node
_POWER_STEPS = 8
_MOST_DIMENSIONS = 64  # more groups than that still lie apart, as under a random projection
_CHUNK = 8192  # rows
_FITTED_POINTS = 8000  # k-means learns its centres from so many nodes, or more for a large K


def embed(graph: Graph, dimensions: int, rng: np.random.Generator) -> np.ndarray:
    """N × dimensions: the slowest modes of a walk along a tie and back along another.

    Up to each row's length, these are the leading singular vectors of the perturbed, normalised
    adjacency matrix. They ignore sign, so blocks that avoid themselves are found too. A direct
    solver would spend most of its time polishing noise; subspace iteration stops short of that.
    """
    ways = (0, INCOMING)[: graph.ways]

    def average(vectors: np.ndarray, way: int, extra: float, degree: np.ndarray) -> np.ndarray:
        each = np.full(graph.size, extra / graph.size, np.float32)
        everyone = np.sum(_by_rows(lambda rows: each[rows] @ vectors[rows], graph.size), 0)
        means = np.empty_like(vectors)
        fill = partial(_average_neighbours, way, vectors, everyone, degree, means)
        deque(graph.map(fill, local=True), 0)  # each shard fills its own rows
        return means

    ones = np.ones((graph.size, 1), np.float32)
    plain = [average(ones, way, 0.0, ones[:, 0])[:, 0] for way in ways]
    extra = _PERTURBATION * max(float(plain[0].mean()), 1e-9)
    degrees = [degree + extra for degree in plain]
    total = sum(degrees[1:], degrees[0])

    def walk(vectors: np.ndarray) -> np.ndarray:
        both = [
            average(average(vectors, back, extra, degree), way, extra, total)
            for way, back, degree in zip(ways, ways[::-1], degrees[::-1], strict=True)
        ]
        return sum(both[1:], both[0])

    width = min((dimensions + 9) // 8 * 8, graph.size)
    basis = rng.standard_normal((graph.size, width), np.float32)
    basis /= np.sqrt(total.sum())
    shift = 0.0
    for steps in range(1, _POWER_STEPS + 1):
        basis, values = _orthonormal(walk(basis), basis, np.float32(shift), total)
        # Centring the unwanted eigenvalues on zero about doubles the speed of convergence.
        shift = (values[-1] + shift) / 2
        if steps > 2 and (values[-1] / values[min(dimensions, width) - 1]) ** (steps - 1) < 0.05:
            break
    # A vector counts by how far it stands out from the noise, which the last ones measure.
    standing = np.sqrt(values - 0.9 * values[-1]) / (values + shift) ** 0.25
    return basis[:, :dimensions] * standing[:dimensions].astype(np.float32)


def _orthonormal(
    walked: np.ndarray, basis: np.ndarray, shift: np.float32, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The left singular vectors and the singular values, largest first, of `walked` less `shift`
    times `basis`, with rows weighted. Both are overwritten."""

    def products(rows: slice) -> np.ndarray:
        walked[rows] -= shift * basis[rows]
        return ((walked[rows].T * weights[rows]) @ walked[rows]).astype(float)

    squares, axes = np.linalg.eigh(sum(_by_rows(products, len(basis))))
    values = np.sqrt(np.maximum(squares[::-1], 1e-6 * squares[-1] + 1e-30))
    rotation = (axes[:, ::-1] / values).astype(np.float32)
    _by_rows(lambda rows: np.matmul(walked[rows], rotation, out=basis[rows]), len(basis))
    return basis, values


def _by_rows(task: Callable[[slice], np.ndarray], N: int) -> list[np.ndarray]:
    chunks = [slice(first, first + _CHUNK) for first in range(0, N, _CHUNK)]
    return list(map_tasks(task, chunks, local=True))


@kernel
def _average_neighbours(
    way: int,
    vectors: np.ndarray,
    everyone: np.ndarray,
    degree: np.ndarray,
    means: np.ndarray,
    shard: Shard,
    first_node: int,
) -> None:
    _, node_start, _, tie_start, ties, weights = shard
    for node in range(len(node_start) - 1):
        own = np.uint64(first_node + node)
        for column in range(len(everyone)):
            means[own, column] = everyone[column]
        start, end = tie_start[node_start[node]], tie_start[node_start[node + 1]]
        for tie in range(np.uint64(start), np.uint64(end)):
            if ties[tie] & INCOMING == way:
                other = np.uint64(ties[tie] >> FLAG_BITS)
                weight = weights[tie]
                for column in range(len(everyone)):
                    means[own, column] += weight * vectors[other, column]
        share = np.float32(1) / degree[own]
        for column in range(len(everyone)):
            means[own, column] *= share


def cluster(points: np.ndarray, K: int, rng: np.random.Generator) -> np.ndarray:
    """k-means on the points' directions, since their lengths only reflect degree."""
    size = min(len(points), max(_FITTED_POINTS, 15 * K))
    sample = _directions(points[np.sort(rng.choice(len(points), size, replace=False))])
    centres = _spread_centres(sample, K, rng)
    for _ in range(10):
        members = (sample @ centres.T).argmax(1) == np.arange(K)[:, None]
        centres = _directions(members.astype(np.float32) @ sample)
    nearest = _by_rows(lambda rows: (points[rows] @ centres.T).argmax(1), len(points))
    return np.concatenate(nearest).astype(np.int32)


def _directions(points: np.ndarray) -> np.ndarray:
    return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-20)


def _spread_centres(points: np.ndarray, K: int, rng: np.random.Generator) -> np.ndarray:
    """Greedy k-means++: of a few far points, take the one that brings the rest nearest."""
    centres, distance = [], np.full(len(points), 2, np.float32)
    for _ in range(K):
        ladder = np.cumsum(distance, dtype=float)
        offered = points[np.searchsorted(ladder, rng.random(5) * ladder[-1])]
        distances = np.clip(1 - (points @ offered.T).T, 0, distance)
        best = distances.sum(1).argmin()
        centres.append(offered[best])
        distance = distances[best]
    return np.array(centres)


def spectral_labels(
    graph: Graph, K: int, rng: np.random.Generator, dimensions: int | None = None
) -> np.ndarray:
    """A label below K for each node."""
    return cluster(
        embed(graph, min(dimensions or K, _MOST_DIMENSIONS), rng), min(K, graph.size), rng
    )
