"""Time zones for vectors of ticks. Arrow's need the system's zone files; Python brings its own."""

from bisect import bisect_left
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache
from zoneinfo import ZoneInfo

import numpy as np

_SECOND, _DAY = 1_000_000, 86_400  # in ticks, and in seconds
_YEAR = 366 * _DAY  # offsets are looked up this many seconds at a time
_KNOWN = -1_900, 8_000  # such years from 1970 that Python can name


def zone_named(name: str) -> tzinfo:
    """As Europe/Paris or +01:00."""
    offset = datetime.strptime(name, "%z").tzinfo if name[0] in "+-" else None
    return offset or ZoneInfo(name)


def to_wall(ticks: np.ndarray, zone: str) -> np.ndarray:
    """What the zone's clocks show at `ticks`."""
    since, offset = _periods(ticks, zone)
    return ticks + offset[np.searchsorted(since[1:], ticks, "right")]


def from_wall(wall: np.ndarray, zone: str) -> np.ndarray:
    """The first tick at which the zone's clocks reach `wall`."""
    since, offset = _periods(wall, zone)
    period = np.searchsorted(since[1:] + offset[:-1], wall, "right")
    return np.maximum(wall - offset[period], since[period])


def _periods(ticks: np.ndarray, zone: str) -> tuple[np.ndarray, np.ndarray]:
    """The start and the offset of each period between clock changes, around `ticks`."""
    years = np.clip(ticks // (_YEAR * _SECOND), *_KNOWN) - _KNOWN[0]
    seen = np.flatnonzero(np.bincount(years.ravel())) + _KNOWN[0] if ticks.size else [0]
    around = sorted({int(year) + step for year in seen for step in (-1, 0, 1)})
    since, offset = np.array([it for year in around for it in _changes(zone, year)]).T * _SECOND
    since[0] = np.iinfo(np.int64).min
    return since, offset


@cache
def _changes(zone: str, year: int) -> list[tuple[int, int]]:
    """In seconds: the year's start and each change in it, with the offset from then on."""
    rules, epoch = zone_named(zone), datetime(1970, 1, 1, tzinfo=UTC)

    def offset(second: int) -> int:
        local = (epoch + timedelta(seconds=second)).astimezone(rules)
        return int((local.utcoffset() or timedelta()).total_seconds())

    found = [(year * _YEAR, offset(year * _YEAR))]
    for day in range(year * _YEAR, (year + 1) * _YEAR, _DAY):
        if (after := offset(day + _DAY)) != found[-1][1]:
            seconds = range(day, day + _DAY)
            change = bisect_left(seconds, True, key=lambda at: offset(at) != found[-1][1])
            found.append((day + change, after))
    return found
