"""Spectral clustering with perturbation (Amini et al. 2013) of a network of one snapshot."""

from collections import deque
from functools import partial

import numpy as np

from dynsbm_cli.network.network import Network
from dynsbm_cli.network.shards import FLAG_BITS, INCOMING, Shard
from dynsbm_cli.runtime.jit import kernel

_PERTURBATION = 0.25  # weak ties between all pairs add this share of the mean degree to each node
_POWER_STEPS = 8
_FITTED_POINTS = 8000  # k-means learns its centres from so many nodes, or more for a large K


def embed(graph: Network, dimensions: int, rng: np.random.Generator) -> np.ndarray:
    """N × dimensions: leading singular vectors of the perturbed, normalised adjacency matrix.

    Singular values ignore sign, so blocks that avoid themselves are found too. A direct solver
    would polish vectors of noise for most of its time; subspace iteration stops short of that.
    """
    ways = (0, INCOMING) if graph.directed else (0,)
    cap = np.float32(graph.weight_cap or 1)

    def neighbour_sums(vectors: np.ndarray, way: int) -> np.ndarray:
        sums = np.zeros_like(vectors)
        add = partial(_add_neighbours, way, cap, vectors, sums)
        deque(graph.map_shards(add, local=True), 0)  # each shard fills its own rows
        return sums

    ones = np.ones((graph.N, 1), np.float32)
    degrees = [neighbour_sums(ones, way) for way in ways]
    extra = np.float32(_PERTURBATION * max(degrees[0].mean(), 1e-9))
    scales = [1 / np.sqrt(degree + extra) for degree in degrees]

    def multiply(vectors: np.ndarray, way: int) -> np.ndarray:
        scaled = vectors * scales[-1 - way]
        sums = neighbour_sums(scaled, ways[way])
        sums += extra * scaled.mean(0)
        sums *= scales[way]
        return sums

    def square(vectors: np.ndarray) -> np.ndarray:
        both = [multiply(multiply(vectors, len(ways) - 1 - way), way) for way in range(len(ways))]
        return sum(both[1:], both[0])

    width = min(-(-(dimensions + 2) // 8) * 8, graph.N)
    basis = rng.standard_normal((graph.N, width), np.float32) / np.float32(np.sqrt(graph.N))
    shift = 0.0
    for _ in range(_POWER_STEPS):
        basis, values = _orthonormal(square(basis) - np.float32(shift) * basis)
        # Centring the unwanted eigenvalues on zero about doubles the speed of convergence.
        shift = (values[-1] + shift) / 2
    # A vector counts by how far it stands out from the noise, which the last ones measure.
    standing = np.sqrt(values - 0.9 * values[-1]) / (values + shift) ** 0.25
    return basis[:, :dimensions] * standing[:dimensions].astype(np.float32)


def _orthonormal(vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The left singular vectors and the singular values, largest first."""
    squares, rotation = np.linalg.eigh((vectors.T @ vectors).astype(float))
    values = np.sqrt(np.maximum(squares[::-1], 1e-6 * squares[-1] + 1e-30))
    return vectors @ (rotation[:, ::-1] / values).astype(np.float32), values


@kernel
def _add_neighbours(
    way: int, cap: np.float32, vectors: np.ndarray, sums: np.ndarray, shard: Shard
) -> None:
    first_node, node_start, _, visit_start, ties, weights = shard
    for node in range(len(node_start) - 1):
        own = np.uint64(first_node + node)
        start, end = visit_start[node_start[node]], visit_start[node_start[node + 1]]
        for tie in range(np.uint64(start), np.uint64(end)):
            if ties[tie] & INCOMING == way:
                other = np.uint64(ties[tie] >> FLAG_BITS)
                weight = min(weights[tie], cap) if len(weights) else np.float32(1)
                for column in range(vectors.shape[1]):
                    sums[own, column] += weight * vectors[other, column]


def cluster(points: np.ndarray, K: int, rng: np.random.Generator) -> np.ndarray:
    """k-means on the points' directions, since their lengths only reflect degree."""
    size = min(len(points), max(_FITTED_POINTS, 15 * K))
    sample = _directions(points[np.sort(rng.choice(len(points), size, replace=False))])
    centres = _spread_centres(sample, K, rng)
    for _ in range(10):
        members = (sample @ centres.T).argmax(1) == np.arange(K)[:, None]
        centres = _directions(members.astype(np.float32) @ sample)
    chunks = np.array_split(points, len(points) // _FITTED_POINTS + 1)
    return np.concatenate([(chunk @ centres.T).argmax(1) for chunk in chunks]).astype(np.int16)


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
    graph: Network, K: int, rng: np.random.Generator, dimensions: int | None = None
) -> np.ndarray:
    """N labels, -1 for a node with no tie. In a bipartite graph the sides share none of them,
    and so there may be more than K."""
    tied = np.flatnonzero(graph.active()[0])
    labels = np.full(graph.N, -1, np.int16)
    if len(tied):
        clusters = cluster(embed(graph, dimensions or K, rng)[tied], K, rng)
        sides = tied >= (graph.first_target or 0)
        labels[tied] = np.unique(clusters + K * sides, return_inverse=True)[1]
    return labels
