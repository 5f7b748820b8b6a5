"""The counts that are modelled over time, each with its exposure."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dynsbm_cli.blocks.paths.membership import Membership
from dynsbm_cli.blocks.paths.pairs import FEW_GROUPS, PairCounts
from dynsbm_cli.blocks.structural.calendar import Calendar

FEWEST = 15  # ties or moves in all, below which a series is not tested

_ACTIVITY_SPREAD = 0.1  # the least variance of people's relative activity; a walk learns the rest
_BATCH, _BATCH_CELLS = 1024, 1 << 15


@dataclass(frozen=True, eq=False)
class Series:
    """Each array is series × periods. A count expects its rate times its exposure."""

    counts: np.ndarray
    exposure: np.ndarray  # 0 where there is no count
    turnover: np.ndarray  # the variance that a change of members adds to a step of the log rate
    relative: bool = False  # to the rest of the network

    @classmethod
    def single(cls, counts: np.ndarray, exposure: np.ndarray | float = 1.0) -> Self:
        return cls(counts, np.full(counts.shape, exposure, float), np.zeros(counts.shape))

    def __len__(self) -> int:
        return len(self.counts)

    def __getitem__(self, some: np.ndarray | slice) -> Self:
        return type(self)(
            self.counts[some], self.exposure[some], self.turnover[some], self.relative
        )

    def during(self, periods: np.ndarray) -> Self:
        seen = periods & (self.exposure > 0)
        return replace(self, counts=self.counts * seen, exposure=self.exposure * seen)

    @property
    def rate(self) -> np.ndarray:
        """Series × 1: over all periods."""
        return ratio(self.counts.sum(1), self.exposure.sum(1))[:, None]


@dataclass(frozen=True, eq=False)
class PairSeries:
    """Makes the series of pairs of groups, a batch at a time."""

    counts: PairCounts
    calendar: Calendar
    unit: float  # the weight that counts as one tie
    turnover: np.ndarray  # K × periods: each group's part in `Series.turnover`

    @classmethod
    def of(cls, counts: PairCounts, calendar: Calendar, unit: float = 1.0) -> Self:
        sizes, flows = counts.members.sizes, counts.members.flows
        stayers, stay = np.zeros(sizes.shape), flows.block_from == flows.block_to
        stayers[flows.snapshot[stay], flows.block_to[stay]] = flows.nodes[stay]
        earlier = np.roll(sizes, 1, axis=0)
        # The variance of the difference between two overlapping groups' mean activity.
        changed = ratio(sizes + earlier - 2 * stayers, sizes * earlier)
        return cls(counts, calendar, unit, calendar.spread(_ACTIVITY_SPREAD * changed, 0))

    def __getitem__(self, pairs: np.ndarray) -> Series:
        counts, spread = self.counts, self.calendar.spread
        a, b = counts.block_from[pairs], counts.block_to[pairs]
        turnover = (self.turnover[a] + self.turnover[b]) * (1 + (a == b))[:, None]
        ties = spread(counts.paths(pairs), 0) / self.unit
        return Series(ties, spread(counts.possible(a, b)), turnover)

    def busy(self) -> np.ndarray:
        """The pairs with enough ties to test. Among many groups, these must outnumber the cells
        that they are spread over, or the cost would be snapshots × K²."""
        counts = self.counts
        fewest = max(FEWEST, counts.T / 2) if counts.K > FEW_GROUPS else FEWEST
        return np.flatnonzero(counts.totals >= fewest * self.unit)

    def batches(self, pairs: np.ndarray) -> list[np.ndarray]:
        """Pairs of like size, whose variances inform each other."""
        pairs = pairs[np.argsort(self.counts.totals[pairs], kind="stable")]
        size = np.clip(_BATCH_CELLS // len(self.calendar), 32, _BATCH)
        return np.array_split(pairs, -(-len(pairs) // size)) if pairs.size else []


@dataclass(frozen=True, eq=False)
class Rest:
    """The rest of the network as a control: its ties, against those that steady rates give."""

    ties: np.ndarray  # periods
    steady: np.ndarray
    possible: np.ndarray
    learnt_in: np.ndarray  # the periods that give the steady rates

    @classmethod
    def of(
        cls, pairs: PairSeries, controls: np.ndarray, apart: np.ndarray, learnt_in: np.ndarray
    ) -> Self:
        """Pairs in `controls` have their own rates, and all others share one, unless `apart`."""
        counts, spread = pairs.counts, pairs.calendar.spread
        others = np.stack([
            spread(np.bincount(counts.snapshot, counts.ties, counts.T), 0)[0] / pairs.unit,
            spread(counts.possible_overall())[0],
        ])  # fmt: skip
        parts = np.zeros((3, len(learnt_in)))
        for chosen in (apart, controls):
            for series in (pairs[batch] for batch in pairs.batches(chosen)):
                others -= series.counts.sum(0), series.exposure.sum(0)
                if chosen is controls:
                    parts += _parts(series, learnt_in).sum(1)
        parts += _parts(Series.single(*others[:, None].round(6)), learnt_in).sum(1)
        return cls(parts[0], parts[1], parts[2], learnt_in)

    def against(self, series: Series, is_control: np.ndarray) -> Series:
        """`series` with exposures that follow the other pairs' rate, so that its own is a ratio."""
        own = _parts(series, self.learnt_in) * is_control[:, None]
        whole = np.stack([self.ties, self.steady, self.possible])[:, None]
        ties, steady, possible = (whole - own).round(6)
        usual = ratio(steady @ self.learnt_in, possible @ self.learnt_in)[:, None]
        return replace(
            series, exposure=series.exposure * usual * ratio(ties, steady), relative=True
        )


def _parts(series: Series, learnt_in: np.ndarray) -> np.ndarray:
    rate = series.during(learnt_in).rate
    return np.stack([series.counts, rate * series.exposure, series.exposure]) * (rate > 0)


def tie_unit(counts: PairCounts, ties: float) -> float:
    """The mean weight of the network's `ties`, so that the weights' scale does not matter."""
    return counts.ties.sum() / ties or 1.0 if counts.ties.dtype.kind == "f" else 1.0


def move_series(members: Membership, calendar: Calendar, fitted: bool) -> Series:
    """Moves, among those who are present in a snapshot and the one before."""
    flows = members.flows
    could, moved = (
        calendar.spread(np.bincount(flows.snapshot, flows.nodes * chosen, len(members.sizes)), 0)
        for chosen in (1, flows.block_from != flows.block_to)
    )
    # Moves pile up over a rare gap, and an unusable snapshot blurs the step out of it.
    gaps = np.diff(calendar.windows)
    usual = (gaps == 1) | (np.bincount(gaps)[gaps] >= 3)
    could[:, 1:] *= usual & (calendar.usable & ~calendar.empty)[:-1]
    if fitted:  # a fit cannot tell a move in the first or last step from noise
        could[:, :2] = could[:, -1:] = 0
    return Series.single(moved, could).during(calendar.usable)


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """0 where `bottom` is not positive."""
    return top / np.where(bottom > 0, bottom, np.inf)
