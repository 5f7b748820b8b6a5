"""Times as whole ticks, and the regular grid of windows that they fall into."""

import re
from dataclasses import dataclass, field
from decimal import Decimal

import numpy as np
import pyarrow as pa

from dynsbm_cli.runtime.errors import InputError
lazy from dynsbm_cli.network.zones import from_wall, to_wall

SECOND = 1_000_000
HOUR, DAY, WEEK = 3600 * SECOND, 86_400 * SECOND, 604_800 * SECOND
_TICKS = {"w": WEEK, "d": DAY, "h": HOUR, "min": 60 * SECOND, "s": SECOND, "ms": 1000, "us": 1}
_MONTHS = {"y": 12, "mo": 1}
_SPELLINGS = {"sec": "s", "second": "s", "minute": "min", "hr": "h", "hour": "h", "day": "d"}
_SPELLINGS |= {"week": "w", "month": "mo", "yr": "y", "year": "y"}
_LENGTH = re.compile(r"(\d+\.?\d*(?:e[-+]?\d\d?)?|\.\d+)?\s*([a-z]*)")

UNIX_UNITS = {"unix seconds": 6, "unix milliseconds": 3, "unix microseconds": 0}
UNIX_UNITS |= {"unix nanoseconds": -3}


@dataclass(frozen=True)
class Clock:
    """What a time column means. A calendar tick is a microsecond since 1970 in UTC."""

    unit: str = "number"  # or "date", "date digits", "date serials", or one of `UNIX_UNITS`
    digits: int = 0  # a number in the column is 10 ** digits ticks
    zone: str | None = None
    date_order: str | None = None

    @property
    def calendar(self) -> bool:
        return self.unit != "number"

    def scaled(self, numbers: np.ndarray) -> np.ndarray:
        """Numbers in the column's own units as ticks."""
        if numbers.dtype.kind == "f":
            return np.rint(numbers * 10.0**self.digits).astype(np.int64)
        numbers = numbers.astype(np.int64, copy=False)
        if self.digits == 0:
            return numbers
        return numbers * 10**self.digits if self.digits > 0 else numbers // 10**-self.digits

    def wall(self, ticks: np.ndarray) -> np.ndarray:
        """What the zone's clocks show at `ticks`."""
        return to_wall(ticks, self.zone) if self.zone else ticks

    def instant(self, wall: np.ndarray) -> np.ndarray:
        """The first tick at which the zone's clocks reach `wall`."""
        return from_wall(wall, self.zone) if self.zone else wall

    def array(self, ticks: np.ndarray) -> pa.Array:
        """Ticks as users see them: timestamps or numbers."""
        if self.calendar:
            return pa.array(ticks, pa.timestamp("us", self.zone))
        whole, rest = np.divmod(ticks, 10**self.digits)
        return pa.array(ticks / 10**self.digits if rest.any() else whole)

    def text(self, tick: int) -> str:
        """One tick, as short as it can be written."""
        if not self.calendar:
            return f"{Decimal(int(tick)).scaleb(-self.digits).normalize():f}"
        shown = str(self.wall(np.array([tick])).astype("M8[us]")[0]).replace("T", " ")
        return shown.rstrip("0").removesuffix(".").removesuffix(":00").removesuffix(" 00:00")


@dataclass(frozen=True)
class Grid:
    """Window 0 starts at `origin`. A window lasts `months` if that is set, else `step` ticks."""

    clock: Clock = field(default_factory=Clock)
    step: int = 1
    months: int = 0
    origin: int = 0

    @classmethod
    def parse(cls, clock: Clock, window: str) -> Grid:
        """The grid for `--window`, not yet aligned."""
        match = _LENGTH.fullmatch(window.strip().lower())
        count, unit = (Decimal(match[1] or 1), match[2]) if match and match[0] else (Decimal(0), "")
        unit = _SPELLINGS.get(unit.removesuffix("s"), "min" if unit == "mins" else unit)
        if unit in _MONTHS:
            length = count * _MONTHS[unit]
        else:
            length = count * _TICKS.get(unit, 0) if unit else count.scaleb(clock.digits)
        if not 1 <= length < (120_000 if unit in _MONTHS else 1 << 60) or length % 1:
            raise InputError(
                f"--window {window} is not a usable length; write 30min, 1h, 1d, 1w, 1mo, 1y or a "
                "positive number."
            )
        if unit and not clock.calendar:
            raise InputError(
                f"--window {window} needs dates or unix times, and the times are plain numbers; "
                "give a bare number, as in --window 10, or say what they count with --time-unit."
            )
        if not unit and clock.unit.startswith("date"):
            raise InputError(f"The times are dates, so --window needs a unit, as in {window}d.")
        return cls(clock, months=int(length)) if unit in _MONTHS else cls(clock, int(length))

    @property
    def window(self) -> str:
        """The length as `--window` spells it."""
        if not self.clock.calendar:
            return self.clock.text(self.step)
        length, units = (self.months, _MONTHS) if self.months else (self.step, _TICKS)
        return next(f"{length // size}{unit}" for unit, size in units.items() if length % size == 0)

    @property
    def seconds(self) -> float | None:
        """A window's usual length, for calendar times."""
        if not self.clock.calendar:
            return None
        return self.months * 2_629_746.0 or self.step / SECOND

    @property
    def _dial(self) -> Clock:
        """Long windows follow the zone's clocks; short ones run on when those are changed."""
        return self.clock if self.months or self.step > HOUR else Clock()

    def index(self, ticks: np.ndarray) -> np.ndarray:
        """The window that holds each tick."""
        wall, origin = self._dial.wall(ticks), self._dial.wall(np.array([self.origin]))
        if not self.months:
            return (wall - origin[0]) // self.step
        elapsed = month_of(wall) - month_of(origin)
        if origin != month_start(month_of(origin)):
            elapsed -= wall < _months_after(origin, elapsed)
        return elapsed // self.months

    def start(self, windows: np.ndarray) -> np.ndarray:
        """The first tick of each window."""
        origin = self._dial.wall(np.array([self.origin]))
        if self.months:
            return self._dial.instant(_months_after(origin, windows * self.months))
        return self._dial.instant(origin + windows * self.step)


def month_of(wall: np.ndarray) -> np.ndarray:
    """Months since January 1970."""
    days = wall // DAY
    if days.size and np.ptp(days) < days.size:  # the calendar is slow: ask it once for each day
        calendar = np.arange(days.min(), days.max() + 1)
        return calendar.view("M8[D]").astype("M8[M]").view(np.int64)[days - calendar[0]]
    return days.view("M8[D]").astype("M8[M]").view(np.int64)


def month_start(months: np.ndarray) -> np.ndarray:
    return months.view("M8[M]").astype("M8[us]").view(np.int64)


def _months_after(origin: np.ndarray, months: np.ndarray) -> np.ndarray:
    """The same day and hour in later months, or their last day if they are too short."""
    day, hour = np.divmod(origin - month_start(month_of(origin)), DAY)
    month = month_of(origin) + months
    return np.minimum(month_start(month) + day * DAY, month_start(month + 1) - DAY) + hour
