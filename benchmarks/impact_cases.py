"""Networks with known answers, for the calibration of `impact`, `resample` and `changes`."""

import importlib.util
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dynsbm_cli.blocks.fit import FitOptions, fit_blocks
from dynsbm_cli.blocks.simulate import draw_ties
from dynsbm_cli.evaluate.matching import match
from dynsbm_cli.network.build import network_of
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Network
from dynsbm_cli.tables.options import ReadOptions
from dynsbm_cli.tables.reading.edges import read_network
from dynsbm_cli.tables.reading.labels import read_labels


class Sample(NamedTuple):
    network: Network
    grouping: Grouping
    event: int
    p: np.ndarray | None = None  # T × K × K: the true rates
    counterfactual: np.ndarray | None = None

    def fitted(self, K=None):
        """The same with fitted labels, numbered as the true ones are where they can be."""
        K = K or self.grouping.K
        labels = fit_blocks(self.network, FitOptions(K)).labels
        cells = labels.astype(int) * K + self.grouping.labels % K
        names = match(np.bincount(cells.ravel(), minlength=K * K).reshape(K, K))
        grouping = Grouping.of_grid(names[labels].astype(np.int16), pa.array(range(K)), fitted=True)
        return self._replace(grouping=grouping)


@dataclass(frozen=True)
class Case:
    """Equal blocks whose log rates wander by 0.005 a step."""

    nodes: int = 300
    K: int = 2
    before: int = 19
    after: int = 11
    degree: float = 16.0
    contrast: float = 8.0
    survival: float = 0.0
    switch: float = 0.0
    swings: float = 0.0  # the sd of a shock to all blocks
    memory: float = 0.0  # the share of that shock which is left a step later
    trend: float = 0.0  # linear growth, as a share of the first rate
    weekend: float = 1.0
    volume: float = 1.0  # from the event on, every rate is multiplied by this
    inside: float = 1.0  # and the rate inside block 0 by this
    moved: float = 0.0  # the share of nodes that the event moves
    lineage: str = ""  # what happens to the last block at the event
    directed: bool = False

    def __call__(self, seed):
        rng, T = np.random.default_rng(seed), self.before + self.after
        labels = self._labels(rng, T)
        without = self._rates(rng, T)
        rates = without.copy()
        rates[self.before :] *= self.volume
        rates[self.before :, 0, 0] *= self.inside
        theta = np.ones(labels.shape)
        if self.lineage in ("birth", "end"):
            absent = (np.arange(T) < self.before) == (self.lineage == "birth")
            theta[absent[:, None] & (labels == self.K - 1)] = 0
        ties = draw_ties(labels, theta, rates, self.survival, rng, self.directed)
        network = network_of(ties, self.nodes, T, self.directed)
        grouping = Grouping.of_grid(labels, pa.array(range(self.K)), fitted=False)
        return Sample(network, grouping, self.before, self._density(rates), self._density(without))

    def _density(self, rates):
        """A fresh draw that lands on a surviving tie adds nothing, so lasting ties are fewer."""
        p = -np.expm1(-rates)
        for t in range(1, len(p)):
            survival = np.minimum(self.survival, rates[t] / rates[t - 1])
            p[t] = 1 - (1 - survival * p[t - 1]) * np.exp(survival * rates[t - 1] - rates[t])
        return p

    def _labels(self, rng, T):
        labels = np.tile(np.arange(self.nodes, dtype=np.int16) % self.K, (T, 1))
        for t in range(1, T):
            moves = rng.random(self.nodes) < self.switch + self.moved * (t == self.before)
            labels[t] = (labels[t - 1] + moves * rng.integers(1, self.K, self.nodes)) % self.K
        if self.lineage in ("split", "merge"):
            joined = (np.arange(T) < self.before) == (self.lineage == "split")
            labels[joined[:, None] & (labels == self.K - 1)] = 0
        return labels

    def _rates(self, rng, T):
        shape = 1 + (self.contrast - 1) * np.eye(self.K)
        walk = np.triu(rng.normal(0, 0.005, (T, self.K, self.K)).cumsum(0))
        shocks, days = rng.normal(0, self.swings, T), np.arange(T)
        for t in range(1, T):
            shocks[t] += self.memory * shocks[t - 1]
        shared = np.exp(shocks) * (1 + self.trend * days) * np.where(days % 7 > 4, self.weekend, 1)
        rates = shape * np.exp(walk + np.triu(walk, 1).transpose(0, 2, 1)) * shared[:, None, None]
        return rates * self.degree / self.nodes / shape.mean()


@dataclass(frozen=True)
class Planted:
    """A case of the shared folder's planted.py, read from its files."""

    shared: Path
    name: str
    nodes: int = 8000

    def __call__(self, seed):
        spec = importlib.util.spec_from_file_location("planted", self.shared / "tools/planted.py")
        spec.loader.exec_module(planted := importlib.util.module_from_spec(spec))
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            planted.write(replace(planted.CASES[self.name], nodes=self.nodes), folder, seed)
            network, _ = read_network([folder / "edges.parquet"], ReadOptions())
            truth = (np.load(folder / f"{rates}.npy") for rates in ("p", "counterfactual"))
            grouping = read_labels(folder / "truth.parquet", network).grouping
            return Sample(network, grouping, planted.EVENT_STEP - 1, *truth)


NO_EVENT = {
    "K = 10": Case(nodes=500, K=10),
    "small counts": Case(nodes=60, K=4, degree=1),
    "ties that persist": Case(survival=0.8),
    "shared swings, passing": Case(K=4, swings=0.15),
    "shared swings, fading": Case(K=4, swings=0.1, memory=0.7),
    "shared swings, lasting": Case(K=4, swings=0.05, memory=1),
    "steady trend of 1%": Case(trend=0.01),
    "steady trend of 10%": Case(trend=0.1, degree=8),
    "weekend cycle": Case(weekend=0.3),
    "8 snapshots before": Case(before=8),
    "8 before, ties persist, swings": Case(K=4, before=8, survival=0.8, swings=0.05, memory=0.7),
    "2% move at each step": Case(K=4, switch=0.02),
}
