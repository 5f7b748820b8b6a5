"""Redraw a network like the real one at other rates, and refit it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from dynsbm_cli.blocks.counts import count_blocks
from dynsbm_cli.blocks.fit import FitOptions, fit_blocks
from dynsbm_cli.blocks.simulate import Snapshot, stream_ties
from dynsbm_cli.impact.series import Series, Survey, pair_series
from dynsbm_cli.network.build import build_network
from dynsbm_cli.network.network import Network, Ties
from dynsbm_cli.network.pooling import degrees

_DENSEST = 0.9  # a denser path is scaled down to this, so that it can be drawn
_THETA_LEVELS = 64


@dataclass(frozen=True)
class World:
    """What every redrawn network has in common with the real one."""

    frame: Network  # without ties
    labels: np.ndarray  # T × N
    refit_labels: bool
    degrees: np.ndarray  # N
    pairs: Series
    unit: float  # the weight that one redrawn tie stands for
    survival: np.ndarray  # block pairs
    saturation: np.ndarray  # rates, with the density and the chance of a repeat that each gives
    K: int

    def redraw(self, rates: np.ndarray, rng: np.random.Generator) -> Series:
        """The block pairs of a network drawn at `rates` (T × block pairs), after one sweep."""
        frame = self.frame
        ties = stream_ties(self._snapshots(rates), rng, frame.directed, frame.first_target)
        return self._refit(ties) if self.refit_labels else self._tally(ties)

    def _refit(self, ties: Iterator[Ties]) -> Series:
        frame, labels, rows = self.frame, self.labels, int(self.frame.tie_counts.sum())
        drawn = build_network(ties, rows, frame.ids, frame.timeline, frame.directed)
        drawn = replace(drawn, first_target=frame.first_target, present=frame.present)
        if drawn.tie_counts.any():
            options = FitOptions(self.K, iterations=1, relabel=False)
            labels = np.where(labels < 0, labels, fit_blocks(drawn, options, labels.clip(0)).labels)
        return pair_series(count_blocks(drawn, labels, self.K), drawn)

    def _tally(self, ties: Iterator[Ties]) -> Series:
        """Given labels need no sweep, so the ties are counted as they pass and never stored."""
        K, pairs = self.K, self.pairs
        cells = np.zeros((len(self.labels), K * K))
        for source, target, snapshot, _ in ties:
            for t in snapshot[:1]:
                labels = self.labels[t].astype(np.intp)
                cells[t] += np.bincount(labels.take(source) * K + labels.take(target), None, K * K)
        counts = cells[:, pairs.block_from * K + pairs.block_to]
        if not self.frame.directed:
            mirrored = cells[:, pairs.block_to * K + pairs.block_from]
            counts += mirrored * (pairs.block_from != pairs.block_to)
        kept = counts * pairs.kept.sum(0) / np.maximum(pairs.counts.sum(0), 1e-300)
        exposure, ceiling = pairs.exposure * self.unit, np.ones(len(pairs))
        return replace(pairs, counts=counts, kept=kept, exposure=exposure, ceiling=ceiling)

    def _snapshots(self, rates: np.ndarray) -> Iterator[Snapshot]:
        frame = self.frame
        density = np.nan_to_num(rates) / self.unit
        density /= np.maximum(density.max(0) / _DENSEST, 1)
        intensity = np.interp(density, self.saturation[1], self.saturation[0])
        survival = self.pairs.square(self.survival, frame.directed)
        for t, row in enumerate(intensity):
            labels = self.labels[t]
            labels = labels if frame.present is None else np.where(frame.present[t], labels, -1)
            theta = _relative_degrees(self.degrees, labels, frame.first_target)
            yield Snapshot(labels, theta, self.pairs.square(row, frame.directed), survival)


def world_of(network: Network, seen: Survey) -> World:
    grouping, labels, unit = seen.grouping, seen.grouping.labels, seen.unit
    pairs = pair_series(seen.blocks, network, unit)
    totals = degrees(network, range(network.T))
    saturation = _saturation(_relative_degrees(totals, labels[-1], network.first_target))
    repeated = pairs.kept[1:].sum(0) / np.maximum(pairs.counts[:-1].sum(0), 1e-300)
    by_chance = np.interp(np.nan_to_num(pairs.rate) / unit, saturation[1], saturation[2])
    survival = np.clip((repeated - by_chance) / (1 - by_chance + 1e-9), 0, 0.99)
    return World(
        replace(network, shards=(), attributes={}), labels, grouping.fitted and not seen.frozen,
        totals, pairs, unit, survival, saturation, grouping.K,
    )  # fmt: skip


def _relative_degrees(
    degrees: np.ndarray, labels: np.ndarray, first_target: int | None
) -> np.ndarray:
    """θ, with mean 1 in each block, and on each side of a bipartite network."""
    groups = 2 * (labels + 1) + (np.arange(len(labels)) < (first_target or 0))
    means = np.bincount(groups, degrees)[groups] / np.bincount(groups)[groups]
    return degrees / np.maximum(means, 1e-300)


def _saturation(theta: np.ndarray) -> np.ndarray:
    """Repeated draws make one tie, so hubs' pairs fill up and density lags behind the rate."""
    parts = np.array_split(np.sort(theta), min(len(theta), _THETA_LEVELS))
    levels = np.array([part.mean() for part in parts])
    rates = np.append(0, np.geomspace(1e-5, 10, 120))
    chances = -np.expm1(-np.outer(rates, np.outer(levels, levels)))
    density = chances.mean(1)
    return np.array([rates, density, (chances**2).mean(1) / np.maximum(density, 1e-300)])
