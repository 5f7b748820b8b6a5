"""Networks drawn from a working model alone, which knows nothing of the step before."""

from collections.abc import Iterator

import numpy as np

from dynsbm_cli.blocks.simulate import draw_ties
from dynsbm_cli.runtime.jit import bare_kernel
from dynsbm_cli.thergm.clusters.latent import LatentFit
from dynsbm_cli.thergm.clusters.placing import Space, tie_log_odds
from dynsbm_cli.thergm.ergm.pairs import distinct
from dynsbm_cli.thergm.ergm.statistics import TermArrays
from dynsbm_cli.thergm.ergm.transitions import Snapshot, places_by

_CHUNK_PAIRS = 1_000_000


def latent_draws(
    fit: LatentFit, t: int, labels: np.ndarray, directed: bool, count: int, rng: np.random.Generator
) -> Iterator[Snapshot]:
    """One pass over the pairs of active nodes serves all `count` draws.

    Poisson hits fall along the pairs' hazards laid end to end, and each goes to a random draw.
    """
    node_times = np.flatnonzero((fit.time == t) & (labels[fit.node] >= 0))
    nodes, found = fit.node[node_times], [np.empty(0, np.int64)]
    rows = max(_CHUNK_PAIRS // max(len(node_times), 1), 1)
    for first in range(0, len(node_times), rows):
        others = node_times[first + 1 :]
        ladder = np.empty((min(rows, len(node_times) - first), len(others)))
        x = np.empty(len(fit.space.effects))
        total = _stack_hazards(fit.space, fit.covariates, fit.node, node_times[first:], x, ladder)
        hits = np.sort(rng.uniform(0, total, rng.poisson(total * count * (1 + directed))))
        row, column = np.divmod(np.searchsorted(ladder.ravel(), hits), max(len(others), 1))
        ends = np.array([nodes[first + row], nodes[first + 1 + column]], np.int64)
        i, j = np.where(directed & (rng.random(len(hits)) < 0.5), ends[::-1], ends)
        found.append(i * len(labels) + j)
    keys = np.concatenate(found)
    for own in places_by(rng.integers(count, size=len(keys)), count):
        yield Snapshot(labels, *np.divmod(distinct(keys[own]), len(labels)))


@bare_kernel
def _stack_hazards(
    space: Space,
    covariates: TermArrays,
    node: np.ndarray,
    node_times: np.ndarray,
    x: np.ndarray,
    ladder: np.ndarray,
) -> float:
    """Running sums over each row's later node-times."""
    total = 0.0
    for row in range(len(ladder)):
        own = node_times[row]
        for column in range(ladder.shape[1]):
            if column >= row:
                point, other = space.positions[own], node_times[column + 1]
                log_odds, _ = tie_log_odds(space, covariates, node, own, other, point, x)
                total += np.log1p(np.exp(min(log_odds, 10.0)))
            ladder[row, column] = total
    return total


def degree_parameters(snapshots: list[Snapshot]) -> np.ndarray:
    """N: each node's ties over those of an average member of its clusters."""
    own, usual = np.zeros((2, len(snapshots[0].labels)))
    for labels, source, target in snapshots:
        degrees = np.bincount(np.append(source, target), minlength=len(labels))
        own += degrees
        usual += np.bincount(labels + 1, degrees)[labels + 1] / np.bincount(labels + 1)[labels + 1]
    return own / np.maximum(usual, 1e-12)


def block_draws(
    snapshot: Snapshot, theta: np.ndarray, directed: bool, count: int, rng: np.random.Generator
) -> Iterator[Snapshot]:
    """From the degree-corrected block model, at the snapshot's own rates."""
    labels, source, target = snapshot
    K, theta = max(int(labels.max()), 0) + 1, theta * (labels >= 0)
    ties = np.zeros((K, K))
    np.add.at(ties, (labels[source], labels[target]), 1)
    mass, own = (np.bincount(np.maximum(labels, 0), theta**power, K) for power in (1, 2))
    pairs = np.maximum(np.outer(mass, mass) - np.diag(own), 1e-9)
    rates = -np.log1p(-np.minimum((ties if directed else ties + ties.T) / pairs, 0.99))
    for _ in range(count):
        yield Snapshot(labels, *draw_ties(labels[None], theta, rates[None], 0.0, rng, directed)[:2])
