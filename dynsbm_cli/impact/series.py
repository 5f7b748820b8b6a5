"""The series that are tested: each block pair's rate, the volume, the active nodes, the moves."""

from dataclasses import dataclass, fields, replace

import numpy as np

from dynsbm_cli.blocks.counts import BlockCounts, count_blocks
from dynsbm_cli.blocks.habits import weight_unit
from dynsbm_cli.blocks.trajectories import flows
from dynsbm_cli.network.grouping import Grouping
from dynsbm_cli.network.network import Network

PAIR, VOLUME, ACTIVE, SWITCH_RATE = "p", "volume", "active", "switch_rate"

_FEATHER = 1e-40  # a cap below every weight, which turns sums of weights into counts of ties
_FEWEST_SPELLS = 15
_LARGEST_LOT, _CELLS_PER_LOT = 2000, 1 << 19
_BLURRED_END = 1  # steps at either end in which a fit cannot tell a move from noise
_USUAL_GAP = 3  # a gap seen this often, like a weekend, is part of the rhythm


@dataclass(frozen=True)
class Series:
    """Counts that expect rate × `exposure`. The last axis of every array is the series."""

    measure: np.ndarray
    block_from: np.ndarray  # -1 for a measure of the whole network
    block_to: np.ndarray
    ceiling: np.ndarray  # the highest rate there can be
    counts: np.ndarray  # T × series, in units that vary about as Poisson counts do
    kept: np.ndarray  # T × series: the part carried over from the previous snapshot
    exposure: np.ndarray  # T × series; 0 where the snapshot says nothing

    def __len__(self) -> int:
        return len(self.measure)

    def __add__(self, other: "Series") -> "Series":
        names = [field.name for field in fields(self)]
        return Series(*(np.concatenate([vars(self)[n], vars(other)[n]], -1) for n in names))

    def take(self, which: np.ndarray | slice) -> "Series":
        return Series(*(array[..., which] for array in vars(self).values()))

    def during(self, snapshots: np.ndarray) -> "Series":
        """Blind to all but `snapshots`, a mask."""
        exposure = self.exposure * snapshots[:, None]
        seen = exposure > 0
        return replace(self, counts=self.counts * seen, kept=self.kept * seen, exposure=exposure)

    def parts(self, wanted: np.ndarray) -> list[np.ndarray]:
        """The numbers of the `wanted` series, in lots of like size, each small enough to fit."""
        order = np.flatnonzero(wanted)
        order = order[np.argsort(-self.counts.sum(0)[order], kind="stable")]
        lots = -(-len(order) // min(_LARGEST_LOT, _CELLS_PER_LOT // len(self.counts)))
        return np.array_split(order, lots) if lots else []

    def square(self, values: np.ndarray, directed: bool) -> np.ndarray:
        """The block pairs' `values` (… × series) as … × K × K."""
        pairs, K = np.flatnonzero(self.measure == PAIR), self.block_to.max() + 1
        cells = np.empty((K, K), np.intp)
        cells[self.block_from[pairs], self.block_to[pairs]] = pairs
        if not directed:
            cells[self.block_to[pairs], self.block_from[pairs]] = pairs
        return values[..., cells]

    @property
    def seen(self) -> np.ndarray:
        return self.exposure > 0

    @property
    def rate(self) -> np.ndarray:
        """Each series' rate over all its snapshots; NaN if it has none."""
        exposure = self.exposure.sum(0)
        return self.counts.sum(0) / np.where(exposure > 0, exposure, np.nan)

    @property
    def constant(self) -> np.ndarray:
        return (np.abs(self.counts - self.rate * self.exposure) < 1e-6).all(0)

    @property
    def scant(self) -> np.ndarray:
        """Whether there is too little to judge. A tie that lasts counts once."""
        spells = (self.counts - self.kept).sum(0) + self.kept.max(0)
        return spells < _FEWEST_SPELLS


@dataclass(frozen=True)
class Survey:
    """A network's series under one grouping."""

    series: Series  # the block pairs, then volume, active nodes and switch rate
    blocks: BlockCounts
    unit: float  # the weight that counts as one tie
    grouping: Grouping  # of the block pairs
    frozen: bool  # the block pairs ignore moves


def survey(
    network: Network,
    grouping: Grouping,
    members: np.ndarray | None = None,
) -> Survey:
    """Block pairs follow `members` (T × N) if given; moves always follow `grouping`."""
    held = (
        grouping if members is None else Grouping.of_grid(members, grouping.names, grouping.fitted)
    )
    blocks = count_blocks(network, held.labels, held.K)
    unit, each = weight_unit(network), np.ones(network.T)
    pairs = pair_series(blocks, network, unit)
    volume = pairs.counts.sum(1), pairs.kept.sum(1), each / unit
    if network.weight_cap:
        pairs = pair_series(blocks, network, _pair_units(network, held, pairs, unit))
    active = network.active() & (grouping.labels >= 0)
    stayed = np.append(0, np.count_nonzero(active[1:] & active[:-1], axis=1))
    series = (
        pairs
        + _single(VOLUME, np.inf, *volume)
        + _single(ACTIVE, network.N, blocks.active.sum(1), stayed, each)
        + _switch_series(network, grouping)
    )
    return Survey(series.during(network.timeline.testable), blocks, unit, held, members is not None)


def volume_doubt(volume_ratio: np.ndarray) -> np.ndarray:
    """The variance of a log rate that may follow a change of volume, in either direction.

    A fitted switch rate does: with fewer ties a fit misses more moves, or makes up more.
    """
    return np.log(np.maximum(volume_ratio, 1e-6)) ** 2


def pair_series(blocks: BlockCounts, network: Network, unit: np.ndarray | float = 1.0) -> Series:
    """One series for each block pair; undirected, a pair stands once."""
    K = blocks.sizes.shape[1]
    rows, columns = np.divmod(np.arange(K * K), K) if network.directed else np.triu_indices(K)
    ties, kept, pairs = (
        a[:, rows, columns] / unit for a in (blocks.ties, blocks.kept, blocks.pairs)
    )
    ceiling = np.full(len(rows), network.weight_cap or 1.0)
    return Series(np.full(len(rows), PAIR), rows, columns, ceiling, ties, kept, pairs)


def _pair_units(network: Network, grouping: Grouping, pairs: Series, unit: float) -> np.ndarray:
    """Each block pair's own unit: its mean weight, raised by the spread of weights inside pairs."""
    plain = replace(network, weight_cap=_FEATHER)
    ties = pair_series(count_blocks(plain, grouping.labels, grouping.K), plain, _FEATHER).counts
    weights = unit * pairs.counts.sum(0)
    means = np.where(weights > 0, weights / np.maximum(ties.sum(0), 1), unit)
    return means * max(unit * weights.sum() / (means @ weights + 1e-300), 1)


def _single(measure: str, ceiling: float, *paths: np.ndarray) -> Series:
    counts, kept, exposure = (np.asarray(path, float)[:, None] for path in paths)
    none = np.array([-1])
    return Series(np.array([measure]), none, none, np.array([ceiling]), counts, kept, exposure)


def _switch_series(network: Network, grouping: Grouping) -> Series:
    passed = flows(network, grouping.labels, grouping.K)
    could = np.append(0, passed.sum((1, 2)))
    moves = could - np.append(0, passed.trace(0, 1, 2))
    # Moves pile up over missing windows, and a partial snapshot blurs the step out of it too.
    gaps = np.diff(network.timeline.windows)
    usual = (gaps == 1) | (np.bincount(gaps)[gaps] >= _USUAL_GAP)
    could[1:] *= usual & network.timeline.testable[:-1]
    if grouping.fitted:
        could[: _BLURRED_END + 1] = could[-_BLURRED_END:] = 0
    return _single(SWITCH_RATE, 1, moves, 0 * moves, could)
