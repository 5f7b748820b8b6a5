"""Small networks with known groups, and the labels of their node-times."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dynsbm_cli.blocks.fit import FitOptions, fit_blocks
from dynsbm_cli.blocks.scenario import Scenario, plant
from dynsbm_cli.evaluate.agreement import nmi
from dynsbm_cli.network.build import build_network, network_of
from dynsbm_cli.network.network import Network, Ties
from dynsbm_cli.network.timeline import Timeline


class Planted(NamedTuple):
    network: Network
    grid: np.ndarray  # T × N labels

    @property
    def node_times(self):
        shards = [shard.load() for shard in self.network.shards]
        node = np.concatenate([shard.node_of() for shard in shards])
        return node, np.concatenate([shard.snapshot_of for shard in shards])

    @property
    def truth(self):
        return self.grid[self.node_times[::-1]]

    def fit(self, K=None, start=None, **options):
        return fit_blocks(self.network, FitOptions(K, **options), start)

    def labels(self, grouping):
        return grouping.at(*self.node_times)

    def accuracy(self, K=None, **options):
        return nmi(self.truth, self.labels(self.fit(K, **options).grouping))


def simulated(seed=11, **settings):
    scenario = Scenario(**settings)
    labels, batches = plant(scenario, seed)
    ids, timeline = pa.array(np.arange(scenario.nodes)), Timeline.steps(scenario.snapshots)
    network = build_network(batches, 1, ids, timeline, scenario.directed)
    if scenario.bipartite:
        network = replace(network, first_target=scenario.nodes // 2)
    return Planted(network, labels)


def teams(*sizes):
    return np.repeat(np.arange(len(sizes)), sizes)


def from_chances(chances, grid, rng, weights=None):
    """`chances` is T × N × N, and `weights` makes one for each tie from its snapshot and ends."""
    t, i, j = np.nonzero(np.triu(rng.random(chances.shape) < chances, 1))
    ties = Ties(i, j, t, weights and weights(t, i, j))
    return Planted(network_of(ties, *grid.shape[::-1]), grid)


def from_teams(history, inside=0.4, between=0.03, seed=0, weights=None):
    """`history` has everyone's team in each snapshot; -1 is absent."""
    grid = np.array(history)
    present = (grid[:, :, None] >= 0) & (grid[:, None] >= 0)
    chances = np.where(grid[:, :, None] == grid[:, None], inside, between) * present
    return from_chances(chances, grid, np.random.default_rng(seed), weights)
