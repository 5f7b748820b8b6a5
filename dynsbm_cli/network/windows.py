"""Choosing the windows, and telling which of them are snapshots."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile

import numpy as np

from dynsbm_cli.network import limits
from dynsbm_cli.network.grid import DAY, WEEK, Clock, Grid, month_of, month_start
from dynsbm_cli.network.timeline import Tally, Timeline
from dynsbm_cli.runtime.tasks import map_tasks

Times = Sequence[Callable[[], tuple[np.ndarray, np.ndarray]]]
"""For each batch of rows, a function that gives ticks and the number of rows at each."""

_USUAL = (
    "1s",
    "10s",
    "1min",
    "10min",
    "30min",
    "1h",
    "1d",
    "1w",
    "1mo",
    "3mo",
    "1y",
    "10y",
    "100y",
)
_MOST_CHOSEN, _MOST_ON_OWN_GRID = 100, 500
_STRAY_SHARE = 0.02  # of the rows, at either end
_LONGEST_STRAY_GAP = 10_000  # windows; the rest of the gap is not listed
_PARTIAL_SPAN = 0.7  # of the median span of the other windows' rows
_MONDAY = 4 * DAY


@dataclass(frozen=True)
class Windowing:
    """The user's wishes, in ticks."""

    window: str | None = None
    origin: int | None = None
    start: int | None = None
    end: int | None = None
    empty_is_zero: bool = False


def cut_into_windows(times: Times, clock: Clock, wishes: Windowing) -> tuple[Timeline, str]:
    """The timeline, and whether its window was "given", the data's "own" or "chosen"."""
    grid, times, how = choose_grid(times, clock, wishes)
    return _timeline(grid, _tally(times, grid.index, limits.MAX_SNAPSHOTS), wishes), how


def joined_timeline(past: Timeline, later: Timeline, empty_is_zero: bool) -> Timeline:
    """As if the rows of both, which may overlap, had been read at once on the grid of `past`."""
    assert past.tally and later.tally
    clock, own = past.grid.clock, later.grid.clock
    scale = 1.0 if clock.calendar else 10.0 ** (clock.digits - own.digits)
    keys = np.union1d(past.tally.keys, later.tally.keys)
    rows, first, last = np.full((3, len(keys)), [[0], [np.inf], [-np.inf]])
    for tally, factor in ((past.tally, 1.0), (later.tally, scale)):
        at = np.searchsorted(keys, tally.keys)
        rows[at] = np.maximum(rows[at], tally.rows)
        first[at] = np.minimum(first[at], tally.first * factor)
        last[at] = np.maximum(last[at], tally.last * factor)
    windows = np.concatenate([line.grid.index(line.ticks) for line in (past, later)])
    start, end = past.grid.start(np.array([windows.min(), windows.max() + 1]))
    wishes = Windowing(start=start, end=end, empty_is_zero=empty_is_zero)
    return _timeline(past.grid, Tally(keys, rows, first, last), wishes)


def choose_grid(
    times: Times, clock: Clock, wishes: Windowing, span: np.ndarray | None = None
) -> tuple[Grid, Times, str]:
    """Also `times`, perhaps condensed. Ties that last may fill `span`: a first and a last tick."""
    given = Grid.parse(clock, wishes.window) if wishes.window else None
    distinct = _tally(times, lambda ticks: ticks, limits.MAX_SNAPSHOTS)
    own, regular = None, False
    if len(distinct.keys) <= limits.MAX_SNAPSHOTS:
        times = [lambda: (distinct.keys, distinct.rows)]
        own, regular = _own_grid(clock, distinct)
    first = min(map_tasks(lambda batch: int(batch()[0].min()), times, local=True))
    align = partial(_aligned, own=own, first=first, origin=wishes.origin)
    if given:
        return align(given), times, "given"
    if own and regular and (span is None or np.ptp(own.index(span)) < _MOST_ON_OWN_GRID):
        return align(own), times, "own"
    grids = list(map(align, _usual_grids(clock)))
    if span is None:
        return _finest_usual(times, grids), times, "chosen"
    few = (grid for grid in grids if np.ptp(grid.index(span)) < _MOST_CHOSEN)
    return next(few, grids[-1]), times, "chosen"


def _tally(times: Times, index: Callable[[np.ndarray], np.ndarray], most: int) -> Tally:
    """Stops early, incomplete, once there are more than `most` windows."""

    def count(batch: Callable, head: int | None = None) -> Tally:
        ticks, rows = (column[:head] for column in batch())
        return _merged(Tally(index(ticks), rows, ticks, ticks))

    total = count(times[0], 4 * most)
    if len(total.keys) > most:
        return total
    for number, part in enumerate(map_tasks(count, times, local=True)):
        total = _merged(Tally(*map(np.append, total, part, strict=True))) if number else part
        if len(total.keys) > most:
            break
    return total


def _merged(tally: Tally) -> Tally:
    """One entry for each key, in order."""
    low, high = tally.keys.min(), tally.keys.max()
    if high - low < 4 * len(tally.keys):
        keys, slots = np.arange(low, high + 1), tally.keys - low
    else:
        keys, slots = np.unique(tally.keys, return_inverse=True)
    rows = np.bincount(slots, tally.rows, len(keys))
    first, last = (np.full(len(keys), bound) for bound in (1 << 62, -1 << 62))
    np.minimum.at(first, slots, tally.first)
    np.maximum.at(last, slots, tally.last)
    return Tally(*(column[rows > 0] for column in (keys, rows, first, last)))


def _core(tally: Tally) -> slice:
    """All but the strays: few rows, further from the rest than the rest is long."""
    keys, running = tally.keys, np.cumsum(tally.rows)
    few = max(_STRAY_SHARE * running[-1], running[-1] >= 20)
    low = int(np.searchsorted(running, few, "right"))
    high = int(np.searchsorted(running, running[-1] - few))
    gaps = np.diff(keys)
    usual_gap = gaps[low:high].min() if low < high else 1
    far = np.flatnonzero(gaps > max(keys[high] - keys[low], 10 * int(usual_gap)))
    return slice(far[far < low].max(initial=-1) + 1, far[far >= high].min(initial=len(gaps)) + 1)


def _own_grid(clock: Clock, distinct: Tally) -> tuple[Grid | None, bool]:
    """The coarsest grid that the times lie on, and whether it should give the snapshots."""
    usual = distinct.keys[_core(distinct)]
    ticks = usual if len(usual) > 1 else distinct.keys
    if len(ticks) < 2:
        return None, False
    wall, origin = clock.wall(ticks), int(ticks[0])
    grid = Grid(clock, int(np.gcd.reduce(np.diff(wall))) or 1, origin=origin)
    if clock.calendar and grid.step % DAY == 0:
        months = month_of(wall)
        stride = int(np.gcd.reduce(np.diff(months)))
        if np.ptp(wall - month_start(months)) == 0:
            grid = Grid(clock, months=stride, origin=origin)
        elif np.ptp(month_start(months + 1) - wall) == 0 and month_of(wall + DAY)[0] > months[0]:
            grid = _aligned(Grid(clock, months=stride), None, origin, None)  # months' last days
    fill = len(ticks) / (np.ptp(grid.index(ticks[[0, -1]])) + 1)
    dates = clock.calendar and bool(grid.months or grid.step % DAY == 0)
    steps = not clock.calendar and grid.step == 10**clock.digits
    if len(ticks) <= _MOST_ON_OWN_GRID:
        return grid, dates or fill >= 0.1
    return grid, (dates or steps) and fill > 0.5


def _aligned(grid: Grid, own: Grid | None, first: int, origin: int | None) -> Grid:
    """`grid` through the given origin, or on the data's own grid, or on calendar boundaries."""
    clock = grid.clock
    if origin is None and own and _has_spacing(own, grid):
        origin = own.origin
    elif origin is None and clock.calendar:
        wall = clock.wall(np.array([first]))
        if grid.months:
            wall = month_start(month_of(wall) // grid.months * grid.months)
        else:
            wall = wall - ((wall - _MONDAY) % WEEK if grid.step % WEEK == 0 else wall % DAY)
        origin = int(clock.instant(wall)[0])
    elif origin is None:
        origin = first if first == 10**clock.digits else 0  # steps counted from 1
    return replace(grid, origin=origin)


def _has_spacing(own: Grid, grid: Grid) -> bool:
    if own.months and grid.months:
        return own.months % grid.months == 0
    return not grid.months and (DAY if own.months else own.step) % grid.step == 0


def _usual_grids(clock: Clock) -> Iterator[Grid]:
    if clock.calendar:
        return (Grid.parse(clock, window) for window in _USUAL)
    return (Grid(clock, digit * 10**power) for power in range(18) for digit in (1, 2, 5))


def _finest_usual(times: Times, grids: list[Grid]) -> Grid:
    """The finest with few enough snapshots."""
    for number, grid in enumerate(grids):
        tally = _tally(times, grid.index, _MOST_CHOSEN)
        few = len(tally.keys) <= _MOST_CHOSEN
        if few and np.ptp(tally.keys[_core(tally)]) < limits.MAX_WINDOWS:
            return _coarsest_alike(tally, grids[number:])
    return grids[-1]


def _coarsest_alike(tally: Tally, grids: list[Grid]) -> Grid:
    """A job that logs once a day should get days, not seconds that are nearly all empty."""
    clock, snapshots = grids[0].clock, len(tally.keys)
    ends = np.append(tally.first, tally.last)
    # Numbers coarsen only up to whole ones, and a lone snapshot only up to a day.
    longest = 10**clock.digits if not clock.calendar else DAY if snapshots == 1 else None

    def alike(grid: Grid) -> bool:
        too_long = longest and (grid.months or grid.step > longest)
        return not too_long and len(np.unique(grid.index(ends))) == snapshots

    return [grids[0], *takewhile(alike, grids[1:])][-1]


def _timeline(grid: Grid, tally: Tally, wishes: Windowing) -> Timeline:
    core, keys = _core(tally), tally.keys
    low, high = int(keys[core][0]), int(keys[core][-1])
    status = np.full(len(keys), "stray", "U8")
    status[core] = np.where(_partial(tally.last[core] - tally.first[core]), "partial", "observed")
    if wishes.empty_is_zero:
        if wishes.start is not None and core.start == 0:
            low = int(grid.index(np.array([wishes.start]))[0])
        if wishes.end is not None and core.stop == len(keys):
            high = max(high, int(grid.index(np.array([wishes.end]))[0]) - 1)
        limits.check_windows(grid.window, high - low + 1, high - low + 1)
        filled = np.union1d(keys, np.arange(low, high + 1))
        status, known = np.full(len(filled), "observed", "U8"), status
        status[np.searchsorted(filled, keys)] = known
        keys = filled
    gaps = np.diff(keys, append=keys[-1] + 1)
    gaps = np.where((keys < low) | (keys >= high), np.minimum(gaps, _LONGEST_STRAY_GAP), gaps)
    limits.check_windows(grid.window, len(keys), int(gaps.sum()))
    windows = np.cumsum(gaps) - gaps
    starts = grid.start(np.repeat(keys - windows, gaps) + np.arange(gaps.sum()))
    return Timeline(grid.clock.array(starts), windows, status, grid.seconds, grid, tally)


def _partial(spans: np.ndarray) -> np.ndarray:
    """Whether each window is a first or last one whose rows cover little of it."""
    partial = np.zeros(len(spans), bool)
    for end in (0, -1) if len(spans) > 1 else ():
        partial[end] = spans[end] < _PARTIAL_SPAN * np.median(np.delete(spans, end))
    return partial
