"""The windows that a test looks at, and what is known of them besides the ties."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from dynsbm_cli.network.timeline import Timeline
from dynsbm_cli.runtime.errors import InputError

SHORTEST_PAST = 6  # snapshots that a trend and its noise need

_CYCLES = (86_400, 604_800, 31_556_952)  # a day, a week and a year, in seconds


class Controls(NamedTuple):
    """Other series that move with the network, and that no event touches."""

    windows: np.ndarray  # of each row; -1 is outside the data
    values: np.ndarray  # rows × series, NaN where missing


class Background(NamedTuple):
    """What the user says of the time around the ties."""

    season: float | None = None  # in windows; 0 for none, None for the calendar's cycles
    excluded: Sequence[range] = ()  # of windows
    controls: Controls | None = None


@dataclass(frozen=True, eq=False)
class Calendar:
    """A *period* is a snapshot, or an empty window that counts as zero."""

    windows: np.ndarray  # of each period, rising
    snapshot: np.ndarray  # its snapshot or, if it is empty, the one before
    empty: np.ndarray
    usable: np.ndarray  # whole, not excluded, and with every control
    controls: np.ndarray  # periods × series, in units in which a coefficient of 1 is large
    cycles: tuple[float, ...]  # lengths in windows, rising

    @classmethod
    def of(
        cls,
        timeline: Timeline,
        background: Background,
        event: int | None = None,
        fewest: int = SHORTEST_PAST,
    ) -> Self:
        """`event` is the first window that one affects. Raises if too few come before it."""
        snapshots = timeline.windows
        before = snapshots < (snapshots[-1] + 1 if event is None else event)
        past = snapshots[timeline.testable & before]
        cycles = _cycles(past, timeline.seconds, background.season) if past.size else ()
        windows = snapshots
        if event is not None and past.size:
            last = snapshots[timeline.status != "stray"][-1]
            windows = np.union1d(snapshots, _zeros(snapshots, past, event, last, cycles))
        snapshot = np.searchsorted(snapshots, windows, "right") - 1
        empty = snapshots[snapshot] != windows
        usable = timeline.testable[snapshot] | empty
        for span in background.excluded:
            usable &= (windows < span.start) | (windows >= span.stop)
        controls = _by_period(background.controls, windows)
        usable &= ~np.isnan(controls).any(1)
        if (count := np.count_nonzero(usable & before[snapshot] & ~empty)) < fewest:
            when = (
                "are in the data" if event is None else f"come before {timeline.window_name(event)}"
            )
            lacking = " that have every control" if background.controls else ""
            raise InputError(
                f"Too few whole snapshots{lacking} {when}: {count}, where a trend and its noise "
                f"need {fewest}; give a longer history or a narrower --window."
            )
        return cls(windows, snapshot, empty, usable, _scaled(controls, usable), cycles)

    def __len__(self) -> int:
        return len(self.windows)

    def spread(self, by_snapshot: np.ndarray, empty: float | None = None) -> np.ndarray:
        """T × series as series × periods. Empty windows take `empty`, or else the value before."""
        values = by_snapshot.reshape(len(by_snapshot), -1).T[:, self.snapshot].astype(float)
        if empty is not None:
            values[:, self.empty] = empty
        return values

    def without(self, periods: np.ndarray) -> Self:
        return replace(self, usable=self.usable & ~periods)


def _cycles(past: np.ndarray, seconds: float | None, season: float | None) -> tuple[float, ...]:
    """The cycles that the past holds twice."""
    span = np.ptp(past) + 1
    if season is None:
        # The days off that end the second cycle may be empty, and so no snapshots.
        off = np.diff(past).max(initial=1) - 1
        lengths = (cycle / seconds for cycle in _CYCLES if seconds)
        return tuple(n for n in lengths if 2 <= n <= (span + min(off, n / 2)) / 2)
    if season and not 2 <= season <= span / 2:
        raise InputError(
            f"--season is {season:g} windows, but a cycle must last 2 windows or more and fit "
            f"twice into the {span:,} that it is learnt from; shorten it, or use "
            "--season 0 for none."
        )
    return (season,) if season else ()


def _zeros(
    snapshots: np.ndarray, past: np.ndarray, event: int, last: int, cycles: tuple[float, ...]
) -> np.ndarray:
    """The empty windows from `event` on that are unlike the past's gaps."""
    windows = np.arange(past[0], last)
    empty, before = ~np.isin(windows, snapshots), windows < event
    for cycle in cycles:
        phase = (windows % cycle).astype(int)
        # Nights and weekends are empty in most cycles.
        regular = np.bincount(phase, before * (2 * empty - 1))[phase] > 0
        windows, empty, before = windows[~regular], empty[~regular], before[~regular]
    run = 2 * np.cumsum(~empty) + ~before
    length = np.bincount(run, empty)[run] * empty
    return windows[~before & (length > 2 * length[before].max(initial=0))]


def _by_period(controls: Controls | None, windows: np.ndarray) -> np.ndarray:
    """The mean of each control in each window."""
    if controls is None:
        return np.empty((len(windows), 0))
    period = np.searchsorted(windows, controls.windows).clip(max=len(windows) - 1)
    known = ~np.isnan(controls.values) & (windows[period] == controls.windows)[:, None]
    sums, counts = np.zeros((2, len(windows), known.shape[1]))
    np.add.at(sums, period, np.where(known, controls.values, 0))
    np.add.at(counts, period, known)
    return sums / np.where(counts > 0, counts, np.nan)


def _scaled(controls: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Each control in units of its range; a positive one by its logarithm, as rates are."""
    scaled = np.zeros(controls.shape)
    for values, column in zip(controls[usable].T, scaled.T, strict=True):
        values = np.log(values) if values.min() > 0 else values
        column[usable] = (values - values.mean()) / (np.ptp(values) or 1)
    return scaled
