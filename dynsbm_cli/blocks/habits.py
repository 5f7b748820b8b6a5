"""Learning the model's scalars: how often labels change, and how much each tie counts."""

from functools import partial
from typing import NamedTuple

import numpy as np

from dynsbm_cli.blocks.model import CHANCES, EXCESS, EXCESS_ROOM, REDRAWS, Habits, Tally
from dynsbm_cli.network.network import Network
from dynsbm_cli.network.shards import KEPT, Shard
from dynsbm_cli.runtime.jit import kernel


class FirstHabits(NamedTuple):
    habits: Habits  # a guess
    repeats: float  # the `chance_repeats` from which `learn_trust` improves on it


def first_habits(network: Network) -> FirstHabits:
    repeats = _chance_repeats(network)
    # Ties repeat mostly inside blocks, so degrees alone understate the repeats due to chance.
    habits = Habits(freshness=_freshness(3 * repeats), weight_unit=weight_unit(network))
    return FirstHabits(habits, repeats)


def learn_hazard(habits: Habits, tally: Tally) -> Habits:
    if np.isinf(habits.hazard) or not tally.sums[CHANCES]:
        return habits
    redrawn = np.clip((tally.sums[REDRAWS] + 0.1) / (tally.sums[CHANCES] + 1), 1e-6, 0.95)
    return habits._replace(hazard=float(-np.log1p(-redrawn)))


def learn_trust(habits: Habits, tally: Tally, chance_repeats: float) -> Habits:
    """A kept tie counts by the share of kept ties that fresh draws would give anyway. Ties count
    less together by as much as a node's evidence varies more than independent ties' would."""
    ties = tally.pooled().block_ends()[0, 0].astype(float)
    mean_affinity = (ties**2 / (np.outer(ties.sum(1), ties.sum(0)) + 1e-9)).sum()
    return habits._replace(
        freshness=_freshness(chance_repeats * mean_affinity),
        dispersion=float(np.clip(tally.sums[EXCESS] / (tally.sums[EXCESS_ROOM] + 1), 0, 1)),
    )


def _freshness(by_chance: float) -> float:
    """A little is taken off: a stale tie points to the block that a mover has left."""
    return float(np.clip((by_chance - 0.05) / 0.95, 0, 1))


def _chance_repeats(network: Network) -> float:
    """The kept ties that degrees alone would give, over those observed."""
    products, kept = np.zeros(network.T), 0
    for more, more_kept in network.map_shards(_repeats):
        products[: len(more)] += more
        kept += more_kept
    ends = 2 * network.tie_counts + 1e-9
    by_chance = (products[1:] ** 2 / ends[1:] / ends[:-1]).sum() / (1 + network.directed)
    return float((by_chance + 1) / (kept + 1))


def _repeats(shard: Shard) -> tuple[np.ndarray, int]:
    products = np.zeros(shard.snapshot_of.max(initial=0) + 1)
    return products, _degree_products(shard, products)


@kernel
def _degree_products(shard: Shard, products: np.ndarray) -> int:
    """Add up each visit's degree times that in the snapshot before, and count the kept ties."""
    _, node_start, snapshot_of, start, ties, _ = shard
    for node in range(len(node_start) - 1):
        for v in range(node_start[node] + 1, node_start[node + 1]):
            if snapshot_of[v] == snapshot_of[v - 1] + 1:
                products[snapshot_of[v]] += (start[v + 1] - start[v]) * (start[v] - start[v - 1])
    kept = 0
    for tie in range(len(ties)):
        kept += ties[tie] & KEPT
    return kept


def weight_unit(network: Network) -> float:
    """The unit in which weights vary as much as counts would: their variance over their mean.

    Both are taken over all pairs, about what degrees predict, which matters in a dense network.
    """
    if network.weight_cap is None:
        return 1.0
    sums = np.full((3, network.T), 1e-30)
    for more in network.map_shards(partial(_weight_sums, network.T, network.weight_cap)):
        sums += more
    total, square, degree_square = sums
    predicted = ((degree_square / total) ** 2).sum() / (1 + network.directed)
    return float(max(square.sum() - predicted, square.sum() / 20) / total.sum())


def _weight_sums(T: int, cap: float, shard: Shard) -> np.ndarray:
    """3 × T: the weights, their squares, and the squares of their sums for each node."""
    weights = np.minimum(shard.weights, cap, dtype=float)
    degree, square = (
        np.diff(np.append(0, np.cumsum(x))[shard.tie_start]) for x in (weights, weights**2)
    )
    return np.array([np.bincount(shard.snapshot_of, x, T) for x in (degree, square, degree**2)])
