"""Windows of time, and which of them are snapshots."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dynsbm_cli.network.grid import Grid
from dynsbm_cli.network.ids import take


class Tally(NamedTuple):
    """For each window that has rows: its index, its rows, and its first and last tick."""

    keys: np.ndarray
    rows: np.ndarray
    first: np.ndarray
    last: np.ndarray


@dataclass(frozen=True)
class Timeline:
    """Models see T snapshots. An empty window is no snapshot, but it keeps its place in time."""

    starts: pa.Array  # of every window, empty ones too: timestamps or numbers
    windows: np.ndarray  # T: the window of each snapshot, rising
    status: np.ndarray  # T: "observed", or "partial" or "stray", which tests leave out
    seconds: float | None = None  # a window's usual length, for calendar times
    grid: Grid = field(default_factory=Grid)
    tally: Tally | None = None  # from which the status follows

    @classmethod
    def steps(cls, T: int) -> Timeline:
        """Snapshots numbered 1 to T."""
        return cls(pa.array(np.arange(1, T + 1)), np.arange(T), np.full(T, "observed"))

    def __len__(self) -> int:
        return len(self.windows)

    @property
    def times(self) -> pa.Array:
        """The start of each snapshot."""
        return take(self.starts, self.windows)

    @property
    def ticks(self) -> np.ndarray:
        """The start of each snapshot, in the clock's ticks."""
        times = self.times.to_numpy()
        if times.dtype.kind == "M":
            return times.astype("M8[us]").view(np.int64)
        return self.grid.clock.scaled(times)

    @property
    def testable(self) -> np.ndarray:
        return self.status == "observed"

    @cached_property
    def elapsed(self) -> np.ndarray:
        """T: windows since the first snapshot, where a stray date's distance counts as one."""
        stray = self.status == "stray"
        gaps = np.where(stray[1:] | stray[:-1], 1, np.diff(self.windows))
        return np.concatenate([[0], np.cumsum(gaps)]).astype(np.int64)

    def name(self, snapshot: int) -> str:
        """A snapshot's start, for messages."""
        return self.grid.clock.text(self.ticks[snapshot])

    def following(self, count: int) -> pa.Array:
        """The starts of the windows after the last snapshot."""
        grid = self.grid
        return grid.clock.array(grid.start(grid.index(self.ticks[-1:]) + 1 + np.arange(count)))

    def window_name(self, window: int) -> str:
        """Any window's start, for messages."""
        return replace(self, windows=np.array([window])).name(0)

    def ends(self, windows: np.ndarray) -> pa.Array:
        """The time at which each of `windows` is over."""
        numbers = self.grid.index(replace(self, windows=windows).ticks)
        return self.grid.clock.array(self.grid.start(numbers + 1))

    def window_of(self, ticks: np.ndarray) -> np.ndarray:
        """The window that holds each tick: -1 before the first, `len(starts)` after the last."""
        known = self.grid.index(replace(self, windows=np.arange(len(self.starts))).ticks)
        return np.searchsorted(np.append(known, known[-1] + 1), self.grid.index(ticks), "right") - 1

    def first_from(self, ticks: np.ndarray) -> np.ndarray:
        """The snapshot that holds each tick, or else the next one; T if there is none."""
        return np.searchsorted(self.grid.index(self.ticks), self.grid.index(ticks))
