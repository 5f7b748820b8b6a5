"""Rows that stand for several ties: those with lists of ids, and ties that last."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from dynsbm_cli.network.grid import Clock, Grid
from dynsbm_cli.network.limits import check_durations, check_lists, check_windows
from dynsbm_cli.network.windows import Windowing, choose_grid
from dynsbm_cli.runtime.errors import InputError

ONGOING = 1 << 62  # the end of a tie that has not ended
_AT_ONCE = 1 << 20  # ties


def cross_pairs(sources: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, ...]:
    """Given each row's number of both: each tie's row, and its places among all rows' ids."""
    counts = sources.astype(np.int64) * targets
    check_lists(int(counts.sum()), len(counts))
    row, turn = _repeated(counts)
    source, target = np.divmod(turn, targets.astype(np.int32)[row])
    source += _starts(sources)[row]
    target += _starts(targets)[row]
    return row, source, target


def within_range(
    onset: np.ndarray, end: np.ndarray, clock: Clock, wishes: Windowing
) -> tuple[np.ndarray, ...]:
    """The rows that touch the wished range, and their onsets and ends cut down to it."""
    for row in np.flatnonzero(end < onset)[:1]:
        raise InputError(
            f"A tie that begins at {clock.text(onset[row])} ends before that, at "
            f"{clock.text(end[row])}; mend its row, or give --until none to ignore the ends."
        )
    low = -ONGOING if wishes.start is None else wishes.start
    high = ONGOING if wishes.end is None else wishes.end
    rows = np.flatnonzero(((onset >= low) | (end > low)) & (onset < high))
    return rows, np.maximum(onset[rows], low), np.minimum(end[rows], high)


def grid_of_durations(
    onsets: Sequence[np.ndarray], ends: Sequence[np.ndarray], clock: Clock, wishes: Windowing
) -> tuple[Grid, list[np.ndarray], str]:
    """The windows; the ends, with `ONGOING` at the end of the data; and how the window was set."""
    known = [part for part in (*onsets, *(end[end < ONGOING] for end in ends)) if len(part)]
    last = max(
        int(part.max(initial=-ONGOING)) for part in (*onsets, *(e[e < ONGOING] - 1 for e in ends))
    )
    span = np.array([min(part.min() for part in known), last])
    times = [partial(lambda ticks: (ticks, np.ones(len(ticks))), part) for part in known]
    grid, _, how = choose_grid(times, clock, wishes, span)
    closed = [np.minimum(end, last + 1) for end in ends]
    counts = [_windows_covered(grid, *pair) for pair in zip(onsets, closed, strict=True)]
    check_windows(grid.window, max(int(count.max(initial=0)) for count in counts), 0)
    check_durations(sum(int(count.sum()) for count in counts), sum(map(len, counts)), grid.window)
    return grid, closed, how


def in_each_window(
    grid: Grid, onset: np.ndarray, end: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """In batches, a tie's row and a window's first tick, for each window that it lasts into."""
    counts = _windows_covered(grid, onset, end)
    cuts = np.flatnonzero(np.diff(np.cumsum(counts) // _AT_ONCE)) + 1
    for rows in np.split(np.arange(len(counts)), cuts) if len(counts) else ():
        row, turn = _repeated(counts[rows])
        yield rows[row], grid.start(grid.index(onset[rows])[row] + turn)


def _windows_covered(grid: Grid, onset: np.ndarray, end: np.ndarray) -> np.ndarray:
    """A tie that ends as it begins has one."""
    return grid.index(np.maximum(end - 1, onset)) - grid.index(onset) + 1


def _repeated(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each position as often as its count, and which of its turns that is."""
    row = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    return row, np.arange(len(row), dtype=np.int32) - _starts(counts)[row]


def _starts(counts: np.ndarray) -> np.ndarray:
    return (np.cumsum(counts) - counts).astype(np.int32)
